package network_test

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
)

func sysctls(keys ...string) string {
	return "machine: {sysctls: {" + strings.Join(keys, ": '1', ") + ": '1'}}"
}

func TestCheck(t *testing.T) {
	fromPlatform := func(address string) change {
		return on("eth0", func(l *facts.Link) { l.FromPlatform = list(netip.MustParseAddr(address)) })
	}
	fromCmdline := on("eth0", func(l *facts.Link) { l.FromCmdline = list(netip.MustParseAddr("10.0.10.5")) })
	const (
		byAlias = "{kind: LinkConfig, name: mgmt, " + static + "}"
		first   = `mac(link.permanent_addr) == "aa:00:00:00:00:00"`
		port    = "{kind: LinkConfig, name: eth0}"
		onVLAN  = "{kind: VLANConfig, name: v, parent: eth0, vlanID: 2, " + static + "}"
		spare   = "{kind: DummyLinkConfig, name: dummy1, addresses: [{address: 10.9.9.9/32}]}"
		byMACs  = "{interface: bond0, bond: {mode: active-backup, " +
			"deviceSelectors: [{hardwareAddr: 'aa:00:00:00:00:00'}, {hardwareAddr: 'aa:00:00:00:00:0%d'}]}, " + legacyStatic + "}"
	)
	for _, c := range []struct {
		name      string
		minor     int
		documents []string
		machine   []change
		// address replaces the node's, and reached says that the machine answers there.
		address        string
		reached, blank bool
		kernelArgs     []string
		// want has each finding's severity, code and line, and says is part of the first.
		want, says string
	}{
		{name: "no network config"},
		{name: "a static uplink", documents: list(uplink, storage)},
		{name: "an alt name", documents: list("{kind: DHCPv4Config, name: enp1s0}")},
		{name: "a parent that is declared later", documents: list("{kind: VLANConfig, name: v, parent: bond0, vlanID: 2}", lacp)},
		{name: "the uplink under another OS's name", documents: list("{kind: LinkConfig, name: eno1, " + static + "}"),
			want: "error link-missing 1",
			says: "eth0 (aa:00:00:00:00:00, carrier, 10.0.10.5/24), eth1 (aa:00:00:00:00:01, carrier), " +
				"eth2 (aa:00:00:00:00:02, no carrier) | if eth0 is meant"},
		{name: "a second link", documents: list(uplink, "{kind: LinkConfig, name: eno2}"),
			want: "error link-missing 3", says: "if eth1 is meant"},
		{name: "a DHCP client", documents: list("{kind: DHCPv4Config, name: eno1}"), want: "error link-missing 1", says: "if eth0 is meant"},
		{name: "a bond member", documents: list(strings.Replace(lacp, "eth1", "eth7", 1)),
			want: "error link-missing 1", says: "if eth1 is meant"},
		{name: "a VLAN parent", documents: list(lacp, "{kind: VLANConfig, name: v, parent: bond1, vlanID: 2}"),
			want: "error link-missing 3", says: "if bond0 is meant"},
		{name: "a VIP", documents: list(uplink, "{kind: Layer2VIPConfig, name: 10.0.10.2, link: eno1}"),
			want: "error link-missing 3", says: "if eth0 is meant"},
		{name: "a VIP on a VLAN that goes", documents: list(uplink, "{kind: Layer2VIPConfig, name: 10.0.10.2, link: eth0.20}"),
			machine: list(tagged("eth0.20", "eth0", 20)), want: "warning link-missing 3"},
		{name: "a bridge port's master", documents: list(interfaces("{interface: eth1, bridgePort: {master: br0}}")),
			want: "error link-missing 1"},
		{name: "an ignored link", documents: list(interfaces("{interface: eth9, ignore: true}")), want: "warning link-missing 1"},
		{name: "a link of a VPN", documents: list(uplink, "{kind: LinkConfig, name: tailscale0, mtu: 1280}")},
		{name: "a BGP neighbour's link", minor: 14,
			documents: list(uplink, "{kind: BGPInstanceConfig, name: b, localASN: 65000, neighbors: [{link: eth9}]}"),
			want:      "error link-missing 3"},
		{name: "a veth's peer", minor: 14,
			documents: list(uplink, "{kind: VethConfig, name: a, peer: {name: b}}", "{kind: BridgeConfig, name: br0, links: [b]}")},

		{name: "an alias", documents: list(alias("mgmt", first), byAlias)},
		{name: "an alias of nothing", documents: list(alias("mgmt", `link.driver == "e1000"`), byAlias),
			want: "error link-missing 1", says: "write match: " + first},
		{name: "an alias of nothing that nothing uses", documents: list(alias("mgmt", `link.driver == "e1000"`)), want: "warning link-missing 1"},
		{name: "an alias of two", documents: list(alias("mgmt", `link.driver == "ixgbe"`), byAlias),
			want: "error link-ambiguous 1", says: "write match: " + first},
		{name: "a second alias", documents: list(alias("mgmt", first), alias("a", first), byAlias),
			want: "error link-ambiguous 1", says: "earlier alias"},
		{name: "an alias that the old config gave", documents: list(byAlias),
			machine: list(on("eth0", func(l *facts.Link) { l.Alias = "mgmt" })),
			want:    "error link-missing 1"},
		{name: "an alias by what is not reported", documents: list(alias("mgmt", `link.firmware_version == "1"`), byAlias),
			want: "warning link-missing 1"},
		{name: "the same once Talos has given it", documents: list(alias("mgmt", `link.firmware_version == "1"`), byAlias),
			machine: list(on("eth0", func(l *facts.Link) { l.Alias = "mgmt" }))},
		{name: "a pattern", documents: list(alias("net%d", `link.driver == "ixgbe"`), strings.Replace(lacp, "eth0, eth1", "net0, net1", 1))},
		{name: "a pattern that runs short",
			documents: list(alias("net%d", `link.driver == "ixgbe"`), strings.Replace(lacp, "eth0, eth1", "net0, net2", 1)),
			want:      "error link-missing 3"},
		{name: "a bond member by its passing MAC",
			documents: list(alias("a", `mac(link.hardware_addr) == "aa:00:00:00:00:00"`), strings.Replace(lacp, "eth0", "a", 1)),
			want:      "warning link-ambiguous 1", says: "permanent_addr"},

		{name: "a selector", documents: list(interfaces("{deviceSelector: {busPath: '*.0', physical: true}, " + legacyStatic + "}"))},
		{name: "a MAC that a VLAN shares", documents: list(interfaces("{deviceSelector: {hardwareAddr: 'aa:00:00:00:00:00'}, " +
			legacyStatic + ", vlans: [{vlanId: 20, dhcp: true}]}")),
			machine: list(tagged("eth0.20", "eth0", 20))},
		{name: "a MAC in upper case", documents: list(interfaces("{deviceSelector: {hardwareAddr: 'AA:00:00:00:00:02'}, dhcp: true}")),
			want: "error link-missing 1", says: `write {permanentAddr: "aa:00:00:00:00:02"}`},
		{name: "DHCP on every port", documents: list(interfaces("{deviceSelector: {physical: true}, dhcp: true}"))},
		{name: "one address on every port", documents: list(interfaces("{deviceSelector: {physical: true}, " + legacyStatic + "}")),
			want: "error link-ambiguous 1", says: `write {permanentAddr: "aa:00:00:00:00:00"}`},
		{name: "a bond that has formed", documents: list(interfaces(fmt.Sprintf(byMACs, 1))), machine: list[change](bonded)},
		{name: "a bond selector", documents: list(interfaces(fmt.Sprintf(byMACs, 9))), want: "error link-missing 1", says: "if eth1 is meant"},

		{name: "Ethernet settings", documents: list("{kind: EthernetConfig, name: enp1s0, rings: {rx: 512}}")},
		{name: "Ethernet settings by alias", documents: list(alias("mgmt", first), "{kind: EthernetConfig, name: mgmt, rings: {rx: 512}}"),
			want: "error link-missing 3", says: "if eth0 is meant"},
		{name: "Ethernet settings of nothing", documents: list("{kind: EthernetConfig, name: eno1, rings: {rx: 512}}"),
			want: "error link-missing 1"},

		{name: "sysctls that work", documents: list(uplink, storage, sysctls("net.ipv4.conf.eth0/20.rp_filter",
			"net/ipv6/conf/eth0.20/accept_ra", "net.ipv4.neigh.eth1.locktime",
			"net.ipv4.conf.all.rp_filter", "net.ipv4.neigh.default.gc_thresh1", "net.ipv4.conf.lo.rp_filter", "net.ipv4.conf.cilium_host.rp_filter",
			"net.ipv4.conf.flannel/1.rp_filter", "net.ipv4.conf.kubespan.rp_filter", "net.ipv4.ip_forward"))},
		{name: "a sysctl of nothing", documents: list(uplink, storage, sysctls("net.ipv4.conf.eno1/20.rp_filter")),
			want: "error sysctl-no-link 5", says: "write net.ipv4.conf.eth0/20.rp_filter"},
		{name: "a sysctl with a VLAN's dot", documents: list(uplink, storage, sysctls("net.ipv4.conf.eth0.20.rp_filter")),
			want: "error sysctl-no-link 5", says: "write net.ipv4.conf.eth0/20.rp_filter"},
		{name: "a sysctl by alias", documents: list(alias("mgmt", first), sysctls("net/ipv4/conf/mgmt/rp_filter")),
			want: "error sysctl-no-link 3", says: "write net/ipv4/conf/eth0/rp_filter"},
		{name: "a sysctl of a workload's link", documents: list(sysctls("net.ipv4.conf.macvlan7.rp_filter")), want: "warning sysctl-no-link 1"},
		{name: "a sysctl document", minor: 14, documents: list("{kind: SysctlConfig, params: {net.ipv6.conf.eth9.accept_ra: '0'}}"),
			want: "error sysctl-no-link 1"},

		{name: "no carrier", documents: list("{kind: LinkConfig, name: eth2, " + static + "}"), want: "error no-carrier 1", says: "use eth0"},
		{name: "no carrier beneath a VLAN",
			documents: list("{kind: VLANConfig, name: v, parent: eth2, vlanID: 2, "+static+"}", "{kind: LinkConfig, name: eth2}"),
			want:      "error no-carrier 1", says: "on eth2 beneath"},
		{name: "a port that is down cannot tell", documents: list("{kind: LinkConfig, name: eth2, " + static + "}"), machine: list(down("eth2"))},
		{name: "a bond with one cable", documents: list(lacp), machine: list(unplugged("eth1"))},

		{name: "the uplink's port is left to chance", documents: list(onVLAN),
			want: "error link-down 1", says: "kind: LinkConfig, name: eth0, up: true}"},
		{name: "the uplink's port is set down", documents: list(onVLAN, "{kind: LinkConfig, name: eth0, up: false}"),
			want: "error link-down 1", says: "take up: false"},
		{name: "another VLAN's port is left to chance", documents: list(uplink, "{kind: VLANConfig, name: v, parent: eth1, vlanID: 2}"),
			want: "warning link-down 3"},
		{name: "a LinkConfig brings the port up", documents: list(onVLAN, port)},
		{name: "DHCP brings the port up", documents: list(onVLAN, dhcp)},
		{name: "a VLAN gets another parent", documents: list(onVLAN, port), machine: list(tagged("v", "eth1", 2)),
			want: "error vlan-moved 1", says: "stay on eth1"},
		{name: "a VLAN gets another parent and tag", documents: list(onVLAN, port), machine: list(tagged("v", "eth1", 3))},
		{name: "a VLAN leaves a bond that goes", documents: list(onVLAN, port), machine: list(bonded, tagged("v", "bond0", 2))},

		{name: "a NAT", address: "192.168.7.7", reached: true},
		{name: "a NAT to a bond", address: "203.0.113.7", reached: true, documents: list(lacp)},
		{name: "DHCP ends behind a NAT", address: "203.0.113.7", reached: true, documents: list(spare),
			want: "error address-not-held 1", says: "give eth0 the address 10.0.10.5/24"},
		{name: "a host name", address: "cp1.example.com", reached: true, documents: list(dhcp)},
		{name: "DHCP ends under a host name", address: "cp1.example.com", reached: true, documents: list(spare),
			want: "error address-not-held 1"},
		{name: "a host name moves to another port", address: "cp1.example.com", documents: list("{kind: DHCPv4Config, name: eth1}"),
			want: "warning address-not-held 1"},
		{name: "an address from the platform", blank: true, documents: list(spare), machine: list(fromPlatform("10.0.10.5"))},
		{name: "the same behind a NAT", address: "203.0.113.5", reached: true, documents: list(spare), machine: list(fromPlatform("10.0.10.5"))},
		{name: "another address from the platform", documents: list(spare), machine: list(fromPlatform("2001:db8::5")),
			want: "error address-not-held 1"},
		{name: "the platform's port in a bond", documents: list("{kind: BondConfig, name: bond0, bondMode: active-backup, links: [eth0]}"),
			machine: list(fromPlatform("10.0.10.5")), want: "error address-not-held 1"},
		{name: "the platform's port taken down", documents: list("{kind: LinkConfig, name: eth0, up: false}"),
			machine: list(fromPlatform("10.0.10.5")), want: "error address-not-held 1"},
		{name: "ip= on an installed node", documents: list(spare), machine: list(fromCmdline)},
		{name: "ip= on the boot media alone", blank: true, documents: list(spare), machine: list(fromCmdline), want: "error address-not-held 1"},
		{name: "ip= in the image too", blank: true, kernelArgs: list("ip=10.0.10.5:::::eth0"), documents: list(spare),
			machine: list(fromCmdline)},
		{name: "the platform's bond", blank: true, machine: list[change](bonded)},
		{name: "an earlier config's bond", machine: list[change](bonded), want: "error address-not-held 0"},

		{name: "DHCP ends on the uplink", documents: list(storage, port),
			want: "error address-not-held 3", says: "give eth0 the address 10.0.10.5/24"},
		{name: "an interface ends it", documents: list(interfaces("{interface: eth0, mtu: 9000}")), want: "error address-not-held 1"},
		{name: "DHCP on the wrong port", documents: list("{kind: DHCPv4Config, name: eth1}"), want: "error address-not-held 1"},
		{name: "the lease is for another address", machine: list(holds("eth0", "10.0.10.99/24")), want: "error address-not-held 0"},
		{name: "a VLAN has yet to ask",
			documents: list("{kind: VLANConfig, name: v, parent: eth0, vlanID: 2}", "{kind: DHCPv4Config, name: v}", port),
			machine:   list(holds("eth0", "10.0.1.99/24")), want: "warning address-not-held 1"},
		{name: "DHCP moves to a bond",
			documents: list(interfaces("{interface: bond0, dhcp: true, bond: {mode: active-backup, interfaces: [eth1, eth0]}}")),
			want:      "warning address-not-held 1"},
		{name: "DHCP moves to a bridge of one port", documents: list(interfaces("{interface: br0, dhcp: true, bridge: {interfaces: [eth0]}}"))},
	} {
		t.Run(c.name, func(t *testing.T) {
			n := node(t, cmp.Or(c.minor, 13), machine(c.machine...), c.documents...)
			n.Address, n.Reached, n.Blank = cmp.Or(c.address, n.Address), c.reached, c.blank
			n.KernelArgs = c.kernelArgs
			findings := n.Check()
			var got []string
			for _, f := range findings {
				got = append(got, fmt.Sprintf("%s %s %d", f.Severity, f.Code, f.Source.Line))
				if f.Fix == "" || f.Node != "cp1" || !f.Code.Acceptable() {
					t.Errorf("incomplete: %+v", f)
				}
			}
			if strings.Join(got, ", ") != c.want {
				t.Fatalf("got %q, want %q: %v", got, c.want, findings)
			}
			if c.says != "" && !strings.Contains(findings[0].Message+" | "+findings[0].Fix, c.says) {
				t.Errorf("%s | %s\nlacks %s", findings[0].Message, findings[0].Fix, c.says)
			}
		})
	}
}

func TestCheckRefusesAMachineThatReportsNoLinks(t *testing.T) {
	findings := node(t, 13, facts.Network{}, uplink).Check()
	if !findings.HasErrors() || !strings.Contains(findings.Error(), "reports no links") {
		t.Errorf("got %v", findings)
	}
}

func TestCheckOffersEachPortOnce(t *testing.T) {
	findings := node(t, 13, machine(), strings.Replace(lacp, "eth0, eth1", "eno1, eno2", 1)).Check()
	if len(findings) != 2 || !strings.Contains(findings[0].Fix, "eth0") || !strings.Contains(findings[1].Fix, "eth1") {
		t.Errorf("got %+v", []finding.Finding(findings))
	}
}

func TestCheckRollback(t *testing.T) {
	const onVLAN = "{kind: VLANConfig, name: v, parent: eth0, vlanID: 2, " + static + "}"
	for _, c := range []struct {
		name        string
		live, tried []string
		refused     bool
	}{
		{"a bond takes a port that only a VLAN names", list(onVLAN), list(lacp), true},
		{"a bond takes a declared port", list(onVLAN, "{kind: LinkConfig, name: eth0}"), list(lacp), false},
		{"a bond takes a port with default DHCP", nil, list(lacp), false},
		{"the port is declared", list(onVLAN), list(onVLAN, "{kind: LinkConfig, name: eth0, up: true}"), false},
	} {
		t.Run(c.name, func(t *testing.T) {
			findings := node(t, 13, machine(), c.tried...).CheckRollback(node(t, 13, machine(), c.live...).Config)
			if findings.Has(finding.LinkDown) != c.refused {
				t.Errorf("got %v", findings)
			}
		})
	}
}

func TestCheckFirewall(t *testing.T) {
	const block = "{kind: NetworkDefaultActionConfig, ingress: block}"
	rule := func(ports, ingress string) string {
		return "{kind: NetworkRuleConfig, name: r, portSelector: {ports: [" + ports + "], protocol: tcp}, ingress: [" + ingress + "]}"
	}
	peers := list(
		facts.Machine{Name: "cp2", Address: "10.0.10.6", Network: machine(holds("eth0", "10.0.10.6/24"), holds("eth1", "10.0.20.6/24"))},
		facts.Machine{Name: "cp3", Address: "10.0.10.7"},
	)
	for _, c := range []struct {
		name             string
		documents        []string
		proxied, refused bool
	}{
		{"etcd from another subnet", list(block, rule("2379-2380", "{subnet: 10.0.11.0/24}")), false, true},
		{"etcd with an exception", list(block, rule("2380", "{subnet: 10.0.10.0/24, except: 10.0.10.6/32}")), false, true},
		{"etcd over a second network", list(block, rule("2379-2380", "{subnet: 10.0.20.0/24}")), false, false},
		{"the API for the workstation alone", list(block, rule("50000", "{subnet: 10.9.0.0/24}")), false, false},
		{"the same through a control plane", list(block, rule("50000", "{subnet: 10.9.0.0/24}")), true, true},
		{"a rule that ends open connections", list(rule("2380", "{subnet: 10.0.11.0/24}")), false, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			if findings := node(t, 13, machine(), c.documents...).CheckFirewall(peers, c.proxied); findings.HasErrors() != c.refused {
				t.Errorf("got %v", findings)
			}
		})
	}
}

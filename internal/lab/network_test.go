package lab

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/talward/talward/internal/lab/factory"
	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/model/spec"
)

const rack = `
networks:
  management: {subnet: 127.9.0.0/24, gateway: 127.9.0.1}
  staging: {subnet: 127.9.1.0/24, dhcp: true, gateway: 127.9.1.1, isolated: true}
  storage: {subnet: 127.9.2.0/24}
  annex: {subnet: 127.9.3.0/24, gateway: 127.9.3.1}
defaults:
  links:
    - {name: eth0, mac: "02:00:00:00:00:a0", network: staging, vlans: [{id: 10, network: management}, {id: 20, network: storage}]}
    - {name: eth1, network: staging, vlans: [{id: 10, network: management}, {id: 30, network: annex, lease: 127.9.3.7}]}
    - {name: eth2, driver: ixgbe}
`

// machineFrom builds the worker 127.9.0.21 of a cluster at 127.9.0.10, without starting it.
func machineFrom(t *testing.T, file string) (*machine, error) {
	t.Helper()
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"machines.yaml": file})
	machines, err := ReadMachines(dir + "/machines.yaml")
	if err != nil {
		t.Fatal(err)
	}
	machines.Defaults.Talos = "v1.13.9"
	l := &Lab{dir: dir, factory: factory.New()}
	if l.site, err = newSite(machines.Networks); err != nil {
		return nil, err
	}
	l.site.cluster = []netip.Addr{netip.MustParseAddr("127.9.0.10")}
	return newMachine(l, &spec.Node{Name: "w1", Address: "127.9.0.21"}, machines)
}

// configFrom takes one document on each line, in flow style and without its version.
func configFrom(t *testing.T, lines string) *machineConfig {
	t.Helper()
	text := ""
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "machine:") {
			text += "---\n{version: v1alpha1, " + line + "}\n"
		} else {
			text += "---\n{apiVersion: v1alpha1, kind: " + line + "}\n"
		}
	}
	if text == "" {
		return &machineConfig{}
	}
	talos, _ := releaseOf("v1.13.9")
	config, err := decodeConfig([]byte(text), talos)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func stackFrom(t *testing.T, file string, configs ...string) *stack {
	t.Helper()
	m, err := machineFrom(t, file)
	if err != nil {
		t.Fatal(err)
	}
	s := coldStack(m.lab.site, m.ports)
	for _, config := range configs {
		s = s.under(configFrom(t, config).network)
	}
	return s
}

func expect(t *testing.T, what string, got any, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Errorf("%s:\n got %s\nwant %s", what, text, want)
	}
}

const (
	own    = "addresses: [{address: 127.9.0.21/24}]"
	routed = own + ", routes: [{gateway: 127.9.0.1}]"
	eth0Up = "LinkConfig, name: eth0\n"
	vlan10 = "VLANConfig, name: mgmt, vlanID: 10, "
	legacy = "addresses: [127.9.0.21/24], routes: [{network: 0.0.0.0/0, gateway: 127.9.0.1}]"
)

func interfaces(list string) string { return "machine: {network: {interfaces: [" + list + "]}}" }

func TestReachabilityFollowsTheWiring(t *testing.T) {
	const everything = "[127.9.0.21] cluster registry"
	for name, test := range map[string]struct{ file, config, want string }{
		"default machine":              {file: "{}", want: everything},
		"default machine, static":      {file: "{}", config: "LinkConfig, name: eth0, " + own, want: everything},
		"default machine, second port": {file: "defaults: {links: [{}, {}]}", config: "LinkConfig, name: eth1, " + own, want: "[]"},
		"default machine, VLAN":        {file: "{}", config: eth0Up + vlan10 + "parent: eth0, " + routed, want: "[]"},

		"DHCP on every port":     {want: "[127.9.1.21 127.9.1.121] registry"},
		"any document ends DHCP": {config: "DummyLinkConfig, name: dummy0, " + own, want: "[]"},
		"an alias does not": {
			config: `LinkAliasConfig, name: net0, selector: {match: 'link.driver == "ixgbe"'}`,
			want:   "[127.9.1.21 127.9.1.121] registry",
		},
		"DHCP on one port":     {config: "DHCPv4Config, name: eth1", want: "[127.9.1.121] registry"},
		"VLAN":                 {config: eth0Up + vlan10 + "parent: eth0, " + routed, want: everything},
		"VLAN without a route": {config: eth0Up + vlan10 + "parent: eth0, " + own, want: "[127.9.0.21] cluster"},
		"VLAN with the wrong gateway": {
			config: eth0Up + vlan10 + "parent: eth0, " + own + ", routes: [{gateway: 127.9.0.2}]",
			want:   "[127.9.0.21] cluster",
		},
		"VLAN on a parent left down": {config: vlan10 + "parent: eth0, " + routed, want: "[]"},
		"VLAN on a missing parent":   {config: eth0Up + vlan10 + "parent: eth9, " + routed, want: "[]"},
		"wrong VLAN":                 {config: eth0Up + "VLANConfig, name: v, vlanID: 20, parent: eth0, " + routed, want: "[]"},
		"no tag":                     {config: "LinkConfig, name: eth0, " + routed, want: "[]"},
		"no cable":                   {config: "LinkConfig, name: eth2, " + routed, want: "[]"},
		"link set down":              {config: "LinkConfig, name: eth0, up: false, addresses: [{address: 127.9.1.5/24}]", want: "[]"},
		"network that leads nowhere": {
			config: eth0Up + "VLANConfig, name: v, vlanID: 20, parent: eth0, addresses: [{address: 127.9.2.21/24}]",
			want:   "[127.9.2.21]",
		},
		"cluster through a gateway": {
			config: "LinkConfig, name: eth1\nVLANConfig, name: v, vlanID: 30, parent: eth1\nDHCPv4Config, name: v",
			want:   "[127.9.3.7] cluster registry",
		},
		"name server out of reach": {
			config: "DHCPv4Config, name: eth0\nLinkConfig, name: eth2, " + own + "\nResolverConfig, nameservers: [{address: 127.9.0.53}]",
			want:   "[127.9.1.21]",
		},
		"better route that is dead": {
			config: "DHCPv4Config, name: eth0\nLinkConfig, name: eth2, " + own + ", routes: [{gateway: 127.9.0.1, metric: 5}]",
			want:   "[127.9.1.21]",
		},
		"VLAN on a bond": {
			config: "BondConfig, name: bond0, bondMode: active-backup, links: [eth2, eth1]\n" + vlan10 + "parent: bond0, " + routed,
			want:   everything,
		},
		"bridge on a VLAN": {
			config: eth0Up + vlan10 + "parent: eth0\nBridgeConfig, name: br0, links: [mgmt], " + routed,
			want:   everything,
		},
		"address on a member": {
			config: eth0Up + vlan10 + "parent: eth0, " + routed + "\nBridgeConfig, name: br0, links: [mgmt]",
			want:   "[]",
		},
		"bridge on its own VLAN": {config: vlan10 + "parent: br0, " + routed + "\nBridgeConfig, name: br0, links: [mgmt]", want: "[]"},
		"alias": {
			config: `LinkAliasConfig, name: net0, selector: {match: 'mac(link.permanent_addr) == "02:00:00:00:00:a0"'}` +
				"\nDHCPv4Config, name: net0",
			want: "[127.9.1.21] registry",
		},
		"alias with several matches": {
			config: `LinkAliasConfig, name: net0, selector: {match: 'link.driver == "igb"'}` + "\nDHCPv4Config, name: net0",
			want:   "[]",
		},
		"alias pattern": {
			config: `LinkAliasConfig, name: net%d, selector: {match: 'link.driver == "igb"'}` + "\nDHCPv4Config, name: net1",
			want:   "[127.9.1.121] registry",
		},
		"v1alpha1 leaves other ports": {
			config: interfaces("{interface: eth0, vlans: [{vlanId: 10, " + legacy + "}]}"),
			want:   "[127.9.0.21 127.9.1.121] cluster registry",
		},
		"v1alpha1 selector": {
			config: interfaces(`{deviceSelector: {hardwareAddr: "*:a0"}, vlans: [{vlanId: 10, ` + legacy +
				"}]}, {interface: eth1, ignore: true}"),
			want: everything,
		},
		"v1alpha1 selector, no match": {
			config: interfaces("{deviceSelector: {driver: mlx5}, " + legacy + "}"),
			want:   "[127.9.1.21 127.9.1.121] registry",
		},
		"v1alpha1 bond": {
			config: interfaces("{interface: bond0, bond: {deviceSelectors: [{driver: igb}]}, vlans: [{vlanId: 10, " + legacy + "}]}"),
			want:   everything,
		},
		"v1alpha1 bridge with a lease": {
			config: interfaces("{interface: br0, dhcp: true, bridge: {interfaces: [eth0, eth1]}}"),
			want:   "[127.9.1.21] registry",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := stackFrom(t, cmp.Or(test.file, rack), test.config)
			got := fmt.Sprint(s.answering())
			if s.reachesCluster() {
				got += " cluster"
			}
			if s.reachesRegistry() {
				got += " registry"
			}
			expect(t, "what is reached", got, test.want)
		})
	}
}

func TestAPortThatLosesItsConfigStaysUpUntilTheNextBoot(t *testing.T) {
	config := vlan10 + "parent: eth0, " + routed
	expect(t, "applied live", stackFrom(t, rack, "", config).answering(), "[127.9.0.21]")
	expect(t, "after a boot", stackFrom(t, rack, config).answering(), "[]")
}

func TestTheStatusesShowWhatDoesNotWorkToo(t *testing.T) {
	s := stackFrom(t, rack, `BondConfig, name: bond0, bondMode: active-backup, mtu: 9000, links: [eth0, eth1]
		VLANConfig, name: bond0.10, vlanID: 10, parent: bond0, `+routed+`
		VLANConfig, name: bond0.99, vlanID: 99, parent: bond0, addresses: [{address: 127.8.0.21/24}], routes: [{gateway: 127.7.0.1}]
		VLANConfig, name: orphan, vlanID: 20, parent: eth9
		LinkConfig, name: eth2, addresses: [{address: 127.7.7.7/32}]`)
	var links, routes []string
	for _, l := range s.links {
		spec := s.linkStatus(l).TypedSpec()
		links = append(links, fmt.Sprintln(spec.Index, l.name, spec.Physical(), spec.Flags&flagUp, spec.OperationalState,
			spec.MTU, spec.MasterIndex, spec.LinkIndex, spec.VLAN.VID))
	}
	expect(t, "the links", strings.Join(links, ""), `1 lo false UP unknown 65536 0 0 0
2 eth0 true UP up 9000 5 0 0
3 eth1 true UP up 9000 5 0 0
4 eth2 true UP down 1500 0 0 0
5 bond0 false UP up 9000 0 0 0
6 bond0.10 false UP up 9000 0 5 10
7 bond0.99 false UP up 9000 0 5 99
`)
	member := s.linkStatus(s.find("eth1")).TypedSpec()
	expect(t, "a member's MAC", member.HardwareAddr, "02:00:00:00:00:a0")
	expect(t, "its permanent one", member.PermanentAddr, s.find("eth1").port.mac.String())
	for _, r := range s.routes {
		routes = append(routes, fmt.Sprint(r.to, " ", r.link.name))
	}
	expect(t, "the routes", routes, "[127.9.0.0/24 bond0.10 0.0.0.0/0 bond0.10 127.8.0.0/24 bond0.99]")

	expect(t, "the node's address, left to Talos", s.choose(nil), "[127.8.0.21]")
	expect(t, "with a subnet", s.choose([]string{"127.9.0.0/24"}), "[127.9.0.21]")
	expect(t, "with a subnet that has no carrier", s.choose([]string{"127.7.0.0/16"}), "[]")

	for key, want := range map[string]string{
		"vm.swappiness": "true", "net.ipv4.conf.all.rp_filter": "true", "net.ipv4.conf.orphan.rp_filter": "false",
		"net/ipv4/conf/bond0.10/rp_filter": "true", "net.ipv4.conf.bond0/10.rp_filter": "true", "net.ipv4.conf.bond0.10.rp_filter": "false",
	} {
		_, exists := s.sysctlPath(key)
		expect(t, key, exists, want)
	}
}

func TestABadMachinesFileIsRefused(t *testing.T) {
	const lan = "networks: {lan: {subnet: 127.9.1.0/24, dhcp: true}}\n"
	for file, want := range map[string]string{
		"networks: {lan: {subnet: 192.0.2.0/24}}":                          "needs a loopback one",
		"networks: {lan: {subnet: 127.0.0.0/1}}":                           "needs a loopback one",
		"networks: {default: {subnet: 127.9.1.0/24}}":                      "built in",
		"networks: {lan: {subnet: 127.9.1.0/24, gateway: 127.9.2.1}}":      "not in 127.9.1.0/24",
		"networks: {a: {subnet: 127.9.1.0/24}, b: {subnet: 127.9.0.0/16}}": "a and b overlap",
		lan + "defaults: {links: [{network: wan}]}":                        "there are [default lan]",
		lan + "defaults: {links: [{network: lan, lease: 127.9.2.1}]}":      "not in the network lan",
		lan + "defaults: {links: [{vlans: [{network: lan}]}]}":             "from 1 to 4094",
		lan + "defaults: {links: [&l {network: lan}, *l, *l, *l]}":         "no address for link eth3",
		"defaults: {links: [{name: a}, {name: a}]}":                        "two links named a",
		"defaults: {diskOrder: random}":                                    "must be reversed or alternating",
	} {
		if _, err := machineFrom(t, file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v, not %q", file, err, want)
		}
	}
}

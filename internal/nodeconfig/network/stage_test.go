package network_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/network"
)

func TestFirstStage(t *testing.T) {
	const (
		later   = "VLANConfig eth0.20"
		low     = "{kind: VLANConfig, name: eth0.5, parent: eth0, vlanID: 5, addresses: [{address: 10.0.5.5/24}]}"
		kubelet = "machine: {kubelet: {nodeIP: {validSubnets: [10.0.10.0/24]}}}"
		pins    = "{" + kubelet + ", cluster: {etcd: {advertisedSubnets: [10.0.10.0/24]}}}"
		second  = "{kind: DHCPv4Config, name: eth1}"
		mirror  = "{kind: RegistryMirrorConfig, name: docker.io, endpoints: [{url: 'http://mirror.lan:5000'}]}"
		key     = "yAnz5TF+lXXJte14tji3zlMNq+hd2rYUIgJBgB3fBmk="
	)
	with := func(document string) []string { return list(uplink, storage, document) }
	routed := func(to string) []string {
		return list(uplink, strings.TrimSuffix(storage, "}")+", routes: [{"+to+"gateway: 10.0.20.1}]}")
	}
	for _, c := range []struct {
		name      string
		minor     int
		documents []string
		machine   []change
		// running is how the machine differs under the first stage.
		running []change
		address string
		peer    string
		want    string
	}{
		{name: "no network config"},
		{name: "only an uplink", documents: list(uplink, sysctls("net.ipv4.conf.eth1.rp_filter"))},
		{name: "a second VLAN", minor: 12,
			documents: with(sysctls("net.ipv4.conf.eth0/20.rp_filter", "net.ipv4.conf.eth0.rp_filter", "vm.swappiness")),
			running:   list(down("eth1")), want: later + ", sysctl net.ipv4.conf.eth0/20.rp_filter"},
		{name: "on 1.14", minor: 14, documents: with("{kind: SysctlConfig, params: {net/ipv4/conf/eth0.20/rp_filter: '0'}}"),
			want: later + ", sysctl net/ipv4/conf/eth0.20/rp_filter"},
		{name: "beside DHCP", documents: list(dhcp, storage), want: later},
		{name: "a management VLAN on a bond of aliases",
			documents: list(alias("net%d", `link.driver == "ixgbe"`), "{kind: LinkConfig, name: net1, mtu: 9000}",
				"{kind: BondConfig, name: bond0, bondMode: 802.3ad, links: [net0, net1]}",
				"{kind: VLANConfig, name: mgmt, parent: bond0, vlanID: 10, "+static+"}",
				"{kind: VLANConfig, name: san, parent: bond0, vlanID: 20, addresses: [{address: 10.0.20.5/24}]}"),
			running: list(bonded, holds("bond0"), tagged("mgmt", "bond0", 10), holds("mgmt", "10.0.10.5/24")), want: "VLANConfig san"},
		{name: "a bond with its ports' settings",
			documents: list(uplink, "{kind: BondConfig, name: bond1, bondMode: 802.3ad, links: [eth1, eth2]}",
				"{kind: EthernetConfig, name: eth1, rings: {rx: 512}}", "{kind: EthernetConfig, name: eth0, rings: {rx: 512}}"),
			want: "BondConfig bond1, EthernetConfig eth1"},
		{name: "a veth pair", minor: 14,
			documents: list(uplink, "{kind: VethConfig, name: a, peer: {name: b}}", sysctls("net.ipv4.conf.b.rp_filter")),
			want:      "VethConfig a, sysctl net.ipv4.conf.b.rp_filter"},
		{name: "a link that is not there", documents: list(uplink, "{kind: LinkConfig, name: eth9}")},
		{name: "a link that is set down", documents: list(uplink, "{kind: LinkConfig, name: eth1, up: false}")},

		{name: "a default route", documents: routed("metric: 2048, ")},
		{name: "a route to the internet", documents: routed("destination: 128.0.0.0/1, ")},
		{name: "a route to nothing needed", documents: routed("destination: 10.30.0.0/16, "), want: later},
		{name: "a route to a peer", documents: routed("destination: 10.30.0.0/16, "), peer: "10.30.0.1"},
		{name: "the source of a route",
			documents: list("{kind: LinkConfig, name: eth0, addresses: [{address: 10.0.10.5/24}], "+
				"routes: [{gateway: 10.0.10.1, source: 10.0.20.5}]}", storage)},
		{name: "a peer", documents: list(uplink, storage), peer: "10.0.20.6"},
		{name: "a peer by name", documents: list(uplink, storage), peer: "cp2.lan"},
		{name: "the node by name", documents: list(uplink, storage), address: "cp1.lan"},
		{name: "the node by a name that is placed",
			documents: with("{kind: StaticHostConfig, name: 10.0.10.5, hostnames: [cp1.lan]}"), address: "cp1.lan",
			want: later},
		{name: "the endpoint", documents: with("cluster: {controlPlane: {endpoint: 'https://10.0.20.2:6443'}}")},
		{name: "a VIP", documents: with("{kind: Layer2VIPConfig, name: 10.0.99.2, link: eth0.20}")},
		{name: "a mirror", documents: with("machine: {registries: {mirrors: {docker.io: {endpoints: ['http://10.0.20.9:5000']}}}}")},
		{name: "a mirror by name", documents: with(mirror)},
		{name: "a mirror placed on it",
			documents: append(with(mirror), "machine: {network: {extraHostEntries: [{ip: 10.0.20.9, aliases: [mirror.lan]}]}}")},
		{name: "a mirror placed elsewhere",
			documents: append(with(mirror), "{kind: StaticHostConfig, name: 10.0.10.9, hostnames: [mirror.lan]}"),
			want:      later},
		{name: "a registry", documents: with("machine: {kubelet: {image: '10.0.20.9:5000/kubelet:v1.34.3'}}")},
		{name: "a proxy", documents: with("machine: {env: {https_proxy: 'http://user:pw@10.0.20.9:3128'}}")},
		{name: "no proxy", documents: with("machine: {env: {no_proxy: 10.0.20.9}}"), want: later},
		{name: "a name server", documents: with("{kind: ResolverConfig, nameservers: [{address: 10.0.20.9}]}")},
		{name: "a name server from DHCP", documents: list(dhcp, storage), machine: list(resolver("10.0.20.9"))},
		{name: "a time server", documents: with("{kind: TimeSyncConfig, ntp: {servers: [10.0.20.9]}}")},
		{name: "a public time server", documents: with("machine: {time: {servers: [0.pool.ntp.org]}}"), want: later},
		{name: "a key server",
			documents: with("{kind: VolumeConfig, name: STATE, " +
				"encryption: {provider: luks2, keys: [{slot: 0, kms: {endpoint: 'https://kms.lan:4443'}}]}}")},
		{name: "a certificate's name", documents: with("machine: {certSANs: [10.0.20.5]}"), want: later},
		{name: "flannel's link", documents: with("cluster: {network: {cni: {name: flannel, flannel: {extraArgs: [--iface=eth0.20]}}}}")},
		{name: "a routing rule", documents: with("{kind: RoutingRuleConfig, name: '1000', iifName: eth0.20, table: '100'}")},
		{name: "a BGP neighbour", minor: 14,
			documents: with("{kind: BGPInstanceConfig, name: b, localASN: 65000, neighbors: [{address: 10.0.20.1}]}")},
		{name: "a kind that is not known", minor: 15, documents: with("{kind: MACsecConfig, name: m, link: eth0.20}")},
		{name: "one that names nothing", minor: 15, documents: with("{kind: MACsecConfig, name: m, link: eth0}"), want: later},
		{name: "KubeSpan", documents: with("machine: {network: {kubespan: {enabled: true}}}")},
		{name: "KubeSpan with a filter",
			documents: with("{kind: KubeSpanConfig, enabled: true, filters: {endpoints: [0.0.0.0/0, '!10.0.20.0/24']}}"),
			want:      later},
		{name: "the way to a tunnel that is needed",
			documents: with("{kind: WireguardConfig, name: wg0, privateKey: '" + key + "', addresses: [{address: 10.9.0.5/24}], " +
				"peers: [{publicKey: '" + key + "', endpoint: '10.0.20.9:51820', allowedIPs: [10.9.0.0/24]}]}"), peer: "10.9.0.6"},

		{name: "etcd's subnet", documents: with("cluster: {etcd: {advertisedSubnets: [10.0.20.0/24]}}")},
		{name: "etcd listens", documents: with("cluster: {etcd: {listenSubnets: [10.0.0.0/16]}}")},
		{name: "the kubelet's subnet", documents: with("machine: {kubelet: {nodeIP: {validSubnets: [10.0.0.0/16]}}}")},
		{name: "the kubelet's subnet less this",
			documents: with("machine: {kubelet: {nodeIP: {validSubnets: [10.0.0.0/16, '!10.0.20.0/24']}}}"),
			want:      later},
		{name: "a lower address", documents: list(uplink, low)},
		{name: "a lower address that etcd would take", documents: list(uplink, low, kubelet)},
		{name: "a lower address that nothing takes", documents: list(uplink, low, pins), want: "VLANConfig eth0.5"},
		{name: "an address behind a NAT", documents: list(dhcp, storage), address: "3.0.0.1"},
		{name: "dual stack",
			documents: with("cluster: {network: {serviceSubnets: [10.96.0.0/12, 'fd00:1::/108'], podSubnets: [10.244.0.0/16, 'fd00:2::/56']}}")},

		{name: "DHCP with a router", documents: list(dhcp, second, pins),
			machine: list(holds("eth1", "10.0.20.5/24"), routes("eth1", "0.0.0.0/0", "10.0.20.1"))},
		{name: "DHCP without one", documents: list(dhcp, second, pins),
			machine: list(holds("eth1", "10.0.20.5/24")), running: list(down("eth1")),
			want: "DHCPv4Config eth1"},
		{name: "DHCP that reaches a peer", documents: list(dhcp, second, pins), machine: list(holds("eth1", "10.0.20.5/24")), peer: "10.0.20.6"},
		{name: "DHCP that could move the node", documents: list(dhcp, second), machine: list(holds("eth1", "10.0.20.5/24"))},
		{name: "DHCP on a VLAN", documents: list(dhcp, storage, "{kind: DHCPv4Config, name: eth0.20}", pins),
			running: list(tagged("eth0.20", "eth0", 20), holds("eth0.20", "10.0.20.5/24"))},

		{name: "a VLAN of an interface", minor: 12,
			documents: list("machine: {sysctls: {net.ipv4.conf.eth0/20.rp_filter: '0'}, network: {interfaces: [" +
				"{deviceSelector: {busPath: '*.0'}, " + legacyStatic + ", vlans: [{vlanId: 20, addresses: [10.0.20.5/24]}]}]}}"),
			want: "VLAN eth0.20, sysctl net.ipv4.conf.eth0/20.rp_filter"},
		{name: "one VLAN of two",
			documents: list(interfaces("{interface: eth0, vlans: [{vlanId: 20, addresses: [10.0.20.5/24]}, {vlanId: 10, " + legacyStatic + "}]}")),
			want:      "VLAN eth0.20"},
		{name: "an interface stays, so that DHCP does not start", documents: list(interfaces("{interface: eth1, addresses: [10.0.20.5/24]}")),
			want: "addresses of interface eth1"},
		{name: "a dummy interface", documents: list(interfaces("{interface: d0, dummy: true, addresses: [10.0.20.5/32]}")), want: "interface d0"},
		{name: "an interface beside documents", documents: list(uplink, interfaces("{interface: eth1, addresses: [10.0.20.5/24]}")),
			want: "interface eth1"},
		{name: "the last document stays",
			documents: list(interfaces("{interface: eth0, dhcp: true}"), storage, "{kind: LinkConfig, name: eth1}"),
			want:      "LinkConfig eth1"},
	} {
		t.Run(c.name, func(t *testing.T) {
			minor := cmp.Or(c.minor, 13)
			n := node(t, minor, machine(c.machine...), c.documents...)
			n.Address, n.Peers[0] = cmp.Or(c.address, n.Address), cmp.Or(c.peer, n.Peers[0])
			full := hash(t, n.Config)
			first, deferred, err := n.FirstStage()
			if got := strings.Join(deferred, ", "); err != nil || got != c.want {
				t.Fatalf("deferred %q, want %q: %v", got, c.want, err)
			}
			if (first == n.Config) != (c.want == "") || hash(t, n.Config) != full {
				t.Fatal("the config must be left as it is, and be returned itself just when nothing is deferred")
			}
			checkSecondStage(t, n, first, version.Minor(minor))

			n.Seen = machine(append(c.machine, c.running...)...)
			if again, _, err := n.FirstStage(); err != nil || hash(t, again) != hash(t, first) {
				t.Errorf("the first stage is another while it runs: %v", err)
			}
		})
	}
}

func hash(t *testing.T, config *machineconfig.Config) string {
	t.Helper()
	text, err := config.Bytes()
	if err != nil {
		t.Fatal(err)
	}
	return machineconfig.Hash(text)
}

// checkSecondStage holds the step from the first stage to the whole config to its promises.
func checkSecondStage(t *testing.T, n network.Node, first *machineconfig.Config, talos version.Minor) {
	t.Helper()
	target := machineconfig.Target{Talos: machineconfig.LastKnown(talos), Metal: true}
	if findings := first.Validate(target, &machineconfig.Redactor{}); findings.HasErrors() {
		t.Errorf("Talos rejects the first stage: %v", findings)
	}
	text, _ := first.Bytes()
	sent, err := machineconfig.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	differences := machineconfig.Diff(sent, n.Config)
	if (len(differences) == 0) != (first == n.Config) || machineconfig.RefusesImmediate(sent, n.Config, talos) {
		t.Errorf("the second stage has %d differences, or needs a reboot", len(differences))
	}
	for _, d := range differences {
		if effect := n.Config.EffectOf(sent, d, talos); effect.Reboot || effect.Sync || len(effect.Restarts) > 0 {
			t.Errorf("%s: %+v", d.Value().Field(), effect)
		}
	}
	ending := slices.Concat(machineconfig.LinkKinds, list("DHCPv4Config", "DHCPv6Config"))
	ports := func(c *machineconfig.Config) (count int) {
		for _, item := range c.Get("machine.network.interfaces").Items() {
			if !item.Get("dummy").Bool() {
				count++
			}
		}
		return count
	}
	if ended := len(n.Config.OfKind(ending...)) > 0; ended != (len(sent.OfKind(ending...)) > 0) || !ended && ports(sent) != ports(n.Config) {
		t.Error("default DHCP differs between the stages")
	}
	before := len(n.Check().Errors())
	if n.Config = sent; len(n.Check().Errors()) > before {
		t.Errorf("the first stage does not fit the machine: %v", n.Check())
	}
}

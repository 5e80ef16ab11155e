package network_test

import (
	"strings"
	"testing"

	"github.com/talward/talward/internal/model/facts"
)

func TestUnmet(t *testing.T) {
	withRoutes := func(name, address, routes string) string {
		return "{kind: LinkConfig, name: " + name + ", addresses: [{address: " + address + "}], routes: [" + routes + "]}"
	}
	for _, c := range []struct {
		name      string
		documents []string
		machine   []change
		want      string
	}{
		{name: "default DHCP asks for nothing", machine: list(holds("eth0"))},
		{name: "all there", documents: list(uplink, storage), machine: list(tagged("eth0.20", "eth0", 20), holds("eth0.20", "10.0.20.5/24"))},
		{name: "a VLAN to come", documents: list(uplink, storage),
			want: "link eth0.20; eth0.20 to be up; eth0.20 to be VLAN 20 on eth0; address 10.0.20.5/24 on eth0.20"},
		{name: "another tag and prefix", documents: list(storage), machine: list(tagged("eth0.20", "eth0", 21), holds("eth0.20", "10.0.20.5/25")),
			want: "eth0.20 to be VLAN 20 on eth0; address 10.0.20.5/24 on eth0.20"},
		{name: "a VLAN is named after the alt name",
			documents: list(interfaces("{interface: enp1s0, vlans: [{vlanId: 7, addresses: [10.0.7.5/24]}]}")),
			machine:   list(tagged("enp1s0.7", "eth0", 7)), want: "address 10.0.7.5/24 on enp1s0.7"},
		{name: "an alias reads as the kernel's name",
			documents: list(alias("x", `link.driver == "igb"`), "{kind: LinkConfig, name: x, mtu: 9000}"),
			want:      "MTU 9000 on eth2"},
		{name: "a selector of nothing", documents: list(interfaces("{deviceSelector: {driver: e1000}}")),
			want: "link {driver: e1000}; {driver: e1000} to be up"},
		{name: "a bond to come", documents: list(lacp),
			want: "eth0 to join bond0; eth1 to join bond0; link bond0; bond0 to be up; " +
				"address 10.0.10.5/24 on bond0; a default route via 10.0.10.1 on bond0"},
		{name: "a bond's spare, with an MTU of its own", documents: list(lacp, "{kind: LinkConfig, name: eth1, mtu: 9000}"),
			machine: list(bonded, unplugged("eth1"))},
		{name: "a VIP held elsewhere", documents: list(uplink, "{kind: Layer2VIPConfig, name: 10.0.10.2, link: eth0}")},
		{name: "a link set down or ignored",
			documents: list("{kind: LinkConfig, name: eth1, up: false, mtu: 9000}", interfaces("{interface: eth9, ignore: true}"))},
		{name: "a link of a VPN", documents: list("{kind: LinkConfig, name: tailscale0, mtu: 1280}")},

		{name: "a lease", documents: list(dhcp)},
		{name: "a VIP is no lease", documents: list(dhcp, "{kind: Layer2VIPConfig, name: 10.0.10.2, link: eth0}"),
			machine: list(holds("eth0", "10.0.10.2/32")),
			want:    "a DHCP lease on eth0"},
		{name: "a link-local address is no lease", documents: list("{kind: DHCPv6Config, name: eth0}"), want: "a DHCPv6 lease on eth0"},
		{name: "no lease without a cable", documents: list("{kind: DHCPv4Config, name: eth2}")},
		{name: "no lease on every port", documents: list(interfaces("{deviceSelector: {physical: true}, dhcp: true}"))},

		{name: "another gateway", documents: list(withRoutes("eth0", "10.0.10.5/24", "{gateway: 10.0.10.254}")),
			want: "a default route via 10.0.10.254 on eth0"},
		{name: "a route",
			documents: list(withRoutes("eth0", "10.0.10.5/24", "{destination: 10.9.0.0/16, gateway: 10.0.10.9}, {gateway: 'fe80::9'}")),
			machine:   list(routes("eth0", "::/0", "fe80::9")), want: "a route to 10.9.0.0/16 via 10.0.10.9 on eth0"},
		{name: "a route of another table", documents: list(withRoutes("eth0", "10.0.10.5/24", "{gateway: 10.0.10.9, table: '100'}"))},
		{name: "no route without a cable", documents: list(withRoutes("eth2", "10.0.20.5/24", "{gateway: 10.0.20.1, metric: 5}")),
			machine: list(holds("eth2", "10.0.20.5/24"))},
		{name: "one of two routes with one metric", documents: list(uplink, withRoutes("eth1", "10.0.20.5/24", "{gateway: 10.0.20.1}")),
			machine: list(holds("eth1", "10.0.20.5/24"))},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := strings.Join(node(t, 13, machine(c.machine...), c.documents...).Unmet(), "; "); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestUnmetOfAMachineThatReportsNothing(t *testing.T) {
	if unmet := node(t, 13, facts.Network{}, dhcp).Unmet(); len(unmet) == 0 {
		t.Error("a link that is not reported counts as met")
	}
}

package network_test

import (
	"strings"
	"testing"
)

func TestInstallRisks(t *testing.T) {
	const (
		bare   = "{kind: LinkConfig, name: eth0, addresses: [{address: 10.0.10.5/24}]}"
		onVLAN = "{kind: VLANConfig, name: v, parent: eth0, vlanID: 10, " + static + "}"
		alone  = "{kind: LinkConfig, name: eth0, addresses: [{address: 10.0.10.5/32}], routes: [{gateway: 10.0.10.1}"
	)
	for _, c := range []struct {
		name      string
		documents []string
		machine   []change
		// want has a part of each risk, in order.
		want []string
	}{
		{name: "default DHCP"},
		{name: "a static uplink", documents: list(uplink, storage)},
		{name: "default DHCP ended", documents: list(bare),
			want: list("LinkConfig eth0 ends default DHCP on every link | give the uplink a default route, such as the one via 10.0.10.1")},
		{name: "an interface without a route", documents: list(interfaces("{interface: eth0, addresses: [10.0.10.5/24]}")),
			want: list("no link has a default route")},
		{name: "a lease without a router", documents: list(dhcp), machine: list[change](noRoutes),
			want: list("DHCP on eth0 brings no default route")},
		{name: "no lease", documents: list("{kind: DHCPv4Config, name: eth1}"), want: list("DHCP on eth1 gets no lease")},
		{name: "a mirror next door", documents: list(bare, "machine: {registries: {mirrors: {'*': {endpoints: ['http://10.0.10.9']}}}}")},
		{name: "no way to the name servers", documents: list(bare, "machine: {network: {nameservers: [10.9.0.1]}}"),
			want: list("no link has a default route", "name servers 10.9.0.1")},
		{name: "the local name server is lost", documents: list(uplink), machine: list(resolver("10.0.10.53")),
			want: list("name 10.0.10.53 in a ResolverConfig")},
		{name: "a gateway off the subnet", documents: list(alone + "]}"), want: list("10.0.10.1 is outside every subnet of eth0")},
		{name: "a gateway with a route to it", documents: list(alone + ", {destination: 10.0.10.1/32}]}")},
		{name: "another gateway", documents: list(strings.Replace(uplink, "10.0.10.1", "10.0.10.254", 1)),
			want: list("where the machine had 10.0.10.1")},
		{name: "another subnet", documents: list(uplink), machine: list(holds("eth0", "192.168.1.9/24")),
			want: list("eth0 was in 192.168.1.0/24")},
		{name: "a missing uplink", documents: list(strings.Replace(uplink, "eth0", "eno1", 1)), want: list("needs eno1")},
		{name: "no carrier comes first", documents: list(strings.Replace(onVLAN, "eth0", "eth2", 1)),
			want: list("no carrier on the uplink eth2", "VLAN 10")},
		{name: "a VLAN", documents: list(onVLAN), want: list("carries VLAN 10 tagged on the port of eth0")},
		{name: "a VLAN that works", documents: list(onVLAN), machine: list(tagged("v", "eth0", 10), holds("v", "10.0.10.5/24"))},
		{name: "LACP", documents: list(lacp), want: list("eth0, eth1 in one LACP group")},
		{name: "LACP that works", documents: list(lacp), machine: list[change](bonded)},
		{name: "jumbo frames", documents: list("{kind: LinkConfig, name: eth0, mtu: 9000, " + static + "}"), want: list("MTU of 9000")},
	} {
		t.Run(c.name, func(t *testing.T) {
			risks := node(t, 13, machine(c.machine...), c.documents...).InstallRisks()
			if len(risks) != len(c.want) {
				t.Fatalf("got %q, want %q", risks, c.want)
			}
			for i, risk := range risks {
				if text := risk.Cause + " | " + risk.Next; !strings.Contains(text, c.want[i]) {
					t.Errorf("%s\nlacks %s", text, c.want[i])
				}
			}
		})
	}
}

package plan_test

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/plan"
)

func TestANodeKeepsItsNameWhateverDecidesIt(t *testing.T) {
	bundle := quickBundle(t)
	const (
		// Talos's own tests have this name for this id.
		nodeID, stableName = "fGdOI05hVrx3YMagLo0Bwxa2Nm9BAswWm8XLeEj0aS4", "talos-hwz-sw5"

		stable  = "{kind: HostnameConfig, auto: stable, hostname: {$patch: delete}}"
		deleted = "{kind: HostnameConfig, $patch: delete}"
		static  = "{kind: LinkConfig, name: eth0, addresses: [{address: 192.0.2.21/24}], routes: [{gateway: 192.0.2.1}]}"
		fqdn    = "{machine: {kubelet: {registerWithFQDN: true}}}"
		domain  = "{kind: HostnameConfig, hostname: w1.example.com}"
		vlan    = "{kind: DHCPv4Config, name: eth0}, {kind: VLANConfig, name: eth0.5, parent: eth0, vlanID: 5}, {kind: DHCPv4Config, name: eth0.5"
	)
	dhcp := func(name string) []facts.Offer {
		return []facts.Offer{{From: facts.ByDHCP, Client: "dhcp4/eth0", FQDN: name}}
	}
	for name, c := range map[string]struct {
		talos, from, to, image, is, want string
		offers                           []facts.Offer
		unread                           bool
	}{
		"to a stable name":                 {to: stable, want: "as " + stableName},
		"to a stable name, unread":         {to: stable, unread: true, want: "does not show"},
		"to DHCP's, which is the same":     {to: stable, offers: dhcp("W1.lan")},
		"to DHCP's, which is another":      {to: stable, offers: dhcp("box"), want: "as box"},
		"to DHCP's, which ends":            {to: stable + ", " + static, offers: dhcp("w1"), want: "as " + stableName},
		"to the platform's, the same":      {to: deleted, offers: []facts.Offer{{From: facts.ByPlatform, FQDN: "w1"}}},
		"to one from the address":          {to: deleted, want: "as talos-192-0-2-21"},
		"to none":                          {to: "{kind: HostnameConfig, hostname: {$patch: delete}}", want: "no hostname"},
		"a domain":                         {to: domain},
		"a domain that is registered":      {to: domain + ", " + fqdn, want: "as w1.example.com"},
		"no domain to register":            {to: fqdn},
		"DHCP's domain that is registered": {from: stable, to: stable + ", " + fqdn, offers: dhcp("w1.lan"), want: "as w1.lan"},
		"an override": {
			to: "{machine: {kubelet: {extraArgs: {hostname-override: b}}}}", want: "keeps the kubelet's certificate",
		},
		"an override that keeps it": {to: stable + ", {machine: {kubelet: {extraArgs: {hostname-override: w1}}}}"},
		"1.14's FQDN": {
			talos: "v1.14.0", to: domain + ", {machine: {kubelet: {$patch: delete}}}, {kind: KubeNodeConfig, registerWithFQDN: true}",
			want: "as w1.example.com",
		},
		"1.14's override": {
			talos: "v1.14.0",
			to:    "{machine: {kubelet: {$patch: delete}}}, {kind: KubeletConfig, extraArgs: {hostname-override: [a, b]}}", want: "as b",
		},
		"an automatic name and another patch": {from: stable, to: stable + ", {machine: {env: {A: b}}}", is: stableName, unread: true},
		"an automatic name that is pinned":    {from: stable, to: "{kind: HostnameConfig, hostname: " + stableName + "}", is: stableName},
		"an automatic name and no more DHCP":  {from: stable, to: stable + ", " + static, is: stableName},
		"an automatic name and more DHCP":     {from: stable, to: stable + ", " + vlan + "}", is: stableName, want: "DHCP on eth0.5 is new"},
		"more DHCP that takes no name":        {from: stable, to: stable + ", " + vlan + ", ignoreHostname: true}", is: stableName},
		"DHCP's, ignored": {
			from: stable, to: stable + ", {kind: DHCPv4Config, name: eth0, ignoreHostname: true}", offers: dhcp("w1"), want: "as " + stableName,
		},
		"the same address, now static": {from: deleted, to: deleted + ", " + static, is: "talos-192-0-2-21"},
		"another address": {
			from: deleted + ", " + static, to: deleted + ", " + strings.Replace(static, ".21", ".5", 1),
			is: "talos-192-0-2-21", want: "address, which may change",
		},
		"a kernel argument": {from: stable, to: stable, image: "kernelArgs: [talos.hostname=k]", is: stableName, want: "as k"},
		"another machine's": {to: "{kind: HostnameConfig, hostname: cp1}", want: "another machine's"},
	} {
		pair := func(patches, image string) string {
			return cmp.Or(c.talos, "v1.13.9") + " v1.34.3 image: {" + image + "}\n    patches: [" +
				strings.ReplaceAll(patches, "{kind:", "{apiVersion: v1alpha1, kind:") + "]"
		}
		s := upgradeScene(t, bundle, pair(c.from, ""), pair(c.to, c.image))
		m, address := s.machine("w1"), netip.MustParsePrefix("192.0.2.21/24")
		m.NodeName, m.Cmdline, m.BootedWithUKI = cmp.Or(c.is, "w1"), "talos.platform=metal", true
		m.Network.Links = []facts.Link{{Name: "eth0", Physical: true, Up: true, Carrier: true, Addresses: []netip.Prefix{address}}}
		m.Hostnames = facts.Hostnames{Read: !c.unread, Offers: c.offers, NodeID: nodeID, Address: address.Addr()}
		s.Facts.Kubernetes.Nodes[m.NodeName] = s.Facts.Kubernetes.Nodes["w1"]
		p := plan.Apply(s.Input)
		expectRefusal(t, name, refusals(p, finding.NodeRenamed)+refusals(p, finding.Failed)+refusals(p, finding.WrongMachine), c.want)
		if retires := slices.Contains(p.Node("w1").Steps, plan.StepRetireNode); retires != (refusals(p, finding.NodeRenamed) != "") {
			t.Errorf("%s: the steps are %v", name, p.Node("w1").Steps)
		} else if named := p.Node("w1").JudgeRename(facts.Claims{Volumes: []facts.Claim{{Name: "db/data"}}}); named.HasErrors() != retires {
			t.Errorf("%s: of its claim it says %v", name, named)
		}
	}
}

package network_test

import (
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/network"
	"github.com/talward/talward/internal/project/render"
)

var bundle = sync.OnceValues(func() (*secrets.Bundle, error) { return secrets.Generate(12) })

const clusterFile = `apiVersion: talward.dev/v1alpha1
kind: Cluster
name: test
endpoint: https://10.0.10.2:6443
talos: {version: v1.%d.0, contract: v1.%d}
kubernetes: {version: v1.34.3}
install: {disk: {serial: system}}
pools:
  control:
    controlPlane: true
    patches: [p.yaml]
    nodes: {cp1: {address: 10.0.10.5}}
`

// Documents that many cases share. The node's address is 10.0.10.5.
const (
	gateway = "routes: [{gateway: 10.0.10.1}]"
	static  = "addresses: [{address: 10.0.10.5/24}], " + gateway
	uplink  = "{kind: LinkConfig, name: eth0, " + static + "}"
	dhcp    = "{kind: DHCPv4Config, name: eth0}"
	storage = "{kind: VLANConfig, name: eth0.20, parent: eth0, vlanID: 20, addresses: [{address: 10.0.20.5/24}]}"
	lacp    = "{kind: BondConfig, name: bond0, bondMode: 802.3ad, links: [eth0, eth1], " + static + "}"

	legacyStatic = "addresses: [10.0.10.5/24], routes: [{network: 0.0.0.0/0, gateway: 10.0.10.1}]"
)

func interfaces(items ...string) string {
	return "machine: {network: {interfaces: [" + strings.Join(items, ", ") + "]}}"
}

func alias(name, match string) string {
	return fmt.Sprintf("{kind: LinkAliasConfig, name: %q, selector: {match: '%s'}}", name, match)
}

// node renders a control plane for a minor version of Talos. Document i is on line 2i+1 of p.yaml.
func node(t *testing.T, minor int, seen facts.Network, documents ...string) network.Node {
	t.Helper()
	dir := t.TempDir()
	patch := strings.ReplaceAll(strings.Join(documents, "\n---\n"), "{kind:", "{apiVersion: v1alpha1, kind:")
	if patch == "" {
		patch = "debug: false"
	}
	testenv.WriteFiles(t, dir, map[string]string{"cluster.yaml": fmt.Sprintf(clusterFile, minor, min(minor, 14)), "p.yaml": patch})
	cluster, findings := spec.Load(t.Context(), filepath.Join(dir, "cluster.yaml"))
	keys, err := bundle()
	if cluster == nil || err != nil {
		t.Fatal(findings, err)
	}
	desired, findings := render.Render(t.Context(), cluster, keys, &machineconfig.Redactor{})
	if findings.HasErrors() {
		t.Fatalf("Talos should accept this: %v", findings)
	}
	return network.Node{Name: "cp1", Address: "10.0.10.5", Config: desired.Nodes[0].Config, Seen: seen, Peers: []string{"10.0.10.6"}}
}

type change func(*facts.Network)

// machine is in maintenance mode: eth0 has a lease, eth1 only a carrier, and eth2 no cable.
func machine(changes ...change) facts.Network {
	n := facts.Network{Resolvers: []netip.Addr{netip.MustParseAddr("1.1.1.1")}, TimeServers: []string{"time.cloudflare.com"}}
	n.Links = append(n.Links, facts.Link{Name: "lo", Up: true, Carrier: true})
	for i, driver := range []string{"ixgbe", "ixgbe", "igb"} {
		mac := fmt.Sprintf("aa:00:00:00:00:0%d", i)
		n.Links = append(n.Links, facts.Link{
			Name: fmt.Sprint("eth", i), AltNames: []string{fmt.Sprint("enp1s", i)}, Physical: true, MAC: mac, PermanentMAC: mac,
			Up: true, Carrier: i < 2, MTU: 1500, Driver: driver, BusPath: fmt.Sprint("0000:01:00.", i),
		})
	}
	for _, apply := range append([]change{holds("eth0", "10.0.10.5/24", "fe80::1/64"), routes("eth0", "0.0.0.0/0", "10.0.10.1")}, changes...) {
		apply(&n)
	}
	return n
}

func on(name string, edit func(*facts.Link)) change {
	return func(n *facts.Network) {
		edit(&n.Links[slices.IndexFunc(n.Links, func(l facts.Link) bool { return l.Name == name })])
	}
}

func holds(name string, addresses ...string) change {
	return on(name, func(l *facts.Link) {
		l.Addresses = nil
		for _, address := range addresses {
			l.Addresses = append(l.Addresses, netip.MustParsePrefix(address))
		}
	})
}

func routes(name, to, via string) change {
	return func(n *facts.Network) {
		n.Routes = append(n.Routes, facts.Route{
			Destination: netip.MustParsePrefix(to), Gateway: netip.MustParseAddr(via), Link: name, Metric: 1024,
		})
	}
}

func resolver(address string) change {
	return func(n *facts.Network) { n.Resolvers = []netip.Addr{netip.MustParseAddr(address)} }
}

func noRoutes(n *facts.Network) { n.Routes = nil }

func unplugged(name string) change { return on(name, func(l *facts.Link) { l.Carrier = false }) }

func down(name string) change {
	return on(name, func(l *facts.Link) { l.Up, l.Carrier, l.Addresses = false, false, nil })
}

func tagged(name, parent string, id uint16) change {
	return func(n *facts.Network) {
		n.Links = append(n.Links, facts.Link{
			Name: name, Kind: "vlan", Parent: parent, VLAN: id, MAC: "aa:00:00:00:00:00", Up: true, Carrier: true, MTU: 1500,
		})
	}
}

// bonded moves the address to a bond of eth0 and eth1, which gives both its MAC.
func bonded(n *facts.Network) {
	const mac = "aa:00:00:00:00:00"
	n.Links = append(n.Links, facts.Link{Name: "bond0", Kind: "bond", MAC: mac, Up: true, Carrier: true, MTU: 1500})
	join := func(l *facts.Link) { l.Master, l.MAC, l.Addresses = "bond0", mac, nil }
	for _, apply := range []change{
		on("eth0", join), on("eth1", join), holds("bond0", "10.0.10.5/24"), noRoutes, routes("bond0", "0.0.0.0/0", "10.0.10.1"),
	} {
		apply(n)
	}
}

func list[T any](items ...T) []T { return items }

func TestHolds(t *testing.T) {
	for _, c := range []struct {
		name, document, address string
		want                    bool
	}{
		{"a document", uplink, "10.0.10.5", true},
		{"a neighbour", uplink, "10.0.10.6", false},
		{"a host name", uplink, "cp1.example.com", false},
		{"a lease", dhcp, "10.0.10.5", false},
		{"a link that is down", "{kind: LinkConfig, name: eth0, up: false, " + static + "}", "10.0.10.5", false},
		{"a VIP", interfaces("{interface: eth0, dhcp: true, vip: {ip: 10.0.10.2}}"), "10.0.10.2", false},
		{"cidr", interfaces("{interface: eth0, cidr: 10.0.10.5/24}"), "10.0.10.5", true},
		{"an ignored interface", interfaces("{interface: eth0, ignore: true, addresses: [10.0.10.5/24]}"), "10.0.10.5", false},
		{"a VLAN of a selected port", interfaces("{deviceSelector: {driver: igb}, vlans: [{vlanId: 5, addresses: ['fd00::5/64']}]}"),
			"fd00:0::5", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, seen := range list(machine(), facts.Network{}) {
				if got := node(t, 13, seen, c.document).Holds(c.address); got != c.want {
					t.Errorf("with %d links: got %t", len(seen.Links), got)
				}
			}
		})
	}
}

package network

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// Name is what a machine's Node would be called.
type Name struct {
	// Text is empty if the machine would have no hostname, or if Unknown says why it cannot be told.
	Text, Unknown string
	// From says where it comes from, and At is the value that decides that, if one does.
	From string
	At   machineconfig.Value
}

// NodeName works out the name that a running machine's Node would have under the config,
// by Talos's order: the config's hostname, DHCP's, the platform's, the kernel command
// line's, and last one that Talos makes up. live is the config under which h was seen.
func (n Node) NodeName(live *machineconfig.Config, h facts.Hostnames) Name {
	config, static := n.Config, n.Config.Get("machine.network.hostname")
	if override := config.NameOverride(); override.Exists() {
		return Name{Text: config.NodeName(), From: "the kubelet's " + machineconfig.NameFlag, At: override}
	} else if static.Text() != "" {
		return Name{Text: config.NodeName(), From: "the config's hostname", At: static}
	}
	auto, at := config.AutoHostname()
	named := func(hostname, from string) Name { return Name{Text: config.NodeNameFor(hostname), From: from, At: at} }
	if !h.Read {
		return Name{Unknown: "the config has no hostname, and Talos does not show which it would take", At: at}
	}
	before := n
	before.Config = live
	now, next := before.model(), n.model()
	asked, asks := now.dhcpClients(), next.dhcpClients()

	offers := slices.DeleteFunc(slices.Clone(h.Offers), func(o facts.Offer) bool {
		// A client that neither config runs is the platform's or the command line's.
		_, was := asked[o.Client]
		takes, is := asks[o.Client]
		return o.From == facts.ByDHCP && (was || is) && !takes
	})
	for _, client := range slices.Sorted(maps.Keys(asks)) {
		beaten := len(offers) > 0 && offers[0].From == facts.ByDHCP && offers[0].Client <= client
		if _, link, _ := strings.Cut(client, "/"); asks[client] && !asked[client] && !beaten {
			return Name{Unknown: "DHCP on " + link + " is new, and its server may hand out a hostname", At: next.link(link).declared}
		}
	}
	switch {
	case len(offers) > 0:
		return named(offers[0].FQDN, [...]string{"DHCP", "the platform", "the kernel's command line"}[offers[0].From])
	case auto == machineconfig.AutoOff:
		return Name{At: at}
	case auto == machineconfig.AutoStable:
		return named(stableHostname(h.NodeID), "Talos's automatic name")
	case !h.Address.IsValid() || !next.keeps(now, h):
		return Name{Unknown: "Talos makes the hostname from the machine's address, which may change", At: at}
	}
	return named("talos-"+strings.NewReplacer(":", "", ".", "-").Replace(h.Address.String()), "Talos's automatic name")
}

// NamesAlike reports whether two configs without a hostname leave a machine to be named
// in the same way, so that its name stays whatever that is made from.
func (n Node) NamesAlike(live *machineconfig.Config) bool {
	before := n
	before.Config = live
	now, next := before.model(), n.model()
	was, _ := live.AutoHostname()
	is, _ := n.Config.AutoHostname()
	const probe = "host.domain"
	return live.NodeName() == "" && n.Config.NodeName() == "" && was == is && live.NodeNameFor(probe) == n.Config.NodeNameFor(probe) &&
		maps.Equal(now.dhcpClients(), next.dhcpClients()) &&
		(is != machineconfig.AutoFromAddress || slices.Equal(now.staticAddresses(), next.staticAddresses()))
}

// dhcpClients says of each DHCP client that the config runs whether it takes a hostname.
func (m *model) dhcpClients() map[string]bool {
	clients := map[string]bool{}
	for _, l := range m.links {
		if !l.usesDHCP() || l.unplugged() {
			continue
		}
		if l.dhcp4 {
			clients["dhcp4/"+l.name] = !l.ignoresName4
		}
		if l.dhcp6 {
			clients["dhcp6/"+l.name] = !l.ignoresName6
		}
	}
	return clients
}

func (m *model) staticAddresses() (all []string) {
	for _, l := range m.links {
		for _, a := range l.addresses {
			all = append(all, a.Addr().String())
		}
	}
	slices.Sort(all)
	return all
}

// keeps reports whether the machine's default address stays that. At a boot Talos takes the lowest.
func (m *model) keeps(now *model, h facts.Hostnames) bool {
	stays := len(m.holders(h.Address)) > 0
	for _, l := range m.links {
		if slices.ContainsFunc(l.addresses, func(a address) bool { return a.Addr().Less(h.Address) && len(now.holders(a.Addr())) == 0 }) {
			return false
		}
		// An address that the config never gave is DHCP's, or else the platform's.
		stays = stays || l.holdsNow(h.Address) && len(now.holders(h.Address)) == 0 && (l.usesDHCP() || !now.link(l.name).usesDHCP())
	}
	return stays
}

// stableHostname is six of the base 36 digits of a hash of the node's id.
func stableHostname(nodeID string) string {
	sum := sha256.Sum256([]byte(nodeID))
	number := new(big.Int).SetBytes(sum[:8])
	// Each leading zero byte counts as a digit.
	digits := strings.Repeat("0", 8-len(number.Bytes())) + number.Text(36)
	return fmt.Sprintf("talos-%s-%s", digits[1:4], digits[4:7])
}

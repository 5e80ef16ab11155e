package network

import (
	"cmp"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ryanuber/go-glob"
	"github.com/siderolabs/talos/pkg/machinery/api/resource/definitions/enums"
	networkpb "github.com/siderolabs/talos/pkg/machinery/api/resource/definitions/network"
	"github.com/siderolabs/talos/pkg/machinery/cel"
	"github.com/siderolabs/talos/pkg/machinery/cel/celenv"

	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// selection is a v1alpha1 selector and what it matches.
type selection struct {
	at, device machineconfig.Value
	matches    []*link
	// standIn takes the settings when nothing matches.
	standIn *link
	// member says that the selector picks members of a bond.
	member bool
}

// choose returns the links that a v1alpha1 selector matches, or else one that does not exist.
func (m *model) choose(selector, device machineconfig.Value, master *link) []*link {
	s := selection{at: selector, device: device, member: master != nil}
	s.matches = filter(m.links, func(l *link) bool { return l.seen != nil && l != master && m.selects(selector, l.seen) })
	// A VLAN or a bond has the MAC of its port, but was not there to be selected at boot.
	if ports := filter(s.matches, (*link).physical); len(ports) > 0 {
		s.matches = ports
	}
	chosen := s.matches
	if len(chosen) == 0 {
		s.standIn = m.link(spell(selector))
		chosen = []*link{s.standIn}
	}
	m.selections = append(m.selections, s)
	return chosen
}

func (m *model) selects(selector machineconfig.Value, l *facts.Link) bool {
	matched := false
	for key, have := range map[string]string{
		"hardwareAddr": m.bootMAC(l), "permanentAddr": l.PermanentMAC, "pciID": l.PCIID, "driver": l.Driver, "busPath": l.BusPath,
	} {
		if pattern := selector.Get(key).Text(); pattern != "" {
			if matched = glob.Glob(pattern, have); !matched {
				return false
			}
		}
	}
	if physical := selector.Get("physical"); physical.Exists() {
		return physical.Bool() == l.Physical
	}
	return matched
}

// bootMAC returns the MAC that a link had before a bond gave it another.
func (m *model) bootMAC(l *facts.Link) string {
	if master := m.named[l.Master]; master != nil && master.seen != nil && master.seen.Kind == bond {
		return ownMAC(l)
	}
	return l.MAC
}

func ownMAC(l *facts.Link) string { return cmp.Or(l.PermanentMAC, l.MAC) }

func byName(a, b facts.Link) int { return strings.Compare(a.Name, b.Name) }

func spell(selector machineconfig.Value) string {
	var terms []string
	for key, value := range selector.Entries() {
		terms = append(terms, key+": "+value.Text())
	}
	return "{" + strings.Join(terms, ", ") + "}"
}

// alias is a LinkAliasConfig and what Talos makes of it.
type alias struct {
	name    string
	match   machineconfig.Value
	matches []*link
	// given has each name that the alias gives, with its link.
	given map[string]*link
	// unsure says that the selector cannot be run on what the machine reports.
	unsure bool
}

func (a *alias) isPattern() bool { return strings.Contains(a.name, "%d") }

// couldGive reports whether a name is the alias, or one of its pattern.
func (a *alias) couldGive(name string) bool {
	before, after, found := strings.Cut(a.name, "%d")
	if !found {
		return name == a.name
	}
	n, err := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(name, before), after))
	return err == nil && name == before+strconv.Itoa(n)+after
}

// unreported finds the fields of a link that the facts do not have.
var unreported = regexp.MustCompile(`\blink\.(index|link_index|flags|broadcast_addr|queue_disc|master_index|slave_kind|` +
	`driver_version|firmware_version|port|duplex)\b`)

// readAliases follows Talos: aliases go in the order of their names, ports in the
// order of their MACs, and a port takes only the first alias that it is offered.
// Talos 1.12 goes by the order of the documents, which matters only where two aliases compete.
func (m *model) readAliases() {
	for _, root := range m.Config.OfKind("LinkAliasConfig") {
		m.aliases = append(m.aliases, &alias{name: root.Document.ID.Name, match: root.Get("selector", "match"), given: map[string]*link{}})
	}
	slices.SortFunc(m.aliases, func(a, b *alias) int { return strings.Compare(a.name, b.name) })
	ports := filter(m.links, (*link).physical)
	slices.SortStableFunc(ports, func(a, b *link) int { return strings.Compare(ownMAC(a.seen), ownMAC(b.seen)) })

	taken := map[*link]bool{}
	for _, a := range m.aliases {
		if m.evaluate(a, ports); a.unsure {
			for _, l := range filter(ports, func(l *link) bool { return a.couldGive(l.seen.Alias) }) {
				a.given[l.seen.Alias], taken[l] = l, true
			}
			continue
		}
		if len(a.matches) > 1 && !a.isPattern() {
			continue
		}
		for i, l := range filter(a.matches, func(l *link) bool { return !taken[l] }) {
			a.given[strings.Replace(a.name, "%d", strconv.Itoa(i), 1)], taken[l] = l, true
		}
	}
}

func (m *model) evaluate(a *alias, ports []*link) {
	expression, err := cel.ParseBooleanExpression(a.match.Text(), celenv.LinkLocator())
	if a.unsure = err != nil || unreported.MatchString(a.match.Text()); a.unsure {
		return
	}
	a.matches = filter(ports, func(l *link) bool {
		matches, err := expression.EvalBool(celenv.LinkLocator(), map[string]any{"link": m.status(l.seen)})
		a.unsure = a.unsure || err != nil
		return matches
	})
}

// status returns a port as a CEL selector sees it.
func (m *model) status(l *facts.Link) *networkpb.LinkStatusSpec {
	current, _ := net.ParseMAC(m.bootMAC(l))
	permanent, _ := net.ParseMAC(l.PermanentMAC)
	state := enums.NethelpersOperationalState_OPER_STATE_DOWN
	if l.Carrier {
		state = enums.NethelpersOperationalState_OPER_STATE_UP
	}
	return &networkpb.LinkStatusSpec{
		Type: enums.NethelpersLinkType_LINK_ETHER, Kind: l.Kind, Alias: l.Alias, AltNames: l.AltNames,
		HardwareAddr: current, PermanentAddr: permanent, Mtu: l.MTU,
		OperationalState: state, LinkState: l.Carrier, SpeedMegabits: int64(l.SpeedMbit),
		BusPath: l.BusPath, Pciid: l.PCIID, Driver: l.Driver,
		Vendor: l.Vendor, VendorId: l.VendorID, Product: l.Product, ProductId: l.ProductID,
	}
}

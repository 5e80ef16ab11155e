package network

import (
	"fmt"
	"slices"

	"github.com/talward/talward/internal/model/facts"
)

// Unmet returns what the config declares and the machine does not show, in words
// that follow "waiting for". They name links as the kernel does and hold nothing
// that the machine reports, so one shortfall always reads the same.
func (n Node) Unmet() (unmet []string) {
	m := n.model()
	for _, l := range m.links {
		if !l.declared.Exists() || l.ignored || !l.exists() && (isMadeLater(l.name) || m.mayBeAlias(l.name)) {
			continue
		}
		for _, text := range m.unmetOn(l) {
			if !slices.Contains(unmet, text) {
				unmet = append(unmet, text)
			}
		}
	}
	return unmet
}

func (m *model) unmetOn(l *link) (unmet []string) {
	require := func(met bool, format string, args ...any) {
		if !met {
			unmet = append(unmet, fmt.Sprintf(format, args...))
		}
	}
	var seen facts.Link
	if l.seen != nil {
		seen = *l.seen
	}
	require(l.seen != nil, "link %s", l.name)
	if l.down {
		return unmet
	}
	// What a missing link lacks is listed too, so that the list only shrinks as the link comes up.
	require(seen.Up, "%s to be up", l.name)
	if l.master != nil {
		require(seen.Master == l.master.name, "%s to join %s", l.name, l.master.name)
	}
	if l.parent != nil {
		require(seen.VLAN == l.vlan && seen.Parent == l.parent.name, "%s to be VLAN %d on %s", l.name, l.vlan, l.parent.name)
	}
	// A bond sets the MTU of its members.
	if l.mtu != 0 && (l.master == nil || l.master.kind != bond) {
		require(seen.MTU == l.mtu, "MTU %d on %s", l.mtu, l.name)
	}
	for _, a := range l.addresses {
		require(slices.Contains(seen.Addresses, a.Prefix), "address %s on %s", a.Prefix, l.name)
	}
	if l.enslaved() || l.unplugged() {
		return unmet
	}
	// A lease may be for the very address that is also static, so any address counts.
	if !l.leaseOptional {
		require(!l.dhcp4 || l.holdsFamily(true), "a DHCP lease on %s", l.name)
		require(!l.dhcp6 || l.holdsFamily(false), "a DHCPv6 lease on %s", l.name)
	}
	for _, r := range l.routes {
		// The machine reports only unicast routes of the main table.
		if r.main && l.master == nil && !r.to.Addr().IsMulticast() {
			require(m.hasRoute(l, r), "%s on %s", r, l.name)
		}
	}
	return unmet
}

// hasRoute reports whether a route is there, or another of the config's is in its place:
// the kernel takes only one for each destination and metric.
func (m *model) hasRoute(l *link, r route) bool {
	is := func(r route, now facts.Route) bool {
		// A gateway of the other family is not reported.
		return r.to == now.Destination && (r.gateway == now.Gateway || r.gateway.IsValid() && r.gateway.Is4() != r.to.Addr().Is4())
	}
	return slices.ContainsFunc(m.Seen.Routes, func(now facts.Route) bool {
		owner := m.find(now.Link)
		if owner == l && is(r, now) {
			return true
		}
		return owner != nil && now.Destination == r.to && now.Metric == r.metric &&
			(owner.usesDHCP() || slices.ContainsFunc(owner.routes, func(rival route) bool { return is(rival, now) }))
	})
}

func (r route) String() string {
	text := "a route to " + r.to.String()
	if r.to.Bits() == 0 {
		text = "a default route"
	}
	if r.gateway.IsValid() {
		text += " via " + r.gateway.String()
	}
	return text
}

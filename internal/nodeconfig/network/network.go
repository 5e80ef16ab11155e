// Package network works out what a machine config does to a machine's links.
//
// Talos accepts a config that names a link which is not there, and carries on
// without it. This package resolves names and selectors as Talos's controllers
// do, against what the machine reports, and answers from that one model: whether
// the config fits, which part an install needs, and whether it has taken effect.
// It does no I/O.
package network

import (
	"net/netip"
	"slices"

	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// Node is a config for a machine.
type Node struct {
	Name string
	// Address is the one in the cluster file, and may be a host name.
	Address string
	Config  *machineconfig.Config
	Seen    facts.Network
	// Peers are the addresses of the control planes and the other nodes.
	Peers []string
	// Reached says that the machine answers at Address now, and Blank that it has no config.
	Reached, Blank bool
	// KernelArgs are those of the image that the node is to run.
	KernelArgs []string
	// LeavesPlatform says that this image is for another platform than the one that runs now.
	LeavesPlatform bool
}

// Holds reports whether the config gives the node an address statically.
func (n Node) Holds(address string) bool {
	return len(n.model().holders(parseAddr(address))) > 0
}

// The kinds of link that a config can create, by the kernel's names.
const (
	bond      = "bond"
	bridge    = "bridge"
	dummy     = "dummy"
	veth      = "veth"
	vlan      = "vlan"
	vrf       = "vrf"
	wireguard = "wireguard"
)

const loopback = "lo"

// model is the network that a config makes of a machine.
type model struct {
	Node
	// ip is Address, unless that is a name which the config does not resolve.
	ip netip.Addr
	// links has the machine's links, and then those that only the config names.
	links []*link
	named map[string]*link

	aliases    []*alias
	selections []selection
	references []reference
	parts      []part
	// defaultDHCP says that Talos runs DHCP on every port that the config leaves alone.
	defaultDHCP bool
}

// link is what the config says of one link, under whichever names and in either layout.
type link struct {
	// name is the kernel's. For a selector that matches nothing it is the selector.
	name string
	// seen is nil when the machine has no such link.
	seen *facts.Link
	// kind is empty unless the config creates the link.
	kind string
	// declared is the first place that configures the link, and does not exist if none does.
	declared      machineconfig.Value
	down, ignored bool
	mtu           uint32

	parent, master *link
	members        []*link
	vlan           uint16
	lacp           bool

	addresses []address
	routes    []route
	vips      []netip.Addr
	// dhcp4 includes default DHCP.
	dhcp4, dhcp6 bool
	// leaseOptional says that the link runs DHCP as one of many, in case it is the one plugged in.
	leaseOptional bool
	ignoresRoutes bool
	// ignoresName4 and ignoresName6 say that those DHCP clients take no hostname.
	ignoresName4, ignoresName6 bool
	// contacts are the hosts that the link must reach to work, such as WireGuard peers.
	contacts []string
}

type address struct {
	netip.Prefix
	at machineconfig.Value
}

type route struct {
	to              netip.Prefix
	gateway, source netip.Addr
	metric          uint32
	// main says that the route is in the main table.
	main bool
}

// part is a piece of the config that can be left out as a whole.
type part struct {
	machineconfig.Value
	label string
	links []*link
	// endsDHCP says that the part ends default DHCP on every link.
	endsDHCP bool
	// device says that it is an item of machine.network.interfaces.
	device bool
}

// reference is a place that names a link without creating it.
type reference struct {
	at   machineconfig.Value
	name string
	link *link
}

func (l *link) exists() bool { return l.seen != nil || l.kind != "" || l.name == loopback }

func (l *link) active() bool { return !l.down && !l.ignored }

func (l *link) physical() bool { return l.kind == "" && l.seen != nil && l.seen.Physical }

// enslaved reports whether the link's traffic belongs to a bond or a bridge.
func (l *link) enslaved() bool { return l.master != nil && l.master.kind != vrf }

func (l *link) usesDHCP() bool { return (l.dhcp4 || l.dhcp6) && l.active() && !l.enslaved() }

// unplugged reports whether the link is known to have no carrier. One that is down cannot tell.
func (l *link) unplugged() bool { return l.seen != nil && l.seen.Up && !l.seen.Carrier }

func (l *link) isStatic(ip netip.Addr) bool {
	return slices.ContainsFunc(l.addresses, func(a address) bool { return a.Addr() == ip })
}

func (l *link) holdsNow(ip netip.Addr) bool {
	return slices.ContainsFunc(l.held(), func(p netip.Prefix) bool { return p.Addr() == ip })
}

// held returns the addresses that the link has of its own now.
func (l *link) held() (held []netip.Prefix) {
	if l.seen == nil {
		return nil
	}
	for _, p := range l.seen.Addresses {
		if !p.Addr().IsLinkLocalUnicast() && !slices.Contains(l.vips, p.Addr()) {
			held = append(held, p)
		}
	}
	return held
}

func (l *link) holdsFamily(is4 bool) bool {
	return slices.ContainsFunc(l.held(), func(p netip.Prefix) bool { return p.Addr().Is4() == is4 })
}

func (l *link) hasDefaultRoute() bool {
	return l.active() && slices.ContainsFunc(l.routes, func(r route) bool { return r.to.Bits() == 0 })
}

// stack returns the link and all that lies beneath it.
func (l *link) stack() []*link {
	stack := []*link{l}
	for i := 0; i < len(stack); i++ {
		for _, lower := range append(slices.Clone(stack[i].members), stack[i].parent) {
			if lower != nil && !slices.Contains(stack, lower) {
				stack = append(stack, lower)
			}
		}
	}
	return stack
}

// ports returns the links at the bottom of the stack, which take cables.
func (l *link) ports() []*link {
	return filter(l.stack(), func(l *link) bool { return l.kind == "" && l.name != loopback })
}

// deadPorts returns the link's ports if not one of them has a carrier.
func (l *link) deadPorts() []*link {
	ports := filter(l.ports(), (*link).exists)
	if len(filter(ports, (*link).unplugged)) < len(ports) {
		return nil
	}
	return ports
}

// holders returns the links that have an address statically.
func (m *model) holders(ip netip.Addr) []*link {
	return filter(m.links, func(l *link) bool { return l.active() && l.isStatic(ip) })
}

// carriers returns the links that are to carry the node's address, as far as is known.
func (m *model) carriers() []*link {
	if static := m.holders(m.ip); len(static) > 0 {
		return static
	}
	dynamic := filter(m.links, (*link).usesDHCP)
	if holding := filter(dynamic, func(l *link) bool { return l.holdsNow(m.ip) }); len(holding) > 0 {
		return holding
	}
	return dynamic
}

// routesNow returns the routes that the machine has through a link.
func (m *model) routesNow(l *link) []facts.Route {
	return filter(m.Seen.Routes, func(r facts.Route) bool { return r.Link == l.name })
}

func (m *model) hasDefaultRouteNow(l *link) bool {
	return slices.ContainsFunc(m.routesNow(l), func(r facts.Route) bool { return r.Destination.Bits() == 0 })
}

// covers reports whether a link leads to an address by a subnet or a route other than the default.
func (m *model) covers(l *link, ip netip.Addr) bool {
	var ranges []netip.Prefix
	for _, a := range l.addresses {
		ranges = append(ranges, a.Prefix)
	}
	for _, r := range l.routes {
		ranges = append(ranges, r.to)
	}
	if l.usesDHCP() {
		ranges = append(ranges, l.held()...)
		for _, r := range m.routesNow(l) {
			ranges = append(ranges, r.Destination)
		}
	}
	return l.active() && slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Bits() > 0 && p.Contains(ip) })
}

func filter[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// parseAddr returns the zero address for anything that is not one.
func parseAddr(text string) netip.Addr {
	ip, _ := netip.ParseAddr(text)
	return ip.WithZone("").Unmap()
}

// ParsePrefix takes a bare address too, as Talos does.
func ParsePrefix(text string) (netip.Prefix, bool) {
	if ip := parseAddr(text); ip.IsValid() {
		return netip.PrefixFrom(ip, ip.BitLen()), true
	}
	prefix, err := netip.ParsePrefix(text)
	return prefix, err == nil
}

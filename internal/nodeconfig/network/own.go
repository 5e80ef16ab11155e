package network

import (
	"net/netip"
	"slices"
	"strings"
)

// Unless subnets say otherwise, the kubelet and etcd take the lowest address of the
// node for their own. A link that comes later with a lower one would move them.

func (m *model) kubeletSubnets() []string { return m.settings("machine.kubelet.nodeIP.validSubnets") }

func (m *model) etcdSubnets() []string {
	return m.settings("cluster.etcd.advertisedSubnets", "cluster.etcd.subnet")
}

// keepOwnAddress keeps every link that has a say in which address is the node's own.
func (s stage) keepOwnAddress() {
	for _, subnets := range [][]string{s.kubeletSubnets(), s.etcdSubnets(), s.settings("cluster.etcd.listenSubnets")} {
		s.keepWithin(subnets)
	}
	if len(s.kubeletSubnets()) == 0 {
		s.keepLowest()
		// Any link may be announced an IPv6 address once it is up.
		if slices.ContainsFunc(s.settings("cluster.network.serviceSubnets"), func(subnet string) bool { return strings.Contains(subnet, ":") }) {
			s.keepEach(s.links)
		}
	}
	if s.Config.IsControlPlane() && len(s.etcdSubnets()) == 0 {
		s.keepLowest()
		if !slices.ContainsFunc(s.certain(), func(p netip.Prefix) bool { return p.Addr().Is4() }) {
			s.keepEach(s.links)
		}
	}
	// Talos's own pick is the first address of the first link by name. It does not
	// move while the node runs, but without a host name the node is named after it.
	named := s.Config.Get("machine.network.hostname").Text() != "" || s.Config.Get("machine.features.stableHostname").Bool() ||
		slices.Contains(s.inDocuments("HostnameConfig", "auto"), "stable")
	if !named {
		s.keepIf(leadsSomewhere)
	}
}

// keepWithin keeps the links that a list of subnets takes an address from, or leads to.
func (s stage) keepWithin(subnets []string) {
	s.keepIf(func(l *link) bool {
		return slices.ContainsFunc(l.addresses, func(a address) bool { return admits(subnets, a.Addr()) }) ||
			l.usesDHCP() && slices.ContainsFunc(l.held(), func(p netip.Prefix) bool { return admits(subnets, p.Addr()) })
	})
	for _, text := range subnets {
		subnet, ok := ParsePrefix(text)
		if !ok {
			continue
		}
		// The other nodes have their addresses in it too.
		s.keepIf(func(l *link) bool {
			return slices.ContainsFunc(l.routes, func(r route) bool { return r.to.Overlaps(subnet) })
		})
		static := slices.ContainsFunc(s.links, func(l *link) bool {
			return slices.ContainsFunc(l.addresses, func(a address) bool { return subnet.Contains(a.Addr()) })
		})
		if !static && subnet.Addr().Is6() {
			s.keepEach(s.links)
		}
	}
}

// keepLowest keeps each link with an IPv4 address that could sort first. Talos's second
// algorithm puts a subnet before one that holds it, so overlap counts too.
func (s stage) keepLowest() {
	certain := s.certain()
	s.keepIf(func(l *link) bool {
		return slices.ContainsFunc(l.addresses, func(a address) bool {
			return a.Addr().Is4() && !a.Addr().IsLinkLocalUnicast() && !slices.ContainsFunc(certain, func(c netip.Prefix) bool {
				return c.Addr().Less(a.Addr()) && !c.Overlaps(a.Prefix)
			})
		})
	})
}

// certain returns addresses that the node has whenever it works at all.
func (m *model) certain() (certain []netip.Prefix) {
	for _, l := range m.links {
		for _, a := range l.addresses {
			if l.active() && !a.Addr().IsLinkLocalUnicast() && (a.Addr() == m.ip || l.hasDefaultRoute()) {
				certain = append(certain, a.Prefix)
			}
		}
		// A public address that the link does not hold may be that of a NAT.
		if l.usesDHCP() && len(m.holders(m.ip)) == 0 && (l.holdsNow(m.ip) || m.ip.IsPrivate()) {
			certain = append(certain, netip.PrefixFrom(m.ip, m.ip.BitLen()))
		}
	}
	return certain
}

// ownAddressIsPinned reports whether subnets tie the kubelet and etcd to addresses
// that are certain, so that no lease can take their place.
func (m *model) ownAddressIsPinned() bool {
	pinned := func(subnets []string) bool {
		return len(subnets) > 0 && !slices.ContainsFunc(subnets, func(text string) bool {
			subnet, ok := ParsePrefix(text)
			// A subnet much wider than a LAN can hold the lease as well.
			return ok && (subnet.Bits() < 16 || !slices.ContainsFunc(m.certain(), func(c netip.Prefix) bool { return subnet.Contains(c.Addr()) }))
		})
	}
	listen := m.settings("cluster.etcd.listenSubnets")
	return pinned(m.kubeletSubnets()) && (!m.Config.IsControlPlane() || pinned(append(m.etcdSubnets(), listen...)) && len(m.etcdSubnets()) > 0)
}

// admits applies a list of subnets as Talos does: in order, with "!" to take out.
func admits(subnets []string, ip netip.Addr) (admitted bool) {
	for _, text := range subnets {
		text, negated := strings.CutPrefix(text, "!")
		if subnet, ok := ParsePrefix(text); ok && subnet.Contains(ip) {
			admitted = !negated
		}
	}
	return admitted
}

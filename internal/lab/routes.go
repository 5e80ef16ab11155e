package lab

import (
	"cmp"
	"net/netip"
	"slices"

	sideronet "github.com/siderolabs/net"
)

// route is an entry of the main table.
type route struct {
	link    *link
	to      netip.Prefix
	gateway netip.Addr
	metric  uint32
	// source is set on the route that the kernel makes for an address.
	source netip.Addr
}

// addRoutes leaves out, as the kernel does, a route on a link that is down and one
// whose gateway is not on its link.
func (s *stack) addRoutes() {
	for _, l := range s.links {
		if !l.up || l.name == loopback {
			continue
		}
		var direct []route
		for _, a := range l.addresses {
			if !a.IsSingleIP() {
				direct = append(direct, route{link: l, to: a.Masked(), metric: a.metric, source: a.Addr()})
			}
		}
		direct = append(direct, slices.DeleteFunc(slices.Clone(l.wanted), func(r route) bool { return r.gateway.IsValid() })...)
		s.routes = append(s.routes, direct...)
		for _, r := range l.wanted {
			if slices.ContainsFunc(direct, func(d route) bool { return d.to.Contains(r.gateway) }) ||
				r.gateway.Is6() && r.gateway.IsLinkLocalUnicast() {
				s.routes = append(s.routes, r)
			}
		}
	}
}

// working returns the addresses of a link that belong to a network that it is on.
func (s *stack) working(l *link) (addresses []netip.Addr) {
	wires := s.untagged(l)
	for _, a := range l.addresses {
		if slices.ContainsFunc(wires, func(w wire) bool { return w.segment == s.site.segmentOf(a.Addr()) }) {
			addresses = append(addresses, a.Addr())
		}
	}
	return addresses
}

func sorted(addresses []netip.Addr) []netip.Addr {
	slices.SortFunc(addresses, netip.Addr.Compare)
	return slices.Compact(addresses)
}

// answering returns where the machine can be reached.
func (s *stack) answering() (addresses []netip.Addr) {
	for _, l := range s.links {
		addresses = append(addresses, s.working(l)...)
	}
	return sorted(addresses)
}

// current returns what Talos takes for the node's addresses: those on any link
// with a carrier, whether or not they work.
func (s *stack) current() (addresses []netip.Addr) {
	for _, l := range s.links {
		for _, a := range l.addresses {
			if l.name != loopback && s.carrier(l) {
				addresses = append(addresses, a.Addr())
			}
		}
	}
	return sorted(addresses)
}

func onlyLoopback(addresses []netip.Addr) []netip.Addr {
	return slices.DeleteFunc(addresses, func(a netip.Addr) bool { return !a.IsLoopback() })
}

// choose returns the addresses from which etcd and the kubelet take theirs: those
// in the subnets, or else the lowest. The lab can use only loopback addresses, so
// the lowest of these stands in for any other.
func (s *stack) choose(subnets []string) []netip.Addr {
	if len(subnets) > 0 {
		matches, _ := sideronet.FilterIPs(s.own(), subnets)
		if len(matches) == 0 {
			return nil
		}
		if matches = onlyLoopback(matches); len(matches) > 0 {
			return matches
		}
	}
	all := onlyLoopback(s.own())
	return all[:min(1, len(all))]
}

// exits returns the networks over which packets for an address get there.
func (s *stack) exits(target netip.Addr) (exits []*segment) {
	for _, own := range s.answering() {
		if on := s.site.segmentOf(own); on.name == defaultNetwork {
			return []*segment{on}
		}
	}
	better := func(x, y route) int { return cmp.Or(y.to.Bits()-x.to.Bits(), cmp.Compare(x.metric, y.metric)) }
	routes := slices.DeleteFunc(slices.Clone(s.routes), func(r route) bool { return !r.to.Contains(target) })
	slices.SortFunc(routes, better)
	for _, r := range routes {
		// The best route is taken even if it leads nowhere.
		if better(routes[0], r) != 0 {
			break
		}
		for _, own := range s.working(r.link) {
			if on := s.site.segmentOf(own); r.gateway.IsValid() && r.gateway == on.gateway || !r.gateway.IsValid() && on.subnet.Contains(target) {
				exits = append(exits, on)
			}
		}
	}
	return exits
}

// registryAddress is only looked up in the routes. Nothing connects to it.
var registryAddress = netip.MustParseAddr("192.0.2.1")

func (s *stack) reachesRegistry() bool {
	reaches := func(target netip.Addr) bool { return len(s.exits(target)) > 0 }
	return reaches(registryAddress) && slices.ContainsFunc(s.resolvers, reaches)
}

func (s *stack) knowsPublicNames() bool {
	return slices.ContainsFunc(s.resolvers, func(server netip.Addr) bool {
		return slices.ContainsFunc(s.exits(server), func(on *segment) bool { return !on.offline })
	})
}

func (s *stack) reachesCluster() bool {
	return slices.ContainsFunc(s.site.cluster, func(target netip.Addr) bool {
		return !s.site.segmentOf(target).isolated && slices.ContainsFunc(s.exits(target), func(on *segment) bool { return !on.isolated })
	})
}

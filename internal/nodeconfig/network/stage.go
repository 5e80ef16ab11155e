package network

import (
	"net/netip"
	"slices"

	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// FirstStage returns the config that installs and joins, and short names of what
// it leaves for later: links that nothing on that way needs, and their sysctls.
// With nothing to defer it returns n.Config itself.
func (n Node) FirstStage() (*machineconfig.Config, []string, error) {
	s := stage{model: n.model(), kept: map[*link]bool{}}
	s.keepPaths()
	s.keepOwnAddress()
	s.keepDHCPEnded()
	values, labels := s.deferred()
	first, err := n.Config.Without(values...)
	if err != nil {
		return nil, nil, err
	}
	return first, labels, nil
}

// stage gathers the links that the first stage keeps.
type stage struct {
	*model
	kept map[*link]bool
}

// keep keeps a link and all that it cannot work without.
func (s stage) keep(l *link) {
	if l == nil || s.kept[l] {
		return
	}
	s.kept[l] = true
	s.keep(l.parent)
	s.keep(l.master)
	s.keepEach(l.members)
	for _, p := range s.parts {
		if slices.Contains(p.links, l) {
			s.keepEach(p.links)
		}
	}
	for _, host := range l.contacts {
		s.keepWayTo(host)
	}
	for _, r := range l.routes {
		s.keepEach(s.holders(r.source))
	}
}

func (s stage) keepEach(links []*link) {
	for _, l := range links {
		s.keep(l)
	}
}

func (s stage) keepIf(needed func(*link) bool) { s.keepEach(filter(s.links, needed)) }

func (s stage) keepCovering(ip netip.Addr) { s.keepIf(func(l *link) bool { return s.covers(l, ip) }) }

func (s stage) keepWayTo(target string) {
	ips := s.addressesOf(target)
	for _, ip := range ips {
		s.keepCovering(ip)
	}
	if host := hostOf(target); len(ips) == 0 && host != "" && host != "localhost" && !isPublic(host) {
		s.keepIf(leadsSomewhere)
	}
}

func leadsSomewhere(l *link) bool { return len(l.addresses)+len(l.routes) > 0 || l.usesDHCP() }

func (s stage) keepPaths() {
	s.keepIf(func(l *link) bool {
		// A name that does not resolve may yet be another name of a link that is needed.
		return !l.exists() || !l.active() || len(l.vips) > 0 || l.usesDHCP() && !s.leaseIsSpare(l) ||
			slices.ContainsFunc(l.routes, func(r route) bool { return !isInternal(r.to) })
	})
	for _, l := range s.links {
		for _, vip := range l.vips {
			s.keepCovering(vip)
		}
	}
	for _, host := range s.essentialHosts() {
		s.keepWayTo(host)
	}
	for _, word := range s.mentions() {
		s.keep(s.find(word))
		if ip := parseAddr(hostOf(word)); ip.IsValid() {
			s.keepCovering(ip)
		}
	}

	// The address or the way out may come from a router's announcement, the platform
	// or the kernel's command line, on a link of which the config says little.
	leases := slices.ContainsFunc(s.links, func(l *link) bool { return l.usesDHCP() && l.dhcp4 })
	placed := len(s.holders(s.ip)) > 0 || leases && !s.ip.Is6()
	routed := leases || slices.ContainsFunc(s.links, (*link).hasDefaultRoute) || s.speaksBGP()
	if !placed || !routed {
		s.keepEach(s.links)
	}

	if s.meshed() {
		// KubeSpan offers its peers every address that passes the filter.
		endpoints := append(s.settings("machine.network.kubespan.filters.endpoints"), s.inDocuments("KubeSpanConfig", "filters", "endpoints")...)
		s.keepIf(func(l *link) bool {
			return l.usesDHCP() ||
				slices.ContainsFunc(l.addresses, func(a address) bool { return len(endpoints) == 0 || admits(endpoints, a.Addr()) })
		})
	}
}

func (m *model) speaksBGP() bool { return len(m.Config.OfKind("BGPInstanceConfig")) > 0 }

var internalRanges = []netip.Prefix{
	netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("172.16.0.0/12"), netip.MustParsePrefix("192.168.0.0/16"),
	netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("169.254.0.0/16"), netip.MustParsePrefix("127.0.0.0/8"),
	netip.MustParsePrefix("224.0.0.0/4"),
	netip.MustParsePrefix("fc00::/7"), netip.MustParsePrefix("fe80::/10"), netip.MustParsePrefix("ff00::/8"),
}

// isInternal reports whether a range can hold no host of the internet.
func isInternal(p netip.Prefix) bool {
	return slices.ContainsFunc(internalRanges, func(r netip.Prefix) bool { return r.Bits() <= p.Bits() && r.Contains(p.Addr()) })
}

// leaseIsSpare reports whether the machine shows that it gets by without DHCP on a
// link. Only a port can show that in maintenance mode. The answer does not rest on
// the lease being there, since it is not while the first stage runs.
func (s stage) leaseIsSpare(l *link) bool {
	if !l.physical() || l.dhcp6 || s.hasDefaultRouteNow(l) || !s.ownAddressIsPinned() {
		return false
	}
	others := filter(s.links, func(other *link) bool { return other != l && other.active() })
	leased := slices.ContainsFunc(others, func(o *link) bool { return o.usesDHCP() && s.hasDefaultRouteNow(o) })
	addressed := slices.ContainsFunc(others, func(o *link) bool { return o.isStatic(s.ip) || o.usesDHCP() && o.holdsNow(s.ip) })
	return addressed && (leased || slices.ContainsFunc(others, (*link).hasDefaultRoute) && len(s.nameServers()) > 0)
}

// keepDHCPEnded keeps a document that ends default DHCP, if the whole config has one.
func (s stage) keepDHCPEnded() {
	ending := filter(s.parts, func(p part) bool { return p.endsDHCP })
	if len(ending) > 0 && !slices.ContainsFunc(ending, s.keeps) {
		s.keepEach(ending[0].links)
	}
}

func (s stage) keeps(p part) bool {
	return slices.ContainsFunc(p.links, func(l *link) bool { return s.kept[l] })
}

// deferred returns what is not kept, and its names.
func (s stage) deferred() (values []machineconfig.Value, labels []string) {
	waiting := map[*link]bool{}
	for _, p := range s.parts {
		if s.keeps(p) {
			continue
		}
		cut, label := []machineconfig.Value{p.Value}, p.label
		// Default DHCP would start on a port that no interface names, so such an interface stays, bare.
		if kind := deviceKind(p.Value); p.device && s.defaultDHCP && kind != dummy && kind != wireguard {
			cut = []machineconfig.Value{p.Get("addresses"), p.Get("cidr"), p.Get("routes"), p.Get("dhcp"), p.Get("dhcpOptions")}
			if label = "addresses of " + label; !slices.ContainsFunc(p.links, leadsSomewhere) || len(texts(cut...)) == 0 {
				continue
			}
		}
		values, labels = append(values, cut...), append(labels, label)
		for _, l := range p.links {
			waiting[l] = true
			for _, member := range l.members {
				waiting[member] = true
			}
		}
	}
	for _, root := range s.Config.OfKind("EthernetConfig") {
		if waiting[s.find(root.Document.ID.Name)] {
			values, labels = append(values, root), append(labels, labelOf(root))
		}
	}
	for _, sysctl := range s.sysctls() {
		if waiting[s.find(sysctl.name)] {
			if values = append(values, sysctl.Value); !slices.Contains(labels, "sysctl "+sysctl.key) {
				labels = append(labels, "sysctl "+sysctl.key)
			}
		}
	}
	return values, labels
}

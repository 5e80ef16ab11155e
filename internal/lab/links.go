package lab

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"
)

const (
	loopback = "lo"

	kindBond      = "bond"
	kindBridge    = "bridge"
	kindVLAN      = "vlan"
	kindDummy     = "dummy"
	kindWireguard = "wireguard"
)

// stack is a kernel's network under one config. It does not change once built.
type stack struct {
	site   *site
	config netConfig
	links  []*link
	routes []route
	// resolvers are the config's, or else DHCP's, or else Talos's.
	resolvers []netip.Addr
	// timeServers are DHCP's.
	timeServers []string
	lastIndex   uint32
}

// link is a network interface.
type link struct {
	name, alias, kind string
	index, mtu        uint32
	// port is nil for a logical link, and mac unless the config sets one.
	port *port
	mac  net.HardwareAddr
	// configured says that the config names the link.
	configured, up bool
	// rank orders the members of a master.
	master string
	rank   int
	parent string
	vlan   uint16

	dhcp      *dhcpClient
	addresses []address
	// vips are the virtual IPs that the link gets if the node wins them.
	vips []netip.Addr
	// wanted are the routes that are asked for, which the kernel may refuse.
	wanted []route
}

type dhcpClient struct {
	ignoreHostname bool
	metric         uint32
	ignoreRoutes   bool
}

type address struct {
	netip.Prefix
	// metric is that of the connected route.
	metric uint32
	// layer is where Talos has it from. It is zero for the loopback's own.
	layer network.ConfigLayer
	// virtual is for a virtual IP.
	virtual bool
}

// coldStack is the network before Talos has touched it: every port is down.
func coldStack(where *site, ports []port) *stack {
	s := &stack{site: where, lastIndex: 1, links: []*link{{
		name: loopback, index: 1, mtu: 65536, up: true, mac: make(net.HardwareAddr, 6),
		addresses: []address{{Prefix: netip.MustParsePrefix("127.0.0.1/8")}},
	}}}
	for i := range ports {
		s.lastIndex++
		s.links = append(s.links, &link{name: ports[i].name, index: s.lastIndex, mtu: 1500, port: &ports[i]})
	}
	return s
}

// under returns the stack that follows this one when a config takes effect, with the
// virtual IPs that the node has won.
func (s *stack) under(c netConfig, won ...netip.Addr) *stack {
	next := &stack{site: s.site, config: c, lastIndex: s.lastIndex}
	for _, old := range s.links {
		if old.name == loopback {
			next.links = append(next.links, &link{name: loopback, index: 1, mtu: old.mtu, up: true, mac: old.mac, addresses: old.addresses[:1:1]})
		} else if old.port != nil {
			// Talos leaves a port that it no longer has a spec for as it is. A bond
			// shuts the members that it lets go.
			master := s.find(old.master)
			next.links = append(next.links, &link{
				name: old.name, index: old.index, mtu: old.mtu, port: old.port, up: old.up && (master == nil || master.kind != kindBond),
			})
		}
	}
	next.configure(c)
	for _, forPods := range c.hostDNS {
		own := next.find(loopback)
		own.addresses = append(own.addresses, address{Prefix: netip.PrefixFrom(forPods, forPods.BitLen()), layer: network.ConfigOperator})
	}
	next.dropMissing()
	for _, l := range next.links {
		if old := s.find(l.name); old != nil && old.kind == l.kind && old.vlan == l.vlan {
			l.index = old.index
		} else {
			next.lastIndex++
			l.index = next.lastIndex
		}
	}
	next.runDHCP()
	next.takeVIPs(won)
	next.addRoutes()
	return next
}

// find takes a name, an alias or an alternative name.
func (s *stack) find(name string) *link {
	if i := slices.IndexFunc(s.links, func(l *link) bool {
		return name != "" && (l.name == name || l.alias == name || slices.Contains(l.altNames(), name))
	}); i >= 0 {
		return s.links[i]
	}
	return nil
}

// dropMissing is Talos's silence about a port that is not there, and about a VLAN
// whose parent is not.
func (s *stack) dropMissing() {
	exists := map[*link]bool{}
	for range s.links {
		for _, l := range s.links {
			exists[l] = l.name == loopback || l.port != nil || l.kind != "" && (l.kind != kindVLAN || exists[s.find(l.parent)])
		}
	}
	s.links = slices.DeleteFunc(s.links, func(l *link) bool { return !exists[l] })
	for _, l := range s.links {
		// The kernel refuses a master that is missing, or that rests on its member.
		if master := s.find(l.master); master == nil || s.restsOn(l, master, len(s.links)) {
			l.master = ""
		}
	}
}

func (s *stack) restsOn(upper, lower *link, depth int) bool {
	return upper == lower || depth > 0 && slices.ContainsFunc(s.beneath(upper), func(l *link) bool { return s.restsOn(l, lower, depth-1) })
}

// beneath returns a VLAN's parent, or a master's members.
func (s *stack) beneath(upper *link) []*link {
	if upper.kind == kindVLAN {
		return []*link{s.find(upper.parent)}
	}
	members := slices.DeleteFunc(slices.Clone(s.links), func(l *link) bool { return s.find(l.master) != upper })
	slices.SortStableFunc(members, func(x, y *link) int { return x.rank - y.rank })
	return members
}

// carrier can be there on a VLAN that the switch does not carry.
func (s *stack) carrier(l *link) bool {
	switch {
	case !l.up:
		return false
	case l.port != nil:
		return len(l.port.wires) > 0
	case l.kind == kindVLAN || l.kind == kindBond || l.kind == kindBridge:
		return slices.ContainsFunc(s.beneath(l), s.carrier)
	}
	return true
}

// wires returns the networks whose frames arrive on a link, with the tags that they have there.
func (s *stack) wires(l *link) (wires []wire) {
	if !l.up {
		return nil
	}
	if l.port != nil {
		return l.port.wires
	}
	for _, lower := range s.beneath(l) {
		for _, w := range s.wires(lower) {
			if l.kind == kindVLAN && w.tag == l.vlan {
				wires = append(wires, wire{segment: w.segment, lease: w.lease})
			} else if l.kind == kindBond || l.kind == kindBridge {
				wires = append(wires, w)
			}
		}
	}
	return wires
}

// untagged returns the networks that a link's own addresses are on. A member has
// none, because its master takes the frames.
func (s *stack) untagged(l *link) []wire {
	if l.master != "" {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.wires(l)), func(w wire) bool { return w.tag != 0 })
}

func (s *stack) runDHCP() {
	for _, l := range s.links {
		wires := s.untagged(l)
		i := slices.IndexFunc(wires, func(w wire) bool { return w.lease.IsValid() })
		if l.dhcp == nil || i < 0 {
			continue
		}
		leased, gateway := wires[i].offer()
		l.addresses = append(l.addresses, address{
			Prefix: leased, metric: cmp.Or(l.dhcp.metric, network.DefaultRouteMetric), layer: network.ConfigOperator,
		})
		if gateway.IsValid() && wires[i].ntp {
			s.timeServers = append(s.timeServers, gateway.String())
		}
		if gateway.IsValid() {
			if s.resolvers = append(s.resolvers, gateway); !l.dhcp.ignoreRoutes {
				l.addRoute(netip.Prefix{}, gateway, l.dhcp.metric)
			}
		}
	}
	s.resolvers = firstGiven(s.config.resolvers, s.resolvers,
		[]netip.Addr{netip.MustParseAddr(constants.DefaultPrimaryResolver), netip.MustParseAddr(constants.DefaultSecondaryResolver)})
}

// ownMAC is a link's address before any bond changes it.
func (s *stack) ownMAC(l *link) net.HardwareAddr {
	switch beneath := s.beneath(l); {
	case l.port != nil:
		return l.port.mac
	case l.mac != nil || l.kind == kindWireguard:
		return l.mac
	case len(beneath) > 0:
		return s.ownMAC(beneath[0])
	}
	_, _, text := identity(l.name)
	mac, _ := net.ParseMAC(text)
	return mac
}

func (s *stack) mtu(l *link) uint32 {
	if master := s.find(l.master); master != nil && master.kind == kindBond {
		return cmp.Or(master.mtu, 1500)
	} else if l.kind == kindVLAN && l.mtu == 0 {
		return s.mtu(s.find(l.parent))
	}
	return cmp.Or(l.mtu, 1500)
}

func (l *link) busPath() string { return fmt.Sprintf("0000:%02x:00.0", l.index-1) }

// altNames has the name that udev makes of a port's MAC.
func (l *link) altNames() []string {
	if l.port == nil || l.name == l.port.byMAC {
		return nil
	}
	return []string{l.port.byMAC}
}

// card is what a port's driver says about its hardware.
type card struct {
	pciID, vendorID, productID, vendor, product string
	speed                                       int
}

func (p *port) card() card {
	if p.driver == "virtio_net" {
		// The device is on the virtio bus, so it has no PCI id. Its speed is the kernel's -1.
		return card{vendorID: "0x1af4", productID: "0x1000", vendor: "Red Hat, Inc.", product: "Virtio network device", speed: math.MaxUint32}
	}
	return card{
		pciID: "8086:1521", vendorID: "0x8086", productID: "0x1521",
		vendor: "Intel Corporation", product: "I350 Gigabit Network Connection", speed: 1000,
	}
}

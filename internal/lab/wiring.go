package lab

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
)

// defaultNetwork is where the cable of a machine without wiring leads.
const defaultNetwork = "default"

// segment is a network of the machines file.
type segment struct {
	name           string
	subnet         netip.Prefix
	gateway        netip.Addr
	dhcp, isolated bool
	ntp, offline   bool
}

// site is every network, and where the cluster is on them.
type site struct {
	segments map[string]*segment
	// cluster holds the endpoint and the control planes' addresses.
	cluster []netip.Addr
}

// port is a machine's socket with what its cable carries, which is nothing without one.
type port struct {
	name, driver string
	// byMAC is the name that udev makes of the MAC.
	byMAC string
	mac   net.HardwareAddr
	wires []wire
	// platformDHCP is set on a server's public port, whose DHCP no link document ends.
	platformDHCP bool
}

// wire is one network on a cable. Its tag is 0 for untagged frames.
type wire struct {
	tag uint16
	*segment
	// lease is not valid where there is no DHCP.
	lease netip.Addr
}

func newSite(networks map[string]Network) (*site, error) {
	s := &site{segments: map[string]*segment{}}
	for _, name := range slices.Sorted(maps.Keys(networks)) {
		network := networks[name]
		subnet, err := netip.ParsePrefix(network.Subnet)
		if name == defaultNetwork {
			return nil, fmt.Errorf("the network %s is built in; use another name", name)
		} else if err != nil || !subnet.Addr().Is4() || !subnet.Addr().IsLoopback() || subnet.Bits() < 8 {
			return nil, fmt.Errorf("network %s has the subnet %q, and needs a loopback one such as 127.77.1.0/24", name, network.Subnet)
		}
		added := &segment{
			name: name, subnet: subnet.Masked(),
			dhcp: network.DHCP, isolated: network.Isolated, ntp: network.NTP, offline: network.Offline,
		}
		if network.Gateway != "" {
			if added.gateway, err = netip.ParseAddr(network.Gateway); err != nil || !subnet.Contains(added.gateway) {
				return nil, fmt.Errorf("network %s has the gateway %q, which is not in %s", name, network.Gateway, subnet)
			}
		}
		for _, other := range s.segments {
			if other.subnet.Overlaps(subnet) {
				return nil, fmt.Errorf("the networks %s and %s overlap", other.name, name)
			}
		}
		s.segments[name] = added
	}
	s.segments[defaultNetwork] = &segment{name: defaultNetwork, dhcp: true}
	return s, nil
}

// segmentOf returns the one network on which an address works, or nil.
func (s *site) segmentOf(address netip.Addr) *segment {
	if !address.IsLoopback() {
		return nil
	}
	for _, candidate := range s.segments {
		if candidate.subnet.Contains(address) {
			return candidate
		}
	}
	return s.segments[defaultNetwork]
}

// plugIn wires a machine's ports. The addresses are the node's own, in the order
// in which DHCP prefers them.
func (s *site) plugIn(links []Link, addresses ...netip.Addr) ([]port, error) {
	if !slices.ContainsFunc(links, func(l Link) bool { return l.Network != "" || len(l.VLANs) > 0 }) {
		links = slices.Clone(links)
		links[0].Network = defaultNetwork
	}
	var ports []port
	leased := map[*segment]int{}
	for _, link := range links {
		mac, err := net.ParseMAC(link.MAC)
		if err != nil {
			return nil, fmt.Errorf("link %s: %w", link.Name, err)
		}
		if link.Name == loopback || slices.ContainsFunc(ports, func(p port) bool { return p.name == link.Name }) {
			return nil, fmt.Errorf("there are two links named %s", link.Name)
		}
		p, carried := port{name: link.Name, driver: cmp.Or(link.Driver, "igb"), mac: mac, byMAC: fmt.Sprintf("enx%x", []byte(mac))}, link.VLANs
		if err := checkVLANs(link); err != nil {
			return nil, err
		}
		if link.Network != "" || link.Lease != "" {
			carried = append([]VLAN{{Network: link.Network, Lease: link.Lease}}, carried...)
		}
		for _, vlan := range carried {
			w, err := s.newWire(link, vlan, addresses, leased)
			if err != nil {
				return nil, err
			}
			p.wires = append(p.wires, w)
		}
		ports = append(ports, p)
	}
	return ports, nil
}

// newWire puts one network on a link's cable, and counts in leased the lease that it picks.
func (s *site) newWire(link Link, vlan VLAN, addresses []netip.Addr, leased map[*segment]int) (w wire, err error) {
	w = wire{tag: vlan.ID, segment: s.segments[vlan.Network]}
	if w.segment == nil {
		return wire{}, fmt.Errorf("link %s names the network %q, and there are %v", link.Name, vlan.Network, slices.Sorted(maps.Keys(s.segments)))
	}
	if vlan.Lease != "" {
		if w.lease, err = netip.ParseAddr(vlan.Lease); err != nil || s.segmentOf(w.lease) != w.segment {
			return wire{}, fmt.Errorf("link %s has the lease %q, which is not in the network %s", link.Name, vlan.Lease, w.name)
		}
	} else if w.dhcp {
		if w.lease = s.nextLease(w.segment, addresses, leased[w.segment]); s.segmentOf(w.lease) != w.segment {
			return wire{}, fmt.Errorf("the network %s has no address for link %s; give the link a lease or another network", w.name, link.Name)
		}
		leased[w.segment]++
	}
	return w, nil
}

func checkVLANs(link Link) error {
	for i, vlan := range link.VLANs {
		if vlan.ID < 1 || vlan.ID > 4094 || slices.ContainsFunc(link.VLANs[:i], func(v VLAN) bool { return v.ID == vlan.ID }) {
			return fmt.Errorf("link %s has the VLAN %d, and each needs an id of its own from 1 to 4094", link.Name, vlan.ID)
		}
	}
	return nil
}

// nextLease is not valid when the addresses have run out.
func (s *site) nextLease(on *segment, own []netip.Addr, earlier int) netip.Addr {
	var octets [4]byte
	switch i := slices.IndexFunc(own, func(a netip.Addr) bool { return s.segmentOf(a) == on }); {
	case i >= 0 && earlier == 0:
		return own[i]
	case i >= 0 && own[i].Is4():
		octets = own[i].As4()
	case on.subnet.IsValid():
		octets = on.subnet.Addr().As4()
		octets[3] |= own[len(own)-1].As16()[15]
	default:
		return netip.Addr{}
	}
	last := int(octets[3]) + 100*earlier
	if last > 254 {
		return netip.Addr{}
	}
	octets[3] = byte(last)
	return netip.AddrFrom4(octets)
}

// offer is what DHCP says on a wire that has a lease.
func (w wire) offer() (address netip.Prefix, gateway netip.Addr) {
	if w.name != defaultNetwork {
		return netip.PrefixFrom(w.lease, w.subnet.Bits()), w.gateway
	}
	address = netip.PrefixFrom(w.lease, w.lease.BitLen()-8)
	return address, address.Masked().Addr().Next()
}

func leasesOf(ports []port) (leases []netip.Addr) {
	for _, p := range ports {
		for _, w := range p.wires {
			if w.lease.IsValid() {
				leases = append(leases, w.lease)
			}
		}
	}
	return leases
}

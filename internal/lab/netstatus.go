package lab

import (
	"cmp"
	"net/netip"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/nethelpers"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"
)

// The kernel's IFF flags.
const (
	flagUp        = 0x1
	flagBroadcast = 0x2
	flagLoopback  = 0x8
	flagRunning   = 0x40
	flagMaster    = 0x400
	flagSlave     = 0x800
	flagMulticast = 0x1000
	flagLowerUp   = 0x10000
)

var logicalDrivers = map[string]string{kindBond: "bonding", kindVLAN: "802.1Q VLAN Support"}

func (s *stack) linkStatus(l *link) *network.LinkStatus {
	status := network.NewLinkStatus(network.NamespaceName, l.name)
	spec, carrier := status.TypedSpec(), s.carrier(l)
	*spec = network.LinkStatusSpec{
		Index: l.index, Alias: l.alias, Kind: l.kind, Type: nethelpers.LinkEther, MTU: s.mtu(l), Flags: flagBroadcast | flagMulticast,
		HardwareAddr: nethelpers.HardwareAddr(s.ownMAC(l)), Driver: cmp.Or(logicalDrivers[l.kind], l.kind),
		LinkState: carrier, OperationalState: nethelpers.OperStateDown,
	}
	if carrier {
		spec.OperationalState = nethelpers.OperStateUp
	}
	switch {
	case l.port != nil:
		spec.PermanentAddr, spec.Driver, spec.BusPath, spec.PCIID = nethelpers.HardwareAddr(l.port.mac), l.port.driver, l.busPath(), pciID
		if carrier {
			spec.SpeedMegabits = 1000
		}
	case l.name == loopback:
		spec.Type, spec.Flags = nethelpers.LinkLoopbck, flagLoopback
	case l.kind == kindWireguard:
		spec.Type, spec.Flags = nethelpers.LinkNone, 0
	case l.kind == kindBond:
		spec.Flags |= flagMaster
	case l.kind == kindVLAN:
		spec.LinkIndex, spec.VLAN = s.find(l.parent).index, network.VLANSpec{VID: l.vlan, Protocol: nethelpers.VLANProtocol8021Q}
		if !carrier {
			spec.OperationalState = nethelpers.OperStateLowerLayerDown
		}
	}
	if l.up {
		spec.Flags |= flagUp
	}
	if carrier {
		spec.Flags |= flagRunning | flagLowerUp
		if l.name == loopback || l.kind == kindDummy || l.kind == kindWireguard {
			spec.OperationalState = nethelpers.OperStateUnknown
		}
	}
	if master := s.find(l.master); master != nil {
		if spec.MasterIndex, spec.SlaveKind = master.index, master.kind; master.kind == kindBond {
			spec.HardwareAddr, spec.Flags = nethelpers.HardwareAddr(s.ownMAC(master)), spec.Flags|flagSlave
		}
	}
	return status
}

func familyOf(address netip.Addr) nethelpers.Family {
	if address.Is6() {
		return nethelpers.FamilyInet6
	}
	return nethelpers.FamilyInet4
}

func addressStatus(l *link, a address) *network.AddressStatus {
	status := network.NewAddressStatus(network.NamespaceName, network.AddressID(l.name, a.Prefix))
	*status.TypedSpec() = network.AddressStatusSpec{
		Address: a.Prefix, Local: a.Addr(), LinkIndex: l.index, LinkName: l.name, Family: familyOf(a.Addr()), Scope: nethelpers.ScopeGlobal,
		Flags: nethelpers.AddressFlags(nethelpers.AddressPermanent), Priority: a.metric,
	}
	if l.name == loopback && a == l.addresses[0] {
		status.TypedSpec().Scope = nethelpers.ScopeHost
	}
	return status
}

func routeStatus(r route) *network.RouteStatus {
	spec := network.RouteStatusSpec{
		Family: familyOf(r.to.Addr()), Source: r.source, Gateway: r.gateway, OutLinkIndex: r.link.index, OutLinkName: r.link.name,
		Table: nethelpers.TableMain, Priority: r.metric, Scope: nethelpers.ScopeLink, Type: nethelpers.TypeUnicast, Protocol: nethelpers.ProtocolStatic,
	}
	// A default route has no destination.
	if r.to.Bits() > 0 {
		spec.Destination = r.to
	}
	if r.gateway.IsValid() {
		spec.Scope = nethelpers.ScopeGlobal
	} else if r.source.IsValid() {
		spec.Protocol = nethelpers.ProtocolKernel
	}
	status := network.NewRouteStatus(network.NamespaceName, network.RouteID(spec.Table, spec.Family, spec.Destination, spec.Gateway, spec.Priority, spec.OutLinkName))
	*status.TypedSpec() = spec
	return status
}

func (b *boot) publishNetwork() {
	var links, addresses, routes []resource.Resource
	for _, l := range b.stack.links {
		links = append(links, b.stack.linkStatus(l))
		for _, a := range l.addresses {
			addresses = append(addresses, addressStatus(l, a))
		}
	}
	for _, r := range b.stack.routes {
		routes = append(routes, routeStatus(r))
	}
	b.publishOnly(&network.LinkStatus{}, "", links)
	b.publishOnly(&network.AddressStatus{}, "", addresses)
	b.publishOnly(&network.RouteStatus{}, "", routes)

	resolvers := network.NewResolverStatus(network.NamespaceName, network.ResolverID)
	resolvers.TypedSpec().DNSServers = b.stack.resolvers
	b.publish(resolvers)
	servers := network.NewTimeServerStatus(network.NamespaceName, network.TimeServerID)
	servers.TypedSpec().NTPServers = firstGiven(b.stack.config.timeServers, []string{constants.DefaultNTPServer})
	b.publish(servers)
}

package lab

import (
	"cmp"
	"net/netip"
	"path"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/nethelpers"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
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
		card := l.port.card()
		spec.PermanentAddr = nethelpers.HardwareAddr(l.port.mac)
		spec.Driver, spec.BusPath, spec.AltNames = l.port.driver, l.busPath(), l.altNames()
		spec.PCIID, spec.VendorID, spec.ProductID = card.pciID, card.vendorID, card.productID
		spec.Vendor, spec.Product = card.vendor, card.product
		if carrier {
			spec.SpeedMegabits = card.speed
		}
	case l.name == loopback:
		spec.Type, spec.Flags = nethelpers.LinkLoopbck, flagLoopback
	case l.kind == kindWireguard:
		spec.Type, spec.Flags = nethelpers.LinkNone, 0
	case l.kind == kindBond:
		spec.Flags |= flagMaster
	case l.kind == kindVLAN:
		spec.LinkIndex, spec.VLAN = s.find(l.parent).index, network.VLANSpec{VID: l.vlan, Protocol: nethelpers.VLANProtocol8021Q}
		spec.FirmwareVersion = "N/A"
		if !carrier {
			spec.OperationalState = nethelpers.OperStateLowerLayerDown
		} else {
			spec.SpeedMegabits = s.linkStatus(s.find(l.parent)).TypedSpec().SpeedMegabits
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
		Address: a.Prefix, LinkIndex: l.index, LinkName: l.name, Family: familyOf(a.Addr()), Scope: a.scopeOn(l),
		Flags: nethelpers.AddressFlags(nethelpers.AddressPermanent), Priority: a.metric,
	}
	return status
}

func (a address) scopeOn(l *link) nethelpers.Scope {
	switch {
	case l.name == loopback && a.layer != network.ConfigMachineConfiguration:
		return nethelpers.ScopeHost
	case a.Addr().Is6() && a.Addr().IsLinkLocalUnicast():
		return nethelpers.ScopeLink
	}
	return nethelpers.ScopeGlobal
}

// addressSpec says where an address is from. The id of a lease starts with its operator's.
func addressSpec(l *link, a address) *network.AddressSpec {
	id := network.LayeredID(a.layer, network.AddressID(l.name, a.Prefix))
	if a.virtual {
		id = path.Join(network.OperatorVIP.String(), l.name, network.AddressID(l.name, a.Prefix))
	} else if a.layer == network.ConfigOperator && l.name != loopback {
		id = path.Join(network.OperatorDHCP4.String(), l.name, network.AddressID(l.name, a.Prefix))
	}
	spec := network.NewAddressSpec(network.ConfigNamespaceName, id)
	*spec.TypedSpec() = network.AddressSpecSpec{
		Address: a.Prefix, LinkName: l.name, Family: familyOf(a.Addr()), Scope: a.scopeOn(l),
		Flags: nethelpers.AddressFlags(nethelpers.AddressPermanent), Priority: a.metric, ConfigLayer: a.layer,
	}
	return spec
}

// kernelAddress is the IPv6 address that a link gets without being asked: on a link with a MAC, one made of that.
func (s *stack) kernelAddress(l *link) (_ address, has bool) {
	mac, master := s.ownMAC(l), s.find(l.master)
	switch {
	case l.name == loopback:
		return address{Prefix: netip.PrefixFrom(netip.IPv6Loopback(), 128)}, true
	case len(mac) != 6 || !s.carrier(l) || master != nil && master.kind == kindBond:
		return address{}, false
	}
	own := netip.AddrFrom16([16]byte{0: 0xfe, 0x80, 8: mac[0] ^ 2, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]})
	return address{Prefix: netip.PrefixFrom(own, 64)}, true
}

// linkLocalMetric is the kernel's for the route of such an address.
const linkLocalMetric = 256

// publishPlatformNetwork shows what the platform asks of the network, and what STATE remembers of that.
func (b *boot) publishPlatformNetwork(metadata *runtime.PlatformMetadataSpec) {
	spec := network.PlatformConfigSpec{Metadata: metadata}
	for _, p := range b.ports {
		if p.platformDHCP {
			spec.Operators = append(spec.Operators, network.OperatorSpecSpec{
				Operator: network.OperatorDHCP4, LinkName: p.name, ConfigLayer: network.ConfigPlatform,
				DHCP4: network.DHCP4OperatorSpec{RouteMetric: network.DefaultRouteMetric},
			})
		}
	}
	ids := []resource.ID{network.PlatformConfigActiveID}
	if _, state := b.find("STATE"); state != nil && state.config != nil {
		ids = append(ids, network.PlatformConfigCachedID)
	}
	for _, id := range ids {
		config := network.NewPlatformConfig(network.NamespaceName, id)
		*config.TypedSpec() = spec
		b.publish(config)
	}
}

func routeStatus(r route) *network.RouteStatus {
	spec := network.RouteStatusSpec{
		Family: familyOf(r.to.Addr()), Source: r.source, Gateway: r.gateway, OutLinkIndex: r.link.index, OutLinkName: r.link.name,
		Table: nethelpers.TableMain, Priority: r.metric, Scope: nethelpers.ScopeLink,
		Type: nethelpers.TypeUnicast, Protocol: nethelpers.ProtocolStatic,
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
	status := network.NewRouteStatus(network.NamespaceName,
		network.RouteID(spec.Table, spec.Family, spec.Destination, spec.Gateway, spec.Priority, spec.OutLinkName))
	*status.TypedSpec() = spec
	return status
}

func (b *boot) publishNetwork() {
	var links, addresses, specs, routes []resource.Resource
	for _, l := range b.stack.links {
		links = append(links, b.stack.linkStatus(l))
		for _, a := range l.addresses {
			addresses, specs = append(addresses, addressStatus(l, a)), append(specs, addressSpec(l, a))
		}
		if a, has := b.stack.kernelAddress(l); has {
			if addresses = append(addresses, addressStatus(l, a)); l.name != loopback {
				routes = append(routes, routeStatus(route{link: l, to: a.Masked(), metric: linkLocalMetric}))
			}
		}
	}
	for _, r := range b.stack.routes {
		routes = append(routes, routeStatus(r))
	}
	b.publishOnly(&network.LinkStatus{}, "", links)
	b.publishOnly(&network.AddressStatus{}, "", addresses)
	b.publishOnlyIn(network.ConfigNamespaceName, &network.AddressSpec{}, "", specs)
	b.publishOnly(&network.RouteStatus{}, "", routes)

	resolvers := network.NewResolverStatus(network.NamespaceName, network.ResolverID)
	resolvers.TypedSpec().DNSServers = b.stack.resolvers
	b.publish(resolvers)
	servers := network.NewTimeServerStatus(network.NamespaceName, network.TimeServerID)
	servers.TypedSpec().NTPServers = firstGiven(b.stack.config.timeServers, b.stack.timeServers, []string{constants.DefaultNTPServer})
	b.publish(servers)
}

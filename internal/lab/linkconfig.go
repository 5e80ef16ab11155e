package lab

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/ryanuber/go-glob"
	networkpb "github.com/siderolabs/talos/pkg/machinery/api/resource/definitions/network"
	"github.com/siderolabs/talos/pkg/machinery/cel"
	"github.com/siderolabs/talos/pkg/machinery/cel/celenv"
	"github.com/siderolabs/talos/pkg/machinery/nethelpers"
	"github.com/siderolabs/talos/pkg/machinery/proto"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"
)

// configure gives a stack that has only its ports the links that a config asks for.
func (s *stack) configure(c netConfig) {
	s.nameAliases(c.aliases)
	for _, device := range c.devices {
		if device.Selector == nil {
			s.addDevice(device)
			continue
		}
		for _, device.Interface = range s.selectPorts(*device.Selector) {
			s.addDevice(device)
		}
	}
	for _, document := range c.documents {
		s.addDocument(document)
	}
	for _, vip := range c.vips {
		if l := s.find(vip.Link); l != nil {
			l.addVIP(vip.Address)
		}
	}
	for _, l := range s.links {
		if l.port != nil && (!l.configured && len(c.documents) == 0 || l.port.platformDHCP && l.dhcp == nil) {
			l.up, l.dhcp = true, &dhcpClient{}
		}
	}
}

// sortedPorts are in the order of their resources.
func (s *stack) sortedPorts() []*link {
	ports := slices.DeleteFunc(slices.Clone(s.links), func(l *link) bool { return l.port == nil })
	slices.SortFunc(ports, func(x, y *link) int { return strings.Compare(x.name, y.name) })
	return ports
}

// nameAliases skips a fixed name that matches several ports, and a port that has an alias.
func (s *stack) nameAliases(aliases []linkAlias) {
	for _, alias := range aliases {
		expression, err := cel.ParseBooleanExpression(alias.Selector.Match, celenv.LinkLocator())
		if err != nil {
			continue
		}
		matches := slices.DeleteFunc(s.sortedPorts(), func(l *link) bool {
			var spec networkpb.LinkStatusSpec
			must(proto.ResourceSpecToProto(s.linkStatus(l), &spec))
			matched, _ := expression.EvalBool(celenv.LinkLocator(), map[string]any{"link": &spec})
			return !matched
		})
		if len(matches) > 1 && !strings.Contains(alias.Name, "%d") {
			continue
		}
		for i, l := range slices.DeleteFunc(matches, func(l *link) bool { return l.alias != "" }) {
			l.alias = strings.Replace(alias.Name, "%d", strconv.Itoa(i), 1)
		}
	}
}

func (s *stack) selectPorts(selector deviceSelector) (names []string) {
	if selector == (deviceSelector{}) || selector.Physical != nil && !*selector.Physical {
		return nil
	}
	fits := func(pattern, value string) bool { return pattern == "" || glob.Glob(pattern, value) }
	for _, l := range s.sortedPorts() {
		mac := l.port.mac.String()
		if fits(strings.ToLower(selector.HardwareAddr), mac) && fits(strings.ToLower(selector.PermanentAddr), mac) &&
			fits(selector.PCIID, l.port.card().pciID) && fits(selector.Driver, l.port.driver) && fits(selector.BusPath, l.busPath()) {
			names = append(names, l.name)
		}
	}
	return names
}

// claim returns the link for a name in the config, which no default then applies
// to. Unless it is a port or gets a kind, it never comes to exist.
func (s *stack) claim(name string) *link {
	l := s.find(name)
	if l == nil {
		l = &link{name: name}
		s.links = append(s.links, l)
	}
	if !l.configured {
		l.configured, l.up = true, true
	}
	return l
}

func (s *stack) enslave(master string, members []string) {
	for i, member := range members {
		l := s.claim(member)
		l.master, l.rank = master, i
	}
}

func (s *stack) addDevice(device legacyDevice) {
	if device.Ignore {
		if l := s.find(device.Interface); l != nil {
			l.configured = true
		}
		return
	}
	kind, members := "", []string(nil)
	switch {
	case device.Bond != nil && len(device.Bond.Selectors) > 0:
		for _, selector := range device.Bond.Selectors {
			members = append(members, s.selectPorts(selector)...)
		}
		if kind = kindBond; len(members) == 0 {
			return
		}
	case device.Bond != nil:
		kind, members = kindBond, device.Bond.Interfaces
	case device.Bridge != nil:
		kind, members = kindBridge, device.Bridge.Interfaces
	case device.Wireguard != nil:
		kind = kindWireguard
	case device.Dummy:
		kind = kindDummy
	}
	l := s.claim(device.Interface)
	l.kind, l.master = cmp.Or(kind, l.kind), cmp.Or(device.BridgePort.Master, l.master)
	l.addLegacy(device)
	s.enslave(l.name, members)
	for _, vlan := range device.VLANs {
		// The name comes from the alias, if that is what the config says.
		tagged := s.claim(nethelpers.VLANLinkName(device.Interface, vlan.VLANID))
		tagged.kind, tagged.parent, tagged.vlan = kindVLAN, l.name, vlan.VLANID
		tagged.addLegacy(vlan)
	}
}

func (l *link) addVIP(text string) {
	if vip, err := netip.ParseAddr(text); err == nil {
		l.vips = append(l.vips, vip)
	}
}

func (l *link) addLegacy(device legacyDevice) {
	l.addVIP(device.VIP.IP)
	l.mtu = cmp.Or(device.MTU, l.mtu)
	for _, text := range append([]string{device.CIDR}, device.Addresses...) {
		if prefix, err := netip.ParsePrefix(text); err == nil {
			l.addresses = append(l.addresses, address{Prefix: prefix, layer: network.ConfigMachineConfiguration})
		} else if bare, err := netip.ParseAddr(text); err == nil {
			l.addresses = append(l.addresses, address{Prefix: netip.PrefixFrom(bare, bare.BitLen()), layer: network.ConfigMachineConfiguration})
		}
	}
	for _, r := range device.Routes {
		to, _ := netip.ParsePrefix(r.Network)
		gateway, _ := netip.ParseAddr(r.Gateway)
		l.addRoute(to, gateway, r.Metric)
	}
	if options := device.DHCPOptions; device.DHCP && (options.IPv4 == nil || *options.IPv4) {
		l.dhcp = &dhcpClient{metric: options.RouteMetric}
	}
}

func (s *stack) addDocument(document linkDocument) {
	l := s.claim(document.Name)
	switch document.Kind {
	case "DHCPv4Config":
		l.dhcp = &dhcpClient{metric: document.RouteMetric, ignoreRoutes: document.IgnoreRoutes, ignoreHostname: document.IgnoreHostname}
		return
	case "DHCPv6Config":
		return
	}
	l.kind, l.mtu = cmp.Or(linkKinds[document.Kind], l.kind), cmp.Or(document.MTU, l.mtu)
	l.up = document.Up == nil || *document.Up
	if document.Kind == "VLANConfig" {
		// Talos brings a VLAN up whatever its document says.
		l.parent, l.vlan, l.up = document.Parent, document.VLANID, true
	}
	if mac, err := net.ParseMAC(document.HardwareAddr); err == nil {
		l.mac = mac
	}
	s.enslave(l.name, document.Links)
	for _, a := range document.Addresses {
		l.addresses = append(l.addresses, address{Prefix: a.Address, metric: a.RoutePriority, layer: network.ConfigMachineConfiguration})
	}
	for _, r := range document.Routes {
		if slices.Contains([]string{"", "main", "254"}, r.Table) {
			l.addRoute(r.Destination, r.Gateway, r.Metric)
		}
	}
}

func (l *link) addRoute(to netip.Prefix, gateway netip.Addr, metric uint32) {
	if gateway.IsUnspecified() {
		gateway = netip.Addr{}
	}
	if !to.IsValid() && gateway.Is6() {
		to = netip.PrefixFrom(netip.IPv6Unspecified(), 0)
	} else if !to.IsValid() {
		to = netip.PrefixFrom(netip.IPv4Unspecified(), 0)
	}
	l.wanted = append(l.wanted, route{link: l, to: to.Masked(), gateway: gateway, metric: cmp.Or(metric, network.DefaultRouteMetric)})
}

package talos

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/siderolabs/talos/pkg/machinery/nethelpers"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"

	"github.com/talward/talward/internal/model/facts"
)

func (c *Conn) readNetwork(ctx context.Context, m *facts.Machine) error {
	for _, read := range []func(context.Context, *facts.Network) error{c.readLinks, c.readRoutes, c.readServers} {
		if err := read(ctx, &m.Network); err != nil {
			return err
		}
	}
	c.readPresets(ctx, &m.Network)
	for _, link := range m.Network.Links {
		// A bond gives its members its own address, so the permanent one counts.
		if link.Physical {
			m.Identity.MACs = append(m.Identity.MACs, cmp.Or(link.PermanentMAC, link.MAC))
		}
	}
	slices.Sort(m.Identity.MACs)
	return nil
}

// linkUp is IFF_UP.
const linkUp = 1

func (c *Conn) readLinks(ctx context.Context, n *facts.Network) error {
	links, err := safe.StateListAll[*network.LinkStatus](ctx, c.client.COSI)
	if err != nil {
		return err
	}
	addresses, err := safe.StateListAll[*network.AddressStatus](ctx, c.client.COSI)
	if err != nil {
		return err
	}
	names, held := map[uint32]string{}, map[string][]netip.Prefix{}
	for link := range links.All() {
		if index := link.TypedSpec().Index; index != 0 {
			names[index] = link.Metadata().ID()
		}
	}
	for address := range addresses.All() {
		held[address.TypedSpec().LinkName] = append(held[address.TypedSpec().LinkName], address.TypedSpec().Address)
	}
	for link := range links.All() {
		spec, name := link.TypedSpec(), link.Metadata().ID()
		n.Links = append(n.Links, facts.Link{
			Name: name, Alias: spec.Alias, AltNames: spec.AltNames, Kind: spec.Kind, Physical: spec.Physical(),
			MAC: spec.HardwareAddr.String(), PermanentMAC: spec.PermanentAddr.String(),
			Up: spec.Flags&linkUp != 0, MTU: spec.MTU,
			// Drivers without a carrier signal leave the state unknown.
			Carrier: spec.OperationalState == nethelpers.OperStateUp || spec.OperationalState == nethelpers.OperStateUnknown,
			Master:  names[spec.MasterIndex], Parent: names[spec.LinkIndex], VLAN: spec.VLAN.VID,
			BusPath: spec.BusPath, PCIID: spec.PCIID, Driver: spec.Driver, SpeedMbit: spec.SpeedMegabits,
			Vendor: spec.Vendor, VendorID: spec.VendorID, Product: spec.Product, ProductID: spec.ProductID,
			Addresses: held[name],
		})
	}
	return nil
}

// readPresets asks where addresses come from. Without an answer none is
// marked, which only makes the checks stricter.
func (c *Conn) readPresets(ctx context.Context, n *facts.Network) {
	addresses, _ := safe.StateList[*network.AddressSpec](ctx, c.client.COSI,
		resource.NewMetadata(network.ConfigNamespaceName, network.AddressSpecType, "", resource.VersionUndefined))
	index := func(name string) int {
		return slices.IndexFunc(n.Links, func(l facts.Link) bool {
			return l.Name == name || l.Alias == name || slices.Contains(l.AltNames, name)
		})
	}
	// The operators themselves are sensitive, and so hidden in maintenance mode.
	operators := sync.OnceValue(func() []network.OperatorSpecSpec {
		platform, err := safe.StateGetByID[*network.PlatformConfig](ctx, c.client.COSI, network.PlatformConfigActiveID)
		if err != nil {
			return nil
		}
		return platform.TypedSpec().Operators
	})
	for address := range addresses.All() {
		spec := address.TypedSpec()
		i := index(spec.LinkName)
		// Only its id says which operator an address is from.
		leased := func(o network.OperatorSpecSpec) bool {
			return index(o.LinkName) == i && strings.Contains("/"+address.Metadata().ID(), "/"+o.Operator.String()+"/")
		}
		switch {
		case i < 0:
		case spec.ConfigLayer == network.ConfigPlatform, spec.ConfigLayer == network.ConfigOperator && slices.ContainsFunc(operators(), leased):
			n.Links[i].FromPlatform = append(n.Links[i].FromPlatform, spec.Address.Addr())
		case spec.ConfigLayer == network.ConfigCmdline:
			n.Links[i].FromCmdline = append(n.Links[i].FromCmdline, spec.Address.Addr())
		}
	}
}

func (c *Conn) readRoutes(ctx context.Context, n *facts.Network) error {
	routes, err := safe.StateListAll[*network.RouteStatus](ctx, c.client.COSI)
	for route := range routes.All() {
		spec := route.TypedSpec()
		if spec.Table != nethelpers.TableMain || spec.Type != nethelpers.TypeUnicast {
			continue
		}
		to := spec.Destination
		if !to.IsValid() && spec.Family == nethelpers.FamilyInet6 {
			to = netip.PrefixFrom(netip.IPv6Unspecified(), 0)
		} else if !to.IsValid() {
			to = netip.PrefixFrom(netip.IPv4Unspecified(), 0)
		}
		n.Routes = append(n.Routes, facts.Route{Destination: to, Gateway: spec.Gateway, Link: spec.OutLinkName, Metric: spec.Priority})
	}
	return err
}

func (c *Conn) readServers(ctx context.Context, n *facts.Network) error {
	resolvers, err := safe.StateGetByID[*network.ResolverStatus](ctx, c.client.COSI, network.ResolverID)
	if err == nil {
		n.Resolvers = resolvers.TypedSpec().DNSServers
	} else if ignoreNotFound(err) != nil {
		return err
	}
	servers, err := safe.StateGetByID[*network.TimeServerStatus](ctx, c.client.COSI, network.TimeServerID)
	if err == nil {
		n.TimeServers = servers.TypedSpec().NTPServers
	}
	return ignoreNotFound(err)
}

package network

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// Risk is a reason why an install may hang, and what to do about it.
type Risk struct{ Cause, Next string }

// InstallRisks returns why an install of the config might hang, most likely first.
// Seen may be from maintenance mode or from the machine as it installs.
func (n Node) InstallRisks() []Risk {
	d := diagnosis{model: n.model()}
	for _, l := range append(d.carriers(), filter(d.links, (*link).hasDefaultRoute)...) {
		if !slices.Contains(d.uplinks, l) {
			d.uplinks = append(d.uplinks, l)
		}
	}
	d.cabling()
	d.wayOut()
	d.gateways()
	d.servers()
	d.switchPorts()
	d.guesses()
	return d.risks
}

type diagnosis struct {
	*model
	// uplinks are the links with the node's address or a default route.
	uplinks []*link
	risks   []Risk
}

func (d *diagnosis) add(next, format string, args ...any) {
	if risk := (Risk{fmt.Sprintf(format, args...), next}); !slices.Contains(d.risks, risk) {
		d.risks = append(d.risks, risk)
	}
}

func (d *diagnosis) cabling() {
	if len(d.Seen.Links) == 0 {
		return
	}
	live := slices.ContainsFunc(d.uplinks, func(l *link) bool { return len(l.deadPorts()) == 0 })
	for _, l := range d.uplinks {
		ports := l.ports()
		switch {
		case len(ports) > 0 && !slices.ContainsFunc(ports, func(p *link) bool { return p.exists() || d.mayBeAlias(p.name) }):
			d.add("correct the name or selector: "+d.inventory(), "the uplink needs %s, which the machine does not have", names(ports))
		case len(l.deadPorts()) > 0 && (!live || !l.leaseOptional):
			d.add("check the cable and the switch port, or use another link: "+d.inventory(),
				"there is no carrier on the uplink %s", names(l.deadPorts()))
		}
	}
}

// mayLeaseRoute reports whether DHCP on a link could bring a default route.
func (d *diagnosis) mayLeaseRoute(l *link) bool {
	if !l.usesDHCP() || l.ignoresRoutes {
		return false
	}
	return d.hasDefaultRouteNow(l) || l.seen == nil || !l.seen.Up
}

func (d *diagnosis) hasWayOut() bool {
	static := slices.ContainsFunc(d.links, func(l *link) bool {
		return l.active() && slices.ContainsFunc(l.routes, func(r route) bool { return r.main && r.to.Bits() <= 1 })
	})
	// Routers announce an IPv6 default route by themselves.
	announced := d.ip.Is6() && (len(d.Seen.Links) == 0 || slices.ContainsFunc(d.links, d.hasDefaultRouteNow))
	return static || announced || d.speaksBGP() || slices.ContainsFunc(d.links, d.mayLeaseRoute) || d.defaultDHCP && len(d.Seen.Links) == 0
}

// isNear reports whether a host is reached without a default route.
func (d *diagnosis) isNear(host string) bool {
	return slices.ContainsFunc(d.addressesOf(host), func(ip netip.Addr) bool {
		return slices.ContainsFunc(d.links, func(l *link) bool { return d.covers(l, ip) })
	})
}

func (d *diagnosis) wayOut() {
	if d.hasWayOut() || slices.ContainsFunc(d.imageSources(), d.isNear) {
		return
	}
	const lost = "so the installer image cannot be pulled"
	next := "give the uplink a default route"
	for _, r := range d.Seen.Routes {
		if r.Destination.Bits() == 0 && r.Gateway.IsValid() && d.isNear(r.Gateway.String()) {
			next += ", such as the one via " + r.Gateway.String() + " that the machine had"
			break
		}
	}
	asking := filter(d.uplinks, func(l *link) bool { return l.usesDHCP() && !l.ignoresRoutes })
	switch ending := slices.IndexFunc(d.parts, func(p part) bool { return p.endsDHCP }); {
	case len(asking) > 0 && !slices.ContainsFunc(asking, func(l *link) bool { return len(l.held()) > 0 }):
		d.add("check that a DHCP server answers on that port: "+d.inventory(), "DHCP on %s gets no lease, %s", names(asking), lost)
	case len(asking) > 0:
		d.add("have the DHCP server offer a router, or "+next, "DHCP on %s brings no default route, %s", names(asking), lost)
	case ending >= 0:
		d.add(next+", or a DHCPv4Config", "no link has a default route, %s: %s ends default DHCP on every link", lost, d.parts[ending].label)
	default:
		d.add(next+", or dhcp: true", "no link has a default route, %s: an interface in the config takes no DHCP unless it says so", lost)
	}
}

func (d *diagnosis) gateways() {
	for _, l := range filter(d.links, func(l *link) bool { return l.active() && !l.usesDHCP() }) {
		for _, r := range l.routes {
			onLink := slices.ContainsFunc(l.addresses, func(a address) bool { return a.Contains(r.gateway) }) ||
				slices.ContainsFunc(l.routes, func(direct route) bool { return !direct.gateway.IsValid() && direct.to.Contains(r.gateway) })
			if r.to.Bits() == 0 && r.gateway.IsValid() && !r.gateway.IsLinkLocalUnicast() && !onLink {
				gatewayOnly := netip.PrefixFrom(r.gateway, r.gateway.BitLen())
				d.add(fmt.Sprintf("correct the gateway or the prefix length, or add a route to %s with no gateway", gatewayOnly),
					"the gateway %s is outside every subnet of %s, so the kernel refuses the default route", r.gateway, l.name)
			}
		}
	}
}

func (d *diagnosis) servers() {
	if d.hasWayOut() {
		return
	}
	if servers := d.nameServers(); len(servers) > 0 && !slices.ContainsFunc(servers, d.isNear) {
		d.add("add a route to them, or name a server on the node's own subnet",
			"no route leads to the name servers %s", strings.Join(servers, ", "))
	}
}

// switchPorts finds what works only if the switch agrees, unless the machine shows that it does.
func (d *diagnosis) switchPorts() {
	for _, uplink := range filter(d.uplinks, func(l *link) bool { return !l.holdsNow(d.ip) }) {
		for _, l := range uplink.stack() {
			switch {
			case l.kind == vlan:
				d.add(fmt.Sprintf("check that the switch carries VLAN %d tagged on the port of %s", l.vlan, names(l.ports())),
					"the uplink moves onto VLAN %d (%s), which the switch may not carry", l.vlan, l.name)
			case l.lacp:
				d.add(fmt.Sprintf("check that the switch has the ports of %s in one LACP group", names(l.ports())),
					"the uplink moves onto the 802.3ad bond %s, which the switch must be set up for", l.name)
			}
		}
	}
}

// guesses finds where the config differs from what worked in maintenance mode.
func (d *diagnosis) guesses() {
	for _, l := range filter(d.uplinks, func(l *link) bool { return l.physical() && !l.usesDHCP() }) {
		had := filter(l.held(), func(p netip.Prefix) bool { return p.Addr().Is4() })
		moved := len(had) > 0 && slices.ContainsFunc(l.addresses, func(a address) bool { return a.Addr().Is4() }) &&
			!slices.ContainsFunc(l.addresses, func(a address) bool { return slices.ContainsFunc(had, a.Overlaps) })
		if moved {
			d.add("check that the new subnet is on that port untagged",
				"%s was in %s, and the config puts it in another subnet", l.name, had[0].Masked())
			continue
		}
		for _, now := range d.routesNow(l) {
			rivals := filter(l.routes, func(r route) bool { return r.to == now.Destination && r.gateway.IsValid() })
			if now.Destination.Bits() == 0 && now.Gateway.Is4() && len(rivals) > 0 &&
				!slices.ContainsFunc(rivals, func(r route) bool { return r.gateway == now.Gateway }) {
				d.add("check that "+rivals[0].gateway.String()+" is a router",
					"the config's gateway is %s, where the machine had %s", rivals[0].gateway, now.Gateway)
			}
		}
	}
	local := filter(d.Seen.Resolvers, netip.Addr.IsPrivate)
	getsLease := func(l *link) bool { return l.usesDHCP() && (!l.leaseOptional || len(l.held()) > 0) }
	if len(local) > 0 && len(d.nameServers()) == 0 && !slices.ContainsFunc(d.links, getsLease) {
		d.add("name "+local[0].String()+" in a ResolverConfig",
			"without DHCP the machine loses its name server %s, and Talos falls back on public ones that a firewall may block", local[0])
	}
	for _, l := range d.uplinks {
		if l.mtu > 1500 {
			d.add("check that every hop to the gateway takes such frames, or install with the default MTU",
				"%s has an MTU of %d, at which small packets can pass while an image pull stalls", l.name, l.mtu)
		}
	}
}

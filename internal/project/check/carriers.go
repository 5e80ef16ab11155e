package check

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/schematic"
)

// leastIPv6MTU is the MTU below which the kernel turns IPv6 off on a link.
const leastIPv6MTU = 1280

const ethernetMTU = 1500

// carriers finds an address on a link that cannot carry it.
func (c *checker) carriers(s Subject) {
	links := linksOf(s.Config)
	for _, l := range links {
		uses := slices.Concat(l.addresses, l.vips)
		if l.dhcp.Exists() {
			uses = append(uses, l.dhcp)
		}
		mtu, _ := strconv.Atoi(l.mtu.Text())
		for _, use := range uses {
			what := cmp.Or(use.Text(), "DHCP")
			switch {
			case l.master.Exists() && use.Node == l.dhcp.Node:
				c.report(s, use, finding.WrongLink.Warnf("%s is a member of %s, which takes its traffic, so DHCP on it gets no usable address",
					l.name, l.master.Text()).
					Fixf("move DHCP to %s", l.master.Text()))
			case l.master.Exists():
				c.report(s, use, finding.WrongLink.Errorf("%s is a member of %s, which takes its traffic, so it cannot carry %s",
					l.name, l.master.Text(), what).
					Fixf("move the address to %s", l.master.Text()))
			case l.down && use.Node != l.dhcp.Node:
				c.report(s, use, finding.WrongLink.Warnf("%s is kept down, so it cannot carry %s", l.name, what).
					Fixf("take out up: false, or the address"))
			case l.ignored && use.Node != l.dhcp.Node:
				c.report(s, use, finding.WrongLink.Warnf("Talos ignores %s, so it does not get %s", l.name, what).
					Fixf("take out ignore: true, or the address"))
			case !l.onAWire() && !slices.ContainsFunc(l.addresses, func(v machineconfig.Value) bool { return v.Node == use.Node }):
				c.report(s, use, finding.WrongLink.Warnf("%s is on no Ethernet segment, which %s needs", l.name, what).Fixf("move it to the uplink"))
			case mtu > 0 && mtu < leastIPv6MTU && prefixOf(use).Addr().Is6():
				c.report(s, use, finding.WrongLink.Errorf("%s has an MTU of %d, and the kernel turns IPv6 off below %d, so it cannot carry %s",
					l.name, mtu, leastIPv6MTU, what).
					Fixf("raise the MTU to %d or more", leastIPv6MTU))
			}
		}
		c.sharedAddress(s, l, links)
		c.gateways(s, l)
		if l.rival.Exists() {
			c.report(s, l.master, finding.WrongLink.Errorf("%s is a member of both %s and %s, and a link can be in only one",
				l.name, l.rival.Text(), l.master.Text()).
				Fixf("take it out of one; to bridge a bond, make the bond the bridge's member"))
		}
		if l.parent.Exists() {
			parent := &link{name: cmp.Or(l.parent.Text(), selected(l.parent))}
			if i := slices.IndexFunc(links, func(other *link) bool { return other.name == parent.name }); i >= 0 {
				parent = links[i]
			}
			c.vlan(s, l, parent)
		}
	}
}

// gateways finds an IPv4 route that the kernel refuses, on a link that has all its addresses from the config.
func (c *checker) gateways(s Subject, l *link) {
	if len(l.addresses) == 0 || l.dhcp.Exists() || l.ignored || !schematic.OnMetal(s.Image) {
		return
	}
	for _, route := range l.routes {
		gateway := prefixOf(route.Get("gateway"))
		direct := slices.ContainsFunc(l.routes, func(other machineconfig.Value) bool {
			via := prefixOf(other.Get("gateway")).Addr()
			return (!via.IsValid() || via.IsUnspecified()) && (!other.Get(l.to).Exists() || prefixOf(other.Get(l.to)).Contains(gateway.Addr()))
		})
		if ip := gateway.Addr(); ip.Is4() && !ip.IsUnspecified() && !l.holds(ip) && !direct {
			c.report(s, route.Get("gateway"),
				finding.WrongLink.Warnf("the gateway %s is outside every subnet of %s, so the kernel refuses the route", ip, l.name).
					Fixf("correct the gateway or the address's prefix length, or add the route {%s: %s} with no gateway", l.to, gateway))
		}
	}
}

// workerVIPs finds a virtual IP that no control plane has. Talos accepts the document on a worker.
func (c *checker) workerVIPs(subjects []Subject) {
	held := map[string]bool{}
	for _, s := range subjects {
		if s.ControlPlane {
			for _, vip := range networkOf(s.Config).virtual {
				held[vip.Text()] = true
			}
		}
	}
	if !slices.ContainsFunc(subjects, func(s Subject) bool { return s.ControlPlane }) {
		return
	}
	for _, s := range subjects {
		for _, vip := range s.Config.OfKind("Layer2VIPConfig") {
			if name := vip.Get("name"); !held[name.Text()] {
				c.report(s, name, finding.WrongLink.Warnf("the holder of a virtual IP is elected in etcd, so a worker never carries %s",
					name.Text()).
					Fixf("move the patch to the control-plane pool"))
			}
		}
	}
}

// sharedAddress finds a virtual IP that is announced on another segment than its own.
func (c *checker) sharedAddress(s Subject, l *link, links []*link) {
	for _, vip := range l.vips {
		ip := prefixOf(vip).Addr()
		home := slices.IndexFunc(links, func(other *link) bool { return other.holds(ip) && !other.master.Exists() })
		if home >= 0 && !l.holds(ip) && !l.dhcp.Exists() && !l.master.Exists() {
			c.report(s, vip,
				finding.WrongLink.Warnf("the virtual IP %s is announced on %s, but its subnet is on %s, where nobody would hear of a failover",
					ip, l.name, links[home].name).
					Fixf("move it to %s", links[home].name))
		}
	}
}

func (c *checker) vlan(s Subject, l, parent *link) {
	mtu, _ := strconv.Atoi(l.mtu.Text())
	most, _ := strconv.Atoi(parent.mtu.Text())
	switch {
	case parent.master.Exists() && isBond(s.Config, parent.master):
		c.report(s, l.parent,
			finding.WrongLink.Warnf("the VLAN %s is on %s, a member of the bond %s, and gets only the traffic that happens to arrive on that port",
				l.name, parent.name, parent.master.Text()).
				Fixf("put the VLAN on %s", parent.master.Text()))
	case parent.down:
		c.report(s, l.parent, finding.WrongLink.Errorf("the VLAN %s is on %s, which is kept down", l.name, parent.name).
			Fixf("take up: false out of %s", parent.name))
	case most > 0 && mtu > most:
		c.report(s, l.mtu, finding.WrongLink.Errorf("the VLAN %s has an MTU of %d, and the kernel allows it no more than the %d of %s",
			l.name, mtu, most, parent.name).
			Fixf("raise the MTU of %s, or lower this one", parent.name))
	// DHCP and a cloud may raise the parent's, and a bridge or VLAN takes that of the links beneath it.
	case most == 0 && mtu > ethernetMTU && !parent.dhcp.Exists() && schematic.OnMetal(s.Image) &&
		slices.Contains([]string{"", "LinkConfig", "BondConfig"}, parent.kind):
		c.report(s, l.mtu,
			finding.WrongLink.Warnf("the VLAN %s has an MTU of %d, and the kernel allows it no more than that of %s, which is %d by default",
				l.name, mtu, parent.name, ethernetMTU).
				Fixf("set mtu: %d on %s too", mtu, parent.name))
	}
}

func isBond(config *machineconfig.Config, name machineconfig.Value) bool {
	return name.Document.ID.Kind == "BondConfig" ||
		slices.ContainsFunc(config.Get("machine.network.interfaces").Items(), func(device machineconfig.Value) bool {
			return device.Get("interface").Text() == name.Text() && device.Get("bond").Exists()
		})
}

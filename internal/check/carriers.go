package check

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"

	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/machineconfig"
)

// link is what a config says about one link, in a document or under machine.network.interfaces.
type link struct {
	name string
	// addresses are static ones, and vips the shared addresses that it may hold.
	addresses, vips []machineconfig.Value
	dhcp            machineconfig.Value
	// master is the bond or bridge that has the link, and parent the link that a VLAN is on.
	master, parent machineconfig.Value
	mtu            machineconfig.Value
	down           bool
}

func linksOf(config *machineconfig.Config) (links []*link) {
	named := func(name string) *link {
		i := slices.IndexFunc(links, func(l *link) bool { return l.name == name })
		if i < 0 || name == "" {
			i, links = len(links), append(links, &link{name: name})
		}
		return links[i]
	}
	enslave := func(members machineconfig.Value, master machineconfig.Value) {
		for _, member := range members.Items() {
			named(member.Text()).master = master
		}
	}
	for _, root := range config.OfKind(machineconfig.LinkKinds...) {
		l := named(root.Document.ID.Name)
		l.mtu, l.parent, l.down = root.Get("mtu"), root.Get("parent"), root.Get("up").Text() == "false"
		for _, entry := range root.Get("addresses").Items() {
			l.addresses = append(l.addresses, entry.Get("address"))
		}
		// The links of a VRF keep their addresses.
		if root.Document.ID.Kind != "VRFConfig" {
			enslave(root.Get("links"), root.Get("name"))
		}
	}
	for _, client := range config.OfKind("DHCPv4Config", "DHCPv6Config") {
		named(client.Document.ID.Name).dhcp = client
	}
	for _, vip := range config.OfKind("Layer2VIPConfig") {
		l := named(vip.Get("link").Text())
		l.vips = append(l.vips, vip.Get("name"))
	}
	for _, device := range config.Get("machine.network.interfaces").Items() {
		name := device.Get("interface")
		named(name.Text()).readLegacy(device)
		enslave(device.Get("bond", "interfaces"), name)
		enslave(device.Get("bridge", "interfaces"), name)
		if master := device.Get("bridgePort", "master"); master.Exists() {
			named(name.Text()).master = master
		}
		for _, vlan := range device.Get("vlans").Items() {
			if name.Text() != "" {
				l := named(name.Text() + "." + vlan.Get("vlanId").Text())
				l.parent = name
				l.readLegacy(vlan)
			}
		}
	}
	return slices.DeleteFunc(links, func(l *link) bool { return l.name == "" })
}

func (l *link) readLegacy(device machineconfig.Value) {
	l.addresses, l.mtu = append(l.addresses, device.Get("addresses").Items()...), device.Get("mtu")
	if device.Get("dhcp").Bool() {
		l.dhcp = device.Get("dhcp")
	}
	if vip := device.Get("vip", "ip"); vip.Exists() {
		l.vips = append(l.vips, vip)
	}
}

// holds reports whether one of the link's static subnets has an address.
func (l *link) holds(ip netip.Addr) bool {
	return slices.ContainsFunc(l.addresses, func(v machineconfig.Value) bool { return prefixOf(v).Contains(ip) })
}

func prefixOf(v machineconfig.Value) netip.Prefix {
	if ip, err := netip.ParseAddr(v.Text()); err == nil {
		return netip.PrefixFrom(ip, ip.BitLen())
	}
	prefix, _ := netip.ParsePrefix(v.Text())
	return prefix
}

// leastIPv6MTU is the MTU below which the kernel turns IPv6 off on a link.
const leastIPv6MTU = 1280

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
				c.report(s, use, finding.WrongLink.Warnf("%s is a member of %s, which takes its traffic, so DHCP on it gets no usable address", l.name, l.master.Text()).
					Fixf("move DHCP to %s", l.master.Text()))
			case l.master.Exists():
				c.report(s, use, finding.WrongLink.Errorf("%s is a member of %s, which takes its traffic, so it cannot carry %s", l.name, l.master.Text(), what).
					Fixf("move the address to %s", l.master.Text()))
			case l.down && use.Node != l.dhcp.Node:
				c.report(s, use, finding.WrongLink.Warnf("%s is kept down, so it cannot carry %s", l.name, what).Fixf("take out up: false, or the address"))
			case mtu > 0 && mtu < leastIPv6MTU && prefixOf(use).Addr().Is6():
				c.report(s, use, finding.WrongLink.Errorf("%s has an MTU of %d, and the kernel turns IPv6 off below %d, so it cannot carry %s", l.name, mtu, leastIPv6MTU, what).
					Fixf("raise the MTU to %d or more", leastIPv6MTU))
			}
		}
		c.sharedAddress(s, l, links)
		if i := slices.IndexFunc(links, func(parent *link) bool { return parent.name == l.parent.Text() }); i >= 0 {
			c.vlan(s, l, links[i])
		}
	}
}

// sharedAddress finds a virtual IP that is announced on another segment than its own.
func (c *checker) sharedAddress(s Subject, l *link, links []*link) {
	for _, vip := range l.vips {
		ip := prefixOf(vip).Addr()
		home := slices.IndexFunc(links, func(other *link) bool { return other.holds(ip) && !other.master.Exists() })
		if home >= 0 && !l.holds(ip) && !l.dhcp.Exists() && !l.master.Exists() {
			c.report(s, vip, finding.WrongLink.Warnf("the shared address %s is announced on %s, but its subnet is on %s, where nobody would hear of a failover", ip, l.name, links[home].name).
				Fixf("move it to %s", links[home].name))
		}
	}
}

func (c *checker) vlan(s Subject, l, parent *link) {
	mtu, _ := strconv.Atoi(l.mtu.Text())
	most, _ := strconv.Atoi(parent.mtu.Text())
	switch {
	case parent.master.Exists() && isBond(s.Config, parent.master):
		c.report(s, l.parent, finding.WrongLink.Warnf("the VLAN %s is on %s, a member of the bond %s, and gets only the traffic that happens to arrive on that port", l.name, parent.name, parent.master.Text()).
			Fixf("put the VLAN on %s", parent.master.Text()))
	case parent.down:
		c.report(s, l.parent, finding.WrongLink.Errorf("the VLAN %s is on %s, which is kept down", l.name, parent.name).Fixf("take up: false out of %s", parent.name))
	case most > 0 && mtu > most:
		c.report(s, l.mtu, finding.WrongLink.Errorf("the VLAN %s has an MTU of %d, and the kernel allows it no more than the %d of %s", l.name, mtu, most, parent.name).
			Fixf("raise the MTU of %s, or lower this one", parent.name))
	}
}

func isBond(config *machineconfig.Config, name machineconfig.Value) bool {
	return name.Document.ID.Kind == "BondConfig" || slices.ContainsFunc(config.Get("machine.network.interfaces").Items(), func(device machineconfig.Value) bool {
		return device.Get("interface").Text() == name.Text() && device.Get("bond").Exists()
	})
}

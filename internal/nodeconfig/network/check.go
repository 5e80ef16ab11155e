package network

import (
	"cmp"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// Check reports where the config does not fit the machine's links.
func (n Node) Check() finding.List {
	c := checker{model: n.model(), offered: map[*link]*link{}}
	c.checkAliases()
	c.checkSelectors()
	c.checkNames()
	c.checkEthernet()
	c.checkSysctls()
	c.checkParents()
	c.checkMovedVLANs()
	c.checkCarrier()
	c.checkAddress()
	return c.findings
}

type checker struct {
	*model
	findings finding.List
	// offered has the link that each port was offered for, so that the fixes work together.
	offered map[*link]*link
}

func (c *checker) report(at machineconfig.Value, f finding.Finding) {
	f.Message += "; " + c.inventory()
	c.findings.Add(f.At(at.Source()).On(c.Name))
}

func warning(f finding.Finding, mild bool) finding.Finding {
	if mild {
		f.Severity = finding.Warning
	}
	return f
}

var (
	// madeLater matches the links of CNIs, VPNs and Talos's own services.
	madeLater = regexp.MustCompile(`^(cilium|lxc|cni|flannel|cali|tunl|vxlan|kube|nodelocaldns|antrea|weave|ovn|ovs|genev|br-(int|ex)|` +
		`docker|veth|siderolink|tailscale|wireguard\.cali|wg-v6\.cali|wt\d|nebula|zt|tun\d|tap\d)`)
	// ownName matches the names that ports and the config's own links usually have.
	ownName = regexp.MustCompile(`^(eth|en|wl|ib|bond|br\d|vlan)`)
)

func isMadeLater(name string) bool { return madeLater.MatchString(name) }

// mayBeAlias reports whether a name belongs to an alias whose selector cannot be run here.
func (m *model) mayBeAlias(name string) bool {
	return slices.ContainsFunc(m.aliases, func(a *alias) bool { return a.unsure && a.couldGive(name) })
}

func (c *checker) checkAliases() {
	for _, a := range c.aliases {
		users := filter(c.references, func(r reference) bool { return a.couldGive(r.name) })
		var wanted *link
		if len(users) > 0 {
			wanted = users[0].link
		}
		unaliased := filter(c.ports(), func(l *link) bool {
			return !slices.ContainsFunc(c.aliases, func(a *alias) bool { return slices.Contains(slices.Collect(maps.Values(a.given)), l) })
		})
		fix := func(f finding.Finding, among []*link) finding.Finding {
			return warning(c.offer(f, c.likeliest(among, wanted, a.match.Text()), aliasSelector), len(users) == 0)
		}
		switch {
		case a.unsure && len(a.given) == 0:
			unread := finding.LinkMissing.Errorf("the alias %s selects by something that talward does not read, so it may match no link", a.name)
			c.report(a.match, warning(fix(unread, unaliased), true))
		case len(a.given) > 0:
			bonded := slices.ContainsFunc(a.matches, func(l *link) bool { return l.master != nil && l.master.kind == bond })
			if bonded && !a.isPattern() && strings.Contains(a.match.Text(), "hardware_addr") {
				f := finding.LinkAmbiguous.Warnf("the alias %s selects by hardware_addr, which all members of a bond share once it is up", a.name)
				c.report(a.match, c.offer(f, a.matches[0], aliasSelector))
			}
		case len(a.matches) == 0:
			c.report(a.match, fix(finding.LinkMissing.Errorf("the alias %s matches no link", a.name), unaliased))
		case len(a.matches) > 1 && !a.isPattern():
			f := finding.LinkAmbiguous.Errorf("the alias %s matches %s, so Talos gives it to none", a.name, names(a.matches))
			c.report(a.match, fix(f, a.matches))
		default:
			f := finding.LinkAmbiguous.Errorf("the alias %s matches %s, which an earlier alias has taken, so Talos skips it",
				a.name, names(a.matches))
			c.report(a.match, warning(f, len(users) == 0).
				Fixf("give each link one alias, and use that name throughout"))
		}
	}
}

func (c *checker) checkSelectors() {
	for _, s := range c.selections {
		switch {
		case len(s.matches) == 0:
			f := finding.LinkMissing.Errorf("the selector %s matches no link, so Talos skips the interface", spell(s.at))
			if s.member {
				f = finding.LinkMissing.Errorf("the selector %s matches no link, so %s lacks a member", spell(s.at), s.device.Get("interface").Text())
			}
			c.report(s.at, warning(c.offer(f, c.likeliest(c.ports(), s.standIn, spell(s.at)), deviceSelector), s.standIn.ignored))
		case len(s.matches) > 1 && !s.member && !s.matches[0].ignored &&
			slices.ContainsFunc(append(s.device.Get("vlans").Items(), s.device), func(v machineconfig.Value) bool { return len(staticOf(v)) > 0 }):
			f := finding.LinkAmbiguous.Errorf("the selector %s matches %s, and Talos puts the same static address on each",
				spell(s.at), names(s.matches))
			c.report(s.at, c.offer(f, c.likeliest(s.matches, s.matches[0], ""), deviceSelector))
		}
	}
}

func (c *checker) checkNames() {
	reported := map[*link]bool{}
	for _, r := range c.references {
		// An alias that gives no name has a finding of its own.
		explained := slices.ContainsFunc(c.aliases, func(a *alias) bool { return a.couldGive(r.name) && (a.unsure || len(a.given) == 0) })
		if reported[r.link] || explained || isMadeLater(r.name) {
			continue
		}
		reported[r.link] = true
		switch {
		case !r.link.exists():
			f := finding.LinkMissing.Errorf("%s names the link %s, which the machine lacks and the config does not create", r.at.Field(), r.name)
			if len(filter(c.references, func(o reference) bool { return o.link == r.link })) > 1 {
				f.Message += " (it is named in more than one place)"
			}
			c.report(r.at, warning(c.offer(f, c.meant(r.name, r.link), plainName), r.link.ignored))
		case r.link.isLeftOver() && !r.link.ignored:
			c.report(r.at, finding.LinkMissing.Warnf("%s names %s, which the config does not create, "+
				"so it goes unless the platform or the kernel's command line makes it", r.at.Field(), r.name).
				Fixf("declare %s in the config, or name another link", r.name))
		}
	}
}

// isLeftOver reports whether the link is of a kind that an earlier config would have made.
func (l *link) isLeftOver() bool {
	return l.kind == "" && l.seen != nil && (l.seen.Kind == vlan || l.seen.Kind == bond)
}

// checkEthernet knows that Talos hands these names to the kernel, which has alt names but no aliases.
func (c *checker) checkEthernet() {
	for _, root := range c.Config.OfKind("EthernetConfig") {
		at, name := root.Get("name"), root.Document.ID.Name
		switch l := c.find(name); {
		case isMadeLater(name):
		case l == nil || !l.exists():
			f := finding.LinkMissing.Errorf("EthernetConfig names the link %s, which the machine lacks", name)
			c.report(at, c.offer(f, c.meant(name, l), plainName))
		case l.name != name && !slices.Contains(l.seen.AltNames, name):
			f := finding.LinkMissing.Errorf("EthernetConfig names the alias %s, but takes only the kernel's name for a link", name)
			c.report(at, c.offer(f, l, plainName))
		}
	}
}

func (c *checker) checkSysctls() {
	for _, s := range c.sysctls() {
		rename := func(l *link) string { return s.keyFor(l.name) }
		switch l := c.find(s.name); {
		case l != nil && l.name != s.name:
			f := finding.SysctlNoLink.Errorf("the sysctl %s has no effect: the kernel knows %s as %s", s.key, s.name, l.name)
			c.report(s.Value, c.offer(f, l, rename))
		case s.split && (l != nil && l.exists() || isMadeLater(s.name)):
			f := finding.SysctlNoLink.Errorf("the sysctl %s has no effect: it splits the name %s in two", s.key, s.name)
			c.report(s.Value, warning(f, isMadeLater(s.name)).Fixf("write %s", s.keyFor(s.name)))
		case isMadeLater(s.name):
		case l == nil || !l.exists():
			f := finding.SysctlNoLink.Errorf("the sysctl %s names the link %s, which the machine lacks and the config does not create",
				s.key, s.name)
			// A workload may add a link under any other name.
			c.report(s.Value, warning(c.offer(f, c.meant(s.name, l), rename), l == nil && !ownName.MatchString(s.name)))
		case l.isLeftOver():
			c.report(s.Value, finding.SysctlNoLink.Warnf("the sysctl %s names %s, which the config does not create", s.key, s.name).
				Fixf("declare %s in the config, or take the sysctl out", s.name))
		}
	}
}

func (c *checker) checkCarrier() {
	carriers := c.carriers()
	if len(carriers) == 0 || slices.ContainsFunc(carriers, func(l *link) bool { return len(l.deadPorts()) == 0 }) {
		return
	}
	l := carriers[0]
	f := finding.NoCarrier.Errorf("%s is to carry %s, but has no carrier", l.name, c.Address)
	if l.kind != "" {
		f = finding.NoCarrier.Errorf("%s is to carry %s, but there is no carrier on %s beneath it", l.name, c.Address, names(l.deadPorts()))
	}
	f = f.Fixf("check the cable and the switch port")
	if live := c.likeliest(filter(c.ports(), func(l *link) bool { return l.seen.Carrier }), l, ""); live != nil {
		f = f.Fixf("use %s, which has a carrier, or check the cable and the switch port", live.name)
	}
	c.report(l.declared, f)
}

// checkAddress asks where an address that is not static will come from.
func (c *checker) checkAddress() {
	if len(c.holders(c.ip)) > 0 {
		return
	}
	holding := filter(c.links, func(l *link) bool { return l.holdsNow(c.ip) })
	if !c.ip.IsValid() || c.Reached && len(holding) == 0 {
		c.checkUplink()
		return
	}
	dynamic := filter(c.links, func(l *link) bool { return l.usesDHCP() && (c.ip.Is4() && l.dhcp4 || c.ip.Is6() && l.dhcp6) })
	// A link that is missing has its finding, and may be the one.
	if slices.ContainsFunc(dynamic, func(l *link) bool {
		return l.holdsNow(c.ip) || slices.ContainsFunc(l.stack(), func(l *link) bool { return !l.exists() })
	}) {
		return
	}
	var at machineconfig.Value
	if len(c.parts) > 0 {
		at = c.parts[0].Value
	}
	if len(holding) == 0 {
		// A new VLAN or bond has yet to ask for its lease, and a NAT has an address of its own.
		mayCome := slices.ContainsFunc(dynamic, func(l *link) bool {
			return !l.holdsFamily(c.ip.Is4()) && !l.unplugged() &&
				(l.declared.Exists() || !slices.ContainsFunc(dynamic, func(l *link) bool { return len(l.held()) > 0 }))
		})
		f := finding.AddressNotHeld.Errorf("no link has the node's address %s statically, and none holds it now", c.ip).
			Fixf("give the uplink that address, reserve it on the DHCP server, or correct address in the cluster file")
		c.report(at, warning(f, mayCome || !c.ip.IsPrivate() && !c.ip.IsLoopback()))
		return
	}

	l := holding[0]
	if isMadeLater(l.name) || c.isPlatforms(l) || c.ip.Is6() && l.active() && !l.enslaved() && (l.declared.Exists() || c.defaultDHCP) {
		return
	}
	if l.declared.Exists() {
		at = l.declared
	}
	prefix := l.held()[slices.IndexFunc(l.held(), func(p netip.Prefix) bool { return p.Addr() == c.ip })]
	above := filter(dynamic, func(upper *link) bool { return slices.Contains(upper.stack(), l) })
	switch {
	case len(above) == 0:
		c.report(at, finding.AddressNotHeld.Errorf("%s holds the node's address %s now, "+
			"but the config gives it neither that address nor DHCP", l.name, c.ip).
			Fixf("give %s the address %s and a default route, or DHCP"+unlessPlatform, cmp.Or(l.master, l).name, prefix))
	// A bond or bridge of one port has its MAC, and so its lease.
	case above[0] != l.master || len(above[0].members) > 1:
		c.report(at, finding.AddressNotHeld.Warnf("%s holds the node's address %s now, and DHCP moves to %s, which may be given another",
			l.name, c.ip, above[0].name).
			Fixf("reserve %s for %s on the DHCP server, or give it the address statically", c.ip, above[0].name))
	}
}

// unlessPlatform ends a fix. A machine's links do not show who started their DHCP.
const unlessPlatform = "; if a cloud's metadata or the installed kernel's command line keeps it, accept address-not-held"

// isPlatforms reports whether the platform or the kernel's command line made a link or
// gave it the node's address, and the link is left to them.
func (m *model) isPlatforms(l *link) bool {
	if l.seen == nil || l.enslaved() {
		return false
	}
	var given []netip.Addr
	if !m.LeavesPlatform {
		given = l.seen.FromPlatform
	}
	// The installer does not carry ip= over from the boot media.
	if !m.Blank || slices.ContainsFunc(m.KernelArgs, func(arg string) bool { return strings.HasPrefix(arg, "ip=") }) {
		given = slices.Concat(given, l.seen.FromCmdline)
	}
	// An uplink that does not show the node's address needs any of IPv4.
	return m.Blank && !l.seen.Physical && l.kind == "" || l.active() && slices.Contains(given, m.ip) ||
		l.active() && !l.holdsNow(m.ip) && slices.ContainsFunc(given, netip.Addr.Is4)
}

// checkUplink is for a node that is behind a NAT or goes by a host name. No link shows
// its address, so the link that has the default route now stands in for it.
func (c *checker) checkUplink() {
	uplinks := filter(c.links, func(l *link) bool { return c.hasDefaultRouteNow(l) && l.holdsFamily(true) })
	addressed := filter(c.links, func(l *link) bool {
		return l.active() && l.name != loopback && (len(l.addresses) > 0 || l.usesDHCP())
	})
	kept := func(uplink *link) bool {
		if isMadeLater(uplink.name) || c.isPlatforms(uplink) || slices.Contains(addressed, uplink) {
			return true
		}
		return slices.ContainsFunc(addressed, func(l *link) bool {
			// A link that is missing has its finding, and may be the one.
			return slices.ContainsFunc(l.ports(), func(port *link) bool { return !port.exists() || slices.Contains(uplink.ports(), port) })
		})
	}
	if len(uplinks) == 0 || slices.ContainsFunc(uplinks, kept) {
		return
	}
	l, at := uplinks[0], uplinks[0].declared
	if !at.Exists() && len(c.parts) > 0 {
		at = c.parts[0].Value
	}
	f := finding.AddressNotHeld.Errorf("%s has the node's default route now, but the config gives it neither an address nor DHCP", l.name).
		Fixf("give %s the address %s and a default route, or DHCP"+unlessPlatform, cmp.Or(l.master, l).name, l.held()[0])
	// The node may be meant to move to another port.
	c.report(at, warning(f, slices.ContainsFunc(addressed, func(l *link) bool { return l.hasDefaultRoute() || l.usesDHCP() })))
}

package network

import (
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// Talos brings up the ports that a config names, the members of its bonds and bridges,
// and under default DHCP all others. It does not bring up a VLAN's parent, and takes
// no port down. So a try, and an install up to its reboot, can work by what came before.

// bringsUp reports whether the config itself has Talos bring the link up.
func (m *model) bringsUp(l *link) bool {
	if l.declared.Exists() {
		return l.active()
	}
	return m.defaultDHCP
}

// leansOn returns the ports beneath the node's address that the config does not bring up.
func (m *model) leansOn() (ports []*link) {
	for _, l := range append(m.carriers(), filter(m.links, (*link).hasDefaultRoute)...) {
		ports = append(ports, filter(l.ports(), func(port *link) bool { return port.physical() && !m.bringsUp(port) })...)
	}
	return ports
}

func linkConfig(name string) string {
	return "{apiVersion: v1alpha1, kind: LinkConfig, name: " + yamlfile.Inline(name) + ", up: true}"
}

// checkParents finds VLANs whose port is left to chance. At boot Talos brings up every
// port until it has read the config, so one whose driver loads early enough is up.
func (c *checker) checkParents() {
	reported, needed := map[*link]bool{}, c.leansOn()
	for _, l := range c.links {
		port := l.parent
		if port == nil || !l.active() || !port.physical() || c.bringsUp(port) || reported[port] {
			continue
		}
		reported[port] = true
		at := l.declared.Get("parent")
		f := finding.LinkDown.Errorf("nothing in the config brings up %s, the port of %s, so it can stay down at any boot", port.name, l.name).
			Fixf("add the document %s", linkConfig(at.Text()))
		if port.declared.Exists() {
			f = f.Fixf("take up: false or ignore: true off %s", port.name)
		}
		c.report(at, warning(f, !slices.Contains(needed, port)))
	}
}

// checkMovedVLANs knows that Talos makes a VLAN anew for another tag, but not for another parent.
func (c *checker) checkMovedVLANs() {
	for _, l := range c.links {
		if l.parent == nil || l.seen == nil || l.seen.Kind != vlan || l.seen.VLAN != l.vlan || !l.parent.exists() {
			continue
		}
		// A bond or bridge that goes takes its VLANs with it.
		if old := c.named[l.seen.Parent]; old != nil && old != l.parent && (old.physical() || old.kind != "") {
			c.report(l.declared, finding.VLANMoved.Errorf("%s would stay on %s until the next boot, so no try can prove it on %s",
				l.name, old.name, l.parent.name).
				Fixf("give the VLAN another name, here and wherever the config uses it"))
		}
	}
}

// CheckRollback reports what would keep the node from coming back if the config
// were tried and Talos went back to the live one.
func (n Node) CheckRollback(live *machineconfig.Config) finding.List {
	c := checker{model: n.model()}
	n.Config = live
	before, reported := n.model(), map[string]bool{}
	for _, old := range before.leansOn() {
		// A port is down when it leaves a bond, and Talos takes it down to join a bridge.
		if port := c.named[old.name]; (port.down || port.master != nil) && !reported[old.name] {
			reported[old.name] = true
			c.report(port.declared, finding.LinkDown.Errorf("a rollback could leave %s down, "+
				"because the node's present config needs that port and does not bring it up", old.name).
				Fixf("first apply, with no other change, the document %s", linkConfig(old.name)))
		}
	}
	return c.findings
}

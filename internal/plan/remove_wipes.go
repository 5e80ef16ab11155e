package plan

import (
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/disk"
)

// chooseWipes says what the reset of a running node takes.
func (p *planner) chooseWipes(n *Node, options Removal) {
	m := n.Seen
	volumes := append([]string{"STATE"}, disk.DataVolumes...)
	began := n.Entry
	n.Entry.Wipe, n.Entry.Disks = gate.Partitions(m, volumes...), nil
	if n.Entry.Wipe["STATE"] == "" {
		p.report(finding.WipeFailed.Errorf("Talos has no STATE partition to wipe: %s", volumeState(m.Volumes["STATE"])).On(n.Name).
			Fixf("power the machine off, and run the same command again"))
	}
	n.Loss.Volumes = slices.DeleteFunc(volumes, func(volume string) bool { return n.Entry.Wipe[volume] == "" })
	n.Wipes = slices.Clone(n.Loss.Volumes)
	if why := p.whyWhole(n); options.SameMachine && why != "" {
		n.WipesSystemDisk, n.Wipes = true, nil
		p.report(finding.Removed.Warnf("%s is wiped whole, and the machine must then boot the installation media", why).On(n.Name))
	}
	for _, d := range m.Disks {
		if n.WipesSystemDisk && holdsSystem(m, d) {
			n.wipeWhole(d, journal.DiskOf(d, journal.LosesSignatures))
		} else if len(n.Entry.Remains(d)) > 0 {
			n.Entry.Disks = append(n.Entry.Disks, journal.DiskOf(d, journal.LosesPartitions))
		}
	}
	// Without a cluster, no workload has run.
	if !p.isUnjoined(n) {
		p.report(gate.OnWipedDisk(m, n.Loss.Disks)...)
	}
	for _, name := range options.WipeDisks {
		// A reset gives no answer, and a blank disk no sign. Maintenance mode does better, if it is reached.
		if d, added := p.wipeNamed(n, name); added && (!disk.IsBlank(d) || !n.ComesBack || n.Accepted.Has(finding.NotWiped)) {
			n.DataDisks = append(n.DataDisks, d)
		}
	}
	p.checkReinstall(n)
	for _, wanted := range began.Disks {
		d, found := wanted.On(m)
		isSame := func(named facts.Disk) bool { return named.Path == d.Path }
		if wanted.Name != "" && wanted.Goal != journal.Reached && found && !slices.ContainsFunc(n.Loss.Disks, isSame) {
			p.report(finding.NotWiped.Errorf("this %s began with --wipe-disk %s, and without that it leaves the disk as it is",
				p.operation, wanted.Name).
				On(n.Name).Fixf("%s", began.Command()))
		}
	}
	if !n.ComesBack && !n.Accepted.Has(finding.NotWiped) {
		why := "its address comes from its config, and DHCP may give it another"
		if m.Proxied {
			why = "it answers only through a control plane, and none forwards to a machine without a config"
		}
		p.report(finding.NotWiped.Warnf("talward may wait in vain to see the machine wiped in maintenance mode: %s", why).
			On(n.Name).Fixf("set install.address to its address in maintenance mode; "+
			"or, to do without the proof, pass --accept %s", finding.NotWiped))
	}
}

// whyWhole names the system disk with the reason for an installer to run again, or returns "".
func (p *planner) whyWhole(n *Node) string {
	if gate.NeedsReinstall(n.Seen) && !n.Accepted.Has(finding.NotBootedFromDisk) {
		return "the machine does not boot from its disk, so that"
	} else if n.Desired.Config == nil {
		return ""
	} else if _, moves := gate.MovesSystemDisk(n.Desired.Config, n.Seen); moves {
		return "Talos moves to another disk, so the old one"
	}
	return ""
}

func holdsSystem(m facts.Machine, d facts.Disk) bool {
	return d.Path == m.SystemDisk || d.Path == m.Volumes["STATE"].Disk || d.Path == m.Volumes["EPHEMERAL"].Disk
}

// chooseLateWipes is chooseWipes for a machine that is in maintenance mode already. It has the
// disks that an earlier run of this removal set out to wipe, and those that are named now.
func (p *planner) chooseLateWipes(n *Node, options Removal) {
	m, earlier := n.Seen, n.Entry.DisksToWipe(n.Seen)
	n.Entry.Disks = nil
	for _, wanted := range earlier {
		d, found := wanted.On(m)
		if found && (wanted.Goal == journal.GetsWiped || wanted.Goal == journal.LosesSignatures && !disk.IsBlank(d)) {
			n.wipeWhole(d, wanted)
			continue
		}
		n.Entry.Disks = append(n.Entry.Disks, wanted)
		for _, v := range n.Entry.Remains(d) {
			if v.PartitionLabel != "STATE" && wanted.Goal != journal.Reached {
				n.Wipes = append(n.Wipes, v.PartitionLabel)
			}
		}
	}
	for _, name := range newDisks(n, options) {
		if d, added := p.wipeNamed(n, name); added {
			p.checkOSDs(n, d)
		}
	}
}

// newDisks returns those of --wipe-disk that the journal does not have under that name.
func newDisks(n *Node, options Removal) []string {
	return slices.DeleteFunc(slices.Clone(options.WipeDisks), func(name string) bool {
		return name != "" && slices.ContainsFunc(n.Entry.Disks, func(d journal.Disk) bool {
			return slices.Contains([]string{d.Name, d.Given, d.Serial, d.WWID}, name) && d.Name != ""
		})
	})
}

func (n *Node) wipeWhole(d facts.Disk, wanted journal.Disk) {
	n.Loss.Disks, n.Entry.Disks, n.Wipes = append(n.Loss.Disks, d), append(n.Entry.Disks, wanted), append(n.Wipes, disk.Describe(d))
}

func changesWithBoot(name string) bool {
	return strings.HasPrefix(name, "/dev/") && !strings.HasPrefix(name, "/dev/disk/") || strings.HasPrefix(name, "/dev/disk/by-diskseq/")
}

func disksNamed(m facts.Machine, name string) []facts.Disk {
	return slices.DeleteFunc(slices.Clone(m.Disks), func(d facts.Disk) bool {
		return !disk.Usable(d) || name == "" || d.Serial != name && d.WWID != name && d.Path != name && !slices.Contains(d.Symlinks, name)
	})
}

// wipeNamed adds a disk of --wipe-disk, unless it is refused or there already.
func (p *planner) wipeNamed(n *Node, name string) (d facts.Disk, added bool) {
	m, matches := n.Seen, disksNamed(n.Seen, name)
	if len(matches) != 1 {
		p.report(finding.WipeFailed.Errorf("--wipe-disk %s matches %d disks, and must match one. The machine has:%s",
			name, len(matches), disk.List(m.Disks)).
			On(n.Name).Fixf("name the disk by its serial"))
		return d, false
	}
	d = matches[0]
	isIt := func(wanted journal.Disk) bool {
		same, found := wanted.On(m)
		return found && same.Path == d.Path
	}
	switch known := slices.IndexFunc(n.Entry.Disks, isIt); {
	// A blank machine does not prove which box it is, and like boxes have like paths.
	case m.Access == facts.Maintenance && strings.HasPrefix(name, "/dev/") && !strings.HasPrefix(name, "/dev/disk/by-id/"):
		p.report(finding.WipeFailed.Errorf("the machine is in maintenance mode, "+
			"so --wipe-disk %s may mean another disk than it did. The machine has:%s", name, disk.List(m.Disks)).
			On(n.Name).Fixf("name the disk by its serial, or by a path under /dev/disk/by-id"))
	case changesWithBoot(name) && n.Entry.Open() && n.Entry.BootID != m.BootID:
		p.report(finding.WipeFailed.Errorf("the machine has rebooted since this %s began, "+
			"so --wipe-disk %s may mean another disk than it did. The machine has:%s",
			p.operation, name, disk.List(m.Disks)).
			On(n.Name).Fixf("name the disk by its serial, or by a path under /dev/disk/by-id"))
	case holdsSystem(m, d) || known >= 0 && n.Entry.Disks[known].Name == "":
		p.report(finding.WipeFailed.Errorf("--wipe-disk %s is %s, which has Talos's own partitions", name, disk.Describe(d)).
			On(n.Name).Fixf("leave it out: the config and /var are wiped in any case"))
	case known < 0:
		wanted := journal.DiskOf(d, journal.LosesSignatures)
		if disk.IsBlank(d) {
			wanted.Goal = journal.GetsWiped
		}
		names := slices.Concat([]string{d.Serial, d.WWID}, slices.DeleteFunc(slices.Clone(d.Symlinks), changesWithBoot), []string{name})
		wanted.Name, wanted.Given = names[slices.IndexFunc(names, func(name string) bool { return len(disksNamed(m, name)) == 1 })], name
		n.wipeWhole(d, wanted)
		return d, true
	}
	return d, false
}

// wipeAfterwards plans for the disks of a machine that has left the cluster already.
func (p *planner) wipeAfterwards(n *Node, options Removal) {
	m := n.Seen
	if m.Access != facts.Maintenance {
		p.skip(n, finding.WipeFailed.Errorf("the node is not in the cluster, and its disks cannot be wiped: %s", m.Problem).
			Fixf("boot the machine into maintenance mode, at the node's address or its install.address"))
		return
	}
	p.report(gate.Identity(n.Desired.Node, m)...)
	options.WipeDisks = slices.DeleteFunc(slices.Clone(options.WipeDisks), func(name string) bool {
		matches := disksNamed(m, name)
		return len(matches) == 1 && disk.IsBlank(matches[0]) && !changesWithBoot(name)
	})
	if p.chooseLateWipes(n, options); len(options.WipeDisks) == 0 {
		p.report(finding.Removed.Notef("the node is not in the cluster, " +
			"and Talos finds nothing on the named disks, so there is nothing to remove").On(n.Name))
		return
	}
	n.Loss.Leaves, n.Cost = true, CostWipe
	p.work(n, ActionRemove, journal.Remove, recipe{removes: true, unjoined: true, finishesWipe: true})
}

package ceph

import (
	"fmt"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/disk"
)

// Disks holds Rook's storage selectors against a machine's disks. written are
// those about to be installed on or wiped; with none, nothing is an error.
func Disks(seen *facts.Cluster, t gate.Target, written []facts.Disk) (findings finding.List) {
	// On the disks that a running Talos is on, only its own partitions are written.
	written = filter(written, func(d facts.Disk) bool {
		return t.Machine.Access != facts.Configured || !isTalos(t.Machine, d) || hasDisk(t.Loss.Disks, d)
	})
	byPath := func(a, b facts.Disk) int { return strings.Compare(a.Path, b.Path) }
	written = slices.CompactFunc(slices.SortedFunc(slices.Values(written), byPath),
		func(a, b facts.Disk) bool { return a.Path == b.Path })
	if seen.Ceph.Problem != "" && slices.ContainsFunc(written, mayHoldOSD) {
		return finding.List{unreadable(seen, t)}
	}
	all := clusters(seen, t)
	claimed := slices.ContainsFunc(all, func(c cluster) bool {
		return c.Storage.UseAllNodes || c.entry() >= 0 || slices.ContainsFunc(c.OSDs, c.isOwn)
	})
	for _, c := range all {
		for _, d := range written {
			findings.Add(c.overwritten(d, written)...)
		}
		if !t.Loss.Leaves || t.Loss.Returns {
			findings.Add(c.bareNames(written)...)
			findings.Add(c.unlisted(claimed)...)
		}
	}
	return findings.On(t.Name)
}

func hasDisk(disks []facts.Disk, d facts.Disk) bool {
	return slices.ContainsFunc(disks, func(other facts.Disk) bool { return other.Path == d.Path })
}

// overwritten refuses to write a disk that has an OSD, or is set aside for one. A
// filter sets nothing aside: Rook passes over a disk once Talos is on it.
func (c cluster) overwritten(d facts.Disk, written []facts.Disk) finding.List {
	selection, own := c.selection(), filter(c.OSDs, c.isOwn)
	named := filter(selection.named(), func(name string) bool { return means(name, d) })
	bluestore := hasBluestore(d, append([]facts.Disk{d}, c.target.Machine.Disks...))
	// What the Deployment records is a hint: it is mostly a kernel name of an earlier boot.
	recorded := filter(own, func(osd daemon) bool { return osd.Path != "" && (means(osd.Path, d) || isPartOf(osd.Path, d)) })
	// Neither a logical volume nor a claim without a stable path says which disk it is on.
	unplaced := slices.ContainsFunc(own, func(osd daemon) bool {
		return strings.HasPrefix(osd.Path, "/dev/ceph-") || osd.OnClaim && !osd.Portable && !strings.HasPrefix(osd.Path, "/dev/disk/")
	})
	// A name for all nodes need not fit one that has no disk for Ceph.
	optional := c.Storage.UseAllNodes && len(own) == 0

	switch {
	case len(own) > 0 && (bluestore || mayHoldOSD(d) && (selection.picks(d) || unplaced || len(recorded) > 0)):
		if len(own) == 1 {
			recorded = own
		} else if slices.ContainsFunc(recorded, func(osd daemon) bool { return isBare(osd.Path) }) {
			recorded = nil
		}
		return finding.List{finding.CephDisk.Errorf("%s holds data of %s, which has %s on this node", disk.Describe(d), c, names("osd", own)).
			Fixf("choose another disk, or free this one:\n%s", c.freeSteps(d, recorded))}
	case bluestore && slices.ContainsFunc(c.OSDs, c.isDown):
		return finding.List{finding.CephDisk.Errorf("%s holds an OSD, and %s is missing %s: the disk may have moved here from another node",
			disk.Describe(d), c, names("osd", filter(c.OSDs, c.isDown))).
			Fixf("choose another disk, or first bring back or purge each OSD that is down")}
	case len(named) == 0 || hasDisk(c.target.Loss.Disks, d) && !mayHoldOSD(d):
		return nil
	case !mayHoldOSD(d) && !slices.ContainsFunc(named, func(name string) bool { return !isBare(name) }) &&
		(optional || len(c.meant(written)) > 0):
		// If the name has slipped from another disk, bareNames says so.
		return nil
	}
	return finding.List{finding.CephDisk.Errorf("%s is set aside for Ceph: %s names it as %q", disk.Describe(d), c, named[0]).
		Fixf("choose another disk, or take %q out of spec.storage:\n%s%s", named[0], c.edit(), c.inGit())}
}

// freeSteps takes a disk from Ceph without losing a copy. osds are those on it, if known.
func (c cluster) freeSteps(d facts.Disk, osds []daemon) string {
	var steps []string
	if len(osds) == 0 {
		osds = []daemon{{ID: "ID", Deployment: "rook-ceph-osd-ID"}}
		steps = append(steps, fmt.Sprintf("find the ID of each OSD on the disk, by its serial %q:\n%s", d.Serial, c.toolbox("device ls")))
	}
	return numbered(append(steps,
		"see that spec.storage no longer selects "+stablePath(d)+":\n"+c.edit(),
		"move the data off, and wait until every placement group is active+clean:\n"+c.markOut(osds),
		"stop and purge:\n"+c.stop(osds)+"\n"+c.purge(osds),
	)) + c.inGit()
}

// meant returns the disks that a name which has slipped may have stood for: those
// with an OSD that no other name covers, or else the blank ones.
func (c cluster) meant(written []facts.Disk) []facts.Disk {
	m, named := c.target.Machine, c.selection().named()
	spare := func(d facts.Disk) bool {
		return disk.Usable(d) && !isTalos(m, d) && !hasDisk(written, d) &&
			!slices.ContainsFunc(named, func(name string) bool { return means(name, d) })
	}
	if used := filter(filter(m.Disks, mayHoldOSD), spare); len(used) > 0 {
		return used
	}
	return filter(blankDisks(m), spare)
}

func (c cluster) bareNames(written []facts.Disk) (findings finding.List) {
	m := c.target.Machine
	for _, name := range filter(c.selection().named(), isBare) {
		d, ok := disk.At(m.Disks, devicePath(name))
		becomesTalos := hasDisk(written, d) && !hasDisk(c.target.Loss.Disks, d) && !mayHoldOSD(d)
		meant := c.meant(written)
		if !ok || !isTalos(m, d) && (!becomesTalos || len(meant) == 0) {
			continue
		}
		// A name for all nodes need not fit one that has no disk for Ceph.
		if len(meant) == 0 && c.Storage.UseAllNodes && !slices.ContainsFunc(c.OSDs, c.isOwn) {
			continue
		}
		findings.Add(finding.CephBareName.Warnf("%s asks for %q, which on this machine is Talos's own disk, %s: Rook makes no OSD of it",
			c, name, disk.Describe(d)).
			Fixf("%s%s", c.rename(name, meant), c.inGit()))
	}
	return findings
}

func (c cluster) rename(name string, meant []facts.Disk) string {
	if len(meant) == 0 {
		return fmt.Sprintf("the machine has no other disk for Ceph; add one, or take %q out of spec.storage:\n%s", name, c.edit())
	}
	if i := c.entry(); i >= 0 && len(meant) == 1 {
		devices := slices.Clone(c.Storage.Nodes[i].Devices)
		if at := slices.IndexFunc(devices, func(d facts.CephDevice) bool { return d.Name == name }); at >= 0 {
			devices[at].Name = stablePath(meant[0])
			return fmt.Sprintf("name %s by its id, %s:\n%s", disk.Describe(meant[0]), devices[at].Name, c.setDevices(i, devices))
		}
	}
	return fmt.Sprintf("in an entry of spec.storage.nodes for %q, with useAllNodes false, write in place of %q:%s\n%s",
		c.hostname(), name, choices(meant), c.edit())
}

// unlisted says that Rook will not look after the node's disks. claimed says that
// some CephCluster accounts for them.
func (c cluster) unlisted(claimed bool) finding.List {
	if c.Storage.UseAllNodes || c.entry() >= 0 {
		return nil
	}
	m := c.target.Machine
	osds := filter(c.OSDs, func(d daemon) bool { return c.isOwn(d) && !d.OnClaim })
	used := filter(m.Disks, func(d facts.Disk) bool { return disk.Usable(d) && hasBluestore(d, m.Disks) })
	mons := filter(c.Mons, c.isOwn)
	var has string
	severity := finding.Warning
	switch listed := len(c.Storage.Nodes) > 0; {
	case len(osds) > 0:
		has = names("osd", osds)
	case listed && !claimed && len(used) > 0:
		has = "an OSD's data on " + used[0].Path
	// A node with only a mon is in order. It is worth a word only as it returns.
	case listed && !claimed && len(mons) > 0 && (m.Access == facts.Maintenance || c.target.Loss.Returns):
		has, severity = names("mon", mons), finding.Note
	default:
		return nil
	}
	f := finding.CephNodeUnlisted.Warnf("the node has %s, but storage.nodes of %s has no entry %q, so Rook sets up no OSD on it",
		has, c, c.hostname())
	f.Severity = severity
	if len(used) == 0 {
		return finding.List{f.Fixf("if it is to have OSDs, add an entry that names its disks by id:%s\n%s%s",
			choices(blankDisks(m)), c.edit(), c.inGit())}
	}
	return finding.List{f.Fixf("%s%s", c.addEntry(facts.CephSelection{}, keptDevices(nil, used)), c.inGit())}
}

// choices has a line for each disk, each after a line break.
func choices(disks []facts.Disk) string {
	var lines strings.Builder
	for _, d := range disks {
		fmt.Fprintf(&lines, "\n%s for %s", stablePath(d), disk.Describe(d))
	}
	return lines.String()
}

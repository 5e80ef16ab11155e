package ceph

import (
	"slices"
	"strconv"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
)

// LostOSDs names the OSDs of a replaced node whose disks are not in the new
// machine, with the steps that give Ceph others. It is empty once they are purged.
func LostOSDs(seen *facts.Cluster, t gate.Target) (findings finding.List) {
	if seen.Ceph.Problem != "" {
		return finding.List{unreadable(seen, t)}
	}
	for _, c := range clusters(seen, t) {
		findings.Add(c.lostOSDs()...)
	}
	return findings.On(t.Name)
}

// lostOSDs counts, because Talos tells that a disk has an OSD but not which. Any
// doubt counts for the disk being there: a purge cannot be undone.
func (c cluster) lostOSDs() finding.List {
	own := filter(c.OSDs, func(d daemon) bool { return c.isOwn(d) && !d.Portable })
	down := filter(own, c.isDown)
	if len(down) == 0 {
		return nil
	}
	if len(c.target.Machine.Disks) == 0 {
		return finding.List{finding.CephUnknown.Errorf("%s of %s is down, and the machine's disks cannot be read to see whether it can start",
			names("osd", down), c).
			Fixf("talward doctor %s", c.target.Name)}
	}
	missing := len(own) - c.osdsOnDisks()
	switch {
	case missing <= 0:
		return nil
	case missing < len(down):
		return finding.List{finding.CephOSDLost.Errorf("the machine lacks the disks of %d of the %d OSDs of %s that are down (%s); "+
			"which, shows once the others have started",
			missing, len(down), c, names("osd", down)).Fixf("purge nothing yet\n%s", c.revive(down))}
	}
	var steps []string
	if i := c.entry(); i >= 0 {
		steps = append(steps, "take the node out of storage.nodes:\n"+c.removeEntry(i))
	}
	steps = append(steps, "purge, with Rook's toolbox running:\n"+c.purge(down))
	if slices.ContainsFunc(down, func(d daemon) bool { return d.OnClaim }) {
		steps = append(steps, "delete each one's volume claim, and offer a volume on a new disk to its storageClassDeviceSet:"+
			choices(blankDisks(c.target.Machine))+"\n"+c.kubectl("get pvc -l ceph.rook.io/DeviceSet -o wide"))
	} else {
		steps = append(steps, c.addDisks((len(down)+c.osdsPerDevice()-1)/c.osdsPerDevice(), false))
	}
	return finding.List{finding.CephOSDLost.Errorf("the new machine has no disk for %s of %s, which stays down for ever: "+
		"Ceph will not recover by itself", names("osd", down), c).
		Fixf("move the old disk into the machine, or give it up:\n%s%s", numbered(steps), c.inGit())}
}

// osdsOnDisks is the most OSDs that the machine's disks can have on them.
func (c cluster) osdsOnDisks() (count int) {
	for _, d := range c.target.Machine.Disks {
		// A volume of Ceph's own that a pod has mapped may be encrypted, and is no OSD.
		if strings.HasPrefix(d.Path, "/dev/rbd") || strings.HasPrefix(d.Path, "/dev/nbd") {
			continue
		}
		bluestore, opaque := stores(d)
		count += bluestore + opaque*c.osdsPerDevice()
	}
	return count
}

// osdsPerDevice is the highest that the CephCluster sets anywhere, because the
// node's own entry may be out of it already.
func (c cluster) osdsPerDevice() int {
	most := 1
	note := func(config map[string]string) {
		n, _ := strconv.Atoi(config["osdsPerDevice"])
		most = max(most, n)
	}
	for _, s := range append([]facts.CephSelection{c.Storage.All}, c.Storage.Nodes...) {
		note(s.Config)
		for _, device := range s.Devices {
			note(device.Config)
		}
	}
	return most
}

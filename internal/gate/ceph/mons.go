package ceph

import (
	"path"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
)

// quorum requires the mons that stay to be a majority.
func (c cluster) quorum() finding.List {
	// Restarting a mon that is down already takes nothing away.
	atStake := filter(c.Mons, func(d daemon) bool { return c.isOwn(d) && (!c.isDown(d) || c.losesStore(d)) })
	staying := len(filter(c.Mons, func(d daemon) bool { return !c.goes(d) && !c.isDown(d) }))
	needed := len(c.Mons)/2 + 1
	if len(atStake) == 0 || staying >= needed {
		return nil
	}
	fix := "bring the other mons back first"
	if len(c.Mons)-len(filter(c.Mons, c.isOwn)) < needed {
		fix = "run three mons on three nodes; or stop what uses Ceph, and pass --accept " + string(finding.CephMonQuorum)
	} else if slices.ContainsFunc(c.Mons, func(d daemon) bool { return c.goes(d) && !c.isOwn(d) }) {
		fix = "take down one node with a mon at a time"
	}
	return finding.List{finding.CephMonQuorum.Errorf("without %s, %s has %d of its %d mons up and needs %d: all its volumes would stop",
		names("mon", filter(c.Mons, c.goes)), c, staying, len(c.Mons), needed).Fixf("%s", fix)}
}

// monsWiped refuses to destroy the stores of most mons. They hold the maps
// without which intact OSDs are of no use.
func (c cluster) monsWiped() finding.List {
	if !slices.ContainsFunc(c.Mons, func(d daemon) bool { return c.isOwn(d) && c.losesStore(d) }) {
		return nil
	}
	// The nodes beside the target are taken to lose the same.
	lost := filter(c.Mons, func(d daemon) bool {
		_, exists := c.seen.Kubernetes.Nodes[d.Node]
		return c.goes(d) && c.losesStore(d) || !d.Portable && d.Node != "" && !exists
	})
	if 2*len(lost) <= len(c.Mons) {
		return nil
	}
	return finding.List{finding.CephMonsWiped.Errorf("%s would lose the data of %d of its %d mons (%s), "+
		"and with it the maps that make its OSDs readable",
		c, len(lost), len(c.Mons), names("mon", lost)).
		Fixf("first have most mons in quorum on other nodes: " +
			"set mon.count to 3 or more, with allowMultiplePerNode false, and wipe one node at a time")}
}

func (c cluster) losesStore(mon daemon) bool {
	loss := c.target.Loss
	if mon.Portable || !loss.Wipes() {
		return false
	}
	if mon.OnClaim && mon.Path == "" {
		// A driver of local storage does not say which disk it uses.
		return loss.Leaves || len(loss.Disks) > 0
	}
	id := volumeUnder(c.target.Machine.Volumes, mon.Path)
	volume := c.target.Machine.Volumes[id]
	return loss.Takes(id) || slices.ContainsFunc(loss.Disks, func(d facts.Disk) bool {
		return d.Path == volume.Disk || d.Path == volume.Location || d.HasPartition(id)
	})
}

// volumeUnder returns the id of the partition or disk that has a folder.
func volumeUnder(volumes map[string]facts.Provisioned, folder string) string {
	id, longest := "EPHEMERAL", "/var"
	for candidate, volume := range volumes {
		if volume.Type != "partition" && volume.Type != "disk" || volume.MountPath == "" || !volume.Ready() {
			continue
		}
		// The count only guards against parents that form a ring.
		mount := volume.MountPath
		for n := 0; !path.IsAbs(mount) && n < len(volumes); n++ {
			volume = volumes[volume.Parent]
			mount = path.Join(volume.MountPath, mount)
		}
		if len(mount) > len(longest) && strings.HasPrefix(path.Clean(folder)+"/", mount+"/") {
			id, longest = candidate, mount
		}
	}
	return id
}

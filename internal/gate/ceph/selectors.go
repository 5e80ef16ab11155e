package ceph

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/disk"
)

// entry is the target's index in storage.nodes, or -1. Rook ignores that list
// under useAllNodes.
func (c cluster) entry() int {
	if c.Storage.UseAllNodes {
		return -1
	}
	return slices.IndexFunc(c.Storage.Nodes, func(s facts.CephSelection) bool { return s.Name == c.hostname() })
}

// selection is what Rook looks for on the target: each field of its entry, or
// failing that the cluster's.
type selection facts.CephSelection

func (c cluster) selection() selection {
	all, i := c.Storage.All, c.entry()
	if c.Storage.UseAllNodes {
		return selection(all)
	} else if i < 0 {
		return selection{}
	}
	own := c.Storage.Nodes[i]
	if len(own.Devices) == 0 {
		own.Devices = all.Devices
	}
	own.DeviceFilter, own.DevicePathFilter = cmp.Or(own.DeviceFilter, all.DeviceFilter), cmp.Or(own.DevicePathFilter, all.DevicePathFilter)
	own.UseAllDevices = cmp.Or(own.UseAllDevices, all.UseAllDevices)
	config := map[string]string{}
	maps.Copy(config, all.Config)
	maps.Copy(config, own.Config)
	own.Config = config
	return selection(own)
}

// named returns every device that is asked for by name, for data or for metadata.
func (s selection) named() []string {
	list := []string{s.Config["metadataDevice"]}
	for _, device := range s.Devices {
		list = append(list, device.Name, device.Config["metadataDevice"])
	}
	slices.Sort(list)
	return filter(slices.Compact(list), func(name string) bool { return name != "" })
}

// picks reports whether Rook would look at a disk, or at a partition of it.
func (s selection) picks(d facts.Disk) bool {
	paths := append([]string{d.Path}, d.Symlinks...)
	kernelNames := []string{path.Base(d.Path)}
	for _, volume := range d.Contents {
		paths, kernelNames = append(paths, volume.Path), append(kernelNames, path.Base(volume.Path))
	}
	matches := func(expression string, texts []string) bool {
		pattern, err := regexp.Compile(expression)
		return err == nil && slices.ContainsFunc(texts, pattern.MatchString)
	}
	switch {
	case slices.ContainsFunc(s.named(), func(name string) bool { return means(name, d) || isPartOf(name, d) }):
		return true
	case len(s.Devices) > 0:
		return false
	case s.DeviceFilter != "":
		return s.DeviceFilter == "all" || matches(s.DeviceFilter, kernelNames)
	case s.DevicePathFilter != "":
		return matches(s.DevicePathFilter, paths)
	}
	return s.UseAllDevices == facts.Yes
}

func devicePath(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return "/dev/" + name
}

// means reports whether a name stands for a whole disk at the moment.
func means(name string, d facts.Disk) bool {
	return d.Path == devicePath(name) || slices.Contains(d.Symlinks, name)
}

func isPartOf(name string, d facts.Disk) bool {
	return slices.ContainsFunc(d.Symlinks, func(link string) bool { return strings.HasPrefix(name, link+"-part") }) ||
		slices.ContainsFunc(d.Contents, func(v facts.Volume) bool {
			return v.Path != d.Path && (v.Path == devicePath(name) || name == "/dev/disk/by-partlabel/"+v.PartitionLabel)
		})
}

// isBare reports whether a name is the kernel's, which can move at any boot.
func isBare(name string) bool { return path.Dir(devicePath(name)) == "/dev" }

// stores counts the signatures on a disk that are an OSD's for sure, and those
// that may have one inside.
func stores(d facts.Disk) (bluestore, opaque int) {
	for _, v := range d.Contents {
		talos := v.PartitionLabel == "STATE" || slices.Contains(disk.DataVolumes, v.PartitionLabel) ||
			strings.HasPrefix(v.PartitionLabel, "u-") || strings.HasPrefix(v.PartitionLabel, "s-")
		if v.Signature == "bluestore" {
			bluestore++
		} else if !talos && (v.Signature == "lvm2-pv" || v.Signature == "luks") {
			opaque++
		}
	}
	return bluestore, opaque
}

func mayHoldOSD(d facts.Disk) bool {
	bluestore, opaque := stores(d)
	return bluestore+opaque > 0
}

// hasBluestore looks through LVM and encryption too, where those are open.
func hasBluestore(d facts.Disk, all []facts.Disk) bool {
	return slices.ContainsFunc(all, func(other facts.Disk) bool {
		bluestore, _ := stores(other)
		return bluestore > 0 && (other.Path == d.Path || slices.Contains(other.Beneath, path.Base(d.Path)))
	})
}

// isTalos reports whether a disk is the system disk, or has /var.
func isTalos(m facts.Machine, d facts.Disk) bool {
	return d.Path == m.SystemDisk || d.Path == m.Volumes["EPHEMERAL"].Disk
}

// blankDisks are those that an OSD could be made of, largest first.
func blankDisks(m facts.Machine) []facts.Disk {
	blank := filter(disk.Free(m.Disks), func(d facts.Disk) bool { return disk.Contents(d) == "" && !isTalos(m, d) })
	slices.SortStableFunc(blank, func(a, b facts.Disk) int { return cmp.Compare(b.Size, a.Size) })
	return blank
}

// stablePath is the best name that a disk has.
func stablePath(d facts.Disk) string {
	byPath := filter(d.Symlinks, func(link string) bool { return strings.HasPrefix(link, "/dev/disk/by-path/") })
	return cmp.Or(disk.ByID(d), cmp.Or(byPath...), d.Path)
}

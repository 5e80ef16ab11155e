// Package disk says what is on a machine's disks, which of them a selector
// means, and how to name one so that it stays the same disk after a reboot.
package disk

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/talward/talward/internal/model/facts"
)

// Usable reports whether Talos can install to a device. Loop and device-mapper
// devices have no transport.
func Usable(d facts.Disk) bool { return d.Transport != "" && !d.ReadOnly && !d.CDROM }

// IsBootMedia reports whether a disk holds an installation image: written to it
// whole, unpacked onto it, or kept on a Ventoy stick.
func IsBootMedia(d facts.Disk) bool {
	return slices.ContainsFunc(d.Contents, func(v facts.Volume) bool {
		return v.Signature == "iso9660" || strings.HasPrefix(v.Label, "TALOS_") || v.Label == "VTOYEFI" || v.PartitionLabel == "VTOYEFI"
	})
}

// DataVolumes are the partitions that hold a node's own data. Talos 1.14 can
// give each but the first a partition; otherwise they are folders in EPHEMERAL.
var DataVolumes = []string{"EPHEMERAL", "ETCD", "CRI", "KUBELET", "LOG"}

var systemPartitions = append([]string{"EFI", "BIOS", "BOOT", "META", "STATE", "IMAGECACHE"}, DataVolumes...)

// IsSystem reports whether a partition of a disk is one of Talos's own. Other systems have an EFI partition too.
func IsSystem(d facts.Disk, v facts.Volume) bool {
	return d.HasPartition("META") && slices.Contains(systemPartitions, v.PartitionLabel)
}

// Foreign names what an install would destroy, other than an earlier Talos, or "".
func Foreign(d facts.Disk) string {
	if hidden := Overlooked(d); hidden != "" {
		return hidden
	}
	var found []string
	for _, volume := range d.Contents {
		if isEmptyFrame(d, volume) || IsSystem(d, volume) {
			continue
		}
		found = append(found, describeVolume(volume))
	}
	return strings.Join(found, ", ")
}

// Overlooked names what is on a disk that Talos may take for blank, or "". Talos reads no
// partition table but a GPT, and writes a new volume over any other.
func Overlooked(d facts.Disk) string {
	if d.Unread {
		return "contents that Talos has not read"
	}
	var partitions []string
	unsigned := false
	for _, volume := range d.Contents {
		if volume.Path == d.Path {
			unsigned = volume.Signature == ""
		} else {
			partitions = append(partitions, volume.Path)
		}
	}
	if !unsigned || len(partitions) == 0 {
		return ""
	}
	return fmt.Sprintf("an MBR or other non-GPT partition table (%s)", strings.Join(partitions, ", "))
}

func isEmptyFrame(d facts.Disk, v facts.Volume) bool {
	return v.Path == d.Path && (v.Signature == "" || v.Signature == "gpt")
}

// IsBlank reports whether a disk is known to have no signature and no partition.
func IsBlank(d facts.Disk) bool {
	return !d.Unread && !slices.ContainsFunc(d.Contents, func(v facts.Volume) bool { return v.Path != d.Path || v.Signature != "" })
}

var meanings = map[string]string{"bluestore": "Ceph", "lvm2-pv": "LVM", "luks": "encrypted", "zfs": "ZFS"}

func describeVolume(v facts.Volume) string {
	details := []string{meanings[v.Signature], cmp.Or(v.PartitionLabel, v.Label), v.Path}
	about := slices.DeleteFunc(details, func(s string) bool { return s == "" })
	return fmt.Sprintf("%s (%s)", cmp.Or(v.Signature, "a partition"), strings.Join(about, ", "))
}

// Contents says what is on a disk, or "" for nothing.
func Contents(d facts.Disk) string {
	switch foreign := Foreign(d); {
	case IsBootMedia(d):
		return "installation media"
	case !d.HasPartition("META"):
		return foreign
	case foreign != "":
		return "Talos, " + foreign
	}
	return "Talos"
}

// Describe names a disk so that a person can find it.
func Describe(d facts.Disk) string {
	return fmt.Sprintf("%s (%s, serial %s)", d.Path, kind(d), cmp.Or(d.Serial, "none"))
}

// DescribeKind is Describe without the serial, so it is the same on like machines.
func DescribeKind(d facts.Disk) string { return fmt.Sprintf("%s (%s)", d.Path, kind(d)) }

func kind(d facts.Disk) string { return humanize.Bytes(d.Size) + ", " + cmp.Or(d.Model, "no model") }

// List has a line for each usable disk, each after a line break.
func List(disks []facts.Disk) string {
	var list strings.Builder
	for _, d := range disks {
		if Usable(d) {
			fmt.Fprintf(&list, "\n%s, holding %s", Describe(d), cmp.Or(Contents(d), "nothing"))
		}
	}
	return cmp.Or(list.String(), " no writable disk")
}

// Free returns the disks on which an install destroys nothing, smallest first.
// USB disks come only when there is no other.
func Free(disks []facts.Disk) []facts.Disk {
	free := slices.DeleteFunc(slices.Clone(disks), func(d facts.Disk) bool { return !Usable(d) || IsBootMedia(d) || Foreign(d) != "" })
	isUSB := func(d facts.Disk) bool { return d.Transport == "usb" }
	if slices.ContainsFunc(disks, func(d facts.Disk) bool { return Usable(d) && !isUSB(d) }) {
		free = slices.DeleteFunc(free, isUSB)
	}
	slices.SortStableFunc(free, func(a, b facts.Disk) int { return cmp.Compare(a.Size, b.Size) })
	return free
}

// At returns the disk at a device path or at one of its links.
func At(disks []facts.Disk, path string) (facts.Disk, bool) {
	if i := slices.IndexFunc(disks, func(d facts.Disk) bool { return d.Path == path || slices.Contains(d.Symlinks, path) }); i >= 0 {
		return disks[i], true
	}
	return facts.Disk{}, false
}

// Same reports whether two readings are of one disk, whatever the kernel calls it.
func Same(a, b facts.Disk) bool {
	anonymous := a.Serial == "" && a.WWID == ""
	return a.Serial == b.Serial && a.WWID == b.WWID && a.Size == b.Size && (!anonymous || a.BusPath == b.BusPath)
}

// Room estimates how much of a disk Talos would give a new partition. It is 0 for a disk
// with any signature but a GPT's, and all of one whose contents Talos overlooks.
func Room(d facts.Disk) uint64 {
	room := d.Size
	if Overlooked(d) != "" {
		return room
	}
	for _, volume := range d.Contents {
		if volume.Path != d.Path {
			room -= min(room, volume.Size)
		} else if !isEmptyFrame(d, volume) {
			return 0
		}
	}
	return room
}

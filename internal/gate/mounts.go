package gate

import (
	"path"
	"slices"
	"strings"

	"github.com/talward/talward/internal/model/facts"
)

const ephemeralVolume = "EPHEMERAL"

// losesPath reports whether the cluster loses what is at a folder or a device of the target.
func (t Target) losesPath(name string) bool { return t.Loss.Leaves || t.destroysPath(name) }

// destroysPath reports whether that is wiped, and does not just leave with the machine.
func (t Target) destroysPath(name string) bool {
	t.Loss.Leaves = t.Loss.Destroyed
	name = path.Clean(name)
	switch {
	case !t.Loss.Wipes():
		return false
	case !path.IsAbs(name):
		// Longhorn can name a disk by its PCI address.
		return len(t.Loss.Disks) > 0
	case isBelow(name, "/dev"):
		return t.losesDevice(name)
	case isInMemory(name):
		return false
	case len(t.Machine.Volumes) == 0:
		return true
	}
	// Talos's root is read-only, so a path outside every volume is an overlay or a
	// kubelet mount, and most likely of a folder in /var.
	holder, longest := ephemeralVolume, ""
	for id, volume := range t.Machine.Volumes {
		point := mountPoint(t.Machine.Volumes, id)
		// What is written to the folder of a missing volume lands beneath it.
		if point == "" || !volume.Ready() && volume.Location == "" {
			continue
		}
		if isBelow(point, name) && t.losesVolume(id) {
			return true
		}
		if isBelow(name, point) && len(point) > len(longest) {
			holder, longest = id, point
		}
	}
	return t.losesVolume(holder)
}

func isInMemory(name string) bool { return isBelow(name, "/run", "/var/run", "/tmp", "/sys", "/proc") }

// losesVolume follows directories and overlays down to the volume that has a device.
func (t Target) losesVolume(id string) bool {
	for range len(t.Machine.Volumes) + 1 {
		volume, known := t.Machine.Volumes[id]
		switch {
		case t.Loss.Takes(id) || slices.Contains(t.Loss.Locked, id):
			return true
		case !known && id != ephemeralVolume:
			id = ephemeralVolume
		case volume.Type == "directory" || volume.Type == "overlay":
			id = volume.Parent
		case volume.Type == "partition" || volume.Type == "disk" || !known:
			return t.losesDisk(volume.Disk)
		default:
			return false
		}
	}
	return true
}

func (t Target) losesDevice(device string) bool {
	for id, volume := range t.Machine.Volumes {
		if device == volume.Location || device == "/dev/disk/by-partlabel/"+id || device == "/dev/disk/by-partuuid/"+volume.PartitionUUID {
			return t.losesVolume(id)
		}
	}
	for _, d := range t.Machine.Disks {
		isPartition := slices.ContainsFunc(d.Contents, func(v facts.Volume) bool { return v.Path == device })
		isLink := slices.ContainsFunc(d.Symlinks, func(link string) bool { return device == link || strings.HasPrefix(device, link+"-part") })
		if device == d.Path || isPartition || isLink {
			return t.losesDisk(d.Path)
		}
	}
	return t.losesDisk("")
}

// losesDisk reports whether a disk, or one that it is made of, is wiped. One that
// is not known may be any.
func (t Target) losesDisk(device string) bool {
	var beneath []string
	if i := slices.IndexFunc(t.Machine.Disks, func(d facts.Disk) bool { return d.Path == device }); i >= 0 {
		beneath = t.Machine.Disks[i].Beneath
	}
	return slices.ContainsFunc(t.Loss.Disks, func(d facts.Disk) bool {
		return device == "" || d.Path == device || slices.Contains(beneath, path.Base(d.Path))
	})
}

// mountPoint returns where a volume is mounted, or nothing.
func mountPoint(volumes map[string]facts.Provisioned, id string) string {
	point := ""
	for range len(volumes) + 1 {
		volume, known := volumes[id]
		if !known && path.IsAbs(id) {
			// Talos names its plain folders, such as /var/mnt, by their path.
			volume.MountPath = id
		}
		if volume.MountPath == "" {
			break
		}
		if point = path.Join(volume.MountPath, point); path.IsAbs(point) {
			return point
		}
		id = volume.Parent
	}
	return ""
}

// isBelow reports whether a clean path is one of the folders, or inside one.
func isBelow(name string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		return name == folder || strings.HasPrefix(name, strings.TrimSuffix(folder, "/")+"/")
	})
}

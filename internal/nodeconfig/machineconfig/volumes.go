package machineconfig

import (
	"cmp"

	"github.com/siderolabs/talos/pkg/machinery/config/types/block"
)

// Volume is a partition or a whole disk that a config has Talos provision.
type Volume struct {
	Value
	// ID names the volume in Talos's statuses, and is a partition's label.
	ID string
	// System says that the node does not boot without it.
	System bool
	// Selector picks the disk. Where it does not exist, that is the system disk.
	Selector Value
	// Whole says that the volume is a disk, with the given filesystem.
	Whole      bool
	Filesystem string
	MinSize    uint64
	// Grows says that Talos widens the partition at boot, up to its maxSize.
	Grows bool
}

// The sizes that Talos takes when the config gives none.
const (
	minSystemVolume = 2 << 30
	minUserVolume   = 100 << 20
)

var volumePrefixes = map[string]string{"VolumeConfig": "", "UserVolumeConfig": "u-", "RawVolumeConfig": "r-", "SwapVolumeConfig": "s-"}

// VolumeKinds are the documents that make or mount a volume on a local disk.
var VolumeKinds = []string{"VolumeConfig", "UserVolumeConfig", "RawVolumeConfig", "SwapVolumeConfig", "ExistingVolumeConfig"}

// SeparableVolumes are the folders of EPHEMERAL that can be partitions from Talos 1.14.
var SeparableVolumes = newerVolumes

// VolumeID returns the id of the volume that a document is about, or "".
func (id ID) VolumeID() string {
	if _, isVolume := volumePrefixes[id.Kind]; isVolume {
		return volumeID(id)
	}
	return ""
}

// Volumes returns what the config provisions, EPHEMERAL first.
func (c *Config) Volumes() []Volume {
	all := []Volume{volumeOf(c.Document(ID{Kind: "VolumeConfig", Name: "EPHEMERAL"}).Root(), "EPHEMERAL", true)}
	for _, root := range c.OfKind(VolumeKinds...) {
		id := root.Document.ID
		prefix, provisions := volumePrefixes[id.Kind]
		if provisions && prefix+id.Name != "EPHEMERAL" && root.Get("provisioning").Exists() && root.Get("volumeType").Text() != "directory" {
			all = append(all, volumeOf(root, prefix+id.Name, prefix == "" && id.Name != "IMAGECACHE"))
		}
	}
	return all
}

func volumeOf(root Value, id string, system bool) Volume {
	provisioning := root.Get("provisioning")
	v := Volume{
		Value: root, ID: id, System: system, Selector: provisioning.Get("diskSelector", "match"),
		Whole: root.Get("volumeType").Text() == "disk", Filesystem: cmp.Or(root.Get("filesystem", "type").Text(), "xfs"),
		MinSize: minUserVolume, Grows: provisioning.Get("grow").Bool(),
	}
	if id == "EPHEMERAL" {
		v.MinSize, v.Grows = minSystemVolume, v.Grows || !provisioning.Get("grow").Exists()
	}
	var least block.ByteSize
	if text := provisioning.Get("minSize").Text(); text != "" && least.UnmarshalText([]byte(text)) == nil {
		v.MinSize = least.Value()
	}
	return v
}

// AsksForPartition reports whether the config says anything of the volume's disk or size.
func (v Volume) AsksForPartition() bool {
	p := v.Get("provisioning")
	return v.Selector.Exists() || p.Get("grow").Exists() || !p.Get("minSize").isZero() || !p.Get("maxSize").isZero()
}

// Expression returns the CEL selector of the volume's disk.
func (v Volume) Expression() string { return cmp.Or(v.Selector.Text(), "system_disk") }

// MaxSize returns the most that the volume may take of a disk, and whether that
// is exact. Talos works a percentage or a negative size out from the room that
// was left when it made the partition, so those give only an upper bound.
func (v Volume) MaxSize(diskSize uint64) (size uint64, exact bool) {
	var most block.Size
	text := v.Get("provisioning", "maxSize").Text()
	if text == "" || most.UnmarshalText([]byte(text)) != nil {
		return diskSize, true
	}
	if percent, relative := most.RelativeValue(); relative {
		size = diskSize / 100 * percent
	} else if size = most.Value(); !most.IsNegative() {
		return size, true
	}
	if most.IsNegative() {
		size = diskSize - min(size, diskSize)
	}
	return size, false
}

package facts

import "slices"

// Disk is a block device.
type Disk struct {
	Path                                         string
	Size                                         uint64
	IOSize, SectorSize                           uint64
	Model, Serial, WWID, UUID, Modalias, BusPath string
	Transport, SubSystem                         string
	Rotational, ReadOnly, CDROM                  bool
	Symlinks                                     []string
	// Firmware is the drive's revision, which Talos tells from 1.14.
	Firmware string
	// Beneath names the disks that a device-mapper or RAID device is made of, such as sda.
	Beneath []string
	// Contents is what Talos recognised on the disk and on each partition. A partition of a
	// table that only the kernel reads, such as an MBR, has nothing but its path.
	Contents []Volume
	// Unread says that Talos has not probed the disk, or failed to, so Contents says nothing.
	Unread bool
}

// Volume is a whole disk's signature or a partition.
type Volume struct {
	Path string
	// Signature is such as gpt, xfs or bluestore, or empty for none that Talos knows.
	Signature string
	// Label is the filesystem's.
	Label          string
	PartitionLabel string
	Size           uint64
	// UUID is the filesystem's.
	UUID, PartitionUUID string
}

// HasPartition reports whether a partition of the disk has the label.
func (d Disk) HasPartition(label string) bool {
	return slices.ContainsFunc(d.Contents, func(v Volume) bool { return v.PartitionLabel == label })
}

// Provisioned is a volume that Talos manages.
type Provisioned struct {
	// Type is such as partition, disk or directory. Phase is ready once it can be used.
	Type, Phase string
	// Problem is Talos's reason for a phase other than ready.
	Problem string
	// Location is the volume's device, and Disk the one that it is a partition of.
	Location, Disk string
	// Parent is the volume that a directory is in.
	Parent string
	// UUID is the filesystem's. A wipe changes it and PartitionUUID.
	UUID, PartitionUUID string
	Size                uint64
	// Encrypted and Filesystem are as Talos found them when it opened the volume. The latter is empty for none.
	Encrypted  Answer
	Filesystem string
	// LockedToState says that the key which opened the volume is salted from STATE.
	LockedToState bool
	// Keys are the kinds of key that Talos enrolled as it opened the volume. It is empty if one failed.
	Keys []string
	// MountPath is relative to the parent's, unless it starts with a slash.
	MountPath string
}

// Ready reports whether the volume can be used.
func (v Provisioned) Ready() bool { return v.Phase == "ready" }

package journal

import (
	"slices"
	"strings"

	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/disk"
)

// Disk is one that a removal wipes, whole or in part. The kernel's name for it would not outlast the reset.
type Disk struct {
	// Name is what --wipe-disk can call it. It is empty for one that the user did not name.
	Name string `json:"name,omitempty"`
	// Given is what the user called it, if that may mean another disk by now.
	Given   string `json:"given,omitempty"`
	Serial  string `json:"serial,omitempty"`
	WWID    string `json:"wwid,omitempty"`
	BusPath string `json:"busPath,omitempty"`
	Size    uint64 `json:"size"`
	Goal    Goal   `json:"goal"`
}

// Goal is what is to become of a disk, and so what proves its wipe.
type Goal string

// The goals.
const (
	// LosesPartitions is for a disk that loses only those in Entry.Wipe.
	LosesPartitions Goal = "partitions"
	// LosesSignatures is for one that is wiped whole, and then shows nothing.
	LosesSignatures Goal = "signatures"
	// GetsWiped is for one that showed nothing before. Only the answer to a wipe in maintenance
	// mode proves anything then, and turns this into LosesSignatures.
	GetsWiped Goal = "call"
	// Reached is for one whose wipe is proven. It is never looked at again.
	Reached Goal = "reached"
)

// DiskOf describes a disk.
func DiskOf(d facts.Disk, goal Goal) Disk {
	return Disk{Serial: d.Serial, WWID: d.WWID, BusPath: d.BusPath, Size: d.Size, Goal: goal}
}

// On finds the disk on a machine. It fails if there is none like it, or no telling it from another.
func (d Disk) On(m facts.Machine) (facts.Disk, bool) {
	was := facts.Disk{Serial: d.Serial, WWID: d.WWID, BusPath: d.BusPath, Size: d.Size}
	same := slices.DeleteFunc(slices.Clone(m.Disks), func(other facts.Disk) bool { return !disk.Same(was, other) })
	if len(same) > 1 {
		same = slices.DeleteFunc(same, func(other facts.Disk) bool { return other.BusPath != d.BusPath })
	}
	if len(same) != 1 {
		return was, false
	}
	return same[0], true
}

// Remains returns those of the partitions to wipe that are still on a disk, cleared or not. It
// needs no volumes, and so works in maintenance mode.
func (e Entry) Remains(d facts.Disk) []facts.Volume {
	return slices.DeleteFunc(slices.Clone(d.Contents), func(v facts.Volume) bool {
		id, _, _ := strings.Cut(e.Wipe[v.PartitionLabel], "/")
		return id == "" || id != v.PartitionUUID
	})
}

// DisksToWipe returns the entry's disks. One of the first release lists none, and gets those
// that still have its partitions.
func (e Entry) DisksToWipe(m facts.Machine) (disks []Disk) {
	if len(e.Disks) > 0 {
		return e.Disks
	}
	for _, d := range m.Disks {
		if len(e.Remains(d)) > 0 {
			disks = append(disks, DiskOf(d, LosesPartitions))
		}
	}
	return disks
}

// WipesDataDisk reports whether a disk that the user has named is yet to be seen wiped.
func (e Entry) WipesDataDisk() bool {
	return slices.ContainsFunc(e.Disks, func(d Disk) bool { return d.Name != "" && d.Goal != Reached })
}

// WipeIsProven reports whether a removal needs its machine no more.
func (e Entry) WipeIsProven() bool {
	return len(e.Disks) > 0 && !slices.ContainsFunc(e.Disks, func(d Disk) bool { return d.Goal != Reached })
}

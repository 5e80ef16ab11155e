package gate

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/talward/talward/internal/model/facts"
)

// Partitions returns an id for each of the volumes that is a partition or a disk of its own:
// the partition's UUID, and after a slash the filesystem's if it shows one. A wipe deletes the
// partition. If that is busy Talos only clears it, and the next boot makes a new filesystem there.
func Partitions(m facts.Machine, volumes ...string) map[string]string {
	ids := map[string]string{}
	for _, name := range volumes {
		v := m.Volumes[name]
		// A volume that was formatted in this boot has no UUID in its status.
		for _, d := range m.Disks {
			if i := slices.IndexFunc(d.Contents, func(found facts.Volume) bool { return found.Path == v.Location }); i >= 0 {
				v.UUID = cmp.Or(d.Contents[i].UUID, v.UUID)
			}
		}
		if id := partitionID(v.PartitionUUID, v.UUID); v.Location != "" && id != "" {
			ids[name] = id
		}
	}
	return ids
}

func partitionID(partition, filesystem string) string {
	return strings.Trim(partition+"/"+filesystem, "/")
}

// SamePartition reports whether two ids can be of one partition with one filesystem.
func SamePartition(a, b string) bool {
	return a != "" && b != "" && (strings.HasPrefix(a+"/", b+"/") || strings.HasPrefix(b+"/", a+"/"))
}

// Unwiped returns those of the partitions that a machine still has. known is false
// while it has not found or made them all. A new boot proves nothing: Talos reboots
// after a reset that failed, too.
func Unwiped(m facts.Machine, partitions map[string]string) (left []string, known bool) {
	volumes := slices.Sorted(maps.Keys(partitions))
	now := Partitions(m, volumes...)
	// One that was only cleared looks like the old one until it has a filesystem again.
	formatted := !slices.ContainsFunc(volumes, func(name string) bool { return strings.HasPrefix(partitions[name], now[name]+"/") })
	changed := func(name string) bool { return !SamePartition(now[name], partitions[name]) }
	return slices.DeleteFunc(volumes, changed), len(now) == len(partitions) && formatted
}

// Wiped reports whether a machine is known to have none of the partitions any more.
func Wiped(m facts.Machine, partitions map[string]string) bool {
	left, known := Unwiped(m, partitions)
	return known && len(left) == 0 && len(partitions) > 0
}

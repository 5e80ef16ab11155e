package gate

import (
	"cmp"
	"maps"
	"slices"

	"github.com/talward/talward/internal/snapshot"
)

// Partitions returns an id for each of the volumes that is a partition or a disk
// of its own. A wipe deletes the partition, and the next boot makes it under a new id.
func Partitions(m snapshot.Machine, volumes ...string) map[string]string {
	ids := map[string]string{}
	for _, name := range volumes {
		if v := m.Volumes[name]; v.Location != "" && cmp.Or(v.PartitionUUID, v.UUID) != "" {
			ids[name] = cmp.Or(v.PartitionUUID, v.UUID)
		}
	}
	return ids
}

// Unwiped returns those of the partitions that a machine still has. known is false
// while it has not found or made them all. A new boot proves nothing: Talos reboots
// after a reset that failed, too.
func Unwiped(m snapshot.Machine, partitions map[string]string) (left []string, known bool) {
	volumes := slices.Sorted(maps.Keys(partitions))
	now := Partitions(m, volumes...)
	return slices.DeleteFunc(volumes, func(name string) bool { return now[name] != partitions[name] }), len(now) == len(partitions)
}

// Wiped reports whether a machine is known to have none of the partitions any more.
func Wiped(m snapshot.Machine, partitions map[string]string) bool {
	left, known := Unwiped(m, partitions)
	return known && len(left) == 0 && len(partitions) > 0
}

package gate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/disk"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// LockedToState returns the volumes that nothing is known to open without STATE. A key that the config has
// got since the volume was opened is not on the disk yet, and Talos shows only the kinds of those that are.
func LockedToState(m facts.Machine, keys map[string][]machineconfig.Key) (ids []string) {
	for _, id := range slices.Sorted(maps.Keys(keys)) {
		volume := m.Volumes[id]
		isSpare := func(key machineconfig.Key) bool {
			enrolled := slices.Contains(volume.Keys, key.Kind) && !slices.Contains(keys[id], machineconfig.Key{Kind: key.Kind, Locked: true})
			return !key.Locked && (enrolled || !volume.LockedToState)
		}
		if !slices.ContainsFunc(keys[id], isSpare) {
			ids = append(ids, id)
		}
	}
	return ids
}

// lockedData refuses to wipe the salt of a volume's keys, unless its disk is to be wiped as well.
func lockedData(t Target) finding.List {
	var lines []string
	for _, id := range t.Loss.Locked {
		if volume := t.Machine.Volumes[id]; volume.Location != "" && !t.losesDisk(cmp.Or(volume.Disk, volume.Location)) {
			lines = append(lines, describeVolume(id, volume))
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return finding.List{finding.LocalData.Errorf("every key that these encrypted volumes are known to have on their disks has lockToState, "+
		"so once STATE is wiped nothing can open them again:%s", indented(lines)).On(t.Name).
		Fixf("keep each key, add one of another kind without lockToState, and run talward apply %[1]s; "+
			"if the node's config has one already, talward reboot %[1]s.\n"+
			"If the data is not needed, pass --wipe-disk, or --accept %[2]s", t.Name, finding.LocalData)}
}

// Mounted returns those of the folders at which the machine has a volume mounted.
func Mounted(m facts.Machine, folders []string) []string {
	return slices.DeleteFunc(slices.Clone(folders), func(folder string) bool {
		for id, volume := range m.Volumes {
			if volume.Ready() && mountPoint(m.Volumes, id) == folder {
				return false
			}
		}
		return true
	})
}

// Unmount refuses a config that takes volumes from under what uses them. Talos keeps their data, and says nothing.
func Unmount(claims facts.Claims, longhorn facts.Longhorn, folders []string) finding.List {
	var users []string
	add := func(name, user string) {
		if isBelow(name, folders...) {
			users = append(users, user+" at "+name)
		}
	}
	for _, claim := range slices.Concat(claims.Volumes, claims.Unplaced) {
		if claim.Name != "" && !claim.Released && claims.Filled[claim.Path] != facts.No {
			add(claim.Path, "claim "+claim.Name)
		}
	}
	for _, host := range slices.Concat(claims.HostPaths, claims.ReadOnly) {
		add(host.Path, "pod "+host.Pod)
	}
	for _, volume := range longhorn.Volumes {
		for _, replica := range volume.Replicas {
			if replica.Node == claims.Node {
				add(replica.Path, "a replica of "+longhornName(volume))
			}
		}
	}
	if problem := cmp.Or(claims.Problem, longhorn.Problem); problem != "" {
		users = append(users, "perhaps more, which cannot be read: "+problem)
	}
	if len(users) == 0 {
		return nil
	}
	return finding.List{finding.LocalData.Errorf("the config no longer mounts %s. The data stays on the disk, but goes from under:%s",
		finding.FewOf(folders), indented(users)).
		Fixf("put the volume back in the file; this checkout may be older than the node's config. Or move what uses it first")}
}

// OnWipedDisk refuses to take workloads' volumes along with a system disk that is wiped whole.
func OnWipedDisk(m facts.Machine, wiped []facts.Disk) finding.List {
	var lines []string
	for id, volume := range m.Volumes {
		forWorkloads := strings.HasPrefix(id, "u-") || strings.HasPrefix(id, "r-") || strings.HasPrefix(id, "e-")
		if forWorkloads && volume.Location != "" && slices.ContainsFunc(wiped, func(d facts.Disk) bool { return d.Path == volume.Disk }) {
			lines = append(lines, describeVolume(id, volume))
		}
	}
	// The config may have dropped a volume, or never have had it.
	for _, d := range wiped {
		for _, v := range d.Contents {
			named := slices.ContainsFunc(slices.Collect(maps.Values(m.Volumes)), func(volume facts.Provisioned) bool {
				return volume.Location == v.Path
			})
			if v.Path != d.Path && !named && !disk.IsSystem(d, v) {
				title := cmp.Or(v.PartitionLabel, v.Label, "a partition")
				lines = append(lines, describeVolume(title, facts.Provisioned{Size: v.Size, Location: v.Path}))
			}
		}
	}
	if slices.Sort(lines); len(lines) == 0 {
		return nil
	}
	return finding.List{finding.LocalData.Errorf("these volumes are on a disk that is wiped whole:%s", indented(lines)).On(m.Name).
		Fixf("save their data with talosctl copy. Then, or if it is not needed, pass --accept %s", finding.LocalData)}
}

func describeVolume(id string, volume facts.Provisioned) string {
	return fmt.Sprintf("%s (%s on %s)", id, humanize.IBytes(volume.Size), volume.Location)
}

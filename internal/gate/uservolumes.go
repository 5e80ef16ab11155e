package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/snapshot"
)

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
	return finding.List{finding.LocalData.Errorf("every key of these encrypted volumes has lockToState, so once STATE is wiped nothing can open them again:%s", indented(lines)).On(t.Name).
		Fixf("give each a key without lockToState, and run talward apply %[1]s and talward reboot %[1]s, since Talos adds keys as it opens a volume.\n"+
			"If the data is not needed, pass --wipe-disk, or --accept %[2]s", t.Name, finding.LocalData)}
}

// Mounted returns those of the folders at which the machine has a volume mounted.
func Mounted(m snapshot.Machine, folders []string) []string {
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
func Unmount(claims snapshot.Claims, longhorn snapshot.Longhorn, folders []string) finding.List {
	var users []string
	add := func(name, user string) {
		if isBelow(name, folders...) {
			users = append(users, user+" at "+name)
		}
	}
	for _, claim := range claims.Volumes {
		if claim.Name != "" && !claim.Released {
			add(claim.Path, "claim "+claim.Name)
		}
	}
	for _, host := range claims.HostPaths {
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
	return finding.List{finding.LocalData.Errorf("the config no longer mounts %s. The data stays on the disk, but goes from under:%s", few(folders), indented(users)).
		Fixf("put the volume back in the file; this checkout may be older than the node's config. Or move what uses it first")}
}

// OnWipedDisk refuses to take workloads' volumes along with a system disk that is wiped whole.
func OnWipedDisk(m snapshot.Machine, wiped []snapshot.Disk) finding.List {
	var lines []string
	for id, volume := range m.Volumes {
		forWorkloads := strings.HasPrefix(id, "u-") || strings.HasPrefix(id, "r-") || strings.HasPrefix(id, "e-")
		if forWorkloads && volume.Location != "" && slices.ContainsFunc(wiped, func(d snapshot.Disk) bool { return d.Path == volume.Disk }) {
			lines = append(lines, describeVolume(id, volume))
		}
	}
	if slices.Sort(lines); len(lines) == 0 {
		return nil
	}
	return finding.List{finding.LocalData.Errorf("these volumes are on a disk that is wiped whole:%s", indented(lines)).On(m.Name).
		Fixf("save their data with talosctl copy. Then, or if it is not needed, pass --accept %s", finding.LocalData)}
}

func describeVolume(id string, volume snapshot.Provisioned) string {
	return fmt.Sprintf("%s (%s on %s)", id, humanize.IBytes(volume.Size), volume.Location)
}

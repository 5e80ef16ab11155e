package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
)

const (
	foldersShown = 5
	// deepest keeps a list from naming the insides of some program's data.
	deepest = 5
)

func (e *exam) volumes(p *patient) {
	for _, id := range slices.Sorted(maps.Keys(p.Volumes)) {
		v := p.Volumes[id]
		// A folder waits for the volume that it is in.
		if parent, known := p.Volumes[v.Parent]; v.Ready() || known && !parent.Ready() {
			continue
		}
		f := finding.VolumeNotReady.Errorf("volume %s is %s", id, v.Phase).
			Fixf("check that the disk it selects is there and has room: %s get disks", p.talosctl())
		if v.Problem != "" {
			f.Message += ": " + e.quote(v.Problem)
		}
		switch {
		case v.Phase != "failed" && v.Problem == "" && e.justBooted(p):
		case slices.Contains([]string{"STATE", "EPHEMERAL", "ETCD", "CRI", "KUBELET", "LOG"}, id):
			e.cause(p, f)
		case v.Phase == "missing" && v.Problem == "" && strings.HasPrefix(id, "IMAGECACHE"):
			// Talos looks for an image cache in several places, and needs it in none.
		default:
			e.report(p, f)
		}
	}
}

func (e *exam) disks(p *patient) {
	pressure := p.conditions.DiskPressure
	placed := false
	for _, fs := range p.Filesystems {
		user := fs.IsUserVolume()
		if !fs.Short() {
			continue
		}
		f := finding.DiskPressure.Warnf("%s is %d%% full, with %s of %s left",
			fs.Path, fs.Used(), humanize.IBytes(fs.Available), humanize.IBytes(fs.Size))
		watched := !user && fs.Path != "/var/lib/etcd"
		if pressure && watched {
			f.Message, placed = f.Message+", and the kubelet is evicting pods", true
		}
		if pressure && watched || !user && fs.Full() {
			f.Severity = finding.Error
		}
		list, claimed := e.largest(p, fs)
		f.Message += list
		switch {
		case user:
			f.Fix = "delete data from it, or grow its disk; a repair leaves this volume as it is"
		case claimed:
			f.Fix = "delete what those claims can spare; or, at the cost of their data, " + e.wipe(p)
		case f.Severity == finding.Warning:
			f.Fix = "the kubelet deletes unused images at 85%; if it fills further, " + e.wipe(p)
		default:
			f.Fix = e.wipe(p)
		}
		// Only with no room left do programs fail for the lack of it.
		if e.report(p, f); !user && fs.Used() >= 95 {
			p.explained = true
		}
	}
	if pressure && !placed {
		e.report(p, finding.DiskPressure.Errorf("the kubelet reports disk pressure, though no volume is seen to be short of bytes\n"+
			"Inodes may have run out, or its thresholds are strict. It also keeps the condition for five minutes after space is freed.").
			Fixf("if it lasts, %s", e.wipe(p)))
	}
}

// wipe returns the way to an empty /var. Repair refuses to destroy the last copy of etcd.
func (e *exam) wipe(p *patient) string {
	switch {
	case !p.ControlPlane || len(e.voters()) > 1:
		return "talward repair " + p.Name
	case len(e.members) == 0 && len(e.planes) > 1:
		return "once etcd has quorum again, talward repair " + p.Name
	}
	return fmt.Sprintf("as it has the only copy of etcd, save that with talward etcd snapshot etcd.snapshot\n"+
		"then grow its disk and reboot it, or wipe it with talward etcd restore etcd.snapshot %s", p.Name)
}

// What Talos and the usual storage programs keep in /var.
var contents = map[string]string{
	"/var/lib/containerd":   "images and containers",
	"/var/lib/etcd":         "etcd",
	"/var/lib/kubelet/pods": "pods' emptyDir volumes",
	"/var/lib/rook":         "Rook",
	"/var/log/pods":         "pods' logs",
	"/var/log/audit":        "audit logs",
}

// largest lists where the space went, a line for each folder, and says whether a claim is among them.
func (e *exam) largest(p *patient, fs facts.Filesystem) (list string, claimed bool) {
	folders := leaves(fs, func(folder string) bool {
		// A folder that only holds claims has one too, but not for any name inside it.
		return contents[folder] != "" || gate.ClaimAt(p.Claims, folder+"/*") != ""
	})
	slices.SortStableFunc(folders, func(a, b facts.Folder) int { return cmp.Compare(b.Size, a.Size) })
	for _, folder := range folders[:min(len(folders), foldersShown)] {
		list += fmt.Sprintf("\n%8s  %s", humanize.IBytes(folder.Size), e.quote(folder.Path))
		if claim := gate.ClaimAt(p.Claims, folder.Path); claim != "" {
			list, claimed = list+" (claim "+claim+")", true
		} else if what := contents[folder.Path]; what != "" {
			list += " (" + what + ")"
		}
	}
	if len(folders) > 0 && p.Claims.Problem != "" {
		list += "\nWhich of these are volume claims is unknown: " + e.quote(p.Claims.Problem)
	}
	if fs.Partial {
		list += fmt.Sprintf("\nThe search for large folders did not finish; %s usage --humanize --depth 3 %s does it in full.",
			p.talosctl(), fs.Path)
	}
	return list, claimed
}

// leaves returns the folders that say most about where the space went. It goes down
// until a folder is known, or is mostly made of small things.
func leaves(fs facts.Filesystem, known func(string) bool) (found []facts.Folder) {
	children, listed := map[string][]facts.Folder{}, map[string]bool{}
	for _, folder := range fs.Folders {
		if folder.Path != fs.Path && folder.Size >= fs.Size/100 && strings.HasPrefix(folder.Path, fs.Path+"/") {
			children[path.Dir(folder.Path)], listed[folder.Path] = append(children[path.Dir(folder.Path)], folder), true
		}
	}
	var descend func(facts.Folder)
	descend = func(folder facts.Folder) {
		var inside uint64
		for _, child := range children[folder.Path] {
			inside += child.Size
		}
		if known(folder.Path) || inside < folder.Size/2 || strings.Count(folder.Path, "/") >= deepest {
			found = append(found, folder)
			return
		}
		for _, child := range children[folder.Path] {
			descend(child)
		}
	}
	// A walk that was cut short has folders whose parents never came.
	for _, parent := range slices.Sorted(maps.Keys(children)) {
		if !listed[parent] {
			for _, folder := range children[parent] {
				descend(folder)
			}
		}
	}
	return found
}

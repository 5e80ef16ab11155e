package gate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/model/facts"
)

// plumbing are the folders that pods fill again by themselves, or that another gate answers for.
var plumbing = []string{
	"/dev", "/sys", "/proc", "/run", "/var/run", "/tmp", "/etc", "/lib", "/usr", "/system", "/boot", "/opt/cni", "/var/log",
	"/var/lib/kubelet", "/var/lib/containerd", "/var/lib/cni", "/var/lib/calico", "/var/lib/cilium", "/var/lib/iscsi",
	"/var/lib/rook", "/var/lib/longhorn",
}

// isPlumbing also covers the likes of / and /var, which agents mount to look around.
func isPlumbing(name string) bool { return isBelow(name, plumbing...) || holdsPlumbing(name) }

func holdsPlumbing(name string) bool {
	return slices.ContainsFunc(plumbing, func(folder string) bool { return isBelow(folder, name) })
}

// isVolumesOwn reports whether the files at a PersistentVolume's path are its own. A volume is
// declared to be data, so only what the system itself fills is exempt.
func isVolumesOwn(name string) bool {
	writable := isBelow(name, "/var") && !isInMemory(name) && !isBelow(name, "/var/log/pods", "/var/log/containers", "/var/log/audit")
	return !isPlumbing(name) || writable && !holdsPlumbing(name)
}

// isData reports whether a pod's hostPath may hold what no claim stands for. Provisioners mount the parent of their claims.
func isData(claims facts.Claims, name string) bool {
	return !isPlumbing(name) && ClaimAt(claims, name) == ""
}

// doubtful returns the folders that have data on any node where a pod of theirs has once run, each with its owner.
func doubtful(claims facts.Claims) (folders []facts.HostPath) {
	add := func(folder facts.HostPath) {
		if i := slices.IndexFunc(folders, func(known facts.HostPath) bool { return known.Path == folder.Path }); i < 0 {
			folders = append(folders, folder)
		} else if folders[i].Elsewhere {
			folders[i] = folder
		}
	}
	for _, claim := range claims.Doubtful() {
		if owner := "claim " + claim.Name; isVolumesOwn(claim.Path) {
			if claim.Name == "" {
				owner = "volume " + claim.Volume
			}
			add(facts.HostPath{Pod: owner, Path: claim.Path})
		}
	}
	for _, host := range claims.Wandering {
		if isData(claims, host.Path) {
			add(host)
		}
	}
	return folders
}

// hostPathData goes by what the machine shows. One that is dead shows nothing, and is not wiped either.
func hostPathData(claims facts.Claims, t Target) (findings finding.List) {
	var lost, ways, unseen, named []string
	for _, folder := range doubtful(claims) {
		line := folder.Path + " (" + folder.Pod + ")"
		switch filled := claims.Filled[folder.Path]; {
		case filled == facts.No || !t.losesPath(folder.Path):
			continue
		case filled == facts.Yes:
			lost = append(lost, line+t.fate(folder.Path))
		case t.Machine.Access == facts.Configured:
			lost = append(lost, line+", which Talos does not list")
		case folder.Elsewhere:
			continue
		default:
			unseen, named = append(unseen, line), append(named, folder.Path)
			continue
		}
		named = append(named, folder.Path)
		archive := strings.ReplaceAll(folder.Path[1:], "/", "-") + ".tar.gz"
		ways = append(ways, fmt.Sprintf("talosctl --nodes %s copy %s - > %s", t.Machine.Address, shell.Word(folder.Path), shell.Word(archive)))
	}
	if len(lost) > 0 {
		findings.Add(finding.LocalData.Errorf("the node has data in hostPath volumes, which their pods do not take with them:%s", indented(lost)).
			Fixf("stop what writes there, and save the data:%s\nThen, or if it is not needed, pass --accept %s", indented(ways), finding.LocalData))
	}
	if len(unseen) > 0 {
		f := finding.HostPathData.Warnf("the machine does not show whether pods have left data in these hostPath volumes:%s", indented(unseen)).
			Fixf("keep its disks until you know that the data is elsewhere")
		if t.Loss.Destroyed {
			f = finding.LocalData.Errorf("the hook afterRemove may destroy the disks, and %s", f.Message).
				Fixf("save the disks, or make sure that the data is elsewhere. Then pass --accept %s", finding.LocalData)
		}
		findings.Add(f)
	}
	return append(findings, unclaimedData(claims, t, named)...)
}

// unclaimedData notes what else is lost, beside the folders that are named already.
func unclaimedData(claims facts.Claims, t Target, named []string) (findings finding.List) {
	var lost, kept []string
	add := func(folder, owner string) {
		switch line := folder + " (" + owner + ")"; {
		case slices.Contains(named, folder):
		case t.destroysPath(folder):
			lost = append(lost, line)
		case t.losesPath(folder):
			kept = append(kept, line)
		}
		named = append(named, folder)
	}
	for _, host := range claims.HostPaths {
		if isData(claims, host.Path) && claims.Filled[host.Path] != facts.No {
			add(host.Path, "pod "+host.Pod)
		}
	}
	for _, claim := range claims.Volumes {
		if claim.Name == "" && claim.Path != "" && (claims.Filled[claim.Path] != facts.No || isBelow(claim.Path, "/dev")) {
			add(claim.Path, "volume "+claim.Volume)
		}
	}
	if len(lost) > 0 {
		findings.Add(finding.HostPathData.Notef("these belong to no claim, and are lost: %s", finding.FewOf(lost)).
			Fixf("save any that is more than a cache with talosctl copy"))
	}
	if len(kept) > 0 {
		findings.Add(finding.HostPathData.Notef("these belong to no claim, and stay on the machine's disks, which leave the cluster unwiped: %s",
			finding.FewOf(kept)))
	}
	return findings
}

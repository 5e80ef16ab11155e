package gate

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/model/facts"
)

// The short name of lost data is its claim's, or one of these and its volume's.
// Journals keep such names.
const (
	releasedPrefix = "pv:"
	longhornPrefix = "longhorn:"
)

// onOwnDisks are the CSI drivers that keep their volumes outside Talos's.
var onOwnDisks = []string{
	"topolvm.io", "topolvm.cybozu.com", "local.csi.openebs.io", "zfs.csi.openebs.io", "directpv-min-io", "linstor.csi.linbit.com",
}

// LocalData refuses to destroy the only copy of a claim's data, and returns the
// short names of such claims for EmptiedClaims. Ask before the drain: only its pod
// shows that a hostPath volume without an affinity has its newest data on this node.
func LocalData(seen *facts.Cluster, t Target) (findings finding.List, claims []string) {
	if !t.Loss.Wipes() {
		return nil, nil
	}
	findings = lockedData(t)
	if problem := claimsProblem(seen, t); problem != "" {
		return append(findings, claimsUnknown(t, problem)), nil
	}

	var lines, ways []string
	for _, claim := range seen.Claims.Volumes {
		if claim.Name != "" && t.losesClaim(claim) && !t.leavesWithOSD(seen.Ceph, claim) {
			claims, lines = append(claims, shortName(claim)), append(lines, describeLoss(claim)+t.fate(claim.Path))
			ways = append(ways, saveClaim(claim, t))
		}
	}
	for _, volume := range seen.Longhorn.Volumes {
		if replica, isLast := lastReplica(seen.Longhorn, volume, t); isLast {
			claims = append(claims, longhornPrefix+cmp.Or(volume.Claim, volume.Name))
			lines = append(lines, describeReplica(volume, replica)+t.fate(replica.Path))
			ways = append(ways, evictReplicas(volume.Namespace, t))
		}
	}
	if problem := seen.Longhorn.Problem; problem != "" && len(claims) == 0 {
		findings.Add(claimsUnknown(t, problem))
	} else if problem != "" {
		lines = append(lines, "perhaps Longhorn volumes too, which cannot be read: "+problem)
	}
	if len(claims) > 0 {
		loses := "the wipe destroys"
		if t.Loss.Leaves {
			loses = "with " + t.Name + " the cluster loses"
		}
		findings.Add(finding.LocalData.Errorf("%s the only copy of:%s", loses, indented(lines)).
			Fixf("stop what writes there, and save or move the data:%s\nThen, or if it is not needed, pass --accept %s",
				indented(slices.Compact(ways)), finding.LocalData))
	}
	findings.Add(hostPathData(seen.Claims, t)...)
	return findings.On(t.Name), claims
}

func claimsProblem(seen *facts.Cluster, t Target) string {
	switch {
	case !seen.Kubernetes.Reachable:
		return "Kubernetes does not answer (" + seen.Kubernetes.Problem + ")"
	case seen.Claims.Problem == "" && seen.Claims.Node != t.kubernetesName():
		return "they were not read"
	}
	return seen.Claims.Problem
}

func claimsUnknown(t Target, problem string) finding.Finding {
	return finding.LocalData.Errorf("which volume claims have their only copy on %s is not known: %s", t.Name, problem).On(t.Name).
		Fixf("try again once Kubernetes answers. If the node holds nothing that you need, pass --accept %s", finding.LocalData)
}

func (t Target) kubernetesName() string { return cmp.Or(t.NodeName, t.Name) }

func (t Target) losesClaim(claim facts.Claim) bool {
	if claim.Path != "" {
		return t.losesPath(claim.Path)
	}
	return t.Loss.Leaves || len(t.Loss.Disks) > 0 || !slices.Contains(onOwnDisks, claim.Provisioner)
}

// leavesWithOSD reports whether a claim is that of an OSD which leaves with the node. Ceph's
// gate counts the other copies then, and the disk may come back in the next machine.
func (t Target) leavesWithOSD(ceph facts.Ceph, claim facts.Claim) bool {
	return t.Loss.Leaves && !claim.Released && slices.ContainsFunc(ceph.Clusters, func(c facts.CephCluster) bool {
		return len(c.Pools) > 0 && slices.ContainsFunc(c.OSDs, func(osd facts.CephDaemon) bool {
			return osd.Claim == claim.Name && osd.Node == t.kubernetesName() && !osd.Portable
		})
	})
}

func shortName(claim facts.Claim) string {
	if claim.Released {
		// Another claim may have the name by now.
		return releasedPrefix + claim.Volume
	}
	return claim.Name
}

func describeLoss(claim facts.Claim) string {
	place := "at " + claim.Path
	if claim.Path == "" {
		place = "in a place that its driver does not show"
	}
	details := fmt.Sprintf("%s %s, %s", humanize.IBytes(claim.Size), place, cmp.Or(claim.Provisioner, "made by hand"))
	if claim.Released {
		details += ", released and kept as volume " + claim.Volume
	}
	return claim.Name + " (" + details + ")"
}

func describeReplica(volume facts.LonghornVolume, last facts.Replica) string {
	return fmt.Sprintf("%s (%s at %s, the last Longhorn replica, last backup: %s)",
		longhornName(volume), humanize.IBytes(volume.Size), last.Path, cmp.Or(volume.LastBackup, "never"))
}

// fate follows the name of a path that leaves the cluster with its machine, and is not wiped.
func (t Target) fate(name string) string {
	if name == "" || isInMemory(path.Clean(name)) || t.destroysPath(name) {
		return ""
	}
	return ", which is not wiped and stays on the machine's disk"
}

func saveClaim(claim facts.Claim, t Target) string {
	if claim.Path == "" || isBelow(claim.Path, "/dev") || t.Machine.Access != facts.Configured {
		return "restore " + claim.Name + " from a backup, or copy it, into a claim on another node"
	}
	// This needs neither a kubelet nor room on the node.
	return fmt.Sprintf("talosctl --nodes %s copy %s - > %s", t.Machine.Address, shell.Word(claim.Path), shell.Word(claim.Volume+".tar.gz"))
}

// ClaimAt returns the claim that a path of the node is in, as namespace/name. For
// a folder that holds claims it lists them, and for any other it returns nothing.
func ClaimAt(claims facts.Claims, name string) string {
	const shown = 3
	name = path.Clean(name)
	// What is written to Talos's overlay on /opt is kept here.
	if rest, found := strings.CutPrefix(name+"/", "/var/system/overlays/opt-diff/"); found {
		name = path.Join("/opt", rest)
	}
	var holder facts.Claim
	var inside []string
	for _, claim := range claims.Volumes {
		switch {
		case claim.Name == "" || claim.Path == "":
		case isBelow(name, claim.Path):
			if len(claim.Path) > len(holder.Path) {
				holder = claim
			}
		case isBelow(claim.Path, name):
			inside = append(inside, claim.Name)
		}
	}
	few := finding.Few{Items: inside, Separator: ", ", Shown: shown}
	if holder.Name == "" && few.IsCut() {
		return few.String() + ", which kubectl get pv lists"
	}
	return cmp.Or(holder.Name, few.Whole())
}

// EmptiedClaims says what to do about the claims that LocalData named, once their
// data is gone. leaves says that the Node was deleted.
func EmptiedClaims(node string, claims []string, leaves bool) finding.Finding {
	var names, steps []string
	for _, claim := range claims {
		if volume, released := strings.CutPrefix(claim, releasedPrefix); released {
			names, steps = append(names, "released volume "+volume), append(steps, "kubectl delete pv "+shell.Operand(volume))
			continue
		}
		claim, inLonghorn := strings.CutPrefix(claim, longhornPrefix)
		namespace, name, isClaim := strings.Cut(claim, "/")
		if !isClaim {
			names, steps = append(names, "Longhorn volume "+claim), append(steps, "delete "+claim+" in Longhorn, and restore its backup")
			continue
		}
		step := shell.Command("kubectl", "--namespace", namespace, "delete", "pvc", name, "--wait=false")
		if inLonghorn {
			step += "  # or restore its Longhorn backup under the same name"
		}
		names, steps = append(names, claim), append(steps, step)
	}
	state, effect := "are now empty", "a pod either fails to mount one or starts on an empty folder"
	if leaves {
		state = "are without their data, which left with the node"
		effect = "a pod stays Pending, or starts without its data on a node of the same name"
	}
	return finding.ClaimsEmptied.Warnf("these claims %s: %s. Their volumes stay Bound, so %s", state, strings.Join(names, ", "), effect).
		On(node).
		Fixf("delete each claim and then its pods, so that it can be made anew, and restore its data:%s", indented(steps))
}

// indented puts each item on a line of its own.
func indented(items []string) string { return "\n  " + strings.Join(items, "\n  ") }

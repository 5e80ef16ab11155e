package gate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/model/facts"
)

// Longhorn refuses to take a node down while a volume in use depends on it more
// than it should. Detached volumes matter only to LocalData.
func Longhorn(seen *facts.Cluster, t Target) (findings finding.List) {
	longhorn, node := seen.Longhorn, t.kubernetesName()
	if longhorn.Problem != "" {
		return longhornUnread(longhorn, t)
	}
	going := append([]string{node}, t.Beside...)
	var lacking shortVolumes
	var single []string
	for _, volume := range longhorn.Volumes {
		if !volume.Attached || replicasOn(volume, node) == 0 {
			continue
		}
		healthy, left := len(servingNodes(longhorn, volume)), len(servingNodes(longhorn, volume, going...))
		switch {
		case left == 0 && (volume.Wanted == 1 || len(longhorn.Nodes) == 1):
			single = append(single, longhornName(volume))
		case left == 0:
			lacking.add(volume, "would have no healthy replica without %s", strings.Join(going, " and "))
		case t.Down && !hasReplicas(longhorn, volume, going...):
			lacking.add(volume, "has %d of %d replicas healthy on the other nodes", left, volume.Wanted-replicasOn(volume, going...))
		case !t.Down && !isWhole(longhorn, volume):
			lacking.add(volume, "is %s, with %d of %d replicas healthy", cmp.Or(volume.Robustness, "unknown"), healthy, volume.Wanted)
		}
	}
	findings.Add(lacking.report("Longhorn cannot spare " + t.Name)...)
	if len(single) > 0 {
		findings.Add(finding.LonghornOneReplica.Warnf("these Longhorn volumes have their only replica on %s, "+
			"and are unavailable while it is down: %s", t.Name, strings.Join(single, ", ")).
			Fixf("give them a replica on another node. " +
				"Longhorn's node-drain-policy may hold up the drain until then, unless it is allow-if-replica-is-stopped"))
	}
	for _, d := range longhorn.Nodes[node].Disks {
		if t.losesPath(d.Path) && (!t.Loss.Leaves || t.Loss.Returns) {
			findings.Add(finding.LonghornDiskChanged.Warnf("Longhorn's disk at %s loses its UUID, "+
				"and Longhorn will not rebuild there by itself", d.Path).
				Fixf("wait until the node is back, and %s", addDiskAgain(longhorn, node, d)))
		}
	}
	return findings.On(t.Name)
}

// LonghornRecovered returns nothing once the volumes that the target's absence
// can have degraded are healthy again.
func LonghornRecovered(seen *facts.Cluster, t Target) finding.List {
	longhorn, node := seen.Longhorn, t.kubernetesName()
	if longhorn.Problem != "" {
		return longhornUnread(longhorn, t)
	}
	gone := t.Loss.Leaves && !t.Loss.Returns
	// A node without a disk had no replica to drop, unless the disk went with a wipe.
	stores := len(longhorn.Nodes[node].Disks) > 0 || t.Loss.Wipes()
	var lacking shortVolumes
	for _, volume := range longhorn.Volumes {
		// Longhorn may have dropped the target's replica, and be making another.
		rebuilds := len(volume.Replicas) < volume.Wanted ||
			slices.ContainsFunc(volume.Replicas, func(r facts.Replica) bool { return !r.Healthy && !r.Failed })
		if !volume.Attached || replicasOn(volume, node) == 0 && (!stores || !rebuilds) {
			continue
		}
		// No wait brings back a volume whose loss was accepted.
		if _, isLast := lastReplica(longhorn, volume, t); isLast && (volume.Robustness == "faulted" || volume.Wanted == 1) {
			continue
		}
		recovered := isWhole(longhorn, volume) ||
			gone && coversNodes(longhorn, volume, node) ||
			replicasOn(volume, t.Beside...) > 0 && hasReplicas(longhorn, volume, t.Beside...)
		if !recovered {
			lacking.add(volume, "has %d of %d replicas healthy", len(servingNodes(longhorn, volume)), volume.Wanted)
		}
	}
	if len(lacking.lines) == 0 {
		return nil
	}
	var findings finding.List
	for _, d := range longhorn.Nodes[node].Disks {
		switch {
		case !d.Changed || gone:
		case t.losesPath(d.Path):
			findings.Add(finding.LonghornDiskChanged.Errorf("Longhorn does not rebuild on its wiped disk at %s, whose UUID is no longer %s",
				d.Path, d.UUID).
				Fixf("%s", addDiskAgain(longhorn, node, d)))
		default:
			// The replicas are most likely intact, so nothing must be deleted.
			findings.Add(finding.LonghornDiskChanged.Errorf("Longhorn does not recognise its disk at %s, which this operation did not wipe", d.Path).
				Fixf("see whether it is mounted: talosctl --nodes %s get mountstatus", t.Machine.Address))
		}
	}
	findings.Add(lacking.report("Longhorn has not recovered")...)
	return findings.On(t.Name)
}

func longhornUnread(longhorn facts.Longhorn, t Target) finding.List {
	return finding.List{finding.LonghornUnhealthy.Errorf("whether Longhorn has volumes on %s is not known: %s", t.Name, longhorn.Problem).
		On(t.Name).
		Fixf("try again once Kubernetes answers. If the cluster has no Longhorn, pass --accept %s", finding.LonghornUnhealthy)}
}

// shortVolumes gathers the volumes that lack replicas into one finding.
type shortVolumes struct {
	namespace string
	lines     []string
}

func (s *shortVolumes) add(volume facts.LonghornVolume, format string, args ...any) {
	s.namespace, s.lines = volume.Namespace, append(s.lines, longhornName(volume)+" "+fmt.Sprintf(format, args...))
}

func (s *shortVolumes) report(lead string) finding.List {
	if len(s.lines) == 0 {
		return nil
	}
	return finding.List{finding.LonghornUnhealthy.Errorf("%s:%s", lead, indented(s.lines)).
		Fixf("wait for the rebuild. If none runs, look for failed and unscheduled replicas: kubectl --namespace %s get replicas.longhorn.io",
			shell.Word(s.namespace))}
}

func longhornName(volume facts.LonghornVolume) string {
	return cmp.Or(volume.Claim, "volume "+volume.Name)
}

func replicasOn(volume facts.LonghornVolume, nodes ...string) (count int) {
	for _, replica := range volume.Replicas {
		if slices.Contains(nodes, replica.Node) {
			count++
		}
	}
	return count
}

// serves does not take a replica's word alone: that of a detached volume stays
// healthy on a node that is dead, or whose disk was wiped.
func serves(longhorn facts.Longhorn, replica facts.Replica) bool {
	node := longhorn.Nodes[replica.Node]
	return replica.Healthy && node.Ready &&
		slices.ContainsFunc(node.Disks, func(d facts.LonghornDisk) bool { return d.Ready && d.UUID == replica.DiskUUID })
}

// servingNodes returns the node of each healthy replica, but for some nodes.
func servingNodes(longhorn facts.Longhorn, volume facts.LonghornVolume, without ...string) (nodes []string) {
	for _, replica := range volume.Replicas {
		if serves(longhorn, replica) && !slices.Contains(without, replica.Node) {
			nodes = append(nodes, replica.Node)
		}
	}
	return nodes
}

// isWhole counts the replicas too, as robustness lags behind a reboot.
func isWhole(longhorn facts.Longhorn, volume facts.LonghornVolume) bool {
	if len(servingNodes(longhorn, volume)) < volume.Wanted {
		return coversNodes(longhorn, volume)
	}
	return volume.Robustness == "healthy"
}

// hasReplicas reports whether the volume lacks no replica but those on some nodes.
func hasReplicas(longhorn facts.Longhorn, volume facts.LonghornVolume, without ...string) bool {
	return len(servingNodes(longhorn, volume, without...)) >= max(1, volume.Wanted-replicasOn(volume, without...)) ||
		coversNodes(longhorn, volume, without...)
}

// coversNodes reports whether every other node with a disk has a healthy replica.
// A volume that wants more than that stays degraded, so waiting would not end.
func coversNodes(longhorn facts.Longhorn, volume facts.LonghornVolume, without ...string) bool {
	serving := servingNodes(longhorn, volume, without...)
	for name, node := range longhorn.Nodes {
		if len(node.Disks) > 0 && !slices.Contains(without, name) && !slices.Contains(serving, name) {
			return false
		}
	}
	return len(serving) > 0
}

// lastReplica returns a replica that the target loses, if no healthy one remains.
// A failed one counts, as Longhorn salvages a faulted volume from those.
func lastReplica(longhorn facts.Longhorn, volume facts.LonghornVolume, t Target) (last facts.Replica, found bool) {
	for _, replica := range volume.Replicas {
		lost := replica.Node == t.kubernetesName() && t.losesPath(replica.Path)
		if lost && replica.Written {
			last, found = replica, true
		} else if !lost && serves(longhorn, replica) && !slices.Contains(t.Beside, replica.Node) {
			return facts.Replica{}, false
		}
	}
	return last, found
}

func patchLonghornNode(namespace, node, spec string) string {
	return shell.Command("kubectl", "--namespace", namespace, "patch", "nodes.longhorn.io", node,
		"--type", "merge", "--patch", `{"spec":`+spec+`}`)
}

func evictReplicas(namespace string, t Target) string {
	return patchLonghornNode(namespace, t.kubernetesName(), `{"allowScheduling":false,"evictionRequested":true}`) +
		"  # moves the replicas; undo it afterwards"
}

// addDiskAgain makes Longhorn forget a disk's UUID. Its webhook lets a disk go only
// when that is unschedulable and has no replicas, and never a volume's last replica.
func addDiskAgain(longhorn facts.Longhorn, node string, d facts.LonghornDisk) string {
	namespace := longhorn.Nodes[node].Namespace
	name, _ := json.Marshal(d.Name)
	set := func(value string) string {
		return patchLonghornNode(namespace, node, fmt.Sprintf(`{"disks":{%s:%s}}`, name, value))
	}
	return "delete any volume whose last replica was there. Then remove the disk and add it again, " +
		"repeating a step that Longhorn refuses while it syncs:" + indented([]string{
		set(`{"allowScheduling":false}`),
		fmt.Sprintf("kubectl --namespace %s delete replicas.longhorn.io --selector %s",
			shell.Word(namespace), shell.Word("longhornnode="+node+",longhorndiskuuid="+d.UUID)),
		set("null"),
		set(d.Spec),
	})
}

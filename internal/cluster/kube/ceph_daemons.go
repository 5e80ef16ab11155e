package kube

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/talward/talward/internal/model/facts"
)

const osdLocationLabel = "topology-location-"

// mons goes by Rook's list of endpoints as well as by Deployments: a mon counts
// towards the majority whether or not anything runs it.
func (r *rookObjects) mons(cluster cephCluster, endpoints map[string]string) ([]facts.CephDaemon, error) {
	var mapping struct {
		Node map[string]struct{ Name, Hostname string }
	}
	if err := json.Unmarshal([]byte(cmp.Or(endpoints["mapping"], "{}")), &mapping); err != nil {
		return nil, fmt.Errorf("the mapping in ConfigMap %s/rook-ceph-mon-endpoints: %w", cluster.Metadata.Namespace, err)
	}
	var mons []facts.CephDaemon
	for _, deployment := range r.deploymentsOf(cluster.Metadata.Namespace, "rook-ceph-mon") {
		mons = append(mons, r.daemon(deployment, "mon"))
	}
	for endpoint := range strings.SplitSeq(endpoints["data"], ",") {
		id, _, ok := strings.Cut(endpoint, "=")
		if !ok || slices.ContainsFunc(mons, func(mon facts.CephDaemon) bool { return mon.ID == id }) {
			continue
		}
		if slices.Contains(cluster.Spec.Mon.ExternalMonIDs, id) {
			mons = append(mons, facts.CephDaemon{ID: id, Ready: true, Portable: true})
		} else {
			mons = append(mons, facts.CephDaemon{ID: id, Problem: "it has no Deployment"})
		}
	}
	for i := range mons {
		mon, place := &mons[i], mapping.Node[mons[i].ID]
		mon.Node = cmp.Or(mon.Node, place.Name, r.nodeLabelled(place.Hostname))
		// A floating mon's store is mirrored between nodes.
		mon.Portable = mon.Portable || mon.ID == cluster.Spec.Mon.FloatingMon.Name
		if !mon.OnClaim {
			mon.Path = cmp.Or(cluster.Spec.DataDirHostPath, "/var/lib/rook")
		}
		if mon.Ready && slices.Contains(strings.Split(endpoints["outOfQuorum"], ","), mon.ID) {
			mon.Ready, mon.Problem = false, "it is out of quorum"
		}
	}
	slices.SortFunc(mons, byDaemonID)
	return mons, nil
}

func (r *rookObjects) osds(namespace string) []facts.CephDaemon {
	var osds []facts.CephDaemon
	for _, deployment := range r.deploymentsOf(namespace, "rook-ceph-osd") {
		osd := r.daemon(deployment, "ceph-osd-id")
		osd.Class, osd.Location = deployment.Labels["device-class"], map[string]string{}
		osd.Portable = osd.Portable && deployment.Labels["portable"] == "true"
		for key, bucket := range deployment.Labels {
			if kind, ok := strings.CutPrefix(key, osdLocationLabel); ok {
				osd.Location[kind] = bucket
			}
		}
		if !osd.OnClaim {
			osd.Path = podVariable(deployment.Spec.Template.Spec, "ROOK_BLOCK_PATH")
		} else {
			osd.Claim = namespace + "/" + daemonClaim(deployment)
		}
		osds = append(osds, osd)
	}
	slices.SortFunc(osds, byDaemonID)
	return osds
}

// byDaemonID puts 9 before 10, and z before aa.
func byDaemonID(a, b facts.CephDaemon) int {
	return cmp.Or(cmp.Compare(len(a.ID), len(b.ID)), cmp.Compare(a.ID, b.ID))
}

func (r *rookObjects) deploymentsOf(namespace, app string) (found []*appsv1.Deployment) {
	for i := range r.deployments {
		if d := &r.deployments[i]; d.Namespace == namespace && d.Labels["app"] == app {
			found = append(found, d)
		}
	}
	return found
}

// daemon places a daemon by what pins it, since an evicted pod has no node.
func (r *rookObjects) daemon(deployment *appsv1.Deployment, idLabel string) facts.CephDaemon {
	id := deployment.Labels[idLabel]
	seen := bestPod(r.pods, func(pod *corev1.Pod) bool {
		return pod.Namespace == deployment.Namespace && pod.Labels[idLabel] == id && pod.Labels["app"] == deployment.Labels["app"]
	})
	seen.ID, seen.Deployment = id, deployment.Name
	pinned := deployment.Spec.Template.Spec.NodeSelector[corev1.LabelHostname]
	if claim := daemonClaim(deployment); claim != "" {
		volume := r.volumes[deployment.Namespace+"/"+claim].Spec
		if volume.Local != nil {
			seen.Path = volume.Local.Path
		} else if volume.HostPath != nil {
			seen.Path = volume.HostPath.Path
		}
		holder := soleHostname(volume.NodeAffinity)
		seen.OnClaim, seen.Portable = true, holder == "" && seen.Path == ""
		pinned = cmp.Or(pinned, holder)
	}
	seen.Node = cmp.Or(seen.Node, r.nodeLabelled(pinned))
	if replicas := deployment.Spec.Replicas; replicas != nil && *replicas == 0 {
		seen.Ready, seen.Problem = false, "its Deployment is scaled to 0"
	}
	return seen
}

// daemonClaim names the claim that has a daemon's data, or "".
func daemonClaim(deployment *appsv1.Deployment) string {
	if claim := deployment.Labels["ceph.rook.io/pvc"]; claim != "" {
		return claim
	}
	for _, volume := range deployment.Spec.Template.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			return volume.PersistentVolumeClaim.ClaimName
		}
	}
	return ""
}

// soleHostname returns the one node that a volume is tied to. Drivers of local
// storage each have a topology key of their own, which ends alike.
func soleHostname(affinity *corev1.VolumeNodeAffinity) string {
	if affinity == nil || affinity.Required == nil || len(affinity.Required.NodeSelectorTerms) != 1 {
		return ""
	}
	term := affinity.Required.NodeSelectorTerms[0]
	for _, match := range slices.Concat(term.MatchExpressions, term.MatchFields) {
		ofNode := strings.HasSuffix(match.Key, "name") || strings.HasSuffix(match.Key, "/node")
		if ofNode && match.Operator == corev1.NodeSelectorOpIn && len(match.Values) == 1 {
			return match.Values[0]
		}
	}
	return ""
}

// nodeLabelled returns the Node with a hostname label. One that is gone is taken
// to have had that name.
func (r *rookObjects) nodeLabelled(hostname string) string {
	for node, label := range r.hostnames {
		if label == hostname {
			return node
		}
	}
	return hostname
}

func (r *rookObjects) podsOf(namespace, app string) (found []facts.CephDaemon) {
	for i := range r.pods {
		if pod := &r.pods[i]; pod.Namespace == namespace && pod.Labels["app"] == app && !hasEnded(pod) {
			seen := describeDaemonPod(pod)
			seen.ID = pod.Labels["ceph_daemon_id"]
			found = append(found, seen)
		}
	}
	return found
}

func isRookOperator(pod *corev1.Pod) bool { return pod.Labels["app"] == "rook-ceph-operator" }

func (r *rookObjects) operator() facts.CephDaemon {
	seen := bestPod(r.pods, isRookOperator)
	if i := slices.IndexFunc(r.pods, func(pod corev1.Pod) bool { return isRookOperator(&pod) }); i >= 0 {
		seen.ID = r.pods[i].Namespace
	}
	return seen
}

// statusInterval is the operator's own setting, which beats every cluster's.
func (r *rookObjects) statusInterval() (time.Duration, bool) {
	for i := range r.pods {
		if isRookOperator(&r.pods[i]) {
			interval, err := time.ParseDuration(podVariable(r.pods[i].Spec, "ROOK_CEPH_STATUS_CHECK_INTERVAL"))
			return interval, err == nil && interval > 0
		}
	}
	return 0, false
}

// bestPod describes the matching pod that is ready, or else the newest. Evicted
// pods linger beside the one that took their place.
func bestPod(pods []corev1.Pod, matches func(*corev1.Pod) bool) facts.CephDaemon {
	best := facts.CephDaemon{Problem: "it has no pod"}
	var created time.Time
	for i := range pods {
		pod := &pods[i]
		if !matches(pod) {
			continue
		}
		if seen := describeDaemonPod(pod); seen.Ready {
			return seen
		} else if !pod.CreationTimestamp.Time.Before(created) {
			best, created = seen, pod.CreationTimestamp.Time
		}
	}
	return best
}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

func describeDaemonPod(pod *corev1.Pod) facts.CephDaemon {
	seen := facts.CephDaemon{Node: pod.Spec.NodeName, Since: pod.CreationTimestamp.Time}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			seen.Ready = condition.Status == corev1.ConditionTrue && pod.DeletionTimestamp == nil && !hasEnded(pod)
			if condition.LastTransitionTime.After(seen.Since) {
				seen.Since = condition.LastTransitionTime.Time
			}
		}
	}
	switch {
	case seen.Ready:
	case pod.DeletionTimestamp != nil:
		seen.Problem = "its pod is terminating"
	case pod.Spec.NodeName == "":
		seen.Problem, seen.Unscheduled = "its pod is not scheduled", true
	default:
		seen.Problem = "its pod is not ready"
		for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if waiting := container.State.Waiting; waiting != nil && waiting.Reason != "" {
				seen.Problem = "its container " + container.Name + " is in " + waiting.Reason
				break
			}
		}
	}
	return seen
}

func podVariable(pod corev1.PodSpec, name string) string {
	for _, container := range slices.Concat(pod.Containers, pod.InitContainers) {
		for _, variable := range container.Env {
			if variable.Name == name {
				return variable.Value
			}
		}
	}
	return ""
}

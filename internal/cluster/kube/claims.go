package kube

import (
	"cmp"
	"context"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/talward/talward/internal/model/facts"
)

const (
	provisionedBy = "pv.kubernetes.io/provisioned-by"
	localPathNode = "local.path.provisioner/selected-node"
	longhornCSI   = "driver.longhorn.io"
)

// ReadClaims returns the PersistentVolumes that live on a node's disks, and the
// hostPath volumes that its pods can write to. The Node need not exist.
func (c *Client) ReadClaims(ctx context.Context, nodeName string) facts.Claims {
	if nodeName == "" {
		return facts.Claims{Problem: "the name of its Node is not known"}
	}
	unread := func(err error) facts.Claims { return facts.Claims{Node: nodeName, Problem: Reason(err)} }
	node, err := c.CoreV1().Nodes().Get(ctx, nodeName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		node = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName, Labels: map[string]string{corev1.LabelHostname: nodeName}}}
	} else if err != nil {
		return unread(err)
	}
	volumes, err := c.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return unread(err)
	}
	onNode := fields.OneTermEqualSelector("spec.nodeName", nodeName).String()
	pods, err := c.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: onNode})
	if err != nil {
		return unread(err)
	}

	claims := facts.Claims{Node: nodeName}
	used := map[string]bool{}
	for i := range pods.Items {
		pod := &pods.Items[i]
		for _, volume := range pod.Spec.Volumes {
			if volume.PersistentVolumeClaim != nil {
				used[pod.Namespace+"/"+volume.PersistentVolumeClaim.ClaimName] = true
			}
		}
		claims.HostPaths = append(claims.HostPaths, hostPaths(pod.Namespace+"/"+pod.Name, pod.Spec)...)
		for _, volume := range pod.Spec.Volumes {
			if volume.HostPath != nil && (!isFolder(volume.HostPath) || !writesTo(pod.Spec, volume.Name)) {
				claims.ReadOnly = append(claims.ReadOnly, facts.HostPath{Pod: pod.Namespace + "/" + pod.Name, Path: path.Clean(volume.HostPath.Path)})
			}
		}
		if !belongsToNode(pod) && !isRooks(pod.Labels) {
			claims.Wandering = append(claims.Wandering, hostPaths("pod "+pod.Namespace+"/"+pod.Name, pod.Spec)...)
		}
	}
	for i := range volumes.Items {
		volume := &volumes.Items[i]
		if claim := describeClaim(volume); livesOn(volume, node, used[claim.Name]) {
			claims.Volumes = append(claims.Volumes, claim)
		} else if isUnplaced(volume) {
			claims.Unplaced = append(claims.Unplaced, claim)
		}
	}
	slices.SortStableFunc(claims.Volumes, func(a, b facts.Claim) int { return cmp.Compare(a.Name, b.Name) })
	return claims
}

// isRooks is for the daemons whose data Ceph's gate answers for, wherever dataDirHostPath is.
func isRooks(labels map[string]string) bool { return labels["rook_cluster"] != "" }

func hostPaths(owner string, pod corev1.PodSpec) (paths []facts.HostPath) {
	for _, volume := range pod.Volumes {
		if volume.HostPath != nil && isFolder(volume.HostPath) && writesTo(pod, volume.Name) {
			paths = append(paths, facts.HostPath{Pod: owner, Path: path.Clean(volume.HostPath.Path)})
		}
	}
	return paths
}

func describeClaim(volume *corev1.PersistentVolume) facts.Claim {
	claim := facts.Claim{
		Volume: volume.Name, Provisioner: volume.Annotations[provisionedBy],
		Size:     uint64(max(0, volume.Spec.Capacity.Storage().Value())),
		Released: volume.Status.Phase == corev1.VolumeReleased || volume.Status.Phase == corev1.VolumeFailed,
	}
	if ref := volume.Spec.ClaimRef; ref != nil {
		claim.Name = ref.Namespace + "/" + ref.Name
	}
	switch source := volume.Spec; {
	case source.Local != nil:
		claim.Path = path.Join("/", source.Local.Path)
	case source.HostPath != nil:
		claim.Path = path.Join("/", source.HostPath.Path)
	case source.CSI != nil:
		claim.Provisioner = source.CSI.Driver
	}
	return claim
}

// livesOn reports whether a volume's data is on the node. used says that a pod there has its claim.
func livesOn(volume *corev1.PersistentVolume, node *corev1.Node, used bool) bool {
	var required *corev1.NodeSelector
	if volume.Spec.NodeAffinity != nil {
		required = volume.Spec.NodeAffinity.Required
	}
	switch source := volume.Spec; {
	case source.CSI != nil:
		// A cloud's disk has an affinity too, but for a zone. Longhorn's replicas tell more.
		return source.CSI.Driver != longhornCSI && pinnedTo(required, node)
	case source.Local == nil && source.HostPath == nil:
		return false
	case required == nil:
		return used || volume.Annotations[localPathNode] == node.Name
	}
	matches, err := nodeaffinity.NewLazyErrorNodeSelector(required).Match(node)
	return matches || err != nil || pinnedTo(required, node)
}

// isUnplaced reports whether a volume's data is on whichever nodes its pods have run on.
func isUnplaced(volume *corev1.PersistentVolume) bool {
	affinity := volume.Spec.NodeAffinity
	return volume.Spec.HostPath != nil && (affinity == nil || affinity.Required == nil) && volume.Annotations[localPathNode] == ""
}

// pinnedTo reports whether every term names this node alone. It goes by the value
// whatever the label, as each driver has its own, and a deleted Node has none.
func pinnedTo(required *corev1.NodeSelector, node *corev1.Node) bool {
	if required == nil || len(required.NodeSelectorTerms) == 0 {
		return false
	}
	names := func(r corev1.NodeSelectorRequirement) bool {
		return r.Operator == corev1.NodeSelectorOpIn && len(r.Values) == 1 &&
			(r.Values[0] == node.Name || r.Values[0] == cmp.Or(node.Labels[corev1.LabelHostname], node.Name))
	}
	return !slices.ContainsFunc(required.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return !slices.ContainsFunc(slices.Concat(term.MatchExpressions, term.MatchFields), names)
	})
}

func isFolder(source *corev1.HostPathVolumeSource) bool {
	folderTypes := []corev1.HostPathType{corev1.HostPathUnset, corev1.HostPathDirectory, corev1.HostPathDirectoryOrCreate}
	return source.Type == nil || slices.Contains(folderTypes, *source.Type)
}

func writesTo(pod corev1.PodSpec, volume string) bool {
	return slices.ContainsFunc(slices.Concat(pod.InitContainers, pod.Containers), func(container corev1.Container) bool {
		return slices.ContainsFunc(container.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == volume && !mount.ReadOnly })
	})
}

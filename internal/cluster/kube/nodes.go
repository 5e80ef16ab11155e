package kube

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/model/facts"
)

// CordonAnnotation marks a cordon as talward's. It is written in the same
// update as the cordon, so no crash can leave one without the other.
const CordonAnnotation = "talward.dev/cordoned"

const fieldManager = "talward"

// Read returns the named Node, or with no name every Node, in one request.
func (c *Client) Read(ctx context.Context, name string) facts.Kubernetes {
	nodes, err := c.nodes(ctx, name)
	if err != nil {
		return facts.Kubernetes{Problem: Reason(err), Fault: faultOf(err)}
	}
	seen := facts.Kubernetes{Reachable: true, Nodes: make(map[string]facts.Node, len(nodes))}
	for i := range nodes {
		seen.Nodes[nodes[i].Name] = describe(&nodes[i])
	}
	return seen
}

// nodes gets a named Node, since a list waits for the API server's cache to catch up with etcd.
func (c *Client) nodes(ctx context.Context, name string) ([]corev1.Node, error) {
	if name == "" {
		list, err := c.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		return list.Items, nil
	}
	node, err := c.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return []corev1.Node{*node}, nil
}

func describe(node *corev1.Node) facts.Node {
	seen := facts.Node{
		Reason: "the kubelet has not reported yet",
		BootID: node.Status.NodeInfo.BootID, KubeletVersion: node.Status.NodeInfo.KubeletVersion,
		Cordoned: node.Spec.Unschedulable, OurCordon: IsOurCordon(node),
		SystemUUID: node.Status.NodeInfo.SystemUUID, UID: string(node.UID), Labels: node.Labels, Owned: ownedOn(node),
		HugePages: addHugePages(nil, node.Status.Capacity), Owner: ownerOf(node),
		TalosLabels: talosKeys(node, constants.AnnotationOwnedLabels), TalosTaints: talosKeys(node, constants.AnnotationOwnedTaints),
	}
	seen.ProviderID, seen.OSImage = node.Spec.ProviderID, node.Status.NodeInfo.OSImage
	seen.Schematic = node.Annotations[constants.K8sExtensionPrefix+"schematic"]
	for _, taint := range node.Spec.Taints {
		seen.Taints = append(seen.Taints, facts.Taint{Key: taint.Key, Value: taint.Value, Effect: string(taint.Effect)})
	}
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			seen.InternalIPs = append(seen.InternalIPs, address.Address)
		}
	}
	for _, condition := range node.Status.Conditions {
		if strings.HasSuffix(string(condition.Type), "Pressure") && condition.Status == corev1.ConditionTrue {
			seen.Pressures = append(seen.Pressures, string(condition.Type))
		}
		if condition.Type == corev1.NodeReady {
			seen.Ready, seen.Reason = condition.Status == corev1.ConditionTrue, condition.Message
			seen.Silent = condition.Status == corev1.ConditionUnknown
			// The kubelet puts several reasons in brackets.
			seen.LacksCNI = condition.Status == corev1.ConditionFalse &&
				strings.Contains(condition.Message, "NetworkPluginNotReady") && !strings.HasPrefix(condition.Message, "[")
		}
	}
	return seen
}

// ownerOf goes by the marks that each manager puts on its Nodes.
func ownerOf(node *corev1.Node) facts.Owner {
	if machine := node.Annotations["cluster.x-k8s.io/machine"]; machine != "" {
		return facts.Owner{Manager: facts.ClusterAPI, Namespace: node.Annotations["cluster.x-k8s.io/cluster-namespace"], Name: machine}
	}
	for _, owner := range node.OwnerReferences {
		if owner.Kind == "NodeClaim" && strings.HasPrefix(owner.APIVersion, "karpenter.sh/") {
			return facts.Owner{Manager: facts.Karpenter, Name: owner.Name}
		}
	}
	// Until Karpenter has registered a Node, only a taint says whose it is.
	unregistered := func(t corev1.Taint) bool { return t.Key == "karpenter.sh/unregistered" }
	if node.Labels[facts.NodePoolLabel] != "" || slices.ContainsFunc(node.Spec.Taints, unregistered) {
		return facts.Owner{Manager: facts.Karpenter}
	}
	for _, marks := range []map[string]string{node.Labels, node.Annotations} {
		for key := range marks {
			if strings.HasPrefix(key, "omni.sidero.dev/") {
				return facts.Owner{Manager: facts.Omni}
			}
		}
	}
	return facts.Owner{}
}

// IsOurCordon reports whether talward has cordoned a Node.
// It does not go by the annotation alone: that outlives an uncordon by hand,
// and someone may have cordoned the node again since.
func IsOurCordon(node *corev1.Node) bool {
	_, annotated := node.Annotations[CordonAnnotation]
	return annotated && node.Spec.Unschedulable && !slices.ContainsFunc(node.ManagedFields, func(owner metav1.ManagedFieldsEntry) bool {
		return owner.Manager != fieldManager && owner.FieldsV1 != nil && bytes.Contains(owner.FieldsV1.GetRawBytes(), []byte(`"f:unschedulable"`))
	})
}

// Cordon makes a Node unschedulable, unless it is already.
func (c *Client) Cordon(ctx context.Context, name string) error {
	return c.updateNode(ctx, name, func(node *corev1.Node) bool {
		if node.Spec.Unschedulable {
			return false
		}
		node.Spec.Unschedulable = true
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, CordonAnnotation, "true")
		return true
	})
}

// Uncordon lifts talward's cordon, and leaves anyone else's.
func (c *Client) Uncordon(ctx context.Context, name string) error {
	return c.updateNode(ctx, name, func(node *corev1.Node) bool {
		if _, annotated := node.Annotations[CordonAnnotation]; !annotated {
			return false
		}
		node.Spec.Unschedulable = node.Spec.Unschedulable && !IsOurCordon(node)
		delete(node.Annotations, CordonAnnotation)
		return true
	})
}

// DeleteNode deletes a Node, and reports whether it is gone.
func (c *Client) DeleteNode(ctx context.Context, name string) (gone bool, err error) {
	err = c.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{})
	if apierrors.IsNotFound(err) {
		return true, nil
	}
	return false, err
}

// updateNode does nothing for a Node that does not exist.
func (c *Client) updateNode(ctx context.Context, name string, change func(*corev1.Node) bool) error {
	err := wait.RetryOnConflict(func() error {
		node, err := c.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err == nil && change(node) {
			_, err = c.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{FieldManager: fieldManager})
		}
		return err
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// IsOnlyNode reports whether the cluster has no Node but the named one.
func (c *Client) IsOnlyNode(ctx context.Context, name string) (bool, error) {
	list, err := c.CoreV1().Nodes().List(ctx, metav1.ListOptions{Limit: 2})
	if err != nil {
		return false, err
	}
	return len(list.Items) == 1 && list.Items[0].Name == name, nil
}

// Heartbeat returns when a node's kubelet last renewed its Lease, by that node's clock.
// It is zero for a kubelet that has no Lease.
func (c *Client) Heartbeat(ctx context.Context, name string) (time.Time, error) {
	lease, err := c.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return time.Time{}, nil
	} else if err != nil || lease.Spec.RenewTime == nil {
		return time.Time{}, err
	}
	return lease.Spec.RenewTime.Time, nil
}

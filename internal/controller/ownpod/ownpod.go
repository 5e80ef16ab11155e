// Package ownpod keeps the controller from draining away its own last pod.
package ownpod

import (
	"context"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/talward/talward/internal/base/finding"
)

// Gate is asked before a drain.
type Gate struct {
	// Cache has the Nodes. Pods are read with Fresh, since the controller may not watch them.
	Cache, Fresh client.Reader
	Namespace    string
}

// Ask refuses to drain the controller off the only node that it can run on. Its next pod would
// wait for a cordon that only it would lift. byHand is the way to do without the controller.
func (g Gate) Ask(ctx context.Context, nodeName, byHand string) (finding.List, error) {
	var pods corev1.PodList
	controllers := client.MatchingLabels{"app.kubernetes.io/name": "talward-controller"}
	if err := g.Fresh.List(ctx, &pods, client.InNamespace(g.Namespace), controllers); err != nil {
		return nil, err
	}
	var nodes corev1.NodeList
	if err := g.Cache.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	return keepsPod(nodeName, byHand, pods.Items, nodes.Items), nil
}

func keepsPod(nodeName, byHand string, pods []corev1.Pod, nodes []corev1.Node) finding.List {
	i := slices.IndexFunc(pods, func(pod corev1.Pod) bool {
		return pod.Spec.NodeName == nodeName && pod.Status.Phase == corev1.PodRunning
	})
	// The only node is never drained.
	if i < 0 || len(nodes) == 1 {
		return nil
	}
	pod := &pods[i]
	for _, node := range nodes {
		notReady := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
		})
		if node.Name == nodeName || notReady {
			continue
		}
		standsBy := slices.ContainsFunc(pods, func(other corev1.Pod) bool {
			return other.Spec.NodeName == node.Name && other.DeletionTimestamp == nil &&
				slices.ContainsFunc(other.Status.Conditions, func(c corev1.PodCondition) bool {
					return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
				})
		})
		selected, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(&node)
		_, tainted := schedulinghelpers.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, pod.Spec.Tolerations,
			func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }, false)
		if standsBy || selected && !tainted && !node.Spec.Unschedulable {
			return nil
		}
	}
	return finding.List{finding.ControllerStranded.Errorf("the controller's pod %s is on the node, and no other node would take it", pod.Name).
		Fixf("widen the chart's controller.nodeSelector or controller.tolerations; or %s", byHand)}
}

package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// RolledOut says what the DaemonSets and Deployments that SyncManifests writes are
// still waiting for. Pods on Nodes that are down do not count, and neither does a
// rollout that cannot go on until those Nodes are back.
func (c *Client) RolledOut(ctx context.Context, objects []*unstructured.Unstructured) (pending string, err error) {
	s := c.newSync()
	for _, object := range inOrder(objects) {
		if kind := object.GetKind(); object.GetAPIVersion() != "apps/v1" || kind != "DaemonSet" && kind != "Deployment" {
			continue
		}
		pending, err := s.rollout(ctx, object)
		switch {
		case errors.As(err, new(takenError)) || apierrors.IsNotFound(err):
		case err != nil:
			return "", fmt.Errorf("reading %s: %s", nameOf(object), Reason(err))
		case pending != "":
			return nameOf(object) + ": " + pending, nil
		}
	}
	return "", nil
}

func (s *manifestSync) rollout(ctx context.Context, object *unstructured.Unstructured) (pending string, err error) {
	resource, err := s.resourceFor(ctx, object)
	if isRefusal(err) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	live, err := resource.Get(ctx, object.GetName(), metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	var (
		daemons    appsv1.DaemonSet
		deployment appsv1.Deployment
		selector   *metav1.LabelSelector
		judge      func(outage) string
	)
	if object.GetKind() == "DaemonSet" {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &daemons)
		selector, judge = daemons.Spec.Selector, func(o outage) string { return o.daemonSetPending(&daemons) }
	} else {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &deployment)
		selector, judge = deployment.Spec.Selector, func(o outage) string { return o.deploymentPending(&deployment) }
	}
	if err != nil || judge(outage{}) == "" {
		return "", err
	}
	if _, err := claim(ctx, resource, object, live); isRefusal(err) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	o, err := s.client.readOutage(ctx, live.GetNamespace(), selector)
	return judge(o), err
}

// outage has the Nodes that are down and, if there are any, a workload's pods.
type outage struct {
	down map[string]*corev1.Node
	pods []corev1.Pod
}

func (c *Client) readOutage(ctx context.Context, namespace string, selector *metav1.LabelSelector) (outage, error) {
	o := outage{down: map[string]*corev1.Node{}}
	nodes, err := c.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return o, err
	}
	for _, node := range nodes.Items {
		if !describe(&node).Ready {
			o.down[node.Name] = &node
		}
	}
	if len(o.down) == 0 {
		return o, nil
	}
	pods, err := c.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(selector)})
	if err == nil {
		o.pods = pods.Items
	}
	return o, err
}

const notSeen = "its controller has not seen the change"

func (o outage) daemonSetPending(set *appsv1.DaemonSet) string {
	strategy, status := set.Spec.UpdateStrategy, set.Status
	if strategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
		return ""
	}
	if status.ObservedGeneration < set.Generation {
		return notSeen
	}
	want, updated := int(status.DesiredNumberScheduled), int(status.UpdatedNumberScheduled)
	counted := map[string]bool{}
	for _, pod := range o.pods {
		// A pod that does not tolerate its Node's taints is not among the desired ones.
		if node := o.down[pod.Spec.NodeName]; node != nil && !counted[node.Name] && !isReady(&pod) && tolerates(&pod, node) {
			counted[node.Name] = true
			if pod.Labels["pod-template-generation"] == set.Annotations[appsv1.DeprecatedTemplateGeneration] {
				updated--
			}
		}
	}
	want -= len(counted)
	// Pods on Nodes that are down use up maxUnavailable, and the controller then replaces no others.
	stalled := false
	if strategy.RollingUpdate != nil {
		budget, _ := intstr.GetScaledValueFromIntOrPercent(strategy.RollingUpdate.MaxUnavailable, int(status.DesiredNumberScheduled), true)
		stalled = len(counted) >= max(budget, 1)
	}
	return progress(want, updated, int(status.NumberAvailable), stalled)
}

func (o outage) deploymentPending(deployment *appsv1.Deployment) string {
	status := deployment.Status
	if deployment.Spec.Paused {
		return ""
	}
	if status.ObservedGeneration < deployment.Generation {
		return notSeen
	}
	want, stuck := int(ptr.Deref(deployment.Spec.Replicas, 1)), 0
	for _, pod := range o.pods {
		homeless := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Reason == corev1.PodReasonUnschedulable
		})
		if pod.DeletionTimestamp == nil && (homeless || o.down[pod.Spec.NodeName] != nil) {
			stuck++
		}
	}
	if stuck > 0 {
		return progress(int(status.Replicas)-stuck, 0, int(status.AvailableReplicas), true)
	}
	if old := int(status.Replicas - status.UpdatedReplicas); old > 0 && int(status.UpdatedReplicas) >= want {
		return fmt.Sprintf("%d of its old pods have yet to stop", old)
	}
	return progress(want, int(status.UpdatedReplicas), int(status.AvailableReplicas), false)
}

func progress(want, updated, available int, stalled bool) string {
	switch {
	case updated < want && !stalled:
		return fmt.Sprintf("%d of %d pods are updated", updated, want)
	case available < want:
		return fmt.Sprintf("%d of %d pods are available", available, want)
	}
	return ""
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func tolerates(pod *corev1.Pod, node *corev1.Node) bool {
	return !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !podTolerates(pod, taint)
	})
}

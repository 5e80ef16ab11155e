package kube

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

const (
	evictionRetry = time.Second
	// A kubelet that is not Ready never confirms that a pod has gone.
	deadKubeletGrace = 10 * time.Second
	// stuckAfter is how long a pod may overstay before a wipe stops waiting for it.
	stuckAfter = 5 * time.Second
)

// Drain evicts a node's pods, honouring disruption budgets. kubectl's helper would not
// do: it evicts by name, gives up on a pod at the first error, and deletes pods outright
// when discovery comes back empty.
type Drain struct {
	client *Client
	node   string
	// met holds the pods that the drain has had to evict.
	met map[types.UID]bool
	// unready holds those that a wipe has left behind because they did not serve.
	unready map[types.UID]bool
	// For a wipe, start is when the drain began, and ending when each pod was first
	// seen to terminate.
	Conditions
	start  time.Time
	ending map[types.UID]time.Time
	// asked is when evictions were last sent, and failures is what came of them.
	asked    time.Time
	failures map[types.UID]string
}

// Conditions say what a drain can expect of the node.
type Conditions struct {
	// KubeletRuns says that the kubelet can confirm that a pod has ended.
	KubeletRuns bool
	// Wipe says that the node may be broken, and is about to lose its pods for good.
	// Only a pod that still serves, or is within its grace period, is waited for.
	Wipe bool
	// SparesUnmanaged has the drain evict nothing while there is a pod that no controller would bring back.
	SparesUnmanaged bool
}

// Pod is a pod that a drain has yet to see leave.
type Pod struct {
	Namespace, Name string
	Terminating     bool
	// Unmanaged says that no controller will bring the pod back.
	Unmanaged bool
	// Budgets are the disruption budgets that cover the pod.
	Budgets []policyv1.PodDisruptionBudget
	// Failure is why the last eviction failed, unless a budget had no room for it.
	Failure string
}

func (p Pod) String() string {
	name := "pod " + p.Namespace + "/" + p.Name
	if p.Terminating {
		return name + ", which is terminating"
	}
	if p.Failure != "" {
		return name + ", whose eviction fails (" + p.Failure + ")"
	}
	var budgets []string
	for _, budget := range p.Budgets {
		budgets = append(budgets, fmt.Sprintf("%s/%s (%d healthy, %d needed)",
			budget.Namespace, budget.Name, budget.Status.CurrentHealthy, budget.Status.DesiredHealthy))
	}
	if len(budgets) == 0 {
		return name
	}
	return name + ", held by disruption budget " + strings.Join(budgets, " and ")
}

// NewDrain prepares to drain a node.
func (c *Client) NewDrain(node string, conditions Conditions) *Drain {
	return &Drain{
		client: c, node: node, Conditions: conditions, start: time.Now(), unready: map[types.UID]bool{}, ending: map[types.UID]time.Time{},
	}
}

// stays reports whether a drain leaves a pod alone. One with an emptyDir goes.
func (d *Drain) stays(pod corev1.Pod) bool {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	daemon := belongsToNode(&pod) && !isFinished(&pod)
	unconfirmed := !d.KubeletRuns && pod.DeletionTimestamp != nil && time.Since(pod.DeletionTimestamp.Time) > deadKubeletGrace
	return static || daemon || unconfirmed
}

// returns reports whether a cordon does not keep a pod away. Its successors would come as often as they were evicted.
func returns(pod corev1.Pod) bool {
	// The scheduler's binding makes nobody the owner of that field.
	pinned := slices.ContainsFunc(pod.ManagedFields, func(owner metav1.ManagedFieldsEntry) bool {
		return owner.FieldsV1 != nil && bytes.Contains(owner.FieldsV1.GetRawBytes(), []byte(`"f:nodeName"`))
	})
	return pinned || podTolerates(&pod, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
}

// list returns the pods that have to go: those of the first look, and any later one that the cordon should have kept away.
func (d *Drain) list(ctx context.Context) ([]corev1.Pod, error) {
	list, err := d.client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + d.node})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
		return d.stays(pod) || d.met != nil && !d.met[pod.UID] && returns(pod)
	}), nil
}

// Arrivals returns the pods that have come to the node since the drain last looked, or have begun to serve again.
func (d *Drain) Arrivals(ctx context.Context) (arrived []Pod, _ error) {
	pods, err := d.list(ctx)
	for _, pod := range pods {
		if !d.met[pod.UID] || d.unready[pod.UID] && pod.DeletionTimestamp == nil && isReady(&pod) {
			arrived = append(arrived, describePod(&pod, nil))
		}
	}
	return arrived, err
}

// Advance returns the pods that are still there, and evicts them unless it has just
// tried. No eviction outlasts the call, so none lands after the node is uncordoned.
func (d *Drain) Advance(ctx context.Context) ([]Pod, error) {
	pods, err := d.list(ctx)
	if err != nil {
		return nil, err
	}
	if d.met == nil {
		d.met = map[types.UID]bool{}
	}
	for _, pod := range pods {
		d.met[pod.UID] = true
	}
	if len(pods) == 0 {
		return nil, nil
	}
	if !d.SparesUnmanaged || !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return isUnmanaged(&pod) }) {
		if time.Since(d.asked) >= evictionRetry {
			d.evictAll(ctx, pods)
		}
		if pods = slices.DeleteFunc(pods, d.isLost); len(pods) == 0 {
			return nil, nil
		}
	}
	budgets, err := d.client.PolicyV1().PodDisruptionBudgets("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	left := make([]Pod, len(pods))
	for i := range pods {
		left[i] = describePod(&pods[i], budgets.Items)
		left[i].Failure = d.failures[pods[i].UID]
	}
	return left, nil
}

func (d *Drain) evictAll(ctx context.Context, pods []corev1.Pod) {
	failures := make([]string, len(pods))
	var evicting sync.WaitGroup
	for i := range pods {
		if pods[i].DeletionTimestamp == nil {
			evicting.Go(func() { failures[i] = d.evict(ctx, &pods[i]) })
		}
	}
	evicting.Wait()
	d.asked, d.failures = time.Now(), map[types.UID]string{}
	for i, failure := range failures {
		d.failures[pods[i].UID] = failure
	}
}

// evict returns a Pod's Failure.
func (d *Drain) evict(ctx context.Context, pod *corev1.Pod) string {
	eviction := &policyv1.Eviction{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		// A StatefulSet's next pod has the same name, on another node.
		DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}},
	}
	// While a budget's status lags, the server asks for a pause of ten seconds, and client-go would make ten.
	err := d.client.PolicyV1().RESTClient().Post().AbsPath("/api/v1").Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
		SubResource("eviction").MaxRetries(0).Body(eviction).Do(ctx).Error()
	if err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause) {
		return ""
	}
	return strings.Join(strings.Fields(Reason(err)), " ")
}

// isLost reports whether waiting for a pod would save nothing.
func (d *Drain) isLost(pod corev1.Pod) bool {
	switch {
	case !d.Wipe:
		return false
	case pod.DeletionTimestamp == nil:
		d.unready[pod.UID] = !isReady(&pod) && time.Since(d.start) > stuckAfter
		return d.unready[pod.UID]
	case d.ending[pod.UID].IsZero():
		d.ending[pod.UID] = time.Now()
	}
	// Its deletion time is when the grace period ends, by the cluster's clock.
	grace := time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second
	return !d.KubeletRuns || time.Since(d.ending[pod.UID]) > grace+stuckAfter || d.client.Now().Sub(pod.DeletionTimestamp.Time) > time.Minute
}

func describePod(pod *corev1.Pod, budgets []policyv1.PodDisruptionBudget) Pod {
	described := Pod{
		Namespace: pod.Namespace, Name: pod.Name, Terminating: pod.DeletionTimestamp != nil,
		Unmanaged: isUnmanaged(pod),
	}
	for _, budget := range budgets {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err == nil && budget.Namespace == pod.Namespace && selector.Matches(labels.Set(pod.Labels)) {
			described.Budgets = append(described.Budgets, budget)
		}
	}
	return described
}

package kube

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubectl/pkg/drain"
)

const (
	evictionRetry = time.Second
	// A kubelet that is not Ready never confirms that a pod has gone.
	deadKubeletGrace = 10
)

// Drain evicts a node's pods in the background, honouring disruption budgets.
type Drain struct {
	helper *drain.Helper
	node   string
	cancel context.CancelFunc
	// first holds the pods that were there after the cordon. One that comes later
	// tolerates it, and would come back as often as it was evicted.
	first map[types.UID]bool
	// round is held while a round of evictions runs.
	round sync.Mutex
}

// Pod is a pod that a drain has yet to see leave.
type Pod struct {
	Namespace, Name string
	Terminating     bool
	// Unmanaged says that no controller will bring the pod back.
	Unmanaged bool
	// Budgets are the disruption budgets that cover the pod.
	Budgets []policyv1.PodDisruptionBudget
}

func (p Pod) String() string {
	name := "pod " + p.Namespace + "/" + p.Name
	if p.Terminating {
		return name + ", which is terminating"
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

// NewDrain prepares to drain a node. Call Stop when done.
func (c *Client) NewDrain(ctx context.Context, node string, ready bool) *Drain {
	ctx, cancel := context.WithCancel(ctx)
	helper := &drain.Helper{
		Ctx: ctx, Client: c.Interface, Out: io.Discard, ErrOut: io.Discard,
		// The reboot that follows would end these pods too, with less grace.
		Force: true, DeleteEmptyDirData: true,
		IgnoreAllDaemonSets: true, GracePeriodSeconds: -1, EvictErrorRetryDelay: evictionRetry,
	}
	if !ready {
		helper.SkipWaitForDeleteTimeoutSeconds = deadKubeletGrace
	}
	return &Drain{helper: helper, node: node, cancel: cancel}
}

// Advance returns the pods that are still there, and starts to evict them unless
// that is under way. An eviction that fails shows as a pod that stays.
func (d *Drain) Advance(ctx context.Context) ([]Pod, error) {
	list, problems := d.helper.GetPodsForDeletion(d.node)
	if len(problems) > 0 {
		return nil, problems[0]
	}
	pods := list.Pods()
	if d.first == nil {
		d.first = map[types.UID]bool{}
		for _, pod := range pods {
			d.first[pod.UID] = true
		}
	}
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !d.first[pod.UID] })
	if len(pods) == 0 {
		return nil, nil
	}
	if d.round.TryLock() {
		go func() {
			defer d.round.Unlock()
			_ = d.helper.DeleteOrEvictPods(pods)
		}()
	}
	budgets, err := d.helper.Client.PolicyV1().PodDisruptionBudgets("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	left := make([]Pod, len(pods))
	for i := range pods {
		left[i] = describePod(&pods[i], budgets.Items)
	}
	return left, nil
}

// Stop ends the evictions, so that none lands after the node is uncordoned.
func (d *Drain) Stop() { d.cancel() }

func describePod(pod *corev1.Pod, budgets []policyv1.PodDisruptionBudget) Pod {
	described := Pod{
		Namespace: pod.Namespace, Name: pod.Name, Terminating: pod.DeletionTimestamp != nil,
		Unmanaged: metav1.GetControllerOf(pod) == nil && pod.Status.Phase == corev1.PodRunning,
	}
	for _, budget := range budgets {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err == nil && budget.Namespace == pod.Namespace && selector.Matches(labels.Set(pod.Labels)) {
			described.Budgets = append(described.Budgets, budget)
		}
	}
	return described
}

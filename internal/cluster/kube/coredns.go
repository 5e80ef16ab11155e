package kube

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// DNSRestart replaces a node's CoreDNS pods, which keep the nameservers that the node had when they were made.
type DNSRestart struct {
	drain *Drain
	// stale holds the node's pods of the first look, and ready is how many served then, on any node.
	stale map[types.UID]bool
	ready int
}

// NewDNSRestart prepares that for a node.
func (c *Client) NewDNSRestart(node string) *DNSRestart {
	return &DNSRestart{drain: c.NewDrain(node, Conditions{})}
}

// Advance says what is left to wait for. It evicts a pod only while as many serve as did at first.
func (r *DNSRestart) Advance(ctx context.Context) (pending string, _ error) {
	d := r.drain
	list, err := d.client.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: "k8s-app=kube-dns"})
	if err != nil {
		return "", err
	}
	pods := slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	ready := len(slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return !isReady(&pod) }))
	if r.stale == nil {
		r.stale, r.ready = map[types.UID]bool{}, ready
		for _, pod := range pods {
			r.stale[pod.UID] = pod.Spec.NodeName == d.node && pod.Spec.DNSPolicy == corev1.DNSDefault && !isUnmanaged(&pod)
		}
	}
	next := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return r.stale[pod.UID] })
	switch {
	case ready < r.ready:
		return fmt.Sprintf("CoreDNS (%d of %d pods are ready)", ready, r.ready), nil
	case next < 0:
		return "", nil
	case time.Since(d.asked) >= evictionRetry:
		d.evictAll(ctx, pods[next:next+1])
	}
	budgets, err := d.client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	pod := describePod(&pods[next], budgets.Items)
	pod.Failure = d.failures[pods[next].UID]
	return "the eviction of " + pod.String(), nil
}

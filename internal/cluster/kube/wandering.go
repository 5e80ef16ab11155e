package kube

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/talward/talward/internal/model/facts"
)

// ReadWandering adds the hostPath volumes of the cluster's workloads to the claims of some nodes.
// A full disk has evicted their pods by the time that a node is repaired.
func (c *Client) ReadWandering(ctx context.Context, nodes ...*facts.Claims) {
	pods, err := c.hostPathWorkloads(ctx)
	for _, claims := range nodes {
		if err != nil {
			claims.Problem = Reason(err)
		}
		if len(pods) == 0 {
			continue
		}
		node, unknown := c.CoreV1().Nodes().Get(ctx, claims.Node, metav1.GetOptions{})
		var all []facts.HostPath
		for _, pod := range pods {
			for _, host := range hostPaths(pod.Name, pod.Spec) {
				host.Elsewhere = unknown == nil && !mayRunOn(pod, node)
				all = append(all, host)
			}
		}
		claims.Wandering = append(all, claims.Wandering...)
	}
}

// hostPathWorkloads returns a pod, named after its workload, for each that writes to a hostPath volume.
func (c *Client) hostPathWorkloads(ctx context.Context) (pods []*corev1.Pod, _ error) {
	add := func(kind string, workload metav1.ObjectMeta, template corev1.PodTemplateSpec) {
		if !isRooks(template.Labels) && len(hostPaths("", template.Spec)) > 0 {
			pods = append(pods, &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: kind + " " + workload.Namespace + "/" + workload.Name}, Spec: template.Spec,
			})
		}
	}
	deployments, err := c.AppsV1().Deployments("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	sets, err := c.AppsV1().StatefulSets("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	jobs, err := c.BatchV1().CronJobs("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, deployment := range deployments.Items {
		add("Deployment", deployment.ObjectMeta, deployment.Spec.Template)
	}
	for _, set := range sets.Items {
		add("StatefulSet", set.ObjectMeta, set.Spec.Template)
	}
	for _, job := range jobs.Items {
		add("CronJob", job.ObjectMeta, job.Spec.JobTemplate.Spec.Template)
	}
	return pods, nil
}

// mayRunOn leaves out the taints that Kubernetes gives a node for its state.
func mayRunOn(pod *corev1.Pod, node *corev1.Node) bool {
	if pod.Spec.NodeName != "" {
		return pod.Spec.NodeName == node.Name
	}
	healthy := *node
	healthy.Spec.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(taint corev1.Taint) bool {
		return strings.HasPrefix(taint.Key, "node.kubernetes.io/")
	})
	matches, err := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	return (matches || err != nil) && tolerates(pod, &healthy)
}

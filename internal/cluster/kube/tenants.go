package kube

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	"k8s.io/klog/v2"

	"github.com/talward/talward/internal/model/facts"
)

func isFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// belongsToNode reports whether a pod is static or a DaemonSet's.
func belongsToNode(pod *corev1.Pod) bool {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOf(pod)
	return static || owner != nil && owner.APIVersion == "apps/v1" && owner.Kind == "DaemonSet"
}

// isUnmanaged reports whether evicting a pod would end it for good. It is the rule of kubectl drain.
func isUnmanaged(pod *corev1.Pod) bool {
	return metav1.GetControllerOf(pod) == nil && !belongsToNode(pod) && !isFinished(pod) && pod.DeletionTimestamp == nil
}

func (c *Client) eachPod(ctx context.Context, selector fields.Selector, visit func(*corev1.Pod)) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.CoreV1().Pods("").List(ctx, options)
	})
	return pages.EachListItem(ctx, metav1.ListOptions{FieldSelector: selector.String()}, func(object runtime.Object) error {
		visit(object.(*corev1.Pod))
		return nil
	})
}

// ReadTenants returns what draining the Nodes would destroy.
func (c *Client) ReadTenants(ctx context.Context, nodes []string) facts.Tenants {
	selector := fields.Everything()
	if len(nodes) == 1 {
		selector = fields.OneTermEqualSelector("spec.nodeName", nodes[0])
	}
	seen := facts.Tenants{Unmanaged: map[string][]string{}, Scratch: map[string][]string{}}
	err := c.eachPod(ctx, selector, func(pod *corev1.Pod) {
		node, name := pod.Spec.NodeName, pod.Namespace+"/"+pod.Name
		if isUnmanaged(pod) {
			seen.Unmanaged[node] = append(seen.Unmanaged[node], name)
		}
		isEmptyDir := func(v corev1.Volume) bool { return v.EmptyDir != nil }
		if !belongsToNode(pod) && !isFinished(pod) && slices.ContainsFunc(pod.Spec.Volumes, isEmptyDir) {
			seen.Scratch[node] = append(seen.Scratch[node], name)
		}
	})
	if err != nil {
		return facts.Tenants{Problem: Reason(err)}
	}
	return seen
}

func podTolerates(pod *corev1.Pod, taint corev1.Taint) bool {
	return slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return t.ToleratesTaint(klog.Background(), &taint, false)
	})
}

// Intolerant returns the pods of a Node that a NoExecute taint would delete at once.
func (c *Client) Intolerant(ctx context.Context, node string, taint facts.Taint) (pods []string, err error) {
	evicting := corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: corev1.TaintEffect(taint.Effect)}
	err = c.eachPod(ctx, fields.OneTermEqualSelector("spec.nodeName", node), func(pod *corev1.Pod) {
		_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
		if !static && !isFinished(pod) && pod.DeletionTimestamp == nil && !podTolerates(pod, evicting) {
			pods = append(pods, pod.Namespace+"/"+pod.Name)
		}
	})
	return pods, err
}

// Attached returns the PersistentVolumes that are attached to a Node and that none of its pods uses any more.
func (c *Client) Attached(ctx context.Context, node string) ([]string, error) {
	attachments, err := c.StorageV1().VolumeAttachments().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	own := slices.DeleteFunc(attachments.Items, func(a storagev1.VolumeAttachment) bool {
		return a.Spec.NodeName != node || a.Spec.Source.PersistentVolumeName == nil
	})
	if len(own) == 0 {
		return nil, nil
	}
	used := map[string]bool{}
	err = c.eachPod(ctx, fields.OneTermEqualSelector("spec.nodeName", node), func(pod *corev1.Pod) {
		for _, volume := range pod.Spec.Volumes {
			switch {
			case isFinished(pod):
			case volume.PersistentVolumeClaim != nil:
				used[pod.Namespace+"/"+volume.PersistentVolumeClaim.ClaimName] = true
			case volume.Ephemeral != nil:
				used[pod.Namespace+"/"+pod.Name+"-"+volume.Name] = true
			}
		}
	})
	if err != nil {
		return nil, err
	}
	volumes, err := c.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var names []string
	for i := range volumes.Items {
		volume := &volumes.Items[i]
		isAttached := slices.ContainsFunc(own, func(a storagev1.VolumeAttachment) bool {
			return *a.Spec.Source.PersistentVolumeName == volume.Name
		})
		if isAttached && !used[describeClaim(volume).Name] {
			names = append(names, volume.Name)
		}
	}
	return names, nil
}

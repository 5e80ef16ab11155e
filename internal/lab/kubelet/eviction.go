package kubelet

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/talward/talward/internal/base/wait"
)

const systemCritical = 2_000_000_000

func isCritical(pod *corev1.Pod) bool {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return static || pod.Spec.Priority != nil && *pod.Spec.Priority >= systemCritical
}

// admits is the eviction manager's rule for a new pod.
func admits(pod *corev1.Pod, pressures []corev1.NodeConditionType) bool {
	if len(pressures) == 0 || isCritical(pod) {
		return true
	}
	tolerant := slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return t.Key == "" || t.Key == corev1.TaintNodeMemoryPressure
	})
	return len(pressures) == 1 && pressures[0] == corev1.NodeMemoryPressure && (pod.Status.QOSClass != corev1.PodQOSBestEffort || tolerant)
}

// evictUnderPressure ends every pod that is not critical once the disk is full. A real kubelet takes
// one at a time until there is room, whatever their budgets, and in the lab that frees nothing.
func (k *Kubelet) evictUnderPressure(ctx context.Context) {
	for evicted := false; wait.Sleep(ctx, k.Host.Pace(statusEvery)); {
		found := k.Host.Conditions()
		evicts := slices.Contains(found.Pressures, corev1.NodeDiskPressure) && !found.PodsStuck
		evicted = evicts && (evicted || once(ctx, k.evictAll) == nil)
	}
}

func (k *Kubelet) evictAll(ctx context.Context) error {
	list, err := k.client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + k.Name})
	if err != nil {
		return err
	}
	for i := range list.Items {
		pod := &list.Items[i]
		if pod.Status.Phase != corev1.PodRunning || isCritical(pod) {
			continue
		}
		now := metav1.Now()
		pod.Status.Phase, pod.Status.Reason, pod.Status.Message = corev1.PodFailed, "Evicted", "The node was low on resource: ephemeral-storage. "
		pod.Status.Conditions = []corev1.PodCondition{
			{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: corev1.PodReasonTerminationByKubelet, LastTransitionTime: now},
			{Type: corev1.PodReady, Status: corev1.ConditionFalse, Reason: "PodFailed", LastTransitionTime: now},
		}
		for i := range pod.Status.ContainerStatuses {
			container := &pod.Status.ContainerStatuses[i]
			container.Ready, container.Started = false, new(false)
			container.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "Error", FinishedAt: now}}
		}
		if _, err := k.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	return nil
}

package kubelet

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

func (k *Kubelet) followPods(ctx context.Context) {
	start := func() (watch.Interface, error) {
		return k.client.CoreV1().Pods("").Watch(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + k.Name})
	}
	follow(ctx, start, func(ctx context.Context, pod *corev1.Pod) error {
		if err := k.syncPod(ctx, pod); !apierrors.IsNotFound(err) {
			return err
		}
		return nil
	})
}

// syncPod makes a pod run, or end, at once.
func (k *Kubelet) syncPod(ctx context.Context, pod *corev1.Pod) error {
	pods := k.client.CoreV1().Pods(pod.Namespace)
	found := k.Host.Conditions()
	if pod.DeletionTimestamp != nil {
		if found.PodsStuck && pod.Status.Phase == corev1.PodRunning {
			return nil
		}
		return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID)),
		})
	}
	ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	if ready || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed || k.Host.Crashes(pod) {
		return nil
	}
	if pod.Status.Phase == corev1.PodPending && !admits(pod, found.Pressures) {
		pod.Status.Phase, pod.Status.Reason = corev1.PodFailed, "Evicted"
		pod.Status.Message = fmt.Sprintf("Pod was rejected: The node had condition: %v. ", found.Pressures)
		_, err := pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		return err
	}
	// A critical pod is let in, and then finds no room for its sandbox.
	if pod.Status.Phase == corev1.PodPending && slices.Contains(found.Pressures, corev1.NodeDiskPressure) {
		return nil
	}

	if err := k.writeVolumes(ctx, pod); err != nil {
		return err
	}
	k.Host.Started(pod)
	now := metav1.Now()
	pod.Status.Phase, pod.Status.StartTime, pod.Status.Conditions, pod.Status.ContainerStatuses = corev1.PodRunning, &now, nil, nil
	for _, kind := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{
			Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now,
		})
	}
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, Ready: true, Started: new(true),
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
		})
	}
	_, err := pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

// writeVolumes has a pod put a file in each folder of the host that it has mounted for writing.
func (k *Kubelet) writeVolumes(ctx context.Context, pod *corev1.Pod) error {
	for _, volume := range pod.Spec.Volumes {
		writes := slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
			return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume.Name && !m.ReadOnly })
		})
		if writes && volume.HostPath != nil {
			k.Host.Write(volume.HostPath.Path)
		}
		if !writes || volume.PersistentVolumeClaim == nil {
			continue
		}
		claim, err := k.client.CoreV1().PersistentVolumeClaims(pod.Namespace).
			Get(ctx, volume.PersistentVolumeClaim.ClaimName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		switch bound, err := k.client.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{}); {
		case err != nil:
			return err
		case bound.Spec.HostPath != nil:
			k.Host.Write(bound.Spec.HostPath.Path)
		case bound.Spec.Local != nil:
			k.Host.Write(bound.Spec.Local.Path)
		}
	}
	return nil
}

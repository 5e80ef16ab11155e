package rook

import (
	"context"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	monApp   = "rook-ceph-mon"
	osdApp   = "rook-ceph-osd"
	purgeApp = "rook-ceph-purge-osd"

	image = "quay.io/ceph/ceph:v19.2.3"
)

// deployment returns what the Deployments of all daemons share.
func (s *objects) deployment(app, kind string, d daemon, more map[string]string) *appsv1.Deployment {
	labels := map[string]string{
		"app": app, "rook_cluster": namespace, "ceph_daemon_type": kind, "ceph_daemon_id": d.id, kind: d.id,
		"app.kubernetes.io/name": "ceph-" + kind, "app.kubernetes.io/instance": d.id, "app.kubernetes.io/part-of": namespace,
		"app.kubernetes.io/component": "cephclusters.ceph.rook.io", "app.kubernetes.io/managed-by": "rook-ceph-operator",
	}
	maps.Copy(labels, more)
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: app + "-" + d.id, Labels: labels},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Strategy: appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec: corev1.PodSpec{
					// Rook's example cluster and its chart set this, so a full disk evicts no daemon.
					PriorityClassName: "system-node-critical",
					NodeSelector:      map[string]string{corev1.LabelHostname: d.node},
					Tolerations:       s.cluster.Spec.Placement.All.Tolerations,
					Containers:        []corev1.Container{{Name: kind, Image: image}},
				},
			},
		},
	}
}

// mount gives a daemon a folder of its host.
func mount(deployment *appsv1.Deployment, name, hostPath, at string) {
	pod := &deployment.Spec.Template.Spec
	pod.Volumes = append(pod.Volumes, corev1.Volume{
		Name: name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: hostPath}},
	})
	pod.Containers[0].VolumeMounts = append(pod.Containers[0].VolumeMounts, corev1.VolumeMount{Name: name, MountPath: at})
}

// ensure creates a Deployment that is missing. One that a user scaled down stays so.
func (o *Operator) ensure(ctx context.Context, seen *objects, deployment *appsv1.Deployment) error {
	if named(seen.deployments, deployment.Name) != nil {
		return nil
	}
	_, err := o.client.AppsV1().Deployments(namespace).Create(ctx, deployment, metav1.CreateOptions{})
	return unlessExists(err)
}

func (o *Operator) deleteDeployment(ctx context.Context, name string) error {
	return unlessGone(o.client.AppsV1().Deployments(namespace).Delete(ctx, name, metav1.DeleteOptions{}))
}

func (o *Operator) saveConfigMap(ctx context.Context, seen *objects, name string, data map[string]string) (err error) {
	wanted := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data}
	if old := named(seen.configMaps, name); old == nil {
		_, err = o.client.CoreV1().ConfigMaps(namespace).Create(ctx, wanted, metav1.CreateOptions{})
	} else if !maps.Equal(old.Data, data) {
		_, err = o.client.CoreV1().ConfigMaps(namespace).Update(ctx, wanted, metav1.UpdateOptions{})
	}
	return err
}

// startedPods returns where each daemon's pod has been started and not told to end.
func startedPods(pods []corev1.Pod) map[string]placement {
	started := map[string]placement{}
	for i := range pods {
		if pod := &pods[i]; isStarted(pod) && pod.Labels[canaryLabel] == "" {
			started[pod.Labels["app"]+"-"+pod.Labels["ceph_daemon_id"]] = placement{pod.Spec.NodeName, string(pod.UID)}
		}
	}
	return started
}

func isStarted(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil
}

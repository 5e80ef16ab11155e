package kube

import (
	"fmt"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/talward/talward/internal/model/facts"
)

func TestAWorkloadsFolderMayBeOnAnyNodeThatItFits(t *testing.T) {
	job := &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Namespace: "db", Name: "dump"}}
	job.Spec.JobTemplate.Spec.Template.Spec = corev1.PodSpec{
		NodeSelector: map[string]string{"disk": "big"},
		Containers:   []corev1.Container{{VolumeMounts: []corev1.VolumeMount{{Name: "d"}}}},
		Volumes:      []corev1.Volume{{Name: "d", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/var/dumps"}}}},
	}
	node := func(name, disk, taint string) *corev1.Node {
		return &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"disk": disk}},
			Spec:       corev1.NodeSpec{Taints: []corev1.Taint{{Key: taint, Effect: corev1.TaintEffectNoSchedule}}},
		}
	}
	client := &Client{Interface: fake.NewSimpleClientset(job,
		node("dead", "big", corev1.TaintNodeUnreachable), node("small", "small", corev1.TaintNodeUnreachable), node("gpu", "big", "gpu"))}
	for name, elsewhere := range map[string]bool{"dead": false, "deleted": false, "small": true, "gpu": true} {
		claims := facts.Claims{Node: name}
		client.ReadWandering(t.Context(), &claims)
		if got := fmt.Sprint(claims.Wandering); got != fmt.Sprintf("[{CronJob db/dump /var/dumps %t}]", elsewhere) {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

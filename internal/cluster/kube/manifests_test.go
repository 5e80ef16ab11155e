package kube

import (
	"reflect"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/talward/talward/internal/model/facts"
)

func TestARolloutDoesNotWaitForNodesThatAreDown(t *testing.T) {
	lost := func(generation string, taints ...corev1.Taint) outage {
		return outage{
			down: map[string]*corev1.Node{"w1": {ObjectMeta: metav1.ObjectMeta{Name: "w1"}, Spec: corev1.NodeSpec{Taints: taints}}},
			pods: []corev1.Pod{
				{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"pod-template-generation": generation}}, Spec: corev1.PodSpec{NodeName: "w1"}},
			},
		}
	}
	daemons := func(o outage, budget, updated, available int32) string {
		return o.daemonSetPending(&appsv1.DaemonSet{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{appsv1.DeprecatedTemplateGeneration: "2"}},
			Spec: appsv1.DaemonSetSpec{
				UpdateStrategy: appsv1.DaemonSetUpdateStrategy{
					RollingUpdate: &appsv1.RollingUpdateDaemonSet{MaxUnavailable: new(intstr.FromInt32(budget))},
				},
			},
			Status: appsv1.DaemonSetStatus{DesiredNumberScheduled: 4, UpdatedNumberScheduled: updated, NumberAvailable: available},
		})
	}
	deployment := func(o outage, replicas, updated, available int32) string {
		return o.deploymentPending(&appsv1.Deployment{
			Spec:   appsv1.DeploymentSpec{Replicas: new(int32(2))},
			Status: appsv1.DeploymentStatus{Replicas: replicas, UpdatedReplicas: updated, AvailableReplicas: available},
		})
	}
	unseen := metav1.ObjectMeta{Generation: 2}
	for i, c := range [][2]string{
		{daemons(outage{}, 1, 4, 4), ""},
		{daemons(outage{}, 1, 3, 4), "3 of 4 pods are updated"},
		{daemons(outage{}, 1, 4, 3), "3 of 4 pods are available"},
		{daemons(lost("1"), 2, 3, 3), ""},
		{daemons(lost("2"), 2, 3, 3), "2 of 3 pods are updated"},
		{daemons(lost("1"), 1, 0, 3), ""},
		{daemons(lost("1"), 1, 1, 2), "2 of 3 pods are available"},
		{
			daemons(lost("1", corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule}), 1, 3, 4),
			"3 of 4 pods are updated",
		},
		{outage{}.daemonSetPending(&appsv1.DaemonSet{ObjectMeta: unseen}), notSeen},
		{deployment(outage{}, 2, 2, 2), ""},
		{deployment(outage{}, 3, 1, 2), "1 of 2 pods are updated"},
		{deployment(outage{}, 3, 2, 2), "1 of its old pods have yet to stop"},
		{deployment(lost(""), 2, 2, 1), ""},
		{deployment(lost(""), 2, 2, 0), "0 of 1 pods are available"},
		{outage{}.deploymentPending(&appsv1.Deployment{ObjectMeta: unseen}), notSeen},
	} {
		if c[0] != c[1] {
			t.Errorf("case %d: got %q, want %q", i, c[0], c[1])
		}
	}
}

func TestParseDeprecated(t *testing.T) {
	got, err := parseDeprecated(strings.NewReader(`# TYPE apiserver_requested_deprecated_apis gauge
apiserver_requested_deprecated_apis{group="",removed_release="",resource="endpoints",subresource="",version="v1"} 1
apiserver_requested_deprecated_apis{group="networking.k8s.io",removed_release="1.37",` +
		`resource="servicecidrs",subresource="status",version="v1beta1"} 1
apiserver_request_total{group="apps",removed_release="1.37",resource="deployments",version="v1"} 4
`))
	want := []facts.DeprecatedAPI{{Group: "networking.k8s.io", Version: "v1beta1", Resource: "servicecidrs", Removed: 37}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestProxyImage(t *testing.T) {
	var objects []*unstructured.Unstructured
	for _, kind := range []string{"ServiceAccount", "DaemonSet"} {
		if got := ProxyImage(objects); got != "" {
			t.Errorf("got %s without a DaemonSet", got)
		}
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte("kind: "+kind+`
metadata: {name: kube-proxy, namespace: kube-system}
spec: {template: {spec: {containers: [{name: other, image: a}, {name: kube-proxy, image: b}]}}}`), &object.Object); err != nil {
			t.Fatal(err)
		}
		objects = append(objects, object)
	}
	if got := ProxyImage(objects); got != "b" {
		t.Errorf("got %q", got)
	}
}

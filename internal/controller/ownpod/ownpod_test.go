package ownpod

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestTheControllerKeepsANodeToRunOn(t *testing.T) {
	on := func(node string) corev1.Pod {
		return corev1.Pod{Spec: corev1.PodSpec{NodeName: node}, Status: corev1.PodStatus{
			Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
		}}
	}
	for name, test := range map[string]struct {
		pods    []corev1.Pod
		other   func(*corev1.Node)
		refused bool
	}{
		"another node takes it": {[]corev1.Pod{on("w0")}, func(*corev1.Node) {}, false},
		"that is cordoned":      {[]corev1.Pod{on("w0")}, func(n *corev1.Node) { n.Spec.Unschedulable = true }, true},
		"that is tainted": {[]corev1.Pod{on("w0")}, func(n *corev1.Node) {
			n.Spec.Taints = []corev1.Taint{{Key: "a", Effect: "NoSchedule"}}
		}, true},
		"a replica stands by": {[]corev1.Pod{on("w0"), on("w1")}, func(n *corev1.Node) { n.Spec.Unschedulable = true }, false},
		"on a dead node": {[]corev1.Pod{on("w0"), on("w1")}, func(n *corev1.Node) {
			n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
		}, true},
		"it runs elsewhere": {[]corev1.Pod{on("w1")}, func(n *corev1.Node) { n.Spec.Unschedulable = true }, false},
	} {
		nodes := make([]corev1.Node, 2)
		nodes[0].Name, nodes[1].Name = "w0", "w1"
		test.other(&nodes[1])
		if findings := keepsPod("w0", "by hand", test.pods, nodes); findings.HasErrors() != test.refused {
			t.Errorf("%s: %+v", name, findings)
		}
	}
}

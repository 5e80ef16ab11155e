package kube

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/talward/talward/internal/model/facts"
)

// Without an owner, plan and doctor would offer to remove such a Node as a stray.
func TestANodeIsKarpentersBeforeItIsRegistered(t *testing.T) {
	for key, want := range map[string]string{"karpenter.sh/unregistered": facts.Karpenter, "example.com/other": ""} {
		node := &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoExecute}}}}
		if got := describe(node).Owner.Manager; got != want {
			t.Errorf("with the taint %s the manager is %q, not %q", key, got, want)
		}
	}
}

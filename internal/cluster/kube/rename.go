package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
)

// CordonForSomeone carries a cordon that was not talward's over to a new Node, so that
// talward does not lift it.
func (c *Client) CordonForSomeone(ctx context.Context, name string) error {
	return c.updateNode(ctx, name, func(node *corev1.Node) bool {
		node.Spec.Unschedulable = true
		delete(node.Annotations, CordonAnnotation)
		return true
	})
}

package execute

import (
	"cmp"
	"context"
)

// setMetadata reads the Node back, because an admission webhook can undo an update.
func (o *operation) setMetadata(ctx context.Context) error {
	name := cmp.Or(o.nodeName, o.node.NodeName)
	announced := false
	return o.withKubernetes(ctx, func(ctx context.Context) (string, error) {
		if node, registered := o.Observer.Kubernetes(ctx, name).Nodes[name]; registered && !announced && len(o.node.Metadata.Edits(node)) > 0 {
			announced = true
			o.announce("setting labels and taints")
		}
		if err := o.Observer.Kube.SetMetadata(ctx, name, o.node.Metadata); err != nil {
			return "", err
		}
		if node, registered := o.Observer.Kubernetes(ctx, name).Nodes[name]; registered {
			if left := o.node.Metadata.Edits(node); len(left) > 0 {
				return "the Node to keep what talward set for " + left[0].ID(), nil
			}
		}
		return "", nil
	})
}

// restore has work only if something deleted the Node while its machine was away.
func (o *operation) restore(ctx context.Context) error {
	return o.withKubernetes(ctx, func(ctx context.Context) (string, error) {
		kept := o.entry.Metadata
		if o.nodeName == "" || o.Observer.Kubernetes(ctx, o.nodeName).Nodes[o.nodeName].UID == kept.UID {
			return "", nil
		}
		return "", o.Observer.Kube.Restore(ctx, o.nodeName, kept.Labels, kept.Taints)
	})
}

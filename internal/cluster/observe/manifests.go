package observe

import (
	"context"
	"errors"

	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
)

// ErrNotConfigured says that a machine does not answer as a node.
var ErrNotConfigured = errors.New("it does not answer as a node")

// Manifests reads the bootstrap manifests that a control plane has rendered.
func (o *Observer) Manifests(ctx context.Context, node *spec.Node) (manifests facts.Manifests, err error) {
	err = o.Visit(ctx, node, func(ctx context.Context, m facts.Machine, conn *talos.Conn) error {
		if m.Access != facts.Configured {
			return ErrNotConfigured
		}
		manifests, err = conn.Manifests(ctx)
		return err
	})
	return manifests, err
}

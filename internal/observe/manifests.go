package observe

import (
	"context"
	"errors"

	"github.com/talward/talward/internal/snapshot"
	"github.com/talward/talward/internal/spec"
	"github.com/talward/talward/internal/talos"
)

// ErrNotConfigured says that a machine does not answer as a node.
var ErrNotConfigured = errors.New("it does not answer as a node")

// Manifests reads the bootstrap manifests that a control plane has rendered.
func (o *Observer) Manifests(ctx context.Context, node *spec.Node) (manifests snapshot.Manifests, err error) {
	err = o.Visit(ctx, node, func(ctx context.Context, m snapshot.Machine, conn *talos.Conn) error {
		if m.Access != snapshot.Configured {
			return ErrNotConfigured
		}
		manifests, err = conn.Manifests(ctx)
		return err
	})
	return manifests, err
}

package execute

import (
	"context"

	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/snapshot"
	"github.com/talward/talward/internal/talos"
)

func (o *operation) bootstrapGate(ctx context.Context) error {
	return o.pass(ctx, func(ctx context.Context) (finding.List, error) {
		seen := o.Observer.WithTraces(ctx, nil)
		if o.bootstrapped(seen) {
			return nil, nil
		}
		return gate.Bootstrap(seen, false), nil
	})
}

// bootstrapped reports whether this node has etcd data, as after a call whose
// answer was lost.
func (o *operation) bootstrapped(seen *snapshot.Cluster) bool {
	m := seen.Machine(o.node.Name)
	return m.Etcd.Running || m.Traces.EtcdData == snapshot.Yes
}

func (o *operation) joinGate(ctx context.Context) error {
	return o.pass(ctx, func(ctx context.Context) (finding.List, error) {
		if !o.spec.ControlPlane && o.Observer.Kubernetes(ctx, o.node.Name).Reachable {
			return nil, nil
		}
		return gate.Joinable(o.Observer.Cluster(ctx, nil), o.node.Name), nil
	})
}

func (o *operation) disruptionGate(ctx context.Context) error {
	err := o.pass(ctx, func(ctx context.Context) (finding.List, error) {
		leaseErr := o.Lock.Renew(ctx)
		if isRefusal(leaseErr) {
			return nil, leaseErr
		}
		var seen *snapshot.Cluster
		if o.spec.ControlPlane {
			seen = o.Observer.Cluster(ctx, nil)
		} else {
			seen = &snapshot.Cluster{Kubernetes: o.Observer.Kubernetes(ctx, o.nodeName)}
		}
		return gate.Disruption(o.Cluster, seen, o.spec, o.risk, leaseErr == nil), nil
	})
	if err != nil {
		return err
	}
	// No pod should move for a plan that no longer holds.
	return o.watch(ctx, func(_ context.Context, m snapshot.Machine, _ *talos.Conn) (string, error) {
		if changed := gate.Unchanged(o.expected, m); len(changed) > 0 {
			return "", finding.Refuse(changed...)
		}
		return gate.Answering(m), nil
	})
}

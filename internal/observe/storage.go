package observe

import (
	"cmp"
	"context"
	"sync"

	"github.com/talward/talward/internal/machineconfig"
	"github.com/talward/talward/internal/snapshot"
)

// ReadStorage adds what the gates of any disruption need: Rook, Longhorn and the
// objects of the user's conditions.
func (o *Observer) ReadStorage(ctx context.Context, seen *snapshot.Cluster) {
	if !seen.Kubernetes.Reachable {
		return
	}
	var reading sync.WaitGroup
	reading.Go(func() { seen.Ceph = o.Kube.ReadCeph(ctx) })
	reading.Go(func() { seen.Longhorn = o.Kube.ReadLonghorn(ctx) })
	reading.Go(func() { seen.Conditions = o.Kube.ReadConditions(ctx, o.cluster.Gates) })
	reading.Wait()
}

// ReadClaims adds the data that lives on one Node's disks.
func (o *Observer) ReadClaims(ctx context.Context, seen *snapshot.Cluster, nodeName string) {
	if seen.Kubernetes.Reachable {
		seen.Claims = o.Kube.ReadClaims(ctx, nodeName)
	}
}

// ReadForWipe adds what the plan of a wipe needs to know about one node.
func (o *Observer) ReadForWipe(ctx context.Context, seen *snapshot.Cluster, node string) {
	m := seen.Machine(node)
	o.ReadClaims(ctx, seen, cmp.Or(m.NodeName, o.nodeName(node)))
	if live, err := machineconfig.Parse(m.Active.Bytes); err == nil && m.Access == snapshot.Configured && seen.Kubernetes.Reachable {
		seen.Kubernetes.KnowsToken = o.Kube.KnowsToken(ctx, live.Get("cluster.token").Text())
	}
}

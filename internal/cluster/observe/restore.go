package observe

import (
	"context"
	"slices"
	"time"

	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
)

// hangPatience is how long Kubernetes has when every member has said that it has no
// leader. An API server on such a member takes requests and never answers them.
const hangPatience = 2 * time.Second

// WithData reads the nodes with what they hold in /var, whether or not etcd runs.
func (o *Observer) WithData(ctx context.Context, nodes []*spec.Node) *facts.Cluster {
	seen := &facts.Cluster{Taken: time.Now(), Machines: o.machines(ctx, nodes, readTraces)}
	mayLead := func(m facts.Machine) bool {
		return m.Access != facts.Maintenance && (!m.Settled() || m.Etcd.Leader != 0 || m.Etcd.Running && m.Etcd.MemberID == 0)
	}
	if !slices.ContainsFunc(seen.ControlPlanes(), mayLead) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, hangPatience)
		defer cancel()
	}
	seen.Kubernetes = o.Kubernetes(ctx, "")
	return seen
}

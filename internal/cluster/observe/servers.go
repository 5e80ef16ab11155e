package observe

import (
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
)

// AddServers reads the machines behind some of Karpenter's claims into a snapshot, by their addresses.
func (o *Observer) AddServers(ctx context.Context, seen *facts.Cluster, addresses map[string]string) {
	names := slices.Sorted(maps.Keys(addresses))
	machines := make([]facts.Machine, len(names))
	var group errgroup.Group
	group.SetLimit(parallel)
	for i, name := range names {
		group.Go(func() error {
			m, conn := o.read(ctx, &spec.Node{Name: name}, addresses[name])
			if machines[i] = m; conn != nil {
				conn.Close()
			}
			return nil
		})
	}
	_ = group.Wait()
	seen.Machines = append(seen.Machines, machines...)
}

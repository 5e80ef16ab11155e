package observe

import (
	"bytes"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/utils/cpuset"

	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/project/render"
)

func isTuned(config []byte) bool {
	return bytes.Contains(config, []byte("kB.nr_hugepages")) || bytes.Contains(config, []byte("kB/nr_hugepages")) ||
		bytes.Contains(config, []byte("cpuManagerPolicy")) || bytes.Contains(config, []byte("topologyManager"))
}

// ReadTuning adds memory and CPUs to each machine whose config has such settings or is to
// have them, or whose Node has huge pages.
func (o *Observer) ReadTuning(ctx context.Context, seen *facts.Cluster, desired *render.Desired) {
	var group errgroup.Group
	group.SetLimit(parallel)
	retunes := false
	for i, m := range seen.Machines {
		want := desired.Node(m.Name)
		if want == nil || !m.Settled() {
			continue
		}
		changes := !bytes.Equal(want.Bytes, m.Active.Bytes) && (isTuned(want.Bytes) || isTuned(m.Active.Bytes))
		retunes = retunes || changes
		if !want.Tuning.IsSet() && !changes && len(seen.Kubernetes.Nodes[m.NodeName].HugePages) == 0 {
			continue
		}
		group.Go(func() error {
			return o.Visit(ctx, want.Node, func(ctx context.Context, now facts.Machine, conn *talos.Conn) error {
				tuning := facts.Tuning{Read: true, Problem: now.Problem}
				if conn != nil {
					tuning = o.Host(ctx, want.Node, conn)
				}
				if node, registered := seen.Kubernetes.Nodes[m.NodeName]; registered {
					tuning.Kubelet, tuning.Requested = o.Kube.KubeletCPUs(ctx, m.NodeName, m.Address), map[uint64]uint64{}
					if len(node.HugePages) > 0 && !bytes.Equal(want.Bytes, m.Active.Bytes) {
						tuning.Requested = o.Kube.RequestedPages(ctx, m.NodeName)
					}
				}
				seen.Machines[i].Tuning = tuning
				return nil
			})
		})
	}
	if retunes && seen.Kubernetes.Reachable {
		seen.Profiles = o.Kube.ReadProfiles(ctx)
	}
	_ = group.Wait()
}

// Host reads a machine's topology, with the siblings of the CPUs that the file names.
func (o *Observer) Host(ctx context.Context, node *spec.Node, conn *talos.Conn) facts.Tuning {
	reserved, _ := cpuset.Parse(node.Tuning.ReservedCPUs.Value)
	isolated, _ := cpuset.Parse(node.Tuning.IsolatedCPUs.Value)
	host, err := conn.ReadTopology(ctx, slices.Concat(reserved.List(), isolated.List()))
	if err != nil {
		return facts.Tuning{Read: true, Problem: talos.Reason(err)}
	}
	return facts.Tuning{Read: true, Host: host}
}

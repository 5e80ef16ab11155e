package observe

import (
	"context"
	"net"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/model/facts"
)

// Vitals reads the inner state of the observed machines and of Kubernetes, in parallel.
func (o *Observer) Vitals(ctx context.Context, seen *facts.Cluster) *facts.Vitals {
	vitals := &facts.Vitals{Machines: map[string]facts.MachineVitals{}}
	var group errgroup.Group
	group.SetLimit(parallel)
	if seen.Kubernetes.Reachable {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, 4*o.timeout)
			defer cancel()
			vitals.Kubernetes = o.Kube.ReadVitals(ctx)
			return nil
		})
	}
	machines := make([]facts.MachineVitals, len(seen.Machines))
	for i, m := range seen.Machines {
		group.Go(func() error {
			switch m.Access {
			case facts.Configured:
				machines[i] = o.inside(ctx, m, seen.Kubernetes)
			case facts.Unreachable:
				machines[i] = o.outside(ctx, m)
			}
			return nil
		})
	}
	_ = group.Wait()
	for i, m := range seen.Machines {
		vitals.Machines[m.Name] = machines[i]
	}
	return vitals
}

// outside looks for signs of life on a machine whose Talos API cannot be used.
func (o *Observer) outside(ctx context.Context, m facts.Machine) facts.MachineVitals {
	ctx, cancel := context.WithTimeout(ctx, o.timeout/2)
	defer cancel()
	listens := make(chan bool)
	go func() { listens <- talos.KubeletListens(ctx, m.Address) }()
	return facts.MachineVitals{TalosAPI: talos.Served(ctx, m.Address), KubeletListens: <-listens}
}

func (o *Observer) inside(ctx context.Context, m facts.Machine, kubernetes facts.Kubernetes) facts.MachineVitals {
	conn, err := o.dialer.Dial(ctx, m.Address)
	if err != nil {
		return facts.MachineVitals{Unread: map[string]string{"anything more": talos.Reason(err)}}
	}
	defer conn.Close()
	v := conn.ReadVitals(ctx, m, 2*o.timeout)

	ctx, cancel := context.WithTimeout(ctx, 2*o.timeout)
	defer cancel()
	if !m.Proxied {
		v.TalosAPI = talos.Served(ctx, m.Address)
	}
	if m.ControlPlane && !m.Proxied {
		v.APIServer = o.Kube.Served(ctx, net.JoinHostPort(m.Address, o.apiPorts[m.Name]))
	}
	if m.ControlPlane && !m.Etcd.Running {
		conn.ReadTraces(ctx, &m)
		v.EtcdData = m.Traces.EtcdData
	}
	node := kubernetes.Nodes[m.NodeName]
	ready := node.Ready && node.BootID == m.BootID
	v.Logs = map[string][]string{}
	for _, s := range v.Services {
		if s.State != "Running" && s.State != "Finished" || s.Healthy == facts.No ||
			s.ID == "kubelet" && !ready || s.ID == "etcd" && !m.Etcd.Healthy() {
			v.Logs[s.ID] = conn.LogTail(ctx, s.ID)
		}
	}
	// Only Talos's controllers can say why they never started a kubelet.
	if !slices.ContainsFunc(v.Services, func(s facts.Service) bool { return s.ID == "kubelet" && s.State == "Running" }) {
		v.Logs["controller-runtime"] = conn.LogTail(ctx, "controller-runtime")
	}
	if !kubernetes.Reachable {
		v.Claims.Problem = "Kubernetes does not answer"
	} else if slices.ContainsFunc(v.Filesystems, facts.Filesystem.Filling) {
		v.Claims = o.Kube.ReadClaims(ctx, m.NodeName)
	}
	return v
}

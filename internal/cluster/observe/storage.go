package observe

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// ReadStorage adds what the gates of any disruption need: Rook, Longhorn and the
// objects of the user's conditions.
func (o *Observer) ReadStorage(ctx context.Context, seen *facts.Cluster) {
	if !seen.Kubernetes.Reachable {
		return
	}
	var reading sync.WaitGroup
	reading.Go(func() {
		seen.Ceph = o.Kube.ReadCeph(ctx)
		seen.Ceph.Silent = o.silent(ctx, seen)
	})
	reading.Go(func() { seen.Longhorn = o.Kube.ReadLonghorn(ctx) })
	reading.Go(func() { seen.Conditions = o.Kube.ReadConditions(ctx, o.cluster.Gates) })
	reading.Wait()
}

// silent asks each of the file's machines that has a mon or an OSD.
func (o *Observer) silent(ctx context.Context, seen *facts.Cluster) []string {
	hosts := map[string]bool{}
	for _, cluster := range seen.Ceph.Clusters {
		for _, daemon := range slices.Concat(cluster.Mons, cluster.OSDs) {
			hosts[daemon.Node] = true
		}
	}
	if len(hosts) == 0 {
		return nil
	}
	read := map[string]facts.Access{}
	for _, m := range seen.Machines {
		read[m.Name] = m.Access
	}
	names := make([]string, len(o.nodes))
	var asking sync.WaitGroup
	for i, node := range o.nodes {
		if name := o.nodeName(node.Name); hosts[name] && read[node.Name] != facts.Configured {
			asking.Go(func() {
				if read[node.Name] != "" || !o.answers(ctx, node) {
					names[i] = name
				}
			})
		}
	}
	asking.Wait()
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

func (o *Observer) answers(ctx context.Context, node *spec.Node) bool {
	addresses := []string{node.Address}
	if former, known := o.former.Load(node.Name); known {
		addresses = append(addresses, former.(string))
	}
	return slices.ContainsFunc(addresses, func(address string) bool {
		conn, err := o.dialer.Dial(ctx, address)
		if err == nil {
			defer conn.Close()
		}
		return err == nil && !conn.Maintenance
	})
}

// ReadClaims adds the data that lives on one node's disks.
func (o *Observer) ReadClaims(ctx context.Context, seen *facts.Cluster, node *spec.Node, nodeName string) {
	if seen.Kubernetes.Reachable {
		seen.Claims = o.Claims(ctx, node, nodeName)
	}
}

// Claims asks the machine about the data that Kubernetes does not show.
func (o *Observer) Claims(ctx context.Context, node *spec.Node, nodeName string) facts.Claims {
	claims := o.Kube.ReadClaims(ctx, nodeName)
	if claims.Problem == "" {
		o.Kube.ReadWandering(ctx, &claims)
	}
	claims.Filled = map[string]facts.Answer{}
	for _, claim := range claims.Doubtful() {
		claims.Filled[claim.Path] = facts.Unknown
	}
	for _, host := range claims.Wandering {
		claims.Filled[host.Path] = facts.Unknown
	}
	if len(claims.Filled) == 0 {
		return claims
	}
	_ = o.Visit(ctx, node, func(ctx context.Context, m facts.Machine, conn *talos.Conn) error {
		// Until /var is mounted, every folder in it looks empty.
		if m.Settled() && m.Volumes["EPHEMERAL"].Ready() {
			for name := range claims.Filled {
				claims.Filled[name] = conn.HoldsData(ctx, name)
			}
		}
		return nil
	})
	return claims
}

// ReadForWipe adds what the plan of a wipe needs to know about one node.
func (o *Observer) ReadForWipe(ctx context.Context, seen *facts.Cluster, node string) {
	m := seen.Machine(node)
	o.ReadClaims(ctx, seen, o.Node(node), cmp.Or(m.NodeName, o.nodeName(node)))
	if live, err := machineconfig.Parse(m.Active.Bytes); err == nil && m.Access == facts.Configured && seen.Kubernetes.Reachable {
		seen.Kubernetes.KnowsToken = o.Kube.KnowsToken(ctx, live.Get("cluster.token").Text())
	}
	isNode := func(m facts.Machine) bool { return m.Name == node }
	if i := slices.IndexFunc(seen.Machines, isNode); i >= 0 && m.Access == facts.Configured && !seen.Kubernetes.Reachable {
		_ = o.Visit(ctx, o.Node(node), func(ctx context.Context, _ facts.Machine, conn *talos.Conn) error {
			if conn != nil {
				seen.Machines[i].Traces.CephMon = conn.HoldsMon(ctx)
			}
			return nil
		})
	}
}

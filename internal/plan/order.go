package plan

import (
	"cmp"
	"slices"

	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// maxParallelInstalls keeps a large pool from pulling its images all at once.
const maxParallelInstalls = 50

// batches puts control planes first and one at a time, then new workers side by
// side, then each pool by its maxUnavailable with its first node alone.
func batches(nodes []*Node) []Batch {
	var planes, workers []*Node
	var blank, joining, pools []string
	for _, n := range nodes {
		switch {
		case len(n.Steps) == 0:
		case n.Desired.ControlPlane:
			planes = append(planes, n)
		case n.Action == ActionInstall:
			blank = append(blank, n.Name)
		case n.Action == ActionFinish:
			joining = append(joining, n.Name)
		default:
			workers = append(workers, n)
			if !slices.Contains(pools, n.Pool) {
				pools = append(pools, n.Pool)
			}
		}
	}
	byUrgency := func(a, b *Node) int { return cmp.Compare(urgency(a), urgency(b)) }
	slices.SortStableFunc(planes, byUrgency)
	slices.SortStableFunc(workers, byUrgency)

	all := []Batch{}
	add := func(names []string, parallel int) {
		if len(names) > 0 {
			all = append(all, Batch{Nodes: names, Parallel: min(parallel, len(names))})
		}
	}
	// A try needs a member to spare, so second stages wait until every new control
	// plane is in etcd.
	var second []Batch
	for i, n := range planes {
		if add([]string{n.Name}, 1); n.SecondStage != nil {
			all[len(all)-1].Stage = 1
			second = append(second, Batch{Nodes: []string{n.Name}, Parallel: 1, Stage: 2})
		}
		if !slices.ContainsFunc(planes[i+1:], func(later *Node) bool { return later.Action == ActionInstall || later.SecondStage != nil }) {
			all, second = append(all, second...), nil
		}
	}
	add(append(joining, blank...), maxParallelInstalls)
	for _, pool := range pools {
		var names []string
		parallel := 1
		for _, n := range workers {
			if n.Pool == pool {
				names, parallel = append(names, n.Name), n.Desired.MaxUnavailable
			}
		}
		add(names[:1], 1)
		add(names[1:], parallel)
	}
	return all
}

// urgency is lower for a node that should go earlier. What adds to the cluster's
// health comes before what takes from it, and etcd's leader goes last so that it
// hands over only once.
func urgency(n *Node) int {
	etcd := n.Seen.Etcd
	switch {
	case slices.Contains(n.Steps, StepBootstrap):
		return 0
	case n.Entry.Touched || n.Action == ActionFinish:
		return 1
	case n.Action == ActionInstall:
		return 2
	case n.unavailable && !n.Desired.ControlPlane,
		n.Desired.ControlPlane && (!etcd.Healthy() ||
			n.Risk.APIServer && !n.Seen.ServesAPI && !n.Seen.Programs[machineconfig.APIServer].Healthy):
		return 3
	case !n.Entry.Updated.IsZero():
		return ordinary
	case !n.Desired.ControlPlane || etcd.Leader != etcd.MemberID:
		return ordinary + 1
	}
	return ordinary + 2
}

// ordinary is the lowest urgency of work that mends nothing.
const ordinary = 4

package cli

import (
	"context"
	"slices"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/observe"
	"github.com/talward/talward/internal/execute"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/plan"
	"github.com/talward/talward/internal/project/check"
	"github.com/talward/talward/internal/project/render"
	"github.com/talward/talward/internal/run/management"
)

// poolSession is a command's view of its Cluster API and Hetzner pools. The zero value has none.
type poolSession struct {
	plan.PoolInput
	management *management.Pools
	// observer is the way to the cluster itself.
	observer    *observe.Observer
	dialTimeout time.Duration
	// alone says that the command is for no node, so it contacts none and takes no lock.
	alone bool
	// cluster and offline stand in for the nodes' session then.
	cluster string
	offline finding.List
	// hazards are those in the pools' Talos configs.
	hazards finding.List
}

// connectPools prepares to read the pools that were rendered. Close the session when done.
func (o *liveOptions) connectPools(desired *render.Desired, offline finding.List, names []string) (*poolSession, error) {
	if o.timeout <= 0 {
		return nil, finding.Usage.Errorf("--timeout must be above zero")
	}
	nodes, err := desired.Cluster.Select(names, o.pools)
	if err != nil {
		return nil, err
	}
	count := len(desired.Pools) + len(desired.HetznerPools)
	s := &poolSession{
		PoolInput:  plan.PoolInput{All: len(names)+len(o.pools) == 0, Desired: desired, Redactor: desired.Redactor},
		management: management.Connect(desired.Pools),
		alone:      len(nodes) == 0 && (count > 0 || desired.Secrets == nil),
		cluster:    desired.Cluster.Name.Value, offline: about(offline, nil),
		dialTimeout: min(o.timeout, observe.DefaultTimeout),
	}
	if count > 0 {
		s.hazards = check.Pools(desired, o.pools...)
	}
	if s.Accepted, err = o.with(desired.Cluster); err != nil {
		return nil, err
	}
	// A file with no Hetzner pool may have had one.
	if len(desired.HetznerPools) > 0 || s.All && desired.Secrets != nil {
		if s.observer, err = observe.New(desired, s.dialTimeout); err != nil {
			return nil, err
		}
		s.management.AddHetzner(desired.HetznerPools, s.observer.Kube, desired.Cluster.Endpoint.Value)
	}
	return s, nil
}

func (s *poolSession) close() {
	if s.observer != nil {
		s.observer.Close()
	}
}

// addTo reads the pools, and adds their part to a plan.
func (s *poolSession) addTo(ctx context.Context, p *plan.Plan) error {
	if s.management == nil {
		return nil
	}
	if !s.alone && !p.SeesKubernetes {
		s.management.OwnIsDown()
	}
	s.Pools = s.management.Read(ctx)
	s.Karpenter = s.management.Karpenter()
	p.Findings = slices.Concat(p.Findings, s.Accepted.Apply(s.hazards))
	p.AddPools(s.PoolInput)
	p.Findings = slices.Concat(p.Findings, s.judge(ctx, p)).Merged()
	return context.Cause(ctx)
}

func (s *poolSession) judge(ctx context.Context, p *plan.Plan) finding.List {
	return p.JudgePools(s.Accepted, func(pool *plan.Pool) facts.PoolNodes { return s.readNodes(ctx, pool) })
}

// readNodes reads the Nodes that a pool may lose, in the cluster that has them.
func (s *poolSession) readNodes(ctx context.Context, pool *plan.Pool) facts.PoolNodes {
	hasControlPlanes := slices.ContainsFunc(s.Desired.Cluster.Nodes, func(n *spec.Node) bool { return n.ControlPlane })
	if pool.Supply == plan.ClusterAPI && (!hasControlPlanes || s.Desired.Secrets == nil) {
		workload, err := s.management.Workload(ctx, pool.Seen, s.dialTimeout)
		if err != nil {
			return facts.PoolNodes{Problem: err.Error()}
		}
		defer workload.Close()
		return workload.ReadPoolNodes(ctx, pool.Going.Nodes)
	}
	if s.observer == nil {
		observer, err := observe.New(s.Desired, s.dialTimeout)
		if err != nil {
			return facts.PoolNodes{Problem: err.Error()}
		}
		s.observer = observer
	}
	return s.observer.Kube.ReadPoolNodes(ctx, pool.Going.Nodes)
}

// emptyPlan is the nodes' part of a plan for pools alone.
func (s *poolSession) emptyPlan() *plan.Plan {
	return &plan.Plan{Cluster: s.cluster, Findings: s.offline, Nodes: []*plan.Node{}, Batches: []plan.Batch{}}
}

// changePools is apply for pools alone. It needs no lock: each write is to the version that it has just checked.
func (a *app) changePools(ctx context.Context, options *changeOptions, pools *poolSession) error {
	p := pools.emptyPlan()
	if err := pools.addTo(ctx, p); err != nil {
		return err
	}
	if proceed, err := a.review(ctx, options, p); !proceed {
		return err
	}
	return a.conclude(ctx, nil, p, a.runPools(ctx, pools, p, nil))
}

// runPools adds the pools' results to the nodes'. Pools come last, as their machines join those control planes.
func (a *app) runPools(ctx context.Context, pools *poolSession, p *plan.Plan, nodes []execute.Result) []execute.Result {
	if len(p.Pools) == 0 || slices.ContainsFunc(nodes, func(result execute.Result) bool { return result.Outcome != execute.Done }) {
		return append(nodes, management.NotStarted(p.Pools)...)
	}
	// The nodes' drains may have moved pods to a pool since the plan.
	if refused := pools.judge(ctx, p).Errors(); len(refused) > 0 && ctx.Err() == nil {
		return append(nodes, management.Refused(p.Pools, refused)...)
	}
	var names []string
	for _, pool := range p.Pools {
		names = append(names, pool.Name)
	}
	progress := a.log.Progress(names)
	defer progress.Stop()
	return append(nodes, pools.management.Run(ctx, p.Pools, progress.Show)...)
}

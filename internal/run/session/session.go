// Package session is the way from a live cluster to a plan and through it: lock, look,
// plan, execute. The command line and the controllers both take it.
package session

import (
	"context"
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/cluster/observe"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/plan"
)

// Session is one piece of work's view of a cluster.
type Session struct {
	plan.Input
	Observer *observe.Observer
	// Dir holds the file lock, snapshots of etcd, and the journal's local copy.
	Dir string
	// Offline holds the findings from making the desired configs.
	Offline finding.List
	// Derive makes Desired from each reading of the facts, where there is no cluster file.
	Derive func(*Session) error
	// InCluster keeps the journal in the cluster alone, for a process whose disk ends with it.
	InCluster bool

	journal *journal.Journal
	// locked says that the session has taken the lock, so that any run is its own.
	locked bool
}

// Close drops the connections.
func (s *Session) Close() { s.Observer.Close() }

// Read observes the cluster and loads the journal.
func (s *Session) Read(ctx context.Context) error {
	s.Facts = s.Observer.WithTraces(ctx, s.Nodes)
	if s.Derive != nil && ctx.Err() == nil {
		if err := s.Derive(s); err != nil {
			return err
		}
	}
	s.Observer.ReadStorage(ctx, s.Facts)
	s.Observer.ReadForUpgrade(ctx, s.Facts)
	s.Observer.ReadTuning(ctx, s.Facts, s.Desired)
	return s.ReadJournal(ctx)
}

// ReadForWipe is Read, with what the plan of a wipe needs to know about the one node.
func (s *Session) ReadForWipe(ctx context.Context) error {
	if err := s.Read(ctx); err != nil {
		return err
	}
	s.Observer.ReadForWipe(ctx, s.Facts, s.Nodes[0].Name)
	return nil
}

// ReadJournal loads the journal, once there are facts, and finds out whether another run is writing it.
func (s *Session) ReadJournal(ctx context.Context) error {
	// Asking only before or only after would take the entries of a run that begins or ends meanwhile for interrupted.
	s.Running = s.otherRun(ctx)
	err := s.loadJournal(ctx)
	if s.Running == nil && len(s.Journal) > 0 {
		s.Running = s.otherRun(ctx)
	}
	return err
}

func (s *Session) otherRun(ctx context.Context) *journal.Run {
	if s.locked {
		return nil
	}
	return journal.Running(ctx, s.Dir, s.Observer.Kube, s.Facts.Kubernetes.Reachable)
}

func (s *Session) loadJournal(ctx context.Context) (err error) {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case s.InCluster:
		s.journal, err = journal.LoadShared(ctx, s.Observer.Kube)
	default:
		s.journal, err = journal.Load(ctx, s.Dir, s.Observer.Kube, s.Facts.Kubernetes.Reachable)
	}
	if err == nil {
		err = s.journal.Adopt(s.Facts.ControlPlanes())
	}
	if err == nil {
		s.Journal = s.journal.Entries()
	}
	return err
}

// Plan plans from what was last read, and then reads and judges the pods that the plan disturbs.
func (s *Session) Plan(ctx context.Context, planner func(plan.Input) *plan.Plan) *plan.Plan {
	p := planner(s.Input)
	if emptied := p.Emptied(s.Facts.Kubernetes); len(emptied) > 0 {
		var names []string
		for _, n := range emptied {
			names = append(names, n.NodeName)
		}
		p.Findings.Add(plan.JudgeTenants(emptied, s.Observer.Kube.ReadTenants(ctx, names))...)
	}
	for _, n := range p.Nodes {
		p.Findings.Add(s.previewSync(ctx, n)...)
		for _, taint := range n.Evicts {
			evicted, err := s.Observer.Kube.Intolerant(ctx, n.NodeName, facts.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
			p.Findings.Add(n.JudgeTaint(taint, evicted, err)...)
		}
		if slices.Contains(n.Steps, plan.StepRetireNode) && s.Facts.Kubernetes.Reachable {
			p.Findings.Add(n.JudgeRename(s.Observer.Kube.ReadClaims(ctx, n.NodeName))...)
		}
		if len(n.Unmounts) == 0 {
			continue
		}
		claims := facts.Claims{Problem: s.Facts.Kubernetes.Problem}
		if s.Facts.Kubernetes.Reachable {
			claims = s.Observer.Claims(ctx, n.Desired.Node, n.NodeName)
		} else if !gate.HasEtcd(s.Facts) {
			continue
		}
		p.Findings.Add(n.JudgeUnmounts(claims, s.Facts.Longhorn)...)
	}
	p.Findings = slices.Concat(p.Findings, s.Offline).Merged()
	return p
}

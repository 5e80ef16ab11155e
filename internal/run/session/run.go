package session

import (
	"context"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/execute"
	"github.com/talward/talward/internal/execute/event"
	"github.com/talward/talward/internal/plan"
)

// DefaultWait is how long each wait may take. Servers can spend ten minutes in their firmware.
const DefaultWait = 15 * time.Minute

// Change says how a session changes the cluster.
type Change struct {
	// Command is what others are told that the run does.
	Command string
	// Timeout bounds each wait.
	Timeout time.Duration
	// DryRun only looks: it takes no lock and waits for no node.
	DryRun bool
	// Removes is for work that needs no answer from the machine.
	Removes bool
	// Read takes the place of the session's own.
	Read func(context.Context) error
	// Progress runs a stretch of work, and shows its events.
	Progress func(work func(event.Sink))
}

// To is the Progress that hands every event to one sink.
func To(sink event.Sink) func(func(event.Sink)) {
	return func(work func(event.Sink)) { work(sink) }
}

// Run is a session that holds the lock and has looked at the cluster.
type Run struct {
	session  *Session
	executor *execute.Executor
	progress func(work func(event.Sink))
}

// Begin takes the lock, reads the cluster, and waits for nodes that an interrupted run left
// on their way down or up. The context that it returns ends if another run takes the
// lock. Call End when done.
func (s *Session) Begin(ctx context.Context, change Change) (_ *Run, _ context.Context, err error) {
	r := &Run{session: s, progress: change.Progress, executor: &execute.Executor{
		Cluster: s.Desired.Cluster, Observer: s.Observer, Timeout: change.Timeout, Dir: s.Dir,
	}}
	read := change.Read
	if read == nil {
		read = s.Read
	}
	if !change.DryRun {
		if r.executor.Lock, ctx, err = journal.AcquireFor(ctx, s.Dir, s.Observer.Kube, change.Command); err != nil {
			return nil, nil, err
		}
		s.locked = true
	}
	// The file lock stands in for a Lease that cannot be had, but not between pods.
	if s.InCluster && !change.DryRun {
		err = r.executor.Lock.Renew(ctx)
	}
	leased := !change.DryRun && r.executor.Lock.Held()
	if err == nil {
		err = read(ctx)
	}
	// What was read without the Lease may be half of another run's work.
	if err == nil && !change.DryRun && s.Facts.Kubernetes.Reachable && !leased {
		if err = r.executor.Lock.Renew(ctx); err == nil {
			err = read(ctx)
		} else if ctx.Err() == nil {
			err = nil
		}
	}
	if err == nil && !change.DryRun {
		r.show(func() {
			if r.executor.Settle(ctx, s.Input, change.Removes) {
				err = read(ctx)
			}
		})
	}
	if err != nil {
		r.End()
		return nil, nil, err
	}
	return r, ctx, nil
}

func (r *Run) show(work func()) {
	r.progress(func(sink event.Sink) {
		r.executor.Journal, r.executor.Events = r.session.journal, sink
		work()
	})
}

// Execute carries a plan out.
func (r *Run) Execute(ctx context.Context, p *plan.Plan) (results []execute.Result) {
	r.show(func() { results = r.executor.Run(ctx, p) })
	return results
}

// Tidy is a run's last act, whether or not it had work.
func (r *Run) Tidy(ctx context.Context, p *plan.Plan, complete bool) error {
	r.executor.Journal = r.session.journal
	return r.executor.Tidy(ctx, p, complete)
}

// Finish sees a plan for one node through, with nobody to ask. The result has the
// plan's findings too. A plan without work is done.
func (r *Run) Finish(ctx context.Context, p *plan.Plan) execute.Result {
	result := execute.Result{Node: r.session.Nodes[0].Name, Outcome: execute.Done}
	if p.Blocked() {
		result.Outcome, result.Findings = execute.Refused, p.Findings
		return result
	}
	if p.HasWork() {
		result = r.Execute(ctx, p)[0]
	}
	result.Findings = append(result.Findings, p.Findings...)
	if err := r.Tidy(ctx, p, result.Outcome == execute.Done); err != nil && result.Outcome == execute.Done {
		result.Outcome, result.Findings = execute.Failed, append(result.Findings, finding.From(err, finding.Failed)...)
	}
	result.Findings = result.Findings.Merged()
	return result
}

// End frees the lock.
func (r *Run) End() {
	if r.executor.Lock != nil {
		r.executor.Lock.Release()
	}
}

// Package execute carries a plan out. Every command's work is a list of the same
// steps, and each step checks its gates on fresh facts, acts, and then verifies
// the effect, because Talos answers OK to many calls that fail later.
package execute

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/cluster/observe"
	"github.com/talward/talward/internal/execute/event"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/plan"
)

// Executor runs plans on one cluster. The caller holds the lock.
type Executor struct {
	Cluster  *spec.Cluster
	Observer *observe.Observer
	Journal  *journal.Journal
	Lock     *journal.Lock
	// Timeout bounds each wait.
	Timeout time.Duration
	Events  event.Sink
	// Dir is the cluster's folder on the workstation.
	Dir string

	// out holds the Nodes that have passed the gates and are not back yet.
	outMu sync.Mutex
	out   []string
	// warnedOfJournal keeps a warning that every write would give to one.
	warnedOfJournal sync.Once
	// listedSeries has the first node of a series put all of them in the journal.
	listedSeries sync.Once
	// finished counts the nodes whose work is done.
	finished atomic.Int64
	// registered holds the installer images whose schematics the factory has been given.
	registering sync.Mutex
	registered  map[string]bool

	// restoring holds the nodes of a restore, and offline says that it has yet to bring
	// Kubernetes back. An API server without a quorum lets every request time out.
	restoring []*operation
	offline   atomic.Bool
}

// Outcome is how a node's work ended.
type Outcome string

// The outcomes.
const (
	Done        Outcome = "done"
	Failed      Outcome = "failed"
	Refused     Outcome = "refused"
	Interrupted Outcome = "interrupted"
	NotStarted  Outcome = "not-started"
	// FirstStageDone is for a node that has joined, when the run stopped before its second stage.
	FirstStageDone Outcome = "first-stage-done"
)

// Result is the end of one node's work.
type Result struct {
	Node    string  `json:"node"`
	Outcome Outcome `json:"outcome"`
	// Pool is set in place of Node for a Cluster API or Hetzner pool.
	Pool string `json:"pool,omitempty"`
	// Step is where it stopped, if it did.
	Step     plan.Step    `json:"step,omitempty"`
	Findings finding.List `json:"-"`
}

// rebootSpacing keeps the nodes of a pool out of step. Otherwise all would list the Nodes,
// write the journal and come back in the same instant, round after round, and wait for each other.
const rebootSpacing = 100 * time.Millisecond

// Run carries the plan out, and returns a result for each node with work. Once a
// node fails no other is started, and those under way are seen through.
func (x *Executor) Run(ctx context.Context, p *plan.Plan) []Result {
	if p.Restore != nil {
		return x.runRestore(ctx, p)
	}
	var operations []*operation
	byNode := map[string]*operation{}
	var stopped atomic.Bool
	reboots := rate.NewLimiter(rate.Every(rebootSpacing), 1)
	for _, batch := range p.Batches {
		slots := make(chan struct{}, batch.Parallel)
		var running sync.WaitGroup
		for _, name := range batch.Nodes {
			if byNode[name] == nil {
				byNode[name] = newOperation(x, p, p.Node(name))
				operations = append(operations, byNode[name])
			}
			o := byNode[name]
			if slots <- struct{}{}; o.node.Risk.Reboot && !stopped.Load() {
				// The operation itself reports an interruption.
				_ = reboots.Wait(ctx)
			}
			if stopped.Load() {
				<-slots
				continue
			}
			running.Go(func() {
				defer func() { <-slots }()
				if !o.run(ctx, batch.Stage) {
					stopped.Store(true)
				}
			})
		}
		running.Wait()
	}
	results := make([]Result, len(operations))
	for i, o := range operations {
		results[i] = Result{Node: o.node.Name, Outcome: o.outcome, Step: o.stoppedAt, Findings: o.findings}
	}
	return results
}

// Tidy is a run's last act, whether or not it had work. It drops the entries that
// have no more use, and sends the cluster what the journal still owes it.
func (x *Executor) Tidy(ctx context.Context, p *plan.Plan, complete bool) error {
	if err := x.Journal.TidySeries(complete && p.Reboots, time.Now()); err != nil {
		return err
	}
	// A workstation that crashed may bring back an entry about a machine that has been replaced since.
	entries := x.Journal.Entries()
	for _, n := range p.Nodes {
		if entry := entries[n.Name]; entry.Open() && n.Action == plan.ActionNone && !p.Blocked() && !entry.Binds(n.Seen) {
			if err := x.Journal.Close(n.Name); err != nil {
				return err
			}
		}
		if n.Adopts && n.Action == plan.ActionNone && !p.Blocked() && complete {
			if err := x.Observer.Kube.SetMetadata(ctx, n.NodeName, n.Metadata); err != nil {
				return fmt.Errorf("recording the labels of %s as talward's: %w", n.Name, err)
			}
		}
	}
	return x.flushJournal(ctx)
}

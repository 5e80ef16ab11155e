// Package execute carries a plan out. Every command's work is a list of the same
// steps, and each step checks its gates on fresh facts, acts, and then verifies
// the effect, because Talos answers OK to many calls that fail later.
package execute

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/talward/talward/internal/event"
	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/journal"
	"github.com/talward/talward/internal/observe"
	"github.com/talward/talward/internal/plan"
	"github.com/talward/talward/internal/snapshot"
	"github.com/talward/talward/internal/spec"
	"github.com/talward/talward/internal/wait"
)

// Executor runs plans on one cluster. The caller holds the lock.
type Executor struct {
	Cluster  *spec.Cluster
	Observer *observe.Observer
	Journal  *journal.Journal
	Lock     *journal.Lock
	Accepted finding.Accepted
	// Timeout bounds each wait.
	Timeout time.Duration
	Events  event.Sink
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
)

// Result is the end of one node's work.
type Result struct {
	Node    string  `json:"node"`
	Outcome Outcome `json:"outcome"`
	// Step is where it stopped, if it did.
	Step     plan.Step    `json:"step,omitempty"`
	Findings finding.List `json:"-"`
}

// Run carries the plan out, and returns a result for each node with work. Once a
// node fails no other is started, and those under way are seen through.
func (x *Executor) Run(ctx context.Context, p *plan.Plan) []Result {
	var results []Result
	var stopped atomic.Bool
	for _, batch := range p.Batches {
		done := make([]Result, len(batch.Nodes))
		slots := make(chan struct{}, batch.Parallel)
		var running sync.WaitGroup
		for i, name := range batch.Nodes {
			slots <- struct{}{}
			if stopped.Load() {
				done[i] = Result{Node: name, Outcome: NotStarted}
				<-slots
				continue
			}
			running.Go(func() {
				defer func() { <-slots }()
				if done[i] = newOperation(x, p, p.Node(name)).run(ctx); done[i].Outcome != Done {
					stopped.Store(true)
				}
			})
		}
		running.Wait()
		results = append(results, done...)
	}
	return results
}

// Tidy is a run's last act, whether or not it had work. A reboot command that is
// complete ends any series of reboots, and every run sends the cluster what the journal still owes it.
func (x *Executor) Tidy(ctx context.Context, p *plan.Plan, complete bool) error {
	for node, entry := range x.Journal.Entries() {
		if complete && p.Reboots && entry.DoneIn != "" {
			if err := x.Journal.Close(node); err != nil {
				return err
			}
		}
	}
	return x.syncJournal(ctx)
}

// syncJournal leaves the journal local while Kubernetes does not answer.
func (x *Executor) syncJournal(ctx context.Context) error {
	err := x.Lock.Renew(ctx)
	if isRefusal(err) {
		return err
	}
	if err == nil {
		_ = x.Journal.Sync(ctx)
	}
	return nil
}

func isRefusal(err error) bool { return errors.As(err, new(*finding.Refusal)) }

// Settle waits for those of the nodes that an interrupted run left on their way
// down or up, since nothing can be planned for them until they answer. It reports
// whether it waited for any. One that never answers is left for the plan to report.
func (x *Executor) Settle(ctx context.Context, seen *snapshot.Cluster, nodes []*spec.Node) bool {
	if x.Accepted.Has(finding.NodeUnreachable) {
		return false
	}
	entries := x.Journal.Entries()
	settled := func(m snapshot.Machine) bool {
		entry := entries[m.Name]
		return m.Settled() || m.Access == snapshot.Maintenance || m.Access == snapshot.Foreign || !entry.Open() || !entry.Touched
	}
	var waiting sync.WaitGroup
	waited := false
	for _, node := range nodes {
		if settled(seen.Machine(node.Name)) {
			continue
		}
		waited = true
		waiting.Go(func() {
			x.Events(event.Event{Node: node.Name, Kind: event.Started, Text: fmt.Sprintf("picking up an interrupted %s", entries[node.Name].Operation)})
			report := func(pending string) { x.Events(event.Event{Node: node.Name, Kind: event.Waiting, Text: pending}) }
			err := wait.Until(ctx, x.Timeout, report, func(ctx context.Context) (string, error) {
				if m := x.Observer.Machine(ctx, node); !settled(m) {
					return gate.Answering(m), nil
				}
				return "", nil
			})
			if err != nil {
				x.Events(event.Event{Node: node.Name, Kind: event.Stopped, Text: "does not answer"})
			} else {
				x.Events(event.Event{Node: node.Name, Kind: event.Done, Text: "answers again"})
			}
		})
	}
	waiting.Wait()
	return waited
}

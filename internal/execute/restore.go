package execute

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/safefile"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/cluster/backup"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/execute/event"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/plan"
)

// restoreParallel is how many nodes are in one phase at once.
const restoreParallel = 50

// runRestore takes all nodes through each phase before the next.
func (x *Executor) runRestore(ctx context.Context, p *plan.Plan) (results []Result) {
	start := time.Now()
	x.offline.Store(!p.SeesKubernetes)
	x.restoring = nil
	for _, n := range p.Nodes {
		if len(n.Steps) > 0 {
			x.restoring = append(x.restoring, newOperation(x, p, n))
		}
	}
	var stopped atomic.Bool
	for _, phase := range p.Restore.Phases {
		var group errgroup.Group
		group.SetLimit(restoreParallel)
		for _, o := range x.restoring {
			names := phase[o.node.Name]
			group.Go(func() error {
				switch {
				case len(names) == 0 || stopped.Load():
				case !o.take(ctx, names, gate.Risk{}):
					stopped.Store(true)
				case slices.Contains(names, plan.StepClose):
					o.outcome = Done
					o.emit(event.Done, "done in "+time.Since(start).Round(100*time.Millisecond).String())
				}
				return nil
			})
		}
		_ = group.Wait()
	}
	for _, o := range x.restoring {
		if o.outcome == NotStarted && o.entry.Touched {
			o.outcome = Unfinished
		} else if o.outcome == NotStarted && o.opened {
			o.findings.Add(finding.From(o.forget(ctx), finding.Failed)...)
		}
		results = append(results, Result{Node: o.node.Name, Outcome: o.outcome, Step: o.stoppedAt, Findings: o.findings})
	}
	return results
}

// Unfinished is for a node in a restore that stopped at another node.
const Unfinished Outcome = "unfinished"

func (o *operation) restoreGate(ctx context.Context) error {
	return o.pass(ctx, func(ctx context.Context) (finding.List, error) {
		seen := o.Observer.WithData(ctx, o.Cluster.ControlPlanes())
		// An earlier run's recovery may have shown only since the plan. What lives is then the new cluster, which no wipe may touch.
		wipes := slices.ContainsFunc(o.plan.Nodes, func(n *plan.Node) bool { return n.Loss.Wipes() })
		if o.recovering(seen) && !wipes {
			return nil, nil
		}
		return gate.Restore(seen), nil
	})
}

// recovering reports whether this node has been told to recover, and has data since.
func (o *operation) recovering(seen *facts.Cluster) bool {
	return o.entry.Bootstrap && gate.EtcdData(seen.Machine(o.node.Name)) == facts.Yes
}

// saveMember keeps what the wipe takes, under a name that no later snapshot pushes out.
func (o *operation) saveMember(ctx context.Context) error {
	working := o.node.Seen.Etcd.Leader != 0
	// The run that sent the reset had saved it, and the data may be going just now.
	if o.entry.ResetSent && !working {
		return nil
	}
	o.announce("saving its etcd data")
	dir := filepath.Join(o.Dir, "snapshots")
	if err := safefile.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	var saved *facts.Backup
	err := o.awaitFor(ctx, snapshotPatience, func(ctx context.Context) (string, error) {
		// A large database takes longer than a visit allows for a call.
		ctx, cancel := context.WithTimeout(ctx, o.Timeout)
		defer cancel()
		return o.look(ctx, func(_ context.Context, m facts.Machine, conn *talos.Conn) (_ string, err error) {
			working = working || m.Etcd.Leader != 0
			path := filepath.Join(dir, fmt.Sprintf("before-restore-%s-%s.db", m.Name, time.Now().UTC().Format("20060102T150405.000Z")))
			if saved, err = backup.Take(ctx, path, m, conn); err != nil {
				return "a whole copy (" + talos.Reason(err) + ")", nil
			}
			return "", nil
		})
	})
	switch {
	case wait.TimedOut(err) && working:
		return finding.Refuse(finding.LastEtcdCopy.Errorf("the only member is not wiped without a fresh snapshot, and talward %v", err).
			Fixf("check that %s has room", o.Dir))
	case wait.TimedOut(err):
		return o.refuseUnlessAccepted(finding.EtcdSnapshot.Errorf("the member's data cannot be saved before the wipe: talward %v", err).
			Fixf("check that %s has room", o.Dir))
	case err != nil:
		return err
	}
	file := o.plan.Restore.Backup
	o.announceFinding(finding.EtcdSnapshot.Notef("its etcd data, at revision %d where the file has %d, is saved in %s",
		saved.Revision, file.Revision, saved.Path))
	if behind := gate.Behind(file, saved); working && len(behind) > 0 {
		return o.refuseUnlessAccepted(behind[0])
	}
	return nil
}

package execute

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"

	"github.com/talward/talward/internal/backup"
	"github.com/talward/talward/internal/event"
	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/journal"
	"github.com/talward/talward/internal/kube"
	"github.com/talward/talward/internal/machineconfig"
	"github.com/talward/talward/internal/plan"
	"github.com/talward/talward/internal/snapshot"
	"github.com/talward/talward/internal/talos"
	"github.com/talward/talward/internal/wait"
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
func (o *operation) recovering(seen *snapshot.Cluster) bool {
	return o.entry.Bootstrap && gate.EtcdData(seen.Machine(o.node.Name)) == snapshot.Yes
}

// saveMember keeps what the wipe takes, under a name that no later snapshot pushes out.
func (o *operation) saveMember(ctx context.Context) error {
	working := o.node.Seen.Etcd.Leader != 0
	if o.entry.Backup.Saved && !working {
		return nil
	}
	o.announce("saving its etcd data")
	dir := filepath.Join(o.Dir, "snapshots")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	var saved *snapshot.Backup
	err := o.awaitFor(ctx, snapshotPatience, func(ctx context.Context) (string, error) {
		// A large database takes longer than a visit allows for a call.
		ctx, cancel := context.WithTimeout(ctx, o.Timeout)
		defer cancel()
		return o.look(ctx, func(_ context.Context, m snapshot.Machine, conn *talos.Conn) (_ string, err error) {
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
		return finding.Refuse(finding.LastEtcdCopy.Errorf("the only member is not wiped without a fresh snapshot, and talward %v", err).Fixf("check that %s has room", o.Dir))
	case wait.TimedOut(err):
		return o.refuseUnlessAccepted(finding.EtcdSnapshot.Errorf("the member's data cannot be saved before the wipe: talward %v", err).Fixf("check that %s has room", o.Dir))
	case err != nil:
		return err
	}
	file := o.plan.Restore.Backup
	o.announceFinding(finding.EtcdSnapshot.Notef("its etcd data, at revision %d where the file has %d, is saved in %s", saved.Revision, file.Revision, saved.Path))
	if behind := gate.Behind(file, saved); working && len(behind) > 0 {
		if err := o.refuseUnlessAccepted(behind[0]); err != nil {
			return err
		}
	}
	o.entry.Backup = &journal.Backup{Path: file.Path, Digest: file.Digest, Saved: true}
	return o.record(ctx)
}

// recoverEtcd ends once the node runs etcd. The call is repeated only to the same node,
// and Talos refuses it there as soon as there is data.
func (o *operation) recoverEtcd(ctx context.Context) error {
	o.opened = true
	var sent time.Time
	var shut finding.List
	err := o.await(ctx, func(ctx context.Context) (string, error) {
		shut = nil
		if o.entry.Bootstrap && o.Observer.Machine(ctx, o.spec).Etcd.Running {
			return "", nil
		} else if !sent.IsZero() && time.Since(sent) < bootstrapPatience {
			return "etcd to start from the snapshot", nil
		}
		seen := o.Observer.WithData(ctx, o.Cluster.ControlPlanes())
		if o.recovering(seen) {
			return "etcd to start from the snapshot", nil
		}
		if pending, err := o.allCleared(seen); pending != "" || err != nil {
			return pending, err
		}
		if shut = o.Accepted.Apply(gate.Restore(seen)).Errors(); shut.Has(finding.EtcdAlive) {
			return "", finding.Refuse(shut...)
		} else if len(shut) > 0 {
			return "gate " + string(shut[0].Code) + ": " + shut[0].Message, nil
		}

		ctx, cancel := context.WithTimeout(ctx, o.Timeout)
		defer cancel()
		return o.look(ctx, func(_ context.Context, m snapshot.Machine, conn *talos.Conn) (string, error) {
			// An earlier call may be reading the upload just now.
			if !o.entry.Bootstrap || !conn.HasUpload(ctx) {
				if pending, err := o.upload(ctx, conn); pending != "" || err != nil {
					return pending, err
				}
			}
			calledBefore := o.entry.Bootstrap
			if err := o.commitRestore(); err != nil {
				return "", err
			}
			pending, occupied := "etcd to start from the snapshot", false
			err := o.change(ctx, m, "recover etcd", func(ctx context.Context) error {
				switch err := conn.Recover(ctx, o.plan.Restore.Backup.Raw); talos.Code(err) {
				case codes.OK, codes.AlreadyExists:
					sent, occupied = time.Now(), err != nil && !calledBefore
				case codes.FailedPrecondition:
					pending = "Talos to allow the recovery (" + talos.Reason(err) + ")"
				default:
					return err
				}
				return nil
			})
			if occupied {
				o.entry.Bootstrap = false
				return "", finding.Refuse(unplannedData(m.Name))
			}
			return pending, err
		})
	})
	if wait.TimedOut(err) && len(shut) > 0 {
		return finding.Refuse(shut...)
	}
	return err
}

// allCleared waits until every control plane that answers shows an empty data folder.
func (o *operation) allCleared(seen *snapshot.Cluster) (pending string, err error) {
	for _, m := range seen.ControlPlanes() {
		planned := len(o.plan.Node(m.Name).Steps) > 0
		switch data := gate.EtcdData(m); {
		case data == snapshot.Yes:
			return "", finding.Refuse(unplannedData(m.Name))
		case data == snapshot.Unknown && (planned || m.Access == snapshot.Configured):
			pending = m.Name + " to show that it has no etcd data"
		}
	}
	return pending, nil
}

func unplannedData(node string) finding.Finding {
	return finding.ClusterExists.Errorf("%s holds etcd data that the plan did not know of, so the snapshot would start a second cluster", node).
		Fixf("run the same command again, and it plans for that")
}

func (o *operation) upload(ctx context.Context, conn *talos.Conn) (pending string, err error) {
	o.announce("uploading the snapshot")
	verified := o.plan.Restore.Backup
	file, err := os.Open(verified.Path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	digest := sha256.New()
	switch err := conn.Upload(ctx, io.TeeReader(file, digest)); {
	case talos.Unanswered(err) || talos.Code(err) == codes.FailedPrecondition:
		return "Talos to take the snapshot (" + talos.Reason(err) + ")", nil
	case err != nil:
		return "", rejected("take the snapshot", err)
	case hex.EncodeToString(digest.Sum(nil)) != verified.Digest:
		return "", finding.SnapshotDamaged.Errorf("%s has changed since it was verified", verified.Path).Fixf("run the same command again")
	}
	return "", nil
}

// commitRestore writes all that a later run needs once the cluster's journal is the
// snapshot's. No other node has a step in this phase.
func (o *operation) commitRestore() error {
	if err := o.Lock.Disregard(o.plan.Restore.Backup.Lease); err != nil {
		return err
	}
	if err := o.dropLeftOut(); err != nil {
		return err
	}
	for _, other := range o.restoring {
		other.entry.Touched = true
		if err := o.Journal.Write(other.entry); err != nil {
			return err
		}
	}
	o.entry.Bootstrap = true
	return nil
}

// dropLeftOut closes the entries of the nodes that this run has no steps for, since
// nothing else would.
func (o *operation) dropLeftOut() error {
	for node := range o.Journal.Entries() {
		if !slices.ContainsFunc(o.restoring, func(other *operation) bool { return other.node.Name == node }) {
			if err := o.Journal.Close(node); err != nil {
				return err
			}
		}
	}
	return nil
}

// voidJournal ends what was under way when the snapshot was taken.
func (o *operation) voidJournal(ctx context.Context) error {
	if err := o.dropLeftOut(); err != nil {
		return err
	}
	return o.await(ctx, func(ctx context.Context) (string, error) {
		err := o.Lock.Renew(ctx)
		if isRefusal(err) {
			return "", err
		} else if err == nil {
			o.offline.Store(false)
			err = o.Journal.Void(ctx, o.plan.Restore.Backup.Digest)
		}
		if err != nil {
			return "the Kubernetes API (" + kube.Reason(err) + ")", nil
		}
		kubernetes := o.Observer.Kubernetes(ctx, "")
		if !kubernetes.Reachable {
			return "the Kubernetes API (" + kubernetes.Problem + ")", nil
		}
		for name, node := range kubernetes.Nodes {
			if !node.OurCordon {
				continue
			}
			if err := o.Observer.Kube.Uncordon(ctx, name); err != nil {
				return "the Kubernetes API (" + kube.Reason(err) + ")", nil
			}
		}
		return "", nil
	})
}

// rejoin reboots a control plane whose etcd has given up. Talos tries to join for half an
// hour, and its API cannot start that service again.
func (o *operation) rejoin(ctx context.Context) error {
	gaveUp := false
	err := o.watch(ctx, func(ctx context.Context, m snapshot.Machine, conn *talos.Conn) (string, error) {
		if pending := gate.Answering(m); pending != "" || m.Etcd.Running {
			return pending, nil
		}
		conn.ReadTraces(ctx, &m)
		needed, refusal := gate.Rejoin(m)
		if gaveUp = needed; !needed {
			return "etcd to join the restored cluster", nil
		}
		if o.entry.BootID = m.BootID; len(refusal) > 0 {
			return "", o.refuseUnlessAccepted(refusal[0])
		}
		return "", nil
	})
	if err != nil || !gaveUp {
		return err
	}
	o.announce("rebooting, because its etcd has given up joining")
	if err := o.reboot(ctx); err != nil {
		return err
	}
	return o.awaitReboot(ctx)
}

// restartKubelet also waits to hear from the new one: the snapshot's Node is Ready whatever it does.
func (o *operation) restartKubelet(ctx context.Context) error {
	accepted := false
	return o.forWorker(o.watch(ctx, func(ctx context.Context, m snapshot.Machine, conn *talos.Conn) (string, error) {
		switch kubelet := m.Programs[machineconfig.Kubelet]; {
		case kubelet.Started != o.entry.Restarts[machineconfig.Kubelet]:
			if !kubelet.Healthy || !o.hasReported(ctx, kubelet.Since) {
				return "the new kubelet to reach Kubernetes", nil
			}
			return "", nil
		case accepted:
			return "the kubelet to restart", nil
		}
		return "the kubelet to restart", o.change(ctx, m, "restart the kubelet", func(ctx context.Context) error {
			err := conn.RestartKubelet(ctx)
			accepted = err == nil
			return err
		})
	}))
}

func (o *operation) awaitWorker(ctx context.Context) error {
	if o.findings.Has(finding.NodeUnhealthy) {
		return nil
	}
	return o.forWorker(o.awaitHealthy(ctx))
}

// forWorker keeps a worker that is sick for reasons of its own from holding the restore
// open, and with it the commands that would mend it.
func (o *operation) forWorker(err error) error {
	if o.spec.ControlPlane || !wait.TimedOut(err) {
		return err
	}
	o.announceFinding(finding.NodeUnhealthy.Warnf("%v", err).Fixf("talward doctor %s", o.node.Name))
	return nil
}

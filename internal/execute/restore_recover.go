package execute

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"slices"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/cluster/kube"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
)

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
		// Every member is cleared by now. An API server that still answers does so from its cache, and not for long.
		if shut = o.node.Accepted.Apply(gate.Restore(seen)).Errors(); len(shut) > 0 {
			return awaitedGate(shut[0]), nil
		}

		ctx, cancel := context.WithTimeout(ctx, o.Timeout)
		defer cancel()
		return o.look(ctx, func(_ context.Context, m facts.Machine, conn *talos.Conn) (string, error) {
			return o.sendRecovery(ctx, m, conn, &sent)
		})
	})
	if wait.TimedOut(err) && len(shut) > 0 {
		return finding.Refuse(shut...)
	}
	return err
}

// sendRecovery uploads the snapshot and calls for the recovery. It sets sent once Talos has answered that it recovers, or has data.
func (o *operation) sendRecovery(ctx context.Context, m facts.Machine, conn *talos.Conn, sent *time.Time) (string, error) {
	// An earlier call may be reading the upload just now.
	if !o.entry.Bootstrap || !conn.HasUpload(ctx) {
		if pending, err := o.upload(ctx, conn); pending != "" || err != nil {
			return pending, err
		}
	}
	calledBefore := o.entry.Bootstrap
	if err := o.commitRestore(ctx); err != nil {
		return "", err
	}
	pending, called, occupied := "etcd to start from the snapshot", false, false
	err := o.change(ctx, m, "recover etcd", func(ctx context.Context) error {
		called = true
		switch err := conn.Recover(ctx, o.plan.Restore.Backup.Raw); talos.Code(err) {
		case codes.OK, codes.AlreadyExists:
			*sent, occupied = time.Now(), err != nil && !calledBefore
		case codes.FailedPrecondition:
			pending = "Talos to allow the recovery (" + talos.Reason(err) + ")"
		default:
			return err
		}
		return nil
	})
	if o.entry.Bootstrap = calledBefore || called; occupied {
		o.entry.Bootstrap = false
		return "", finding.Refuse(unplannedData(m.Name))
	}
	return pending, err
}

// allCleared waits until every control plane that answers shows an empty data folder.
func (o *operation) allCleared(seen *facts.Cluster) (pending string, err error) {
	for _, m := range seen.ControlPlanes() {
		planned := len(o.plan.Node(m.Name).Steps) > 0
		switch data := gate.EtcdData(m); {
		case data == facts.Yes:
			return "", finding.Refuse(unplannedData(m.Name))
		case data == facts.Unknown && (planned || m.Access == facts.Configured):
			pending = m.Name + " to show that it has no etcd data"
		}
	}
	return pending, nil
}

func unplannedData(node string) finding.Finding {
	return finding.ClusterExists.Errorf("%s holds etcd data that the plan did not know of, "+
		"so the snapshot would start a second cluster", node).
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
func (o *operation) commitRestore(ctx context.Context) error {
	o.offline.Store(true)
	if err := o.Lock.Disregard(o.plan.Restore.Backup.Lease); err != nil {
		return err
	}
	if err := o.dropLeftOut(); err != nil {
		return err
	}
	if err := o.amendAll(func(b *journal.Backup) { b.Recovers = o.node.Name }); err != nil {
		return err
	}
	// Should this node go silent, the others tell the next run to choose no second one.
	for _, other := range o.restoring {
		if other != o && other.carriesMark() {
			if err := other.mark(ctx); err != nil {
				return err
			}
		}
	}
	o.entry.Bootstrap = true
	return nil
}

func (o *operation) amendAll(change func(*journal.Backup)) error {
	for _, other := range o.restoring {
		change(other.entry.Backup)
		other.entry.Touched = true
		if err := o.Journal.Write(other.entry); err != nil {
			return err
		}
	}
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
	if err := o.amendAll(func(b *journal.Backup) { b.Listed = true }); err != nil {
		return err
	}
	return o.await(ctx, func(ctx context.Context) (string, error) {
		err := o.Lock.Renew(ctx)
		if finding.IsRefusal(err) {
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

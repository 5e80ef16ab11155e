package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/backup"
	"github.com/talward/talward/internal/cluster/observe"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/report/view"
)

func (a *app) snapshot(ctx context.Context, options *liveOptions, target string) error {
	if target == toStdout {
		// Not even a failure may be mixed into the stream.
		a.out.Redirect(a.stderr)
		if view.IsTerminal(a.stdout) {
			return finding.Usage.Errorf("a snapshot is binary and holds the cluster's secrets, so it is not written to a terminal").
				Fixf("pipe or redirect the output, or name a file")
		}
	}
	desired, findings := a.load(ctx)
	if desired == nil {
		return findings
	}
	path, cleanUp, err := snapshotPath(target, desired.Cluster.Name.Value, time.Now())
	if err != nil {
		return err
	}
	defer cleanUp()
	s, err := options.connect(desired, nil, nil, observe.DefaultTimeout)
	if err != nil {
		return err
	}
	defer s.Close()

	taker := &snapshotTaker{
		observer: s.Observer, timeout: options.timeout,
		failed: finding.EtcdSnapshot.Errorf("no control plane gave a snapshot:").Fixf("talward doctor"),
	}
	saved, from, err := taker.best(ctx, path, bestFirst(s.Observer.WithData(ctx, desired.Cluster.ControlPlanes()).Machines))
	if local, ok := errors.AsType[*fs.PathError](err); ok {
		return finding.Failed.Errorf("cannot write %s: %v", path, local.Err)
	} else if err != nil {
		return err
	}
	if target == toStdout {
		if err := a.stream(ctx, path, cleanUp); err != nil {
			return finding.Failed.Errorf("cannot write the snapshot to standard output: %v", err)
		}
		saved.Path = toStdout
	}
	findings = finding.List{}
	if !from.Etcd.Healthy() {
		f := finding.SnapshotBehind.Warnf("the member is not healthy (%s), so it may lack the cluster's last changes. "+
			"Its data is the newest that could be read", from.Etcd.Problem)
		if len(taker.unread) > 0 {
			f.Message += ", but there may be newer on " + strings.Join(taker.unread, " or ")
		}
		findings.Add(f.On(from.Name).Fixf("talward doctor"))
	}
	if saved.Raw {
		findings.Add(finding.SnapshotUnverified.Warnf("etcd does not answer, so this is a copy of its file, without a checksum").On(from.Name).
			Fixf("a restore from it needs --accept %s", finding.SnapshotUnverified))
	}
	a.out.Backup(saved, from.Name, findings)
	return nil
}

// snapshotTaker gets the newest data that a control plane gives.
type snapshotTaker struct {
	observer *observe.Observer
	timeout  time.Duration
	// failed collects why members gave nothing, and unread names those of them that may have data.
	failed finding.Finding
	unread []string
}

// best asks the healthy members in turn. Of the others it must read each, since only the data shows how far one has come.
func (t *snapshotTaker) best(ctx context.Context, path string, planes []facts.Machine) (newest *facts.Backup, from facts.Machine, _ error) {
	for ; len(planes) > 0 && planes[0].Etcd.Healthy(); planes = planes[1:] {
		if saved, m, err := t.take(ctx, path, planes[0]); saved != nil || err != nil {
			return saved, m, err
		}
	}
	dir, remove, err := backup.Scratch(filepath.Dir(path))
	if err != nil {
		return nil, from, err
	}
	defer remove()
	for _, plane := range planes {
		saved, m, err := t.take(ctx, filepath.Join(dir, plane.Name), plane)
		if err != nil {
			return nil, from, err
		} else if saved != nil && (newest == nil || saved.Revision > newest.Revision) {
			newest, from = saved, m
		}
	}
	if newest == nil {
		return nil, from, t.failed
	}
	file, err := os.Open(newest.Path)
	if err != nil {
		return nil, from, err
	}
	defer file.Close()
	newest, err = backup.Save(path, file, newest.Raw)
	return newest, from, err
}

// take returns an error only for a failure of the workstation's own.
func (t *snapshotTaker) take(ctx context.Context, path string, plane facts.Machine) (saved *facts.Backup, m facts.Machine, _ error) {
	err := t.observer.Visit(ctx, t.observer.Node(plane.Name), func(_ context.Context, now facts.Machine, conn *talos.Conn) (err error) {
		if m = now; m.Access != facts.Configured {
			return fmt.Errorf("waiting for %s", gate.Answering(m))
		}
		// A large database takes longer than a visit allows for a call.
		ctx, cancel := context.WithTimeout(ctx, t.timeout)
		defer cancel()
		saved, err = backup.Take(ctx, path, m, conn)
		return err
	})
	if err == nil || errors.As(err, new(*fs.PathError)) || errors.As(err, new(finding.Finding)) {
		return saved, m, err
	}
	t.failed.Message += fmt.Sprintf("\n%s: %s", m.Name, talos.Reason(err))
	if m.Access != facts.Maintenance && gate.EtcdData(plane) != facts.No {
		t.unread = append(t.unread, m.Name)
	}
	return nil, m, nil
}

// bestFirst puts healthy members first, and among equals the one that has applied the most.
func bestFirst(planes []facts.Machine) []facts.Machine {
	rank := func(m facts.Machine) int {
		return slices.Index([]bool{m.Etcd.Healthy(), m.Etcd.Leader != 0 && !m.Etcd.Learner, m.Etcd.MemberID != 0, true}, true)
	}
	slices.SortStableFunc(planes, func(a, b facts.Machine) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(b.Etcd.AppliedIndex, a.Etcd.AppliedIndex))
	})
	return planes
}

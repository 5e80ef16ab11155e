package execute

import (
	"context"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/cluster/kube"
	"github.com/talward/talward/internal/execute/event"
)

// syncJournal leaves the journal local while Kubernetes does not answer.
func (x *Executor) syncJournal(ctx context.Context) error {
	if x.offline.Load() {
		return nil
	}
	if !x.Journal.HasLocalCopy() {
		return x.awaitSync(ctx)
	}
	if err := x.Lock.Confirm(ctx); err != nil {
		return onlyRefusal(err)
	}
	err := x.sendJournal(ctx)
	if journal.Rejected(err) {
		x.warnedOfJournal.Do(func() {
			x.Events(event.Event{Kind: event.Found, Finding: finding.JournalLocal.Warnf("Kubernetes rejects the journal: %s", kube.Reason(err)).
				Fixf("should this run be interrupted, finish it from this folder on this workstation")})
		})
	}
	return onlyRefusal(err)
}

// flushPatience is how long a run's last write to the journal is repeated.
const flushPatience = 5 * time.Second

// flushJournal is syncJournal for when no later write would make up for one that fails.
// Other workstations would take a finished operation for an open one.
func (x *Executor) flushJournal(ctx context.Context) error {
	if err := x.syncJournal(ctx); err != nil || x.offline.Load() || !x.Lock.Held() {
		return err
	}
	return onlyRefusal(wait.Until(ctx, flushPatience, nil, func(ctx context.Context) (string, error) {
		if err := x.sendJournal(ctx); err == nil || finding.IsRefusal(err) || journal.Rejected(err) {
			return "", err
		}
		return "Kubernetes to store the journal", nil
	}))
}

// sendJournal ends the whole run if an entry is no longer its own.
func (x *Executor) sendJournal(ctx context.Context) error {
	err := x.Journal.Sync(ctx)
	if finding.IsRefusal(err) {
		x.Lock.Forfeit(err)
	}
	return err
}

// awaitSync keeps a run from doing anything that only its own memory would know of.
func (x *Executor) awaitSync(ctx context.Context) error {
	return wait.Until(ctx, x.Timeout, nil, func(ctx context.Context) (string, error) {
		err := x.Lock.Renew(ctx)
		if err == nil {
			err = x.sendJournal(ctx)
		}
		if err == nil || finding.IsRefusal(err) {
			return "", err
		}
		return "Kubernetes to store the journal (" + x.reconnect(err) + ")", nil
	})
}

// reconnect drops the connections after a failed request, and returns the reason for that. An API
// server whose etcd member has gone keeps its connections, and answers nothing.
func (x *Executor) reconnect(err error) string {
	x.Observer.Kube.Close()
	return kube.Reason(err)
}

func onlyRefusal(err error) error {
	if finding.IsRefusal(err) {
		return err
	}
	return nil
}

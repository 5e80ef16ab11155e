package repair

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/cluster/journal"
)

// begin stores all that a later process needs, before the first act.
func (a *attempt) begin(ctx context.Context, findings finding.List) error {
	if err := a.setFinalizer(ctx, true); err != nil {
		return err
	}
	a.begun, a.stopped = true, false
	if err := a.remember(ctx, false); err != nil {
		return err
	}
	return a.status.begin(ctx, findings)
}

func (a *attempt) succeed(ctx context.Context, findings finding.List) error {
	if !a.earlier || a.begun {
		if err := a.remember(ctx, true); err != nil {
			return err
		}
	}
	a.status.stop(v1alpha1.RepairSucceeded, findings)
	a.settled = true
	return nil
}

// stop ends an attempt without success. A repair that has begun is then looked after
// until the journal has nothing of it.
func (a *attempt) stop(ctx context.Context, phase v1alpha1.RepairPhase, findings finding.List) (time.Duration, error) {
	a.status.stop(phase, findings)
	if !a.begun {
		return 0, nil
	}
	entries, err := a.journal(ctx)
	if err != nil {
		return 0, err
	}
	switch entry := entries[a.bound.Hostname]; {
	case !a.bound.owns(entry):
		return 0, a.settle(ctx, !a.intact)
	case entry.Touched && findings.Has(finding.WrongMachine):
		// There is nothing left to finish.
		return 0, a.settle(ctx, true)
	case entry.Touched:
		a.status.leftOpen(a.bound.Hostname)
	}
	return pollEvery, nil
}

// settle lets go of a repair that has nothing open. One that cannot have wiped is forgotten.
func (a *attempt) settle(ctx context.Context, mayHaveWiped bool) (err error) {
	if mayHaveWiped {
		err = a.remember(ctx, true)
	} else {
		err = a.forget(ctx)
	}
	a.settled = err == nil
	return err
}

// abandon takes back a repair that has done no more than drain. It needs no answer from the machine.
func (a *attempt) abandon(ctx context.Context) error {
	lock, ctx, err := journal.Acquire(ctx, a.Access.Dir, a.kube)
	if err != nil {
		return err
	}
	defer lock.Release()
	if err := lock.Renew(ctx); err != nil {
		return err
	}
	shared, err := journal.LoadShared(ctx, a.kube)
	if err != nil {
		return err
	}
	if entry := shared.Entries()[a.bound.Hostname]; !a.bound.owns(entry) || entry.Touched {
		return errors.New("the command line has carried the repair on")
	}
	if err := a.kube.Uncordon(ctx, a.repair.Spec.NodeName); err != nil {
		return err
	}
	if err := shared.Close(a.bound.Hostname); err != nil {
		return err
	}
	if err := shared.Sync(ctx); err != nil {
		return err
	}
	a.status.step("given up before the wipe, and uncordoned")
	return a.settle(ctx, false)
}

// setFinalizer adds it only to the very spec that was planned from.
func (a *attempt) setFinalizer(ctx context.Context, present bool) error {
	return wait.RetryOnConflict(func() error {
		now := &v1alpha1.NodeRepair{}
		err := a.fresh.Get(ctx, client.ObjectKeyFromObject(a.repair), now)
		switch gone := apierrors.IsNotFound(err) || err == nil && now.UID != a.repair.UID; {
		case gone && !present:
			return nil
		case err != nil:
			return err
		case gone || present && now.Generation != a.repair.Generation:
			return errors.New("the NodeRepair has changed")
		}
		change, before := controllerutil.RemoveFinalizer, now.DeepCopy()
		if present {
			change = controllerutil.AddFinalizer
		}
		if !change(now, finalizer) {
			return nil
		}
		return a.client.Patch(ctx, now, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	})
}

package repair

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/execute"
	"github.com/talward/talward/internal/plan"
	"github.com/talward/talward/internal/run/live"
	"github.com/talward/talward/internal/run/session"
)

// attempt is one reconcile of a NodeRepair.
type attempt struct {
	*cluster
	// repair is as it was read. Its status changes only through status.
	repair *v1alpha1.NodeRepair
	status *tracker
	bound  binding
	// begun says that the repair has the finalizer, and settled that it has left nothing open.
	begun, settled bool
	// A repair that is deleted, or has stopped, may only finish what it cannot take back.
	deleted, stopped bool
	// earlier says that a NodeRepair of this name and node has been here before.
	earlier bool
	// intact says that the machine was seen to have the bound partition, under the lock.
	intact bool
}

// run returns how soon to look again, or 0 for never.
func (a *attempt) run(ctx context.Context) (time.Duration, error) {
	if a.repair.Status.Phase == v1alpha1.RepairSucceeded {
		a.status.acknowledge()
		a.settled = true
		return 0, nil
	}
	if !a.Enabled {
		findings := finding.List{a.disabled()}
		if a.begun {
			findings.Add(finding.OperationOpen.Warnf("the repair had begun, and the node may be cordoned or half wiped").
				Fixf("talward status says whether talward repair has to finish it"))
		}
		a.status.stop(v1alpha1.RepairRefused, findings)
		a.settled = true
		return 0, nil
	}
	if machine := a.repair.Status.Machine; machine != nil {
		a.bound = binding(*machine)
	}
	if !a.stopped {
		a.status.start()
	}
	after, err := a.advance(ctx)
	if err == nil || ctx.Err() != nil {
		return after, err
	}
	findings := finding.From(err, finding.Failed)
	final := finding.IsRefusal(err) || findings.Has(finding.TalosAccess) && !a.begun
	if !final || findings.Has(finding.Locked) {
		if a.stopped {
			return time.Minute, nil
		}
		a.status.wait(findings)
		return pollEvery, nil
	}
	return a.stop(ctx, v1alpha1.RepairRefused, findings)
}

func (a *attempt) advance(ctx context.Context) (time.Duration, error) {
	timeout := a.Timeout
	if a.deleted || a.stopped {
		entries, err := a.journal(ctx)
		if err != nil {
			return 0, err
		}
		entry := entries[a.bound.Hostname]
		switch ours := a.bound.owns(entry); {
		case ours && !entry.Touched:
			return 0, a.abandon(ctx)
		case !ours && a.deleted:
			return 0, a.settle(ctx, true)
		case ours && a.stopped:
			if ended := a.repair.Status.FinishedAt; ended != nil && time.Since(ended.Time) < tendEvery {
				return 6 * pollEvery, nil
			}
			if entry.ResetSent {
				timeout = min(timeout, tendFor)
			}
		}
	}

	terms, problems := parseTerms(a.repair.Spec.RepairTerms)
	if problems.HasErrors() {
		return 0, finding.Refuse(problems...)
	}
	if err := a.stillHeld(ctx); err != nil {
		return 0, err
	}
	if err := a.bindNode(ctx); err != nil {
		return 0, err
	}
	target := live.Target{Node: a.repair.Spec.NodeName, Address: a.bound.Address, Accepted: terms.accepted, Gates: terms.gates}
	if a.begun {
		target.Identity = new(a.bound.identity())
	}
	s, err := live.Open(ctx, a.Access, target)
	if err != nil {
		return 0, err
	}
	defer s.Close()
	s.Offline = problems
	a.status.hide(s.Desired.Redactor)
	// Bound before any wait, it does not wipe again what another repair wipes meanwhile.
	if err := s.ReadJournal(ctx); err != nil {
		return 0, err
	}
	if err := a.bindMachine(ctx, s); err != nil {
		return 0, err
	}
	// Waiting for a dead machine would keep the lock from the command that replaces it.
	if name := s.Nodes[0].Name; a.stopped && a.bound.owns(s.Journal[name]) && !s.Facts.Machine(name).Settled() {
		return time.Minute, nil
	}
	if err := a.awaitTurn(ctx); err != nil {
		return 0, err
	}
	run, locked, err := s.Begin(ctx, session.Change{Timeout: timeout, Read: s.ReadForWipe, Progress: session.To(a.status.show)})
	if err != nil {
		return 0, err
	}
	defer run.End()
	if err := a.bindMachine(locked, s); err != nil {
		return 0, err
	}
	return a.carryOut(locked, s, run)
}

// carryOut holds the lock.
func (a *attempt) carryOut(ctx context.Context, s *session.Session, run *session.Run) (time.Duration, error) {
	name := s.Nodes[0].Name
	m, entry := s.Facts.Machine(name), s.Journal[name]
	ours, wiped := a.bound.owns(entry), a.bound.wiped(m)
	a.intact = a.bound.intact(m)
	switch {
	case wiped && !ours:
		return 0, a.succeed(ctx, a.alreadyWiped())
	case !ours && (a.deleted || a.stopped):
		return 0, a.settle(ctx, !a.intact)
	case entry.Open() && (entry.Operation == journal.Remove || entry.Operation == journal.Replace):
		return 0, finding.Refuse(finding.OperationOpen.Errorf("the node is in the middle of a %s", entry.Operation).
			On(name).Fixf("%s", entry.Command()))
	}

	planner := plan.Repair
	if a.repair.Spec.Again && !ours {
		planner = plan.RepairAgain
	}
	p := s.Plan(ctx, planner)
	n := p.Nodes[0]
	// Once the node is touched, going on is safer than stopping.
	if wipes(n) && (!ours || !entry.Touched) {
		own, err := a.ownGates(ctx, s)
		if err != nil {
			return 0, err
		}
		p.Findings = slices.Concat(own, p.Findings)
	}
	switch {
	case p.Blocked() && ours && !a.stopped && time.Since(entry.Updated) < a.Timeout:
		// The run that was interrupted would have waited for its gates.
		a.status.wait(p.Findings)
		return pollEvery, nil
	case p.Blocked():
		return 0, finding.Refuse(p.Findings...)
	case !a.bound.permits(n):
		return 0, finding.Refuse(finding.AlreadyRepaired.Errorf(
			"the plan would wipe another partition than the one that this NodeRepair is bound to").
			On(name).
			Fixf("create a NodeRepair of another name"))
	case wipes(n) && a.stopped && entry.ResetSent:
		// A reset that fails would otherwise reboot the node for ever.
		return tendEvery, nil
	}

	if !a.stopped || wipes(n) {
		if err := a.begin(ctx, p.Findings); err != nil {
			return 0, err
		}
	}
	switch result := run.Finish(ctx, p); {
	case result.Outcome == execute.Done:
		return 0, a.succeed(ctx, result.Findings)
	case ctx.Err() != nil:
		return 0, context.Cause(ctx)
	case result.Findings.Has(finding.Locked):
		return 0, result.Findings.Errors()
	case result.Outcome == execute.Refused:
		return 0, finding.Refuse(result.Findings...)
	default:
		return a.stop(ctx, v1alpha1.RepairFailed, result.Findings)
	}
}

func (a *attempt) alreadyWiped() finding.List {
	switch {
	case a.earlier:
		return finding.List{finding.AlreadyRepaired.Warnf("an earlier NodeRepair of this name has wiped the node, so this one has done nothing").
			Fixf("to wipe it once more, create a NodeRepair of another name")}
	case a.repair.Status.StartedAt == nil:
		return finding.List{finding.AlreadyRepaired.Notef("something else has wiped the node since this NodeRepair was created")}
	}
	return nil
}

// bindNode takes over the binding of an earlier NodeRepair of the same name. One that is
// applied from Git comes back whenever it is deleted, without its status.
func (a *attempt) bindNode(ctx context.Context) error {
	records, err := a.records(ctx)
	if err != nil {
		return err
	}
	if record, found := records[recordKey(a.repair)]; found && a.repair.Status.StartedAt == nil {
		a.bound, a.earlier = binding(record.Machine), record.UID != a.repair.UID
	}
	node := &corev1.Node{}
	if err := a.fresh.Get(ctx, types.NamespacedName{Name: a.repair.Spec.NodeName}, node); apierrors.IsNotFound(err) {
		node = nil
	} else if err != nil {
		return err
	}
	if err := a.bound.toNode(a.repair, node); err != nil {
		return err
	}
	return a.status.bind(ctx, a.bound)
}

func (a *attempt) bindMachine(ctx context.Context, s *session.Session) error {
	name := s.Nodes[0].Name
	if err := a.bound.toMachine(s.Facts.Machine(name), s.Journal[name], a.repair.Spec.Again); err != nil {
		return err
	}
	return a.status.bind(ctx, a.bound)
}

// stillHeld spares a bound repair that waits for its turn the look at the cluster, which lists
// every Node. An upgrade from the command line holds the lock for hours.
func (a *attempt) stillHeld(ctx context.Context) error {
	waits := slices.ContainsFunc(a.repair.Status.Findings, func(f v1alpha1.Finding) bool { return f.Code == string(finding.Locked) })
	if !waits || a.bound.Partition == "" {
		return nil
	}
	if err := a.awaitTurn(ctx); err != nil {
		return err
	}
	lock, _, err := journal.Acquire(ctx, a.Access.Dir, a.kube)
	if err == nil {
		lock.Release()
	}
	return err
}

// awaitTurn lets a repair that was interrupted go first. The lock alone would not.
func (a *attempt) awaitTurn(ctx context.Context) error {
	if a.begun {
		return nil
	}
	var all v1alpha1.NodeRepairList
	if err := a.fresh.List(ctx, &all); err != nil {
		return err
	}
	for _, other := range all.Items {
		if other.UID != a.repair.UID && controllerutil.ContainsFinalizer(&other, finalizer) && !hasEnded(other.Status.Phase) {
			return finding.Locked.Errorf("NodeRepair %s is repairing %s", other.Name, other.Spec.NodeName).Fixf("wait for it to finish")
		}
	}
	return nil
}

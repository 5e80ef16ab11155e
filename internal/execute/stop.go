package execute

import (
	"context"
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/plan"
)

// stop explains why a step failed, and undoes the operation if the machine has
// not been touched. An interruption leaves everything for the next run.
func (o *operation) stop(ctx context.Context, step plan.Step, err error) {
	o.outcome, o.stoppedAt = Failed, step
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	switch {
	case finding.IsRefusal(err):
		o.outcome = Refused
	case ctx.Err() != nil:
		o.outcome = Interrupted
		err = finding.Interrupted.Errorf("interrupted at step %s", step).Fixf("run the same command again, and it carries on from here")
	case wait.TimedOut(err):
		err = finding.NodeUnhealthy.Errorf("%v", err).
			Fixf("see why with talward doctor %s; then run the same command again, and it carries on from here", o.node.Name)
	}
	o.findings.Add(finding.From(err, finding.Failed).On(o.node.Name)...)

	// A run that has lost the lock unawares would undo another's work.
	if o.opened && ctx.Err() == nil && (o.offline.Load() || !finding.IsRefusal(o.Lock.Confirm(ctx))) {
		o.giveUp(ctx)
	}
}

// giveUp lifts the cordon of a node that will not be rebooted after all, and drops
// an operation that has not touched the machine.
func (o *operation) giveUp(ctx context.Context) {
	position := func(step plan.Step) int { return slices.Index(o.steps, step) }
	cordons := position(plan.StepCordon) >= 0 && o.at >= position(plan.StepCordon)
	// A node that was sick when this run began keeps the cordon of the run before.
	undo := !o.entry.Touched || !o.node.Entry.Touched && o.at < position(plan.StepReboot)
	// An upgrade has sent its config by now, but until an installer has run the node is fit for service.
	installs := max(position(plan.StepUpgrade), position(plan.StepUpgradeLegacy))
	if cordons && o.at <= installs && o.entry.Upgrade.BootID == "" {
		owes := o.entry.Manifests || len(o.entry.Unbooted) > 0 || o.entry.Metadata != nil || len(o.entry.Untaint) > 0
		undo, o.entry.Touched = true, o.entry.Touched && owes
	}
	if cordons && undo && o.nodeName != "" {
		_ = o.Observer.Kube.Uncordon(ctx, o.nodeName)
	}
	left := false
	if (cordons || o.node.Entry.Touched || o.node.Drained) && o.stoppedAt != plan.StepVerifyBoot {
		kubernetes := o.Observer.Kubernetes(ctx, o.nodeName)
		if left = kubernetes.Nodes[o.nodeName].OurCordon || cordons && !o.alone && !kubernetes.Reachable; left {
			f := finding.OperationOpen.Warnf("the node stays cordoned").
				Fixf("talward apply %s lifts the cordon once the node is healthy", o.node.Name)
			if o.node.Loss.Wipes() || o.entry.Operation == journal.Repair {
				f = f.Fixf("%s carries on", o.entry.Command())
			}
			o.announceFinding(f)
		}
	}
	keep := o.record
	if o.entry.Failed = true; !o.entry.Touched && !left && o.entry.Replaced == nil {
		keep = o.forget
		// An upgrade that fell back has had its reboot, in this run or an earlier one.
		fellBack := o.entry.Upgrade != nil && o.entry.Upgrade.BootID != ""
		switch {
		case !o.hooked && !fellBack || len(o.Cluster.Hooks.AfterDisrupt) == 0:
		case o.locked(ctx) != nil:
			// The hook is left to the next run, which may have begun already.
			keep = o.record
		default:
			o.findings.Add(finding.From(o.afterHook(ctx), finding.HookFailed).On(o.node.Name)...)
		}
	}
	o.findings.Add(finding.From(keep(ctx), finding.Failed)...)
	if o.entry.Touched && o.carriesMark() && (o.marked || o.node.Seen.Traces.Mark != "") {
		// A machine that does not answer keeps the mark of a run that was only interrupted, which is as safe.
		_ = o.mark(ctx)
	}
}

package execute

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/talward/talward/internal/event"
	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/journal"
	"github.com/talward/talward/internal/plan"
	"github.com/talward/talward/internal/snapshot"
	"github.com/talward/talward/internal/spec"
	"github.com/talward/talward/internal/talos"
	"github.com/talward/talward/internal/wait"
)

// steps says what each step of a plan does. One without a title is not shown
// unless it has to wait.
var steps = map[plan.Step]struct {
	title string
	run   func(*operation, context.Context) error
}{
	plan.StepOpen:           {"", (*operation).open},
	plan.StepClose:          {"", (*operation).close},
	plan.StepBootstrapGate:  {"checking that no cluster exists yet", (*operation).bootstrapGate},
	plan.StepJoinGate:       {"", (*operation).joinGate},
	plan.StepDisruptionGate: {"", (*operation).disruptionGate},
	plan.StepInstall:        {"installing", (*operation).install},
	plan.StepAwaitInstall:   {"", (*operation).awaitInstall},
	plan.StepBootstrap:      {"bootstrapping etcd", (*operation).bootstrap},
	plan.StepRestoreGate:    {"checking that the old cluster is gone", (*operation).restoreGate},
	plan.StepSaveMember:     {"", (*operation).saveMember},
	plan.StepRecover:        {"recovering etcd", (*operation).recoverEtcd},
	plan.StepVoidJournal:    {"", (*operation).voidJournal},
	plan.StepRejoin:         {"", (*operation).rejoin},
	plan.StepRestartKubelet: {"restarting the kubelet", (*operation).restartKubelet},
	plan.StepAwaitWorker:    {"", (*operation).awaitWorker},
	plan.StepValidate:       {"", (*operation).validate},
	plan.StepApply:          {"applying the config", (*operation).apply},
	plan.StepTry:            {"trying the config", (*operation).try},
	plan.StepConfirm:        {"checking that the node stays reachable", (*operation).confirm},
	plan.StepStage:          {"staging the config", (*operation).stage},
	plan.StepAwaitRestarts:  {"", (*operation).awaitRestarts},
	plan.StepHandOver:       {"", (*operation).handOver},
	plan.StepCordon:         {"", (*operation).cordon},
	plan.StepDrain:          {"", (*operation).drain},
	plan.StepReboot:         {"rebooting", (*operation).reboot},
	plan.StepAwaitReboot:    {"", (*operation).awaitReboot},
	plan.StepAwaitHealthy:   {"", (*operation).awaitHealthy},
	plan.StepUncordon:       {"", (*operation).uncordon},
	plan.StepBeforeHook:     {"running the hook beforeDisrupt", (*operation).beforeHook},
	plan.StepAfterHook:      {"running the hook afterDisrupt", (*operation).afterHook},
	plan.StepRemoveHook:     {"running the hook afterRemove", (*operation).removeHook},
	plan.StepAwaitDead:      {"making sure that the machine is dead", (*operation).awaitDead},
	plan.StepSnapshot:       {"taking a snapshot of etcd", (*operation).snapshotEtcd},
	plan.StepLeaveEtcd:      {"", (*operation).leaveEtcd},
	plan.StepWipe:           {"", (*operation).wipe},
	plan.StepAwaitWipe:      {"", (*operation).awaitWipe},
	plan.StepAwaitReset:     {"", (*operation).awaitReset},
	plan.StepRestore:        {"", (*operation).restore},
	plan.StepMetadata:       {"", (*operation).setMetadata},
	plan.StepRegister:       {"", (*operation).register},
	plan.StepPull:           {"", (*operation).pull},
	plan.StepUpgrade:        {"installing the new Talos", (*operation).upgrade},
	plan.StepUpgradeLegacy:  {"installing the new Talos and rebooting", (*operation).upgradeLegacy},
	plan.StepVerifyUpgrade:  {"", (*operation).verifyUpgrade},
	plan.StepVerifyPrograms: {"", (*operation).verifyPrograms},
	plan.StepSyncManifests:  {"syncing the bootstrap manifests", (*operation).syncManifests},
	plan.StepDropCheckpoint: {"going through the CPU policy none", (*operation).dropCheckpoint},
	plan.StepVerifyCPUs:     {"", (*operation).verifyCPUs},
	plan.StepAwaitPages:     {"", (*operation).awaitPages},
	plan.StepAdvertisePages: {"", (*operation).advertisePages},
	plan.StepAwaitStorage:   {"", (*operation).awaitStorage},
	plan.StepDeleteNode:     {"deleting the Node", (*operation).deleteNode},
	plan.StepRemoved:        {"", (*operation).removed},
	plan.StepAwaitMachine:   {"", (*operation).awaitMachine},
}

// operation is one node's way through its steps.
type operation struct {
	*Executor
	plan *plan.Plan
	node *plan.Node
	spec *spec.Node

	// steps and risk are those of the stage under way.
	steps []plan.Step
	risk  gate.Risk

	entry  journal.Entry
	opened bool
	// expected is the machine as this operation last left it.
	expected snapshot.Machine
	// nodeName is the kubelet's, as last seen.
	nodeName string
	// alone says that the cluster has no other Node.
	alone bool
	// changed says that this run has made a call that alters the machine.
	changed bool
	// drained says that the node is out of service, hooked that this run has run
	// beforeDisrupt, and reset that it has sent the reset.
	drained, hooked, reset bool

	// host is the machine's memory once its huge pages are there.
	host snapshot.Topology
	// installerError is why a legacy upgrade failed, if Talos was heard to say so.
	installerError atomic.Pointer[string]

	outcome   Outcome
	stoppedAt plan.Step
	findings  finding.List
}

func newOperation(x *Executor, p *plan.Plan, node *plan.Node) *operation {
	o := &operation{
		Executor: x, plan: p, node: node, spec: node.Desired.Node,
		entry: node.Entry, expected: node.Seen, nodeName: node.Seen.NodeName, drained: node.Drained, outcome: NotStarted,
	}
	if node.Loss.Wipes() {
		// A broken node may not know its name.
		o.nodeName = node.NodeName
	}
	if node.Loss.Leaves && node.Seen.Access == snapshot.Configured && node.AnswersAt != "" {
		// Its successor may have the address in the file already.
		o.spec = new(*o.spec)
		o.spec.Address = node.Seen.Address
	}
	return o
}

// run takes the node through one stage, or with 0 through all that it has. It
// reports whether the run may go on.
func (o *operation) run(ctx context.Context, stage int) bool {
	start, second := time.Now(), o.node.SecondStage
	if stage != 2 && !o.take(ctx, o.node.Steps, o.node.Risk) {
		return false
	}
	if stage != 1 && second != nil {
		o.announce("stage 2")
		if !o.take(ctx, second.Steps, second.Risk) {
			return false
		}
	}
	o.release()
	text := "done in "
	if o.outcome = Done; stage == 1 {
		o.outcome, text = FirstStageDone, "stage 1 done in "
	} else if o.plan.Continues {
		text = "the new machine is there after "
	}
	o.emit(event.Done, text+time.Since(start).Round(100*time.Millisecond).String())
	return true
}

func (o *operation) take(ctx context.Context, names []plan.Step, risk gate.Risk) bool {
	// What a step starts in the background ends with the stage.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	o.steps, o.risk = names, risk
	for _, name := range names {
		step := steps[name]
		err := context.Cause(ctx)
		if err == nil {
			o.announce(step.title)
			err = step.run(o, ctx)
		}
		if err != nil {
			o.stop(ctx, name, err)
			o.emit(event.Stopped, string(o.outcome)+" at step "+string(name))
			return false
		}
	}
	return true
}

// stop explains why a step failed, and undoes the operation if the machine has
// not been touched. An interruption leaves everything for the next run.
func (o *operation) stop(ctx context.Context, step plan.Step, err error) {
	o.outcome, o.stoppedAt = Failed, step
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	switch {
	case isRefusal(err):
		o.outcome = Refused
	case ctx.Err() != nil:
		o.outcome = Interrupted
		err = finding.Interrupted.Errorf("interrupted at step %s", step).Fixf("run the same command again, and it carries on from here")
	case wait.TimedOut(err):
		err = finding.NodeUnhealthy.Errorf("%v", err).
			Fixf("see why with talward doctor %s; then run the same command again, and it carries on from here", o.node.Name)
	}
	o.findings.Add(finding.From(err, finding.Failed).On(o.node.Name)...)

	if o.opened && ctx.Err() == nil {
		o.giveUp(ctx, step)
	}
}

// giveUp lifts the cordon of a node that will not be rebooted after all, and drops
// an operation that has not touched the machine.
func (o *operation) giveUp(ctx context.Context, step plan.Step) {
	position := func(step plan.Step) int { return slices.Index(o.steps, step) }
	cordons := position(plan.StepCordon) >= 0 && position(step) >= position(plan.StepCordon)
	// A node that was sick when this run began keeps the cordon of the run before.
	undo := !o.entry.Touched || !o.node.Entry.Touched && position(step) < position(plan.StepReboot)
	// An upgrade has sent its config by now, but until an installer has run the node is fit for service.
	if installs := max(position(plan.StepUpgrade), position(plan.StepUpgradeLegacy)); cordons && position(step) <= installs && o.entry.Upgrade.BootID == "" {
		owes := o.entry.Manifests || o.entry.Metadata != nil || len(o.entry.Untaint) > 0
		undo, o.entry.Touched = true, o.entry.Touched && owes
	}
	if cordons && undo && o.nodeName != "" {
		_ = o.Observer.Kube.Uncordon(ctx, o.nodeName)
	}
	left := false
	if cordons || o.node.Entry.Touched {
		kubernetes := o.Observer.Kubernetes(ctx, o.nodeName)
		if left = kubernetes.Nodes[o.nodeName].OurCordon || cordons && !o.alone && !kubernetes.Reachable; left {
			f := finding.OperationOpen.Warnf("the node stays cordoned").Fixf("talward apply %s lifts the cordon once the node is healthy", o.node.Name)
			if o.node.Loss.Wipes() || o.entry.Operation == journal.Repair {
				f = f.Fixf("talward %s %s carries on", o.entry.Operation, o.node.Name)
			}
			o.announceFinding(f)
		}
	}
	keep := o.record
	if o.entry.Failed = true; !o.entry.Touched && !left && o.entry.Replaced == nil {
		keep = o.forget
		if o.hooked && len(o.Cluster.Hooks.AfterDisrupt) > 0 {
			o.findings.Add(finding.From(o.afterHook(ctx), finding.HookFailed).On(o.node.Name)...)
		}
	}
	o.findings.Add(finding.From(keep(ctx), finding.Failed)...)
}

func (o *operation) emit(kind event.Kind, text string) {
	o.Events(event.Event{Node: o.node.Name, Kind: kind, Text: text})
}

func (o *operation) announce(title string) { o.emit(event.Started, title) }

// notice passes on findings that do not stop the work, unless the plan had them.
func (o *operation) notice(findings ...finding.Finding) {
	for _, f := range findings {
		known := func(other finding.Finding) bool {
			return other.Code == f.Code && (other.Node == "" || slices.Contains(other.AllNodes(), o.node.Name))
		}
		if !slices.ContainsFunc(o.plan.Findings, known) && !slices.ContainsFunc(o.findings, known) {
			o.announceFinding(f)
		}
	}
}

func (o *operation) announceFinding(f finding.Finding) {
	o.findings.Add(f.On(o.node.Name))
	o.Events(event.Event{Node: o.node.Name, Kind: event.Found, Finding: f.On(o.node.Name)})
}

func (o *operation) await(ctx context.Context, check wait.Check) error {
	return o.awaitFor(ctx, o.Timeout, check)
}

func (o *operation) awaitFor(ctx context.Context, timeout time.Duration, check wait.Check) error {
	return wait.Until(ctx, min(timeout, o.Timeout), func(pending string) { o.emit(event.Waiting, pending) }, check)
}

// pass waits for a gate to open, and refuses if it stays shut.
func (o *operation) pass(ctx context.Context, ask func(context.Context) (finding.List, error)) error {
	var findings finding.List
	err := o.await(ctx, func(ctx context.Context) (pending string, err error) {
		if findings, err = ask(ctx); err != nil {
			return "", err
		}
		findings = o.Accepted.Apply(findings)
		for _, shut := range findings.Errors() {
			if !shut.Code.Acceptable() {
				return "", finding.Refuse(findings.Errors()...)
			}
			reason, _, _ := strings.Cut(shut.Message, "\n")
			pending = "gate " + string(shut.Code) + ": " + reason
		}
		return pending, nil
	})
	if wait.TimedOut(err) {
		return finding.Refuse(findings.Errors()...)
	}
	if err == nil {
		o.notice(findings...)
	}
	return err
}

// visitor gets a machine that is known to be the planned one, and a connection
// to it. It returns what is still awaited, or "".
type visitor func(ctx context.Context, m snapshot.Machine, conn *talos.Conn) (pending string, err error)

// look reads the machine once over a new connection, and calls visit if it answers.
func (o *operation) look(ctx context.Context, visit visitor) (pending string, err error) {
	err = o.Observer.Visit(ctx, o.spec, func(ctx context.Context, m snapshot.Machine, conn *talos.Conn) error {
		if conn == nil {
			pending = gate.Answering(m)
			return nil
		}
		if wrong := gate.SameMachine(o.node.Seen, m); len(wrong) > 0 {
			return finding.Refuse(wrong...)
		}
		if m.NodeName != "" {
			o.nodeName = m.NodeName
		}
		pending, err = visit(ctx, m, conn)
		return err
	})
	return pending, err
}

// watch looks at the machine until visit has nothing left to wait for.
func (o *operation) watch(ctx context.Context, visit visitor) error {
	return o.await(ctx, func(ctx context.Context) (string, error) { return o.look(ctx, visit) })
}

package execute

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/cluster/kube"
	"github.com/talward/talward/internal/execute/event"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/plan"
)

// operation is one node's way through its steps.
type operation struct {
	*Executor
	plan *plan.Plan
	node *plan.Node
	spec *spec.Node

	// steps and risk are those of the stage under way.
	steps []plan.Step
	risk  gate.Risk
	// at is the index of the step under way. Its name would not do: the gates come twice.
	at int

	entry  journal.Entry
	opened bool
	// expected is the machine as this operation last left it.
	expected facts.Machine
	// nodeName is the kubelet's, as last seen.
	nodeName string
	// alone says that the cluster has no other Node, and sawOthers that the gates have just seen some.
	alone, sawOthers bool
	// changed says that this run has made a call that alters the machine.
	changed bool
	// drained says that the node is out of service, hooked that this run has run
	// beforeDisrupt, and reset that it has sent the reset.
	drained, hooked, reset bool

	// eviction is this stage's drain, and lastHeartbeat the one after which a kubelet was taken for dead.
	eviction      *kube.Drain
	lastHeartbeat *time.Time

	// delayed says that the act under way has had to wait for its grounds.
	delayed bool
	// addressTaken says that another machine has been seen at the node's address.
	addressTaken bool

	// marked says that this run may have copied the entry to the machine.
	marked bool

	// unseen says that a removed machine was not seen after its reset.
	unseen bool
	// wiped holds the devices that this run has wiped in maintenance mode.
	wiped []string

	// host is the machine's memory once its huge pages are there.
	host facts.Topology
	// reinstalls says that this run has gone back to the installer.
	reinstalls bool
	// installerError is why an install or a legacy upgrade failed, if Talos was heard to say so.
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
	if node.Loss.Leaves && node.Seen.Access == facts.Configured && node.AnswersAt != "" {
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
		text = "ready for its install after "
	}
	o.emit(event.Done, text+time.Since(start).Round(100*time.Millisecond).String())
	return true
}

func (o *operation) take(ctx context.Context, names []plan.Step, risk gate.Risk) bool {
	// What a step starts in the background ends with the stage.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	o.steps, o.risk, o.eviction = names, risk, nil
	// A step may put others in the place of those that are left.
	for o.at = 0; o.at < len(o.steps); o.at++ {
		name := o.steps[o.at]
		step := steps[name]
		err := context.Cause(ctx)
		if err == nil {
			o.Events(event.Event{Node: o.node.Name, Kind: event.Started, Text: step.title, Step: string(name), Phase: o.plan.Phase})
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

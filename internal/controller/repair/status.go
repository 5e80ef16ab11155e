package repair

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/controller/report"
	"github.com/talward/talward/internal/execute/event"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/run/live"
)

const (
	mostSteps = 30
	// waitsPerStep bounds the Events of a wait whose text has a number that keeps changing.
	waitsPerStep = 5
	writeTimeout = 10 * time.Second
)

// tracker keeps a NodeRepair's status and Events. It writes in the background, so that an API
// server that hangs, as the one on the node under repair may, holds up no step.
type tracker struct {
	*cluster
	repair *v1alpha1.NodeRepair

	mu       sync.Mutex
	status   v1alpha1.NodeRepairStatus
	found    finding.List
	events   []func(context.Context)
	waits    int
	redactor *machineconfig.Redactor

	// writing guards written, the status that the API server has.
	writing sync.Mutex
	written v1alpha1.NodeRepairStatus

	wake       chan struct{}
	cancel     context.CancelFunc
	background sync.WaitGroup
}

// track starts the writer. Call close when done.
func track(ctx context.Context, c *cluster, repair *v1alpha1.NodeRepair) *tracker {
	t := &tracker{
		cluster: c, repair: repair, status: *repair.Status.DeepCopy(), written: *repair.Status.DeepCopy(), wake: make(chan struct{}, 1),
	}
	ctx, t.cancel = context.WithCancel(ctx)
	t.background.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-t.wake:
			}
			for ctx.Err() == nil && t.flush(ctx) != nil {
				wait.Sleep(ctx, time.Second)
			}
		}
	})
	return t
}

// close writes what is left, also when the controller is on its way out.
func (t *tracker) close(ctx context.Context) error {
	t.cancel()
	t.background.Wait()
	return t.flush(ctx)
}

// flush sees a write through once it has begun, so that written stays true and no Event is lost.
func (t *tracker) flush(ctx context.Context) error {
	t.writing.Lock()
	defer t.writing.Unlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	t.mu.Lock()
	status, events := *t.status.DeepCopy(), t.events
	t.events = nil
	t.mu.Unlock()
	for _, record := range events {
		record(ctx)
	}
	if equality.Semantic.DeepEqual(status, t.written) {
		return nil
	}
	err := replaceStatus(ctx, t.client, t.repair.DeepCopy(), status)
	if err == nil {
		t.written = status
	}
	return err
}

// replaceStatus does not mind an edit of the spec, but never writes to another object of the name.
func replaceStatus(ctx context.Context, c client.Client, object client.Object, status any) error {
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	patch, err := json.Marshal([]operation{{"test", "/metadata/uid", object.GetUID()}, {"add", "/status", status}})
	if err != nil {
		return err
	}
	return c.Status().Patch(ctx, object, client.RawPatch(types.JSONPatchType, patch))
}

func (t *tracker) update(change func()) {
	t.mu.Lock()
	change()
	t.mu.Unlock()
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

// hide masks the secrets of the nodes' configs from now on.
func (t *tracker) hide(redactor *machineconfig.Redactor) {
	t.update(func() { t.redactor = redactor })
}

// bind returns once the binding is stored.
func (t *tracker) bind(ctx context.Context, b binding) error {
	t.update(func() { t.status.Machine = new(v1alpha1.RepairMachine(b)) })
	return t.flush(ctx)
}

func (t *tracker) begin(ctx context.Context, findings finding.List) error {
	t.update(func() {
		message := "carrying on"
		if t.status.StartedAt == nil {
			t.status.StartedAt, message = new(metav1.Now()), "the gates are open"
		}
		t.enter(v1alpha1.RepairRunning, message)
		t.addStep(message)
		t.setFindings(findings)
	})
	return t.flush(ctx)
}

// start is for a NodeRepair that is new, or that is to be tried again.
func (t *tracker) start() {
	t.update(func() {
		if t.status.Phase == "" || hasEnded(t.status.Phase) {
			t.enter(t.activePhase(), "looking at the cluster")
			t.status.Findings = nil
		}
	})
}

// wait is for what holds a repair up between its steps, such as the lock.
func (t *tracker) wait(findings finding.List) {
	t.update(func() {
		t.enter(t.activePhase(), "waiting: "+findings.Errors()[0].Message)
		t.setFindings(findings)
	})
}

func (t *tracker) stop(phase v1alpha1.RepairPhase, findings finding.List) {
	t.update(func() {
		message, kind := "the node is wiped and back", corev1.EventTypeNormal
		if problems := findings.Errors(); len(problems) > 0 {
			message, kind = string(problems[0].Code)+": "+problems[0].Message, corev1.EventTypeWarning
		} else if findings.Has(finding.AlreadyRepaired) {
			message = findings[0].Message
		}
		if t.status.Phase != phase {
			finished.WithLabelValues(string(phase)).Inc()
		}
		t.enter(phase, message)
		t.setFindings(findings)
		if t.status.FinishedAt = new(metav1.Now()); phase != v1alpha1.RepairSucceeded {
			t.status.Next = nextCommand(t.repair, findings)
		}
		t.event(kind, string(phase), strings.TrimSuffix(t.status.Message+"\nto go on: "+t.status.Next, "\nto go on: "))
	})
}

// leftOpen adds to a stop that the repair is half done.
func (t *tracker) leftOpen(hostname string) {
	t.update(func() {
		t.setFindings(append(t.found, finding.OperationOpen.Warnf(
			"the repair is half done, and this NodeRepair stays until it is finished or the node is taken out").
			Fixf("the controller finishes it once the node is wiped and healthy; or by hand: talward repair %[1]s, or talward replace %[1]s\n"+
				"If the machine is gone for good and there is no cluster file, take a control plane out of etcd with talosctl etcd remove-member, "+
				"and give the repair up: %[2]s", hostname, live.ForgetCommand(hostname))))
	})
}

// acknowledge keeps kubectl wait from waiting for an edit that changes nothing any more.
func (t *tracker) acknowledge() {
	t.update(func() {
		t.status.ObservedGeneration = t.repair.Generation
		for i := range t.status.Conditions {
			t.status.Conditions[i].ObservedGeneration = t.repair.Generation
		}
	})
}

func (t *tracker) step(text string) { t.update(func() { t.addStep(text) }) }

// show is the executor's sink. A repair that has stopped keeps saying why.
func (t *tracker) show(e event.Event) {
	t.update(func() {
		switch {
		case hasEnded(t.status.Phase):
		case e.Kind == event.Started && e.Text != "":
			t.addStep(e.Text)
			t.status.Message = t.line(e.Text)
		case e.Kind == event.Waiting:
			t.status.Message = t.line("waiting for " + e.Text)
			if t.waits++; t.waits <= waitsPerStep {
				t.event(corev1.EventTypeNormal, "Waiting", t.status.Message)
			}
		case e.Kind == event.Found:
			t.setFindings(append(t.found, e.Finding))
		}
	})
}

// What follows is called with mu held.

func (t *tracker) activePhase() v1alpha1.RepairPhase {
	if controllerutil.ContainsFinalizer(t.repair, finalizer) || t.status.Phase == v1alpha1.RepairRunning {
		return v1alpha1.RepairRunning
	}
	return v1alpha1.RepairPending
}

func (t *tracker) enter(phase v1alpha1.RepairPhase, message string) {
	s := &t.status
	s.Phase, s.Message, s.Next, s.ObservedGeneration = phase, t.line(message), "", t.repair.Generation
	if !hasEnded(phase) {
		s.FinishedAt = nil
	}
	setCondition(&s.Conditions, t.repair, v1alpha1.RepairRepaired, phase == v1alpha1.RepairSucceeded, string(phase), s.Message)
	setCondition(&s.Conditions, t.repair, v1alpha1.RepairFinished, hasEnded(phase), string(phase), s.Message)
}

func setCondition(conditions *[]metav1.Condition, of client.Object, kind string, holds bool, reason, message string) {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(conditions, metav1.Condition{
		Type: kind, Status: status, Reason: reason, Message: message, ObservedGeneration: of.GetGeneration(),
	})
}

func (t *tracker) addStep(text string) {
	text, t.waits = t.line(text), 0
	t.status.Steps = append(t.status.Steps, v1alpha1.RepairStep{Time: metav1.Now(), Text: text})
	t.status.Steps = t.status.Steps[max(len(t.status.Steps)-mostSteps, 0):]
	t.event(corev1.EventTypeNormal, "Step", text)
}

// setFindings writes an Event for each that the status lacks.
func (t *tracker) setFindings(findings finding.List) {
	t.found = withChartFix(findings)
	for i, f := range t.found {
		t.found[i].Message, t.found[i].Fix = t.scrub(f.Message), t.scrub(f.Fix)
	}
	converted := report.Findings(t.found)
	for _, f := range converted {
		if !slices.ContainsFunc(t.status.Findings, func(old v1alpha1.Finding) bool { return old.Code == f.Code && old.Message == f.Message }) {
			t.events = append(t.events, func(ctx context.Context) { t.Events.Finding(ctx, t.repair, f) })
		}
	}
	t.status.Findings = converted
}

func (t *tracker) event(kind, reason, message string) {
	t.events = append(t.events, func(ctx context.Context) { t.Events.Record(ctx, t.repair, kind, reason, message) })
}

func (t *tracker) scrub(text string) string {
	if t.redactor == nil {
		return text
	}
	return t.redactor.Values.Scrub(text)
}

// line is for a column of kubectl get.
func (t *tracker) line(text string) string {
	return strings.Join(strings.Fields(report.Text(t.scrub(text))), " ")
}

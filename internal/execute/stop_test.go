package execute

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/cluster/kube"
	"github.com/talward/talward/internal/cluster/observe"
	"github.com/talward/talward/internal/execute/event"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/plan"
)

// failAt has every step but open do nothing, and the one at an index fail.
func failAt(t *testing.T, index int) {
	table := steps
	t.Cleanup(func() { steps = table })
	steps = maps.Clone(table)
	taken := 0
	for name, step := range table {
		step.run = func(o *operation, ctx context.Context) error {
			if taken++; taken > index {
				return errors.New("no")
			} else if name == plan.StepOpen {
				return o.open(ctx)
			}
			return nil
		}
		steps[name] = step
	}
}

func TestWhatAFailedStepLeavesBehind(t *testing.T) {
	reboot := []plan.Step{
		plan.StepDisruptionGate, plan.StepOpen, plan.StepBeforeHook, plan.StepCordon, plan.StepDrain, plan.StepDisruptionGate, plan.StepReboot,
	}
	type state struct{ cordoned, open, afterHook bool }
	for name, test := range map[string]struct {
		node   plan.Node
		failAt int
		want   state
	}{
		"the drain, in a repair that took the place of an apply": {
			plan.Node{Steps: reboot, Entry: journal.Entry{Manifests: true}}, 4, state{open: true},
		},
		"the drain, in an apply that has changed nothing": {
			plan.Node{Steps: reboot, Entry: journal.Entry{Manifests: true}, Settles: true}, 4, state{},
		},
		"the drain":                 {plan.Node{Steps: reboot}, 4, state{}},
		"the gates after the drain": {plan.Node{Steps: reboot}, 5, state{}},
		"the hook, on a node that an earlier run has drained": {plan.Node{Steps: reboot, Drained: true}, 2, state{cordoned: true, open: true}},
		"an upgrade that an earlier run has rebooted into": {plan.Node{
			Steps: []plan.Step{plan.StepOpen, plan.StepVerifyUpgrade}, Entry: journal.Entry{Upgrade: &journal.Installation{BootID: "earlier"}},
		}, 1, state{afterHook: true}},
	} {
		t.Run(name, func(t *testing.T) {
			failAt(t, test.failAt)
			ctx, dir, node := t.Context(), t.TempDir(), test.node
			node.Name, node.Entry.Node, node.Entry.Operation = "w1", "w1", journal.Reboot
			api := &kube.Client{Interface: fake.NewClientset(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "w1"}})}
			if node.Entry.Upgrade == nil {
				must(t, api.Cordon(ctx, "w1"))
			}
			j, err := journal.Load(ctx, dir, api, false)
			must(t, err)
			x := &Executor{
				Cluster: &spec.Cluster{Path: filepath.Join(dir, "cluster.yaml")}, Observer: &observe.Observer{Kube: api},
				Journal: j, Timeout: time.Minute, Events: func(event.Event) {},
			}
			x.Cluster.Hooks.AfterDisrupt = []spec.Text{{Value: "touch"}, {Value: "ran"}}
			x.offline.Store(true)
			o := &operation{Executor: x, plan: &plan.Plan{}, node: &node, spec: &spec.Node{}, entry: node.Entry, nodeName: "w1"}
			if o.take(ctx, node.Steps, gate.Risk{}) {
				t.Fatal("no step failed")
			}
			seen, err := api.CoreV1().Nodes().Get(ctx, "w1", metav1.GetOptions{})
			must(t, err)
			_, err = os.Stat(filepath.Join(dir, "ran"))
			if got := (state{seen.Spec.Unschedulable, j.Entries()["w1"].Open(), err == nil}); got != test.want {
				t.Errorf("got %+v, want %+v\n%v", got, test.want, o.findings)
			}
		})
	}
}

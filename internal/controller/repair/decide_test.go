package repair

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/cluster/kube"
)

var noon = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)

func ago(d time.Duration) metav1.Time { return metav1.NewTime(noon.Add(-d)) }

// ward is ten healthy workers, and a policy for them.
type ward struct{ situation }

func newWard() *ward {
	w := &ward{situation{now: noon, records: map[string]record{}, policy: &v1alpha1.NodeRepairPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: "workers", UID: "policy"},
		Spec: v1alpha1.NodeRepairPolicySpec{
			NodeSelector: metav1.LabelSelector{MatchLabels: map[string]string{"pool": "workers"}},
			Conditions: []v1alpha1.RepairTrigger{
				{Type: v1alpha1.IllnessNotReady, For: metav1.Duration{Duration: 20 * time.Minute}},
				{Type: v1alpha1.IllnessDiskPressure, For: metav1.Duration{Duration: 5 * time.Minute}},
			},
			MaxUnhealthy: new(intstr.FromInt32(2)),
			CoolDown:     &metav1.Duration{Duration: 10 * time.Minute}, RelapseWindow: &metav1.Duration{Duration: 24 * time.Hour},
		},
	}}}
	for i := range 10 {
		node := corev1.Node{ObjectMeta: metav1.ObjectMeta{
			Name: fmt.Sprint("w", i), Labels: map[string]string{"pool": "workers"}, CreationTimestamp: ago(1000 * time.Hour),
		}}
		node.Status.NodeInfo.SystemUUID = "box"
		node.Status.Conditions = []corev1.NodeCondition{
			{Type: corev1.NodeReady, Status: corev1.ConditionTrue},
			{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse},
		}
		w.nodes = append(w.nodes, node)
	}
	return w
}

func (w *ward) full(i int, since time.Duration) *corev1.Node {
	w.nodes[i].Status.Conditions[1].Status, w.nodes[i].Status.Conditions[1].LastTransitionTime = corev1.ConditionTrue, ago(since)
	return &w.nodes[i]
}

func (w *ward) silent(i int, since time.Duration) {
	w.nodes[i].Status.Conditions[0].Status, w.nodes[i].Status.Conditions[0].LastTransitionTime = corev1.ConditionUnknown, ago(since)
}

func (w *ward) repaired(i int, when time.Duration) {
	w.records["r"] = record{Node: w.nodes[i].Name, Machine: v1alpha1.RepairMachine{SystemUUID: "box"}, Time: ago(when).Time, Ended: true}
}

// made adds one of the policy's NodeRepairs, which stopped a while ago if its phase says so.
func (w *ward) made(i int, phase v1alpha1.RepairPhase, stopped time.Duration) *v1alpha1.NodeRepair {
	r := repairFor(w.policy, &patient{node: &w.nodes[i]})
	r.Name, r.Status.Phase = r.GenerateName+"old", phase
	if hasEnded(phase) {
		r.Status.FinishedAt = new(ago(stopped))
	} else if phase == v1alpha1.RepairRunning {
		r.Finalizers = []string{finalizer}
	}
	w.repairs = append(w.repairs, *r)
	return &w.repairs[len(w.repairs)-1]
}

// draining adds a repair for an illness of w1, with its entry in the journal.
func (w *ward) draining(illness v1alpha1.Illness, touched bool) {
	r := w.made(1, v1alpha1.RepairRunning, 0)
	r.Spec = repairFor(w.policy, &patient{node: &w.nodes[1], trigger: v1alpha1.RepairTrigger{Type: illness}}).Spec
	r.Status.Machine = &v1alpha1.RepairMachine{Hostname: "w1", Partition: "old"}
	w.journal = map[string]journal.Entry{"w1": {Operation: journal.Repair, Wipe: map[string]string{ephemeral: "old"}, Touched: touched}}
}

func TestWhatAPolicyDecides(t *testing.T) {
	const hour, minute = time.Hour, time.Minute
	const waiting, repairing, blocked, paused = v1alpha1.PolicyWaiting, v1alpha1.PolicyRepairing, v1alpha1.PolicyBlocked, v1alpha1.PolicyPaused
	for _, test := range []struct {
		name         string
		arrange      func(*ward)
		state        v1alpha1.PolicyState
		says         string
		repair, drop string
		again        time.Duration
	}{
		{name: "all is well", arrange: func(*ward) {}, state: v1alpha1.PolicyHealthy},
		{name: "a full disk", arrange: func(w *ward) { w.full(1, 5*minute) }, state: repairing, repair: "w1"},
		{
			name: "not for long enough", arrange: func(w *ward) { w.full(1, 4*minute) },
			state: waiting, says: "until 2030-01-02T12:01:00Z", again: minute,
		},
		{name: "each condition has its time", arrange: func(w *ward) { w.silent(1, 15*minute) }, state: waiting, again: 5 * minute},
		{name: "any condition is enough", arrange: func(w *ward) { w.silent(1, 15*minute); w.full(1, hour) }, state: repairing, repair: "w1"},
		{
			name: "a new Node's clock is behind", arrange: func(w *ward) { w.full(1, hour).CreationTimestamp = ago(minute) },
			state: waiting, again: 4 * minute,
		},
		{name: "not selected", arrange: func(w *ward) { w.full(1, hour).Labels = nil }, state: v1alpha1.PolicyHealthy},
		{name: "the longest ill goes first", arrange: func(w *ward) { w.full(1, hour); w.silent(2, 2*hour) }, state: repairing, repair: "w2"},

		{
			name: "too many, however briefly", arrange: func(w *ward) { w.full(1, hour); w.full(2, 0); w.silent(3, 0) },
			state: paused, says: "3 of 10",
		},
		{name: "not Ready counts without being listed", state: paused, arrange: func(w *ward) {
			w.policy.Spec.Conditions = w.policy.Spec.Conditions[1:]
			w.full(1, hour)
			w.silent(2, 0)
			w.silent(3, 0)
		}},
		{name: "a percentage is rounded down", state: paused, says: "allows 1", arrange: func(w *ward) {
			w.policy.Spec.MaxUnhealthy = new(intstr.FromString("19%"))
			w.full(1, hour)
			w.full(2, hour)
		}},
		{
			name: "but not to nothing", arrange: func(w *ward) { w.policy.Spec.MaxUnhealthy = new(intstr.FromString("1%")); w.full(1, hour) },
			state: repairing, repair: "w1",
		},
		{name: "suspended", arrange: func(w *ward) { w.policy.Spec.Suspend = true; w.full(1, hour) }, state: v1alpha1.PolicySuspended},
		{
			name: "an unknown code", arrange: func(w *ward) { w.policy.Spec.Accept = []string{"local-date"}; w.full(1, hour) },
			state: v1alpha1.PolicyInvalid, says: "local-data",
		},
		{
			name: "no credentials, before anything is ill", arrange: func(w *ward) { w.noAccess.Add(finding.TalosAccess.Errorf("no Secret")) },
			state: v1alpha1.PolicyInvalid, says: "no Secret",
		},
		{name: "a bad selector", arrange: func(w *ward) { w.policy.Spec.NodeSelector.MatchLabels["a b"] = "c" }, state: v1alpha1.PolicyInvalid},

		{
			name: "one at a time", arrange: func(w *ward) { w.full(1, hour); w.full(2, hour); w.made(2, v1alpha1.RepairRunning, 0) },
			state: repairing, says: "w2-old",
		},
		{
			name: "also beside one made by hand", arrange: func(w *ward) { w.full(1, hour); w.made(2, "", 0).OwnerReferences = nil },
			state: waiting, says: "w2-old",
		},
		{name: "and beside the command line", state: waiting, says: "reboot of w2", arrange: func(w *ward) {
			w.full(1, hour)
			w.journal = map[string]journal.Entry{"w2": {Operation: journal.Reboot, Disrupts: true}}
		}},
		{name: "a half-done repair holds the rest", arrange: func(w *ward) {
			w.full(1, hour)
			w.made(2, v1alpha1.RepairFailed, hour).Finalizers = []string{finalizer}
		}, state: blocked},
		{
			name: "the cool-down outlives the NodeRepair", arrange: func(w *ward) { w.full(1, hour); w.repaired(2, 3*minute) },
			state: waiting, says: "cool-down", again: 7 * minute,
		},
		{name: "and ends", arrange: func(w *ward) { w.full(1, hour); w.repaired(2, 10*minute) }, state: repairing, repair: "w1"},
		{name: "a drain that was given up counts for it", state: waiting, again: 9 * minute, arrange: func(w *ward) {
			w.full(1, hour)
			w.made(2, v1alpha1.RepairRefused, minute).Status.StartedAt = new(ago(hour))
		}},

		{
			name: "a repair that did not cure", arrange: func(w *ward) { w.full(1, 2*hour); w.repaired(1, hour) },
			state: blocked, says: "talward doctor w1",
		},
		{name: "is not repeated by waiting", arrange: func(w *ward) { w.full(1, 99*hour); w.repaired(1, 100*hour) }, state: blocked},
		{name: "a repair that held", arrange: func(w *ward) { w.full(1, hour); w.repaired(1, 26*hour) }, state: repairing, repair: "w1"},
		{
			name:    "another machine of the name",
			arrange: func(w *ward) { w.full(1, hour).Status.NodeInfo.SystemUUID = "new"; w.repaired(1, 2*hour) },
			state:   repairing, repair: "w1",
		},
		{name: "somebody's cordon", arrange: func(w *ward) { w.full(1, hour).Spec.Unschedulable = true }, state: blocked, says: "cordoned"},
		{name: "somebody's cordon after talward's", state: blocked, says: "cordoned", arrange: func(w *ward) {
			node := w.full(1, hour)
			node.Spec.Unschedulable, node.Annotations = true, map[string]string{kube.CordonAnnotation: "true"}
			node.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kubectl", FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:unschedulable":{}}}`)}}
		}},
		{name: "talward's own cordon", state: repairing, repair: "w1", arrange: func(w *ward) {
			node := w.full(1, hour)
			node.Spec.Unschedulable, node.Annotations = true, map[string]string{kube.CordonAnnotation: "true"}
		}},

		{
			name: "a refusal is not repeated at once", arrange: func(w *ward) { w.full(1, hour); w.made(1, v1alpha1.RepairRefused, minute) },
			state: blocked, says: "w1-old", again: 9 * minute,
		},
		{
			name:    "nor does it hold the others",
			arrange: func(w *ward) { w.full(1, 9*hour); w.made(1, v1alpha1.RepairRefused, hour); w.full(2, hour) },
			state:   repairing, repair: "w2",
		},
		{
			name: "it is tried again", arrange: func(w *ward) { w.full(1, hour); w.made(1, v1alpha1.RepairRefused, 10*minute) },
			state: repairing, repair: "w1", drop: "w1-old",
		},
		{name: "ever less often", state: blocked, again: 30 * minute, arrange: func(w *ward) {
			w.full(1, hour)
			w.made(1, v1alpha1.RepairRefused, 10*minute).Annotations[attemptAnnotation] = "3"
		}},
		{name: "or at once on other terms", state: repairing, repair: "w1", drop: "w1-old", arrange: func(w *ward) {
			w.full(1, hour)
			w.made(1, v1alpha1.RepairRefused, 0)
			w.policy.Spec.Accept = []string{"local-data"}
		}},

		{
			name: "a node recovers while its repair waits", arrange: func(w *ward) { w.made(1, v1alpha1.RepairPending, 0) },
			state: v1alpha1.PolicyHealthy, drop: "w1-old",
		},
		{
			name:    "a pause takes back what waits",
			arrange: func(w *ward) { w.full(1, hour); w.made(1, v1alpha1.RepairPending, 0); w.silent(2, 0); w.silent(3, 0) },
			state:   paused, drop: "w1-old",
		},
		{
			name:    "suspending takes back a drain",
			arrange: func(w *ward) { w.policy.Spec.Suspend = true; w.draining(v1alpha1.IllnessDiskPressure, false) },
			state:   v1alpha1.PolicySuspended, drop: "w1-old",
		},
		{
			name: "but not a wipe", arrange: func(w *ward) { w.policy.Spec.Suspend = true; w.draining(v1alpha1.IllnessDiskPressure, true) },
			state: v1alpha1.PolicySuspended,
		},
		{
			name: "Ready again while it drains", arrange: func(w *ward) { w.draining(v1alpha1.IllnessNotReady, false) },
			state: repairing, drop: "w1-old",
		},
		{name: "still not Ready", arrange: func(w *ward) { w.silent(1, hour); w.draining(v1alpha1.IllnessNotReady, false) }, state: repairing},
		{name: "Ready again by the wipe", arrange: func(w *ward) { w.draining(v1alpha1.IllnessNotReady, true) }, state: repairing},
		{name: "and about to say so", arrange: func(w *ward) { w.draining(v1alpha1.IllnessNotReady, true); w.journal = nil }, state: repairing},
		{name: "a disk that the drain frees", arrange: func(w *ward) { w.draining(v1alpha1.IllnessDiskPressure, false) }, state: repairing},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := newWard()
			test.arrange(w)
			d := decide(w.situation)
			var repair string
			var drop []string
			if d.repair != nil {
				repair = d.repair.node.Name
			}
			for _, r := range d.drop {
				drop = append(drop, r.Name)
			}
			if d.state != test.state || !strings.Contains(d.message, test.says) || repair != test.repair || strings.Join(drop, " ") != test.drop {
				t.Errorf("%s (%s), repairs %q, drops %q", d.state, d.message, repair, drop)
			}
			if test.again == 0 && !d.again.IsZero() || test.again != 0 && !d.again.Equal(noon.Add(test.again)) {
				t.Errorf("looks again at %s", d.again)
			}
		})
	}
}

func TestAPolicysRepairAcceptsOnlyWhatThePolicyNames(t *testing.T) {
	for _, accept := range [][]string{nil, {"drain-blocked"}} {
		w := newWard()
		w.policy.Spec.Accept = accept
		w.silent(1, 2*time.Hour)
		w.made(1, v1alpha1.RepairRefused, time.Hour).Spec.Accept = []string{"local-data"}
		r := repairFor(w.policy, decide(w.situation).repair)
		if !slices.Equal(r.Spec.Accept, accept) || r.Spec.MinUptime.Duration != 20*time.Minute || r.Annotations[attemptAnnotation] != "2" {
			t.Errorf("the NodeRepair is %+v with %v", r.Spec, r.Annotations)
		}
	}
}

func TestRecordsStaySmall(t *testing.T) {
	records := map[string]record{
		"begun": {Node: "w1", ByPolicy: true, Time: noon}, "last": {Node: "w1", ByPolicy: true, Ended: true, Time: ago(1).Time},
		"older": {Node: "w1", ByPolicy: true, Ended: true, Time: ago(2).Time}, "named": {Node: "w1", Ended: true, Time: ago(3).Time},
	}
	for i := range mostRecords {
		records[fmt.Sprint(i)] = record{Time: ago(time.Hour).Time}
	}
	if kept := keptRecords(records); len(kept) != mostRecords || !slices.Equal(kept[:3], []string{"begun", "last", "named"}) {
		t.Errorf("kept %d, starting with %v", len(kept), kept[:3])
	}
}

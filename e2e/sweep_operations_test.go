package e2e

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/talward/talward/internal/lab"
)

// operation is one command, and all that it may do to each of its nodes however often it is interrupted.
type operation struct {
	args, nodes []string
	effect      effect
	// onWorkers is set where the effect on those is another.
	onWorkers *effect
	// drains says that a pod on the node must be gone in the end.
	drains bool
}

// effect is what is added to a node's part of the ledger. A try that Talos rolls back is none.
type effect struct {
	applies, boots, upgrades, tries int
	wiped                           []string
}

// scenario prepares a fresh operation on a converged cluster, as often as it is called.
type scenario struct {
	name    string
	prepare func(r *rig, node string) operation
}

// Each scenario is swept on etcd's leader, which has the most steps, and on a worker.
const leader, firstWorker = "leader", "w1"

var (
	firstInstall = scenario{"install", func(r *rig, _ string) operation {
		return operation{args: []string{"apply"}, nodes: r.nodes, effect: effect{applies: 1, boots: 1}}
	}}
	rejoin = scenario{"rejoin", func(r *rig, node string) operation {
		r.do("reset-by-hand", node)
		return operation{args: []string{"apply"}, nodes: []string{node}, effect: effect{applies: 1}}
	}}
	// A reboot of several nodes has more to remember than two of one.
	rebootBoth = scenario{"reboot", func(_ *rig, node string) operation {
		return operation{args: []string{"reboot", node, firstWorker}, nodes: []string{node, firstWorker}, effect: effect{boots: 1}, drains: true}
	}}
	stagedChange = scenario{"stage", func(r *rig, node string) operation {
		r.settings[node].env++
		return operation{args: []string{"apply"}, nodes: []string{node}, effect: effect{applies: 1, boots: 1}, drains: true}
	}}
	// A run waits out the timer of a try that may be on its way, and --timeout sets that.
	triedChange = scenario{"try", func(r *rig, node string) operation {
		r.settings[node].metric++
		return operation{args: []string{"apply", "--timeout", "40s"}, nodes: []string{node}, effect: effect{applies: 2, tries: 1}}
	}}
	repair = scenario{"repair", func(r *rig, node string) operation {
		r.do("fill-disk", node)
		return operation{args: []string{"repair", node}, nodes: []string{node}, effect: effect{boots: 1, wiped: []string{"EPHEMERAL"}}}
	}}
	// The boots are the reset's, the new machine's and the installer's.
	replace = scenario{"replace", func(_ *rig, node string) operation {
		return operation{args: []string{"replace", node}, nodes: []string{node}, effect: effect{applies: 1, boots: 3, wiped: []string{"EPHEMERAL", "STATE"}}, drains: true}
	}}
	// The machines' Talos decides whether this is the one call or the lifecycle API.
	upgradeTalos = scenario{"upgrade", func(r *rig, node string) operation {
		r.settings[node].talos.Patch++
		return operation{args: []string{"apply"}, nodes: []string{node}, effect: effect{applies: 1, boots: 1, upgrades: 1}, drains: true}
	}}
	// Each component is a phase, and each phase a config for every control plane.
	upgradeKubernetes = scenario{"kubernetes", func(r *rig, _ string) operation {
		r.kubernetesVersion.Patch++
		return operation{args: []string{"apply"}, nodes: r.nodes, effect: effect{applies: 5}, onWorkers: &effect{applies: 1}}
	}}
)

// begin prepares an operation, and returns the check for when it is over.
func (r *rig) begin(s scenario, role string) (op operation, check func(spareBoots int)) {
	node := role
	if role == leader {
		node = r.etcdLeader()
	}
	op = s.prepare(r, node)
	if r.save(); !slices.Contains(op.args, "--timeout") {
		op.args = append(op.args, "--timeout", "3m")
	}
	pods := r.kubernetes.CoreV1().Pods(metav1.NamespaceDefault)
	for _, name := range op.nodes {
		if op.drains {
			r.eventually("a pod on "+name, func() bool {
				_, err := pods.Create(r.Context(), &corev1.Pod{
					ObjectMeta: metav1.ObjectMeta{GenerateName: "app-"},
					Spec:       corev1.PodSpec{NodeName: name, Containers: []corev1.Container{{Name: "app", Image: "app"}}},
				}, metav1.CreateOptions{})
				return err == nil
			})
		}
	}
	before := r.lab.Ledger()
	return op, func(spareBoots int) {
		r.Helper()
		r.isConverged()
		for name, record := range r.lab.Ledger().Machines {
			want := effect{}
			if name == firstWorker && op.onWorkers != nil {
				want = *op.onWorkers
			} else if slices.Contains(op.nodes, name) {
				want = op.effect
			}
			got := effectOf(before.Machines[name], record)
			if want.upgrades > 0 && got.boots > want.boots && got.boots <= want.boots+spareBoots {
				want.boots = got.boots
			}
			r.equal("what was done to "+name, got, want)
		}
		if op.drains {
			left, err := pods.List(r.Context(), metav1.ListOptions{})
			r.must(err)
			r.equal("the pods that were not drained", len(left.Items), 0)
		}
	}
}

func effectOf(before, after lab.Record) effect {
	undone := after.Rollbacks - before.Rollbacks
	return effect{
		applies: after.Applies - before.Applies - undone, tries: after.Tries - before.Tries - undone,
		boots: after.Boots - before.Boots, upgrades: after.Upgrades - before.Upgrades,
		wiped: slices.Sorted(slices.Values(after.Wiped[len(before.Wiped):])),
	}
}

package e2e

import (
	"fmt"
	"slices"
	"strings"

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
	// onOthers is the effect on the nodes that are not its own.
	onOthers effect
	// each takes the place of those three.
	each map[string]effect
	// drains says that a pod on the node must be gone in the end.
	drains bool
	// then checks what the command leaves, and makes the cluster whole again. Its effect counts too.
	then func()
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
	// blank says that it starts on blank machines instead, and so with a journal on one workstation alone.
	blank bool
	// withoutCluster says that Kubernetes never runs during the command.
	withoutCluster bool
	// restores says that it starts without etcd, and that each run comes from the other workstation.
	restores bool
}

// Each scenario is swept on etcd's leader, which has the most steps, and on a worker.
const leader, firstWorker = "leader", "w1"

var (
	firstInstall = scenario{name: "install", blank: true, prepare: func(r *rig, _ string) operation {
		return operation{args: []string{"apply"}, nodes: r.nodes, effect: effect{applies: 1, boots: 1}}
	}}
	// The second stage is a try and its confirmation. A run waits out the timer of a try that may be on its way.
	installInStages = scenario{name: "stages", blank: true, prepare: func(r *rig, _ string) operation {
		return operation{args: []string{"apply", "--timeout", "40s"}, nodes: r.nodes, effect: effect{applies: 3, tries: 1, boots: 1}}
	}}
	rejoin = scenario{name: "rejoin", prepare: func(r *rig, node string) operation {
		r.do("reset-by-hand", node)
		return operation{args: []string{"apply"}, nodes: []string{node}, effect: effect{applies: 1}}
	}}
	// A reboot of several nodes has more to remember than two of one.
	rebootBoth = scenario{name: "reboot", prepare: func(_ *rig, node string) operation {
		return operation{args: []string{"reboot", node, firstWorker}, nodes: []string{node, firstWorker}, effect: effect{boots: 1}, drains: true}
	}}
	rebootOne = scenario{name: "reboot", prepare: func(_ *rig, node string) operation {
		return operation{args: []string{"reboot", node}, nodes: []string{node}, effect: effect{boots: 1}, drains: true}
	}}
	stagedChange = scenario{name: "stage", prepare: func(r *rig, node string) operation {
		r.settings[node].env++
		return operation{args: []string{"apply"}, nodes: []string{node}, effect: effect{applies: 1, boots: 1}, drains: true}
	}}
	// A run waits out the timer of a try that may be on its way, and --timeout sets that.
	triedChange = scenario{name: "try", prepare: func(r *rig, node string) operation {
		r.settings[node].metric++
		return operation{args: []string{"apply", "--timeout", "40s"}, nodes: []string{node}, effect: effect{applies: 2, tries: 1}}
	}}
	repair = scenario{name: "repair", prepare: func(r *rig, node string) operation {
		r.do("fill-disk", node)
		return operation{args: []string{"repair", node}, nodes: []string{node}, effect: effect{boots: 1, wiped: []string{"EPHEMERAL"}}}
	}}
	// The boots are the reset's, the new machine's and the installer's.
	replace = scenario{name: "replace", prepare: func(_ *rig, node string) operation {
		return operation{
			args: []string{"replace", node}, nodes: []string{node},
			effect: effect{applies: 1, boots: 3, wiped: []string{"EPHEMERAL", "STATE"}}, drains: true,
		}
	}}
	replaceDead = scenario{name: "replace-dead", prepare: func(r *rig, node string) operation {
		r.do("power-off", node)
		r.eventually(node+" to count as not Ready", func() bool {
			nodes, _ := r.try("kubectl", "get", "node", node)
			return strings.Contains(nodes, "NotReady")
		})
		return operation{args: []string{"replace", node}, nodes: []string{node}, effect: effect{applies: 1, boots: 2}}
	}}
	remove = scenario{name: "remove", prepare: func(r *rig, node string) operation {
		return operation{
			args: []string{"remove", node}, nodes: []string{node},
			effect: effect{applies: 1, boots: 1, wiped: []string{"EPHEMERAL", "STATE"}}, drains: true,
			then: func() {
				r.isGone(node)
				r.talward(0, "apply", "--yes")
			},
		}
	}}
	// The first control plane has its config, and there is no cluster to take it out of.
	removeUnjoined = scenario{name: "remove-unjoined", blank: true, withoutCluster: true, prepare: func(r *rig, _ string) operation {
		r.talward(0, "render", "--out", r.path("out"))
		r.talosctl("cp1", "apply-config", "--insecure", "--file", "out/cp1.yaml")
		r.eventually("cp1 to be installed", func() bool { return r.lab.Ledger().Machines["cp1"].EphemeralOn != "" })
		return operation{
			args: []string{"remove", "cp1"}, nodes: []string{"cp1"}, then: func() { r.talward(0, "apply", "--yes") },
			effect: effect{applies: 1, boots: 1, wiped: []string{"EPHEMERAL", "STATE"}}, onOthers: effect{applies: 1, boots: 1},
		}
	}}
	// Two control planes are blank, and the third has data that is newer than the snapshot.
	restoreEtcd = scenario{name: "restore", restores: true, prepare: func(r *rig, _ string) operation {
		r.restores++
		file, kept := r.path(fmt.Sprint("etcd-", r.restores)), fmt.Sprint("before-", r.restores)
		r.kubectl("create", "configmap", kept)
		r.talward(0, "etcd", "snapshot", file)
		notes := r.notes()
		r.kubectl("create", "configmap", "after")
		r.do("reset-by-hand", "cp1")
		r.do("reset-by-hand", "cp3")
		r.quorumLosses++
		args := []string{"etcd", "restore", file, "--accept", "local-data=cp2"}
		r.eventually("cp2 to lose its leader", func() bool { return r.run(r.Context(), append(args, "--dry-run")...).code == 0 })
		return operation{
			args: args, nodes: r.nodes, then: func() { r.equal("the ConfigMaps", r.notes(), notes) },
			each: map[string]effect{"cp1": {applies: 1}, "cp2": {boots: 1, wiped: []string{"EPHEMERAL"}}, "cp3": {applies: 1}},
		}
	}}
	rename = scenario{name: "rename", prepare: func(r *rig, node string) operation {
		r.settings[node].renamed = true
		args := []string{"apply", "--accept", "node-renamed"}
		return operation{args: args, nodes: []string{node}, effect: effect{applies: 2, boots: 2}, then: func() {
			r.equal("the Nodes", r.kubectl("get", "nodes", node, "renamed", "--ignore-not-found", "-o", "name"), "node/renamed\n")
			r.settings[node].renamed = false
			r.save()
			r.talward(0, "apply", "--yes", "--accept", "node-renamed")
		}}
	}}
	retaint = scenario{name: "taint", prepare: func(r *rig, node string) operation {
		r.settings[node].tainted = !r.settings[node].tainted
		return operation{args: []string{"apply"}, nodes: []string{node}, effect: effect{applies: 1}}
	}}
	// The first reserved set needs no detour through the policy none, so it is no part of the operation.
	retune = scenario{name: "tune", prepare: func(r *rig, node string) operation {
		if r.settings[node].tuning == 0 {
			r.settings[node].tuning++
			r.save()
			r.talward(0, "apply", "--yes")
		}
		r.settings[node].tuning++
		return operation{args: []string{"apply"}, nodes: []string{node}, effect: effect{applies: 2}, drains: true, then: func() {
			r.equal("the huge pages of "+node, r.kubectl("get", "node", node, "-o", "jsonpath={.status.capacity.hugepages-2Mi}"),
				fmt.Sprint(r.settings[node].tuning, "Gi"))
		}}
	}}
	newImage = scenario{name: "image", prepare: func(r *rig, node string) operation {
		r.settings[node].kernelArg++
		return operation{args: []string{"apply"}, nodes: []string{node}, effect: effect{applies: 1, boots: 1, upgrades: 1}, drains: true}
	}}
	// The machines' Talos decides whether this is the one call or the lifecycle API.
	upgradeTalos = scenario{name: "upgrade", prepare: func(r *rig, node string) operation {
		r.settings[node].talos.Patch++
		return operation{args: []string{"apply"}, nodes: []string{node}, effect: effect{applies: 1, boots: 1, upgrades: 1}, drains: true}
	}}
	// Each round edits one object, adds one and drops the round before's. The file has the patch for every node.
	editManifests = scenario{name: "manifests", prepare: func(r *rig, _ string) operation {
		round := func() {
			r.manifests++
			r.top = "patches: [" + inlineManifest(
				fmt.Sprintf("v1 ConfigMap edited data: {round: '%d'}", r.manifests), fmt.Sprint("v1 ConfigMap round-", r.manifests)) + "]"
		}
		if r.manifests == 0 {
			round()
			r.save()
			r.talward(0, "apply", "--yes")
		}
		round()
		return operation{args: []string{"apply"}, nodes: r.nodes, effect: effect{applies: 1}, then: func() {
			r.equal("the ConfigMaps", r.kubectl("get", "configmap", "edited",
				fmt.Sprint("round-", r.manifests-1), fmt.Sprint("round-", r.manifests), "--ignore-not-found",
				"-o", "jsonpath={.items[*].metadata.name} {.items[0].data.round}"), fmt.Sprintf("edited round-%[1]d %[1]d", r.manifests))
		}}
	}}
	// The try makes the credentials active, so only the journal knows of the reboot that they need.
	triedCredentials = scenario{name: "credentials", prepare: func(r *rig, node string) operation {
		r.settings[node].metric++
		r.settings[node].password++
		return operation{
			args: []string{"apply", "--timeout", "40s"}, nodes: []string{node},
			effect: effect{applies: 2, tries: 1, boots: 1}, drains: true,
		}
	}}
	// Each component is a phase, and each phase a config for every control plane.
	upgradeKubernetes = scenario{name: "kubernetes", prepare: func(r *rig, _ string) operation {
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
	if op.drains {
		op.args = append(op.args, "--accept", "unmanaged-pods")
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
	r.forgetHooks()
	return op, func(spareBoots int) {
		r.Helper()
		r.hooksHaveRun(op)
		r.isConverged()
		for name, record := range r.lab.Ledger().Machines {
			want := op.onOthers
			if name == firstWorker && op.onWorkers != nil {
				want = *op.onWorkers
			} else if slices.Contains(op.nodes, name) {
				want = op.effect
			}
			if op.each != nil {
				want = op.each[name]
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

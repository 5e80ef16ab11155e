package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cli"
)

func (w *world) node(name string) (node corev1.Node) {
	w.Helper()
	w.must(json.Unmarshal([]byte(w.kubectl("get", "node", name, "-o", "json")), &node))
	return node
}

// taints returns a Node's taints, without those that follow its conditions after a moment.
func (w *world) taints(node string) (taints []string) {
	w.Helper()
	for _, taint := range w.node(node).Spec.Taints {
		if !strings.HasPrefix(taint.Key, "node.kubernetes.io/") {
			taints = append(taints, taint.ToString())
		}
	}
	return taints
}

func TestLabelsAndTaintsArriveAndLeaveInPlace(t *testing.T) {
	pool := func(lines ...string) string { return strings.Join(lines, "\n    ") }
	w := newWorld(t, shape{controlPlanes: 1, workers: 1, workerPool: "labels: {kubernetes.io/hostname: other}"})
	w.refused(finding.LabelRefused, "apply", "--yes").says("cluster.yaml:")

	// The pods wait for the worker, so a moment without its taint would show.
	w.workerPool = pool("roles: [gpu]", `labels: {"null": "on", version: 1.0, node-restriction.kubernetes.io/team: ml}`,
		`taints: ["nvidia.com/gpu=on:NoSchedule"]`)
	w.write()
	w.talward(0, "apply", "cp1", "--yes")
	w.eventually("the service account", func() bool { return w.kubectl("get", "serviceaccount", "default", "--ignore-not-found") != "" })
	w.kubectl("run", "plain", "--image", "app")
	w.kubectl("run", "tolerant", "--image", "app", "--overrides", `{"spec":{"tolerations":[{"key":"nvidia.com/gpu","operator":"Exists"}]}}`)
	w.talward(0, "apply", "--yes")
	placed := func(pod string) string {
		return w.kubectl("get", "pod", pod, "-o", "jsonpath={.status.phase} {.spec.nodeName}")
	}
	w.eventually("the tolerant pod to run", func() bool { return placed("tolerant") == "Running w1" })
	w.equal("the plain pod", placed("plain"), "Pending ")
	labels := w.node("w1").Labels
	_, hasRole := labels["node-role.kubernetes.io/gpu"]
	w.equal("w1's labels", []any{hasRole, labels["null"], labels["version"], labels["node-restriction.kubernetes.io/team"]},
		[]any{true, "on", "1.0", "ml"})
	w.isTidy()

	// Drift is mended without a word to the machine, and what others set stays.
	w.kubectl("taint", "node", "w1", "nvidia.com/gpu=off:NoSchedule", "theirs:PreferNoSchedule", "--overwrite")
	w.kubectl("label", "node", "w1", "node-role.kubernetes.io/gpu-", "node-role.kubernetes.io/theirs=")
	before := w.lab.Ledger()
	w.talward(cli.ExitChanges, "plan").says(`~ taint nvidia.com/gpu:NoSchedule: "off" -> "on"`, "+ label node-role.kubernetes.io/gpu")
	w.talward(0, "apply", "--yes")
	w.ledgerIs(before)
	w.equal("w1's taints", w.taints("w1"), []string{"theirs:PreferNoSchedule", "nvidia.com/gpu=on:NoSchedule"})

	// A taint is known by the config that registered it, even on a Node without talward's annotation.
	w.kubectl("annotate", "node", "w1", "talward.dev/owned=node-restriction.kubernetes.io/team,node-role.kubernetes.io/gpu", "--overwrite")
	w.workerPool = pool("roles: [batch]", `labels: {version: 2.0}`)
	w.write()
	w.runInterrupted("apply", "--yes")
	w.equal("w1's taints", w.taints("w1"), []string{"theirs:PreferNoSchedule"})
	var keys []string
	for _, key := range []string{
		"null", "node-restriction.kubernetes.io/team",
		"node-role.kubernetes.io/gpu", "node-role.kubernetes.io/batch", "node-role.kubernetes.io/theirs",
	} {
		if _, has := w.node("w1").Labels[key]; has {
			keys = append(keys, key)
		}
	}
	w.equal("w1's labels", keys, []string{"node-role.kubernetes.io/batch", "node-role.kubernetes.io/theirs"})
	w.eventually("the plain pod to run", func() bool { return placed("plain") == "Running w1" })
	w.equal("the reboots", w.since(before, boots), map[string]int{})
	w.isTidy()
}

// Talos may not take these off as a worker, and until they are gone it can set nothing else.
func TestAControlPlaneThatComesBackAsAWorkerLosesItsRole(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 2, top: "roles: [storage]", workerPool: "labels: {tier: web}"})
	w.resetNode("cp2")
	entry := "      cp2: {address: " + w.address("cp2") + "}\n"
	w.replace(entry, "")
	w.replace("{tier: web}\n    nodes:\n", "{tier: web}\n    nodes:\n"+entry)
	w.talward(cli.ExitChanges, "plan").
		says("- label node-role.kubernetes.io/control-plane", "- taint node-role.kubernetes.io/control-plane:NoSchedule")
	w.talward(0, "apply", "--yes")
	w.eventually("Talos to lift its cordon", func() bool { return w.cordoned() == "" })
	node := w.node("cp2")
	_, isControlPlane := node.Labels["node-role.kubernetes.io/control-plane"]
	_, isStorage := node.Labels["node-role.kubernetes.io/storage"]
	w.equal("cp2's labels", []any{isControlPlane, isStorage, node.Labels["tier"]}, []any{false, true, "web"})
	w.equal("its taint", slices.Contains(w.taints("cp2"), "node-role.kubernetes.io/control-plane:NoSchedule"), false)
	w.isTidy()
}

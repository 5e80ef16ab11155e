package e2e

import (
	"strings"
	"testing"

	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/plan"
	"github.com/talward/talward/internal/testenv"
)

// guardedPod runs one replica that its budget does not let go, and returns its name and node.
func (w *world) guardedPod() (pod, node string) {
	w.Helper()
	w.kubectl("create", "deployment", "db", "--image", "db")
	w.kubectl("create", "poddisruptionbudget", "keep-db", "--selector", "app=db", "--min-available", "1")
	w.eventually("the budget to see the pod", func() bool {
		return w.kubectl("get", "pdb", "keep-db", "-o", "jsonpath={.status.currentHealthy}") == "1"
	})
	pod, node, _ = strings.Cut(w.kubectl("get", "pods", "-o", "jsonpath={.items[0].metadata.name} {.items[0].spec.nodeName}"), " ")
	return pod, node
}

func TestADrainHonoursBudgetsAndOtherPeoplesCordons(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 1, workers: 2})
	pod, node := w.guardedPod()
	w.refused(finding.DrainBlocked, "reboot", node, "--yes", "--timeout", "3s").says("default/"+pod, "default/keep-db")
	w.isTidy()

	w.kubectl("cordon", node)
	w.refused(finding.DrainBlocked, "reboot", node, "--yes", "--timeout", "2s")
	w.equal("the cordoned nodes", w.cordoned(), node)

	before := w.lab.Ledger()
	w.kubectl("scale", "deployment", "db", "--replicas", "2")
	w.talward(0, "reboot", node, "--yes")
	w.equal("the reboots", w.since(before, boots), map[string]int{node: 1})
	w.equal("the pods left on "+node, w.kubectl("get", "pods", "--field-selector", "spec.nodeName="+node, "-o", "name"), "")
	w.equal("the cordoned nodes", w.cordoned(), node)
}

func TestWithoutKubernetesARebootMustBeAccepted(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 1, workers: 1})
	w.talosctl("cp1", "patch", "mc", "-p", `{"cluster":{"apiServer":{"extraArgs":{"lab-crash":"now"}}}}`)
	w.eventually("Kubernetes to stop", func() bool {
		_, err := w.try("kubectl", "get", "--raw", "/readyz", "--request-timeout", "1s")
		return err != nil
	})
	w.refused(finding.KubernetesUnreachable, "reboot", "w1", "--yes")
	w.refused(finding.NoLease, "reboot", "cp1", "--yes", "--accept", "kubernetes-unreachable")
	before := w.lab.Ledger()
	w.talward(0, "reboot", "cp1", "--yes", "--accept", "kubernetes-unreachable,no-lease")
	w.equal("the reboots", w.since(before, boots), map[string]int{"cp1": 1})

	// Undoing what broke the API server needs no consent.
	w.talward(0, "apply", "--yes")
	w.isTidy()
}

func TestStagedAndTriedConfigsAreSeen(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 1, workers: 1})
	w.talosctl("w1", "patch", "mc", "--mode", "staged", "-p", `{"machine":{"env":{"BY":"hand"}}}`)
	w.equal("what is pending", w.plan(cli.ExitChanges).Node("w1").Pending, plan.PendingStaged)
	before := w.lab.Ledger()
	w.talward(0, "apply", "--yes")
	w.equal("the reboots", w.since(before, boots), map[string]int{})
	w.isTidy()

	// The tried config is the file's, so the active one alone would look converged.
	w.workerPool = `patches: [{machine: {sysctls: {vm.swappiness: "10"}}}]`
	w.write()
	w.talward(0, "render", "--out", w.path("out"))
	w.talosctl("w1", "apply-config", "--mode", "try", "--timeout", "10m", "--file", "out/w1.yaml")
	tried := w.plan(cli.ExitChanges).Node("w1")
	w.equal("what is pending", []any{tried.Pending, len(tried.Changes)}, []any{plan.PendingTry, 0})
	w.refused(finding.UnconfirmedTry, "reboot", "w1", "--yes")
	w.talward(0, "apply", "--yes", "--timeout", "20s")
	w.talward(0, "reboot", "w1", "--yes")
	w.isTidy()

	// plan must not disarm someone else's timer.
	w.talosctl("w1", "patch", "mc", "--mode", "try", "--timeout", "4s", "-p", `{"machine":{"sysctls":{"by.hand":"1"}}}`)
	w.eventually("the rollback", func() bool { return w.run(t.Context(), "plan").code == 0 })
}

func TestAChangeThatCutsANodeOffUndoesItself(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 1, workers: 2})
	before := w.lab.Ledger()
	testenv.WriteFiles(t, w.dir, map[string]string{
		"moved.yaml": "{apiVersion: v1alpha1, kind: DHCPv4Config, name: eth7}",
		"kept.yaml":  "machine: {env: {MODE: one}}\n---\n{apiVersion: v1alpha1, kind: DHCPv4Config, name: eth0}",
	})
	w.workerPool = "patches: [moved.yaml]"
	w.write()
	w.talward(cli.ExitFailure, "apply", "--yes", "--timeout", "12s").says("error[try-rolled-back] w1")
	w.equal("the applies", w.since(before, applies), map[string]int{"w1": 1})
	w.workerPool = ""
	w.write()
	w.isTidy()

	w.workerPool = "patches: [kept.yaml]"
	w.write()
	w.talward(0, "apply", "w1", "--yes", "--timeout", "30s").says("trying the config", "rebooting")
	w.talward(0, "plan", "w1")
}

package e2e

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/lab"
	"github.com/talward/talward/internal/plan"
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
	w.refused(finding.ControlPlaneBroken, "reboot", "cp1", "--yes", "--accept", "kubernetes-unreachable,no-lease")
	w.refused(finding.NoLease, "reboot", "cp1", "--yes", "--accept", "kubernetes-unreachable,control-plane-broken")
	before := w.lab.Ledger()
	w.talward(0, "reboot", "cp1", "--yes", "--accept", "kubernetes-unreachable,no-lease,control-plane-broken")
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

func TestADrainEndsThoughAPodToleratesTheCordon(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 1, workers: 1})
	w.kubectl("create", "deployment", "operator", "--image", "operator", "--replicas", "0")
	w.kubectl("patch", "deployment", "operator", "-p",
		`{"spec":{"replicas":1,"template":{"spec":{"tolerations":[{"operator":"Exists"}],"nodeSelector":{"kubernetes.io/hostname":"w1"}}}}}`)
	w.eventually("the pod", func() bool { return strings.Contains(w.kubectl("get", "pods"), "Running") })
	before := w.lab.Ledger()
	w.talward(0, "reboot", "w1", "--yes", "--timeout", "1m")
	w.equal("the reboots", w.since(before, boots), map[string]int{"w1": 1})
}

func TestAGivenUpRebootStaysGivenUp(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 1, workers: 2})
	_, node := w.guardedPod()
	before := w.lab.Ledger()
	interruptDrain := func() {
		ctx, interrupt := context.WithCancel(t.Context())
		ended := make(chan output)
		go func() { ended <- w.run(ctx, "reboot", node, "--yes") }()
		w.eventually("the cordon", func() bool { return w.cordoned() == node })
		interrupt()
		w.equal("the exit code", (<-ended).code, cli.ExitFailure)
	}
	interruptDrain()
	w.talward(0, "apply", "--yes")
	w.isTidy()

	// The cordon is lifted by hand, and later someone else places one.
	interruptDrain()
	w.kubectl("uncordon", node)
	w.kubectl("cordon", node)
	w.talward(0, "apply", "--yes")
	w.equal("the cordoned nodes", w.cordoned(), node)
	w.ledgerIs(before)
}

func TestDoctorNamesTheNodesThatARebootHasNotReached(t *testing.T) {
	t.Parallel()
	const talos = "v1.13.9"
	r := rigOf(startWorld(t, shape{controlPlanes: 1, workers: 3, machines: lab.Machines{Defaults: quickMachine(talos)}}), talos)
	r.talward(0, "apply", "--yes")
	before := r.lab.Ledger()
	r.launch(0, func(at point) fate {
		if at.node == "w2" {
			return crash
		}
		return goOn
	}, "reboot", "w1", "w2", "w3")

	// Another command leaves the series open, and another workstation sees it.
	r.talward(0, "apply", "--yes")
	r.run(t.Context(), "doctor", "-f", r.stations[1]).says("not got this far", "fix: talward reboot -f "+r.stations[1]+" w2 w3")
	r.talward(0, "reboot", "w2", "--yes")
	r.run(t.Context(), "doctor", "-f", r.stations[1]).says("fix: talward reboot -f " + r.stations[1] + " w3")
	r.talward(0, "reboot", "w3", "--yes")
	r.equal("the reboots", r.since(before, boots), map[string]int{"w1": 1, "w2": 1, "w3": 1})
	r.isTidy()
}

func TestChangesInPlaceCannotTakeTheControlPlaneDown(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 3, machines: lab.Machines{Defaults: lab.Hardware{Timings: lab.Timings{Controllers: time.Second}}}})
	before := w.lab.Ledger()
	const crash = `{"cluster":{"apiServer":{"extraArgs":{"lab-crash":"now"}}}}`
	w.patch(crash)
	w.refused(finding.ControlPlaneBroken, "apply", "--yes")
	// Interrupted while the old pod still looks healthy, and then run again.
	ctx, interrupt := context.WithCancel(t.Context())
	w.lab.Intercept(func(_, method string, call func() error) error {
		if method == "ApplyConfiguration" {
			defer interrupt()
		}
		return call()
	})
	w.run(ctx, "apply", "--yes", "--accept", "control-plane-broken")
	w.talward(cli.ExitFailure, "apply", "--yes", "--accept", "control-plane-broken", "--timeout", "5s").says("kube-apiserver")
	broken := slices.Collect(maps.Keys(w.since(before, applies)))
	w.equal("the nodes that got the change", len(broken), 1)

	others := slices.DeleteFunc([]string{"cp1", "cp2", "cp3"}, func(node string) bool { return node == broken[0] })
	w.talosctl(others[0], "patch", "mc", "-p", crash)
	w.eventually("status to show it", func() bool { return strings.Count(w.talward(0, "status").stdout, "kube-apiserver") == 2 })
	w.refused(finding.LastAPIServer, "reboot", others[1], "--yes")
	w.patch()
	w.talward(0, "apply", "--yes")

	w.do("power-off", "cp3")
	w.patch("{apiVersion: v1alpha1, kind: DHCPv4Config, name: eth7}")
	w.refused(finding.EtcdQuorum, "apply", "cp1", "--yes")
	w.equal("quorumLost", w.lab.Ledger().QuorumLost, 0)
}

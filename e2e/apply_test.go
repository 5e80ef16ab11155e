package e2e

import (
	"encoding/json"
	"strings"
	"sync"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/lab"
	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/plan"
)

func TestBlankMachinesBecomeAClusterAndChangesRollOut(t *testing.T) {
	w := newWorld(t, shape{controlPlanes: 3, workers: 2})
	blank := w.lab.Ledger()
	w.talward(cli.ExitChanges, "plan").says("serial cp1-system), bootstrap etcd", "5 to install")
	w.talward(0, "apply", "--dry-run")
	w.talward(cli.ExitFailure, "apply").says("no terminal", "--yes")
	w.ledgerIs(blank)

	w.talward(0, "apply", "--yes")
	w.isWhole()
	w.isTidy()
	installed := w.lab.Ledger()
	for name, record := range installed.Machines {
		w.equal(name, record, lab.Record{
			Talos: "v1.12.6", Platform: "metal", Applies: 1, Boots: 2,
			InstalledOn: name + "-system", EphemeralOn: name + "-system", Wiped: []string{}, Destroyed: []lab.Loss{},
		})
	}
	w.talward(0, "apply", "--yes").says("Nothing to do")
	w.ledgerIs(installed)

	w.secrets = append(w.secrets, "old-proxy-password")
	w.patch(`{machine: {env: {MODE: one, https_proxy: "http://me:old-proxy-password@127.0.0.1:3128"}}}`)
	for _, format := range []string{"text", "json", "markdown"} {
		w.talward(cli.ExitChanges, "plan", "-o", format).says("machine.env.MODE", "machine.env.https_proxy", "reboot")
	}
	w.ledgerIs(installed)
	w.talward(0, "apply", "--yes").says("handing over etcd leadership")
	w.equal("the reboots", w.since(installed, boots), map[string]int{"cp1": 1, "cp2": 1, "cp3": 1, "w1": 1, "w2": 1})
	w.equal("quorumLost", w.lab.Ledger().QuorumLost, 0)
	w.isWhole()
	w.isTidy()

	w.do("power-off", "cp3")
	w.refused(finding.EtcdQuorum, "reboot", "cp1", "--yes").says("cp3 is unreachable", "1 of its 3")
	w.refused(finding.NodeUnreachable, "apply", "--yes")
	var status struct{ Nodes []plan.Status }
	w.must(json.Unmarshal([]byte(w.talward(0, "status", "-o", "json").stdout), &status))
	w.equal("the stages", []string{status.Nodes[0].Stage, status.Nodes[2].Stage}, []string{"running", "unreachable"})
	w.equal("cp1 in sync", *status.Nodes[0].InSync, true)
	w.talward(0, "reboot", "w1", "--yes")

	// Kubernetes answers whichever control plane is down.
	for _, node := range []string{"cp1", "cp2"} {
		w.do("power-on", "cp3")
		w.do("power-on", "cp1")
		w.do("power-off", node)
		w.kubectl("create", "namespace", "without-"+node)
	}
	w.equal("quorumLost", w.lab.Ledger().QuorumLost, 0)
}

func TestTheQuorumGateIsAskedAgainBetweenNodes(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 3})
	before := w.lab.Ledger()
	// The first node to reboot loses its neighbour's power as it is asked to validate. Only execute.claim can see that.
	var once sync.Once
	var victim string
	w.lab.Intercept(func(node, method string, call func() error) error {
		if method == "ApplyConfiguration" {
			once.Do(func() {
				victim = map[string]string{"cp1": "cp2", "cp2": "cp3", "cp3": "cp1"}[node]
				if err := w.lab.Do(t.Context(), "power-off", victim); err != nil {
					t.Error(err)
				}
			})
		}
		return call()
	})
	w.patch(`{machine: {env: {MODE: one}}}`)
	w.talward(cli.ExitRefused, "apply", "--yes", "--timeout", "3s").says("error[etcd-quorum]")
	w.ledgerIs(before)
	w.equal("the cordoned nodes", w.cordoned(), "")
}

func TestChangesCostWhatThePlanSays(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 1, workers: 1})
	for _, step := range []struct {
		patch    string
		cost     plan.Cost
		restarts map[string]int
	}{
		{`{machine: {sysctls: {vm.swappiness: "10"}}}`, plan.CostNothing, map[string]int{}},
		{`{machine: {install: {wipe: true}}}`, plan.CostReinstall, map[string]int{}},
		{`{machine: {kubelet: {extraConfig: {maxPods: 200}}}}`, plan.CostKubeletRestart, map[string]int{"cp1": 1, "w1": 1}},
	} {
		before := w.lab.Ledger()
		w.top = strings.TrimSuffix(strings.TrimPrefix(w.top, "patches: ["), "]")
		w.patch(strings.TrimPrefix(w.top+", "+step.patch, ", "))
		w.equal("the cost of "+step.patch, w.plan(cli.ExitChanges).Node("w1").Cost, step.cost)
		w.talward(0, "apply", "--yes")
		w.equal("the applies", w.since(before, applies), map[string]int{"cp1": 1, "w1": 1})
		w.equal("the reboots", w.since(before, boots), map[string]int{})
		w.equal("the kubelet restarts", w.since(before, kubeletRestarts), step.restarts)
	}
	w.isTidy()
}

func TestARolloutStopsAtTheFirstNodeThatFails(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 1, workers: 4})
	before := w.lab.Ledger()
	w.workerPool = "maxUnavailable: 3\n    patches: [{machine: {kubelet: {extraArgs: {lab-crash: now}}}}]"
	w.write()
	w.refused(finding.KubeletInvalid, "apply", "--yes")
	for range 2 {
		// The second run finds w1 in sync, and must not take that for success.
		w.talward(cli.ExitFailure, "apply", "--yes", "--timeout", "3s", "--accept", "kubelet-invalid").
			says("error[node-unhealthy] w1", "kubelet", "Not started: w2, w3, w4")
		w.equal("the applies", w.since(before, applies), map[string]int{"w1": 1})
	}

	// The corrected file gets out of it, and the rest then go two at a time.
	var mu sync.Mutex
	most := 0
	w.lab.Intercept(func(_, method string, call func() error) error {
		if method == "Reboot" {
			cordoned, _ := w.try("kubectl", "get", "nodes", "-o", "jsonpath={.items[?(@.spec.unschedulable)].metadata.name}")
			mu.Lock()
			most = max(most, len(strings.Fields(cordoned)))
			mu.Unlock()
		}
		return call()
	})
	w.workerPool = "maxUnavailable: 50%\n    patches: [{machine: {env: {MODE: two}}}]"
	w.write()
	w.equal("the batches", w.plan(cli.ExitChanges).Batches,
		[]plan.Batch{{Nodes: []string{"w1"}, Parallel: 1}, {Nodes: []string{"w2", "w3", "w4"}, Parallel: 2}})
	w.talward(0, "apply", "--yes")
	w.equal("the reboots", w.since(before, boots), map[string]int{"w1": 1, "w2": 1, "w3": 1, "w4": 1})
	if most > 2 {
		t.Errorf("%d workers were out at once", most)
	}
	w.isTidy()
}

func TestAConfigChangedSinceThePlanIsNotOverwritten(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 1, workers: 2})
	var once sync.Once
	w.lab.Intercept(func(node, method string, call func() error) error {
		if node == "w1" && method == "ApplyConfiguration" {
			once.Do(func() {
				if text, err := w.try("talosctl", "-n", w.address("w2"), "patch", "mc", "-p", `{"machine":{"sysctls":{"by.hand":"1"}}}`); err != nil {
					t.Error(text)
				}
			})
		}
		return call()
	})
	w.workerPool = `patches: [{machine: {sysctls: {vm.swappiness: "10"}}}]`
	w.write()
	w.talward(cli.ExitRefused, "apply", "--yes").says("error[config-changed] w2")
	config := w.talosctl("w2", "get", "mc", "v1alpha1", "-o", "yaml")
	if !strings.Contains(config, "by.hand") || strings.Contains(config, "swappiness") {
		t.Fatalf("w2's config was overwritten")
	}
	w.talward(cli.ExitChanges, "plan").says("- machine.sysctls.by.hand: \"1\"")
}

func TestOldAndNewSecretsStayOutOfThePlan(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 1})
	w.secrets = append(w.secrets, "oldold.0123456789abcdef", "registry-password-old", "registry-password-new", "file-content-old")
	testenv.WriteFiles(t, w.dir, map[string]string{"by-hand.yaml": `
machine: {files: [{path: /var/x, op: create, content: file-content-old}], token: oldold.0123456789abcdef}
---
{apiVersion: v1alpha1, kind: RegistryAuthConfig, name: example.com, username: me, password: registry-password-old}`})
	w.talosctl("cp1", "patch", "mc", "--mode", "staged", "-p", "@by-hand.yaml")
	w.refused(finding.StagedConfig, "reboot", "cp1", "--yes")
	w.talward(0, "reboot", "cp1", "--yes", "--accept", "staged-config")

	w.patch(`{apiVersion: v1alpha1, kind: RegistryAuthConfig, name: example.com, username: me, password: registry-password-new}`)
	for _, format := range []string{"text", "json", "markdown"} {
		w.talward(cli.ExitRefused, "plan", "-o", format).says("machine.token", "password", "machine.files", "identity-change")
	}
	w.talward(0, "status")
	w.talward(0, "apply", "--yes", "--accept", "identity-change", "-o", "json")
	w.isTidy()
}

func TestEachTalosReleaseIsInstalledAndChanged(t *testing.T) {
	t.Parallel()
	for _, talos := range []string{"v1.13.9", "v1.14.0"} {
		t.Run(talos, func(t *testing.T) {
			w := newCluster(t, shape{controlPlanes: 1, workers: 1, talos: talos, workerPool: "labels: {tier: a}"})
			w.isWhole()
			w.isTidy()
			before := w.lab.Ledger()
			w.replace("tier: a", "tier: b")
			w.talward(0, "apply", "--yes")
			w.eventually("the label", func() bool { return w.kubectl("get", "nodes", "-l", "tier=b", "-o", "name") == "node/w1\n" })
			w.equal("the reboots", w.since(before, boots), map[string]int{})

			// 1.14 would take this without a word, and not act on it.
			w.workerPool = "patches: [{machine: {env: {MODE: one}}}]"
			w.write()
			w.talward(0, "apply", "--yes")
			w.equal("the reboots", w.since(before, boots), map[string]int{"w1": 1})
			w.isTidy()
		})
	}
}

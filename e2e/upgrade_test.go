package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/lab"
)

func upgrades(r lab.Record) int { return r.Upgrades }

// versions rewrites the cluster file with other versions, and the contract that it had.
func (w *world) versions(talos, kubernetes string) {
	w.write()
	w.replace("version: v1.12.6", "version: "+talos)
	w.replace("version: v1.34.3", "version: "+kubernetes)
}

func (w *world) allRun(talos string) {
	w.Helper()
	for name, record := range w.lab.Ledger().Machines {
		w.equal(name+"'s Talos", record.Talos, talos)
	}
}

func TestAClusterIsUpgradedByEditingItsVersions(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 3, workers: 2})
	w.kubectl("create", "deployment", "db", "--image", "db", "--replicas", "2")
	w.kubectl("create", "poddisruptionbudget", "keep-db", "--selector", "app=db", "--min-available", "2")
	w.kubectl("wait", "pdb/keep-db", "--for", "jsonpath={.status.currentHealthy}=2", "--timeout", "2m")
	each := map[string]int{"cp1": 1, "cp2": 1, "cp3": 1, "w1": 1, "w2": 1}

	w.versions("v1.13.9", "v1.36.0")
	w.refused(finding.KubernetesUpgrade, "apply", "--yes").says("v1.35, then v1.36")
	w.versions("v1.12.6", "v1.35.0")
	w.refused(finding.KubernetesUpgrade, "apply", "w1", "--yes")

	// Talos's own drain would pass over the budget.
	w.versions("v1.13.9", "v1.34.3")
	before := w.lab.Ledger()
	busy := w.kubectl("get", "pods", "-o", "jsonpath={.items[0].spec.nodeName}")
	w.talward(cli.ExitRefused, "apply", busy, "--yes", "--timeout", "8s").says("error[drain-blocked]")
	w.equal("the cordoned nodes", w.cordoned(), "")
	w.equal("the upgrades", w.since(before, upgrades), map[string]int{})
	w.kubectl("patch", "pdb", "keep-db", "-p", `{"spec":{"minAvailable":1}}`)
	w.talward(0, "apply", "--yes").says("a verified snapshot")
	w.equal("the upgrades", w.since(before, upgrades), each)
	w.allRun("v1.13.9")

	// Both versions at once, with a document that only the new Talos knows.
	w.workerPool = "patches: [{apiVersion: v1alpha1, kind: SysctlConfig, params: {vm.swappiness: '10'}}]"
	w.versions("v1.14.0", "v1.35.0")
	before = w.lab.Ledger()
	w.talward(cli.ExitChanges, "plan").says("~ version: v1.13.9 -> v1.14.0", "Then: kube-apiserver v1.35.0", "Then: kubelet v1.35.0")
	w.talward(0, "apply", "--yes")
	w.equal("the upgrades", w.since(before, upgrades), each)
	w.equal("the boots", w.since(before, boots), each)
	w.allRun("v1.14.0")
	w.equal("the kubelets at the new version", strings.Count(w.kubectl("get", "nodes"), "v1.35.0"), 5)
	w.equal("kube-proxy's image",
		w.kubectl("-n", "kube-system", "get", "daemonset", "kube-proxy", "-o", "jsonpath={..containers[0].image}"),
		"registry.k8s.io/kube-proxy:v1.35.0")
	var order []string
	kubernetes := w.lab.Ledger().Kubernetes
	for _, change := range kubernetes.Changes {
		order = append(order, change.Component)
	}
	w.equal("the components' order", slices.Compact(order),
		[]string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "kubelet"})
	w.equal("the moments of unsupported versions", kubernetes.Violations, []string{})
	w.equal("skewBroken and outOfRange", kubernetes.SkewBroken+kubernetes.OutOfRange, 0)
	w.equal("quorumLost", w.lab.Ledger().QuorumLost, 0)
	w.isWhole()
	w.isTidy()
}

func TestAnUpgradeThatGoesWrongStopsTheRollout(t *testing.T) {
	// The second worker has an older Talos on its disk.
	w := newCluster(t, shape{controlPlanes: 1, workers: 2, machines: lab.Machines{Machines: map[string]lab.Hardware{
		"w2": {Talos: "v1.12.1", Disks: []lab.Disk{{Serial: "w2-system", Holds: lab.HoldsTalos}}},
	}}})
	w.allRun("v1.12.6")
	workers := func(settings string) {
		w.workerPool = settings
		w.write()
	}
	fails := func(says ...string) {
		t.Helper()
		w.talward(cli.ExitFailure, "apply", "--yes").says(append(says, "Not started: w2")...)
		w.equal("the cordoned nodes", w.cordoned(), "")
	}

	workers("talos: {version: v1.13.99}")
	before := w.lab.Ledger()
	fails("error[image-pull] w1")
	w.ledgerIs(before)

	workers("talos: {version: v1.13.9}")
	w.do("fail-next-installer", "w1")
	fails("error[upgrade-failed] w1", "runs Talos v1.12.6")
	w.talward(0, "apply", "--yes")

	// A new extension and a kernel argument at the same version, through the lifecycle API.
	image := "talos: {version: v1.13.9}\n    image: {factoryURL: " + w.lab.FactoryURL()
	workers(image + ", extensions: [siderolabs/iscsi-tools], kernelArgs: [isolcpus=4-15]}")
	w.talward(cli.ExitChanges, "plan").says("+ extension: siderolabs/iscsi-tools", "+ kernel argument: isolcpus=4-15")
	before = w.lab.Ledger()
	w.do("fail-next-installer", "w1")
	fails("error[upgrade-failed] w1", "exited with 1", "has not rebooted")
	w.equal("the boots", w.since(before, boots), map[string]int{})
	w.do("fail-next-boot", "w1")
	fails("error[upgrade-failed] w1", "fell back")

	// Stopped between the install and the reboot, it installs no second time.
	before = w.lab.Ledger()
	for _, stopped := range []string{"w1", "w2"} {
		ctx, interrupt := context.WithCancel(t.Context())
		var collect sync.Once
		w.lab.Intercept(func(node, method string, call func() error) error {
			// The first pull's image is gone by the time that the drain ends.
			if node == stopped && method == "Pull" {
				defer collect.Do(func() { w.do("collect-images", node) })
			}
			if node == stopped && method == "Reboot" {
				interrupt()
				return ctx.Err()
			}
			return call()
		})
		w.equal("the exit code", w.run(ctx, "apply", "--yes").code, cli.ExitFailure)
		w.lab.Intercept(nil)
	}
	// Nor does it when the run ended before the installer's answer came.
	journaled := w.kubectl("-n", "kube-system", "get", "configmap", "talward-journal", "-o", "jsonpath={.data.w2}")
	unheard := strings.Replace(journaled, `"installed":true`, `"installed":false`, 1)
	w.kubectl("-n", "kube-system", "patch", "configmap", "talward-journal", "-p", fmt.Sprintf(`{"data":{"w2":%q}}`, unheard))
	w.talward(0, "apply", "--yes").says("the installer's result was lost")
	w.equal("the upgrades", w.since(before, upgrades), map[string]int{"w1": 1, "w2": 1})
	w.equal("the boots", w.since(before, boots), map[string]int{"w1": 1, "w2": 1})
	w.equal("whether the argument is on the command line",
		strings.Contains(w.talosctl("w2", "get", "cmdline", "-o", "yaml"), "isolcpus=4-15"), true)
	w.isTidy()

	workers(image + "}")
	w.refused(finding.ExtensionDropped, "apply", "--yes").says("- extension: siderolabs/iscsi-tools")
	workers("")
	w.talward(cli.ExitChanges, "plan").says("warning[upgrade-needed]", "--accept talos-downgrade")
}

func TestAnOldCheckoutDoesNotTakeAnAPIServerBack(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 2})
	// This is where an upgrade stands that stopped after its first control plane.
	w.talosctl("cp1", "patch", "mc", "-p", "cluster: {apiServer: {image: 'registry.k8s.io/kube-apiserver:v1.35.0'}}")
	w.eventually("cp1's new API server", func() bool { return len(w.lab.Ledger().Kubernetes.Changes) == 1 })
	w.refused(finding.KubernetesUpgrade, "apply", "--yes").says("kube-apiserver would go back from v1.35.0 to v1.34.3", "cluster.yaml:6")
}

func TestTalosGoesBackOnlyWhenEtcdCan(t *testing.T) {
	w := newWorld(t, shape{controlPlanes: 1, talos: "v1.13.9"})
	w.replace("version: v1.13.9", "version: v1.14.0")
	w.talward(0, "apply", "--yes")

	w.write()
	enable := "talosctl --nodes " + w.address("cp1") + " etcd downgrade enable 3.6"
	w.talward(cli.ExitChanges, "plan").says("warning[upgrade-needed]", enable)
	w.talward(0, "apply", "--yes")
	w.talward(cli.ExitChanges, "plan").says("1 on another Talos than the file's", "cluster.yaml:5", "set talos.version: v1.14.0")
	w.refused(finding.UpgradePath, "apply", "--yes", "--accept", "talos-downgrade").says("format of 3.7", enable)
	w.talosctl("cp1", "etcd", "downgrade", "enable", "3.6")
	w.talward(0, "apply", "--yes", "--accept", "talos-downgrade")
	w.allRun("v1.13.9")
	w.equal("etcd's refusals", w.lab.Ledger().Machines["cp1"].EtcdRefusals, 0)

	// Talos itself lets a careless client do it.
	w.talosctl("cp1", "patch", "mc", "-p", "cluster: {etcd: {image: 'registry.k8s.io/etcd:v3.5.21'}}")
	w.talosctl("cp1", "reboot", "--wait=false")
	w.eventually("etcd to refuse its data", func() bool { return w.lab.Ledger().Machines["cp1"].EtcdRefusals > 0 })
}

package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// repairShows waits until a field of an object has a text.
func (w *world) repairShows(name, path, text string) {
	w.Helper()
	var last string
	defer func() {
		if w.Failed() {
			w.Logf("%s of %s was %q", path, name, last)
		}
	}()
	w.eventually(fmt.Sprintf("%s to show %q", name, text), func() bool {
		last, _ = w.try("kubectl", "get", name, "-o", "jsonpath="+path)
		return strings.Contains(last, text)
	})
}

func (w *world) createRepair(name, spec string) {
	w.Helper()
	w.create("{apiVersion: talward.dev/v1alpha1, kind: NodeRepair, metadata: {name: " + name + "}, spec: {" + spec + "}}")
}

func (w *world) awaitRepair(name, want string) {
	w.Helper()
	w.kubectl("wait", "noderepair/"+name, "--for", "condition=Finished", "--timeout", "3m")
	if got := w.kubectl("get", "noderepair", name, "-o", "jsonpath={.status.phase}: {.status.message}"); !strings.HasPrefix(got, want) {
		w.Fatalf("NodeRepair %s did not end with %q:\n%s", name, want, w.kubectl("get", "noderepair", name, "-o", "yaml"))
	}
}

// holdLock leaves the Lease as a talward that has just died does.
func (w *world) holdLock() {
	w.Helper()
	w.create(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: talward, namespace: kube-system},
  spec: {holderIdentity: a dead pod, leaseDurationSeconds: 3600,
    renewTime: "` + time.Now().UTC().Format("2006-01-02T15:04:05.000000Z") + `"}}`)
}

// holdDrain puts a pod on w1 that its budget does not let go. It has an owner, and one that makes no other.
func (w *world) holdDrain() {
	w.Helper()
	w.create(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: db},
  spec: {minAvailable: 1, selector: {matchLabels: {run: db}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: db, labels: {run: db},
  ownerReferences: [{apiVersion: v1, kind: Namespace, name: default, controller: true,
  uid: ` + w.kubectl("get", "namespace", "default", "-o", "jsonpath={.metadata.uid}") + `}]},
  spec: {nodeName: w1, containers: [{name: db, image: app}]}}`)
	w.kubectl("wait", "pod/db", "--for", "condition=Ready", "--timeout", "2m")
}

func TestNodesAreRepairedFromInsideTheCluster(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 3, workers: 1})
	w.allowTalosAccess()
	w.kubectl("label", "node", "w1", "hosts=talward")
	w.installChart("talos.enabled=true", "repair.enabled=true", "controller.replicas=1", "controller.nodeSelector.hosts=talward",
		"repair.gateResources[0].apiGroups[0]=", "repair.gateResources[0].resources[0]=namespaces")
	controllerPods := func() string {
		return w.kubectl("-n", "talward", "get", "pods", "-l", "app.kubernetes.io/name=talward-controller",
			"--field-selector", "status.phase=Running", "-o", "jsonpath={.items[*].spec.nodeName}")
	}
	w.eventually("the controller's pod and its Secret", func() bool {
		_, err := w.try("kubectl", "-n", "talward", "get", "secret", "talward-controller-talos")
		return err == nil && controllerPods() == "w1"
	})
	stop := w.startController()
	before := w.lab.Ledger()

	// The right to repair is a Kubernetes role, and every refusal is in the status.
	w.create(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: data}, spec: {capacity: {storage: 5Gi}, accessModes: [ReadWriteOnce],
  local: {path: /var/openebs/local/data}, claimRef: {namespace: default, name: postgres},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [w1]}]}]}}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: on-call},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: talward-node-repairer},
  subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: on-call}]}`)
	w.createRepair("first", `nodeName: w1, accept: [local-date],
  gates: {conditions: [{apiVersion: v1, kind: Namespace, name: default, expression: '"window" in object.metadata.labels'}]}`)
	w.awaitRepair("first", `Refused: invalid-value: "local-date" is not a finding code`)
	text, err := w.try("kubectl", "patch", "noderepair", "first", "--type", "merge", "-p", `{"spec":{"nodeName":"cp1"}}`)
	if err == nil || !strings.Contains(text, "cannot be changed") {
		t.Fatalf("the node's name was changed: %s", text)
	}
	w.kubectl("--as", "on-call", "patch", "noderepair", "first", "--type", "merge", "-p", `{"spec":{"accept":null}}`)
	w.awaitRepair("first", "Refused: controller-stranded")
	w.equal("the findings", w.kubectl("get", "noderepair", "first", "-o", `jsonpath={.status.findings[?(@.severity=="error")].code}`),
		"controller-stranded local-data condition-unmet")
	w.kubectl("label", "node", "cp1", "hosts=talward")
	w.kubectl("label", "namespace", "default", "window=open")
	next := func() {
		w.program("sh", "-c", w.kubectl("get", "noderepair", "first", "-o", "jsonpath={.status.next}"))
	}
	next()
	w.awaitRepair("first", "Refused: local-data")
	w.repairShows("events", `{.items[?(@.reason=="local-data")].message}`, "default/postgres")
	w.ledgerIs(before)

	// The drain evicts the controller itself.
	w.holdDrain()
	next()
	w.repairShows("noderepair/first", "{.status.message}", "held by disruption budget default/db")
	w.eventually("the controller's next pod", func() bool { return controllerPods() == "cp1" })
	stop()
	w.equal("the cordoned nodes", w.cordoned(), "w1")
	w.kubectl("delete", "pdb", "db")

	// The next one dies as the reset lands, and leaves its lock. A third finishes, although
	// the NodeRepair has been deleted by then. A finalizer of the test's keeps its status to read.
	stops := make(chan func(), 1)
	var died atomic.Bool
	w.lab.Intercept(func(_, method string, call func() error) error {
		err := call()
		if method == "Reset" && !died.Load() {
			(<-stops)()
			died.Store(true)
		}
		return err
	})
	stops <- w.startController()
	w.eventually("the reset", died.Load)
	w.kubectl("patch", "noderepair", "first", "--type", "json",
		"-p", `[{"op": "add", "path": "/metadata/finalizers/-", "value": "example.com/keep"}]`)
	w.kubectl("delete", "noderepair", "first", "--wait=false")
	w.holdLock()
	w.startController()
	w.repairShows("noderepair/first", "{.status.phase} {.status.message}",
		"Running waiting: another talward is changing the cluster: a dead pod")
	w.kubectl("-n", "kube-system", "delete", "lease", "talward")
	w.awaitRepair("first", "Succeeded")
	w.repairShows("noderepair/first", "{.metadata.finalizers}", `["example.com/keep"]`)
	last := w.kubectl("patch", "noderepair", "first", "--type", "merge", "-p", `{"metadata": {"finalizers": null}}`,
		"-o", "jsonpath={.status}")
	output{w: w, stdout: last}.says(`"draining"`, `"claims-emptied"`)
	w.equal("the cordoned nodes", w.cordoned(), "")

	// Applied again from Git, it wipes nothing.
	w.createRepair("first", "nodeName: w1, accept: [local-data]")
	w.awaitRepair("first", "Succeeded: an earlier NodeRepair of this name")
	w.equal("what was wiped", w.wipedSince(before), map[string][]string{"w1": {"EPHEMERAL"}})

	// Deleting one that is still draining takes it back.
	before = w.lab.Ledger()
	w.holdDrain()
	w.createRepair("second", "nodeName: w1, accept: [local-data]")
	w.repairShows("noderepair/second", "{.status.message}", "held by disruption budget default/db")
	w.kubectl("delete", "noderepair", "second")
	w.equal("the cordoned nodes", w.cordoned(), "")
	w.ledgerIs(before)

	// With nobody acting, the policy heals a control plane, past a worker whose data it may not destroy.
	w.create(`{apiVersion: talward.dev/v1alpha1, kind: NodeRepairPolicy, metadata: {name: disks},
  spec: {nodeSelector: {}, conditions: [{type: DiskPressure, for: 1s}], coolDown: 0s, relapseWindow: 0s}}`)
	w.do("fill-disk", "w1")
	w.repairShows("noderepairpolicy/disks", "{.status.state} {.status.nodes[0].message}", "Refused (local-data")
	w.do("fill-disk", "cp2")
	w.repairShows("noderepairs", `{.items[?(@.spec.nodeName=="cp2")].status.phase}`, "Succeeded")
	w.repairShows("node/cp2", `{.status.conditions[?(@.type=="DiskPressure")].status}`, "False")
	w.repairShows("noderepairpolicy/disks", "{.status.state} {.status.nodes[*].name}.", "Blocked w1.")
	w.equal("what was wiped", w.wipedSince(before), map[string][]string{"cp2": {"EPHEMERAL"}})
	w.equal("quorumLost", w.lab.Ledger().QuorumLost, 0)
	w.kubectl("delete", "noderepairpolicy", "disks")

	// The command line finishes what the controller began.
	before = w.lab.Ledger()
	w.kubectl("delete", "pdb", "db")
	w.do("fail-next-wipe", "w1")
	w.createRepair("third", "nodeName: w1, accept: [local-data]")
	w.awaitRepair("third", "Failed: wipe-failed")
	w.repairs("w1", "--accept", "local-data").says("an interrupted repair is still open")
	w.kubectl("patch", "noderepair", "third", "--type", "merge", "-p", `{"spec":{"retry":1}}`)
	w.awaitRepair("third", "Succeeded")
	w.equal("what was wiped", w.wipedSince(before), map[string][]string{"w1": {"EPHEMERAL"}})

	// And the other way round.
	before = w.lab.Ledger()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	w.lab.Intercept(func(_, method string, call func() error) error {
		err := call()
		if method == "Reset" {
			interrupt()
		}
		return err
	})
	w.run(ctx, "repair", "w1", "--yes", "--accept", "local-data").says("interrupted")
	w.createRepair("fourth", "nodeName: w1")
	w.awaitRepair("fourth", "Succeeded: the node is wiped and back")
	w.equal("what was wiped", w.wipedSince(before), map[string][]string{"w1": {"EPHEMERAL"}})
	w.isWhole()
	w.isTidy()

	// Accepting the loss of one machine's data is no leave to wipe its successor.
	w.createRepair("fifth", "nodeName: w1")
	w.awaitRepair("fifth", "Refused: local-data")
	w.do("swap-machine", "w1")
	w.kubectl("patch", "noderepair", "fifth", "--type", "merge", "-p", `{"spec":{"accept":["local-data"]}}`)
	w.awaitRepair("fifth", "Refused: wrong-machine")
}

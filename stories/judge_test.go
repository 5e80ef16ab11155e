package stories

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// isWhole is how every story must end: each node is in service as the file has it, no data
// disk was touched, and nothing is left to do.
func (w *world) isWhole() {
	w.Helper()
	w.awaitService()
	for _, node := range w.file.Nodes {
		w.keepsItsData(node)
		if isWorker(node) {
			w.isLabelled(node)
		}
	}
	w.equal("the cordoned nodes", w.kubectl("get", "nodes", "-o", "jsonpath={.items[?(@.spec.unschedulable)].metadata.name}"), "")
	w.equal("the lock and the journal", w.kubectl("-n", "kube-system", "get", "lease/talward", "configmap/talward-journal",
		"--ignore-not-found", "-o", "jsonpath={..holderIdentity}{..data}"), "")
	w.says(w.talward(0, "plan"), "Nothing to do")
}

// awaitService waits for what settles by itself.
func (w *world) awaitService() {
	w.Helper()
	var ready []string
	for _, node := range w.file.Nodes {
		// Talos is ready once its services and static pods are.
		w.eventually(node+" to be running and ready", func() error {
			return is(w.ask(node, "get", "machinestatus", "-o", "jsonpath={.spec.status.ready}"))("true")
		})
		// After a boot, the Node is Ready as the old kubelet left it.
		ready = append(ready, fmt.Sprintf("%s %s True", node, w.bootID(node)))
	}
	w.eventually("every Node to be Ready in its present boot", func() error {
		const each = `{range .items[*]}{.metadata.name} {.status.nodeInfo.bootID} {.status.conditions[?(@.type=="Ready")].status}{"\n"}{end}`
		return is(w.try("kubectl", "get", "nodes", "-o", "jsonpath="+each))(strings.Join(ready, "\n"))
	})
	for _, node := range w.file.controlPlanes() {
		w.eventually(node+" to see every control plane in etcd", func() error {
			ids, err := w.members(node)
			return is(fmt.Sprint(slices.Sorted(maps.Keys(ids))), err)(fmt.Sprint(w.file.controlPlanes()))
		})
	}
}

func (w *world) keepsItsData(node string) {
	w.Helper()
	w.equal("the marker on "+node+"-data", w.machines.signature(w, node, node+"-data"), w.markers[node])
}

func (w *world) isLabelled(node string) {
	w.Helper()
	has := w.kubectl("get", "node", node, "-o", "jsonpath={.metadata.labels} {.spec.taints[*].key}")
	for _, want := range []string{`"` + workerRole + `":""`, `"` + workerLabel + `":"a"`, " " + workerTaint} {
		w.says(has, want)
	}
}

func (w *world) nodeField(node, path string) string {
	w.Helper()
	return w.kubectl("get", "node", node, "-o", "jsonpath={"+path+"}")
}

// bootsFromItsDisk takes the medium away and goes through the firmware, which Talos's usual
// reboot by kexec would skip.
func (w *world) bootsFromItsDisk(nodes ...string) {
	w.Helper()
	before := map[string]string{}
	for _, node := range nodes {
		before[node] = w.bootID(node)
		w.must(w.machines.eject(w.Context(), node))
		w.talosctl(node, "reboot", "--mode", "powercycle", "--wait=false")
	}
	for _, node := range nodes {
		w.awaitAnotherBoot(node, before[node])
	}
}

// staysUp returns a check that none of the nodes has rebooted since.
func (w *world) staysUp(nodes ...string) func() {
	w.Helper()
	boots := func() (ids string) {
		for _, node := range nodes {
			ids += node + ":" + w.bootID(node) + " "
		}
		return ids
	}
	before := boots()
	return func() {
		w.Helper()
		w.equal("the boots", boots(), before)
	}
}

package e2e

import (
	"testing"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/lab"
)

func TestHugePagesAndCPUsAreVerified(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 1, workers: 1, machines: lab.Machines{Machines: map[string]lab.Hardware{
		"w1": {Timings: lab.Timings{Controllers: time.Second}},
	}}})
	tune := func(tuning string) lab.Ledger {
		w.workerPool = "tuning: {" + tuning + "}"
		w.write()
		return w.lab.Ledger()
	}
	pages := func(total string) string { return "hugePages: [{size: 2Mi, total: " + total + ", numaNodes: [0, 1]}]" }
	w.create(`{apiVersion: v1, kind: Pod, metadata: {name: spdk},
  spec: {containers: [{name: a, image: a, resources: {limits: {hugepages-2Mi: 3Gi, memory: 1Gi}}}]}}`)
	phase := func() string { return w.kubectl("get", "pod", "spdk", "-o", "jsonpath={.status.phase}") }

	tune(`hugePages: [{size: 2Mi, count: 1, numaNodes: [2]}]`)
	w.refused(finding.HugePages, "apply", "--yes").says("no NUMA node 2")
	before := tune(pages("6Gi"))
	w.equal("the pod", phase(), "Pending")
	w.talward(0, "apply", "--yes")
	w.talward(0, "apply", "--yes").says("Nothing to do")
	w.equal("the kubelet's restarts", w.since(before, kubeletRestarts), map[string]int{"w1": 1})
	w.equal("the reboots", w.since(before, boots), map[string]int{})
	w.eventually("the pod to run", func() bool { return phase() == "Running" })
	tune(pages("2Gi"))
	w.refused(finding.HugePagesInUse, "apply", "--yes").says("3.0 GiB")

	w.do("fragment-memory", "w1")
	before = tune(pages("8Gi"))
	w.talward(cli.ExitFailure, "apply", "--yes").
		says("error[hugepages-short] w1: NUMA node 1 has 1536 of the 2048 2Mi pages requested", "fix: talward reboot")
	w.equal("the kubelet's restarts", w.since(before, kubeletRestarts), map[string]int{})
	w.talward(0, "reboot", "w1", "--yes", "--accept", "unmanaged-pods")
	w.equal("the capacity", w.kubectl("get", "node", "w1", "-o", "jsonpath={.status.capacity.hugepages-2Mi}"), "8Gi")

	tune(pages("8Gi") + `, reservedCPUs: "0"`)
	w.talward(0, "apply", "--yes").says("warning[cpu-list]", `reservedCPUs: "0-1"`)
	// The lab's kubelet would crash on its checkpoint.
	before = tune(pages("8Gi") + `, reservedCPUs: "0-3"`)
	w.runInterrupted("apply", "--yes")
	w.equal("the kubelet's restarts", w.since(before, kubeletRestarts), map[string]int{"w1": 2})
	w.equal("the reboots", w.since(before, boots), map[string]int{})
	w.isWhole()
	w.isTidy()
}

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/lab"
)

// withData gives each of some workers two data disks with something on them, and one without.
func withData(workers int) lab.Machines {
	machines := lab.Machines{Defaults: quick, Machines: map[string]lab.Hardware{}}
	for i := range workers {
		node := fmt.Sprint("w", i+1)
		machines.Machines[node] = lab.Hardware{Disks: []lab.Disk{
			{Serial: node + "-system"}, {Serial: node + "-a", Holds: "bluestore"}, {Serial: node + "-b", Holds: "partitions"},
			{Serial: node + "-blank"}, {Serial: node + "-kept", Holds: "ext4"},
		}}
	}
	return machines
}

// isWipedAsAsked asks a machine in maintenance mode what is on its disks.
func (w *world) isWipedAsAsked(node string) {
	w.Helper()
	found := w.talosctl(node, "get", "discoveredvolumes", "--insecure", "--endpoints", w.address(node))
	for text, want := range map[string]int{"EPHEMERAL": 0, "bluestore": 0, "EFI System Partition": 0, "ext4": 1, "META": 1} {
		w.equal(fmt.Sprintf("how often %s is in\n%s", text, found), strings.Count(found, text), want)
	}
	w.equal("whether the blank disk was wiped", slices.Contains(w.lab.Ledger().Machines[node].Wiped, node+"-blank"), true)
}

func TestARemovalWhoseResetFailsAtAnyTaskWipesAllThatWasAsked(t *testing.T) {
	// A reset that fails at one of these leaves the config. The whole-disk tasks are not in a removal.
	keepsConfig := []string{"dbus", "leave", "preReset", "forceCleanup", "wipe", "STATE"}
	tasks := slices.DeleteFunc(slices.Clone(lab.Tasks["reset"]), func(task string) bool { return strings.HasSuffix(task, "ystemDisk") })
	w := newCluster(t, shape{controlPlanes: 1, workers: len(tasks), talos: "v1.13.9", machines: withData(len(tasks))})
	for i, task := range tasks {
		node := fmt.Sprint("w", i+1)
		t.Log(node, "fails at", task)
		w.do(lab.FailAt("reset", task), node)
		command := []string{"remove", node, "--yes", "--wipe-disk", node + "-a", "--wipe-disk", node + "-b", "--wipe-disk", node + "-blank"}
		if slices.Contains(keepsConfig, task) {
			w.talward(cli.ExitFailure, command...).says("error[wipe-failed]", "still has its old config")
			w.kubectl("get", "node", node)
			w.must(w.lab.Settle(t.Context()))
			w.follows(w.fixOf(finding.OperationOpen, node))
		} else {
			w.talward(0, command...)
		}
		w.isWipedAsAsked(node)
		before := w.lab.Ledger()
		w.talward(0, command...).says("nothing to remove")
		w.ledgerIs(before)
	}
	w.workers = 0
	w.write()
	w.isWhole()
	w.isTidy()
}

// cutPowerAtReset runs a command, and takes the machine's power as soon as its reset is over.
func (w *world) cutPowerAtReset(node string, want int, args ...string) output {
	w.Helper()
	boots := w.lab.Ledger().Machines[node].Boots
	cut := make(chan error, 1)
	go func() {
		for w.Context().Err() == nil && w.lab.Ledger().Machines[node].Boots == boots {
			time.Sleep(10 * time.Millisecond)
		}
		cut <- w.lab.Do(context.WithoutCancel(w.Context()), "power-off", node)
	}()
	o := w.talward(want, args...)
	w.must(<-cut)
	return o
}

func TestARemovalIsNotDoneWhileTheMachineIsSilent(t *testing.T) {
	machines := withData(3)
	machines.Machines["w3"].Disks[2].Holds = "lvm2-pv"
	// The power is cut during the boot, which must last long enough for that.
	machines.Defaults.Timings.Boot = 2 * time.Second
	w := newCluster(t, shape{controlPlanes: 1, workers: 3, machines: machines})

	t.Log("it comes back later, and any workstation finishes the job")
	w.do(lab.FailAt("reset", "unmountSystem"), "w1")
	waited := w.cutPowerAtReset("w1", cli.ExitRefused, "remove", "w1", "--yes", "--timeout", "8s",
		"--wipe-disk", "w1-a", "--wipe-disk", "/dev/nvme2n1", "--wipe-disk", "w1-blank")
	waited.says("error[not-wiped] w1", "--accept not-wiped")
	w.kubectl("get", "node", "w1")
	w.do("shuffle-disks", "w1")
	w.talward(0, "remove", "w1", "--yes", "-f", w.otherWorkstation()).
		says("wiping EPHEMERAL in maintenance mode", "serial w1-b) in maintenance mode")
	w.isWipedAsAsked("w1")

	t.Log("it stays off")
	w.cutPowerAtReset("w2", cli.ExitRefused, "remove", "w2", "--yes", "--timeout", "8s")
	w.talward(0, "remove", "w2", "--yes", "--accept", "not-wiped").says("warning[not-wiped] (accepted) w2")
	w.refused(finding.WipeFailed, "remove", "w2", "--yes", "--wipe-disk", "w2-a")

	t.Log("a disk is named only after the node has left")
	w.talward(0, "remove", "w3", "--yes")
	w.refused(finding.WipeFailed, "remove", "w3", "--yes", "--wipe-disk", "/dev/nvme1n1")
	before := w.lab.Ledger()
	w.talward(0, "remove", "w3", "--yes", "--wipe-disk", "w3-a")
	w.equal("what was wiped", w.wipedSince(before), map[string][]string{"w3": {"w3-a"}})

	t.Log("LVM holds a disk in maintenance mode, and only a reset wipes it")
	w.talward(cli.ExitRefused, "remove", "w3", "--yes", "--wipe-disk", "w3-b").
		says("error[not-wiped] w3", "is in use by disk", "talward apply")
	w.talward(0, "apply", "w3", "--yes")
	w.talward(0, "remove", "w3", "--yes", "--wipe-disk", "w3-b")
	w.equal("whether it is wiped", slices.Contains(w.lab.Ledger().Machines["w3"].Wiped, "w3-b"), true)
	w.workers = 0
	w.write()
	w.isWhole()
	w.isTidy()
}

func TestARepairOrAReinstallWhoseResetFailsHalfWay(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 1, workers: 1, machines: withData(1), workerPool: "install: {ephemeral: {serial: w1-blank}}"})

	t.Log("a busy EPHEMERAL is cleared and keeps its place, and that is a wipe")
	w.do("kill-kubelet", "w1")
	w.do(lab.FailAt("reset", "unmountSystem"), "w1")
	w.repairs("w1")

	t.Log("the system disk goes whole, and the reset fails before it or after it")
	w.do("reset-from-menu", "w1")
	w.do("fail-next-installer-late", "w1")
	w.talward(cli.ExitFailure, "apply", "--yes").says("error[not-booted-from-disk] w1")
	w.do(lab.FailAt("reset", "systemDisk"), "w1")
	w.talward(cli.ExitFailure, "replace", "w1", "--same-machine", "--yes").says("error[wipe-failed] w1")
	w.must(w.lab.Settle(t.Context()))
	w.do(lab.FailAt("reset", "lastSystemDisk"), "w1")
	before := w.lab.Ledger()
	w.follows(w.fixOf(finding.OperationOpen))
	w.equal("what was wiped", w.wipedSince(before), map[string][]string{"w1": {"w1-blank", "w1-system"}})
	w.bootsAlone("w1")
	w.isWhole()
	w.isTidy()
}

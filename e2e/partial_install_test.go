package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/lab"
)

// quick is for the stories that boot a machine many times.
var quick = lab.Hardware{Timings: lab.Timings{Boot: 300 * time.Millisecond, Install: 300 * time.Millisecond}}

// bootsAlone takes the medium away and cuts the power. The node must come back.
func (w *world) bootsAlone(nodes ...string) {
	w.Helper()
	for _, node := range nodes {
		for _, action := range []string{"eject-medium", "power-off", "power-on"} {
			w.do(action, node)
		}
		w.eventually(node+" to run", func() bool {
			status, _ := w.try("talosctl", "--nodes", w.address(node), "get", "machinestatus")
			return strings.Contains(status, "running")
		})
	}
}

func TestAnInstallerThatFailsLateIsNotDone(t *testing.T) {
	w := newWorld(t, shape{controlPlanes: 2, workers: 1, talos: "v1.13.9", machines: lab.Machines{Defaults: quick}})

	t.Log("on the first control plane, nothing is bootstrapped")
	w.do("fail-next-installer-late", "cp1")
	w.talward(cli.ExitFailure, "apply", "--yes").says("error[not-booted-from-disk] cp1", "did not finish", "Not started: cp2")
	w.refused(finding.NotBootedFromDisk, "apply", "--yes")
	w.equal("the bootstraps", w.lab.Ledger().Bootstraps, 0)
	w.diagnoses("not-booted-from-disk cp1, node-not-installed cp2, no-cluster, node-not-installed w1")
	w.follows(w.fixOf(finding.NotBootedFromDisk))
	w.bootsAlone("cp1")

	t.Log("a node that Talos joins by itself gets no pods, and no reboot")
	for _, node := range []string{"w1", "cp2"} {
		w.do("fail-next-installer-late", node)
		w.talward(cli.ExitFailure, "apply", node, "--yes").says("error[not-booted-from-disk] " + node)
		w.equal("the cordoned nodes", w.cordoned(), node)
		w.must(w.lab.Settle(t.Context()))
		w.refused(finding.NotBootedFromDisk, "reboot", node, "--yes")
		w.refused(finding.NotBootedFromDisk, "repair", node, "--yes")
		w.follows(w.fixOf(finding.NotBootedFromDisk))
	}
	w.isWhole()
	w.isTidy()
	w.equal("quorumLost, with the power cut of the only member", w.lab.Ledger().QuorumLost, 1)
	w.bootsAlone("w1", "cp2")
}

func TestTheOnlyEtcdMemberIsSavedFromAFailedInstall(t *testing.T) {
	t.Parallel()
	// With GRUB the firmware cannot tell whether an install finished, and 1.14 does not even reboot.
	for name, s := range map[string]shape{
		"bios": {machines: lab.Machines{Defaults: lab.Hardware{Firmware: "bios"}}},
		"1.14": {talos: "v1.14.0"},
	} {
		t.Run(name, func(t *testing.T) {
			s.controlPlanes = 1
			w := newWorld(t, s)
			w.do("fail-next-installer-late", "cp1")
			w.talward(cli.ExitFailure, "apply", "--yes").says("error[not-booted-from-disk] cp1")
			w.talward(0, "apply", "--yes", "--accept", "not-booted-from-disk")
			w.kubectl("create", "configmap", "kept")
			w.has(w.run(t.Context(), "plan").String(), "[not-booted-from-disk] cp1")
			w.diagnoses("not-booted-from-disk cp1")
			w.follows(w.fixOf(finding.NotBootedFromDisk))

			t.Log("a restore recovers etcd on no such node either")
			w.do("reset-from-menu", "cp1")
			w.do("fail-next-installer-late", "cp1")
			w.talward(cli.ExitFailure, "etcd", "restore", w.path("etcd.snapshot"), "--yes").says("error[not-booted-from-disk] cp1")
			w.refused(finding.NotBootedFromDisk, "etcd", "restore", w.path("etcd.snapshot"), "--yes")
			w.follows(w.fixOf(finding.NotBootedFromDisk))
			w.bootsAlone("cp1")
			w.kubectl("get", "configmap", "kept")
			w.isTidy()
		})
	}
}

func TestAnInstallThatFailsAtAnyTaskHasAWayOut(t *testing.T) {
	t.Parallel()
	// What each task leaves. After any other, the disk boots.
	blank, unconfigured, fromMedium := []string{"env", "preflight", "partition"}, "format", "bootloader"
	for sequence, talos := range map[string]string{"installer": "v1.13.9", "install": "v1.12.6"} {
		t.Run(sequence, func(t *testing.T) {
			tasks := lab.Tasks[sequence]
			w := newWorld(t, shape{controlPlanes: 1, workers: len(tasks), talos: talos, machines: lab.Machines{Defaults: quick}})
			w.talward(0, "apply", "cp1", "--yes")
			for i, task := range tasks {
				node := fmt.Sprint("w", i+1)
				t.Log(node, "fails at", task)
				w.do(lab.FailAt(sequence, task), node)
				switch {
				case slices.Contains(blank, task):
					w.talward(cli.ExitFailure, "apply", node, "--yes").says("the install failed", "once that is mended: talward apply")
					w.talward(0, "apply", node, "--yes")
				case task == unconfigured:
					w.talward(cli.ExitFailure, "apply", node, "--yes").says("no installer would run again")
					w.refused(finding.NotBootedFromDisk, "apply", node, "--yes")
					w.follows(w.fixOf(finding.NotBootedFromDisk))
					w.do("power-off", node)
					w.do("power-on", node)
					w.talward(0, "apply", node, "--yes")
				case task == fromMedium:
					w.talward(cli.ExitFailure, "apply", node, "--yes").says("error[not-booted-from-disk]")
					w.follows(w.fixOf(finding.NotBootedFromDisk))
				default:
					w.talward(0, "apply", node, "--yes")
				}
				w.bootsAlone(node)
			}
			w.isWhole()
			w.isTidy()
		})
	}
}

func TestTheBootMediumIsToldFromTheDisk(t *testing.T) {
	iso := quick
	iso.Media = "iso"
	w := newWorld(t, shape{controlPlanes: 1, workers: 2, talos: "v1.13.9",
		machines: lab.Machines{Defaults: quick, Machines: map[string]lab.Hardware{"w2": iso}}})
	w.talward(0, "apply", "cp1", "w1", "--yes")

	t.Log("a finished install behind the medium in the boot order only warns, and a reboot goes through the disk")
	w.do("prefer-medium", "w1")
	w.do("power-off", "w1")
	w.do("power-on", "w1")
	w.talward(0, "doctor", "w1").says("warning[not-booted-from-disk] w1", "boot order")
	w.talward(0, "reboot", "w1", "--yes")
	w.diagnoses("", "w1")

	t.Log("the variables of an earlier install prove nothing")
	w.do("insert-medium", "w1")
	w.do("reset-from-menu", "w1")
	w.do("fail-next-installer-late", "w1")
	w.talward(cli.ExitFailure, "apply", "w1", "--yes").says("error[not-booted-from-disk] w1", "did not finish")
	w.follows(w.fixOf(finding.NotBootedFromDisk))

	t.Log("a released ISO halts on the failed install, and only the console helps")
	w.do("fail-next-installer-late", "w2")
	stuck := w.talward(cli.ExitFailure, "apply", "w2", "--yes", "--timeout", "8s").says("already installed to disk", "resets Talos")
	w.equal("whether talward takes it for done", strings.Contains(stuck.String(), "Done"), false)
	w.do("reset-from-menu", "w2")
	w.talward(0, "apply", "--yes")
	w.bootsAlone("w1", "w2")
	w.isWhole()
	w.isTidy()
}

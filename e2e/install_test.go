package e2e

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/lab"
)

func TestNothingIsWrittenToTheWrongBoxOrDisk(t *testing.T) {
	w := newWorld(t, shape{controlPlanes: 1, workers: 1, machines: lab.Machines{Machines: map[string]lab.Hardware{
		"w1": {Disks: []lab.Disk{
			{Serial: "w1-system"}, {Serial: "w1-osd", Holds: "bluestore"}, {Serial: "w1-old", Size: 64e9, Holds: lab.HoldsMBR},
		}},
	}}})
	w.replace("cp1: {", `cp1: {machine: {mac: "02:00:00:00:00:99"}, `)
	w.refused(finding.WrongMachine, "apply", "--yes").says("02:00:00:00:00:99")

	w.write()
	w.replace(`"*-system"`, `"*"`)
	w.refused(finding.InstallDisk, "apply", "--yes").says("matches 2 disks", `{serial: "cp1-system"}`)

	// Talos shows a disk with an MBR as blank. Though it is the smallest, it is not offered either.
	for _, field := range []string{"disk", "ephemeral"} {
		w.write()
		w.replace("w1: {", "w1: {install: {"+field+": {serial: w1-old}}, ")
		fix := w.refused(finding.DiskNotEmpty, "apply", "--yes").says("an MBR", "/dev/nvme2n1p2").String()
		w.equal("whether the fix offers that disk", strings.Contains(fix, `{serial: "w1-old"}`), false)
	}
	w.talward(0, "discover", w.address("w1")).says("an MBR")

	w.write()
	w.replace("w1: {", "w1: {install: {disk: /dev/nvme1n1}, ")
	w.do("shuffle-disks", "w1")
	w.refused(finding.DiskNotEmpty, "apply", "--yes").says("bluestore", "w1-osd", "3m --accept disk-not-empty=w1\n")
	// Data loss is accepted only for a node that is named.
	w.refused(finding.DiskNotEmpty, "apply", "--yes", "--accept", "disk-not-empty")
	w.refused(finding.DiskNotEmpty, "apply", "--yes", "--accept", "disk-not-empty=cp1")
	w.talward(cli.ExitFailure, "apply", "--yes", "--accept", "disk-not-empty=w11").says(`has no node "w11"`)
	w.equal("the nodes in the plan", len(w.plan(cli.ExitChanges, "--accept", "disk-not-empty=w1").Batches), 2)

	w.write()
	w.refused(finding.NoCluster, "apply", "w1", "--yes")

	// The box changes after the plan was made.
	var once sync.Once
	w.lab.Intercept(func(_, method string, call func() error) error {
		if method == "Bootstrap" {
			once.Do(func() {
				if err := w.lab.Do(t.Context(), "swap-machine", "w1"); err != nil {
					t.Error(err)
				}
			})
		}
		return call()
	})
	w.talward(cli.ExitRefused, "apply", "--yes").says("error[wrong-machine] w1", "Done: cp1")
	w.equal("w1's applies", w.lab.Ledger().Machines["w1"].Applies, 0)

	// A config that never arrives is sent again.
	var dropped atomic.Bool
	w.lab.Intercept(func(_, method string, call func() error) error {
		if method == "ApplyConfiguration" && !dropped.Swap(true) {
			return status.Error(codes.Unavailable, "the request was lost")
		}
		return call()
	})
	w.talward(0, "apply", "--yes")
	w.equal("w1's applies", w.lab.Ledger().Machines["w1"].Applies, 1)
	w.equal("w1's disk", w.lab.Ledger().Machines["w1"].InstalledOn, "w1-system")
	w.equal("what was destroyed", w.lab.Ledger().Machines["w1"].Destroyed, []lab.Loss{})
}

func TestEtcdIsBootstrappedOnlyOnce(t *testing.T) {
	w := newWorld(t, shape{controlPlanes: 3, workers: 1})
	w.do("power-off", "cp3")
	w.refused(finding.BootstrapUnproven, "apply", "cp1", "--yes").says("cp3 does not answer")
	w.refused(finding.BootstrapUnproven, "apply", "--yes", "--accept", "node-unreachable")
	w.do("power-on", "cp3")
	w.talward(0, "apply", "--yes")

	// The node that was bootstrapped is blank again, and joins like any other.
	w.do("reset-by-hand", "cp1")
	w.talward(0, "apply", "--yes")
	w.isWhole()
	w.equal("quorumLost", w.lab.Ledger().QuorumLost, 0)

	// The data is on machines that are off.
	w.do("reset-by-hand", "cp1")
	w.do("power-off", "cp2")
	w.do("power-off", "cp3")
	w.refused(finding.ClusterExists, "apply", "cp1", "--yes")

	// The data is gone, and only a worker remembers the cluster.
	w.do("reset-by-hand", "cp2")
	w.do("reset-by-hand", "cp3")
	w.refused(finding.ClusterExists, "apply", "--yes", "--accept", "bootstrap-unproven").says("w1 has joined a cluster before")
	w.talward(cli.ExitFailure, "apply", "--yes", "--accept", "cluster-exists").says("cannot be accepted")
	w.equal("the bootstraps", w.lab.Ledger().Bootstraps, 1)
}

func TestOtherSecretsDoNotMakeASecondCluster(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 1, workers: 1})
	w.program("talosctl", "gen", "secrets", "--force")
	w.refused(finding.NodeForeign, "apply", "--yes")
	w.talward(0, "status").says("foreign")
}

func TestMachinesConfiguredByHandAreBootstrapped(t *testing.T) {
	w := newWorld(t, shape{controlPlanes: 1, workers: 1})
	w.talward(0, "render", "--out", w.path("out"))
	for _, node := range []string{"cp1", "w1"} {
		w.talosctl(node, "apply-config", "--insecure", "--file", "out/"+node+".yaml")
	}
	w.eventually("both to boot", func() bool {
		return strings.Count(w.talward(0, "status").stdout, "in sync") == 2
	})
	w.talward(0, "apply", "--yes").says("bootstrapping etcd")
	w.isWhole()
	w.equal("cp1's applies", w.lab.Ledger().Machines["cp1"].Applies, 1)
}

func TestAFailedInstallStopsTheRun(t *testing.T) {
	w := newWorld(t, shape{controlPlanes: 1, workers: 1,
		machines: lab.Machines{Machines: map[string]lab.Hardware{"cp1": {Installer: "fail"}}}})
	w.talward(cli.ExitFailure, "apply", "--yes").says("the install failed", "Not started: w1")
	w.equal("w1's applies", w.lab.Ledger().Machines["w1"].Applies, 0)
}

func TestASingleNodeWithoutACNIFinishes(t *testing.T) {
	w := newWorld(t,
		shape{controlPlanes: 1, top: "patches: [{cluster: {allowSchedulingOnControlPlanes: true, network: {cni: {name: none}}}}]"})
	w.talward(0, "apply", "--yes").says("no-cni")
	w.talward(0, "status").says("NotReady")
	before := w.lab.Ledger()
	w.talward(0, "reboot", "cp1", "--yes").says("sole-control-plane")
	w.equal("the reboots", w.since(before, boots), map[string]int{"cp1": 1})

	// No budget could ever let a pod leave the only node.
	w.do("install-cni", "cp1")
	w.guardedPod()
	w.talward(0, "reboot", "cp1", "--yes")
	w.equal("the reboots", w.since(before, boots), map[string]int{"cp1": 2})
	w.isTidy()
}

func TestAnInstallerForAnotherKindOfMachineIsRefused(t *testing.T) {
	w := newWorld(t, shape{controlPlanes: 1, machines: lab.Machines{Defaults: lab.Hardware{Platform: "nocloud", SecureBoot: new(true)}}})
	w.refused(finding.ImageMisfit, "apply", "--yes").says("set image: {secureBoot: true}", "set image: {platform: nocloud}")

	w.top = "image: {secureBoot: true, platform: nocloud}"
	w.write()
	w.talward(0, "apply", "--yes")
	record := w.lab.Ledger().Machines["cp1"]
	w.equal("the platform, and the boots that the firmware refused", []any{record.Platform, record.Unsigned}, []any{"nocloud", 0})

	// A node that came from a cloud's disk image often names the stock installer.
	w.talosctl("cp1", "patch", "mc", "-p", "machine: {install: {image: 'ghcr.io/siderolabs/installer:v1.12.6'}}")
	w.has(w.importLive(), "platform: nocloud", "secureBoot: true")

	w.talosctl("cp1", "upgrade", "--image", "ghcr.io/siderolabs/installer:v1.12.7", "--wait=false")
	w.eventually("the firmware to refuse the stock installer's Talos", func() bool { return w.lab.Ledger().Machines["cp1"].Unsigned == 1 })
}

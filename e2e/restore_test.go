package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/model/facts"
)

// interruptAt runs a command that is interrupted ahead of its first such call.
func (w *world) interruptAt(method string, args ...string) {
	w.Helper()
	w.interruptIn(method, func(func() error) {}, args)
}

// interruptAfter is interruptAt with the call carried out.
func (w *world) interruptAfter(method string, args ...string) {
	w.Helper()
	w.interruptIn(method, func(call func() error) { _ = call() }, args)
}

func (w *world) interruptIn(method string, handle func(call func() error), args []string) {
	w.Helper()
	ctx, interrupt := context.WithCancel(w.Context())
	defer interrupt()
	defer w.lab.Intercept(nil)
	w.lab.Intercept(func(_, called string, call func() error) error {
		if called != method {
			return call()
		}
		handle(call)
		interrupt()
		return status.Error(codes.Unavailable, "the connection broke")
	})
	w.run(ctx, args...).says("error[interrupted]")
}

// notes returns the names of the test's own ConfigMaps.
func (w *world) notes() string {
	w.Helper()
	return w.kubectl("get", "configmaps", "--field-selector", "metadata.name!=kube-root-ca.crt", "-o", "jsonpath={.items[*].metadata.name}")
}

func TestALostClusterIsRestoredFromASnapshot(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 3, workers: 1})
	w.kubectl("create", "configmap", "before")
	w.eventually("the CA to be published", func() bool {
		_, err := w.try("kubectl", "-n", "kube-system", "get", "configmap", "kube-root-ca.crt")
		return err == nil
	})

	// The snapshot holds a cordon, a journal entry and another workstation's Lease.
	elsewhere := w.otherWorkstation()
	w.interruptAt("Reboot", "reboot", "w1", "--yes", "-f", elsewhere)
	w.equal("the cordoned nodes", w.cordoned(), "w1")
	w.create(fmt.Sprintf(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: talward, namespace: kube-system},
  spec: {holderIdentity: other, leaseDurationSeconds: 3600, renewTime: %q}}`, time.Now().UTC().Format("2006-01-02T15:04:05.000000Z")))
	var taken facts.Backup
	w.must(json.Unmarshal([]byte(w.talward(0, "etcd", "snapshot", w.dir, "-o", "json").stdout), &taken))
	stat, err := os.Stat(taken.Path)
	w.must(err)
	w.equal("the mode and size", []any{stat.Mode().Perm(), stat.Size()}, []any{os.FileMode(0o600), taken.Size})
	w.talward(cli.ExitFailure, "etcd", "snapshot", taken.Path).says("error[file-exists]")
	w.kubectl("-n", "kube-system", "delete", "lease", "talward")
	w.kubectl("create", "configmap", "after")

	restore := func(more ...string) []string {
		return slices.Concat([]string{"etcd", "restore", taken.Path, "--yes"}, more)
	}
	w.refused(finding.EtcdAlive, restore("cp1", "cp2", "cp3", "--accept", "local-data,restore-unproven,rebuild-sole-member")...)
	data, err := os.ReadFile(taken.Path)
	w.must(err)
	data[len(data)/2]++
	testenv.WriteFiles(t, w.dir, map[string]string{"damaged": string(data)})
	w.talward(cli.ExitFailure, "etcd", "restore", w.path("damaged"), "--yes").says("error[snapshot-damaged]")

	// Quorum is lost, and cp2 survives with its data.
	w.do("reset-by-hand", "cp1")
	w.do("power-off", "cp3")
	w.eventually("cp2 to lose its leader", func() bool {
		return strings.Contains(w.run(t.Context(), restore("--dry-run")...).String(), "error[restore-unproven]")
	})
	w.do("reset-by-hand", "cp3")
	w.refused(finding.LocalData, restore("--dry-run", "--accept", "local-data")...).
		says("--accept local-data=cp2", "newer than the snapshot, with changes to", fmt.Sprintf("Z), at revision %d", taken.Revision))
	before := w.lab.Ledger()
	if runs := w.runInterrupted(restore("cp2", "--accept", "local-data")...); runs < 5 {
		t.Fatalf("the restore was interrupted only %d times", runs-1)
	}
	w.equal("what was wiped", w.wipedSince(before), map[string][]string{"cp2": {"EPHEMERAL"}})
	w.equal("the kubelet restarts", w.since(before, kubeletRestarts)["w1"], 1)
	w.equal("the clusters", w.lab.Ledger().Bootstraps, 2)
	w.equal("the ConfigMaps", w.notes(), "before")
	w.isTidy()
	w.talward(0, "plan", "-f", elsewhere)

	// All three are wiped, and the survivor's data turns out to be wanted after all.
	saved, err := filepath.Glob(w.path(".talward/*/snapshots/before-restore-cp2-*.db"))
	w.must(err)
	if len(saved) == 0 {
		t.Fatal("cp2's data was not saved")
	}
	taken.Path = saved[0]
	for _, node := range []string{"cp1", "cp2", "cp3"} {
		w.do("power-off", node)
	}
	for _, node := range []string{"cp1", "cp2", "cp3"} {
		w.do("reset-by-hand", node)
	}
	// To a fresh clone the machines show the restore, from their install on.
	clone := w.otherWorkstation()
	for _, call := range []string{"MetaWrite", "Bootstrap"} {
		w.interruptAt(call, restore()...)
		w.refused(finding.RestoreOpen, "apply", "--yes")
		w.refused(finding.RestoreOpen, "apply", "--yes", "-f", clone).says("start an empty cluster")
	}

	// By the time that it goes on, they have given up joining, and a reboot would load what is staged on cp2 (gate.Rejoin).
	for _, node := range []string{"cp1", "cp2", "cp3"} {
		w.do("outwait-join", node)
	}
	w.talosctl("cp2", "patch", "mc", "--mode", "staged", "-p", `{"machine":{"sysctls":{"vm.swappiness":"1"}}}`)
	before = w.lab.Ledger()
	// The call that was on its way arrives after the plan.
	arrives := func() {
		w.talosctl("cp1", "bootstrap", "--recover-from", taken.Path, "--recover-skip-hash-check")
		w.eventually("etcd on cp1", func() bool {
			_, err := w.try("talosctl", "--nodes", w.address("cp1"), "etcd", "members")
			return err == nil
		})
	}
	w.refused(finding.StagedConfig, restore()...).says("error[staged-config] cp2", "given up joining", "--accept staged-config")
	w.meddled(0, afterPlan, arrives, restore("--accept", "staged-config", "-f", clone)...)
	w.equal("the reboots", w.since(before, boots), map[string]int{"cp2": 1, "cp3": 1})
	w.talward(0, "apply", "--yes").says("vm.swappiness")
	w.equal("the ConfigMaps", w.notes(), "after before")
	w.equal("the clusters", w.lab.Ledger().Bootstraps, 3)
	w.equal("the voting members", strings.Count(w.talosctl("cp1", "etcd", "members"), " false"), 3)
	w.equal("the Ready nodes", strings.Count(w.kubectl("get", "nodes"), " Ready "), 4)
	w.isTidy()
	w.equal("what META holds", strings.Contains(w.talosctl("cp1", "get", "metakeys"), "restore"), false)

	// The first member fails before the last write, and the others after it.
	w.do("break-etcd", "cp1")
	w.eventually("a write", func() bool {
		_, err := w.try("kubectl", "create", "configmap", "written-last")
		return err == nil
	})
	w.eventually("the write to be on disk", func() bool {
		return strings.Contains(w.talosctl("cp3", "read", "/var/lib/etcd/member/snap/db"), "written-last")
	})
	w.do("break-etcd", "cp2")
	w.do("break-etcd", "cp3")
	w.talward(0, "etcd", "snapshot", w.path("newest"))
	data, err = os.ReadFile(w.path("newest"))
	w.must(err)
	w.equal("whether the snapshot has the last write", strings.Contains(string(data), "written-last"), true)
	w.talward(cli.ExitRefused, "etcd", "restore", w.path("newest"), "--dry-run").says("no newer than the snapshot")
}

func TestASoleControlPlaneWithAFullDiskIsRebuilt(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 1, workers: 1})
	w.do("fill-disk", "cp1")
	w.talward(0, "etcd", "snapshot", w.path("old"))
	w.kubectl("create", "configmap", "late")
	w.refused(finding.RebuildSoleMember, "etcd", "restore", w.path("old"), "--yes")
	w.refused(finding.SnapshotBehind, "etcd", "restore", w.path("old"), "cp1", "--yes", "--accept", "rebuild-sole-member,local-data").
		says("undo the changes")

	// A copy of the member's own file serves too. The controllers may still be writing.
	w.talward(0, "etcd", "snapshot", w.path("new"))
	data, err := os.ReadFile(w.path("new"))
	w.must(err)
	testenv.WriteFiles(t, w.dir, map[string]string{"raw": string(data[:len(data)-32])})
	restore := []string{"etcd", "restore", w.path("raw"), "cp1", "--yes", "--accept", "rebuild-sole-member,local-data,snapshot-behind"}
	w.refused(finding.SnapshotUnverified, restore...)
	before := w.lab.Ledger()
	w.runInterrupted(append(restore, "--accept", "snapshot-unverified")...)
	w.equal("what was wiped", w.wipedSince(before), map[string][]string{"cp1": {"EPHEMERAL"}})
	w.equal("the clusters", w.lab.Ledger().Bootstraps, 2)
	w.equal("the ConfigMaps", w.notes(), "late")
	w.isTidy()

	// Someone bootstraps by hand between the wipe and the recovery (gate.Restored).
	restore = []string{"etcd", "restore", w.path("new"), "cp1", "--yes", "--accept", "rebuild-sole-member,local-data,snapshot-behind"}
	w.interruptAt("Bootstrap", restore...)
	w.refused(finding.RestoreOpen, "apply", "--yes", "-f", w.otherWorkstation())
	w.talosctl("cp1", "bootstrap")
	w.eventually("the empty cluster", func() bool { return w.lab.Ledger().Bootstraps == 3 })
	w.refused(finding.EtcdAlive, restore...).says("not with the snapshot's data")
	w.talward(0, append(restore, "-f", w.otherWorkstation())...)
	w.equal("the ConfigMaps", w.notes(), "late")
	w.isTidy()

	w.do("break-etcd", "cp1")
	w.talward(0, "etcd", "snapshot", w.path("rescued")).says("warning[snapshot-unverified]")
}

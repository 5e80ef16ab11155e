package e2e

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/lab"
)

// These tests change the cluster once a plan is made, so that only the executor can notice.
// Their comments name the guards, and make mutate finds them by that.

// afterPlan is printed when the plan is made and no step has begun.
const afterPlan = "Plan: "

// cue is a watcher that holds talward at a text, once, while it acts.
type cue struct {
	text  string
	act   func()
	given atomic.Bool
}

func (c *cue) Write(data []byte) (int, error) {
	if bytes.Contains(data, []byte(c.text)) && !c.given.Swap(true) {
		c.act()
	}
	return len(data), nil
}

// meddled runs a command that must exit with the code, and acts as it prints a text.
func (w *world) meddled(want int, text string, act func(), args ...string) output {
	w.Helper()
	c := &cue{text: text, act: act}
	o := w.runTo(w.Context(), c, args...)
	if o.code != want || !c.given.Load() {
		w.Fatalf("talward %s should print %q and exit with %d, and exited with %d:\n%s", strings.Join(args, " "), text, want, o.code, o)
	}
	return o
}

// doing returns an act that does things to a machine.
func (w *world) doing(node string, actions ...string) func() {
	return func() {
		for _, action := range actions {
			w.do(action, node)
		}
	}
}

// failing has the chosen Talos calls fail, until the returned function is called.
func (w *world) failing(code codes.Code, chosen func(node, method string) bool) (end func()) {
	w.lab.Intercept(func(node, method string, call func() error) error {
		if chosen(node, method) {
			return status.Error(code, "not today")
		}
		return call()
	})
	return func() { w.lab.Intercept(nil) }
}

func calling(wanted string) func(node, method string) bool {
	return func(_, method string) bool { return method == wanted }
}

func TestDisksThatMoveAfterThePlanAreNotMistaken(t *testing.T) {
	w := newWorld(t, shape{controlPlanes: 1, workers: 2, machines: lab.Machines{Machines: map[string]lab.Hardware{
		"w1": {Disks: []lab.Disk{{Serial: "w1-system"}, {Serial: "w1-osd", Holds: "bluestore"}}},
	}}})
	w.talward(0, "apply", "cp1", "--yes")

	// A path comes to mean another disk, with data or without (execute.checkDisks).
	w.replace("w1: {", "w1: {install: {disk: /dev/nvme0n1}, ")
	w.replace("w2: {", "w2: {install: {disk: /dev/nvme0n1}, ")
	before := w.lab.Ledger()
	w.meddled(cli.ExitRefused, afterPlan, w.doing("w1", "shuffle-disks"), "apply", "w1", "--yes").says("error[disk-not-empty] w1", "w1-osd")
	w.meddled(cli.ExitRefused, afterPlan, w.doing("w2", "shuffle-disks"), "apply", "w2", "--yes").
		says("error[install-disk] w2", "now it means", "w2-data")
	w.equal("the applies", w.since(before, applies), map[string]int{})
	w.write()
	w.talward(0, "apply", "--yes")

	// After a reset that fails, the disk to wipe gets the system disk's path.
	before = w.lab.Ledger()
	w.do("fail-next-wipe", "w2")
	w.talward(cli.ExitFailure, "remove", "w2", "--yes", "--wipe-disk", "w2-data").says("error[wipe-failed] w2")
	w.kubectl("get", "node", "w2")
	w.meddled(0, afterPlan, w.doing("w2", "shuffle-disks"), "remove", "w2", "--yes", "--wipe-disk", "w2-data")
	w.equal("what was wiped", w.wipedSince(before), map[string][]string{"w2": {"EPHEMERAL", "STATE", "w2-data"}})
}

func TestANodeThatLivesIsNotRemovedAsDead(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 1, workers: 1})
	uid := func() string { return w.kubectl("get", "node", "w1", "-o", "jsonpath={.metadata.uid}") }
	registered := uid()

	// Only its Talos API is out of reach (execute.awaitDead).
	end := w.failing(codes.Unavailable, func(node, _ string) bool { return node == "w1" })
	w.refused(finding.NodeUnreachable, "remove", "w1", "--yes").says("it is not dead")
	end()

	// It was blank, and someone installs it (execute.stillGone).
	w.talward(0, "render", "--out", w.path("out"))
	w.do("reset-by-hand", "w1")
	w.meddled(cli.ExitRefused, afterPlan, func() {
		w.talosctl("w1", "apply-config", "--insecure", "--file", "out/w1.yaml")
		w.must(w.lab.Settle(t.Context()))
	}, "remove", "w1", "--yes", "--accept", "node-unreachable").says("error[config-changed] w1")
	w.equal("w1's Node", uid(), registered)
	w.isTidy()

	// It was off, and is switched on while its successor is awaited.
	before := w.lab.Ledger()
	w.do("power-off", "w1")
	w.meddled(cli.ExitRefused, "a new machine in maintenance mode", w.doing("w1", "power-on"),
		"replace", "w1", "--yes", "--accept", "node-unreachable").
		says("error[config-changed] w1", "the old one running again", "w1 wipes and removes it")
	w.equal("the applies", w.since(before, applies), map[string]int{})
	w.talward(0, "replace", "w1", "--yes", "--same-machine")
	w.equal("what was wiped", w.wipedSince(before), map[string][]string{"w1": {"EPHEMERAL", "STATE"}})
	w.isWhole()
	w.isTidy()
}

func TestWhatTalosRejectsLeavesNothingBehind(t *testing.T) {
	const note = `[sh, -c, 'echo $TALWARD_HOOK >>hooks']`
	w := newCluster(t, shape{controlPlanes: 1, workers: 1, top: "hooks: {beforeDisrupt: " + note + ", afterDisrupt: " + note + "}"})
	before := w.lab.Ledger()

	end := w.failing(codes.PermissionDenied, calling("Reboot"))
	w.talward(cli.ExitFailure, "reboot", "w1", "--yes").says("Talos refused to reboot: not today")
	end()
	w.isTidy()

	end = w.failing(codes.Internal, calling("Reset"))
	w.talward(cli.ExitFailure, "repair", "w1", "--yes").says("Talos refused to reset: not today")
	end()
	w.isTidy()

	end = w.failing(codes.InvalidArgument, calling("ApplyConfiguration"))
	for _, patch := range []string{`{machine: {env: {MODE: two}}}`, `{apiVersion: v1alpha1, kind: DHCPv4Config, name: eth0, routeMetric: 7}`} {
		w.workerPool = "patches: [" + patch + "]"
		w.write()
		if o := w.talward(cli.ExitFailure, "apply", "--yes").says("Talos refused to", "not today"); strings.Contains(o.String(), "draining") {
			t.Errorf("the node was drained for a config that it does not take:\n%s", o)
		}
	}
	end()
	w.workerPool = ""
	w.write()
	w.isTidy()
	w.ledgerIs(before)
	hooks, err := os.ReadFile(w.path("hooks"))
	w.must(err)
	w.equal("the hooks of the reboot and the repair", string(hooks), strings.Repeat("beforeDisrupt\nafterDisrupt\n", 2))
}

func TestEtcdIsLookedAtAgainBeforeEachAct(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 3})
	before := w.lab.Ledger()
	recovers := func() {
		w.eventually("etcd to spare a member", func() bool { return w.run(t.Context(), "repair", "cp2", "--dry-run").code == 0 })
	}

	// No snapshot can be had (execute.snapshotEtcd).
	end := w.failing(codes.Internal, calling("EtcdSnapshot"))
	w.refused(finding.EtcdSnapshot, "repair", "cp2", "--yes", "--timeout", "5s")
	end()
	w.isWhole()
	w.isTidy()

	// Another member dies after the gates.
	w.meddled(cli.ExitRefused, "a verified snapshot", w.doing("cp3", "power-off"), "repair", "cp2", "--yes", "--timeout", "10s").
		says("error[etcd-quorum] cp2", "at step leave-etcd")
	w.do("power-on", "cp3")
	recovers()
	w.isWhole()

	// It dies while a reboot waits for its Lease (execute.gatesStayOpen).
	var down, refused atomic.Bool
	w.must(w.lab.InterceptKubernetes(func(request *http.Request, call func() error) error {
		if down.Load() && strings.HasSuffix(request.URL.Path, "/leases/talward") {
			refused.Store(true)
			return errors.New("not today")
		}
		return call()
	}))
	fails := &cue{text: "step reboot", act: func() {
		down.Store(true)
		w.eventually("a renewal to fail", refused.Load)
	}}
	returns := &cue{text: "the Lease (", act: func() {
		w.do("power-off", "cp3")
		down.Store(false)
	}}
	w.runTo(t.Context(), io.MultiWriter(fails, returns), "reboot", "cp2", "--yes", "--verbose", "--timeout", "15s").
		says("error[etcd-quorum] cp2", "at step reboot")
	w.equal("the boots of cp2", w.since(before, boots)["cp2"], 0)
	w.do("power-on", "cp3")
	recovers()
	w.isWhole()

	// The member has left, and a reboot makes it join again.
	w.meddled(cli.ExitRefused, "wiping EPHEMERAL", w.doing("cp2", "power-off", "power-on"), "repair", "cp2", "--yes").
		says("error[config-changed] cp2", "may have joined etcd again")
	w.equal("what was wiped", w.wipedSince(before), map[string][]string{})
	recovers()
	w.repairs("cp2")
	w.isWhole()
	w.isTidy()
	w.equal("quorumLost", w.lab.Ledger().QuorumLost, 0)

	// A member that a restore has left out comes back with its data (execute.allCleared).
	w.talward(0, "etcd", "snapshot", w.path("snapshot"))
	w.do("power-off", "cp3")
	w.do("reset-by-hand", "cp1")
	w.do("reset-by-hand", "cp2")
	w.meddled(cli.ExitRefused, afterPlan, w.doing("cp3", "power-on"),
		"etcd", "restore", w.path("snapshot"), "--yes", "--accept", "restore-unproven").
		says("error[cluster-exists]", "cp3 holds etcd data")
	w.equal("the clusters", w.lab.Ledger().Bootstraps, 1)
}

func TestARunThatLosesTheLeaseStops(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 1, workers: 2})
	_, node := w.guardedPod()
	before := w.lab.Ledger()
	w.meddled(cli.ExitRefused, "keep-db", func() {
		w.kubectl("-n", "kube-system", "patch", "lease", "talward", "--type", "merge",
			"-p", `{"spec":{"holderIdentity":"another","leaseDurationSeconds":3600}}`)
	}, "reboot", node, "--yes").says("error[locked]", "another holds")
	w.ledgerIs(before)

	// The Lease and the cordon are the other run's now.
	w.equal("the cordoned nodes", w.cordoned(), node)
	w.kubectl("-n", "kube-system", "delete", "lease", "talward")
	w.talward(0, "reboot", node, "--yes", "--timeout", "20s", "--accept", "drain-blocked").says("warning[drain-blocked] (accepted)")
	w.equal("the reboots", w.since(before, boots), map[string]int{node: 1})
	w.isTidy()
}

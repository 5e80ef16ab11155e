package e2e

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/lab"
	"github.com/talward/talward/internal/lab/controlplane"
)

func TestTheEndpointMovesAndAddressesAreSwapped(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 1, workers: 1, machines: lab.Machines{Defaults: quick}})
	cp1, w1 := "{address: "+w.address("cp1")+"}", "{address: "+w.address("w1")+"}"
	swap := func() {
		w.replace(cp1, "{}")
		w.replace(w1, cp1)
		w.replace("cp1: {}", "cp1: "+w1)
		cp1, w1 = w1, cp1
	}
	swap()
	w.diagnoses("wrong-machine cp1, wrong-machine w1").says("cp1 and w1 have swapped addresses")
	for _, command := range []string{"reboot", "repair", "remove", "apply"} {
		w.refused(finding.WrongMachine, command, "w1", "--yes")
	}
	swap()

	t.Log("a load balancer at an address that no certificate has")
	old, balancer, own := w.subnet+"10:6443", w.subnet+"9:6443", w.address("cp1")+":6443"
	w.replace(old, balancer)
	w.diagnoses("endpoint-unreachable").says("The file's endpoint is not applied", "see that it leads to the control planes")
	socket, err := new(net.ListenConfig).Listen(t.Context(), "tcp", balancer)
	w.must(err)
	go controlplane.Forward(t.Context(), socket, func() (string, context.Context) { return own, t.Context() })
	w.diagnoses("endpoint-unreachable").says("from this cluster's CA, but is not for " + w.subnet + "9")
	refusal := w.refused(finding.IdentityChange, "apply", "--yes").String()
	w.equal("whether a certificate is blamed",
		strings.Contains(refusal, "certificate") || strings.Contains(refusal, "kubernetes-unreachable"), false)
	w.talward(0, "apply", "cp1", "--yes", "--accept", "identity-change")
	w.diagnoses("")

	// The lab's workers dial no address but the lab's own.
	w.replace(balancer, own)
	w.talward(0, "apply", "--yes", "--accept", "identity-change")
	w.plan(0)
	w.diagnoses("")
}

func TestDoctorsWayOutOfALostQuorumWorks(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 2, machines: lab.Machines{Defaults: quick}})
	w.kubectl("create", "configmap", "kept")

	t.Log("a member that has lost only its config comes back")
	w.talosctl("cp2", "reset", "--graceful=false", "--reboot", "--wait=false", "--system-labels-to-wipe", "STATE")
	w.follows(w.diagnoses("node-not-installed cp2, etcd-no-quorum", "--timeout", "2s").says("cp2 needs only its config").stdout)
	w.diagnoses("even-control-planes")

	t.Log("one that has lost its data does not")
	w.do("reset-by-hand", "cp2")
	w.eventually("cp1 to miss its leader", func() bool {
		return strings.Contains(w.talward(0, "status", "--timeout", "2s").stdout, "etcd has no leader")
	})
	w.follows(w.diagnoses("node-not-installed cp2, etcd-no-quorum", "--timeout", "2s").says("the quorum cannot come back").stdout)
	w.kubectl("get", "configmap", "kept")
	w.diagnoses("even-control-planes")
}

func TestAFailingInstallOf114IsToldAtOnce(t *testing.T) {
	failing := quick
	failing.Installer = "fail"
	w := newWorld(t, shape{controlPlanes: 1, workers: 1, talos: "v1.14.0",
		machines: lab.Machines{Defaults: quick, Machines: map[string]lab.Hardware{"w1": failing}}})
	const said = `Talos says: task "upgrade" failed: exit code 1`

	t.Log("Talos gets over a single failure, and until there is a Lease the folder shows the run")
	w.do("fail-next-installer", "cp1")
	done := make(chan output)
	go func() { done <- w.run(t.Context(), "apply", "cp1", "--yes") }()
	var during output
	w.eventually("plan to see the install", func() bool {
		during = w.run(t.Context(), "plan", "cp1")
		return strings.Contains(during.String(), "[operation-open]")
	})
	during.says("has been running `talward apply cp1 --yes", "its install is under way")
	w.equal("whether plan calls it interrupted", strings.Contains(during.String(), "interrupted"), false)
	w.equal("the exit code", (<-done).code, 0)

	for range 2 {
		start := time.Now()
		w.talward(cli.ExitFailure, "apply", "w1", "--yes", "--timeout", "3m").says(said)
		w.equal("whether apply waited for the timeout", time.Since(start) > 90*time.Second, false)
	}
	w.diagnoses("failed w1, operation-open w1", "w1").says(said)
}

func TestTheFixForAnInstallOnAnotherDiskWorks(t *testing.T) {
	iso := quick
	iso.Media, iso.Disks = "iso", []lab.Disk{{Serial: "cp1-system"}, {Serial: "old", Holds: lab.HoldsTalos}}
	w := newWorld(t, shape{controlPlanes: 1, talos: "v1.13.9", machines: lab.Machines{Defaults: iso}})
	findings := w.plan(cli.ExitRefused).Findings
	w.equal("the refusal", findings[0].Code, finding.InstalledElsewhere)
	w.follows(findings[0].Fix)
	w.do("power-off", "cp1")
	w.do("power-on", "cp1")
	w.talward(0, "apply", "--yes")
	w.equal("the disk", w.lab.Ledger().Machines["cp1"].InstalledOn, "cp1-system")
}

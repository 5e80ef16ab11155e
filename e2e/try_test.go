package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/lab"
	"github.com/talward/talward/internal/lab/testenv"
)

func tries(r lab.Record) int { return r.Tries }

func rollbacks(r lab.Record) int { return r.Rollbacks }

// killAt runs talward as a process, and kills it as a machine carries out a call.
func (w *world) killAt(method string, args ...string) {
	w.Helper()
	command := exec.CommandContext(w.Context(), os.Args[0], append(args, "-f", w.path("cluster.yaml"))...)
	var output syncBuffer
	command.Env, command.Stdout, command.Stderr = append(os.Environ(), asTalward+"=1"), &output, &output
	started := make(chan struct{})
	w.lab.Intercept(func(_, called string, call func() error) error {
		if called == method {
			<-started
			defer func() { _ = command.Process.Kill() }()
		}
		return call()
	})
	defer w.lab.Intercept(nil)
	w.must(command.Start())
	close(started)
	if err := command.Wait(); command.ProcessState.Exited() {
		w.Fatalf("talward ended by itself (%v):\n%s", err, output.String())
	}
}

func TestAChangeThatCutsANodeOffUndoesItself(t *testing.T) {
	// The worker's second port is on a switch that the workstation reaches and the cluster does not.
	w := newCluster(t, shape{controlPlanes: 1, workers: 1, wired: func(subnet string) lab.Machines {
		return lab.Machines{
			Networks: map[string]lab.Network{"island": {Subnet: subnet + "128/26", DHCP: true, Isolated: true}},
			Machines: map[string]lab.Hardware{"w1": {Links: []lab.Link{
				{Name: "eth0", Network: "default"}, {Name: "eth1", Network: "island", Lease: subnet + "150"},
			}}},
		}
	}})
	before := w.lab.Ledger()
	active := w.activeConfig("w1")
	change := func(patch string) {
		testenv.WriteFiles(t, w.dir, map[string]string{"change.yaml": patch})
		w.workerPool = "patches: [change.yaml]"
		w.write()
	}

	change("{apiVersion: v1alpha1, kind: DHCPv4Config, name: eth1}")
	w.refused(finding.AddressNotHeld, "apply", "--yes")
	dropping := []string{"apply", "--yes", "--timeout", "12s", "--accept", "address-not-held"}
	w.killAt("ApplyConfiguration", dropping...)
	w.eventually("the rollback", func() bool { return w.since(before, rollbacks)["w1"] == 1 })
	w.eventually("w1 to answer with its old config", func() bool {
		config, _ := w.try("talosctl", "-e", w.address("w1"), "-n", w.address("w1"), "get", "mc", "v1alpha1", "-o", "jsonpath={.spec}")
		return strings.Contains(config, "machine:") && !strings.Contains(config, "DHCPv4Config")
	})

	// Run again in the middle of the try, it waits for the rollback before it tries anew.
	w.killAt("ApplyConfiguration", dropping...)
	w.talward(cli.ExitFailure, "apply", "--yes", "--timeout", "15s", "--accept", "address-not-held").
		says("error[try-rolled-back] w1", "the Talos API at "+w.address("w1"))
	w.equal("the tries", w.since(before, tries), map[string]int{"w1": 3})
	w.equal("the rollbacks", w.since(before, rollbacks), map[string]int{"w1": 3})

	// The node keeps answering at its second address, and has lost the cluster.
	w.replace(w.address("w1"), w.subnet+"150")
	w.talward(cli.ExitFailure, "apply", "w1", "--yes", "--timeout", "12s").says("error[try-rolled-back] w1", "the kubelet to reach Kubernetes")
	w.equal("the applies", w.since(before, applies), map[string]int{"w1": 4})
	w.equal("whether w1's config is as it was", strings.Count(w.activeConfig("w1"), "kind:"), strings.Count(active, "kind:"))
	w.workerPool = ""
	w.write()
	w.isTidy()

	change("machine: {env: {MODE: one}}\n---\n{apiVersion: v1alpha1, kind: DHCPv4Config, name: eth0}")
	w.talward(0, "apply", "w1", "--yes").says("trying the config", "rebooting")
	w.talward(0, "plan", "w1")
}

func TestNodesMoveToNewAddresses(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 3, workers: 1})
	before := w.lab.Ledger()
	moved := map[string]string{"cp2": w.subnet + "52", "w1": w.subnet + "61"}
	write := func(withPatch bool) {
		w.write()
		for node, address := range moved {
			patch := ""
			if withPatch {
				patch = fmt.Sprintf(", patches: [{apiVersion: v1alpha1, kind: LinkConfig, name: eth0, "+
					"addresses: [{address: %s/24}], routes: [{gateway: %s1}]}]", address, w.subnet)
			}
			w.replace("address: "+w.address(node), "address: "+address+patch)
		}
	}
	write(false)
	w.refused(finding.NodeUnreachable, "apply", "--yes").says("answers at " + w.address("w1"))

	write(true)
	w.talward(0, "apply", "--yes").says("move from " + w.address("w1") + " to " + moved["w1"])
	w.equal("the tries", w.since(before, tries), map[string]int{"cp2": 1, "w1": 1})
	w.equal("the reboots", w.since(before, boots), map[string]int{})
	w.eventually("Kubernetes and etcd to have the new addresses", func() bool {
		return strings.Contains(w.kubectl("get", "nodes", "-o", "wide"), moved["w1"]) &&
			strings.Contains(w.talosctl("cp1", "etcd", "members"), moved["cp2"])
	})
	w.equal("quorumLost", w.lab.Ledger().QuorumLost, 0)
	w.isWhole()
	w.isTidy()
}

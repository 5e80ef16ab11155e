package e2e

import (
	"strings"
	"testing"

	"github.com/talward/talward/internal/cli"

	"github.com/talward/talward/internal/lab"
)

func TestAWorkerThatOnlyControlPlanesReachIsLookedAfter(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 1, workers: 1, talos: "v1.13.8", machines: lab.Machines{Defaults: lab.Hardware{Talos: "v1.13.8"}}})
	w.do("hide", "w1")
	w.talward(0, "plan")
	w.talward(0, "doctor")

	before := w.lab.Ledger()
	w.workerPool = `talos: {version: v1.13.9}`
	w.write()
	w.talward(0, "apply", "--yes")
	w.equal("w1's Talos", w.lab.Ledger().Machines["w1"].Talos, "v1.13.9")
	w.equal("the reboots", w.since(before, boots), map[string]int{"w1": 1})

	w.workerPool += "\n    patches: [{apiVersion: v1alpha1, kind: DHCPv4Config, name: eth0, routeMetric: 7}]"
	w.write()
	w.talward(0, "apply", "--yes").says("trying the config")
	w.repairs("w1")
	w.isTidy()

	// In maintenance mode nothing forwards to it, so the wipe cannot be proven.
	before = w.lab.Ledger()
	w.talward(cli.ExitRefused, "remove", "w1", "--yes", "--timeout", "10s").says("only through a control plane", "error[not-wiped] w1")
	w.talward(0, "remove", "w1", "--yes", "--accept", "not-wiped")
	w.equal("what was wiped", w.wipedSince(before), map[string][]string{"w1": {"EPHEMERAL", "STATE"}})
	w.equal("whether its Node is left", strings.Contains(w.kubectl("get", "nodes"), "w1"), false)
}

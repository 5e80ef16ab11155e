package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/plan"
)

func TestNodesAreRemovedAndReplaced(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 3, workers: 2,
		top: `hooks: {afterRemove: [sh, -c, 'echo $TALWARD_OPERATION $TALWARD_NODE >>removed']}`})
	reset := []string{"EPHEMERAL", "STATE"}

	// A node that leaves the file stays in the cluster until it is removed.
	w.workers = 1
	w.write()
	before := w.lab.Ledger()
	w.talward(0, "apply", "--yes").says("warning[not-in-file] w2")
	w.ledgerIs(before)
	w.talward(cli.ExitFailure, "repair", "w2", "--yes").says("the cluster has w2, but")
	w.refused(finding.WipeFailed, "remove", "w2", "--yes", "--wipe-disk", "w2-system")
	w.talward(0, "remove", "w2", "--yes", "--wipe-disk", "w2-data")
	w.equal("what was wiped", w.wipedSince(before), map[string][]string{"w2": {"EPHEMERAL", "STATE", "w2-data"}})
	w.isWhole()

	// An entry that points at another node's machine removes nothing.
	w.replace("cp3: {", "old: {")
	w.refused(finding.WrongMachine, "remove", "old", "--yes")
	w.write()

	// Interrupted at every call, each operation still wipes once.
	before = w.lab.Ledger()
	w.runInterrupted("repair", "cp1", "--yes")
	w.runInterrupted("remove", "cp2", "--yes")
	w.equal("what was wiped", w.wipedSince(before), map[string][]string{"cp1": {"EPHEMERAL"}, "cp2": reset})
	w.talward(0, "remove", "cp2", "--yes").says("nothing to remove")
	w.talward(0, "apply", "--yes")
	w.isWhole()

	// The old box is in maintenance mode at the address, and is not what a replacement waits for.
	w.kubectl("cordon", "cp3")
	before = w.lab.Ledger()
	w.talward(cli.ExitRefused, "replace", "cp3", "--yes", "--timeout", "20s").says("error[awaiting-machine]", "--same-machine")
	w.equal("what apply does with cp3", w.plan(0).Node("cp3").Action, plan.ActionSkip)
	w.do("swap-machine", "cp3")
	w.talward(0, "replace", "cp3", "--yes", "-f", w.otherWorkstation())
	w.equal("what was wiped", w.wipedSince(before), map[string][]string{"cp3": reset})
	w.equal("the applies", w.since(before, applies), map[string]int{"cp3": 1})
	w.isWhole()
	w.isTidy()

	// The fix for another install disk carries it out.
	w.replace("w1: {", "w1: {install: {disk: {serial: w1-data}}, ")
	w.talward(cli.ExitChanges, "plan").says("w1 --same-machine")
	w.talward(0, "replace", "w1", "--yes", "--same-machine")
	w.equal("w1's disk", w.lab.Ledger().Machines["w1"].InstalledOn, "w1-data")

	// A machine that was reset by hand rejoins, even under another name.
	w.do("reset-by-hand", "cp2")
	w.replace("cp2: {", "cp4: {")
	w.talward(0, "apply", "--yes").says("note[stale-member] cp4")
	w.talward(0, "remove", "cp2", "--yes")
	w.isWhole()
	w.isTidy()
	w.equal("quorumLost", w.lab.Ledger().QuorumLost, 0)
	removed, err := os.ReadFile(w.path("removed"))
	w.must(err)
	w.equal("the runs of afterRemove", strings.Split(strings.TrimSpace(string(removed)), "\n"),
		[]string{"remove w2", "remove cp2", "replace cp3", "remove cp2"})
}

func TestASuccessorMayHaveAnotherAddress(t *testing.T) {
	w := newWorld(t, shape{controlPlanes: 1, workers: 2})
	w.talward(0, "apply", "cp1", "w1", "--yes")
	w.workers = 1
	w.write()
	w.replace(w.address("w1"), w.address("w2"))
	before := w.lab.Ledger()
	w.talward(0, "replace", "w1", "--yes")
	w.equal("what was wiped", w.wipedSince(before), map[string][]string{"w1": {"EPHEMERAL", "STATE"}})
	w.equal("the applies", w.since(before, applies), map[string]int{"w2": 1})
	w.has(w.kubectl("get", "node", "w1", "-o", "wide"), w.address("w2"))
	w.isWhole()
	w.isTidy()
}

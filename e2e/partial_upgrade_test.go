package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/lab"
)

func TestAnUpgradeThatFailsAtAnyTaskIsToldAsItIs(t *testing.T) {
	t.Parallel()
	// By these tasks of the installer the new Talos is the default, and there is no going back by itself.
	switched := []string{"bootEntry", "meta"}
	for name, test := range map[string]struct{ sequence, from, to string }{
		"the one call":      {"upgrade", "v1.12.6", "v1.13.9"},
		"its installer":     {"installer", "v1.12.6", "v1.13.9"},
		"the lifecycle API": {"installer", "v1.13.8", "v1.13.9"},
	} {
		t.Run(name, func(t *testing.T) {
			tasks := lab.Tasks[test.sequence]
			// A node that a failure leaves on the old Talos serves for the next task too.
			w := newCluster(t, shape{controlPlanes: 1, workers: len(switched), talos: test.from, machines: lab.Machines{Defaults: quick}})
			w.workerPool = "talos: {version: " + test.to + "}"
			w.write()
			next := 1
			for _, task := range tasks {
				node := fmt.Sprint("w", next)
				t.Log(node, "fails at", task)
				w.do(lab.FailAt(test.sequence, task), node)
				before := w.lab.Ledger()
				if test.sequence == "upgrade" || !slices.Contains(switched, task) {
					w.talward(cli.ExitFailure, "apply", node, "--yes").says("error[upgrade-failed] "+node, "runs Talos "+test.from)
					w.equal("what runs", w.lab.Ledger().Machines[node].Talos, test.from)
					w.equal("the cordoned nodes", w.cordoned(), "")
					continue
				}
				if test.from != "v1.12.6" {
					w.talward(cli.ExitFailure, "apply", node, "--yes").says("its next boot starts that")
				}
				w.talward(0, "apply", node, "--yes")
				w.equal("the installers", w.since(before, upgrades), map[string]int{node: 1})
				next++
			}
			w.talward(0, "apply", "--yes")
			w.bootsAlone("w1", "w2")
			for _, node := range []string{"w1", "w2"} {
				w.equal("what runs", w.lab.Ledger().Machines[node].Talos, test.to)
			}
			w.isTidy()
		})
	}
}

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/talward/talward/internal/lab"
	"github.com/talward/talward/internal/lab/rook"
	"github.com/talward/talward/internal/lab/testenv"
)

// newCephRig is an installed cluster of three machines with Rook-Ceph and hooks.
func newCephRig(t *testing.T, talos string) *rig {
	t.Helper()
	r := newRig(t, talos, 0)
	r.addHooks()
	r.talward(0, "apply", "--yes")
	r.do("install-rook", "cp1")
	return r
}

// swap is the lab's action for a new machine. An OSD's disk moves over, so that Ceph needs no help.
func (r *rig) swap() string {
	if r.lab.Ledger().Ceph != nil {
		return "swap-board"
	}
	return "swap-machine"
}

// cephIsAtRest does not wait, since talward must have.
func (r *rig) cephIsAtRest() {
	r.Helper()
	ceph := r.lab.Ledger().Ceph
	if ceph == nil {
		return
	}
	r.equal("Ceph's ledger", *ceph, rook.Ledger{MostDown: 1})
	r.equal("Ceph's health", r.rook("get", cephCluster, "-o", "jsonpath={.status.ceph.health}"), "HEALTH_OK")
	r.equal("the budgets", r.rook("get", "pdb", "-o", "jsonpath={.items[*].metadata.name}"), "rook-ceph-mon-pdb rook-ceph-osd")
}

// addHooks has each hook of both workstations write its name to a file for its node.
func (r *rig) addHooks() {
	r.hookLog = r.TempDir()
	r.top = fmt.Sprintf(`hooks: {beforeDisrupt: %[1]s, afterDisrupt: %[1]s, afterRemove: %[1]s}`,
		fmt.Sprintf(`[sh, -c, 'echo $TALWARD_HOOK >>"$0/$TALWARD_NODE"', %q]`, r.hookLog))
	r.save()
}

func (r *rig) forgetHooks() {
	for _, node := range r.nodes {
		if r.hookLog != "" {
			r.must(os.WriteFile(filepath.Join(r.hookLog, node), nil, 0o600))
		}
	}
}

// hooksOf returns the hooks that have run for a node in this operation, and the last of them.
// A resumed run may repeat hooks, so each is listed where it first ran.
func (r *rig) hooksOf(node string) (order, last string) {
	text, _ := os.ReadFile(filepath.Join(r.hookLog, node))
	for _, last = range strings.Fields(string(text)) {
		if !strings.Contains(order, last) {
			order += " " + last
		}
	}
	return strings.TrimSpace(order), last
}

// checkHooked holds for every call that takes a node down.
func (r *rig) checkHooked(node, method string) {
	if r.hookLog == "" {
		return
	}
	if order, _ := r.hooksOf(node); order != "beforeDisrupt" {
		r.Errorf("%s got %s after the hooks %q", node, method, order)
	}
}

// hooksHaveRun checks that none was skipped or early, that afterDisrupt had the last word,
// and that none ran for another node.
func (r *rig) hooksHaveRun(op operation) {
	r.Helper()
	if r.hookLog == "" {
		return
	}
	for _, node := range r.nodes {
		want := []string{"beforeDisrupt afterDisrupt", "afterDisrupt"}
		if !slices.Contains(op.nodes, node) {
			want = []string{"", ""}
		} else if op.args[0] == "remove" || op.args[0] == "replace" {
			want[0] = "beforeDisrupt afterRemove afterDisrupt"
		}
		order, last := r.hooksOf(node)
		r.equal("the hooks of "+node+", and the last", []string{order, last}, want)
	}
}

const rackPatch = "network.yaml.tpl"

// stagingLease is .71 for cp1, .81 for w1, and so on.
func stagingLease(subnet, node string) string {
	if number, isWorker := strings.CutPrefix(node, "w"); isWorker {
		return subnet + "8" + number
	}
	return subnet + "7" + strings.TrimPrefix(node, "cp")
}

// newRackedRig has blank machines in a staging network, which are installed in two stages.
func newRackedRig(t *testing.T, talos string) *rig {
	t.Helper()
	w := startWorld(t, shape{controlPlanes: 3, workers: 1, wired: func(subnet string) lab.Machines {
		machines := lab.Machines{Networks: rack(subnet).Networks, Defaults: quickMachine(talos), Machines: map[string]lab.Hardware{}}
		for _, node := range []string{"cp1", "cp2", "cp3", "w1"} {
			machines.Machines[node] = lab.Hardware{Links: trunk(stagingLease(subnet, node))}
		}
		return machines
	}})
	r := rigOf(w, talos)
	for _, file := range r.stations {
		testenv.WriteFiles(t, filepath.Dir(file), map[string]string{rackPatch: w.rackNetwork()})
	}
	return r
}

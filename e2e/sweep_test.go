package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/plan"
)

// fault is a fate at a point.
type fault struct {
	point
	fate
}

func (f fault) String() string { return fmt.Sprintf("%s at %s", f.fate, f.point) }

func (f fault) kind() string {
	if f.write == "" {
		return "crash at a boundary"
	}
	return string(f.fate) + " at a write"
}

// faultsAt returns all that can go wrong at a point. A crash ahead of a step's later
// write would leave what one after the write before it does.
func faultsAt(at point) []fault {
	switch {
	case at.write == "":
		return []fault{{at, crash}}
	case at.first:
		return []fault{{at, crashAhead}, {at, crash}, {at, loseReply}}
	}
	return []fault{{at, crash}, {at, loseReply}}
}

// tally counts by kind.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
	// steps holds those that a run was crashed ahead of.
	steps sync.Map
}

func (t *tally) add(kind string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[kind]++
}

func (t *tally) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := ""
	for _, kind := range slices.Sorted(maps.Keys(t.counts)) {
		text += fmt.Sprintf("\n%6d  %s", t.counts[kind], kind)
	}
	return text
}

// trial is one operation, run again and again until it is done.
type trial struct {
	// wants says whether a fault is to happen. None happens twice.
	wants func(fault) bool
	// moves has each run come from the other workstation than the one that crashed.
	moves bool
	// single is for one fault of many, which need not each have the plan.
	single bool

	planned *plan.Plan
	mu      sync.Mutex
	// met holds every fault that could have happened, and dealt those that did.
	met, dealt []fault
}

// finish carries a trial out on a fresh operation, and checks the outcome.
func (r *rig) finish(s scenario, role string, t *trial) {
	r.Helper()
	op, check := r.begin(s, role)
	if t.planned = (&plan.Plan{}); !t.single {
		r.must(json.Unmarshal([]byte(r.talward(0, append(slices.Clone(op.args), "--dry-run", "-o", "json")...).stdout), t.planned))
	}
	// The leader is another node each time.
	alias := func(node string) string {
		if role == leader && node == op.nodes[0] {
			return leader
		}
		return node
	}
	for _, n := range t.planned.Nodes {
		n.Name = alias(n.Name)
	}
	var swap sync.Once
	judge := func(at point) fate {
		node := at.node
		at.node = alias(node)
		outcome := t.deal(at)
		if outcome == goOn && at.step == string(plan.StepAwaitMachine) {
			swap.Do(func() { r.do(r.swap(), node) })
		}
		return outcome
	}

	var log strings.Builder
	passed := false
	defer func() {
		if !passed || r.Failed() {
			r.Logf("%s on %s, with %v:\n%s", s.name, role, t.dealt, lastLines(log.String(), 150))
		}
	}()
	args, station, closed := op.args, 0, map[string]bool{}
	for {
		p := r.launch(station, judge, args...)
		fmt.Fprintf(&log, "$ talward %s, on workstation %d\n%s%s", strings.Join(args, " "), station+1, p.stdout, p.stderr)
		if !p.crashed {
			// Neither a lost reply nor what a crash has left may stop a run.
			r.equal("the exit code", p.code, 0)
			break
		}
		fmt.Fprintf(&log, "(%s)\n", t.dealt[len(t.dealt)-1])
		for _, node := range op.nodes {
			closed[node] = closed[node] || p.passedStep(node, string(plan.StepClose))
		}
		if !slices.Contains(slices.Collect(maps.Values(closed)), false) && len(r.localJournal(station)) == 0 && op.args[0] != "remove" {
			// The operation is over, and the same command would be a new one. This one takes the lock away.
			// After a removal it would install the node again.
			args = []string{"apply", "--timeout", "3m"}
		}
		if s.restores {
			station, args = 1-station, r.afterCrashInRestore(1-station, op.args, args)
		} else if t.moves {
			station = 1 - station
			r.expireLease()
		}
	}
	if op.then != nil {
		op.then()
	}
	if t.moves || s.restores {
		// What the other workstation had not sent when it crashed must do no harm.
		p := r.launch(1-station, unharmed, "apply", "--timeout", "3m")
		fmt.Fprintf(&log, "$ talward apply, on workstation %d\n%s%s", 2-station, p.stdout, p.stderr)
		r.equal("the exit code", p.code, 0)
		r.equal("whether a node is left out", strings.Contains(p.String(), "is left out"), false)
	}
	check(t.blindReboots())
	passed = true
}

// afterCrashInRestore checks that the other workstation would start no empty cluster, and returns its command.
// With no journal to tell it that a silent machine is only rebooting, it would refuse until that is back.
func (r *rig) afterCrashInRestore(station int, restore, next []string) []string {
	r.Helper()
	r.must(r.lab.Settle(r.Context()))
	if r.lab.Ledger().Bootstraps > r.restores {
		r.expireLease()
	}
	planned := r.run(r.Context(), "plan", "-o", "json", "-f", r.stations[station])
	if planned.code != cli.ExitRefused && strings.Contains(planned.stdout, `"bootstrap"`) {
		r.Fatalf("apply would bootstrap:\n%s", planned)
	} else if strings.Contains(planned.stdout, string(finding.RestoreOpen)) {
		return restore
	}
	return next
}

// blindReboots counts the crashes between the journal's word of an installer and the call
// for it. A second installer could delete the running Talos, so only a reboot can show
// that there was none.
func (t *trial) blindReboots() (count int) {
	for _, f := range t.dealt {
		if f.step == string(plan.StepUpgrade) && f.nth == 1 && (f.fate == crashAhead || f.fate == crash && f.write != "Upgrade") {
			count++
		}
	}
	return count
}

func (t *trial) deal(at point) fate {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, f := range faultsAt(at) {
		if !slices.Contains(t.met, f) {
			t.met = append(t.met, f)
		}
	}
	for _, f := range faultsAt(at) {
		if t.wants(f) && !slices.Contains(t.dealt, f) {
			t.dealt = append(t.dealt, f)
			return f.fate
		}
	}
	return goOn
}

// expireLease spares each crash the 30 seconds that TestTheLockAndTheJournalSpanWorkstations waits.
// The crashed run may just have rebooted the etcd member that the API server talks to.
func (r *rig) expireLease() {
	r.Helper()
	leases := r.kubernetes.CoordinationV1().Leases(journal.Namespace)
	r.eventually("the Lease to be moved into the past", func() bool {
		lease, err := leases.Get(r.Context(), journal.LeaseName, metav1.GetOptions{})
		if err == nil {
			lease.Spec.RenewTime.Time = lease.Spec.RenewTime.Add(-journal.LeaseDuration)
			_, err = leases.Update(r.Context(), lease, metav1.UpdateOptions{})
		}
		return err == nil || apierrors.IsNotFound(err)
	})
}

func lastLines(text string, count int) string {
	lines := strings.SplitAfter(text, "\n")
	return strings.Join(lines[max(len(lines)-count, 0):], "")
}

// covers fails unless the faults have a crash ahead of each step of the plan, as often as the plan has it.
// The nodes of a restore take a step side by side, so a crash ahead of one's may come after another's.
func (r *rig) covers(planned *plan.Plan, faults []fault) {
	r.Helper()
	for _, n := range planned.Nodes {
		left := slices.Clone(n.Steps)
		for _, f := range faults {
			if i := slices.Index(left, plan.Step(f.step)); i >= 0 && (f.node == n.Name || planned.Restore != nil) && f.write == "" {
				left = slices.Delete(left, i, i+1)
			}
		}
		if len(left) > 0 {
			r.Fatalf("no run was crashed ahead of %v on %s", left, n.Name)
		}
	}
	for _, phase := range planned.Then {
		if !strings.HasPrefix(phase.What, "Talos,") && !slices.ContainsFunc(faults, func(f fault) bool { return f.phase == phase.What }) {
			r.Fatalf("no run was crashed in the phase %s", phase.What)
		}
	}
}

// chainSteps takes one operation through a crash at each boundary, and loses the reply to each write on the way.
func (r *rig) chainSteps(s scenario, role string, counts *tally) {
	r.Helper()
	t := &trial{wants: func(f fault) bool { return f.write == "" || f.fate == loseReply }}
	r.finish(s, role, t)
	r.covers(t.planned, t.dealt)
	r.account(s, role, t, counts)
}

// chainWrites takes one through a crash at each write, and changes workstations each time.
func (r *rig) chainWrites(s scenario, role string, counts *tally) {
	r.Helper()
	t := &trial{wants: func(f fault) bool { return f.write != "" && f.fate != loseReply }, moves: !s.blank}
	r.finish(s, role, t)
	r.account(s, role, t, counts)
}

// account makes sure that a chain has met the writes to each API that there is.
func (r *rig) account(s scenario, role string, t *trial, counts *tally) {
	r.Helper()
	toTalos := slices.ContainsFunc(t.dealt, func(f fault) bool { return f.write != "" && !strings.Contains(f.write, " ") })
	toKubernetes := slices.ContainsFunc(t.dealt, func(f fault) bool { return f.write == "PATCH configmaps" })
	if !toTalos || toKubernetes == s.withoutCluster {
		r.Fatalf("%s has had only these faults: %v", s.name, t.dealt)
	}
	t.count(counts)
	r.Logf("%s %s: %d faults", s.name, role, len(t.dealt))
}

func (t *trial) count(counts *tally) {
	for _, f := range t.dealt {
		if counts.add(f.kind()); f.write == "" {
			counts.steps.Store(f.step, true)
		}
	}
}

// A crash at a write skips the boundary after it, so the two chains need an operation each.
// Writes are the same on both kinds of node, except for a control plane's extra ones.
//
// It is the longest test. Not being parallel itself, it goes first, while other packages still build.
func TestEveryOperationSurvivesACrashAnywhere(t *testing.T) {
	t.Run("v1.12", func(t *testing.T) {
		t.Parallel()
		r, counts := newRig(t, "v1.12.6", 1), &tally{}
		r.chainSteps(firstInstall, "", counts)
		r.chainSteps(rebootBoth, leader, counts)
		for _, s := range []scenario{triedChange, repair, replace, upgradeTalos} {
			r.chainSteps(s, leader, counts)
			r.chainSteps(s, firstWorker, counts)
		}
		r.chainWrites(upgradeTalos, firstWorker, counts)
		t.Log(counts)
	})
	t.Run("v1.13", func(t *testing.T) {
		t.Parallel()
		r, counts := newRig(t, "v1.13.9", 1), &tally{}
		r.chainWrites(firstInstall, "", counts)
		r.chainSteps(upgradeTalos, leader, counts)
		r.chainWrites(repair, leader, counts)
		for _, s := range []scenario{stagedChange, replace, upgradeTalos} {
			r.chainWrites(s, firstWorker, counts)
		}
		t.Log(counts)
	})
	t.Run("with Ceph and hooks", func(t *testing.T) {
		t.Parallel()
		newCephRig(t, "v1.13.9").chainSteps(replace, leader, &tally{})
	})
}

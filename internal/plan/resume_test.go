package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/plan"
)

func (s *scene) planFor(command func(plan.Input) *plan.Plan, names ...string) *plan.Plan {
	s.listMembers()
	s.Nodes, s.Named, s.Facts.Claims.Node = []*spec.Node{}, names, names[0]
	for _, name := range names {
		s.Nodes = append(s.Nodes, s.Desired.Node(name).Node)
	}
	return command(s.Input)
}

func TestAnotherCommandLeavesAnInterruptedApplyItsLastSteps(t *testing.T) {
	desired := renderRepairFile(t)
	for name, test := range map[string]struct {
		command func(plan.Input) *plan.Plan
		nodes   []string
	}{
		"reboot": {plan.Reboot, []string{"cp1"}}, "a series of reboots": {plan.Reboot, []string{"cp1", "w1"}},
		"repair": {plan.Repair, []string{"cp1"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(desired)
			s.Journal["cp1"] = journal.Entry{
				Node: "cp1", Operation: journal.Apply, UUID: "cp1", BootID: "boot", Touched: true,
				Programs: true, Manifests: true, Untaint: []string{"old:NoSchedule"},
			}
			p := s.planFor(test.command, test.nodes...)
			n := p.Node("cp1")
			if n.Settles || p.Blocked() || !strings.Contains(fmt.Sprint(p.Findings), "stays open") {
				t.Fatalf("settles: %v\n%v", n.Settles, p.Findings)
			}
			// This is what the step close leaves.
			if n.Entry.DoneIn = p.Series; p.Series == "" {
				n.Entry = n.Entry.Rest()
			}
			s.Journal["cp1"] = n.Entry
			const want = "[open verify-kubernetes await-healthy labels-and-taints uncordon sync-manifests close]"
			if n = s.planFor(plan.Apply, "cp1").Node("cp1"); fmt.Sprint(n.Steps) != want || !n.Settles {
				t.Errorf("apply then has %v", n.Steps)
			}
		})
	}
}

func TestAnInstallerIsGatedAndRunAgainOnlyIfItMayNotHaveRun(t *testing.T) {
	bundle, err := secrets.Generate(12)
	if err != nil {
		t.Fatal(err)
	}
	s := newScene(renderFile(t, bundle, strings.Replace(repairFile, "version: v1.12.6", "version: v1.13.9", 1)))
	s.machine("cp1").TalosVersion.Minor = 13
	if steps := fmt.Sprint(s.planFor(plan.Apply, "cp1").Node("cp1").Steps); !strings.Contains(steps, "upgrade disruption-gate reboot") {
		t.Errorf("got %s", steps)
	}
	// The node has rebooted since, and runs the old Talos.
	for heard, want := range map[bool]plan.Action{true: plan.ActionFinish, false: plan.ActionUpgrade} {
		s.Journal["cp1"] = journal.Entry{
			Node: "cp1", Operation: journal.Upgrade, UUID: "cp1", BootID: "earlier", Touched: true, Disrupts: true,
			Upgrade: &journal.Installation{Image: s.Desired.Node("cp1").Installer.Reference, BootID: "earlier", Installed: heard},
		}
		if got := s.planFor(plan.Apply, "cp1").Node("cp1").Action; got != want {
			t.Errorf("with installed: %v, the action is %s", heard, got)
		}
	}
}

func TestNodesThatAreOutCountAgainstMaxUnavailable(t *testing.T) {
	bundle, err := secrets.Generate(12)
	if err != nil {
		t.Fatal(err)
	}
	desired := renderFile(t, bundle, strings.Replace(repairFile, "nodes: {w1: {",
		"maxUnavailable: 2\n    nodes: {w2: {address: 192.0.2.22}, w3: {address: 192.0.2.23}, w1: {", 1))
	down, cordoned, ours := facts.Node{}, facts.Node{Ready: true, Cordoned: true}, facts.Node{Ready: true, Cordoned: true, OurCordon: true}
	with := func(w2, w3 facts.Node) *scene {
		s := newScene(desired)
		s.Facts.Kubernetes.Nodes["w2"], s.Facts.Kubernetes.Nodes["w3"] = w2, w3
		return s
	}
	for name, test := range map[string]struct {
		scene   *scene
		command func(plan.Input) *plan.Plan
		nodes   string
		want    string
	}{
		"one to spare":               {with(down, facts.Node{LacksCNI: true}), plan.Reboot, "w1", "warning[pool-degraded]"},
		"none to spare":              {with(down, cordoned), plan.Reboot, "w1", "error[pool-degraded]"},
		"a cordon outlives a reboot": {with(down, cordoned), plan.Reboot, "w1 w3", "error[pool-degraded]"},
		"the plan brings both back":  {with(down, ours), plan.Reboot, "w1 w2 w3", ""},
		"a node that is out itself":  {with(down, cordoned), plan.Reboot, "w2", ""},
		"a repair":                   {with(down, cordoned), plan.Repair, "w1", "warning[pool-degraded]"},
	} {
		t.Run(name, func(t *testing.T) {
			p := test.scene.planFor(test.command, strings.Fields(test.nodes)...)
			got := slices.DeleteFunc(summary(p, p.Nodes[0].Name), func(word string) bool {
				return !strings.Contains(word, string(finding.PoolDegraded))
			})
			if strings.Join(got, " ") != test.want {
				t.Errorf("got %v\n%v", got, p.Findings)
			}
			if len(p.Nodes) > 1 && p.Batches[0].Nodes[0] == "w1" {
				t.Errorf("a node in service goes first: %v", p.Batches)
			}
		})
	}

	// During the run, a node that has failed since counts, and so does one that is about to be cordoned.
	s := newScene(desired)
	n := s.planFor(plan.Reboot, "w1", "w2").Node("w1")
	s.Facts.Kubernetes.Nodes["w3"] = down
	alone, beside := n.PoolGate(s.Facts.Kubernetes, nil), n.PoolGate(s.Facts.Kubernetes, []string{"w2"})
	if len(alone) > 0 || !beside.HasErrors() {
		t.Errorf("alone: %v\nbeside w2: %v", alone, beside)
	}
}

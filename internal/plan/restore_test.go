package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/plan"
)

func TestARestoreMeetsEachStateOfTheControlPlanes(t *testing.T) {
	desired := renderRepairFile(t)
	stale := func(s *scene, name string) { s.machine(name).Traces.EtcdData = facts.Yes }
	open := func(s *scene, name string, entry journal.Entry) {
		entry.Node, entry.Operation, entry.Touched, entry.UUID = name, journal.Restore, true, s.machine(name).Identity.UUID
		entry.Backup = &journal.Backup{Digest: "file"}
		s.Journal[name] = entry
	}
	for _, c := range []struct {
		name  string
		spoil func(*scene)
		want  string
	}{
		{"empty", func(*scene) {}, "cp1 recovers"},
		{"blank", func(s *scene) { s.blank("cp1", "new") }, "cp1 installs, cp1 recovers"},
		{"stale", func(s *scene) { stale(s, "cp2") }, "cp1 recovers, cp2 wipes [EPHEMERAL], local-data"},
		{"unreadable", func(s *scene) { s.machine("cp2").Traces.EtcdData = facts.Unknown }, "cp1 recovers, cp2 wipes [EPHEMERAL], local-data"},
		{"a partition of etcd's own", func(s *scene) {
			stale(s, "cp2")
			s.machine("cp2").Volumes["ETCD"] = partition("etcd")
		}, "cp1 recovers, cp2 wipes [ETCD], local-data"},
		{"a majority survives", func(s *scene) {
			stale(s, "cp2")
			stale(s, "cp3")
			s.Named, s.Accepted = []string{"cp2", "cp3"}, finding.Accepted{{Code: finding.LocalData}}
		}, "cp1 recovers, cp2 wipes [EPHEMERAL], cp3 wipes [EPHEMERAL], restore-unproven"},
		{"an empty snapshot", func(s *scene) { s.Backup.Keys = 0 }, "cp1 recovers, snapshot-damaged"},
		{"a snapshot of a newer etcd", func(s *scene) { s.Backup.Storage = 7 }, "cp1 recovers, upgrade-path"},
		{"one is off", func(s *scene) { s.powerOff("cp1") }, "cp2 recovers, restore-unproven"},
		{"a worker is off", func(s *scene) { s.powerOff("w1") }, "cp1 recovers"},
		{"wiped and still booting", func(s *scene) {
			s.machine("cp2").Traces.EtcdData = facts.Unknown
			open(s, "cp2", journal.Entry{ResetSent: true, Wipe: map[string]string{"EPHEMERAL": "older"}})
		}, "cp1 recovers"},
		{"the call went to another", func(s *scene) { open(s, "cp3", journal.Entry{Bootstrap: true}) }, "cp3 recovers"},
		{"the call went to one that does not answer", func(s *scene) {
			open(s, "cp1", journal.Entry{Bootstrap: true})
			s.powerOff("cp1")
			s.Accepted = finding.Accepted{{Code: finding.RestoreUnproven}}
		}, "cp2 recovers, restore-open"},
		{"only the others say so", func(s *scene) {
			open(s, "cp2", journal.Entry{})
			s.Journal["cp2"].Backup.Recovers = "cp1"
			s.powerOff("cp1")
			s.Accepted = finding.Accepted{{Code: finding.RestoreUnproven}}
		}, "cp2 recovers, restore-open"},
		{"marked, unreadable and not yet wiped", func(s *scene) {
			s.machine("cp2").Traces.EtcdData = facts.Unknown
			open(s, "cp2", journal.Entry{Wipe: map[string]string{"EPHEMERAL": "older"}})
		}, "cp1 recovers, cp2 wipes [EPHEMERAL], local-data"},
		{"the call went to another, with another file", func(s *scene) {
			s.Backup.Digest = "other"
			open(s, "cp3", journal.Entry{Bootstrap: true})
		}, "cp3 recovers"},
		{"recovered, and the others have joined", func(s *scene) {
			s.Facts.Kubernetes.Reachable = true
			for _, name := range []string{"cp1", "cp2", "cp3"} {
				stale(s, name)
				open(s, name, journal.Entry{Bootstrap: name == "cp2"})
			}
		}, "cp2 recovers"},
		{"recovered from another file", func(s *scene) {
			s.Facts.Kubernetes.Reachable, s.Backup.Digest = true, "other"
			stale(s, "cp1")
			open(s, "cp1", journal.Entry{Bootstrap: true})
		}, "etcd-alive"},
	} {
		s := newScene(desired)
		s.Facts.Kubernetes, s.Backup = facts.Kubernetes{}, &facts.Backup{Digest: "file", Keys: 1, CA: string(desired.Secrets.Certs.K8s.Crt)}
		for i := range s.Facts.Machines {
			s.Facts.Machines[i].Etcd, s.Facts.Machines[i].Traces.EtcdData = facts.Etcd{}, facts.No
		}
		c.spoil(s)
		p := plan.Restore(s.Input)
		got := restoreDeeds(p)
		checkRestorePhases(t, c.name, p)
		for _, n := range p.Nodes {
			joins := slices.Contains(n.Steps, plan.StepAwaitHealthy) && !slices.Contains(n.Steps, plan.StepRecover)
			if joins != slices.Contains(n.Steps, plan.StepRejoin) {
				t.Errorf("%s: %s has the steps %v", c.name, n.Name, n.Steps)
			}
		}
		for _, f := range p.Findings.Errors() {
			got = append(got, string(f.Code))
		}
		if got := strings.Join(slices.Compact(got), ", "); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

// restoreDeeds says what the plan does to each node.
func restoreDeeds(p *plan.Plan) []string {
	var got []string
	for _, n := range p.Nodes {
		for _, step := range n.Steps {
			deeds := map[plan.Step]string{
				plan.StepInstall: "installs", plan.StepWipe: fmt.Sprint("wipes ", n.Wipes),
				plan.StepRecover: "recovers", plan.StepBootstrap: "bootstraps",
			}
			if deed := deeds[step]; deed != "" {
				got = append(got, n.Name+" "+deed)
			}
		}
	}
	return got
}

// checkRestorePhases checks that whatever may refuse comes before a wipe.
func checkRestorePhases(t *testing.T, scenario string, p *plan.Plan) {
	t.Helper()
	unchecked, wiped := false, false
	for _, phase := range p.Restore.Phases {
		for _, steps := range phase {
			wiped = wiped || slices.Contains(steps, plan.StepWipe)
		}
		for name, steps := range phase {
			if wiped && (slices.Contains(steps, plan.StepVerifyBoot) || slices.Contains(steps, plan.StepMark)) {
				t.Errorf("%s: %s may refuse after a wipe, in %v", scenario, name, steps)
			}
			if unchecked && slices.Contains(steps, plan.StepWipe) {
				t.Errorf("%s: %s is wiped on a gate from before the saving", scenario, name)
			}
			unchecked = slices.Contains(steps, plan.StepSaveMember) || unchecked && !slices.Contains(steps, plan.StepRestoreGate)
		}
	}
}

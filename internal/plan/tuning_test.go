package plan_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/tuning"
	"github.com/talward/talward/internal/plan"
	"github.com/talward/talward/internal/project/render"
)

// tuningScene is a cluster whose workers go from some lines in their pool to others.
func tuningScene(t *testing.T, bundle *secrets.Bundle, talos, from, to string) *scene {
	t.Helper()
	renderWith := func(lines string) *render.Desired {
		text := strings.NewReplacer("v1.12.6, contract: v1.12", talos+".0, contract: "+talos,
			"  workers:\n", "  workers:\n    "+strings.ReplaceAll(lines, "; ", "\n    ")+"\n").
			Replace(repairFile)
		return renderFile(t, bundle, text)
	}
	s := changingScene(renderWith(from), renderWith(to))
	s.Nodes, _ = s.Desired.Cluster.Select([]string{"w1"}, nil)
	s.machine("w1").Tuning = facts.Tuning{Read: true, Requested: map[uint64]uint64{}, Host: facts.Topology{
		NUMANodes: map[int]facts.NUMANode{0: {CPUs: "0-7", Memory: 64 << 30}},
		Pages:     map[facts.PagePool]facts.Pages{{Size: 2 << 20}: {}},
	}}
	return s
}

func TestTheStepsOfATuningChange(t *testing.T) {
	bundle := quickBundle(t)
	const (
		two, four = `tuning: {reservedCPUs: "0-1"}`, `tuning: {reservedCPUs: "0-3"}`
		pages     = "tuning: {hugePages: [{size: 2Mi, count: 512}]}"
		detour    = "drain drop-cpu-checkpoint apply verify-cpus"
		counted   = "await-hugepages advertise-hugepages"
		pinned    = "patches: [{machine: {kubelet: {extraConfig: {memoryManagerPolicy: Static, " +
			"reservedMemory: [{numaNode: 0, limits: {memory: 484Mi}}]}}}}]"
	)
	having := func(pages facts.Pages) func(*scene) {
		return func(s *scene) { s.machine("w1").Tuning.Host.Pages[facts.PagePool{Size: 2 << 20}] = pages }
	}
	shown := []plan.Step{
		plan.StepDrain, plan.StepDropCheckpoint, plan.StepTry, plan.StepApply, plan.StepStage, plan.StepReboot,
		plan.StepVerifyCPUs, plan.StepAwaitPages, plan.StepAdvertisePages,
	}
	for name, c := range map[string]struct {
		talos, from, to, want string
		spoil                 func(*scene)
	}{
		"the same":                  {from: two, to: two},
		"reserved":                  {to: two, want: "drain apply verify-cpus"},
		"reserved no more":          {from: two, want: "drain apply verify-cpus"},
		"another set":               {from: two, to: four, want: detour},
		"another set, in documents": {talos: "v1.14", from: two, to: four, want: detour},
		"another set, after a flag": {
			from: `patches: [{machine: {kubelet: {extraArgs: {cpu-manager-policy: static, reserved-cpus: "0"}}}}]`, to: two, want: detour,
		},
		"a strict reservation": {
			from: two, to: two + `; patches: [{machine: {kubelet: {extraConfig: {cpuManagerPolicyOptions: {strict-cpu-reservation: "true"}}}}}]`,
			want: detour,
		},
		"another set, and a network": {
			from: two,
			to:   four + "; patches: [{machine: {network: {interfaces: [{interface: dummy0, dummy: true, addresses: [198.51.100.1/32]}]}}}]",
			want: "failed",
		},
		"pages":               {to: pages, want: "apply " + counted},
		"pages, in documents": {talos: "v1.14", to: pages, want: "apply " + counted},
		"pages, after the sysctl": {
			from: `patches: [{machine: {sysctls: {vm.nr_hugepages: "512"}}}]`, to: pages, want: "drain stage reboot " + counted,
		},
		"pages under pinned memory": {from: pinned, to: pages + "; " + pinned, want: "huge-pages"},
		"pages of a size not read": {
			to: `patches: [{machine: {sysfs: {devices.system.node.node0.hugepages.hugepages-32768kB.nr_hugepages: "8"}}}]`, want: "apply",
		},
		"pages that cannot be read": {to: pages, want: "apply", spoil: func(s *scene) {
			s.machine("w1").Tuning.Problem, s.Accepted = "the kernel shows no NUMA nodes", finding.Accepted{{Code: finding.TopologyUnread}}
		}},
		"fewer pages than the kernel made": {to: pages, want: "huge-pages", spoil: having(facts.Pages{Total: 1024, Free: 1024})},
		"as many as the kernel made":       {to: pages, want: "apply " + counted, spoil: having(facts.Pages{Total: 512, Free: 512})},
		"fewer pages than the file had": {from: "tuning: {hugePages: [{size: 2Mi, count: 1024}]}", to: pages, want: "apply " + counted,
			spoil: having(facts.Pages{Total: 1024, Free: 1024, Sized: true, Written: 1024})},
		"fewer pages than the sysctl made": {from: `patches: [{machine: {sysctls: {vm.nr_hugepages: "1024"}}}]`,
			to: pages, want: "drain stage reboot " + counted,
			spoil: having(facts.Pages{Total: 1024, Free: 1024})},
		"back to the kernel's pages, which are in use": {from: pages, want: "apply " + counted,
			spoil: having(facts.Pages{Total: 512, Free: 256, Sized: true, Written: 512, Before: 256})},
		"pages dropped that are in use": {
			from: pages, want: "hugepages-in-use", spoil: having(facts.Pages{Total: 512, Free: 256, Sized: true, Written: 512}),
		},
		"pages dropped, and the profiles unread": {from: pages, want: "profile-undone", spoil: func(s *scene) {
			s.Facts.Profiles.Problem = "timeout"
		}},
		"pages added, and the profiles unread": {to: pages, want: "apply " + counted, spoil: func(s *scene) {
			s.Facts.Profiles.Problem = "timeout"
		}},
		"pages that a profile finds uncounted": {want: counted, spoil: func(s *scene) {
			set := spec.Block{Source: finding.Source{Line: 1}}
			s.Desired.Live = true
			s.Desired.Node("w1").Tuning.HugePages = []spec.HugePages{
				{Size: spec.Text{Block: set, Value: "2Mi"}, Count: spec.Int{Block: set, Value: 8}},
			}
			s.machine("w1").Tuning.Host.Pages[facts.PagePool{Size: 2 << 20}] = facts.Pages{Total: 512}
		}},
		"another set, interrupted while the kubelet restarts": {from: `tuning: {reservedCPUs: "0-1", cpuManagerPolicy: none}`,
			to: four, want: detour, spoil: func(s *scene) {
				s.machine("w1").Tuning.Kubelet = nil
				s.Journal["w1"] = journal.Entry{Node: "w1", UUID: "w1", Operation: journal.Apply, Touched: true}
			}},
		"pages dropped, interrupted": {want: counted, spoil: func(s *scene) {
			node := s.Facts.Kubernetes.Nodes["w1"]
			node.HugePages = map[uint64]uint64{2 << 20: 1 << 30}
			s.Facts.Kubernetes.Nodes["w1"] = node
			s.Journal["w1"] = journal.Entry{Node: "w1", UUID: "w1", Operation: journal.Apply, Touched: true}
		}},
	} {
		if c.talos == "" {
			c.talos = "v1.12"
		}
		s := tuningScene(t, bundle, c.talos, c.from, c.to)
		if c.spoil != nil {
			c.spoil(s)
		}
		p := plan.Apply(s.Input)
		n := p.Node("w1")
		var got []string
		for _, f := range p.Findings.Errors() {
			got = append(got, string(f.Code))
		}
		for _, step := range n.Steps {
			if !p.Blocked() && slices.Contains(shown, step) {
				got = append(got, string(step))
			}
		}
		if got := strings.Join(got, " "); got != c.want {
			t.Errorf("%s: got %q, want %q: %v", name, got, c.want, p.Findings)
		}
		if n.Detour != nil {
			if config, err := machineconfig.Parse(n.Detour); err != nil || tuning.CPUs(config).Policy != "none" {
				t.Errorf("%s: the kubelet would not run the policy none on the way (%v)", name, err)
			}
		}
	}
}

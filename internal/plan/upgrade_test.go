package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/plan"
	"github.com/talward/talward/internal/project/render"
)

// upgradeScene is a cluster that runs one pair of versions, with a file that names another.
// A pair is "TALOS KUBERNETES", and then any more lines for the workers' pool.
func upgradeScene(t *testing.T, bundle *secrets.Bundle, from, to string) *scene {
	t.Helper()
	renderAt := func(pair string) *render.Desired {
		words := append(strings.SplitN(pair, " ", 3), "")
		text := strings.NewReplacer("v1.12.6", words[0], "v1.34.3", words[1], "  workers:\n", "  workers:\n    "+words[2]+"\n").
			Replace(repairFile)
		return renderFile(t, bundle, text)
	}
	return changingScene(renderAt(from), renderAt(to))
}

// changingScene is a cluster that runs one file, and is planned for another.
func changingScene(running, wanted *render.Desired) *scene {
	s := newScene(running)
	for _, node := range running.Nodes {
		run(s.machine(node.Name), node)
	}
	s.Desired, s.Nodes = wanted, wanted.Cluster.Nodes
	s.listMembers()
	return s
}

func run(m *facts.Machine, node *render.Node) {
	m.TalosVersion, m.Schematic, m.Extensions = node.TalosVersion, node.Installer.Schematic, spec.Values(node.Image.Extensions)
}

// course carries out plan after plan, and returns their phases or the code that refuses one.
func (s *scene) course(t *testing.T) (phases []string) {
	t.Helper()
	for range 10 {
		p := plan.Apply(s.Input)
		if p.Blocked() {
			return append(phases, string(p.Findings.Errors()[0].Code))
		} else if !p.HasWork() {
			return phases
		}
		var nodes []string
		for _, n := range p.Nodes {
			m := s.machine(n.Name)
			if n.Action == plan.ActionInstall {
				m.Access, m.Stage = facts.Configured, facts.StageRunning
			}
			if len(n.Steps) > 0 {
				nodes, m.Active.Bytes = append(nodes, n.Name), n.Desired.Bytes
			}
			for _, talos := range []bool{false, n.Action == plan.ActionUpgrade} {
				if talos {
					run(m, n.Desired)
				}
				findings := n.Desired.Config.Validate(machineconfig.Target{Talos: m.TalosVersion}, s.Desired.Redactor)
				if len(n.Steps) > 0 && findings.HasErrors() {
					t.Errorf("in phase %q, Talos %s on %s gets a config that it refuses: %v", p.Phase, m.TalosVersion, n.Name, findings)
				}
			}
		}
		name, _, _ := strings.Cut(p.Phase, " ")
		phases = append(phases, fmt.Sprintf("%s:%d", name, len(nodes)))
	}
	t.Fatalf("the upgrade never ends: %v", phases)
	return nil
}

func TestTheCourseOfAnUpgrade(t *testing.T) {
	bundle := quickBundle(t)
	const kubernetes = "kube-apiserver:3 kube-controller-manager:3 kube-scheduler:3 kube-proxy:3 kubelet:4"
	const iscsi = "image: {extensions: [siderolabs/iscsi-tools]}"
	only := func(names ...string) func(*scene) {
		return func(s *scene) { s.Nodes, _ = s.Desired.Cluster.Select(names, nil) }
	}
	boots := func(cmdline string, secure bool) func(*scene) {
		return func(s *scene) {
			m := s.machine("w1")
			m.Cmdline, m.BootedWithUKI, m.SecureBoot = cmdline, true, secure
		}
	}
	for name, c := range map[string]struct {
		from, to, want string
		spoil          func(*scene)
	}{
		"Talos":               {from: "v1.12.6 v1.34.3", to: "v1.13.9 v1.34.3", want: "Talos:4"},
		"Kubernetes":          {from: "v1.12.6 v1.34.3", to: "v1.12.6 v1.35.0", want: kubernetes},
		"Talos must go first": {from: "v1.12.6 v1.35.0", to: "v1.13.9 v1.36.0", want: "Talos:4 " + kubernetes},
		"Kubernetes must go first": {
			from: "v1.12.6 v1.30.1", to: "v1.13.9 v1.31.0", want: strings.Replace(kubernetes, "server:3", "server:4", 1) + " Talos:4",
		},
		"a config for the new Talos": {
			from: "v1.13.9 v1.34.3",
			to:   "v1.14.0 v1.34.3 patches: [{apiVersion: v1alpha1, kind: SysctlConfig, params: {a.b: c}}]", want: "Talos:4 :1",
		},
		"a pool that is held back":    {from: "v1.12.6 v1.34.3", to: "v1.13.9 v1.34.3 talos: {version: v1.12.6}", want: "Talos:3"},
		"a new extension":             {from: "v1.12.6 v1.34.3", to: "v1.12.6 v1.34.3 " + iscsi, want: "Talos:1"},
		"a dropped extension":         {from: "v1.12.6 v1.34.3 " + iscsi, to: "v1.12.6 v1.34.3", want: "extension-dropped"},
		"two minors of Kubernetes":    {from: "v1.12.6 v1.33.0", to: "v1.12.6 v1.35.0", want: "kubernetes-upgrade"},
		"Kubernetes back":             {from: "v1.12.6 v1.35.0", to: "v1.12.6 v1.34.3", want: "kubernetes-upgrade"},
		"kubelets before API servers": {from: "v1.12.6 v1.34.3", to: "v1.12.6 v1.35.0", want: "kubernetes-upgrade", spoil: only("cp1", "w1")},
		"a patch release on one node": {from: "v1.12.6 v1.34.3", to: "v1.12.6 v1.34.4", want: ":1", spoil: only("w1")},
		"a Talos beyond the table":    {from: "v1.13.9 v1.35.0", to: "v1.16.0 v1.35.0", want: "Talos:4"},
		"no downgrade unasked":        {from: "v1.13.9 v1.34.3", to: "v1.12.6 v1.34.3", want: ":4"},
		"a downgrade": {from: "v1.13.9 v1.34.3", to: "v1.12.6 v1.34.3", want: "Talos:4", spoil: func(s *scene) {
			s.Accepted = finding.Accepted{{Code: finding.TalosDowngrade}}
		}},
		"a blank machine alone": {from: "v1.12.6 v1.34.3", to: "v1.12.6 v1.35.0", want: ":1 kubernetes-upgrade", spoil: func(s *scene) {
			s.blank("w1", "w1")
			only("w1")(s)
		}},
		"a blank machine that cannot take the old Kubernetes": {
			from: "v1.12.6 v1.30.1", to: "v1.13.9 v1.31.0", want: "upgrade-path", spoil: func(s *scene) { s.blank("w1", "w1") },
		},
		"a refusal that waits for the new Talos": {from: "v1.13.9 v1.34.3", want: "identity-change",
			to: "v1.14.0 v1.34.3 patches: [{apiVersion: v1alpha1, kind: SysctlConfig, params: {a.b: c}}, " +
				"{cluster: {controlPlane: {endpoint: 'https://192.0.2.9:6443'}}}]"},
		"a cloud node and a metal image": {
			from: "v1.12.6 v1.34.3", to: "v1.13.9 v1.34.3", want: "image-misfit", spoil: boots("talos.platform=aws", false),
		},
		"a cloud node and its image": {
			from: "v1.12.6 v1.34.3", to: "v1.13.9 v1.34.3 image: {platform: aws}", want: "Talos:4", spoil: boots("talos.platform=aws", false),
		},
		"a cloud node that stays": {from: "v1.12.6 v1.34.3", to: "v1.12.6 v1.34.3", want: "", spoil: boots("talos.platform=aws", false)},
		"Secure Boot and a plain image": {
			from: "v1.12.6 v1.34.3", to: "v1.13.9 v1.34.3", want: "image-misfit", spoil: boots("talos.platform=metal", true),
		},
		"a dropped overlay": {from: "v1.12.6 v1.34.3", to: "v1.12.6 v1.34.3", want: "image-misfit", spoil: func(s *scene) {
			boots("talos.platform=metal", false)(s)
			s.machine("w1").Schematic, s.machine("w1").SchematicText = "other", "overlay: {name: rpi_generic, image: siderolabs/sbc-raspberrypi}"
		}},
		"an argument that Talos rewrites": {from: "v1.12.6 v1.34.3 image: {kernelArgs: [a=]}", to: "v1.12.6 v1.34.3 image: {kernelArgs: [a=]}",
			want: "", spoil: func(s *scene) {
				s.machine("w1").Cmdline = "talos.platform=metal a"
			}},
		"another image after an install": {from: "v1.13.8 v1.34.3", to: "v1.13.9 v1.34.3", want: "upgrade-path", spoil: func(s *scene) {
			s.Journal["w1"] = journal.Entry{
				Node: "w1", UUID: "w1", Operation: journal.Upgrade, Touched: true, Upgrade: &journal.Installation{Image: "other", BootID: "boot"},
			}
		}},
		"a kubelet and unseen API servers": {from: "v1.12.6 v1.34.3", to: "v1.12.6 v1.35.0", want: "kubernetes-upgrade", spoil: func(s *scene) {
			s.powerOff("cp1")
			s.powerOff("cp2")
			s.powerOff("cp3")
			only("w1")(s)
		}},
		"a jump too far": {from: "v1.12.6 v1.34.3", to: "v1.14.0 v1.34.3", want: "upgrade-path", spoil: func(s *scene) {
			s.machine("w1").TalosVersion.Minor = 11
		}},
	} {
		s := upgradeScene(t, bundle, c.from, c.to)
		if c.spoil != nil {
			c.spoil(s)
		}
		if got := strings.Join(s.course(t), " "); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}

	const grub = "patches: [{machine: {install: {grubUseUKICmdline: false, extraKernelArgs: [a=b]}}}]"
	const mirror = "patches: [{apiVersion: v1alpha1, kind: RegistryMirrorConfig, name: ghcr.io, " +
		"endpoints: [{url: 'https://mirror.example.com'}]}]"
	for name, c := range map[string]struct {
		from, to, node, want string
		spoil                func(*scene)
	}{
		"arguments that only the legacy call keeps": {
			from: "v1.13.8 v1.34.3 " + grub, to: "v1.13.9 v1.34.3 " + grub, node: "w1", want: "upgrade-and-reboot",
		},
		"a mirror that the pull needs": {
			from: "v1.13.8 v1.34.3", to: "v1.13.9 v1.34.3 " + mirror, node: "w1", want: "apply pull cordon",
		},
		"a patch release on one control plane": {
			from: "v1.12.6 v1.34.3", to: "v1.12.6 v1.34.4", node: "cp3", want: "sync-manifests", spoil: only("cp3"),
		},
		"a sync that was interrupted": {from: "v1.12.6 v1.34.3", to: "v1.13.9 v1.34.3",
			node: "cp3", want: "sync-manifests", spoil: func(s *scene) {
				s.Journal["cp3"] = journal.Entry{Node: "cp3", UUID: "cp3", Operation: journal.Apply, Touched: true, Manifests: true}
			}},
	} {
		s := upgradeScene(t, bundle, c.from, c.to)
		if c.spoil != nil {
			c.spoil(s)
		}
		if steps := fmt.Sprint(plan.Apply(s.Input).Node(c.node).Steps); !strings.Contains(steps, c.want) {
			t.Errorf("%s: the steps lack %q: %s", name, c.want, steps)
		}
	}

	// The last API server has its config and does not run it yet.
	halfway := upgradeScene(t, bundle, "v1.12.6 v1.34.3", "v1.12.6 v1.35.0")
	for _, n := range plan.Apply(halfway.Input).Nodes {
		halfway.machine(n.Name).Active.Bytes = n.Desired.Bytes
	}
	halfway.Journal["cp3"] = journal.Entry{Node: "cp3", UUID: "cp3", Operation: journal.Apply, Touched: true, Programs: true}
	halfway.machine("cp3").Programs = map[string]facts.Program{machineconfig.APIServer: {Image: "kube-apiserver:v1.34.3", Healthy: true}}
	if p := plan.Apply(halfway.Input); p.Phase != "kube-apiserver v1.35.0" || len(p.Batches) != 1 || p.Blocked() {
		t.Errorf("before the last API server is verified, the phase is %q on %v: %v", p.Phase, p.Batches, p.Findings)
	}

	// A node that fell back while nobody watched is reported, and only then upgraded again.
	s := upgradeScene(t, bundle, "v1.12.6 v1.34.3", "v1.13.9 v1.34.3")
	entry := journal.Entry{
		Node: "w1", UUID: "w1", Operation: journal.Upgrade, Touched: true,
		Upgrade: &journal.Installation{Image: s.Desired.Node("w1").Installer.Reference, BootID: "earlier"},
	}
	for failed, wantsUpgrade := range map[bool]bool{false: false, true: true} {
		entry.Failed = failed
		s.Journal["w1"] = entry
		steps := fmt.Sprint(plan.Apply(s.Input).Node("w1").Steps)
		if strings.Contains(steps, string(plan.StepUpgradeLegacy)) != wantsUpgrade || !strings.Contains(steps, string(plan.StepVerifyUpgrade)) {
			t.Errorf("after a run that failed (%v), the steps are %s", failed, steps)
		}
	}
	s.Journal["w1"] = journal.Entry{Node: "w1", UUID: "w1", Operation: journal.Upgrade, Touched: true, Disrupts: true}
	if plan.Apply(s.Input).Node("w1").Drained {
		t.Error("a node that has its config and no cordon passes for drained")
	}
}

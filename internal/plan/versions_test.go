package plan_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/plan"
	"github.com/talward/talward/internal/project/render"
)

// configure changes a setting in the config that machines run.
func (s *scene) configure(t *testing.T, setting, value string, names ...string) {
	t.Helper()
	for _, name := range names {
		config, err := machineconfig.Parse(s.machine(name).Active.Bytes)
		if err == nil {
			config, err = config.With(map[string]string{setting: value})
		}
		if err == nil {
			s.machine(name).Active.Bytes, err = config.Bytes()
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestNoComponentGoesBackAMinorVersion(t *testing.T) {
	bundle := quickBundle(t)
	const pinned = " patches: [{machine: {kubelet: {image: 'ghcr.io/siderolabs/kubelet:v1.33.5'}}}]"
	server := func(tag string, names ...string) func(*scene) {
		return func(s *scene) {
			s.configure(t, "cluster.apiServer.image", "registry.k8s.io/kube-apiserver:"+tag, names...)
		}
	}
	for name, c := range map[string]struct {
		pool, want string
		spoil      func(*scene)
	}{
		"two API servers of three": {spoil: server("v1.35.0", "cp1", "cp2"), want: "kube-apiserver would go back from v1.35.0 to v1.34.3"},
		"a patch release":          {spoil: server("v1.34.9", "cp1", "cp2")},
		"a kubelet by a patch":     {pool: pinned, want: "take the image out of the patch"},
		"a kubelet that is ahead": {spoil: func(s *scene) {
			s.configure(t, "machine.kubelet.image", "ghcr.io/siderolabs/kubelet:v1.35.0", "w1")
		}},
		"a scheduler, with its API server unseen": {want: "kube-scheduler would go back", spoil: func(s *scene) {
			s.configure(t, "cluster.scheduler.image", "registry.k8s.io/kube-scheduler:v1.35.0", "cp1")
			s.powerOff("cp3")
		}},
		"an API server that only its pod shows": {want: "kube-apiserver would go back", spoil: func(s *scene) {
			server("own", "cp1")(s)
			s.machine("cp1").Programs = map[string]facts.Program{machineconfig.APIServer: {Image: "registry.k8s.io/kube-apiserver:v1.35.0"}}
		}},
	} {
		s := upgradeScene(t, bundle, "v1.12.6 v1.34.3", "v1.12.6 v1.34.3"+c.pool)
		if c.spoil != nil {
			c.spoil(s)
		}
		expectRefusal(t, name, refusals(plan.Apply(s.Input), finding.KubernetesUpgrade), c.want)
	}
}

func TestEtcdMustBeAbleToReadItsData(t *testing.T) {
	bundle := quickBundle(t)
	file := func(pair string) string {
		talos, patch, _ := strings.Cut(pair, " ")
		return strings.NewReplacer("v1.12.6", talos, "    controlPlane: true\n", "    controlPlane: true\n    patches: ["+patch+"]\n").
			Replace(repairFile)
	}
	pin := func(tag string) string { return " {cluster: {etcd: {image: 'registry.k8s.io/etcd:" + tag + "'}}}" }
	const ciphers = "{cluster: {etcd: {extraArgs: {cipher-suites: TLS_AES}}}}"
	const newer = "{apiVersion: v1alpha1, kind: SysctlConfig, params: {a.b: c}}"
	for name, c := range map[string]struct {
		from, to, runs, storage, want string
		blank, unasked                bool
	}{
		"a downgrade":                {from: "v1.14.0", to: "v1.13.9", runs: "3.7.1", storage: "3.7.0", want: "etcd downgrade enable 3.6"},
		"after etcd's own downgrade": {from: "v1.14.0", to: "v1.13.9", runs: "3.7.1", storage: "3.6.0"},
		"with etcd down":             {from: "v1.14.0", to: "v1.13.9", want: "format of 3.7"},
		"with etcd held at 3.7": {
			from: "v1.14.0", to: "v1.13.9" + pin("3.7.1"), runs: "3.7.1", storage: "3.7.0", want: "passes --experimental flags",
		},
		"with an image of no version": {
			from: "v1.14.0", to: "v1.13.9" + pin("own"), runs: "3.7.1", storage: "3.7.0", want: "cannot tell which etcd",
		},
		"within one etcd": {from: "v1.13.9", to: "v1.12.6", runs: "3.6.12", storage: "3.6.0"},
		"an older image": {
			from: "v1.14.0", to: "v1.14.0" + pin("v3.6.12"), runs: "3.7.1", storage: "3.7.0", want: "would start etcd 3.6",
		},
		"an older Talos that joins": {
			from: "v1.14.0", to: "v1.13.9", runs: "3.7.1", storage: "3.7.0", blank: true, unasked: true, want: "that the other control planes have",
		},
		"an upgrade":      {from: "v1.12.6", to: "v1.14.0", runs: "3.6.8", storage: "3.6.0"},
		"two versions up": {from: "v1.13.9" + pin("v3.5.21"), to: "v1.14.0", runs: "3.5.21", want: "one minor version at a time"},
		"a flag in a config that stays": {
			from: "v1.13.9 " + ciphers, to: "v1.14.0 " + newer, runs: "3.6.12", storage: "3.6.0", want: "keeps its present config",
		},
		"a flag on a node that stays": {
			from: "v1.14.0", to: "v1.13.9 " + ciphers, runs: "3.7.1", storage: "3.7.0", unasked: true, want: "refuses cipher-suites",
		},
	} {
		s := changingScene(renderFile(t, bundle, file(c.from)), renderFile(t, bundle, file(c.to)))
		if !c.unasked {
			s.Accepted = finding.Accepted{{Code: finding.TalosDowngrade}}
		}
		for _, plane := range []string{"cp1", "cp2", "cp3"} {
			etcd := &s.machine(plane).Etcd
			etcd.Version, etcd.Storage = version.ParseEtcd(c.runs), version.ParseEtcd(c.storage)
		}
		if c.blank {
			s.blank("cp3", "new")
		}
		p := plan.Apply(s.Input)
		expectRefusal(t, name, refusals(p, finding.UpgradePath)+refusals(p, finding.ControlPlaneBroken), c.want)
		warned := false
		for _, f := range p.Findings {
			warned = warned || strings.Contains(f.Message, "ask for 3.6.11")
		}
		if warned != (c.runs == "3.6.8") {
			t.Errorf("%s: whether it asks for a later 3.6 first is %v", name, warned)
		}
	}
}

func TestNodesThatAreNewerThanTheFileShareOneWarning(t *testing.T) {
	bundle := quickBundle(t)
	for nodes, want := range map[int]string{4: "talward apply --accept talos-downgrade", 1: "talward apply cp1 --accept talos-downgrade"} {
		s := changingScene(renderFile(t, bundle, strings.Replace(repairFile, "v1.12.6", "v1.12.7", 1)), renderFile(t, bundle, repairFile))
		s.Nodes = s.Nodes[:nodes]
		got := slices.DeleteFunc(plan.Apply(s.Input).Findings.Merged(), func(f finding.Finding) bool { return f.Code != finding.UpgradeNeeded })
		if len(got) != 1 || len(got[0].AllNodes()) != nodes || got[0].Fix != "set talos.version: v1.12.7; or to go back: "+want {
			t.Errorf("for %d nodes: %v", nodes, got)
		}
	}
}

func TestNoControlPlaneIsRemovedForOneThatCouldNotJoin(t *testing.T) {
	bundle := quickBundle(t)
	at := func(talos string) *render.Desired {
		return renderFile(t, bundle, strings.Replace(repairFile, "v1.12.6", talos, 1))
	}
	for talos, want := range map[string]string{"v1.13.9": "that the other control planes have", "v1.14.0": ""} {
		s := changingScene(at("v1.14.0"), at(talos))
		for _, plane := range []string{"cp1", "cp2", "cp3"} {
			etcd := &s.machine(plane).Etcd
			etcd.Version, etcd.Storage = version.ParseEtcd("3.7.1"), version.ParseEtcd("3.7.0")
		}
		s.Nodes = s.Nodes[:1]
		expectRefusal(t, talos, refusals(plan.Removal{}.Replace(s.Input), finding.UpgradePath), want)
	}
}

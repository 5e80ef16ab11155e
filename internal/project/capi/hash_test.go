package capi_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/talward/talward/internal/project/manifest"
)

func TestATemplatesNameMovesOnlyForARoll(t *testing.T) {
	const pool = `labels: {a: "1", b: "2", node-restriction.kubernetes.io/team: ml}
    roles: [gpu]
    taints: ["x=1:NoSchedule", "y:NoExecute"]`
	for _, change := range []struct {
		name, old, new     string
		bootstrap, machine bool
	}{
		{name: "a role", old: "[gpu]", new: "[gpu, fast]"},
		{name: "a restricted label", old: "team: ml", new: "team: web"},
		{name: "a Cluster API label", old: "team: ml", new: "team: ml, x.node.cluster.x-k8s.io/a: b"},
		{name: "a Cluster API annotation", old: "roles:", new: "annotations: {node.cluster.x-k8s.io/a: b}\n    roles:"},
		{name: "replicas", old: "min: 0, max: 4", new: "min: 2, max: 2"},
		{name: "maxUnavailable", old: "roles:", new: "maxUnavailable: 20%\n    roles:"},
		{name: "the order of labels", old: `a: "1", b: "2"`, new: `b: 2, a: 1`},
		{name: "the order of taints", old: `"x=1:NoSchedule", "y:NoExecute"`, new: `{key: y, effect: NoExecute}, "x=1:NoSchedule"`},
		{name: "the spelling of a size", old: "memory: 8Gi", new: "memory: 8192Mi"},
		{name: "the management cluster", old: "replicas:", new: "context: other\n      namespace: other\n      replicas:"},
		{name: "talos.version", old: "v1.13.9", new: "v1.13.10"},
		{name: "a patch of the deployment", old: "replicas:",
			new: "patches: {MachineDeployment: {spec: {deletion: {order: Oldest}}}}\n      replicas:"},
		{name: "a label", old: `a: "1"`, new: `a: "3"`, bootstrap: true},
		{name: "a taint", old: "x=1:", new: "x=2:", bootstrap: true},
		{name: "CPUs", old: "cpus: 4", new: "cpus: 6", machine: true},
		{name: "the disk", old: "40Gi", new: "50Gi", machine: true},
	} {
		t.Run(change.name, func(t *testing.T) {
			for system, text := range systems {
				for platform, block := range platforms {
					p := project{system: text, platform: block, pool: pool}
					before, old := p.render(t).Objects, p.text()
					if p.edits = []string{change.old, change.new}; p.text() == old {
						t.Fatal("the edit changes nothing")
					}
					after := p.render(t).Objects
					bootstrap, machine := before[0].GetName() != after[0].GetName(), before[1].GetName() != after[1].GetName()
					if bootstrap != change.bootstrap || machine != change.machine {
						t.Errorf("%s on %s: the bootstrap name moved: %t; the machine template's: %t", system, platform, bootstrap, machine)
					}
				}
			}
		})
	}
}

func TestOnlyThePatchesMeaningCounts(t *testing.T) {
	name := func(system, pool, api string, files map[string]string) string {
		objects := project{system: system, platform: kubeVirt, pool: pool, api: api, files: files}.render(t).Objects
		return objects[0].GetName() + " " + objects[1].GetName()
	}
	inline := name(talos, `patches: [{machine: {env: {A: x, B: "on"}, certSANs: [a]}}]`, "", nil)
	file := name(talos, "patches: [p.yaml]", "", map[string]string{
		"p.yaml": "# Why.\nmachine:\n  certSANs:\n  - 'a'\n  env:\n    B: on\n    A: \"x\" # and why\n",
	})
	if inline != file {
		t.Errorf("the same patch gives %s inline and %s from a file", inline, file)
	}
	if other := name(talos, `patches: [{machine: {env: {A: y, B: "on"}, certSANs: [a]}}]`, "", nil); other == inline {
		t.Error("another patch does not roll the pool")
	}

	plain := name(talos, "", "", nil)
	if got := name(talos, "", "patches: {KubevirtMachineTemplate: {metadata: {labels: {a: b}}}}", nil); got != plain {
		t.Error("a label on a template rolls the pool")
	}
	checkBySSH := "patches: {KubevirtMachineTemplate: {spec: {template: {spec: {virtualMachineBootstrapCheck: {checkStrategy: ssh}}}}}}"
	if got := name(talos, "", checkBySSH, nil); got == plain {
		t.Error("a patch of a template's spec does not roll the pool")
	}
	if name(cloudConfig, "", "", nil) != name(cloudConfig, "", "", map[string]string{"token": "token: zzzzzz.zzzzzzzzzzzzzzzz"}) {
		t.Error("a new token rolls the pool")
	}
}

func TestNoLabelsOrTaintsLeaveNoTrace(t *testing.T) {
	trace := regexp.MustCompile(`(?i)taint|node-?labels|io/labels|\{\}|\[\]|null|""`)
	for system, text := range systems {
		for platform, block := range platforms {
			var all []string
			for _, settings := range []string{"", "labels: {}\n    taints: []\n    roles: []\n    annotations: {}\n    patches: []"} {
				pool := project{system: text, platform: block, pool: settings}.render(t)
				public, _, err := manifest.Streams(pool.Objects)
				must(t, err)
				if text == cloudConfig {
					public = append(public, cloudConfigOf(t, pool)...)
				}
				all = append(all, string(public))
			}
			if found := trace.FindString(all[0]); found != "" || all[0] != all[1] {
				t.Errorf("%s on %s has the trace %q, or differs with empty settings:\n%s", system, platform, found, all[1])
			}
		}
	}
}

// A name that moves here would roll the pools of everyone who upgrades talward.
func TestNamesOutlastReleases(t *testing.T) {
	var got []string
	for _, p := range []project{
		{system: talos, platform: kubeVirt,
			pool: awkward + "\n    patches: [{machine: {files: [{path: /var/a, op: create, permissions: 0o644, content: \"a\\nb\\n\"}]}}]"},
		{system: kubeadm, platform: proxmox, pool: awkward},
		{system: cloudConfig, platform: kubeVirt, pool: awkward},
	} {
		objects := p.render(t).Objects
		got = append(got, objects[0].GetName(), objects[1].GetName())
	}
	const want = "prod-p-d4e1b55cc7 prod-p-3ec4dc4ba6 prod-p-fb5e8ad3ff prod-p-226b61f928 prod-p-870a4ee0d7 prod-p-3ec4dc4ba6"
	if strings.Join(got, " ") != want {
		t.Errorf("the names are %s", strings.Join(got, " "))
	}
}

package metadata

import (
	"fmt"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/spec"
)

// load returns the settings of a node whose pool has the given line, which is line 9.
func load(line string) (spec.Settings, finding.List) {
	cluster, findings := spec.Parse("cluster.yaml", []byte(`apiVersion: talward.dev/v1alpha1
kind: Cluster
name: c
endpoint: https://192.0.2.10:6443
talos: {version: v1.13.9, contract: v1.13}
kubernetes: {version: v1.34.3}
pools:
  workers:
    `+line+`
    nodes: {w1: {address: 192.0.2.21}}
`))
	if cluster == nil {
		return spec.Settings{}, findings
	}
	return cluster.Nodes[0].Settings, nil
}

// verdicts has a letter for each of Own, KubeVirt, Proxmox and Hetzner: refused, warned or taken.
func verdicts(t *testing.T, line string) (letters string) {
	t.Helper()
	for _, supply := range []Supply{Own, KubeVirt, Proxmox, Hetzner} {
		settings, findings := load(line)
		findings.Add(Check(settings, supply)...)
		switch {
		case len(findings) == 0:
			letters += "."
			continue
		case findings.HasErrors():
			letters += "R"
		default:
			letters += "w"
		}
		if findings[0].Source.Line != 9 {
			t.Errorf("%s: the finding is at %v", line, findings[0].Source)
		}
	}
	return letters
}

func TestEveryRowOfTheLabelTable(t *testing.T) {
	for _, row := range []struct {
		keys, want string
		onMachine  bool
	}{
		{"-a a/b/c UPPER.example/a " + strings.Repeat("a", 64), "RRRR", false},
		{"node-role.kubernetes.io/gpu", "RRRR", true},
		{"node-restriction.kubernetes.io/team a.node-restriction.kubernetes.io/b " +
			"node.cluster.x-k8s.io/a a.node.cluster.x-k8s.io/b node.cluster.x-k8s.io", "....", true},
		{"kubernetes.io/hostname kubernetes.io/os kubernetes.io/arch beta.kubernetes.io/os beta.kubernetes.io/arch", "RRRR", false},
		{"failure-domain.beta.kubernetes.io/zone failure-domain.beta.kubernetes.io/region beta.kubernetes.io/instance-type", "RRRR", false},
		{"topology.kubernetes.io/zone topology.kubernetes.io/region node.kubernetes.io/instance-type", ".wRR", false},
		{"kubelet.kubernetes.io/a node.kubernetes.io/a a.node.kubernetes.io/b", "....", false},
		{"kubernetes.io/role app.kubernetes.io/component k8s.io/a a.k8s.io/b a.node-role.kubernetes.io/b topology.kubernetes.io/rack",
			"RRRR", false},
		{"gpu null on 1.0 example.com/a x-k8s.io/a notkubernetes.io/a kubernetes.io cluster.x-k8s.io/a", "....", false},
	} {
		for key := range strings.FieldsSeq(row.keys) {
			if got := verdicts(t, fmt.Sprintf("labels: {%q: x}", key)); got != row.want || OnMachine(key) != row.onMachine {
				t.Errorf("%s: got %s and on the Machine %v, want %s and %v", key, got, OnMachine(key), row.want, row.onMachine)
			}
		}
	}
	if got := verdicts(t, `labels: {a: "b c"}`) + verdicts(t, `roles: ["a/b"]`); got != "RRRRRRRR" {
		t.Errorf("a bad value and a bad role: got %s", got)
	}
}

func TestEveryRuleForTaints(t *testing.T) {
	for want, lists := range map[string][]string{
		"....": {`"a:NoSchedule", "a:NoExecute"`, `"null=on:PreferNoSchedule"`, `"x-k8s.io/a=1.0:NoSchedule"`},
		"RRRR": {
			`"a"`, `"a:Never"`, `"a b:NoSchedule"`, `"a=b c:NoSchedule"`, `"a=b:NoSchedule", "a=c:NoSchedule"`,
			`"node.kubernetes.io/unschedulable:NoSchedule"`, `"node-role.kubernetes.io/gpu:NoSchedule"`, `"k8s.io/a:NoSchedule"`,
			`"node.cluster.x-k8s.io/uninitialized:NoSchedule"`, `"cluster.x-k8s.io/a:NoSchedule"`,
		},
	} {
		for _, list := range lists {
			if got := verdicts(t, "taints: ["+list+"]"); got != want {
				t.Errorf("%s: got %s, want %s", list, got, want)
			}
		}
	}
}

func TestTolerations(t *testing.T) {
	for name, c := range map[string]struct {
		line     string
		declared bool
		want     string
	}{
		"no GPUs":         {line: `taints: ["db:NoSchedule"]`},
		"a soft taint":    {line: `taints: ["db:PreferNoSchedule"]`, declared: true},
		"the usual taint": {line: `taints: ["nvidia.com/gpu:NoSchedule"]`, want: "note nvidia.com/gpu:NoSchedule"},
		"that, with HAMi": {
			line: "taints: [\"nvidia.com/gpu:NoSchedule\"]\n    labels: {gpu: \"on\"}", want: "warning nvidia.com/gpu:NoSchedule",
		},
		"another key":     {line: `taints: ["on=ml:NoSchedule"]`, declared: true, want: "warning nvidia.com/gpu:NoSchedule on:NoSchedule"},
		"another effect":  {line: `taints: ["nvidia.com/gpu:NoExecute"]`, want: "warning nvidia.com/gpu:NoSchedule nvidia.com/gpu:NoExecute"},
		"known by a role": {line: "taints: [\"db:NoSchedule\"]\n    roles: [gpu]", want: "warning nvidia.com/gpu:NoSchedule db:NoSchedule"},
	} {
		settings, _ := load(c.line)
		got := ""
		for _, f := range Tolerations(settings, c.declared) {
			var values struct {
				Tolerations []struct{ Key, Effect string }
			}
			_, list, _ := strings.Cut(f.Fix, "\n")
			if err := yaml.Unmarshal([]byte(list), &values); err != nil {
				t.Fatal(err)
			}
			got = string(f.Severity)
			for _, toleration := range values.Tolerations {
				got += " " + toleration.Key + ":" + toleration.Effect
			}
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

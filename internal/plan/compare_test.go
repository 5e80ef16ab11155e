package plan

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/project/render"
)

// edited describes the way from one patch to another, as a later run would that knows only the second.
// applied says that the first was applied from this workstation.
func edited(t *testing.T, bundle *secrets.Bundle, before, after string, applied bool) (string, *machineconfig.Redactor) {
	t.Helper()
	load := func(patch string, recalled []string) (*render.Node, *machineconfig.Redactor) {
		dir := t.TempDir()
		testenv.WriteFiles(t, dir, map[string]string{"p.yaml": patch})
		cluster, findings := spec.Parse(filepath.Join(dir, "cluster.yaml"), []byte(`{apiVersion: talward.dev/v1alpha1, kind: Cluster, name: c,
 endpoint: "https://192.0.2.10:6443", talos: {version: v1.13.9, contract: v1.13}, kubernetes: {version: v1.35.4}, install: {disk: /dev/sda},
 patches: [p.yaml], pools: {p: {controlPlane: true, nodes: {n: {address: 192.0.2.10}}}}}`))
		if cluster == nil {
			t.Fatal(findings)
		}
		redactor := &machineconfig.Redactor{}
		desired, findings := render.Render(t.Context(), cluster, bundle, redactor)
		if desired.Node("n") == nil {
			t.Fatal(findings)
		}
		redactor.SetProject([]*machineconfig.Config{desired.Node("n").Config}, nil, recalled)
		return desired.Node("n"), redactor
	}
	old, redactor := load(before, nil)
	var recalled []string
	if applied {
		recalled = redactor.PublicHashes()
	}
	now, redactor := load(after, recalled)
	live, err := machineconfig.Parse(old.Bytes)
	if err != nil {
		t.Fatal(err)
	}
	redactor.Learn(live)
	var lines []string
	for _, difference := range machineconfig.Diff(live, now.Config) {
		change := describe(redactor, difference, machineconfig.Effect{})
		lines = append(lines, fmt.Sprintf("%s: %s -> %s", change.Field, change.Old, change.New))
	}
	return strings.Join(lines, "\n"), redactor
}

func TestAValueOnANodeIsShownOnlyWhenKnownToBePublic(t *testing.T) {
	bundle, err := secrets.Generate(13)
	if err != nil {
		t.Fatal(err)
	}
	const planted = `machine:
  install: {grubUseUKICmdline: false, extraKernelArgs: ["talos.config=https://example.com/hush-argument"]}
  kubelet: {image: "hush.example.com/kubelet:v1.35.4", extraArgs: {a: hush}, extraConfig: {staticPodURLHeader: {X: [hush]}},
    extraMounts: [{source: /var/hush, destination: /var/hush}]}
  nodeLabels: {a: hush}
  nodeAnnotations: {a: hush, pin: "471100"}
  sysctls: {kernel.domainname: hush}
  certSANs: [hush.example.com]
  env: {PIN: "471100"}
  files: [{path: /var/hush, op: create, content: a}]
  kernel: {modules: [{name: a, parameters: [b=hush]}]}
---
{apiVersion: v1alpha1, kind: UnheardOfConfig, word: hush, pin: 471100}
`
	for _, after := range []string{"", strings.NewReplacer("hush", "open", "471100", "1").Replace(planted)} {
		shown, redactor := edited(t, bundle, planted, after, false)
		if strings.Contains(shown, "hush") || strings.Contains(shown, "471100") || strings.Count(shown, "(redacted) ->") < 15 {
			t.Errorf("the changes are\n%s", shown)
		}
		if logged := redactor.Values.Scrub("cmdline: talos.config=https://example.com/hush-argument ro"); logged != "cmdline: (redacted) ro" {
			t.Errorf("a log comes out as %q", logged)
		}
	}

	for _, c := range []struct {
		before, after string
		applied       bool
		want          string
	}{
		{"machine: {sysctls: {a: 4096 87380}}", "machine: {sysctls: {a: bbr}}", false, "a: 4096 87380 -> bbr"},
		{"machine: {kubelet: {extraConfig: {maxPods: 110}}}", "", false, "maxPods: 110 -> "},
		{"machine: {kubelet: {extraConfig: {kubeReserved: {memory: 1Gi}}}}", "", false, "memory: 1Gi -> "},
		{"machine: {kubelet: {extraConfig: {cpuManagerPolicy: static}}}", "", false, "cpuManagerPolicy: static -> "},
		{"machine: {kubelet: {image: 'ghcr.io/siderolabs/kubelet:v1.34.3'}}", "", false, "kubelet:v1.34.3 -> ghcr.io/siderolabs/kubelet:v1.35.4"},
		{
			"machine: {kubelet: {image: 'a.example/k:v1.34.3'}}",
			"machine: {kubelet: {image: 'a.example/k:v1.35.4'}}", false, "k:v1.34.3 -> a.example/k:v1.35.4",
		},
		{
			"{apiVersion: v1alpha1, kind: LinkConfig, name: eth0, mtu: 9000, addresses: [{address: 192.0.2.9/24}]}",
			"", false, "mtu: 9000 -> \naddresses[0].address: 192.0.2.9/24",
		},
		{"", "cluster: {network: {dnsDomain: b.local}}", false, "dnsDomain: cluster.local -> b.local"},
		{"machine: {env: {A: moved}}", "machine: {env: {B: moved}}", false, "A: moved -> "},
		{"machine: {nodeLabels: {tier: gold}}", "machine: {nodeLabels: {tier: lead}}", false, "tier: (redacted) -> lead"},
		{"machine: {nodeLabels: {tier: gold}}", "machine: {nodeLabels: {tier: lead}}", true, "tier: gold -> lead"},
		{"machine: {env: {A: hush, API_TOKEN: hush2}}", "", true, "A: hush -> \nmachine.env.API_TOKEN: (redacted) -> "},
	} {
		if shown, _ := edited(t, bundle, c.before, c.after, c.applied); !strings.Contains(shown, c.want) {
			t.Errorf("%s to %s lacks %q:\n%s", c.before, c.after, c.want, shown)
		}
	}
}

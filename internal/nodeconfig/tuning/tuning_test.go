package tuning

import (
	"fmt"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

const small, large = 2 << 20, 1 << 30

func load(t *testing.T, pool string) *spec.Cluster {
	t.Helper()
	cluster, findings := spec.Parse("cluster.yaml", []byte(`{apiVersion: talward.dev/v1alpha1, kind: Cluster, name: c,
endpoint: "https://192.0.2.10:6443", talos: {version: v1.13.9, contract: v1.13}, kubernetes: {version: v1.34.3}, pools: {p: {`+pool+`}}}`))
	if cluster == nil {
		t.Fatal(findings)
	}
	return cluster
}

func node(t *testing.T, tuning string) *spec.Node {
	t.Helper()
	return load(t, "nodes: {a: {address: 192.0.2.21}}, tuning: {"+tuning+"}").Nodes[0]
}

func render(t *testing.T, tuning string) (*machineconfig.Config, finding.List) {
	t.Helper()
	base, _ := machineconfig.Parse([]byte("machine: {type: worker}"))
	fields := machineconfig.NewFields(machineconfig.LayoutOf(base, false, nil))
	findings := Write(fields, node(t, tuning).Tuning)
	patch, err := fields.Patch("cluster.yaml")
	if err == nil {
		base, err = base.Apply(patch)
	}
	if err != nil {
		t.Fatal(err)
	}
	return base, findings
}

func codes(findings finding.List) (words string) {
	for _, f := range findings {
		words += fmt.Sprintf("%s[%s]", f.Severity, f.Code)
	}
	return words
}

func TestWhatTuningBecomes(t *testing.T) {
	for tuning, want := range map[string]string{
		"hugePages: [{size: 2Mi, total: 6Gi, numaNodes: [0, 1]}]":    "0:1536x2Mi 1:1536x2Mi",
		"hugePages: [{size: 1Gi, total: 2500Mi, numaNodes: [0, 1]}]": "0:2x1Gi 1:2x1Gi",
		"hugePages: [{size: 1Gi, count: 4}, {size: 2Mi, total: 1M}]": "0:1x2Mi 0:4x1Gi",
		"hugePages: [{size: 2Mi, total: 1024}]":                      "error[invalid-value]",
		"hugePages: [{size: 2Mi, total: lots}]":                      "error[invalid-value]",
		"hugePages: [{size: 2Mi, count: 1}, {size: 2Mi, count: 2}]":  "error[duplicate]",
		`reservedCPUs: "1,0"`: "CPU policy static, reserved CPUs 0-1, " +
			"topology policy single-numa-node for each pod",
		`reservedCPUs: "0", topologyPolicy: best-effort`: "CPU policy static, reserved CPUs 0, " +
			"topology policy best-effort for each pod",
		`reservedCPUs: "0-99999999999"`:            "error[invalid-value]",
		`reservedCPUs: "0-3", isolatedCPUs: "3-7"`: "error[invalid-value]",
	} {
		config, findings := render(t, tuning)
		var words []string
		for _, r := range Pages(config) {
			words = append(words, fmt.Sprintf("%d:%dx%s", r.NUMANode, r.Count, facts.PageSize(r.Size)))
		}
		got := strings.Join(words, " ")
		if len(findings) > 0 {
			got = codes(findings)
		} else if got == "" {
			got = CPUs(config).String()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", tuning, got, want)
		}
	}
	args := spec.Values(node(t, `isolatedCPUs: "4-15"`).Image.KernelArgs)
	if fmt.Sprint(args) != "[isolcpus=4-15 nohz_full=4-15 rcu_nocbs=4-15]" {
		t.Errorf("the kernel arguments are %v", args)
	}
}

func TestTuningAgainstAMachine(t *testing.T) {
	host := facts.Topology{
		NUMANodes: map[int]facts.NUMANode{0: {CPUs: "0-1,4-5", Memory: 8 << 30}, 1: {CPUs: "2-3,6-7", Memory: 8 << 30}},
		Pages:     map[facts.PagePool]facts.Pages{{Size: small}: {Total: 1000, Free: 800}, {NUMANode: 1, Size: small}: {}},
		Siblings:  map[int]string{0: "0,4", 1: "1,5", 4: "0,4"},
	}
	for tuning, want := range map[string]string{
		"hugePages: [{size: 2Mi, total: 6Gi, numaNodes: [0, 1]}]": "",
		"hugePages: [{size: 2Mi, count: 600}]":                    "",
		"hugePages: [{size: 2Mi, count: 1, numaNodes: [2]}]":      "error[huge-pages]",
		"hugePages: [{size: 1Gi, count: 1}]":                      "error[huge-pages]",
		"hugePages: [{size: 2Mi, total: 8Gi}]":                    "error[huge-pages]",
		// 200 pages are mapped, and pods have asked for 512.
		"hugePages: [{size: 2Mi, count: 100}]": "error[hugepages-in-use]",
		"hugePages: [{size: 2Mi, count: 400}]": "error[hugepages-in-use]",
		`reservedCPUs: "0,4"`:                  "",
		`reservedCPUs: "0,1"`:                  "warning[cpu-list]",
		`isolatedCPUs: "4-15"`:                 "error[cpu-list]",
		`reservedCPUs: "0-7"`:                  "error[cpu-list]",
	} {
		config, _ := render(t, tuning)
		pages := Pages(config)
		got := codes(Fits(pages, host)) + codes(Shrinks(pages, host, map[uint64]uint64{small: large})) +
			codes(FitsCPUs(node(t, tuning).Tuning, host))
		if got != want {
			t.Errorf("%s: got %q, want %q", tuning, got, want)
		}
	}
}

func TestWhatPoolsCannotTake(t *testing.T) {
	const machines = `machine: {cpus: 4, memory: 8Gi, disk: 40Gi}, kubevirt: {image: "https://example.com/a"}`
	for pool, want := range map[string]string{
		`tuning: {reservedCPUs: "0"}, clusterAPI: {` + machines + `}`:                  "",
		`tuning: {reservedCPUs: "0,4"}, clusterAPI: {` + machines + `}`:                "error[cpu-list]",
		`tuning: {hugePages: [{size: 1Gi, count: 4}]}, clusterAPI: {` + machines + `}`: "",
		`tuning: {hugePages: [{size: 1Gi, count: 8}]}, clusterAPI: {` + machines + `}`: "error[huge-pages]",
		`tuning: {isolatedCPUs: "2"}, clusterAPI: {` + machines + `}`:                  "error[tuning-refused]",
		`tuning: {reservedCPUs: "0"}, clusterAPI: {os: kairos, ` + machines + `}`:      "error[tuning-refused]",
		`tuning: {isolatedCPUs: "2"}, hetzner: {locations: [fsn1]}`:                    "error[tuning-refused]",
	} {
		cluster := load(t, pool)
		if got := codes(ForPool("p", cluster.Pools[0].Value, cluster.SettingsOf(cluster.Pools[0].Value))); got != want {
			t.Errorf("%s: got %q, want %q", pool, got, want)
		}
	}
}

func TestWhenTalosHasSizedAPool(t *testing.T) {
	for name, c := range map[string]struct {
		request Request
		has     facts.Pages
		waits   bool
	}{
		"not yet":                       {Request{Count: 8}, facts.Pages{}, true},
		"short":                         {Request{Count: 8}, facts.Pages{Total: 4, Sized: true, Written: 8}, false},
		"to be emptied":                 {Request{}, facts.Pages{Total: 4}, true},
		"dropped, and still sized":      {Request{Dropped: true}, facts.Pages{Total: 8, Free: 8, Sized: true, Written: 8}, true},
		"dropped, back to its old size": {Request{Dropped: true}, facts.Pages{Total: 4, Free: 4}, false},
	} {
		c.request.Size = small
		got := Unwritten([]Request{c.request}, facts.Topology{Pages: map[facts.PagePool]facts.Pages{{Size: small}: c.has}})
		if (got != "") != c.waits {
			t.Errorf("%s: waits for %q", name, got)
		}
	}
}

package nodeprofile_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/nodeprofile"
	"github.com/talward/talward/internal/nodeconfig/tuning"
)

func generate(t *testing.T, contract version.Minor) *machineconfig.Config {
	t.Helper()
	bundle, err := secrets.Generate(contract)
	if err != nil {
		t.Fatal(err)
	}
	config, err := machineconfig.Generate(machineconfig.Base{
		Name: "a", Endpoint: "https://192.0.2.10:6443", Contract: contract, Kubernetes: version.Version{Minor: 34}, Secrets: bundle.Bundle,
	})
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func patched(t *testing.T, config *machineconfig.Config, texts ...string) *machineconfig.Config {
	t.Helper()
	for _, text := range texts {
		patch, err := machineconfig.ParsePatch("patch", []byte(text), func(line int) int { return line })
		if err == nil {
			config, err = config.Apply(patch)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return config
}

func sized(numaNode, count int) string {
	return fmt.Sprintf(`machine: {sysfs: {devices.system.node.node%d.hugepages.hugepages-2048kB.nr_hugepages: "%d"}}`, numaNode, count)
}

const static = "machine: {kubelet: {extraConfig: {cpuManagerPolicy: static, reservedSystemCPUs: '0,1', " +
	"topologyManagerPolicy: single-numa-node, topologyManagerScope: pod}}}"

func host(first, second uint64) facts.Topology {
	return facts.Topology{
		NUMANodes: map[int]facts.NUMANode{0: {Memory: 32 << 30}, 1: {Memory: 32 << 30}},
		Pages:     map[facts.PagePool]facts.Pages{{Size: 2 << 20}: {Total: first}, {NUMANode: 1, Size: 2 << 20}: {Total: second}},
	}
}

func TestThePrintedPatchIsWhatManagedApplies(t *testing.T) {
	testenv.Require(t, "sh")
	p := read(t, "this", sixGi+", "+reserved)
	for _, contract := range []version.Minor{12, 14} {
		fix := nodeprofile.Findings([]nodeprofile.Verdict{p.Judge(newNode(1, image(fmt.Sprintf("Talos (%s.0)", contract))), nil, now)}, 1)[0].Fix
		// The shell takes the patch out of the command.
		printed, err := exec.CommandContext(t.Context(), "sh", "-ec", `kubectl() { :; }; talosctl() { printf %s "$8"; }; `+fix).Output()
		if err != nil {
			t.Fatal(err)
		}
		live := generate(t, contract)
		managed, _, err := p.Amend(live, host(0, 0))
		if err != nil {
			t.Fatal(err)
		}
		for _, config := range []*machineconfig.Config{patched(t, live, string(printed)), managed} {
			pages := tuning.Pages(config)
			if len(pages) != 2 || pages[0].Count != 1536 || pages[1].Count != 1536 || tuning.CPUs(config).Reserved != "0-1" {
				t.Errorf("%s: got %v and %s", contract, pages, tuning.CPUs(config))
			}
			target := machineconfig.Target{Talos: machineconfig.LastKnown(contract)}
			if problems := config.Validate(target, &machineconfig.Redactor{}).Errors(); len(problems) > 0 {
				t.Errorf("%s: %v", contract, problems)
			}
		}
	}
}

func TestAmendingLeavesAloneWhatIsEnough(t *testing.T) {
	base := generate(t, 12)
	for name, c := range map[string]struct {
		live    []string
		host    facts.Topology
		changes int
	}{
		"pools from a kernel argument":     {[]string{static}, host(2048, 2048), 0},
		"a larger pool that is fragmented": {[]string{static, sized(0, 4096), sized(1, 4096)}, host(10, 10), 0},
		"one pool that is too small":       {[]string{static, sized(0, 4096), sized(1, 8)}, host(4096, 8), 1},
	} {
		live := patched(t, base, c.live...)
		amended, _, err := read(t, "this", sixGi+", "+reserved).Amend(live, c.host)
		if err != nil || len(machineconfig.Diff(live, amended)) != c.changes {
			t.Errorf("%s: not %d changes (%v)", name, c.changes, err)
		}
	}
	_, _, err := read(t, "this", reserved).Amend(patched(t, base, "machine: {kubelet: {extraArgs: {reserved-cpus: '4'}}}"), host(0, 0))
	if err == nil || !strings.Contains(err.Error(), "extraArgs") {
		t.Errorf("a flag that beats the patch gives %v", err)
	}
}

func TestAChangeThatUndoesAProfile(t *testing.T) {
	base := generate(t, 12)
	const managed = "mode: managed, "
	both := []string{sized(0, 2048), sized(1, 2048)}
	for name, c := range map[string]struct {
		profile       string
		live, desired []string
		host          facts.Topology
		want          string
	}{
		"pools dropped":        {managed + sixGi, both, nil, host(0, 0), "- {size: 2Mi, count: 2048, numaNodes: [0, 1]}"},
		"on an unread machine": {managed + sixGi, both, nil, facts.Topology{}, "- {size: 2Mi, count: 2048, numaNodes: [0, 1]}"},
		"one pool too small": {
			managed + sixGi, both, []string{sized(0, 1600), sized(1, 8)}, host(0, 0),
			"count: 1600, numaNodes: [0]}\n    - {size: 2Mi, count: 2048, numaNodes: [1]}",
		},
		"smaller, but enough":  {managed + sixGi, both, []string{sized(0, 1536), sized(1, 1536)}, host(0, 0), ""},
		"not applied yet":      {managed + sixGi + ", " + reserved, nil, nil, host(0, 0), ""},
		"CPUs dropped":         {managed + reserved, []string{static}, nil, host(0, 0), "tuning:\n  reservedCPUs: \"0-1\""},
		"only verified":        {sixGi, both, nil, host(0, 0), "- {size: 2Mi, count: 2048, numaNodes: [0, 1]}"},
		"only verified, CPUs":  {reserved, []string{static}, nil, host(0, 0), "reservedCPUs"},
		"only verified, unmet": {sixGi, nil, nil, host(0, 0), ""},
		"for other nodes":      {managed + "nodeSelector: {matchLabels: {a: b}}, " + sixGi, both, nil, host(0, 0), ""},
	} {
		profiles := []v1alpha1.NodeProfile{resource(t, "this", c.profile)}
		got := nodeprofile.Undone(profiles, nil, c.host, patched(t, base, c.live...), patched(t, base, c.desired...))
		if got.HasErrors() != (c.want != "") || c.want != "" && !strings.Contains(got[0].Fix, c.want) {
			t.Errorf("%s: got %#v, want %q", name, got, c.want)
		}
	}
}

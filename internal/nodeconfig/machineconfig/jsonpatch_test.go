package machineconfig

import (
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
)

func TestOperationsReadScalarsAsMergePatchesDo(t *testing.T) {
	start := base(t, 13, false)
	for _, c := range []struct{ operations, merge string }{
		{
			"[{op: add, path: /machine/nodeLabels, value: {a: 007, b: 1.10, c: True, d: 2024-01-02, 010: 1e3}}]",
			"machine: {nodeLabels: {a: 007, b: 1.10, c: True, d: 2024-01-02, 010: 1e3}}",
		},
		{
			"[{op: add, path: /machine/install/diskSelector, value: {serial: 0012}}]",
			"machine: {install: {diskSelector: {serial: 0012}}}",
		},
		{
			"[{op: add, path: /machine/certSANs/-, value: 1.10}, {op: test, path: /machine/certSANs/0, value: 1.10}]",
			"machine: {certSANs: [1.10]}",
		},
		{
			"[{op: add, path: /machine/env, value: {}}, {op: add, path: /machine/env/A, value: 0x10}]",
			"machine: {env: {A: 0x10}}",
		},
		{
			"[{op: add, path: /machine/files, value: [{permissions: 0o644, content: 01}, {permissions: 0644}]}]",
			"machine: {files: [{permissions: 0o644, content: 01}, {permissions: 0644}]}",
		},
		{
			"[{op: add, path: /machine/kubelet/extraConfig, value: {maxPods: 250, a: true}}]",
			"machine: {kubelet: {extraConfig: {maxPods: 250, a: true}}}",
		},
		{
			"[{op: add, path: /machine/kubelet/extraArgs, value: {a: 1.10}}]",
			"machine: {kubelet: {extraArgs: {a: 1.10}}}",
		},
	} {
		for _, d := range Diff(mustPatch(t, start, c.merge), mustPatch(t, start, c.operations)) {
			t.Errorf("%s: %s is %q, not %q", c.operations, d.Value().Field(), d.New.Text(), d.Old.Text())
		}
	}
}

func TestOperationsPastALimitAreRefused(t *testing.T) {
	const add = "- {op: add, path: /machine/certSANs/-, value: a}\n"
	large := "- {op: add, path: /machine/env, value: {A: " + strings.Repeat("x", maxPatchedSize/2) + "}}\n"
	for _, c := range []struct {
		patch, want string
		line        int
	}{
		{strings.Repeat(add, 2500), "500 RFC 6902 operations", 501},
		{strings.Repeat(add, 500) + "---\n" + add, "500 RFC 6902 operations", 502},
		{large + "- {op: copy, from: /machine/env/A, path: /machine/env/B}\n", "4 MiB", 2},
	} {
		_, err := patched(base(t, 13, false), c.patch)
		got := finding.From(err, finding.PatchInvalid)
		if len(got) != 1 || !strings.Contains(got[0].Message, c.want) || got[0].Source.File != "1.yaml" || got[0].Source.Line != c.line {
			t.Errorf("past %s, it gives %v", c.want, got)
		}
	}
}

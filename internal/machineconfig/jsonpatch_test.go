package machineconfig

import "testing"

func TestOperationsReadScalarsAsMergePatchesDo(t *testing.T) {
	start := base(t, 13, false)
	for operations, merge := range map[string]string{
		"[{op: add, path: /machine/nodeLabels, value: {a: 007, b: 1.10, c: True, d: 2024-01-02, 010: 1e3}}]":      "machine: {nodeLabels: {a: 007, b: 1.10, c: True, d: 2024-01-02, 010: 1e3}}",
		"[{op: add, path: /machine/install/diskSelector, value: {serial: 0012}}]":                                 "machine: {install: {diskSelector: {serial: 0012}}}",
		"[{op: add, path: /machine/certSANs/-, value: 1.10}, {op: test, path: /machine/certSANs/0, value: 1.10}]": "machine: {certSANs: [1.10]}",
		"[{op: add, path: /machine/env, value: {}}, {op: add, path: /machine/env/A, value: 0x10}]":                "machine: {env: {A: 0x10}}",
		"[{op: add, path: /machine/files, value: [{permissions: 0o644, content: 01}, {permissions: 0644}]}]":      "machine: {files: [{permissions: 0o644, content: 01}, {permissions: 0644}]}",
		"[{op: add, path: /machine/kubelet/extraConfig, value: {maxPods: 250, a: true}}]":                         "machine: {kubelet: {extraConfig: {maxPods: 250, a: true}}}",
		"[{op: add, path: /machine/kubelet/extraArgs, value: {a: 1.10}}]":                                         "machine: {kubelet: {extraArgs: {a: 1.10}}}",
	} {
		for _, d := range Diff(mustPatch(t, start, merge), mustPatch(t, start, operations)) {
			t.Errorf("%s: %s is %q, not %q", operations, d.Value().Field(), d.New.Text(), d.Old.Text())
		}
	}
}

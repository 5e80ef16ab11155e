package check_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/talward/talward/internal/project/check"
)

// withFields gives the workers more fields, on line 15.
func withFields(talos, fields string) string {
	return strings.Replace(fmt.Sprintf(clusterFile, talos), "  workers:\n", "  workers:\n    "+fields+"\n", 1)
}

const ownEphemeral = "install: {ephemeral: {serial: fast}}"

func TestAPatchOfEphemeralKeepsItsDisk(t *testing.T) {
	for _, talos := range []string{"v1.12", "v1.14"} {
		for patch, keeps := range map[string]string{
			"provisioning: {maxSize: 50GiB}":                               "maxSize: 50GiB",
			"encryption: {provider: luks2, keys: [{slot: 0, nodeID: {}}]}": "luks2",
		} {
			desired := rendered(t, withFields(talos, ownEphemeral), "all", "{kind: VolumeConfig, name: EPHEMERAL, "+patch+"}")
			w1 := desired.Node("w1")
			selector := w1.Config.Volumes()[0].Selector
			if !strings.Contains(selector.Text(), "fast") || selector.Source().Line != 15 || !strings.Contains(string(w1.Bytes), keeps) {
				t.Errorf("%s with %s: the selector is %q from %v, or %q is lost", talos, patch, selector.Text(), selector.Source(), keeps)
			}
			if findings := check.Run(desired, check.Subjects(desired)); len(findings) > 0 {
				t.Errorf("%s with %s: %v", talos, patch, findings)
			}
		}
	}
}

func TestNoPatchLosesAFieldUnsaid(t *testing.T) {
	const label, taint, pages = "labels: {rack: a}", "taints: ['gpu:NoSchedule']", "tuning: {hugePages: [{size: 2Mi, count: 8}]}"
	for _, c := range []struct{ talos, fields, patch, want string }{
		{"v1.12", ownEphemeral, "{kind: VolumeConfig, name: EPHEMERAL, $patch: delete}", "error field-dropped 1"},
		{"v1.12", ownEphemeral, "{kind: VolumeConfig, name: EPHEMERAL,\n provisioning: {$patch: delete}}", "error field-dropped 2"},
		{"v1.12", ownEphemeral, "{kind: VolumeConfig, name: EPHEMERAL, provisioning: {diskSelector: {match: system_disk}}}",
			"error field-dropped 1"},
		{"v1.12", "install: {disk: /dev/sda}", "machine: {install: {diskSelector: {serial: x}}}", "error field-dropped 1"},
		{"v1.12", "install: {disk: {serial: a}}", "machine: {install: {diskSelector: {model: x}}}", ""},
		{"v1.14", "install: {disk: {serial: a}}", "{kind: UnattendedInstallConfig, $patch: delete}", "error field-dropped 1"},
		{"v1.12", label, "machine:\n  nodeLabels:\n    $patch: delete", "error field-dropped 2"},
		{"v1.12", label, "- {op: add, path: /machine/env, value: {A: b}}\n- {op: replace, path: /machine/nodeLabels, value: {b: c}}",
			"error field-dropped 2"},
		{"v1.14", label, "{kind: KubeNodeConfig, labels: {$patch: delete}}", "error field-dropped 1"},
		{"v1.12", label, "machine: {nodeLabels: {rack: b}}", "note shadowed 1"},
		{"v1.12", label, "machine: {nodeLabels: {rack: {$patch: delete}}}", "note shadowed 1"},
		{"v1.12", label, "- {op: remove, path: /machine/nodeLabels/rack}", "note shadowed 1"},
		{"v1.12", label, "machine: {nodeLabels: {rack: a, row: b}}", ""},
		{"v1.12", "annotations: {example.com/a: b}", "machine: {nodeAnnotations: {$patch: delete}}", "error field-dropped 1"},
		{"v1.12", taint, "- {op: replace, path: /machine/kubelet/extraConfig/registerWithTaints, value: [{key: b, effect: NoSchedule}]}",
			"error field-dropped 1"},
		{"v1.12", taint, "machine: {kubelet: {extraConfig: {registerWithTaints: [{key: b, effect: NoSchedule}]}}}", ""},
		{"v1.12", pages, "- {op: add, path: /machine/sysfs, value: {kernel.mm.ksm.run: '1'}}", "error field-dropped 1"},
		{"v1.12", "tuning: {topologyPolicy: restricted}", "- {op: add, path: /machine/kubelet/extraConfig, value: {maxPods: 200}}",
			"error field-dropped 1"},
		{"v1.12", "", "machine: {kubelet: {$patch: delete}}", "error field-dropped 1"},
		{"v1.12", "", "{kind: HostnameConfig, $patch: delete}", ""},
	} {
		desired := rendered(t, withFields(c.talos, c.fields), "workers", c.patch)
		var got []string
		for _, f := range check.Run(desired, check.Subjects(desired)).Merged() {
			if filepath.Base(f.Source.File) != "p.yaml" || c.fields != "" && !strings.Contains(f.Message, "cluster.yaml:15") {
				t.Errorf("%v should name both lines", f)
			}
			got = append(got, fmt.Sprint(f.Severity, " ", f.Code, " ", f.Source.Line))
		}
		if slices.Sort(got); strings.Join(got, ", ") != c.want {
			t.Errorf("%s, patched with %s: got %q, want %q", c.fields, c.patch, got, c.want)
		}
	}
}

func TestAnInstallerMustBeWhatTheImageFieldsSay(t *testing.T) {
	for fields, want := range map[string]bool{
		"image: {installer: ghcr.io/siderolabs/installer, platform: nocloud}": true,
		"image: {installer: ghcr.io/siderolabs/installer, secureBoot: true}":  true,
		"image: {installer: ghcr.io/siderolabs/installer}":                    false,
		"image: {installer: example.com/own, platform: nocloud}":              false,
	} {
		desired := rendered(t, withFields("v1.12", fields), "all", "")
		if findings := check.Run(desired, check.Subjects(desired)); findings.HasErrors() != want {
			t.Errorf("%s: got %v", fields, findings)
		}
	}
}

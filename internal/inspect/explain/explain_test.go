package explain

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/project/render"
)

// The tests name lines of this file.
const clusterFile = `apiVersion: talward.dev/v1alpha1
kind: Cluster
name: c
endpoint: https://192.0.2.1:6443
talos: {version: v1.14.0, contract: %s}
kubernetes: {version: v1.34.3}
install: {disk: /dev/sda}
labels: {zone: wide}
patches:
  - machine: {env: {MODE: first, MODE_TOO: other}}
  - machine: {registries: {config: {r.example.com: {auth: {username: me, password: former-password}}}}}
pools:
  control:
    controlPlane: true
    labels: {zone: middle}
    nodes:
      cp1:
        address: 192.0.2.1
        labels: {zone: narrow}
        install: {disk: /dev/sdb}
        patches:
          - machine: {env: {MODE: second}}
          - machine: {registries: {config: {r.example.com: {auth: {password: latter-password}}}}}
`

var newBundle = sync.OnceValues(func() (*secrets.Bundle, error) { return secrets.Generate(version.Library) })

func rendered(t *testing.T, contract string) *render.Desired {
	t.Helper()
	bundle, err := newBundle()
	if err != nil {
		t.Fatal(err)
	}
	cluster, findings := spec.Parse(filepath.Join(t.TempDir(), "cluster.yaml"), fmt.Appendf(nil, clusterFile, contract))
	if findings.HasErrors() {
		t.Fatal(findings)
	}
	desired, findings := render.Render(t.Context(), cluster, bundle, new(machineconfig.Redactor))
	if findings.HasErrors() {
		t.Fatal(findings)
	}
	return desired
}

// histories gives each field's settings as VALUE@LINE, the one that won first.
func histories(t *testing.T, desired *render.Desired, field string) (all []string) {
	t.Helper()
	fields, err := Node(desired.Node("cp1"), field, desired.Redactor)
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range fields {
		var settings []string
		for _, setting := range append([]Setting{f.Setting}, f.Overrode...) {
			settings = append(settings, fmt.Sprintf("%s@%d", setting.Value, setting.Source.Line))
		}
		all = append(all, strings.Join(settings, " "))
	}
	return all
}

func TestAValueComesWithItsLineAndWhatItOverrode(t *testing.T) {
	desired := rendered(t, "v1.13")
	for field, want := range map[string][]string{
		"machine.env.MODE":        {"second@22 first@10"},
		"machine.env":             {"second@22 first@10", "other@10"},
		"mode_t":                  {"other@10"},
		"machine.nodeLabels.zone": {"narrow@19 middle@15 wide@8"},
		"machine.install.disk":    {"/dev/sdb@20 /dev/sda@7"},
		"machine.type":            {"controlplane@0"},
		"auth.password":           {"(redacted)@23 (redacted)@11"},
	} {
		if got := histories(t, desired, field); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", field, got, want)
		}
	}
}

func TestAFieldMayBeSpeltForEitherLayout(t *testing.T) {
	desired := rendered(t, "v1.14")
	for _, field := range []string{"machine.nodeLabels.zone", "KubeNodeConfig.labels.zone"} {
		if got := histories(t, desired, field); !slices.Equal(got, []string{"narrow@19 middle@15 wide@8"}) {
			t.Errorf("%s: got %q", field, got)
		}
	}
}

func TestAWholeConfigIsExplainedWithoutItsSecrets(t *testing.T) {
	desired := rendered(t, "v1.13")
	text := strings.Join(histories(t, desired, ""), "\n")
	if !strings.Contains(text, "second@22") || !strings.Contains(text, "https://192.0.2.1:6443") {
		t.Errorf("values are missing from:\n%s", text)
	}
	for _, secret := range append(desired.Secrets.Values(), "former-password", "latter-password") {
		if secret != "" && strings.Contains(text, secret) {
			t.Errorf("%.20q is shown", secret)
		}
	}
}

func TestAnUnknownFieldIsAnErrorWithTheNearestName(t *testing.T) {
	desired := rendered(t, "v1.13")
	for field, want := range map[string]string{
		"machine.evn.MODE": "the config of cp1 has no field machine.evn.MODE; did you mean machine.env.MODE?",
		"zzz":              "the config of cp1 has no field zzz",
	} {
		_, err := Node(desired.Node("cp1"), field, desired.Redactor)
		got := finding.From(err, finding.Failed)
		if len(got) != 1 || got[0].Code != finding.Usage || got[0].Message != want || got[0].Fix != "talward explain cp1" {
			t.Errorf("%s: got %#v", field, got)
		}
	}
}

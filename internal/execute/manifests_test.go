package execute

import (
	"strings"
	"testing"

	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/plan"
)

func TestASyncWaitsUntilTalosHasRenderedTheNewConfig(t *testing.T) {
	config, err := machineconfig.Parse([]byte(`cluster:
  token: abcdef.0123456789abcdef
  extraManifests: [https://example.com/a]
  inlineManifests: [{name: app, contents: "kind: New"}]
`))
	if err != nil {
		t.Fatal(err)
	}
	manifest := func(text string) facts.Manifest {
		objects, err := machineconfig.Manifest{Origin: machineconfig.FromConfig, Input: text}.Objects()
		if err != nil {
			t.Fatal(err)
		}
		return objects
	}
	old := manifest("kind: Old")
	token := func(secret string) facts.Manifest {
		return manifest("apiVersion: v1\nkind: Secret\nstringData: {token-id: abcdef, token-secret: " + secret + "}")
	}
	for _, c := range []struct {
		id       string
		rendered facts.Manifest
		// want is whether it waits at first, and whether it does so to the end.
		want [2]bool
	}{
		{"99-app", old, [2]bool{true, true}},
		{"99-app", nil, [2]bool{true, true}},
		{"99-app", manifest("kind: New"), [2]bool{}},
		{"99-gone", old, [2]bool{true, true}},
		{"99-gone", nil, [2]bool{}},
		{"99-https://example.com/a", nil, [2]bool{true, true}},
		{"99-https://example.com/a", old, [2]bool{true, false}},
		{machineconfig.ProxyManifest, old, [2]bool{true, false}},
		{machineconfig.ProxyManifest, manifest("kind: New"), [2]bool{}},
		{machineconfig.TokenManifest, token("ffffffffffffffff"), [2]bool{true, true}},
		{machineconfig.TokenManifest, token("0123456789abcdef"), [2]bool{}},
	} {
		sync, rendered := journal.Sync{Manifests: map[string]string{plan.ManifestKey(c.id): old.Digest()}}, facts.Manifests{"01-other": old}
		if c.rendered != nil {
			rendered[c.id] = c.rendered
		}
		first := unrendered(config, sync, rendered, true)
		if got := [2]bool{first != "", unrendered(config, sync, rendered, false) != ""}; got != c.want || strings.Contains(first, "example.com") {
			t.Errorf("%s as %v: got %v, %q", c.id, c.rendered.Names(), got, first)
		}
	}
}

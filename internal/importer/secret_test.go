package importer

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

func TestLooksSecret(t *testing.T) {
	for text, want := range map[string]bool{
		"siderolink.api=https://example.com?jointoken=abc": true,
		"https://hooks.example.com/services/T0/B0/x":       true,
		"https://user:pw@example.com":                      true,
		"vpn.auth=abcdef":                                  true,
		"tskey-kX7fQ2mZ9pL4vB8nR3tY6w":                     true,
		"console=ttyS0,115200":                             false,
		"iommu.passthrough=1":                              false,
		"ServiceAccountTokenNodeBinding=true":              false,
		"https://192.0.2.10:6443":                          false,
		"v1.13.9":                                          false,
		"factory.talos.dev/installer/376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba": false,
	} {
		if got := LooksSecret(text); got != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
}

func TestGuardedFilesStayPrivate(t *testing.T) {
	dir := t.TempDir()
	initErr := exec.CommandContext(t.Context(), "git", "init", "-q", dir).Run()
	if err := errors.Join(initErr, os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("ignored\n"), 0o600)); err != nil {
		t.Skip(err)
	}
	var guards Guards
	for name, mode := range map[string]os.FileMode{"ignored": 0o644, "own": 0o600, "plain": 0o644} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.WriteFile(path, nil, mode), os.Chmod(path, mode)); err != nil {
			t.Fatal(err)
		}
		if guards.Inspect(t.Context(), yamlfile.File{Path: path}); guards.Covers(path, nil) != (name != "plain") {
			t.Errorf("%s is misjudged", name)
		}
	}
	guards.Main = filepath.Join(dir, "own")
	if guards.Covers(guards.Main, []byte("mtu: 9000")) || !guards.Covers(guards.Main, []byte("password: hunter2")) {
		t.Error("where all is guarded, the text must decide")
	}
}

func TestATemplateEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	p := &Project{Redactor: &machineconfig.Redactor{}}
	if _, _, err := p.Evaluate(ctx, finding.Source{}, "{{ range 1000000000 }}{{ end }}", struct{}{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

package recording

import (
	"path/filepath"
	"sync"
	"testing"

	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/project/render"
)

// Making a bundle takes a second, so all tests share one.
var bundle = sync.OnceValues(func() (*secrets.Bundle, error) { return secrets.Generate(13) })

// desire renders a cluster file.
func desire(t *testing.T, text string) *render.Desired {
	t.Helper()
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"cluster.yaml": text})
	cluster, findings := spec.Load(t.Context(), filepath.Join(dir, "cluster.yaml"))
	if cluster == nil {
		t.Fatal(findings, text)
	}
	desired, findings := render.Render(t.Context(), cluster, check(bundle())(t), &machineconfig.Redactor{})
	if len(findings.Errors()) > 0 {
		t.Fatal(findings, text)
	}
	return desired
}

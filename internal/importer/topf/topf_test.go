package topf

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/project/render"
)

func TestRealProjectsImportAndRender(t *testing.T) {
	corpus := testenv.Shared(t, "corpus/topf")
	projects, err := os.ReadDir(corpus)
	if err != nil || len(projects) == 0 {
		t.Fatalf("no projects in %s: %v", corpus, err)
	}
	for _, entry := range projects {
		t.Run(entry.Name(), func(t *testing.T) {
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			source, file := t.TempDir(), filepath.Join(t.TempDir(), "cluster.yaml")
			must(os.CopyFS(source, os.DirFS(filepath.Join(corpus, entry.Name()))))
			bundle, err := secrets.Generate(version.Library)
			must(err)
			text, err := bundle.Marshal()
			must(err)
			testenv.WriteFiles(t, source, map[string]string{secrets.DefaultFile: string(text)})

			project, err := Read(t.Context(), source, &machineconfig.Redactor{})
			must(err)
			_, err = project.Write(t.Context(), file)
			must(err)
			if len(project.Findings) > 0 {
				t.Errorf("not everything was carried over: %v", project.Findings)
			}

			must(os.RemoveAll(source))
			cluster, findings := spec.Load(t.Context(), file)
			if cluster == nil {
				t.Fatal(findings)
			}
			bundle, err = secrets.Load(t.Context(), cluster)
			must(err)
			desired, findings := render.Render(t.Context(), cluster, bundle, &machineconfig.Redactor{})
			if findings.HasErrors() || len(desired.Nodes) != len(project.Nodes) {
				t.Errorf("%d of %d nodes rendered: %v", len(desired.Nodes), len(project.Nodes), findings)
			}
		})
	}
}

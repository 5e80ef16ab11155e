package render

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/safefile"
	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/project/manifest"
)

func TestWhatRenderMayOverwrite(t *testing.T) {
	old := output{name: filepath.Join(poolsFolder, "a.yaml"), text: []byte(manifest.PoolLabel + ": a\n")}
	for name, c := range map[string]struct {
		dir     string
		listed  string
		from    string
		refusal string
	}{
		"the default folder without a record": {dir: "rendered"},
		"the default folder with a record":    {"rendered", "c1.yaml", "mine.yaml", "was not written by render"},
		"another folder":                      {dir: "backup", refusal: "was not written by render"},
		"its own file":                        {"out", old.name, "mine.yaml", ""},
		"another project's":                   {"out", old.name, "other.yaml", "was rendered from"},
		"a renamed project's":                 {"out", old.name, "gone.yaml", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			path := filepath.Join(c.dir, old.name)
			testenv.WriteFiles(t, ".", map[string]string{"mine.yaml": "", "other.yaml": "", path: string(old.text)})
			if err := os.Chmod(path, safefile.Private); err != nil {
				t.Fatal(err)
			}
			if c.listed != "" {
				earlier := &record{dir: c.dir, Files: map[string]recorded{}}
				earlier.settle(earlier.project(c.from), output{name: c.listed, text: old.text})
				if err := earlier.save(); err != nil {
					t.Fatal(err)
				}
			}
			record, err := readRecord(c.dir)
			if err != nil {
				t.Fatal(err)
			}
			desired := &Desired{Cluster: &spec.Cluster{Path: "mine.yaml"}}
			err = desired.requireOurs(record, output{name: old.name, text: []byte("new")})
			if (err != nil) != (c.refusal != "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("got %v, want %q", err, c.refusal)
			}
		})
	}
}

func TestOnlyRendersOwnFolderGetsAnIgnoreFileThatHidesItself(t *testing.T) {
	t.Chdir(t.TempDir())
	for dir, want := range map[string]bool{".": false, "new": true} {
		if err := prepareFolder(t.Context(), &record{dir: dir}, []output{{name: "c1.yaml"}}); err != nil {
			t.Fatal(err)
		}
		rules, _ := os.ReadFile(filepath.Join(dir, safefile.IgnoreFile))
		if !strings.Contains(string(rules), "/c1.yaml") || strings.Contains(string(rules), "/.gitignore") != want {
			t.Errorf("%s has the rules %q", dir, rules)
		}
	}
}

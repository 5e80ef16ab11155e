package safefile

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/talward/talward/internal/testenv"
)

func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	testenv.Require(t, "git")
	output, err := exec.CommandContext(t.Context(), "git", append([]string{"-C", dir}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("git %s: %v\n%s", args, err, output)
	}
	return string(output)
}

func staged(t *testing.T, dir string) string {
	t.Helper()
	git(t, dir, "add", "-A")
	return strings.Join(strings.Fields(git(t, dir, "ls-files")), " ")
}

func TestGitStagesNoPrivateFile(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  string
	}{
		"no rules":               {nil, "a/mine"},
		"an exception above":     {map[string]string{".gitignore": "!*\n"}, ".gitignore a/mine"},
		"an exception beside it": {map[string]string{"a/.gitignore": "*\n!*"}, "a/.gitignore a/mine"},
		"rules for other files":  {map[string]string{"a/.gitignore": "# etcd*\r\netcd.db/\r\n*/etcd.db\r\n etcd.db\r\n"}, "a/.gitignore a/mine"},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			git(t, root, "init", "-q")
			testenv.WriteFiles(t, root, c.files)
			testenv.WriteFiles(t, root, map[string]string{"a/mine": ""})
			for _, file := range []string{"etcd.db", "#a [b]*\\ ", "!x", "new\nline", "e-20261231T101010Z.db", "e-20270101T000000.123Z.db"} {
				err := CreateFrom(filepath.Join(root, "a", file), Private, func(io.Writer) error {
					if got := staged(t, root); got != c.want {
						t.Errorf("while %q is written, Git stages %s", file, got)
					}
					return nil
				})
				if err != nil {
					t.Fatal(err)
				}
			}
			if err := Replace(filepath.Join(root, "a", "journal"), nil, Private); err != nil {
				t.Fatal(err)
			}
			if got := staged(t, root); got != c.want {
				t.Errorf("Git stages %s", got)
			}
			if rules, _ := os.ReadFile(filepath.Join(root, "a", IgnoreFile)); strings.Count(string(rules), "/e-") != 1 {
				t.Errorf("dated files do not share a line:\n%s", rules)
			}
		})
	}
}

func TestAProjectMayBecomeARepositoryLater(t *testing.T) {
	project, backups := t.TempDir(), t.TempDir()
	t.Chdir(project)
	for _, path := range []string{"etcd.db", filepath.Join(backups, "etcd.db")} {
		if err := Create(path, nil, Private); err != nil {
			t.Fatal(err)
		}
	}
	git(t, project, "init", "-q")
	if got := staged(t, project); got != "" {
		t.Errorf("Git stages %s", got)
	}
	if entries, _ := os.ReadDir(backups); len(entries) != 1 {
		t.Errorf("a folder elsewhere has %v", entries)
	}
}

func TestARedirectedStreamIsProtected(t *testing.T) {
	root := t.TempDir()
	git(t, root, "init", "-q")
	testenv.WriteFiles(t, root, map[string]string{"tracked": ""})
	staged(t, root)
	for name, refused := range map[string]bool{"admin.conf": false, "tracked": true} {
		file, err := os.Create(filepath.Join(root, name))
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		if err := file.Chmod(Public); err != nil {
			t.Fatal(err)
		}
		err = Protect(t.Context(), file)
		if info, _ := file.Stat(); (err != nil) != refused || info.Mode().Perm() != Private {
			t.Errorf("%s has mode %s, and gives %v", name, info.Mode(), err)
		}
	}
	if got := staged(t, root); got != "tracked" {
		t.Errorf("Git stages %s", got)
	}
}

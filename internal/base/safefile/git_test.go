package safefile

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/talward/talward/internal/lab/testenv"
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
			for _, file := range []string{"etcd.db", ":x", "#a [b]*\\ ", "!x", "new\nline", "e-20261231T101010Z.db", "e-20270101T000000.123Z.db"} {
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
			if err := MkdirAll(filepath.Join(root, "own"), 0o700); err != nil {
				t.Fatal(err)
			}
			if err := Replace(filepath.Join(root, "own", "journal"), nil, Private); err != nil {
				t.Fatal(err)
			}
			if got := staged(t, root); got != c.want {
				t.Errorf("Git stages %s", got)
			}
			if rules, _ := os.ReadFile(filepath.Join(root, ".git", "info", "exclude")); strings.Count(string(rules), "/a/e-") != 1 {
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
	if got := staged(t, project); got != IgnoreFile {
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
		err = Protect(t.Context(), file, t.Errorf)
		if info, _ := file.Stat(); (err != nil) != refused || info.Mode().Perm() != Private {
			t.Errorf("%s has mode %s, and gives %v", name, info.Mode(), err)
		}
	}
	if got := staged(t, root); got != "tracked" {
		t.Errorf("Git stages %s", got)
	}
}

func TestASecretStaysIgnoredAfterAStashOrAMove(t *testing.T) {
	root := t.TempDir()
	git(t, root, "init", "-q")
	git(t, root, "config", "user.name", "a")
	git(t, root, "config", "user.email", "a@example.com")
	testenv.WriteFiles(t, root, map[string]string{"a/.gitignore": "mine\n"})
	staged(t, root)
	git(t, root, "commit", "-qm", "first")
	for _, name := range []string{"tc", "a/kubeconfig"} {
		if err := Create(filepath.Join(root, name), nil, Private); err != nil {
			t.Fatal(err)
		}
	}
	git(t, root, "stash")
	testenv.WriteFiles(t, root, map[string]string{"a/tc": ""})
	if got := staged(t, root); got != "a/.gitignore a/tc" {
		t.Errorf("Git stages %s", got)
	}
	git(t, root, "stash", "pop")
	git(t, root, "mv", "a", "b")
	if got := staged(t, root); got != "b/.gitignore b/tc" {
		t.Errorf("with the folder renamed, Git stages %s", got)
	}
}

func TestTrackedFilesAreKnownWhenGitFails(t *testing.T) {
	for variable, value := range map[string]string{"PATH": "", "GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"} {
		t.Run(variable, func(t *testing.T) {
			root, packed := t.TempDir(), t.TempDir()
			for _, dir := range []string{root, packed} {
				git(t, dir, "init", "-q")
				testenv.WriteFiles(t, dir, map[string]string{"rendered/c1.yaml": "", "docs/kubeconfig": ""})
				staged(t, dir)
			}
			testenv.WriteFiles(t, root, map[string]string{"rendered/intended": ""})
			git(t, root, "add", "-N", "rendered/intended")
			git(t, packed, "update-index", "--index-version", "4")
			t.Setenv(variable, value)
			for name, tracked := range map[string]bool{
				"rendered/c1.yaml": true, "rendered/intended": true,
				"rendered/c1": false, "c1.yaml": false, "kubeconfig": false,
			} {
				err := hideUntracked(t.Context(), filepath.Join(root, name))
				if (err != nil) != tracked || tracked && !strings.Contains(err.Error(), "so the secrets") {
					t.Errorf("%s gives %v", name, err)
				}
			}
			if rules, _ := os.ReadFile(filepath.Join(root, IgnoreFile)); !strings.Contains(string(rules), "\n/kubeconfig\n") {
				t.Errorf("the .gitignore has %q", rules)
			}
			if err := RequireUntracked(t.Context(), packed, "rendered/c1.yaml"); err == nil {
				t.Error("an index that cannot be searched counts as empty")
			}
		})
	}
}

func TestARedirectThatCannotBeFoundGetsAWarning(t *testing.T) {
	defer func(old string) { openFiles = old }(openFiles)
	openFiles = t.TempDir()
	t.Chdir(t.TempDir())
	for path, want := range map[string]bool{"near": false, filepath.Join(t.TempDir(), "far"): true} {
		file, err := os.Create(path)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		warned := false
		if err := Protect(t.Context(), file, func(string, ...any) { warned = true }); err != nil || warned != want {
			t.Errorf("%s: warned is %t, with %v", path, warned, err)
		}
	}
}

func TestScratchFoldersShareAPattern(t *testing.T) {
	if got := Pattern("a/.talward-123/member.db"); got != "a/.talward-*/member.db" {
		t.Errorf("the pattern is %s", got)
	}
}

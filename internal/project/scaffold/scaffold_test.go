package scaffold

import (
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/safefile"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/model/spec"
)

func options(dir string) Options {
	return Options{
		File: filepath.Join(dir, "cluster.yaml"), Name: "007", Endpoint: "https://[2001:db8::1]:6443",
		Talos: version.Version{Minor: 13, Patch: 9}, Kubernetes: version.Version{Minor: 34, Patch: 3},
	}
}

func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for _, entry := range entries {
		text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			t.Fatal(err)
		}
		files[entry.Name()] = string(text)
	}
	return files
}

func ignores(t *testing.T, dir, pattern string) bool {
	t.Helper()
	return slices.Contains(strings.Split(contents(t, dir)[".gitignore"], "\n"), pattern)
}

func wantInit(t *testing.T, o Options, names ...string) {
	t.Helper()
	var want []string
	for _, name := range names {
		want = append(want, filepath.Join(filepath.Dir(o.File), name))
	}
	if got, err := Init(t.Context(), o); err != nil || !slices.Equal(got, want) {
		t.Fatalf("wrote %q, %v, want %q", got, err, want)
	}
}

func TestANewProjectLoadsAndKeepsItsSecretsOutOfGit(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	o := options(dir)
	wantInit(t, o, "cluster.yaml", "secrets.yaml", ".gitignore")
	cluster, findings := spec.Load(t.Context(), o.File)
	if findings.HasErrors() {
		t.Fatal(findings)
	}
	if cluster.Name.Value != o.Name || cluster.Endpoint.Value != o.Endpoint || cluster.Contract != 13 ||
		cluster.KubernetesVersion != o.Kubernetes || cluster.Nodes[0].TalosVersion != o.Talos {
		t.Errorf("got:\n%s", contents(t, dir)["cluster.yaml"])
	}
	if _, err := secrets.Load(t.Context(), cluster); err != nil {
		t.Error(err)
	}
	if info, err := os.Stat(filepath.Join(dir, "secrets.yaml")); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the secrets are not private: %+v, %v", info, err)
	}
	for _, pattern := range []string{"secrets.yaml", "talosconfig", "kubeconfig", "*.snapshot"} {
		if !ignores(t, dir, pattern) {
			t.Errorf("%s is not ignored", pattern)
		}
	}
}

func TestSecretsThatAreThereAreUsedAsTheyAre(t *testing.T) {
	dir := t.TempDir()
	o := options(dir)
	bundle, err := o.newSecrets(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	testenv.WriteFiles(t, dir, map[string]string{"secrets.yaml": string(bundle), ".gitignore": "mine"})
	o.Age = []string{"age1someone"}
	if _, err := Init(t.Context(), o); !finding.From(err, finding.Failed).Has(finding.FileExists) {
		t.Errorf("secrets in clear pass for encrypted ones: %v", err)
	}
	wantInit(t, options(dir), "cluster.yaml", ".gitignore")
	if contents(t, dir)["secrets.yaml"] != string(bundle) {
		t.Error("the secrets have changed")
	}
	if !ignores(t, dir, "mine") || !ignores(t, dir, "secrets.yaml") {
		t.Errorf("got:\n%s", contents(t, dir)[".gitignore"])
	}
}

func TestEncryptedSecretsAreLeftForGit(t *testing.T) {
	testenv.Require(t, "sops")
	// None of the workstation's key services may be asked.
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "SOPS_") {
			t.Setenv(name, "")
		}
	}
	_, recipient, err := testenv.AgeKey()
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	o := options(dir)
	o.Age = []string{recipient}
	wantInit(t, o, "cluster.yaml", "secrets.yaml", ".gitignore")
	if text := contents(t, dir)["secrets.yaml"]; !strings.Contains(text, "bootstraptoken: ENC[") || !strings.Contains(text, recipient) {
		t.Error("the secrets are not encrypted for the recipient")
	}
	if ignores(t, dir, "secrets.yaml") {
		t.Error("the encrypted secrets are ignored")
	}
}

func TestARefusedInitLeavesTheFolderAsItWas(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		amend func(*Options)
		want  finding.Code
	}{
		"a cluster file":     {files: map[string]string{"cluster.yaml": "mine"}, want: finding.FileExists},
		"not a bundle":       {files: map[string]string{"secrets.yaml": "mine: true"}, want: finding.FileExists},
		"a bad endpoint":     {amend: func(o *Options) { o.Endpoint = "not a URL" }, want: finding.Usage},
		"Kubernetes too old": {amend: func(o *Options) { o.Kubernetes.Minor = 30 }, want: finding.KubernetesRange},
		"Kubernetes too new": {amend: func(o *Options) { o.Kubernetes.Minor = 37 }, want: finding.KubernetesRange},
	} {
		dir := t.TempDir()
		testenv.WriteFiles(t, dir, c.files)
		o := options(dir)
		if c.amend != nil {
			c.amend(&o)
		}
		if _, err := Init(t.Context(), o); !finding.From(err, finding.Failed).Has(c.want) {
			t.Errorf("%s: got %v, want %s", name, err, c.want)
		}
		if got := contents(t, dir); !maps.Equal(got, c.files) {
			t.Errorf("%s: the folder has %q", name, slices.Sorted(maps.Keys(got)))
		}
	}
}

func TestNoFileIsWrittenIfOneIsTaken(t *testing.T) {
	dir, mine := t.TempDir(), map[string]string{"b.yaml": "mine"}
	testenv.WriteFiles(t, dir, mine)
	_, err := Write(t.Context(), dir, []safefile.File{{Path: "a.yaml", Mode: safefile.Public}, {Path: "b.yaml", Mode: safefile.Public}}, nil)
	got := finding.From(err, finding.Failed)
	if len(got) != 1 || got[0].Code != finding.FileExists || got[0].Source.File != filepath.Join(dir, "b.yaml") {
		t.Errorf("got %v", err)
	}
	if got := contents(t, dir); !maps.Equal(got, mine) {
		t.Errorf("the folder has %q", got)
	}
}

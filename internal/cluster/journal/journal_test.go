package journal

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/talward/talward/internal/base/finding"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheJournalOutlivesAnOutage(t *testing.T) {
	api, here, there := fake.NewClientset(), t.TempDir(), t.TempDir()
	load := func(dir string, reachable bool, want string) *Journal {
		t.Helper()
		j, err := Load(t.Context(), dir, api, reachable)
		must(t, err)
		if got := strings.Join(slices.Sorted(maps.Keys(j.Entries())), " "); got != want {
			t.Fatalf("the open entries are %q, not %q", got, want)
		}
		return j
	}
	j := load(here, true, "")
	must(t, j.Write(Entry{Node: "a", Operation: Reboot}))
	must(t, j.Write(Entry{Node: "b", Operation: Reboot}))
	must(t, j.Sync(t.Context()))

	// While Kubernetes is down, the local copy stands in and keeps what changes.
	j = load(here, false, "a b")
	must(t, j.Close("a"))
	must(t, j.Write(Entry{Node: "c", Operation: Install}))
	load(there, true, "a b")
	must(t, load(here, true, "b c").Sync(t.Context()))

	// What another workstation finished does not come back from the local copy.
	j = load(there, true, "b c")
	must(t, j.Close("b"))
	must(t, j.Sync(t.Context()))
	j = load(here, true, "c")

	// Nor does it when this one crashed with a change unsent. An operation that never got there is kept.
	must(t, j.Write(Entry{Node: "c", Operation: Install, Touched: true}))
	must(t, j.Write(Entry{Node: "d", Operation: Remove}))
	must(t, j.Write(Entry{Node: "d", Operation: Remove, Touched: true}))
	if !load(here, true, "c d").Entries()["c"].Touched {
		t.Error("the unsent change is lost")
	}
	j = load(there, true, "c")
	must(t, j.Close("c"))
	must(t, j.Sync(t.Context()))
	load(here, true, "d")
}

func TestARunThatWasCutOffDoesNotOverwriteItsSuccessor(t *testing.T) {
	for name, last := range map[string]func(*Journal, Entry) error{
		"it gives up":        func(j *Journal, e Entry) error { e.Failed = true; return j.Write(e) },
		"it drops its entry": func(j *Journal, e Entry) error { return j.Close(e.Node) },
	} {
		for _, takenOver := range []bool{true, false} {
			api, here := fake.NewClientset(), t.TempDir()
			load := func(dir string) *Journal {
				j, err := Load(t.Context(), dir, api, true)
				must(t, err)
				return j
			}
			first, entry := load(here), Entry{Node: "a", Operation: Remove}
			must(t, errors.Join(first.Write(entry), first.Sync(t.Context())))
			if second := load(t.TempDir()); takenOver {
				must(t, errors.Join(second.Write(Entry{Node: "a", Operation: Remove, ResetSent: true}), second.Sync(t.Context())))
			}
			must(t, errors.Join(first.Write(entry), last(first, entry)))
			got := load(here).Entries()["a"]
			if own := got.Failed || !got.Open(); got.ResetSent != takenOver || own == takenOver {
				t.Errorf("%s, taken over %t: its next run has %+v", name, takenOver, got)
			}
		}
	}
}

func TestStoredEntriesKeepTheirMeaning(t *testing.T) {
	stored := func(text string) (*Journal, error) {
		configMap := &corev1.ConfigMap{ObjectMeta: objectMeta(ConfigMapName), Data: map[string]string{"a": text}}
		return Load(t.Context(), t.TempDir(), fake.NewClientset(configMap), true)
	}
	j, err := stored(`{"version":1,"node":"a","operation":"reboot","uuid":"u","bootID":"b","touched":true,"later":"field"}`)
	must(t, err)
	if e := j.Entries()["a"]; !e.Open() || e.BootID != "b" || !e.Touched || e.UUID != "u" {
		t.Errorf("got %+v", e)
	}
	for _, text := range []string{`{"version":2,"node":"a"}`, `{`} {
		if _, err := stored(text); err == nil {
			t.Errorf("%s was taken", text)
		}
	}
}

func TestADamagedLocalJournalIsReportedAndKept(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal.json")
	must(t, os.WriteFile(path, []byte("{"), 0o600))
	_, err := Load(t.Context(), filepath.Dir(path), fake.NewClientset(), true)
	if found := finding.From(err, ""); !found.Has(finding.FileUnreadable) || found[0].Source.File != path {
		t.Errorf("got %v", err)
	}
	if text, _ := os.ReadFile(path); string(text) != "{" {
		t.Errorf("the file now holds %q", text)
	}
}

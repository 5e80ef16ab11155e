package journal

import (
	"maps"
	"slices"
	"testing"

	"k8s.io/client-go/kubernetes/fake"
)

func TestARestoreVoidsEveryOtherEntry(t *testing.T) {
	api, here, there := fake.NewClientset(), t.TempDir(), t.TempDir()
	load := func(dir string, reachable bool) *Journal {
		t.Helper()
		j, err := Load(t.Context(), dir, api, reachable)
		must(t, err)
		return j
	}
	restoring := load(here, false)
	must(t, restoring.Write(Entry{Node: "cp1", Operation: Restore, Backup: &Backup{Digest: "new"}, Bootstrap: true}))

	// The snapshot's entries are newer by their writer's clock, and one change never reached it.
	other := load(there, true)
	must(t, other.Write(Entry{Node: "cp1", Operation: Repair}))
	must(t, other.Write(Entry{Node: "w1", Operation: Restore, Backup: &Backup{Digest: "old"}}))
	must(t, other.Sync(t.Context()))
	must(t, other.Write(Entry{Node: "w2", Operation: Remove}))
	if !load(here, true).Entries()["cp1"].Bootstrap {
		t.Fatal("the snapshot's entry took the place of the restore's")
	}

	must(t, restoring.Void(t.Context(), "new"))
	for _, dir := range []string{here, there} {
		if entries := load(dir, true).Entries(); len(entries) != 1 || !entries["cp1"].Restores("new") {
			t.Errorf("the entries are those of %v", slices.Sorted(maps.Keys(entries)))
		}
	}
	must(t, load(there, true).Write(Entry{Node: "w3", Operation: Reboot}))
	if !load(there, true).Entries()["w3"].Open() {
		t.Error("a change after the restore is void")
	}
}

package journal

import (
	"maps"
	"slices"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes/fake"

	"github.com/talward/talward/internal/model/facts"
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

func TestTheMachinesShowARestoreUntilTheClusterDoes(t *testing.T) {
	api := fake.NewClientset()
	entry := Entry{
		Node: "cp1", Operation: Restore, Touched: true, Updated: time.Now(), Backup: &Backup{Digest: "file", Began: time.Now().UTC()},
	}
	on := func(state string) facts.Machine {
		return facts.Machine{Name: "cp1", Volumes: map[string]facts.Provisioned{"STATE": {PartitionUUID: state}}}
	}
	text, err := entry.Mark(on("first"))
	must(t, err)
	load := func(dir, state string, reachable bool) *Journal {
		m := on(state)
		m.Traces.Mark = text
		j, err := Load(t.Context(), dir, api, reachable)
		must(t, err)
		must(t, j.Adopt([]facts.Machine{m}))
		return j
	}
	if load(t.TempDir(), "second", false).Entries()["cp1"].Open() {
		t.Error("the mark outlives the install that it was left in")
	}
	j := load(t.TempDir(), "first", false)
	if !j.Entries()["cp1"].Restores("file") {
		t.Fatal("another workstation does not see the restore")
	}

	// A workstation crashes with a change unsent, and this one finishes. The machine was left out, and keeps its mark.
	must(t, j.Void(t.Context(), "file"))
	crashed := t.TempDir()
	must(t, load(crashed, "first", true).Write(entry))
	must(t, j.Close("cp1"))
	must(t, j.Sync(t.Context()))
	if load(crashed, "first", true).Entries()["cp1"].Open() {
		t.Error("a restore that is over is open again")
	}
}

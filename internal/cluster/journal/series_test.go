package journal

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes/fake"
)

func TestWhatASeriesLeavesInTheJournal(t *testing.T) {
	for _, test := range []struct {
		name string
		// Of w1, w2 and w3, the series has finished done and has begun on open. Another command has rebooted other.
		done, open, other  string
		succeeded, offline bool
		age                time.Duration
		due, entries       string
	}{
		{name: "stopped in the first node", open: "w1", due: "w1 w2 w3", entries: "_due w1"},
		{name: "given up on the first node"},
		{name: "stopped between nodes", done: "w1", due: "w2 w3", entries: "_due w1"},
		{name: "complete", done: "w1 w2 w3"},
		{name: "completed by apply", done: "w1", other: "w2 w3"},
		{name: "one more by another reboot", done: "w1", other: "w2", succeeded: true, due: "w3", entries: "_due"},
		{name: "lapsed", done: "w1", age: seriesLifetime + time.Minute},
		{name: "lapsed, in a copy that may be old", done: "w1", age: seriesLifetime + time.Minute, offline: true, entries: "_due w1"},
	} {
		t.Run(test.name, func(t *testing.T) {
			j, err := Load(t.Context(), t.TempDir(), fake.NewClientset(), !test.offline)
			must(t, err)
			must(t, j.Expect([]string{"w3", "w1", "w2"}))
			for node := range strings.FieldsSeq(test.done) {
				must(t, j.Write(Entry{Node: node, Operation: Reboot, DoneIn: "hash"}))
			}
			for node := range strings.FieldsSeq(test.done + " " + test.other) {
				must(t, j.Rebooted(node))
			}
			if test.open != "" {
				must(t, j.Write(Entry{Node: test.open, Operation: Reboot}))
			}
			now := time.Now().Add(test.age)
			must(t, j.TidySeries(test.succeeded, now))
			due, entries := strings.Join(Due(j.Entries(), now), " "), strings.Join(slices.Sorted(maps.Keys(j.Entries())), " ")
			if due != test.due || entries != test.entries {
				t.Errorf("%q are due and %q have entries, want %q and %q", due, entries, test.due, test.entries)
			}
		})
	}
}

func TestFinishedNodesWithoutAListAreKept(t *testing.T) {
	j, err := Load(t.Context(), t.TempDir(), fake.NewClientset(), true)
	must(t, err)
	must(t, j.Write(Entry{Node: "w1", Operation: Reboot, DoneIn: "hash"}))
	must(t, j.TidySeries(false, time.Now()))
	if j.Entries()["w1"].DoneIn != "hash" {
		t.Errorf("the journal has %v", j.Entries())
	}
}

func TestAListThatWasNeverSentDoesNotComeBack(t *testing.T) {
	api, dir := fake.NewClientset(), t.TempDir()
	j, err := Load(t.Context(), dir, api, true)
	must(t, err)
	must(t, j.Expect([]string{"w1", "w2"}))
	j, err = Load(t.Context(), dir, api, true)
	must(t, err)
	if due := Due(j.Entries(), time.Now()); len(due) > 0 {
		t.Errorf("%v are due", due)
	}
}

package gate

import (
	"testing"
	"time"

	"github.com/talward/talward/internal/model/facts"
)

// data has keys at the given revisions.
func data(revisions map[string]int64) *facts.Backup {
	b := &facts.Backup{Objects: map[string]facts.Change{}, Deleted: map[string]int64{}, Keys: len(revisions)}
	for key, revision := range revisions {
		b.Objects[key], b.Revision = facts.Change{Revision: revision}, max(b.Revision, revision)
	}
	return b
}

func TestBehind(t *testing.T) {
	file := data(map[string]int64{"a": 1, "b": 2, "/registry/leases/x": 3})
	if got := Behind(file, data(map[string]int64{"a": 1, "b": 2, "/registry/leases/x": 9, "/registry/events/y": 8})); len(got) > 0 {
		t.Errorf("heartbeats count as changes: %v", got)
	}
	wantText(t, Behind(file, data(map[string]int64{"a": 5, "c": 6})), "changes to: a; b; c")
}

func TestTheLossOfARestoreSaysHowMuchNewerTheDataIs(t *testing.T) {
	file, held := data(map[string]int64{"a": 1, "b": 2}), data(map[string]int64{"a": 1, "b": 40, "/registry/leases/x": 52})
	file.Written = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	held.Written = file.Written.Add(3 * time.Hour)
	for want, got := range map[string]string{
		"at revision 52, which is 50 revisions and 3 hours newer than the snapshot, with changes to 1 object": lead(file, held),
		"at revision 2, which is no newer than the snapshot":                                                  lead(held, file),
		"which cannot be read, with any change after revision 2":                                              lead(file, nil),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestRestored(t *testing.T) {
	file := data(map[string]int64{"a": 1, "b": 5, "c": 9})
	for name, c := range map[string]struct {
		keys  map[string]int64
		amend func(*facts.Backup)
		right bool
	}{
		"as it was":             {keys: map[string]int64{"a": 1, "b": 5, "c": 9}, right: true},
		"with later changes":    {map[string]int64{"a": 1, "b": 11, "d": 12}, func(b *facts.Backup) { b.Deleted["c"] = 10 }, true},
		"compacted since":       {map[string]int64{"a": 1, "b": 11}, func(b *facts.Backup) { b.Compacted = 11 }, true},
		"empty":                 {},
		"an older snapshot":     {keys: map[string]int64{"a": 1, "b": 5, "d": 12}},
		"a new cluster":         {keys: map[string]int64{"a": 1, "b": 3, "c": 9}},
		"one that has run long": {map[string]int64{"a": 20, "b": 21, "c": 22}, func(b *facts.Backup) { b.Compacted = 20 }, false},
		"other values": {
			map[string]int64{"b": 5, "c": 9}, func(b *facts.Backup) { b.Objects["a"] = facts.Change{Revision: 1, Sum: 7} }, false,
		},
	} {
		now := data(c.keys)
		if c.amend != nil {
			c.amend(now)
		}
		if got := Restored(file, now); (len(got) == 0) != c.right {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

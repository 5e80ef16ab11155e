package journal

import (
	"slices"
	"time"
)

// A reboot of several nodes is a series. The journal knows two things of one that has
// stopped short: the finished nodes, whose entries have DoneIn, and one list of those
// that are due. The first keeps the same command from starting over; the second is for doctor.

// seriesLifetime is how long both are kept. After that, the same command means a new round.
const seriesLifetime = 24 * time.Hour

// dueKey is the entry that holds the list. No node can have this name, and it is never open.
const dueKey = "_due"

// Lapsed reports whether an entry is too old to count for a series.
func (e Entry) Lapsed(now time.Time) bool { return now.Sub(e.Updated) >= seriesLifetime }

// Due returns the nodes that a series has yet to reboot.
func Due(entries map[string]Entry, now time.Time) []string {
	if list := entries[dueKey]; !list.Lapsed(now) {
		return list.Due
	}
	return nil
}

// Expect adds the nodes of a series that begins to those that are due.
func (j *Journal) Expect(nodes []string) error {
	j.dueMu.Lock()
	defer j.dueMu.Unlock()
	entries := j.Entries()
	due := Due(entries, time.Now())
	return j.Write(Entry{
		Node: dueKey, Touched: len(due) > 0 && entries[dueKey].Touched,
		Due: slices.Compact(slices.Sorted(slices.Values(slices.Concat(due, nodes)))),
	})
}

// Rebooted takes a node off those that are due, whichever command has rebooted it.
func (j *Journal) Rebooted(node string) error {
	j.dueMu.Lock()
	defer j.dueMu.Unlock()
	due := Due(j.Entries(), time.Now())
	i := slices.Index(due, node)
	if i < 0 {
		return nil
	}
	return j.Write(Entry{Node: dueKey, Touched: true, Due: slices.Concat(due[:i], due[i+1:])})
}

// TidySeries drops what has lapsed, and a series that is complete or was given up on its
// first node. After a reboot command that has succeeded, any other starts over.
func (j *Journal) TidySeries(succeeded bool, now time.Time) error {
	// The local copy may be old, and closing its entries would close what others have opened since.
	if !j.merged && !succeeded {
		return nil
	}
	entries := j.Entries()
	list, listed := entries[dueKey]
	complete, begun := listed && len(list.Due) == 0, list.Touched
	for _, entry := range entries {
		begun = begun || entry.Open() && entry.Operation == Reboot
		if entry.DoneIn != "" && (succeeded || complete || entry.Lapsed(now)) {
			if err := j.Leave(entry); err != nil {
				return err
			}
		}
	}
	if listed && (complete || !begun || list.Lapsed(now)) {
		return j.Close(dueKey)
	}
	return nil
}

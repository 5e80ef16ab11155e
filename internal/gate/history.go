package gate

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
)

// churn are the keys that a cluster rewrites all the time, and again after a restore.
var churn = []string{
	"/registry/leases/", "/registry/masterleases/", "/registry/events/", "/registry/configmaps/kube-system/talward-journal", "compact_rev_key",
}

// differences returns the keys, other than churn, in which two copies of etcd's data differ.
func differences(a, b *facts.Backup) (keys []string) {
	for key, change := range b.Objects {
		if a.Objects[key] != change {
			keys = append(keys, key)
		}
	}
	for key := range a.Objects {
		if _, kept := b.Objects[key]; !kept {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return slices.DeleteFunc(keys, func(key string) bool {
		return slices.ContainsFunc(churn, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
}

// Span words the time between two moments.
func Span(a, b time.Time) string {
	if b.Sub(a).Abs() < time.Second {
		return "under a second"
	}
	return strings.TrimSpace(humanize.RelTime(a, b, "", ""))
}

// lead says how much newer than the file a member's data is.
func lead(file, held *facts.Backup) string {
	switch {
	case held == nil:
		return fmt.Sprintf("which cannot be read, with any change after revision %d", file.Revision)
	case held.Revision <= file.Revision:
		return fmt.Sprintf("at revision %d, which is no newer than the snapshot", held.Revision)
	}
	ahead := english.Plural(int(held.Revision-file.Revision), "revision", "")
	if !file.Written.IsZero() && held.Written.After(file.Written) {
		ahead += " and " + Span(file.Written, held.Written)
	}
	return fmt.Sprintf("at revision %d, which is %s newer than the snapshot, with changes to %s",
		held.Revision, ahead, english.Plural(len(differences(file, held)), "object", ""))
}

// Behind refuses a file that lacks changes which a working member has, as saved just now.
func Behind(file, now *facts.Backup) finding.List {
	changed := differences(file, now)
	if len(changed) == 0 {
		return nil
	}
	return finding.List{finding.SnapshotBehind.Errorf("the file has revision %d and etcd %d, and the restore would undo the changes to: %s",
		file.Revision, now.Revision, summary(changed)).
		Fixf("stop what writes them, and restore a newer snapshot, such as %s", now.Path)}
}

// Restored refuses a member whose data is not the file's with later changes on top. Talos keeps the revisions when it
// restores, so what the member has from before the file's last one must be the file's, and what it lacks was deleted since.
func Restored(file, now *facts.Backup) finding.List {
	var wrong []string
	same := 0
	for key, change := range now.Objects {
		if change == file.Objects[key] {
			same++
		} else if change.Revision <= file.Revision {
			wrong = append(wrong, key)
		}
	}
	// A compaction forgets deletions.
	for key := range file.Objects {
		if _, kept := now.Objects[key]; !kept && now.Compacted <= file.Revision && now.Deleted[key] <= file.Revision {
			wrong = append(wrong, key)
		}
	}
	if len(wrong) == 0 && same > 0 {
		return nil
	}
	slices.Sort(wrong)
	return finding.List{finding.EtcdAlive.Errorf("etcd runs, but not with the snapshot's data, as when someone else has bootstrapped it: "+
		"it has %d of the file's %d keys, and differs in %s",
		same, file.Keys, summary(append(wrong, "all")[:max(len(wrong), 1)])).
		Fixf("run the same command again, and it says how to clear that cluster")}
}

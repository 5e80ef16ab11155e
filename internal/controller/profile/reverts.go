package profile

import (
	"maps"
	"time"

	"github.com/talward/talward/internal/base/finding"
)

// A node that has needed the same change this often within a truce is left alone until that is over.
const (
	mostChanges = 3
	truce       = 24 * time.Hour
)

// reverts keeps the controller from fighting with the owner of a node's config, which would
// restart the kubelet in every round.
type reverts map[jobKey]changeCount

type changeCount struct {
	generation int64
	count      int
	last       time.Time
}

// note counts a change that has succeeded.
func (r reverts) note(j job, now time.Time) {
	maps.DeleteFunc(r, func(_ jobKey, c changeCount) bool { return now.Sub(c.last) >= truce })
	c := r[j.key()]
	if c.generation != j.resource.Generation {
		c.count = 0
	}
	r[j.key()] = changeCount{j.resource.Generation, c.count + 1, now}
}

// refusal says why a job must not start, if so.
func (r reverts) refusal(j job, now time.Time) finding.List {
	c := r[j.key()]
	// The agent gets its time to report the last change.
	since := now.Sub(c.last)
	if j.resumes || c.generation != j.resource.Generation || c.count < mostChanges || since < firstRetry || since >= truce {
		return nil
	}
	return finding.List{finding.ProfileReverted.Errorf(
		"the node has lost the profile's settings %d times, so it is left alone for a day, or until the profile changes", c.count).
		Fixf("add the patch wherever the node's config comes from; with mode: Preprovisioned the status has it")}
}

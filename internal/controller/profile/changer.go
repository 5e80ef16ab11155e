package profile

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/nodeconfig/nodeprofile"
)

const (
	// firstRetry is also the time that the agent gets to report a change that succeeded.
	firstRetry = 30 * time.Second
	lastRetry  = 10 * time.Minute
	// A drain that is given up has evicted pods for nothing, so it is repeated far less often.
	firstDrainRetry, lastDrainRetry = time.Hour, 6 * time.Hour
	// rest is the pause of all jobs while the command line or a repair holds the lock, or
	// once so many have failed in a row that the cause is hardly their nodes'.
	rest, failuresToRest = 10 * time.Second, 3
)

// job is one node to bring to one profile.
type job struct {
	profile  *nodeprofile.Profile
	resource *v1alpha1.NodeProfile
	node     nodeprofile.Node
	// resumes says that an earlier job has begun to change the node.
	resumes bool
}

type jobKey struct {
	profile types.UID
	node    string
}

func (j job) key() jobKey { return jobKey{j.resource.UID, j.node.Name} }

// circumstances are those under which a job is tried again at once.
type circumstances struct {
	generation int64
	bootID     string
}

func (j job) circumstances() circumstances {
	return circumstances{j.resource.Generation, j.node.BootID}
}

// outcome is how a job ended.
type outcome struct {
	// findings is empty if it succeeded.
	findings finding.List
	// unfinished says that the node has been changed, and not seen through.
	unfinished bool
	// changed says that there was work, and that it is done.
	changed bool
}

// attempt is the last try of a job. It is lost with the process, which costs one more try.
type attempt struct {
	outcome
	under circumstances
	ended time.Time
	pause time.Duration
}

// turn is when the job last had one. A try that met the lock was none.
func (a attempt) turn() time.Time {
	if a.findings.Has(finding.Locked) {
		return time.Time{}
	}
	return a.ended
}

// changer picks the nodes of Managed profiles and has them changed, one at a time in the whole cluster.
type changer struct {
	change func(ctx context.Context, j job, progress func(string)) outcome
	// wake asks for a reconciliation.
	wake func()
	jobs chan job

	mu       sync.Mutex
	running  *job
	progress string
	attempts map[jobKey]attempt
	reverts  reverts
	// failures counts the jobs since the last that succeeded, and none starts before rested.
	failures int
	rested   time.Time
}

func newChanger(change func(context.Context, job, func(string)) outcome, wake func()) *changer {
	return &changer{change: change, wake: wake, jobs: make(chan job, 1), attempts: map[jobKey]attempt{}, reverts: reverts{}}
}

// Start does the jobs. The manager runs it only in the leader, and waits for it when it stops.
func (c *changer) Start(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case j := <-c.jobs:
			result := c.change(ctx, j, func(text string) {
				c.mu.Lock()
				c.progress = text
				c.mu.Unlock()
				c.wake()
			})
			if ctx.Err() == nil {
				c.record(j, result, time.Now())
				c.wake()
			}
		}
	}
}

func (c *changer) record(j job, result outcome, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last, pause := c.attempts[j.key()], firstRetry
	if result.changed {
		c.reverts.note(j, now)
	}
	if c.failures++; len(result.findings) == 0 {
		c.failures = 0
	}
	if result.findings.Has(finding.Locked) || c.failures >= failuresToRest {
		c.rested = now.Add(rest)
	}
	switch {
	case result.findings.Has(finding.Locked):
		pause = rest
	case result.findings.Has(finding.DrainBlocked):
		pause = min(max(2*last.pause, firstDrainRetry), lastDrainRetry)
	case last.under == j.circumstances() && len(last.findings) > 0 && len(result.findings) > 0:
		pause = min(max(2*last.pause, firstRetry), lastRetry)
	}
	c.attempts[j.key()] = attempt{result, j.circumstances(), now, pause}
	c.running, c.progress = nil, ""
}

// steer puts what the controller is doing into the profiles' verdicts, and starts a job if
// none runs. noAccess says why none can. It returns how soon a job is due again.
func (c *changer) steer(profiles []*judged, noAccess finding.List, now time.Time) (next time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	next = idle
	kept := map[jobKey]attempt{}
	var due []candidate
	for _, p := range profiles {
		queue := c.queue(p)
		if p.Managed && len(noAccess) > 0 {
			// The verdicts keep their commands, since someone else has to run them.
			p.lacksAccess(noAccess, len(queue))
			queue = nil
		}
		held := false
		for _, v := range queue {
			j := job{p.Profile, p.resource, v.Node, slices.Contains(p.unfinished, v.Node.Name)}
			if refusal := c.reverts.refusal(j, now); refusal != nil {
				v.Instead(refusal)
				continue
			}
			last, tried := c.attempts[j.key()]
			if tried = tried && last.under == j.circumstances(); tried {
				kept[j.key()] = last
			} else {
				last = attempt{}
			}
			// What went wrong on one node would go wrong on the next, unless it is only that node's memory.
			holds := j.resumes && (!last.findings.Has(finding.HugePagesShort) || v.Node.Cordoned)
			if wait := last.ended.Add(last.pause).Sub(now); tried && wait > 0 {
				next = min(next, wait)
			} else if !held {
				due = append(due, candidate{j, holds, last.turn()})
			}
			v.Instead(last.findings)
			held = held || holds
		}
	}
	c.attempts = kept
	if c.running == nil && len(due) > 0 {
		if wait := c.rested.Sub(now); wait > 0 {
			next = min(next, wait)
		} else {
			j := slices.MinFunc(due, candidate.compare).job
			c.running, c.progress = &j, "reading the cluster"
			c.jobs <- j
		}
	}
	c.showProgress(profiles)
	return next
}

// lacksAccess adds noAccess to the profile's problems, as mere warnings if no node is queued.
func (p *judged) lacksAccess(noAccess finding.List, queued int) {
	for _, f := range noAccess {
		if queued == 0 {
			f.Severity = finding.Warning
		}
		p.problems.Add(f)
	}
}

// showProgress tells the profile of the running job how far that has got. The caller holds c.mu.
func (c *changer) showProgress(profiles []*judged) {
	for _, p := range profiles {
		if c.running != nil && c.running.resource.UID == p.resource.UID {
			p.progress = c.running.node.Name + ": " + c.progress
		}
	}
}

// candidate is a job that may start.
type candidate struct {
	job
	// holds says that its profile's other nodes wait for it.
	holds bool
	turn  time.Time
}

// compare puts what was tried last at the end, so that nodes which keep failing starve no others.
func (c candidate) compare(other candidate) int {
	switch {
	case c.holds == other.holds:
		return c.turn.Compare(other.turn)
	case c.holds:
		return -1
	}
	return 1
}

// queue returns the verdicts that call for a job, unfinished ones first, and sets the profile's list of those.
func (c *changer) queue(p *judged) (queue []*nodeprofile.Verdict) {
	var fresh []*nodeprofile.Verdict
	for i := range p.verdicts {
		v := &p.verdicts[i]
		// The cached status may be older than the attempt.
		key := jobKey{p.resource.UID, v.Node.Name}
		unfinished := slices.Contains(p.resource.Status.Unfinished, v.Node.Name) || c.attempts[key].unfinished && !c.runs(key)
		if unfinished && p.Managed && (v.Changeable || v.Conflicts) {
			p.unfinished = append(p.unfinished, v.Node.Name)
		}
		if unfinished && v.Changeable {
			queue = append(queue, v)
		} else if v.Due {
			fresh = append(fresh, v)
		}
	}
	for _, name := range p.resource.Status.Unfinished {
		// The list outlasts a typo in the profile, and a running job takes its own node off.
		if (c.runs(jobKey{p.resource.UID, name}) || p.Findings.HasErrors()) && !slices.Contains(p.unfinished, name) {
			p.unfinished = append(p.unfinished, name)
		}
	}
	slices.Sort(p.unfinished)
	return append(queue, fresh...)
}

func (c *changer) runs(key jobKey) bool { return c.running != nil && c.running.key() == key }

// abandonedBy returns the nodes that a deleted profile leaves half changed. A job that runs speaks for itself.
func (c *changer) abandonedBy(deleted *v1alpha1.NodeProfile) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(deleted.Status.Unfinished), func(node string) bool { return c.runs(jobKey{deleted.UID, node}) })
}

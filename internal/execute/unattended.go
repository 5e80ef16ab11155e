package execute

import (
	"strings"
	"time"

	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
)

const (
	// retryPatience lets Talos, which tries again by itself, get over a failure that passes.
	retryPatience = 5 * time.Second
	// diskPatience is how long the install disk may take to appear, as an array does.
	diskPatience = time.Minute
)

// installWatch ends the wait for an install that Talos 1.14 keeps reporting an error for.
type installWatch struct {
	timeout time.Duration
	// since is when an error was first seen, and failed what kind it was.
	since  time.Time
	failed bool
}

// see returns nothing while the machine shows no error.
func (w *installWatch) see(m facts.Machine, now time.Time) (pending string, _ error) {
	if m.Install.Error == "" {
		return "", nil
	}
	if w.since.IsZero() || w.failed != m.Install.Failed {
		w.since, w.failed = now, m.Install.Failed
	}
	patience := diskPatience
	if w.failed {
		patience = retryPatience
	}
	if now.Sub(w.since) >= min(patience, w.timeout/2) {
		return "", gate.FailingInstall(m, m.Install.Error)
	}
	return "the installer (" + strings.Join(strings.Fields(m.Install.Error), " ") + ")", nil
}

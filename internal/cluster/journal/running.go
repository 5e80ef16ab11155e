package journal

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/safefile"
)

// Where a run says what it is: on the Lease, and in its folder for when there is no Kubernetes.
const (
	runAnnotation = "talward.dev/run"
	runFile       = "run.json"
	// runLock is held for as long as runFile is true. It is not the lock itself, which
	// a reader would take from a run that is just starting.
	runLock = "run.lock"
)

// Run is a talward that holds the lock.
type Run struct {
	// Holder is its name in the Lease, which has its host and process id.
	Holder  string `json:"holder"`
	User    string `json:"user,omitempty"`
	Command string `json:"command,omitempty"`
	// Began is by the clock that also dates its entries. It is zero for a talward that does not tell.
	Began time.Time `json:"began,omitzero"`
	// Silent is how long ago it last renewed the Lease.
	Silent time.Duration `json:"-"`
}

func newRun(holder, command string) Run {
	const longest = 200
	r := Run{Holder: holder, Command: cmp.Or(command, filepath.Base(os.Args[0])), Began: time.Now().UTC()}
	if runes := []rune(r.Command); len(runes) > longest {
		r.Command = string(runes[:longest]) + " ..."
	}
	if account, err := user.Current(); err == nil {
		r.User = account.Username
	}
	return r
}

// Wrote reports whether an open entry is this run's, and not left by an earlier one. A nil run wrote none.
func (r *Run) Wrote(e Entry) bool { return r != nil && e.Open() && !e.Updated.Before(r.Began) }

// Who names the person and the process.
func (r *Run) Who() string {
	process, _, _ := strings.Cut(r.Holder, " (")
	if r.User != "" {
		process = r.User + " on " + process
	}
	return oneLine(process)
}

// Doing says who is running what, and for how long.
func (r *Run) Doing(now time.Time) string {
	if r.Began.IsZero() {
		return r.Who() + " is changing the cluster"
	}
	return fmt.Sprintf("%s has been running `%s` for %s", r.Who(), oneLine(r.Command), max(now.Sub(r.Began), time.Second).Round(time.Second))
}

// Finding tells someone who only looks at the cluster about the run.
func (r *Run) Finding(now time.Time) finding.Finding {
	f := finding.Locked.Warnf("%s, so what is shown here may be changing", r.Doing(now)).Fixf("wait for it to finish, and look again")
	if r.Silent > 3*renewEvery {
		f.Message += fmt.Sprintf("\nIt was last heard from %s ago. If it has died, its Lease ends within %s.",
			r.Silent.Round(time.Second), LeaseDuration)
	}
	return f
}

// oneLine is for text that anyone who may write the Lease can choose.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// announce is best effort: without it, readers still have the Lease.
func (l *Lock) announce(ctx context.Context) {
	dir := filepath.Dir(l.file.Path())
	l.announced = flock.New(filepath.Join(dir, runLock))
	if safefile.ReplaceDerived(filepath.Join(dir, runFile), []byte(l.run.text()), safefile.Private) != nil {
		return
	}
	// A reader holds it for an instant.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, _ = l.announced.TryLockContext(ctx, 5*time.Millisecond)
}

func (r *Run) text() string {
	text, _ := json.Marshal(r)
	return string(text)
}

// localRun returns the last run that began in a folder, if any, and whether it still lives. It makes no file.
func localRun(dir string) (_ *Run, lives bool) {
	probe := flock.New(filepath.Join(dir, runLock), flock.SetFlag(os.O_RDONLY))
	free, err := probe.TryRLock()
	_ = probe.Close()
	var r Run
	if text, unread := os.ReadFile(filepath.Join(dir, runFile)); err != nil || unread != nil || json.Unmarshal(text, &r) != nil {
		return nil, false
	}
	return &r, !free
}

// runIn describes a Lease's holder. An older talward leaves the annotation of the run before it.
func runIn(lease *coordinationv1.Lease) *Run {
	var r Run
	holder := ptr.Deref(lease.Spec.HolderIdentity, "")
	if json.Unmarshal([]byte(lease.Annotations[runAnnotation]), &r) != nil || r.Holder != holder {
		return &Run{Holder: holder}
	}
	return &r
}

// timeLeft is how long a Lease keeps others out. It is not positive for one that does not.
func timeLeft(lease *coordinationv1.Lease, now time.Time) time.Duration {
	if ptr.Deref(lease.Spec.HolderIdentity, "") == "" || lease.Spec.RenewTime == nil {
		return 0
	}
	return lease.Spec.RenewTime.Add(time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second).Sub(now)
}

// Running returns the run that is changing the cluster, or nil if none is seen. It takes no
// lock. While Kubernetes is not reachable it sees only a run from this folder.
func Running(ctx context.Context, dir string, api Cluster, reachable bool) *Run {
	var leased *Run
	if reachable {
		ctx, cancel := context.WithTimeout(ctx, apiTimeout)
		defer cancel()
		lease, err := api.CoordinationV1().Leases(Namespace).Get(ctx, LeaseName, metav1.GetOptions{})
		if err == nil && timeLeft(lease, api.Now()) > 0 {
			leased = runIn(lease)
			leased.Silent = api.Now().Sub(lease.Spec.RenewTime.Time)
		}
	}
	local, lives := localRun(dir)
	if lives {
		return local
	}
	// The Lease outlasts a run that was killed, which only its own folder can tell, and no copy of that.
	mark, err := fileMark(filepath.Join(dir, lockFile))
	if err == nil && leased != nil && local != nil && !leased.Began.IsZero() && strings.HasSuffix(leased.Holder, mark) {
		return nil
	}
	return leased
}

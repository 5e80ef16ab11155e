package journal

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/safefile"
	"github.com/talward/talward/internal/base/wait"
)

const (
	// LeaseDuration is how long a run that died keeps other workstations out.
	LeaseDuration = 30 * time.Second
	renewEvery    = 5 * time.Second
	lockFile      = "lock"
)

// Dir returns the local folder of one cluster, beside its file. It is named by a
// hash of the cluster's id, so new secrets never inherit an old journal.
func Dir(clusterFile, clusterID string) string {
	sum := sha256.Sum256([]byte(clusterID))
	return filepath.Join(filepath.Dir(clusterFile), ".talward", hex.EncodeToString(sum[:6]))
}

// Cluster is the Kubernetes API with its clock. Workstations' clocks may differ, so the
// Lease is renewed and judged by this one.
type Cluster interface {
	kubernetes.Interface
	Now() time.Time
}

// Lock is a file lock, which the system frees when the process dies, and a Lease
// whenever Kubernetes answers.
type Lock struct {
	api  Cluster
	file *flock.Flock
	// holder is this run's name in the Lease, and dead holds those of the runs that had the file lock before.
	holder string
	dead   []string
	// run is what others are told of this one, for as long as announced is held.
	run       Run
	announced *flock.Flock
	// held says that this run has had the Lease. From then on it must find it as it left it.
	held atomic.Bool

	// renewing guards the start of the last attempt to renew, and its outcome.
	renewing  sync.Mutex
	attempted time.Time
	outcome   error

	stop    context.CancelCauseFunc
	stopped chan struct{}
}

// Acquire takes the lock, or returns a refusal that names its holder. The context
// that it returns ends if the Lease is lost, which is for good.
func Acquire(ctx context.Context, dir string, api Cluster) (*Lock, context.Context, error) {
	return AcquireFor(ctx, dir, api, "")
}

// AcquireFor is Acquire with the command that others are told of, in place of the program's name.
func AcquireFor(ctx context.Context, dir string, api Cluster, command string) (*Lock, context.Context, error) {
	if err := safefile.MkdirAll(dir, 0o700); err != nil {
		return nil, nil, fmt.Errorf("making the folder for the journal: %w", err)
	}
	if _, err := safefile.AddPatterns(dir, "*"); err != nil {
		return nil, nil, err
	}
	l := &Lock{api: api, file: flock.New(filepath.Join(dir, lockFile)), stopped: make(chan struct{})}
	if locked, err := l.file.TryLock(); err != nil {
		return nil, nil, fmt.Errorf("locking %s: %w", l.file.Path(), err)
	} else if !locked {
		f := finding.Locked.Errorf("another talward on this workstation is changing the cluster").
			Fixf("wait for it to finish; the lock goes when that process does")
		if other, lives := localRun(dir); lives {
			f.Message += ": " + other.Doing(time.Now())
		}
		return nil, nil, finding.Refuse(f)
	}
	if err := l.identify(); err != nil {
		return nil, nil, errors.Join(err, l.file.Unlock())
	}
	l.run = newRun(l.holder, command)
	l.announce(ctx)
	ctx, l.stop = context.WithCancelCause(ctx)
	if err := l.Renew(ctx); finding.IsRefusal(err) {
		l.unlock()
		return nil, nil, err
	}
	go func() {
		defer close(l.stopped)
		for wait.Sleep(ctx, renewEvery) {
			_ = l.Renew(ctx)
		}
	}()
	return l, ctx, nil
}

// Held reports whether this run has had the Lease.
func (l *Lock) Held() bool { return l.held.Load() }

// Forfeit ends the run that holds the lock, with nothing undone: the cluster is another's to tidy.
func (l *Lock) Forfeit(reason error) { l.stop(reason) }

// Renew takes or extends the Lease. The error is a refusal when another run holds it
// or may have had it meanwhile, and anything else when Kubernetes does not answer.
func (l *Lock) Renew(ctx context.Context) error { return l.renew(ctx, 0) }

// Confirm is Renew, but takes the word of a renewal in the last second: no other run may have the Lease so soon.
func (l *Lock) Confirm(ctx context.Context) error { return l.renew(ctx, time.Second) }

func (l *Lock) renew(ctx context.Context, trustFor time.Duration) error {
	asked := time.Now()
	l.renewing.Lock()
	defer l.renewing.Unlock()
	// Nodes that are worked on side by side share an attempt that began after they asked. An earlier
	// one is aged by the wall clock, which also runs while a laptop sleeps.
	if finding.IsRefusal(l.outcome) || l.attempted.After(asked) || l.outcome == nil && asked.Round(0).Sub(l.attempted).Abs() < trustFor {
		return l.outcome
	}
	start := time.Now()
	attempt, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err := wait.Retry(raced, func() error { return l.claim(attempt) })
	if ctx.Err() == nil || finding.IsRefusal(err) {
		l.attempted, l.outcome = start, err
	}
	if finding.IsRefusal(err) {
		l.stop(err)
	} else if err == nil && !l.held.Swap(true) {
		l.forgetDead()
	}
	return err
}

func (l *Lock) claim(ctx context.Context) error {
	leases := l.api.CoordinationV1().Leases(Namespace)
	lease, err := leases.Get(ctx, LeaseName, metav1.GetOptions{})
	absent := apierrors.IsNotFound(err)
	if absent {
		lease = &coordinationv1.Lease{ObjectMeta: objectMeta(LeaseName)}
	} else if err != nil {
		return err
	}

	now := metav1.NewMicroTime(l.api.Now())
	holder := ptr.Deref(lease.Spec.HolderIdentity, "")
	if left := timeLeft(lease, now.Time); left > 0 && holder != l.holder && !slices.Contains(l.dead, holder) && !l.disregards(lease) {
		f := finding.Locked.Errorf("another talward is changing the cluster: %s holds Lease %s/%s", holder, Namespace, LeaseName)
		if other := runIn(lease); !other.Began.IsZero() {
			f.Message += "\n" + other.Doing(time.Now())
		}
		return finding.Refuse(f.Fixf("wait for it to finish; if it has died, the Lease expires in %s", left.Round(time.Second)))
	}
	if holder != l.holder && l.Held() {
		return finding.Refuse(finding.Locked.Errorf("this run has lost Lease %s/%s, "+
			"as when Kubernetes is out of reach for %s, and another may have changed the cluster since",
			Namespace, LeaseName, LeaseDuration).Fixf("run the same command again, and it plans anew"))
	}
	if holder != l.holder {
		lease.Spec.AcquireTime = &now
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, runAnnotation, l.run.text())
	}
	lease.Spec.HolderIdentity, lease.Spec.RenewTime = &l.holder, &now
	lease.Spec.LeaseDurationSeconds = new(int32(LeaseDuration / time.Second))
	if absent {
		_, err = leases.Create(ctx, lease, metav1.CreateOptions{})
	} else {
		_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	return err
}

// Release frees the lock. A Lease that it cannot delete expires by itself.
func (l *Lock) Release() {
	l.stop(context.Canceled)
	<-l.stopped
	// One that is left keeps the other workstations out, so a slow API server gets more time.
	patience := apiTimeout
	if l.Held() {
		patience *= 3
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	leases := l.api.CoordinationV1().Leases(Namespace)
	_ = wait.RetryOnConflict(func() error {
		lease, err := leases.Get(ctx, LeaseName, metav1.GetOptions{})
		if err != nil || ptr.Deref(lease.Spec.HolderIdentity, "") != l.holder {
			return err
		}
		return leases.Delete(ctx, LeaseName, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &lease.ResourceVersion}})
	})
	l.unlock()
}

func (l *Lock) unlock() {
	_ = l.announced.Unlock()
	_ = l.file.Unlock()
}

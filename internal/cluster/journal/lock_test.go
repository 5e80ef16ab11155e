package journal

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/talward/talward/internal/base/finding"
)

// clocked is a cluster whose clock stands still.
type clocked struct {
	*fake.Clientset
	now time.Time
}

func (c clocked) Now() time.Time { return c.now }

// By the workstation's own clock, every renewal here is an hour old.
func TestTheLeaseExpiresByTheClustersClockAndItsLossIsNoticed(t *testing.T) {
	api := clocked{fake.NewClientset(), time.Now().Add(-time.Hour)}
	first, running, err := Acquire(t.Context(), t.TempDir(), api)
	must(t, err)
	defer first.Release()
	if _, _, err := Acquire(t.Context(), t.TempDir(), api); !finding.From(err, "").Has(finding.Locked) {
		t.Fatalf("a second run got %v", err)
	}

	second, _, err := Acquire(t.Context(), t.TempDir(), clocked{api.Clientset, api.now.Add(LeaseDuration)})
	must(t, err)
	second.Release()
	if err := first.Renew(t.Context()); !finding.IsRefusal(err) || running.Err() == nil {
		t.Fatalf("the run that lost the Lease, which is free again, got %v", err)
	}
}

func TestWithoutKubernetesTheFileLockHolds(t *testing.T) {
	api, dir := clocked{Clientset: fake.NewClientset()}, t.TempDir()
	api.PrependReactor("*", "*", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, errors.New("down") })
	lock, _, err := Acquire(t.Context(), dir, api)
	must(t, err)
	if _, _, err := Acquire(t.Context(), dir, api); !finding.From(err, "").Has(finding.Locked) {
		t.Fatalf("a second run got %v", err)
	}
	lock.Release()
	lock, _, err = Acquire(t.Context(), dir, api)
	must(t, err)
	lock.Release()
}

// die ends a run as kill -9 does.
func (l *Lock) die() {
	l.stop(nil)
	<-l.stopped
	l.unlock()
}

func TestOnlyTheVeryFolderTakesOverTheLeaseOfARunThatDied(t *testing.T) {
	api, parent := clocked{fake.NewClientset(), time.Now()}, t.TempDir()
	dir := filepath.Join(parent, "ci")
	// swap puts a copy at the folder's path, as a CI job with the same hostname has it.
	swap := func(aside string) {
		must(t, os.Rename(dir, filepath.Join(parent, aside)))
		must(t, os.CopyFS(dir, os.DirFS(filepath.Join(parent, aside))))
	}
	crashed, _, err := Acquire(t.Context(), dir, api)
	must(t, err)
	crashed.die()
	resumed, _, err := Acquire(t.Context(), dir, api)
	must(t, err)
	defer resumed.Release()

	swap("job1")
	if _, _, err := Acquire(t.Context(), dir, api); !finding.From(err, "").Has(finding.Locked) {
		t.Fatalf("a copy of the folder got %v", err)
	}
	must(t, resumed.Renew(t.Context()))
}

package journal

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
)

func TestARunIsSeenOnlyWhileItLives(t *testing.T) {
	api, own, other := clocked{fake.NewClientset(), time.Now()}, t.TempDir(), filepath.Join(t.TempDir(), "other")
	sees := func(what, dir string, api Cluster, reachable bool, want string) *Run {
		t.Helper()
		got, run := "", Running(t.Context(), dir, api, reachable)
		if run != nil {
			got = run.Command
		}
		if got != want {
			t.Fatalf("%s: got %+v, want %q", what, run, want)
		}
		return run
	}
	const command = "talward apply w1"
	sees("before", own, api, true, "")
	if files, _ := os.ReadDir(own); len(files) > 0 {
		t.Errorf("looking made %v", files)
	}
	earlier := Entry{Operation: Reboot, Updated: time.Now().Add(-time.Minute)}
	lock, _, err := AcquireFor(t.Context(), own, api, command)
	must(t, err)

	sees("in its folder, without Kubernetes", own, api, false, command)
	run := sees("elsewhere", other, api, true, command)
	if run.Wrote(earlier) || !run.Wrote(Entry{Operation: Apply, Updated: time.Now()}) {
		t.Error("the run's entries are not told from an earlier one's")
	}
	got := run.Doing(run.Began.Add(90 * time.Second))
	if !strings.HasSuffix(got, "has been running `talward apply w1` for 1m30s") || !strings.Contains(got, " pid ") {
		t.Errorf("it says %q", got)
	}
	for _, dir := range []string{own, t.TempDir()} {
		if _, _, err := Acquire(t.Context(), dir, api); err == nil || !strings.Contains(err.Error(), command) {
			t.Errorf("a second run got %v", err)
		}
	}
	must(t, os.CopyFS(other, os.DirFS(own)))
	sees("in a copy of its folder", other, api, true, command)

	lock.die()
	sees("in its folder, once killed", own, api, true, "")
	silent := sees("elsewhere, once killed", other, clocked{api.Clientset, api.now.Add(20 * time.Second)}, true, command)
	if f := silent.Finding(time.Now()); !strings.Contains(f.Message, "last heard from 20s ago") {
		t.Errorf("it says %q", f.Message)
	}
	sees("once its Lease has ended", other, clocked{api.Clientset, api.now.Add(LeaseDuration)}, true, "")

	// An older talward takes the Lease over, and leaves the annotation.
	leases := api.CoordinationV1().Leases(Namespace)
	lease, err := leases.Get(t.Context(), LeaseName, metav1.GetOptions{})
	must(t, err)
	lease.Spec.HolderIdentity = new("laptop pid 7 (abc-def)")
	_, err = leases.Update(t.Context(), lease, metav1.UpdateOptions{})
	must(t, err)
	if got := Running(t.Context(), own, api, true).Doing(time.Now()); got != "laptop pid 7 is changing the cluster" {
		t.Errorf("it says %q", got)
	}
}

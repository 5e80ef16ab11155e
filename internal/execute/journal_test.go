package execute

import (
	"context"
	"errors"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"
	k8stesting "k8s.io/client-go/testing"

	"github.com/talward/talward/internal/journal"
	"github.com/talward/talward/internal/kube"
	"github.com/talward/talward/internal/observe"
	"github.com/talward/talward/internal/plan"
	"github.com/talward/talward/internal/snapshot"
)

func TestWithoutALocalJournalOnlyWhatTheClusterKnowsIsDone(t *testing.T) {
	for name, test := range map[string]struct {
		failures int
		timeout  time.Duration
		acts     bool
	}{
		"Kubernetes comes back": {2, time.Hour, true},
		"it does not":           {1, time.Nanosecond, false},
	} {
		t.Run(name, func(t *testing.T) {
			stored := fake.NewClientset()
			stored.PrependReactor("patch", "configmaps", func(k8stesting.Action) (bool, runtime.Object, error) {
				test.failures--
				return test.failures >= 0, nil, errors.New("no answer")
			})
			api, err := kube.ForConfig(&rest.Config{Host: "https://127.0.0.1"}, nil, kube.Options{})
			must(t, err)
			api.Interface = stored
			lock, ctx, err := journal.Acquire(t.Context(), t.TempDir(), api)
			must(t, err)
			defer lock.Release()
			j, err := journal.LoadShared(ctx, api)
			must(t, err)
			x := &Executor{Observer: &observe.Observer{Kube: api}, Journal: j, Lock: lock, Timeout: test.timeout}
			o := &operation{Executor: x, node: &plan.Node{}, entry: journal.Entry{Node: "w1", Operation: journal.Repair}}
			acted := false
			err = o.change(ctx, snapshot.Machine{}, "reset", func(ctx context.Context) error {
				next, err := journal.LoadShared(ctx, api)
				if acted = true; err != nil || !next.Entries()["w1"].Touched {
					t.Errorf("another process would not know of the act: %v", err)
				}
				return nil
			})
			if acted != test.acts || (err == nil) != test.acts {
				t.Errorf("acted is %t, and the error %v", acted, err)
			}
		})
	}
}

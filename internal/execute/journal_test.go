package execute

import (
	"context"
	"errors"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"
	k8stesting "k8s.io/client-go/testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/cluster/kube"
	"github.com/talward/talward/internal/cluster/observe"
	"github.com/talward/talward/internal/execute/event"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/plan"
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
			o := &operation{Executor: x, plan: &plan.Plan{}, node: &plan.Node{}, entry: journal.Entry{Node: "w1", Operation: journal.Repair}}
			acted := false
			err = o.change(ctx, facts.Machine{}, "reset", func(ctx context.Context) error {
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

func TestAJournalThatTheClusterRejectsIsWarnedOfOnce(t *testing.T) {
	for name, test := range map[string]struct {
		answer   error
		warnings int
	}{
		"a policy":  {apierrors.NewForbidden(schema.GroupResource{Resource: "configmaps"}, journal.ConfigMapName, errors.New("denied")), 1},
		"an outage": {apierrors.NewServiceUnavailable("etcd is down"), 0},
	} {
		t.Run(name, func(t *testing.T) {
			stored, dir := fake.NewClientset(), t.TempDir()
			stored.PrependReactor("patch", "configmaps", func(k8stesting.Action) (bool, runtime.Object, error) { return true, nil, test.answer })
			api := &kube.Client{Interface: stored}
			lock, ctx, err := journal.Acquire(t.Context(), dir, api)
			must(t, err)
			defer lock.Release()
			j, err := journal.Load(ctx, dir, api, true)
			must(t, err)
			var said finding.List
			x := &Executor{Observer: &observe.Observer{Kube: api}, Journal: j, Lock: lock, Events: func(e event.Event) { said.Add(e.Finding) }}
			o := &operation{Executor: x, plan: &plan.Plan{}, node: &plan.Node{}, entry: journal.Entry{Node: "w1", Operation: journal.Reboot}}
			must(t, o.open(ctx))
			must(t, o.touch(ctx))
			if len(said) != test.warnings || test.warnings > 0 && !said.Has(finding.JournalLocal) {
				t.Errorf("it said %v", said)
			}
		})
	}
}

package profile

import (
	"context"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/controller/access"
	"github.com/talward/talward/internal/controller/ownpod"
	"github.com/talward/talward/internal/controller/report"
	"github.com/talward/talward/internal/nodeconfig/nodeprofile"
	"github.com/talward/talward/internal/run/live"
)

// settle gathers a burst of events into one reconciliation.
const settle = 250 * time.Millisecond

// Options are what the reconciler needs beside the manager.
type Options struct {
	Talos  *access.Source
	Events *report.Events
	Access live.Access
	OwnPod ownpod.Gate
	// Timeout bounds each wait of a change.
	Timeout time.Duration
}

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Add adds the reconciler, and the worker for Managed profiles.
func Add(m manager.Manager, o Options) error {
	wake := make(chan event.GenericEvent, 1)
	w := &worker{Options: o, client: m.GetClient(), fresh: m.GetAPIReader()}
	changes := newChanger(w.change, func() {
		select {
		case wake <- event.GenericEvent{Object: &v1alpha1.NodeProfile{}}:
		default:
		}
	})
	if err := m.Add(changes); err != nil {
		return err
	}
	enqueue := func(q queue) { q.AddAfter(reconcile.Request{}, settle) }
	onEvent := handler.Funcs{
		CreateFunc: func(_ context.Context, _ event.CreateEvent, q queue) { enqueue(q) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) {
			if deleted, ok := e.Object.(*v1alpha1.NodeProfile); ok {
				for _, node := range changes.abandonedBy(deleted) {
					o.Events.Finding(ctx, deleted, leftUnfinished(node))
				}
			}
			enqueue(q)
		},
		GenericFunc: func(_ context.Context, _ event.GenericEvent, q queue) { enqueue(q) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) {
			if matters(e.ObjectOld, e.ObjectNew) {
				enqueue(q)
			}
		},
	}
	return builder.ControllerManagedBy(m).Named("nodeprofile").
		WithOptions(controller.Options{RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](settle, idle)}).
		Watches(&v1alpha1.NodeProfile{}, onEvent).Watches(&v1alpha1.NodeReport{}, onEvent).Watches(&corev1.Node{}, onEvent).
		WatchesRawSource(source.Channel(wake, onEvent)).
		Complete(&reconciler{client: m.GetClient(), talos: o.Talos, events: o.Events, changes: changes})
}

// matters leaves out the heartbeats of kubelets and agents.
func matters(before, after client.Object) bool {
	switch before := before.(type) {
	case *corev1.Node:
		return !reflect.DeepEqual(nodeprofile.NodeOf(before), nodeprofile.NodeOf(after.(*corev1.Node)))
	case *v1alpha1.NodeReport:
		old, now := before.Status, after.(*v1alpha1.NodeReport).Status
		lapsed := !nodeprofile.Current(&old, time.Now())
		old.Time = now.Time
		return lapsed || !reflect.DeepEqual(old, now)
	}
	return true
}

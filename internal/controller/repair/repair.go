// Package repair serves NodeRepair, and the policy that creates one.
//
// A NodeRepair is bound to one machine and to the id of its EPHEMERAL partition before
// anything is done, and no plan that wipes another partition is carried out. That alone
// keeps it from wiping twice, whatever else is lost in a crash.
package repair

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	ctrlevent "sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/cluster/kube"
	"github.com/talward/talward/internal/cluster/observe"
	"github.com/talward/talward/internal/controller/ownpod"
	"github.com/talward/talward/internal/controller/report"
	"github.com/talward/talward/internal/run/live"
)

// finalizer is on a NodeRepair from before its first act until the journal has no entry of it.
const finalizer = "talward.dev/repair"

const (
	// pollEvery is for a lock, or for whatever else may be over soon.
	pollEvery = 5 * time.Second
	// tendEvery is how often a repair that stopped half-way looks whether it can finish,
	// and tendFor how long each wait then keeps the command line from the lock.
	tendEvery, tendFor = 5 * time.Minute, 30 * time.Second
)

var finished = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "talward_node_repairs_total", Help: "NodeRepairs that have stopped, by their phase.",
}, []string{"phase"})

// Options are what the reconcilers need of the controller.
type Options struct {
	// Enabled is the opt-in. Without it a NodeRepair is refused, so that none lies in wait for it.
	Enabled   bool
	Access    live.Access
	OwnPod    ownpod.Gate
	Namespace string
	// Timeout bounds each wait.
	Timeout time.Duration
	Events  *report.Events
}

// cluster is what both reconcilers work with.
type cluster struct {
	Options
	// client reads from the cache, and fresh does not: what decides on a wipe is read afresh.
	client client.Client
	fresh  client.Reader
	kube   *kube.Client
}

// Add adds the reconcilers to a manager.
func Add(m manager.Manager, o Options) (err error) {
	c := &cluster{Options: o, client: m.GetClient(), fresh: m.GetAPIReader()}
	if o.Enabled {
		if c.kube, err = kube.ForConfig(o.Access.Kubernetes, nil, kube.Options{DialTimeout: observe.DefaultTimeout}); err != nil {
			return err
		}
	}
	r := &reconciler{cluster: c}
	// One repair runs at a time. The other workers tell the rest what they wait for.
	err = builder.ControllerManagedBy(m).WithOptions(controller.Options{MaxConcurrentReconciles: 3}).
		For(&v1alpha1.NodeRepair{}, builder.WithPredicates(predicate.Funcs{UpdateFunc: r.changed})).Complete(r)
	if err != nil {
		return err
	}
	return addPolicy(m, c)
}

func (c *cluster) disabled() finding.Finding {
	return finding.RepairDisabled.Errorf("the controller is installed without repair").
		Fixf("upgrade the chart with --set talos.enabled=true --set repair.enabled=true")
}

func (c *cluster) journal(ctx context.Context) (map[string]journal.Entry, error) {
	shared, err := journal.LoadShared(ctx, c.kube)
	if err != nil {
		return nil, err
	}
	return shared.Entries(), nil
}

type reconciler struct {
	*cluster
	// running holds the function that interrupts each reconcile, by name.
	running sync.Map
}

// changed interrupts the work on a NodeRepair that is edited or deleted, as Ctrl-C would.
// The reconcile that follows carries on from the journal, on the new terms.
func (r *reconciler) changed(e ctrlevent.UpdateEvent) bool {
	if e.ObjectOld.GetGeneration() == e.ObjectNew.GetGeneration() && e.ObjectOld.GetUID() == e.ObjectNew.GetUID() {
		return false
	}
	if interrupt, ok := r.running.Load(e.ObjectNew.GetName()); ok {
		interrupt.(context.CancelFunc)()
	}
	return true
}

// Reconcile takes a NodeRepair as far as it can go.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	work, interrupt := context.WithCancel(ctx)
	defer interrupt()
	r.running.Store(request.Name, interrupt)
	defer r.running.Delete(request.Name)

	repair := &v1alpha1.NodeRepair{}
	if err := r.fresh.Get(ctx, types.NamespacedName{Name: request.Name}, repair); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	a := &attempt{
		cluster: r.cluster, repair: repair, begun: controllerutil.ContainsFinalizer(repair, finalizer),
		deleted: repair.DeletionTimestamp != nil, stopped: isStopped(repair),
	}
	if !a.begun && (a.deleted || a.stopped) {
		return reconcile.Result{}, nil
	}
	a.status = track(ctx, r.cluster, repair)
	after, err := a.run(work)
	if closeErr := a.status.close(ctx); err == nil {
		err = closeErr
	}
	if err == nil && a.settled && a.begun {
		err = a.setFinalizer(ctx, false)
	}
	if err != nil && work.Err() == nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	return reconcile.Result{RequeueAfter: after}, nil
}

// isStopped reports whether a repair has ended, on the terms that it has now.
func isStopped(repair *v1alpha1.NodeRepair) bool {
	return hasEnded(repair.Status.Phase) && repair.Status.ObservedGeneration == repair.Generation
}

func hasEnded(phase v1alpha1.RepairPhase) bool {
	return phase == v1alpha1.RepairSucceeded || phase == v1alpha1.RepairRefused || phase == v1alpha1.RepairFailed
}

// Package controller runs talward inside a cluster: it sets up the manager, and
// each resource has its reconciler in a package below.
package controller

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	ctrlconfig "sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/controller/access"
	"github.com/talward/talward/internal/controller/report"
	"github.com/talward/talward/internal/run/session"
)

// Options are the controller's flags.
type Options struct {
	// Namespace is the controller's own.
	Namespace string
	// TalosSecret names the Secret of a talos.dev ServiceAccount in it, if there is to be one.
	TalosSecret string
	// Repair has NodeRepairs carried out, and not refused.
	Repair bool
	// WorkDir holds the file lock, and the snapshots of etcd in its folder snapshots.
	WorkDir string
	// Timeout limits each wait of an operation on a node.
	Timeout                      time.Duration
	LeaderElection               bool
	MetricsAddress, ProbeAddress string

	Log logr.Logger
}

// Bind defines the flags.
func (o *Options) Bind(flags *pflag.FlagSet) {
	flags.StringVar(&o.Namespace, "namespace", "", "the controller's own namespace (required)")
	flags.StringVar(&o.TalosSecret, "talos-secret", "", "the Secret of a talos.dev ServiceAccount; without it, no machine is changed")
	flags.BoolVar(&o.Repair, "repair", false, "carry out NodeRepairs and their policies; needs --talos-secret")
	flags.StringVar(&o.WorkDir, "work-dir", "/tmp", "a writable folder of the controller's own")
	flags.DurationVar(&o.Timeout, "timeout", session.DefaultWait, "how long to wait for each gate and step")
	flags.BoolVar(&o.LeaderElection, "leader-elect", true, "act only while holding the Lease talward-controller")
	flags.StringVar(&o.MetricsAddress, "metrics-address", ":8080", "where /metrics is served, or 0 for nowhere")
	flags.StringVar(&o.ProbeAddress, "probe-address", ":8081", "where /healthz and /readyz are served, or 0 for nowhere")
}

// Run reconciles until the context ends, or the leader's Lease is lost.
func Run(ctx context.Context, config *rest.Config, o Options) error {
	if o.Namespace == "" {
		return errors.New("--namespace is required")
	}
	if o.Timeout <= 0 {
		return errors.New("--timeout must be more than 0")
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return err
	}
	m, err := manager.New(config, manager.Options{
		Scheme: scheme, Logger: o.Log,
		Cache:          cache.Options{DefaultTransform: slim},
		LeaderElection: o.LeaderElection, LeaderElectionID: "talward-controller",
		LeaderElectionNamespace: o.Namespace, LeaderElectionReleaseOnCancel: true,
		// Longer than the defaults, since the controller restarts control planes, and losing the Lease ends it.
		LeaseDuration: new(time.Minute), RenewDeadline: new(45 * time.Second),
		Metrics: metricsserver.Options{BindAddress: o.MetricsAddress}, HealthProbeBindAddress: o.ProbeAddress,
		// The check is of a list that outlives a manager, so Run could be called only once.
		Controller: ctrlconfig.Controller{SkipNameValidation: new(true)},
	})
	if err != nil {
		return err
	}
	synced := func(request *http.Request) error {
		if !m.GetCache().WaitForCacheSync(request.Context()) {
			return errors.New("the caches are not filled")
		}
		return nil
	}
	if err := errors.Join(m.AddHealthzCheck("ping", healthz.Ping), m.AddReadyzCheck("caches", synced)); err != nil {
		return err
	}

	talos := &access.Source{Reader: m.GetAPIReader(), Namespace: o.Namespace, Secret: o.TalosSecret}
	if talos.Enabled() {
		// Not fatal: whatever needs no credentials still works, and the rest says so in its status.
		if _, err := talos.Credentials(ctx); err != nil {
			o.Log.Error(err, "the Talos API is out of reach", "fix", talos.Steps())
		}
	}
	if err := addReconcilers(m, o, talos, &report.Events{Client: m.GetClient()}); err != nil {
		return err
	}
	return m.Start(ctx)
}

// slim leaves out of the cache what is large and never read.
func slim(object any) (any, error) {
	if node, ok := object.(*corev1.Node); ok {
		// Only the managed fields say whose a cordon is.
		if node.Status.Images = nil; node.Spec.Unschedulable {
			return node, nil
		}
	}
	return cache.TransformStripManagedFields()(object)
}

package karpenter

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"strconv"

	"github.com/awslabs/operatorpkg/serrors"
	"github.com/go-logr/zapr"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlconfig "sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/karpenter/pkg/apis"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	cloudmetrics "sigs.k8s.io/karpenter/pkg/cloudprovider/metrics"
	"sigs.k8s.io/karpenter/pkg/cloudprovider/overlay"
	"sigs.k8s.io/karpenter/pkg/controllers"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeoverlay"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/operator/logging"
	"sigs.k8s.io/karpenter/pkg/operator/options"

	hcloudv1 "github.com/talward/talward/api/hetzner/v1"
	"github.com/talward/talward/internal/base/version"
)

const usage = `talward-karpenter is Karpenter with a provider for Talos on Hetzner Cloud.

  talward-karpenter [FLAG...]   run it; needs HCLOUD_TOKEN and CLUSTER_NAME in the environment
  talward-karpenter crds        print the CRDs of the Karpenter that is built in
  talward-karpenter version     print its version

The provider's other settings are in docs/reference/karpenter.md. The flags are Karpenter's own:

`

// Main runs the command, and exits.
func Main() {
	if err := run(ctrl.SetupSignalHandler(), os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "talward-karpenter:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func run(ctx context.Context, args []string, out io.Writer) error {
	if len(args) == 1 && args[0] == "crds" {
		_, err := out.Write(bytes.Join([][]byte{apis.NodePoolCRD, apis.NodeClaimCRD, apis.NodeOverlayCRD, apis.CapacityBufferCRD}, []byte("\n")))
		return err
	}
	if len(args) == 1 && (args[0] == "version" || args[0] == "--version") {
		_, err := fmt.Fprintln(out, "talward-karpenter version", version.Build())
		return err
	}
	core, flags := &options.Options{}, &options.FlagSet{FlagSet: flag.NewFlagSet("talward-karpenter", flag.ContinueOnError)}
	core.AddFlags(flags)
	flags.Usage = func() {
		fmt.Fprint(flags.Output(), usage)
		flags.PrintDefaults()
	}
	if err := core.Parse(flags, args...); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unknown command %q: there are crds and version", flags.Arg(0))
	}
	settings, err := ReadSettings(os.Getenv)
	if err != nil {
		return err
	}
	return serve(core.ToContext(ctx), settings)
}

func serve(ctx context.Context, settings Settings) error {
	Register()
	mgr, err := newManager(ctx, settings)
	if err != nil {
		return err
	}
	var system corev1.Namespace
	if err := mgr.GetAPIReader().Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &system); err != nil {
		return fmt.Errorf("reading the cluster's id: %w", err)
	}
	if err := addIndexes(ctx, mgr); meta.IsNoMatchError(err) {
		return fmt.Errorf("%w\ninstall Karpenter's CRDs: talward-karpenter crds | kubectl apply --server-side -f -", err)
	} else if err != nil {
		return err
	}
	if _, err := mgr.GetRESTMapper().RESTMapping(hcloudv1.GroupVersion.WithKind(hcloudv1.Kind).GroupKind()); err != nil {
		return fmt.Errorf("%w\ninstall the chart's CRD: helm show crds CHART | kubectl apply --server-side -f -", err)
	}
	config := rest.CopyConfig(mgr.GetConfig())
	if err := rest.LoadTLSFiles(config); err != nil {
		return err
	}

	kube, wall := mgr.GetClient(), clock.RealClock{}
	//nolint:staticcheck,nolintlint // Karpenter's recorder takes no other.
	recorder := events.NewRecorder(mgr.GetEventRecorderFor("karpenter"))
	provider := New(settings, Surroundings{
		Kube: kube, Live: mgr.GetAPIReader(), Recorder: recorder, Clock: wall,
		ClusterID: string(system.UID), CA: config.CAData, Transport: http.DefaultTransport, Metrics: ctrlmetrics.Registry,
	})
	overlays := nodeoverlay.NewInstanceTypeStore()
	bare := cloudmetrics.Decorate(provider)
	overlaid := overlay.Decorate(bare, kube, overlays)
	all := controllers.NewControllers(ctx, mgr, wall, kube, recorder, overlaid, bare, state.NewCluster(wall, kube, overlaid), overlays)
	for _, controller := range append(all, provider.Controllers()...) {
		if err := controller.Register(ctx, mgr); err != nil {
			return err
		}
	}
	return mgr.Start(ctx)
}

// newManager stands in for Karpenter's operator.NewOperator, which panics where it
// could explain, and cannot listen on fewer than all addresses.
func newManager(ctx context.Context, settings Settings) (manager.Manager, error) {
	core := options.FromContext(ctx)
	logger := serrors.NewLogger(zapr.NewLogger(logging.NewLogger(ctx, "controller")))
	log.SetLogger(logger)
	klog.SetLogger(logger)
	if core.MemoryLimit > 0 {
		debug.SetMemoryLimit(core.MemoryLimit / 10 * 9)
	}
	config, err := ctrl.GetConfig()
	if err != nil {
		return nil, fmt.Errorf("finding the cluster: %w", err)
	}
	config.QPS, config.Burst, config.UserAgent = float32(core.KubeClientQPS), core.KubeClientBurst, "talward-karpenter/"+version.Build()
	address := func(port int) string {
		if port == 0 {
			return "0"
		}
		return net.JoinHostPort(settings.BindAddress, strconv.Itoa(port))
	}
	chosen := manager.Options{
		Logger:                        logging.IgnoreDebugEvents(logger),
		BaseContext:                   func() context.Context { return log.IntoContext(context.WithoutCancel(ctx), logger) },
		Metrics:                       metricsserver.Options{BindAddress: address(core.MetricsPort)},
		HealthProbeBindAddress:        address(core.HealthProbePort),
		LeaderElection:                !core.DisableLeaderElection,
		LeaderElectionID:              core.LeaderElectionName,
		LeaderElectionNamespace:       core.LeaderElectionNamespace,
		LeaderElectionReleaseOnCancel: true,
		Controller:                    ctrlconfig.Controller{EnableWarmup: new(!core.DisableLeaderElection && !core.DisableControllerWarmup)},
	}
	if core.EnableProfiling {
		chosen.PprofBindAddress = "127.0.0.1:6060"
	}
	mgr, err := manager.New(config, chosen)
	if err != nil {
		return nil, err
	}
	// Hetzner's API has no part in either probe: a restart would only lose the last good answers.
	return mgr, errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("caches", func(request *http.Request) error {
		if !mgr.GetCache().WaitForCacheSync(request.Context()) {
			return errors.New("the caches are still filling")
		}
		return nil
	}))
}

// addIndexes adds the fields by which Karpenter's controllers list objects.
func addIndexes(ctx context.Context, mgr manager.Manager) (err error) {
	add := func(object client.Object, field string, value func(client.Object) string) {
		if err == nil {
			err = mgr.GetFieldIndexer().IndexField(ctx, object, field, func(o client.Object) []string { return []string{value(o)} })
		}
	}
	add(&corev1.Pod{}, "spec.nodeName", func(o client.Object) string { return o.(*corev1.Pod).Spec.NodeName })
	add(&corev1.Node{}, "spec.providerID", func(o client.Object) string { return o.(*corev1.Node).Spec.ProviderID })
	add(&storagev1.VolumeAttachment{}, "spec.nodeName", func(o client.Object) string { return o.(*storagev1.VolumeAttachment).Spec.NodeName })
	add(&karpv1.NodeClaim{}, "status.providerID", func(o client.Object) string { return o.(*karpv1.NodeClaim).Status.ProviderID })
	for _, object := range []client.Object{&karpv1.NodeClaim{}, &karpv1.NodePool{}} {
		prefix := "spec.nodeClassRef."
		if _, isPool := object.(*karpv1.NodePool); isPool {
			prefix = "spec.template." + prefix
		}
		add(object, prefix+"group", func(o client.Object) string { return classRef(o).Group })
		add(object, prefix+"kind", func(o client.Object) string { return classRef(o).Kind })
		add(object, prefix+"name", func(o client.Object) string { return classRef(o).Name })
	}
	return err
}

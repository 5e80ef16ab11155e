package e2e

import (
	"context"
	"encoding/json"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/controller"
	"github.com/talward/talward/internal/lab/testenv"
)

// Each manager has a log of its own.
func init() { ctrllog.SetLogger(logr.Discard()) }

// allowTalosAccess lets the chart's namespace have Talos credentials, as its user would.
func (w *world) allowTalosAccess() {
	w.Helper()
	w.replace("controlPlane: true\n", "controlPlane: true\n    patches: [{machine: {features: {kubernetesTalosAPIAccess: "+
		"{enabled: true, allowedRoles: ['os:admin'], allowedKubernetesNamespaces: [talward]}}}}]\n")
	w.talward(0, "apply", "--pool", "control", "--yes")
	w.eventually("Talos to add its CRD", func() bool {
		_, err := w.try("kubectl", "get", "serviceaccounts.talos.dev")
		return err == nil
	})
}

// installChart installs or upgrades the chart in the namespace talward, with values as
// helm's --set takes them. The lab runs no containers: startController stands for the pod.
func (w *world) installChart(values ...string) {
	w.Helper()
	w.create("{apiVersion: v1, kind: Namespace, metadata: {name: talward, labels: {pod-security.kubernetes.io/enforce: restricted}}}")
	w.program("helm", w.helmArgs(values...)...)
}

func (w *world) helmArgs(values ...string) []string {
	w.Helper()
	testenv.Require(w, "helm")
	chart, err := filepath.Abs("../charts/talward-controller")
	w.must(err)
	// The API server checks the objects itself, and fetching its schemas takes seconds.
	return []string{"upgrade", "--install", "talward-controller", chart, "--namespace", "talward", "--disable-openapi-validation",
		"--set", strings.Join(values, ",")}
}

// asServiceAccount returns what a pod of the chart would connect with.
func (w *world) asServiceAccount(name string, tokenArgs ...string) *rest.Config {
	w.Helper()
	admin, err := clientcmd.BuildConfigFromFlags("", w.path("kubeconfig"))
	w.must(err)
	config := rest.AnonymousClientConfig(admin)
	config.QPS = -1
	config.BearerToken = strings.TrimSpace(w.kubectl(append([]string{"-n", "talward", "create", "token", name}, tokenArgs...)...))
	return config
}

// parseArgs gives flags the arguments that a workload of the chart has.
func (w *world) parseArgs(workload string, flags *pflag.FlagSet) {
	w.Helper()
	var args []string
	listed := w.kubectl("-n", "talward", "get", workload, "-o", "jsonpath={.spec.template.spec.containers[0].args}")
	w.must(json.Unmarshal([]byte(listed), &args))
	w.must(flags.Parse(args))
}

// keepRunning runs a program as a kubelet would, again whenever it ends, until stop is
// called or the test ends. Its log must hold no secret.
func (w *world) keepRunning(name string, run func(context.Context, logr.Logger) error) (stop func()) {
	var text syncBuffer
	log := logr.FromSlogHandler(slog.NewTextHandler(&text, nil))
	ctx, cancel := context.WithCancel(w.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for ; ctx.Err() == nil; wait.Sleep(ctx, time.Second) {
			if err := run(ctx, log); err != nil {
				log.Error(err, "exited")
			}
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	w.Cleanup(func() {
		stop()
		w.keepsSecrets("the log of "+name, text.String())
		if w.Failed() {
			w.Logf("the log of %s:\n%s", name, text.String())
		}
	})
	return stop
}

// startController runs the controller with the chart's arguments and under its RBAC. Metrics
// are on port 8080 of the subnet's address 5, and probes on 8081.
func (w *world) startController() (stop func()) {
	w.Helper()
	var options controller.Options
	flags := pflag.NewFlagSet("talward-controller", pflag.ContinueOnError)
	options.Bind(flags)
	w.parseArgs("deployment/talward-controller", flags)
	options.MetricsAddress, options.ProbeAddress = w.subnet+"5:8080", w.subnet+"5:8081"
	config := w.asServiceAccount("talward-controller")
	return w.keepRunning("the controller", func(ctx context.Context, log logr.Logger) error {
		// A new pod has nothing of the last one's.
		options.Log, options.WorkDir = log, w.TempDir()
		return controller.Run(ctx, config, options)
	})
}

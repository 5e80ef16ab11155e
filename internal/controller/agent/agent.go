// Package agent reports one node's huge pages, cores and kubelet settings. It needs no
// privilege: a container's own /sys shows the host's NUMA nodes.
package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/base/wait"
)

const (
	callTimeout = 5 * time.Second
	// A report outlasts two lost heartbeats.
	heartbeatsValid = 3
	maxHeartbeat    = 20 * time.Minute
)

// Options are the agent's flags.
type Options struct {
	Node, KubeletHost   string
	KubeletPort         int
	Sysfs, Procfs       string
	Interval, Heartbeat time.Duration
	ProbeAddress        string
}

// Bind defines the flags.
func (o *Options) Bind(flags *pflag.FlagSet) {
	flags.StringVar(&o.Node, "node", "", "the name of this Node (required)")
	flags.StringVar(&o.KubeletHost, "kubelet-host", "", "the address of this node's kubelet (required)")
	flags.IntVar(&o.KubeletPort, "kubelet-port", 10250, "its port")
	flags.StringVar(&o.Sysfs, "sysfs", "/sys", "where sysfs is mounted")
	flags.StringVar(&o.Procfs, "procfs", "/proc", "where procfs is mounted")
	flags.DurationVar(&o.Interval, "interval", 10*time.Second, "how often to look; a change is reported at once")
	flags.DurationVar(&o.Heartbeat, "heartbeat", time.Minute, "how often to renew a report that has not changed")
	flags.StringVar(&o.ProbeAddress, "probe-address", ":8081", "where /healthz and /readyz are served, or 0 for nowhere")
}

// Agent keeps one NodeReport.
type Agent struct {
	// Sys and Proc are the two file systems, from their mount points.
	Sys, Proc fs.FS

	options Options
	reports dynamic.ResourceInterface
	kubelet http.RoundTripper
	// reported says that the last attempt to write succeeded.
	reported atomic.Bool
}

// New checks the options and makes the clients.
func New(config *rest.Config, o Options) (*Agent, error) {
	switch {
	case o.Node == "" || o.KubeletHost == "":
		return nil, errors.New("--node and --kubelet-host are required")
	case o.Interval <= 0 || o.Heartbeat < max(o.Interval, time.Second) || o.Heartbeat > maxHeartbeat:
		return nil, fmt.Errorf("--interval must be more than 0, and --heartbeat at least that, between 1s and %s", maxHeartbeat)
	}
	api, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	kubelet, err := kubeletTransport(config)
	if err != nil {
		return nil, err
	}
	return &Agent{
		Sys: os.DirFS(o.Sysfs), Proc: os.DirFS(o.Procfs),
		options: o, reports: api.Resource(v1alpha1.GroupVersion.WithResource("nodereports")), kubelet: kubelet,
	}, nil
}

// Run reports until the context ends.
func (a *Agent) Run(ctx context.Context, log logr.Logger) error {
	if a.options.ProbeAddress != "0" {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", a.options.ProbeAddress)
		if err != nil {
			return err
		}
		server := &http.Server{Handler: a.probes(), ReadHeaderTimeout: callTimeout}
		defer server.Close()
		go func() { _ = server.Serve(listener) }()
	}
	var last v1alpha1.NodeReportStatus
	for ; ctx.Err() == nil; wait.Sleep(ctx, a.options.Interval) {
		now, err := a.Look(ctx)
		if err != nil {
			return err
		}
		due := now.Time.Sub(last.Time.Time) >= a.options.Heartbeat
		unchanged := last
		if unchanged.Time = now.Time; ctx.Err() != nil || !due && a.reported.Load() && reflect.DeepEqual(now, unchanged) {
			continue
		}
		if err = a.write(ctx, now); err != nil && ctx.Err() == nil {
			log.Error(err, "the report was not written", "node", a.options.Node)
		}
		last = now
		a.reported.Store(err == nil)
	}
	return nil
}

// Look reads the node. What cannot be read is part of the report, apart from the boot's
// id, without which nobody would believe it.
func (a *Agent) Look(ctx context.Context) (v1alpha1.NodeReportStatus, error) {
	boot, err := fs.ReadFile(a.Proc, "sys/kernel/random/boot_id")
	if err != nil {
		return v1alpha1.NodeReportStatus{}, fmt.Errorf("reading the boot's id below %s: %w", a.options.Procfs, err)
	}
	report := v1alpha1.NodeReportStatus{
		BootID: strings.TrimSpace(string(boot)), Time: metav1.Now(), ValidSeconds: int32((heartbeatsValid * a.options.Heartbeat).Seconds()),
	}
	if err := readHost(a.Sys, &report); err != nil {
		report.HostProblem = brief(err)
	}
	if report.Kubelet, err = a.askKubelet(ctx); err != nil {
		report.KubeletProblem, report.KubeletForbids = brief(err), errors.Is(err, errForbidden)
	}
	return report, nil
}

// brief keeps within the length that the API allows.
func brief(err error) string { return fmt.Sprintf("%.500s", err) }

func (a *Agent) write(ctx context.Context, status v1alpha1.NodeReportStatus) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	body, err := json.Marshal(v1alpha1.NodeReport{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "NodeReport"},
		ObjectMeta: metav1.ObjectMeta{Name: a.options.Node}, Status: status,
	})
	if err == nil {
		_, err = a.reports.Patch(ctx, a.options.Node, types.ApplyPatchType, body,
			metav1.PatchOptions{FieldManager: "talward-agent", Force: new(true)})
	}
	return err
}

func (a *Agent) probes() http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !a.reported.Load() {
			http.Error(w, "the report is not written", http.StatusServiceUnavailable)
		}
	})
	return routes
}

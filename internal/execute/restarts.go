package execute

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// How long a program has to restart before it is taken that it will not. The
// kubelet asks Talos for its static pods every 20 seconds.
const (
	extensionGrace = 5 * time.Second
	serviceGrace   = 20 * time.Second
	staticPodGrace = 90 * time.Second
)

// awaitRestarts sees that each program runs with the new config.
func (o *operation) awaitRestarts(ctx context.Context) error {
	programs := slices.DeleteFunc(slices.Sorted(maps.Keys(o.entry.Restarts)), func(name string) bool { return name == machineconfig.CoreDNS })
	for _, name := range programs {
		if !machineconfig.IsExtension(name) {
			continue
		}
		if err := o.restartExtension(ctx, name); err != nil {
			return err
		}
	}
	if err := o.awaitPrograms(ctx, programs); err != nil {
		return err
	}
	if _, due := o.entry.Restarts[machineconfig.CoreDNS]; !due || !o.hasCluster() {
		return nil
	}
	return o.withKubernetes(ctx, o.Observer.Kube.NewDNSRestart(o.nodeName).Advance)
}

// restartExtension steps in where Talos does not: it takes it that a service waits for its
// first config, and not every one does.
func (o *operation) restartExtension(ctx context.Context, name string) error {
	began := time.Now()
	return o.watch(ctx, func(ctx context.Context, m facts.Machine, conn *talos.Conn) (string, error) {
		switch pending := gate.Answering(m); {
		case pending != "" || m.Programs[name].Started != o.entry.Restarts[name]:
			return pending, nil
		case time.Since(began) < extensionGrace:
			return name + " to restart", nil
		}
		began = time.Now()
		return name + " to restart", o.change(ctx, m, "restart "+name, func(ctx context.Context) error { return conn.RestartService(ctx, name) })
	})
}

// awaitPrograms keeps the old processes from passing the health check for the new.
func (o *operation) awaitPrograms(ctx context.Context, programs []string) error {
	grace := serviceGrace
	if slices.ContainsFunc(programs, func(name string) bool { return strings.HasPrefix(name, "kube-") }) {
		grace = staticPodGrace
	}
	var unchanged []string
	restarted := func(waitForAll bool) wait.Check {
		return func(ctx context.Context) (string, error) {
			return o.look(ctx, func(ctx context.Context, m facts.Machine, _ *talos.Conn) (string, error) {
				unchanged = nil
				for _, name := range programs {
					switch now := m.Programs[name]; {
					case o.node.Desired.Config.Disables(name):
					// Talos has no status for static pods until the kubelet's serving
					// certificate is approved. All that is left then is to give them time.
					case now.Started == o.entry.Restarts[name]:
						unchanged = append(unchanged, name)
					case !now.Healthy:
						return "the new " + name + " to be healthy", nil
					case name == machineconfig.Kubelet && !o.hasReported(ctx, now.Since):
						return "the new kubelet to reach Kubernetes", nil
					}
				}
				if waitForAll && len(unchanged) > 0 {
					return strings.Join(unchanged, " and ") + " to restart", nil
				}
				return "", nil
			})
		}
	}
	err := o.awaitFor(ctx, grace, restarted(true))
	if wait.TimedOut(err) {
		err = o.await(ctx, restarted(false))
	}
	if err == nil && len(unchanged) > 0 {
		o.notice(finding.NoEffect.Warnf("%s was not seen to restart: "+
			"either the change makes no difference to it, or Talos could not build its new settings",
			strings.Join(unchanged, " and ")).Fixf("talosctl logs controller-runtime --nodes %s", o.spec.Address))
	}
	return err
}

// hasReported reports whether the kubelet has been heard from since it started. A
// Node stays Ready for most of a minute without one. Where there is no Lease to
// go by, the health check decides.
func (o *operation) hasReported(ctx context.Context, started time.Time) bool {
	heartbeat, err := o.Observer.Kube.Heartbeat(ctx, o.nodeName)
	if err != nil {
		return !o.hasCluster() || o.node.Accepted.Has(finding.KubernetesUnreachable)
	}
	return heartbeat.IsZero() || heartbeat.After(started)
}

package execute

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/machineconfig"
	"github.com/talward/talward/internal/snapshot"
	"github.com/talward/talward/internal/talos"
	"github.com/talward/talward/internal/wait"
)

// validate spares a node its drain when Talos would not take the config.
func (o *operation) validate(ctx context.Context) error {
	return o.watch(ctx, func(ctx context.Context, m snapshot.Machine, conn *talos.Conn) (string, error) {
		if pending := gate.Answering(m); pending != "" {
			return pending, nil
		}
		switch err := conn.Validate(ctx, o.node.Desired.Bytes); {
		case talos.Unanswered(err):
			return "Talos to validate the config", nil
		case err != nil:
			return "", rejected("take the config", err)
		}
		return "", nil
	})
}

func (o *operation) apply(ctx context.Context) error { return o.save(ctx, o.node.Desired.Bytes) }

func (o *operation) save(ctx context.Context, config []byte) error {
	return o.send(ctx, config, (*talos.Conn).Apply, func(m snapshot.Machine) bool {
		return bytes.Equal(m.Active.Bytes, config) && bytes.Equal(m.Persistent.Bytes, config)
	})
}

// stage and a reboot work on every Talos, where the REBOOT mode went with 1.14.
func (o *operation) stage(ctx context.Context) error {
	config := o.node.Desired.Bytes
	return o.send(ctx, config, (*talos.Conn).Stage, func(m snapshot.Machine) bool { return bytes.Equal(m.Persistent.Bytes, config) })
}

// send gives the node a config until it shows that it has it.
func (o *operation) send(ctx context.Context, config []byte, call func(*talos.Conn, context.Context, []byte) error, arrived func(snapshot.Machine) bool) error {
	return o.watch(ctx, func(ctx context.Context, m snapshot.Machine, conn *talos.Conn) (string, error) {
		if pending := gate.Answering(m); pending != "" {
			return pending, nil
		}
		if arrived(m) {
			o.expected = m
			return "", nil
		}
		return "Talos to store the config", o.change(ctx, m, "take the config", func(ctx context.Context) error { return call(conn, ctx, config) })
	})
}

// How long a program has to restart before it is taken that it will not. The
// kubelet asks Talos for its static pods every 20 seconds.
const (
	kubeletGrace   = 20 * time.Second
	staticPodGrace = 90 * time.Second
)

// awaitRestarts keeps the old processes from passing the health check for the new.
func (o *operation) awaitRestarts(ctx context.Context) error {
	programs := slices.Sorted(maps.Keys(o.entry.Restarts))
	grace := staticPodGrace
	if slices.Equal(programs, []string{machineconfig.Kubelet}) {
		grace = kubeletGrace
	}
	var unchanged []string
	restarted := func(waitForAll bool) wait.Check {
		return func(ctx context.Context) (string, error) {
			return o.look(ctx, func(ctx context.Context, m snapshot.Machine, _ *talos.Conn) (string, error) {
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
		o.notice(finding.NoEffect.Warnf("%s was not seen to restart: either the change makes no difference to it, or Talos could not build its new settings",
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

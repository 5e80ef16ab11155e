package execute

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// tryWindow is how long Talos runs a tried config before it rolls back. A switch
// port can take most of a minute to forward again. A short --timeout shortens it.
func (o *operation) tryWindow() time.Duration {
	return min(max(o.Timeout, 6*time.Second), 2*time.Minute)
}

// try sends the config once. A second try would take the first as the config to
// roll back to, so a call that gets no answer is not repeated.
func (o *operation) try(ctx context.Context) error {
	return o.watch(ctx, func(ctx context.Context, m facts.Machine, conn *talos.Conn) (string, error) {
		if pending := gate.Answering(m); pending != "" {
			return pending, nil
		}
		before, window := o.entry, o.tryWindow()
		o.entry.BeforeTry = o.working(ctx, m)
		o.entry.Try, o.entry.TryUntil, o.entry.BootID = machineconfig.Hash(o.node.Trial), time.Now().Add(window).UTC(), m.BootID
		err := o.change(ctx, m, "try the config", func(ctx context.Context) error {
			// The change may take the answer's way back with it.
			ctx, cancel := context.WithTimeout(ctx, min(window/6, 10*time.Second))
			defer cancel()
			return conn.Try(ctx, o.node.Trial, window)
		})
		if err != nil {
			o.entry.Try, o.entry.TryUntil, o.entry.BeforeTry = before.Try, before.TryUntil, before.BeforeTry
		}
		return "", err
	})
}

// working notes what works before a try. What is broken already does not count against it.
func (o *operation) working(ctx context.Context, m facts.Machine) *journal.Working {
	o.Observer.ReadAPIServer(ctx, &m)
	w := &journal.Working{
		Direct: !m.Proxied, Etcd: m.Etcd.Healthy(),
		APIServer: m.ServesAPI && !o.risk.APIServer && !slices.Contains(o.node.Restarts, machineconfig.Kubelet),
	}
	if m.NodeName != "" {
		kubernetes := o.Observer.Kubernetes(ctx, m.NodeName)
		w.Kubelet = alive(kubernetes.Nodes[m.NodeName]) || !kubernetes.Reachable && o.expectsKubernetes()
	}
	if live, err := machineconfig.Parse(m.Active.Bytes); err == nil {
		w.Unmet = o.node.Network(live, m.Network).Unmet()
	}
	return w
}

// expectsKubernetes says that an API server which does not answer is no excuse.
func (o *operation) expectsKubernetes() bool {
	return (o.plan.SeesKubernetes || o.node.SecondStage != nil) && !o.node.Accepted.Has(finding.KubernetesUnreachable)
}

// confirm saves the tried config once it is proven. Talos changes the network some
// time after it takes a config, so the node must answer on new connections for a
// while, and its kubelet must then report to Kubernetes once more.
func (o *operation) confirm(ctx context.Context) error {
	window := o.tryWindow()
	patience, before := window*2/3, o.entry.BeforeTry
	if o.entry.Try == machineconfig.Hash(o.node.Trial) && time.Until(o.entry.TryUntil) > 0 {
		patience = time.Until(o.entry.TryUntil) - window/6
	}
	if before == nil || o.entry.Try != machineconfig.Hash(o.node.Trial) {
		// Someone else began this try.
		before = &journal.Working{Direct: !o.node.Seen.Proxied, Etcd: o.spec.ControlPlane, Kubelet: o.nodeName != "" && o.expectsKubernetes()}
	}

	var since, heartbeat time.Time
	lost := []string{"the network to settle"}
	err := o.awaitFor(ctx, patience, func(ctx context.Context) (string, error) {
		answered := false
		pending, err := o.look(ctx, func(ctx context.Context, m facts.Machine, conn *talos.Conn) (string, error) {
			answered = true
			if missing := o.lostByTrial(ctx, m, before); len(missing) > 0 {
				since, heartbeat, lost = time.Time{}, time.Time{}, missing
				return missing[0], nil
			}
			if since.IsZero() {
				since = time.Now()
			}
			if time.Since(since) < min(window/12, 3*time.Second) {
				return "the network to settle", nil
			}
			if before.Kubelet && !o.reportedSince(ctx, &heartbeat) {
				lost = []string{"the kubelet to reach Kubernetes"}
				return lost[0], nil
			}
			o.expected = m
			return "", o.change(ctx, m, "save the config", func(ctx context.Context) error { return conn.Apply(ctx, o.node.Trial) })
		})
		if !answered {
			since, heartbeat, lost = time.Time{}, time.Time{}, []string{pending}
		}
		return pending, err
	})
	if wait.TimedOut(err) {
		return o.awaitRollback(ctx, window, before, lost)
	} else if err != nil {
		return err
	}
	if err := o.save(ctx, o.node.Trial); err != nil {
		return err
	}
	o.entry.Try, o.entry.TryUntil, o.entry.BeforeTry = "", time.Time{}, nil
	return nil
}

// reportedSince reports whether the kubelet has renewed its Lease since the first
// call. It compares the node's clock only with itself.
func (o *operation) reportedSince(ctx context.Context, first *time.Time) bool {
	heartbeat, err := o.Observer.Kube.Heartbeat(ctx, o.nodeName)
	if err != nil || heartbeat.IsZero() {
		return false
	} else if first.IsZero() {
		*first = heartbeat
	}
	return !heartbeat.Equal(*first)
}

// lostByTrial returns what should work under the tried config and does not.
func (o *operation) lostByTrial(ctx context.Context, m facts.Machine, before *journal.Working) (lost []string) {
	if !bytes.Equal(m.Active.Bytes, o.node.Trial) {
		return []string{"the node to run the tried config"}
	}
	add := func(condition bool, what string) {
		if condition {
			lost = append(lost, what)
		}
	}
	add(m.Address != o.spec.Address, "the Talos API at "+o.spec.Address)
	add(m.Proxied && before.Direct, "the Talos API to answer directly, and not only through a control plane")
	for _, unmet := range o.node.Network(o.node.Desired.Config, m.Network).Unmet() {
		add(!slices.Contains(before.Unmet, unmet), unmet)
	}
	add(before.Etcd && !m.Etcd.Healthy(), "a healthy etcd member ("+m.Etcd.Problem+")")
	if len(lost) == 0 && before.APIServer {
		o.Observer.ReadAPIServer(ctx, &m)
		add(!m.ServesAPI, "its API server to answer")
	}
	return lost
}

func (o *operation) awaitRollback(ctx context.Context, window time.Duration, before *journal.Working, lost []string) error {
	o.announce("letting Talos roll the config back")
	missed := "talward waited in vain for " + strings.Join(lost, ", and for ")
	answers := false
	// The timer is Talos's, so a shorter --timeout does not apply.
	err := wait.Until(ctx, max(time.Until(o.entry.TryUntil), 0)+max(window, timerSlack), nil, func(ctx context.Context) (string, error) {
		answers = false
		return o.look(ctx, func(_ context.Context, m facts.Machine, _ *talos.Conn) (string, error) {
			// A try that does not show may still be on its way to the node.
			if answers = true; bytes.Equal(m.Active.Bytes, o.node.Trial) || time.Now().Before(o.entry.TryUntil) {
				return "the rollback", nil
			}
			return gate.Answering(m), nil
		})
	})
	switch {
	case wait.TimedOut(err) && answers:
		return finding.UnconfirmedTry.Errorf("the tried config is not saved, because %s; "+
			"the node still runs it, so its timer is longer or was disarmed", missed).
			Fixf("to go back to the saved config: talward reboot %s --accept %s", o.node.Name, finding.UnconfirmedTry)
	case wait.TimedOut(err):
		return finding.NodeUnhealthy.Errorf("the node stopped answering under the tried config, and has not come back with its old one").
			Fixf("power-cycle it: the tried config was never saved")
	case err != nil:
		return err
	}
	if before.Kubelet {
		// The links follow the config a moment later.
		var heartbeat time.Time
		err := o.awaitFor(ctx, window, func(ctx context.Context) (string, error) {
			if !o.reportedSince(ctx, &heartbeat) {
				return "the kubelet to reach Kubernetes again", nil
			}
			return "", nil
		})
		if wait.TimedOut(err) {
			o.announceFinding(finding.NodeUnhealthy.Warnf("the old config is back, but the kubelet has not reported since").
				Fixf("talward doctor %s", o.node.Name))
		}
	}
	// An earlier run that only tried this config has left nothing behind either.
	onlyTried := o.node.Entry.Try != "" && o.node.Entry.Operation == journal.Apply && len(o.node.Entry.Restarts) == 0
	o.entry.Touched = o.node.Entry.Touched && !onlyTried
	o.entry.Try, o.entry.TryUntil, o.entry.BeforeTry = "", time.Time{}, nil
	fix := "correct the change, so that the node keeps the address %s and its way to the cluster"
	if window < 2*proofTime {
		fix += "; if it only needs more time, raise --timeout"
	}
	return finding.TryRolledBack.Errorf("Talos has gone back to the old config, because with the new one %s", missed).Fixf(fix, o.spec.Address)
}

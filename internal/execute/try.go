package execute

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/machineconfig"
	"github.com/talward/talward/internal/snapshot"
	"github.com/talward/talward/internal/talos"
	"github.com/talward/talward/internal/wait"
)

// tryWindow is how long Talos runs a tried config before it rolls back. A short
// --timeout shortens it.
func (o *operation) tryWindow() time.Duration { return min(max(o.Timeout, 6*time.Second), time.Minute) }

// try sends the config once. A second try would take the first as the config to
// roll back to, so a call that gets no answer is not repeated.
func (o *operation) try(ctx context.Context) error {
	return o.watch(ctx, func(ctx context.Context, m snapshot.Machine, conn *talos.Conn) (string, error) {
		if pending := gate.Answering(m); pending != "" {
			return pending, nil
		}
		window := o.tryWindow()
		o.entry.Try, o.entry.TryUntil, o.entry.BootID = machineconfig.Hash(o.node.Trial), time.Now().Add(window).UTC(), m.BootID
		return "", o.change(ctx, m, "try the config", func(ctx context.Context) error {
			// The change may take the answer's way back with it.
			ctx, cancel := context.WithTimeout(ctx, window/6)
			defer cancel()
			return conn.Try(ctx, o.node.Trial, window)
		})
	})
}

// confirm saves the tried config once the node has answered on new connections
// for a while: Talos changes the network some time after it takes the config.
func (o *operation) confirm(ctx context.Context) error {
	window := o.tryWindow()
	var since time.Time
	var last snapshot.Machine
	lost := "the network to settle"
	err := o.awaitFor(ctx, window*2/3, func(ctx context.Context) (string, error) {
		pending, err := o.look(ctx, func(ctx context.Context, m snapshot.Machine, _ *talos.Conn) (string, error) {
			last = m
			return o.lostByTrial(ctx, m), nil
		})
		if pending != "" || err != nil {
			since, lost = time.Time{}, pending
			return pending, err
		}
		if since.IsZero() {
			since = time.Now()
		}
		if time.Since(since) < window/12 {
			return "the network to settle", nil
		}
		return "", nil
	})
	if wait.TimedOut(err) {
		return o.awaitRollback(ctx, window, lost)
	} else if err != nil {
		return err
	}
	o.expected = last
	return o.save(ctx, o.node.Trial)
}

// lostByTrial returns what worked before the trial and does not now, or "".
func (o *operation) lostByTrial(ctx context.Context, m snapshot.Machine) string {
	before := o.node.Seen
	o.Observer.ReadAPIServer(ctx, &m)
	switch {
	case !bytes.Equal(m.Active.Bytes, o.node.Trial):
		return "the node to run the tried config"
	case m.Proxied && !before.Proxied:
		return "the Talos API to answer directly, and not only through a control plane"
	case before.Etcd.Healthy() && !m.Etcd.Healthy():
		return "a healthy etcd member (" + m.Etcd.Problem + ")"
	case before.ServesAPI && !m.ServesAPI && !o.node.Risk.APIServer && !slices.Contains(o.node.Restarts, machineconfig.Kubelet):
		return "its API server to answer"
	}
	return ""
}

func (o *operation) awaitRollback(ctx context.Context, window time.Duration, lost string) error {
	o.announce("letting Talos roll the config back")
	// The timer is Talos's, so a shorter --timeout does not apply.
	err := wait.Until(ctx, 2*window, nil, func(ctx context.Context) (string, error) {
		return o.look(ctx, func(_ context.Context, m snapshot.Machine, _ *talos.Conn) (string, error) {
			if bytes.Equal(m.Active.Bytes, o.node.Trial) {
				return "the rollback", nil
			}
			return "", nil
		})
	})
	if wait.TimedOut(err) {
		return finding.NodeUnhealthy.Errorf("the node stopped answering under the tried config, and has not come back with its old one").
			Fixf("power-cycle it: the tried config was never saved")
	} else if err != nil {
		return err
	}
	o.entry.Touched = o.node.Entry.Touched
	return finding.TryRolledBack.Errorf("Talos has gone back to the old config, because with the new one talward waited in vain for %s", lost).
		Fixf("correct the change, so that the node keeps the address %s and its ports stay open", o.spec.Address)
}

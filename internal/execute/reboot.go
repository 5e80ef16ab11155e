package execute

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/plan"
)

const handOverPatience = 15 * time.Second

// handOver spares the cluster an election. Talos picks the new leader without
// looking at its health, so a failure here only warns.
func (o *operation) handOver(ctx context.Context) error {
	announced := false
	err := o.awaitFor(ctx, handOverPatience, func(ctx context.Context) (string, error) {
		return o.look(ctx, func(ctx context.Context, m facts.Machine, conn *talos.Conn) (string, error) {
			if !m.Etcd.Healthy() || m.Etcd.Leader != m.Etcd.MemberID || len(m.Etcd.Members) < 2 {
				return "", nil
			}
			if !announced {
				announced = true
				o.announce("handing over etcd leadership")
			}
			ctx, cancel := context.WithTimeout(ctx, handOverPatience)
			defer cancel()
			if err := conn.ForfeitLeadership(ctx); err != nil {
				return "another member to lead (" + talos.Reason(err) + ")", nil
			}
			return "another member to lead", nil
		})
	})
	if wait.TimedOut(err) {
		o.notice(finding.NodeUnhealthy.Warnf("etcd's leadership was not handed over, so the others will hold an election: %v", err))
		return nil
	}
	return err
}

// reboot asks until the machine is seen to act on it, and never in a later boot.
func (o *operation) reboot(ctx context.Context) error {
	accepted := false
	return o.await(ctx, func(ctx context.Context) (string, error) {
		pending, err := o.look(ctx, func(ctx context.Context, m facts.Machine, conn *talos.Conn) (string, error) {
			if m.Access == facts.Configured && m.BootID != o.entry.BootID || m.Stage == "rebooting" {
				return "", nil
			}
			if pending := gate.Answering(m); pending != "" {
				return pending, nil
			}
			return "Talos to take the request", o.act(ctx, m, "reboot", func(ctx context.Context) error {
				err := conn.Reboot(ctx)
				accepted = err == nil
				return err
			})
		})
		if accepted {
			return "", err
		}
		return pending, err
	})
}

// portOpens returns the sign of a machine that comes back from this run's reboot. There is none
// for one that is reached through the control planes.
func (o *operation) portOpens() sign {
	if !o.changed || o.node.Seen.Proxied {
		return func(context.Context, time.Duration) bool { return true }
	}
	return (&talos.Port{Address: o.spec.Address}).Opens
}

func (o *operation) awaitReboot(ctx context.Context) error {
	return o.watchFor(ctx, o.portOpens(), func(_ context.Context, m facts.Machine, _ *talos.Conn) (string, error) {
		switch {
		case m.Access == facts.Maintenance:
			return "", finding.NodeUnhealthy.Errorf("the machine came back in maintenance mode").
				Fixf("check that it boots from its disk and not from the installation media")
		case m.BootID == o.entry.BootID:
			return "the machine to go down", nil
		case slices.Contains(o.steps, plan.StepStage) && !bytes.Equal(m.Active.Bytes, o.node.Desired.Bytes):
			return "", finding.NodeUnhealthy.Errorf("the machine rebooted, but not with the config that was staged").Fixf("talward plan %s", m.Name)
		}
		o.expected = m
		return gate.Answering(m), nil
	})
}

// kubeletReports is the sign of a node whose boot is near its end.
func (o *operation) kubeletReports(ctx context.Context, every time.Duration) bool {
	for o.nodeName != "" {
		node, known := o.Observer.Kubernetes(ctx, o.nodeName).Nodes[o.nodeName]
		if !known || node.BootID == o.expected.BootID {
			break
		}
		if !wait.Sleep(ctx, every) {
			return false
		}
	}
	return true
}

func (o *operation) awaitHealthy(ctx context.Context) error {
	return o.watchFor(ctx, o.kubeletReports, func(ctx context.Context, m facts.Machine, _ *talos.Conn) (string, error) {
		optional := o.node.Accepted.Has(finding.KubernetesUnreachable)
		if pending := gate.TalosHealth(m, !optional); pending != "" {
			return pending, nil
		}
		if o.Observer.ReadAPIServer(ctx, &m); !optional {
			if pending := gate.APIServerHealth(m, o.plan.SeesAPIServers); pending != "" {
				return pending, nil
			}
		}
		if m.NodeName == "" && !m.Unregistered {
			return "the kubelet to get its name", nil
		}
		kubernetes := o.Observer.Kubernetes(ctx, m.NodeName)
		if optional && !kubernetes.Reachable {
			return "", nil
		}
		pending := gate.NodeHealth(m, kubernetes, o.entry.MayLackCNI)
		if pending == "" && kubernetes.Nodes[m.NodeName].LacksCNI {
			o.notice(finding.NoCNI.Notef("the node is up, and becomes Ready once the cluster has a CNI").Fixf("install one, such as Cilium"))
		}
		return pending, nil
	})
}

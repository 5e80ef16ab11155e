package execute

import (
	"context"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
)

// verifyBoot proves that a new node runs from its own disk, before etcd or the next node builds on it.
func (o *operation) verifyBoot(ctx context.Context) error {
	var last facts.Machine
	unknown, failing := false, installWatch{timeout: o.Timeout}
	err := o.await(ctx, func(ctx context.Context) (string, error) {
		unknown = false
		return o.look(ctx, func(_ context.Context, m facts.Machine, _ *talos.Conn) (string, error) {
			if m.Install.Error != "" {
				return failing.see(m, time.Now())
			}
			if last = m; !m.Settled() || m.BootedFromDisk() == facts.Yes || gate.RunsFromMedium(m) {
				return gate.Answering(m), nil
			}
			if unknown = true; o.node.Accepted.Has(finding.NotBootedFromDisk) {
				return "", nil
			}
			return "a sign that the machine has booted from its disk", nil
		})
	})
	if unknown && (err == nil || wait.TimedOut(err)) {
		return o.refuseUnlessAccepted(finding.NotBootedFromDisk.Errorf(
			"neither the firmware nor the kernel shows that the machine has booted from its disk").
			Fixf("see whether its boot is stuck with talward doctor %s", o.node.Name))
	}
	if err != nil || !gate.RunsFromMedium(last) {
		return err
	}
	findings := o.node.Accepted.Apply(gate.OwnDisk(o.Observer.Cluster(ctx, nil), last, o.entry.Backup))
	if !findings.HasErrors() {
		o.notice(findings...)
		return nil
	}
	o.keepPodsOff(ctx)
	failure := findings[0]
	if said := o.installerSaid(); said != "" {
		failure.Message += "\nTalos said: " + said
	}
	return failure
}

// joinPatience is how long a kubelet that runs may take to register.
const joinPatience = time.Minute

// keepPodsOff cordons a node that Talos joins to the cluster by itself, whatever talward has found.
func (o *operation) keepPodsOff(ctx context.Context) {
	err := o.awaitFor(ctx, joinPatience, func(ctx context.Context) (string, error) {
		kubernetes := o.Observer.Kubernetes(ctx, o.nodeName)
		if !kubernetes.Reachable || o.expected.Unregistered {
			return "", nil
		}
		if _, registered := kubernetes.Nodes[o.nodeName]; !registered {
			return "the Node, to cordon it", nil
		}
		o.announce("cordoning, since the node may not survive a reboot")
		return "", o.Observer.Kube.Cordon(ctx, o.nodeName)
	})
	if err != nil {
		o.announceFinding(finding.NodeUnhealthy.Warnf("the Node could not be cordoned, so it may get pods: %v", err).
			Fixf("kubectl cordon %s", o.node.NodeName))
	}
}

// listenForFailure keeps what Talos says when a sequence fails, since the reboot that follows takes the logs with it.
func (o *operation) listenForFailure(ctx context.Context, sequence string) {
	go func() {
		_ = o.Observer.Visit(ctx, o.spec, func(_ context.Context, _ facts.Machine, conn *talos.Conn) error {
			if conn != nil {
				o.installerError.Store(new(conn.SequenceError(ctx, sequence)))
			}
			return nil
		})
	}()
}

func (o *operation) installerSaid() string {
	if said := o.installerError.Load(); said != nil {
		return *said
	}
	return ""
}

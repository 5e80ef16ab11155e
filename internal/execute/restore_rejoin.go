package execute

import (
	"context"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// rejoin reboots a control plane whose etcd has given up. Talos tries to join for half an
// hour, and its API cannot start that service again.
func (o *operation) rejoin(ctx context.Context) error {
	gaveUp := false
	err := o.watch(ctx, func(ctx context.Context, m facts.Machine, conn *talos.Conn) (string, error) {
		if pending := gate.Answering(m); pending != "" || m.Etcd.Running {
			return pending, nil
		}
		conn.ReadTraces(ctx, &m)
		needed, refusal := gate.Rejoin(m)
		if gaveUp = needed; !needed {
			return "etcd to join the restored cluster", nil
		}
		if o.entry.BootID = m.BootID; len(refusal) > 0 {
			return "", o.refuseUnlessAccepted(refusal[0])
		}
		return "", nil
	})
	if err != nil || !gaveUp {
		return err
	}
	o.announce("rebooting, because its etcd has given up joining")
	if err := o.reboot(ctx); err != nil {
		return err
	}
	return o.awaitReboot(ctx)
}

// restartKubelet also waits to hear from the new one: the snapshot's Node is Ready whatever it does.
func (o *operation) restartKubelet(ctx context.Context) error {
	accepted := false
	return o.forWorker(o.watch(ctx, func(ctx context.Context, m facts.Machine, conn *talos.Conn) (string, error) {
		switch kubelet := m.Programs[machineconfig.Kubelet]; {
		case kubelet.Started != o.entry.Restarts[machineconfig.Kubelet]:
			if !kubelet.Healthy || !o.hasReported(ctx, kubelet.Since) {
				return "the new kubelet to reach Kubernetes", nil
			}
			return "", nil
		case accepted:
			return "the kubelet to restart", nil
		}
		return "the kubelet to restart", o.change(ctx, m, "restart the kubelet", func(ctx context.Context) error {
			err := conn.RestartService(ctx, machineconfig.Kubelet)
			accepted = err == nil
			return err
		})
	}))
}

func (o *operation) awaitWorker(ctx context.Context) error {
	if o.findings.Has(finding.NodeUnhealthy) {
		return nil
	}
	return o.forWorker(o.awaitHealthy(ctx))
}

// forWorker keeps a worker that is sick for reasons of its own from holding the restore
// open, and with it the commands that would mend it.
func (o *operation) forWorker(err error) error {
	if o.spec.ControlPlane || !wait.TimedOut(err) {
		return err
	}
	o.announceFinding(finding.NodeUnhealthy.Warnf("%v", err).Fixf("talward doctor %s", o.node.Name))
	return nil
}

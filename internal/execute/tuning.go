package execute

import (
	"bytes"
	"context"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/tuning"
)

// awaitPages goes by the kernel's own count, since Talos's status repeats the request.
func (o *operation) awaitPages(ctx context.Context) error {
	return o.watch(ctx, func(ctx context.Context, m facts.Machine, conn *talos.Conn) (string, error) {
		if pending := gate.Answering(m); pending != "" {
			return pending, nil
		}
		seen := o.Observer.Host(ctx, o.spec, conn)
		if seen.Problem != "" {
			return "the machine's NUMA nodes (" + seen.Problem + ")", nil
		}
		o.host = seen.Host
		pending := tuning.Unwritten(o.node.Pages, seen.Host)
		if short := tuning.Short(o.node.Name, o.node.Pages, seen.Host); len(short) > 0 {
			if unfit := tuning.Fits(o.node.Pages, seen.Host); len(unfit) > 0 {
				return "", unfit
			} else if pending == "" {
				return "", short
			}
		}
		return pending, nil
	})
}

// advertisePages restarts the kubelet, which counts huge pages only as it starts, unless
// the Node has them already.
func (o *operation) advertisePages(ctx context.Context) error {
	restarted := ""
	return o.watch(ctx, func(ctx context.Context, m facts.Machine, conn *talos.Conn) (string, error) {
		kubernetes, kubelet := o.Observer.Kubernetes(ctx, m.NodeName), m.Programs[machineconfig.Kubelet]
		if m.Unregistered || !kubernetes.Reachable && o.node.Accepted.Has(finding.KubernetesUnreachable) {
			return "", nil
		}
		if pending := gate.NodeHealth(m, kubernetes, true); pending != "" {
			return pending, nil
		}
		stale := tuning.Unadvertised(o.node.Pages, o.host, kubernetes.Nodes[m.NodeName].HugePages)
		switch {
		case stale == "":
			return "", nil
		// One that has only just started may have counted right, and not said so yet.
		case restarted != "" || !kubelet.Healthy || !o.hasReported(ctx, kubelet.Since):
			return "the kubelet to advertise " + stale, nil
		}
		o.announce("restarting the kubelet, so that it counts the huge pages")
		o.expected = m
		return "the kubelet to restart", o.change(ctx, m, "restart the kubelet", func(ctx context.Context) error {
			err := conn.RestartService(ctx, machineconfig.Kubelet)
			if err == nil {
				restarted = kubelet.Started
			}
			return err
		})
	})
}

// dropCheckpoint takes the kubelet through the policy none, on which Talos deletes the
// CPU checkpoint that it would otherwise crash on.
func (o *operation) dropCheckpoint(ctx context.Context) error {
	if !bytes.Equal(o.expected.Active.Bytes, o.node.Detour) {
		o.entry.BeforeDetour = o.expected.Programs[machineconfig.Kubelet].Started
	}
	if err := o.save(ctx, o.node.Detour); err != nil {
		return err
	}
	return o.watch(ctx, func(_ context.Context, m facts.Machine, _ *talos.Conn) (string, error) {
		if kubelet := m.Programs[machineconfig.Kubelet]; kubelet.Started == o.entry.BeforeDetour || !kubelet.Healthy {
			return "a healthy kubelet under the policy none", nil
		}
		return "", nil
	})
}

// configzPatience is how long a healthy kubelet may be out of reach before its settings
// count as unknown.
const configzPatience = 20 * time.Second

// verifyCPUs asks the running kubelet. The config only says what Talos was given.
func (o *operation) verifyCPUs(ctx context.Context) error {
	wanted := tuning.CPUs(o.node.Desired.Config)
	var running *facts.CPUSettings
	silentSince := time.Now()
	err := o.watch(ctx, func(ctx context.Context, m facts.Machine, _ *talos.Conn) (string, error) {
		if !m.Programs[machineconfig.Kubelet].Healthy {
			silentSince = time.Now()
			return "a healthy kubelet", nil
		}
		switch running = o.Observer.Kube.KubeletCPUs(ctx, m.NodeName, m.Address); {
		case running == nil && time.Since(silentSince) > configzPatience:
			o.announceFinding(finding.KubeletDiffers.Warnf(
				"the kubelet is healthy, but neither the API server nor its port 10250 gives its settings, so they are not verified"))
		case running == nil:
			return "the kubelet to give its settings", nil
		case *running != wanted:
			silentSince = time.Now()
			return "the kubelet to run with " + wanted.String(), nil
		}
		return "", nil
	})
	if wait.TimedOut(err) && running != nil {
		return finding.KubeletDiffers.Errorf("the kubelet still runs with %s, and its config has %s", running, wanted).
			Fixf("talward doctor %s", o.node.Name)
	}
	return err
}

package lab

import (
	"context"
	"slices"
	"time"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/talward/talward/internal/base/wait"
)

// rebootSequence neither cordons nor drains.
func (b *boot) rebootSequence(actor string) sequence {
	return sequence{name: "reboot", actor: actor, stage: runtime.MachineStageRebooting, run: func(context.Context) ending {
		b.lab.locked(func() {
			if err := b.prepareKexec(); err != nil {
				b.fail(actor, "reboot", err)
			}
		})
		b.stopServices(actor)
		return rebootNext
	}}
}

// restartSequence is a reboot that loads no kernel. Unless one is loaded, the firmware runs.
func (b *boot) restartSequence(actor string) sequence {
	s := b.rebootSequence(actor)
	s.run = func(context.Context) ending {
		b.stopServices(actor)
		return rebootNext
	}
	return s
}

func (b *boot) shutdownSequence(actor string) sequence {
	return sequence{name: "shutdown", actor: actor, stage: runtime.MachineStageShuttingDown, run: func(ctx context.Context) ending {
		b.drain(ctx)
		b.stopServices(actor)
		return powerOffNext
	}}
}

// patience stands in for the minutes that Talos gives a drain.
const patience = 5 * time.Second

// drain is Talos's own. It only logs an eviction that a budget refuses.
func (b *boot) drain(ctx context.Context) {
	client, name := b.nodeAPI()
	if client == nil {
		return
	}
	_ = wait.Until(ctx, patience, nil, func(ctx context.Context) (pending string, _ error) {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if !under(b.lab, func() bool { return b.node != nil && b.node.Spec.Unschedulable }) {
			return "the cordon", nil
		}
		pods, err := client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + name})
		if err != nil {
			return "", err
		}
		for i := range pods.Items {
			pod := &pods.Items[i]
			if owner := metav1.GetControllerOf(pod); owner == nil || slices.Contains([]string{"DaemonSet", "Node"}, owner.Kind) {
				continue
			}
			pending = "pods"
			eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace}}
			if err := client.CoreV1().Pods(pod.Namespace).EvictV1(ctx, eviction); err != nil {
				b.say("failed to evict a pod", "pod", pod.Name, "error", err)
			}
		}
		return pending, nil
	})
}

func (b *boot) stopServices(actor string) {
	b.stopKubelet()
	b.stopEtcd()
	b.lab.locked(func() {
		b.events.publish(actor, &machineapi.TaskEvent{Task: "stopAllServices", Action: machineapi.TaskEvent_START})
	})
	wait.Sleep(b.ctx, b.timings().Shutdown*2/3)
	b.lab.locked(func() { b.machinedGone = true })
	wait.Sleep(b.ctx, b.timings().Shutdown/3)
}

// errMachinedGone is what apid answers for the service behind it, late in a shutdown.
var errMachinedGone = status.Error(codes.Unavailable,
	`connection error: desc = "transport: Error while dialing: dial unix `+constants.MachineSocketPath+`: connect: no such file or directory"`)

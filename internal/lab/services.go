package lab

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"github.com/siderolabs/talos/pkg/machinery/resources/v1alpha1"
	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	kuberuntime "k8s.io/apimachinery/pkg/runtime"

	"github.com/talward/talward/internal/lab/controlplane"
)

// service is one of Talos's system services.
type service struct {
	state   string
	healthy bool
	// crashing says that the program exits as soon as Talos restarts it.
	crashing bool
	changed  time.Time
	events   []*machineapi.ServiceEvent
}

const (
	waiting   = "Waiting"
	preparing = "Preparing"
	running   = "Running"
	finished  = "Finished"
	failed    = "Failed"
)

// ended reports whether the service will not run again in this boot by itself.
func (s *service) ended() bool { return s.crashing || s.state == finished || s.state == failed }

func (s *service) note(state, message string) {
	s.events = append(s.events, &machineapi.ServiceEvent{State: state, Msg: message, Ts: timestamppb.Now()})
}

// crashService shows a program that keeps exiting. Talos never calls that Failed:
// it restarts it for ever, and the service is Waiting in between.
func (b *boot) crashService(name string) {
	b.setService(name, running, false)
	b.setService(name, waiting, false)
	s := b.services[name]
	s.crashing = true
	s.events[len(s.events)-1].Msg = fmt.Sprintf(
		"Error running Containerd(%s), going to restart forever: task %q failed: exit code 1", name, name)
}

// setService records a service's state. Its resource exists only while it runs.
func (b *boot) setService(name, state string, healthy bool) {
	old := cmp.Or(b.services[name], &service{})
	if old.state == state && old.healthy == healthy {
		return
	}
	s := &service{state: state, healthy: healthy, changed: time.Now(), events: old.events}
	if b.services[name] = s; old.state != state {
		s.note(state, map[string]string{
			waiting: `Waiting for service "cri" to be "up", time sync, network`, preparing: "Running pre state",
			running: "Started task " + name + " for container " + name, finished: "Service finished successfully",
			failed: "Failed to run pre stage: failed to build initial etcd cluster: failed to build cluster arguments",
		}[state])
	}
	if healthy {
		s.note(state, "Health check successful")
	} else if old.healthy && state == running {
		s.note(state, "Health check failed: "+healthFailures[name])
	}
	resource := v1alpha1.NewService(name)
	if state != running {
		b.remove(resource)
		return
	}
	*resource.TypedSpec() = v1alpha1.ServiceSpec{Running: true, Healthy: healthy, Unknown: !hasHealthCheck(name)}
	b.publish(resource)
}

// healthFailures is what Talos's check of a service says when it fails.
var healthFailures = map[string]string{
	"etcd":    "context deadline exceeded",
	"kubelet": `Get "http://127.0.0.1:10248/healthz": dial tcp 127.0.0.1:10248: connect: connection refused`,
}

// startEarly is what Talos does before it looks for a config.
func (b *boot) startEarly() {
	b.writeSysctls()
	for _, name := range []string{"udevd", "machined", "syslogd", "containerd"} {
		b.setService(name, running, true)
	}
	if b.release.ordinaryMaintenance {
		b.setService("apid", running, true)
	}
	for _, name := range []string{"auditd", dashboard} {
		if !slices.Contains(strings.Fields(b.booted.cmdline()), "talos."+name+".disabled=1") {
			b.setService(name, running, hasHealthCheck(name))
		}
	}
}

const dashboard = "dashboard"

// hasHealthCheck is false for a service whose health is never known.
func hasHealthCheck(service string) bool {
	return service != dashboard && !strings.HasPrefix(service, "ext-")
}

func (b *boot) startServices() {
	b.setService("apid", running, true)
	b.setService("cri", running, true)
	b.setService("kubelet", waiting, false)
	if b.active.controlPlane {
		b.setService("trustd", running, true)
		b.setService("etcd", preparing, false)
		b.tasks.Go(b.runEtcd)
		b.tasks.Go(b.runManifestApply)
		b.tasks.Go(b.runServiceAccounts)
	}
	b.tasks.Go(b.runNodeApply)
}

func (b *boot) setStage(stage runtime.MachineStage) {
	b.stage = stage
	b.say("stage " + stage.String())
	b.syncStatus()
}

// unmetConditions is empty in every stage but booting and running, so a machine
// that is resetting or in maintenance mode is "ready".
func (b *boot) unmetConditions() (unmet []runtime.UnmetCondition) {
	if b.stage != runtime.MachineStageBooting && b.stage != runtime.MachineStageRunning {
		return nil
	}
	if b.clockSkew != 0 {
		unmet = append(unmet, runtime.UnmetCondition{Name: "time", Reason: "time is not synced"})
	}
	var problems []string
	if b.services["kubelet"] == nil {
		problems = append(problems, "kubelet not running")
	}
	for _, name := range slices.Sorted(maps.Keys(b.services)) {
		if s := b.services[name]; s.state != running {
			problems = append(problems, name+" not running")
		} else if !s.healthy && hasHealthCheck(name) {
			problems = append(problems, name+" not healthy")
		}
	}
	add := func(name string) {
		if len(problems) > 0 {
			unmet, problems = append(unmet, runtime.UnmetCondition{Name: name, Reason: strings.Join(problems, ", ")}), nil
		}
	}
	add("services")
	for _, name := range slices.Sorted(maps.Keys(b.podStatuses)) {
		if !b.podStatuses[name].ready {
			problems = append(problems, b.staticPodID(name)+" not ready")
		}
	}
	add("staticPods")
	switch {
	case !b.effective.complete() || b.effective.skipRegistration:
	case b.node == nil:
		problems = append(problems, fmt.Sprintf("node %q status is not available yet", b.nodeName()))
	case b.node.Status.NodeInfo.BootID != b.id || !slices.ContainsFunc(b.node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}):
		problems = append(problems, fmt.Sprintf("node %q is not ready", b.nodeName()))
	}
	add("nodeReady")
	return unmet
}

// syncStatus ends the boot stage once every service is up, and publishes the status.
func (b *boot) syncStatus() {
	unmet := b.unmetConditions()
	aboutServices := func(c runtime.UnmetCondition) bool { return c.Name == "services" }
	if b.stage == runtime.MachineStageBooting && !slices.ContainsFunc(unmet, aboutServices) {
		b.setStage(runtime.MachineStageRunning)
		return
	}
	b.dropFallback(len(unmet) == 0)
	summary := fmt.Sprint(b.stage, unmet)
	if summary == b.lastStatus {
		return
	}
	b.lastStatus, b.stirred = summary, time.Now()
	status := runtime.NewMachineStatus()
	*status.TypedSpec() = runtime.MachineStatusSpec{
		Stage: b.stage, Status: runtime.MachineStatusStatus{Ready: len(unmet) == 0, UnmetConditions: unmet},
	}
	b.publish(status)

	event := &machineapi.MachineStatusEvent{
		Stage:  machineapi.MachineStatusEvent_MachineStage(b.stage),
		Status: &machineapi.MachineStatusEvent_MachineStatus{Ready: len(unmet) == 0},
	}
	for _, condition := range unmet {
		event.Status.UnmetConditions = append(event.Status.UnmetConditions,
			&machineapi.MachineStatusEvent_MachineStatus_UnmetCondition{Name: condition.Name, Reason: condition.Reason})
	}
	b.events.publish("", event)
}

// staticPod is this node's copy of a control-plane program. The lab's one real
// set of programs serves for as long as some node's API server pod is ready.
type staticPod struct {
	settings, container, image string
	started                    time.Time
	ready                      bool
}

func (b *boot) staticPodID(name string) string { return "kube-system/" + name + "-" + b.nodeName() }

func (b *boot) syncStaticPods() {
	// Talos renders the pods only once its etcd is healthy.
	if !b.effective.controlPlane || len(b.staticPods) == 0 && (!b.services["etcd"].healthy || !b.services["kubelet"].healthy) {
		return
	}
	for _, name := range controlplane.Programs {
		pod := b.staticPods[name]
		if pod == nil || pod.settings != b.effective.programs[name] {
			pod = &staticPod{
				settings: b.effective.programs[name], container: "containerd://" + uuid.NewString(),
				image: b.effective.images[name], started: time.Now(),
			}
			b.staticPods[name] = pod
			b.noteStart(name, pod.image)
		}
		age := time.Since(pod.started)
		pod.ready = b.lab.apiReady && b.services["etcd"].healthy && age > b.timings().Controllers && !b.lab.crashes(b.effective, name)
		// Talos asks the kubelet only now and then. Until it has, it shows no status
		// after a boot, and the old pod's after a change.
		if shown := b.podStatuses[name]; age > 2*b.timings().Controllers && (shown.container != pod.container || shown.ready != pod.ready) {
			b.podStatuses[name] = *pod
			b.publishStaticPod(name, pod)
		}
	}
}

// crashFlag stands for any flag that a program does not know.
const crashFlag = "lab-crash"

func (l *Lab) crashes(c *machineConfig, program string) bool {
	return strings.Contains(c.programs[program], crashFlag+":") || l.unpublished(c.images[program])
}

func (b *boot) publishStaticPod(name string, pod *staticPod) {
	ready := corev1.ConditionFalse
	if pod.ready {
		ready = corev1.ConditionTrue
	}
	phase := corev1.PodRunning
	container := corev1.ContainerStatus{Name: name, Image: pod.image, ContainerID: pod.container, Ready: pod.ready, Started: new(pod.ready)}
	if b.lab.unpublished(pod.image) {
		phase, container.ContainerID = corev1.PodPending, ""
		container.State.Waiting = &corev1.ContainerStateWaiting{
			Reason: "ImagePullBackOff", Message: fmt.Sprintf("Back-off pulling image %q", pod.image),
		}
	}
	status := k8s.NewStaticPodStatus(k8s.NamespaceName, b.staticPodID(name))
	status.TypedSpec().PodStatus, _ = kuberuntime.DefaultUnstructuredConverter.ToUnstructured(&corev1.PodStatus{
		Phase: phase, ContainerStatuses: []corev1.ContainerStatus{container},
		Conditions: []corev1.PodCondition{
			{Type: corev1.PodReadyToStartContainers, Status: corev1.ConditionTrue}, {Type: corev1.PodInitialized, Status: corev1.ConditionTrue},
			{Type: corev1.PodReady, Status: ready},
			{Type: corev1.ContainersReady, Status: ready},
			{Type: corev1.PodScheduled, Status: corev1.ConditionTrue},
		},
	})
	b.publish(status)
}

package lab

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/cosi-project/runtime/pkg/state"
	"github.com/google/uuid"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/resources/cluster"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/lab/pki"
)

// boot is one run of Talos, from power or a reboot to the next.
type boot struct {
	*machine
	id string
	// booted is the Talos that runs, and release its release.
	booted  *system
	release release
	started time.Time
	// kexeced says that the boot before loaded this one's kernel.
	kexeced bool
	// halted says why the boot ends before Talos reads a config, if it does.
	halted string
	// servicesFrom is the config that CRI and the extensions last saw.
	servicesFrom *machineConfig
	// machinedGone says that only apid is left of Talos's services.
	machinedGone bool
	// power ends when the machine loses power, and ctx with the boot.
	power, ctx context.Context
	end        context.CancelFunc
	tasks      sync.WaitGroup

	resources           state.State
	events              eventLog
	kubeletLog, etcdLog serviceLog
	// sequences takes the one sequence that ends the boot.
	sequences chan sequence
	// abortReset is set until a reset starts to wipe, and preempting is the reboot that called it.
	abortReset func(reboot sequence)
	preempting *sequence
	// configured is closed once there is a complete config.
	configured chan struct{}

	stage runtime.MachineStage
	// active is the config in use, and effective the one that the controllers have
	// got round to.
	active, effective *machineConfig
	rollback          *time.Timer
	// rebootApplied says that an apply has started a reboot.
	rebootApplied bool
	// stuck says why the boot will never finish.
	stuck string
	faults

	systemImages imageStore
	// opened says of each volume whether it was opened as an encrypted one.
	opened map[string]bool
	// installing is held while LifecycleService runs an installer.
	installing sync.Mutex
	// wasReady says that the machine has been running and ready in this boot.
	wasReady bool

	// apiEnabled is false while nothing may listen.
	apiEnabled bool
	// trusted is the CA from which trustd gave a worker its certificate.
	trusted   *pki.Pair
	listeners map[netip.Addr]*listener
	// certified are the addresses in the API's certificate.
	certified []netip.Addr
	connectivity
	// apiDoors lead to the Kubernetes API.
	apiDoors doors
	// volumes holds what has become of the partitions of /var and the user volumes, by id.
	volumes    map[string]volume
	services   map[string]*service
	staticPods map[string]*staticPod
	manifests  *manifests
	// podStatuses is the static pods as Talos last saw them.
	podStatuses map[string]staticPod
	member      *member
	// etcdDir holds the member's data. It is set once, before etcd starts.
	etcdDir     string
	etcdAlarmed bool
	// endEtcd stops the etcd service and waits for it.
	endEtcd func()
	// bootstrap is closed when this node is told to start etcd.
	bootstrap        chan struct{}
	bootstrapRequest *machineapi.BootstrapRequest
	memory           memory

	kubelet *kubeletRun
	nodeIP  netip.Addr
	// unrendered is a config whose kubelet settings Talos could not render.
	unrendered *machineConfig
	// node is the Node as the kubelet last saw it, through nodeClient.
	node        *corev1.Node
	nodeClient  kubernetes.Interface
	adminClient kubernetes.Interface

	// announced are the addresses that discovery has for this machine.
	announced []netip.Addr
	// members are those that discovery last told it of, and showsMembers says that they are published.
	members      []cluster.MemberSpec
	showsMembers bool
	lastStatus   string
	// stirred is when the machine's status or config last changed.
	stirred time.Time
}

// ending is what follows a boot.
type ending int

const (
	powerOffNext ending = iota
	rebootNext
)

// sequence is a reboot, a reset, an upgrade or a shutdown.
type sequence struct {
	name, actor string
	stage       runtime.MachineStage
	run         func(context.Context) ending
}

func (m *machine) newBoot(power context.Context) *boot {
	b := &boot{
		machine: m, id: uuid.NewString(), systemImages: imageStore{}, started: time.Now(), power: power,
		resources: newResources(), sequences: make(chan sequence, 1), configured: make(chan struct{}), bootstrap: make(chan struct{}),
		listeners: map[netip.Addr]*listener{}, services: map[string]*service{}, staticPods: map[string]*staticPod{},
		podStatuses: map[string]staticPod{}, apiDoors: doors{}, volumes: map[string]volume{}, opened: map[string]bool{},
	}
	b.ctx, b.end = context.WithCancel(power)
	m.lab.locked(func() {
		if m.hardware.DiskOrder == alternating && m.record.Boots > 0 {
			slices.Reverse(m.disks)
		}
		b.connectivity = connectivity{stack: coldStack(m.lab.site, m.ports), held: map[netip.Addr]*span{}}
		b.chooseSystem()
		b.release, m.record.Talos = b.booted.release, b.booted.release.version.String()
		m.boot = b
		m.record.Boots++
		b.publishSystem()
		b.publishHardware()
		b.publishTime()
		b.setStage(runtime.MachineStageBooting)
	})
	return b
}

func (b *boot) say(message string, args ...any) {
	b.lab.log.Info(message, append([]any{"node", b.name}, args...)...)
}

// run returns once nothing of the boot is left running.
func (b *boot) run() (next ending) {
	starting, preempt := context.WithCancel(b.ctx)
	started := make(chan struct{})
	b.tasks.Go(func() {
		defer close(started)
		b.start(starting)
	})
	b.tasks.Go(b.runControllers)

	select {
	case <-b.ctx.Done():
		preempt()
	case s := <-b.sequences:
		preempt()
		<-started
		next = b.runSequence(s)
	}

	b.end()
	b.lab.locked(func() {
		b.disarmRollback()
		b.apiEnabled = false
		b.syncListeners()
	})
	b.tasks.Wait()
	if b.power.Err() != nil {
		return powerOffNext
	}
	return next
}

// runSequence also runs the reboot that pre-empts a reset.
func (b *boot) runSequence(s sequence) ending {
	ctx, abort := context.WithCancel(b.ctx)
	defer abort()
	b.lab.locked(func() {
		b.events.publish(s.actor, &machineapi.SequenceEvent{Sequence: s.name, Action: machineapi.SequenceEvent_START})
		if b.setStage(s.stage); s.stage == runtime.MachineStageResetting {
			b.abortReset = func(reboot sequence) {
				b.abortReset, b.preempting = nil, &reboot
				abort()
			}
		}
	})
	next := s.run(ctx)
	var reboot *sequence
	b.lab.locked(func() { reboot, b.preempting, b.abortReset = b.preempting, nil, nil })
	if reboot != nil {
		return b.runSequence(*reboot)
	}
	return next
}

// request starts a sequence. The caller has answered OK by then: when another
// sequence is running, an event is the only sign that this one never will.
func (b *boot) request(s sequence) {
	if b.abortReset != nil && s.stage == runtime.MachineStageRebooting {
		b.abortReset(s)
		return
	}
	if b.stage == runtime.MachineStageBooting || b.stage == runtime.MachineStageRunning ||
		s.actor == "" && b.stage == runtime.MachineStageInstalling {
		select {
		case b.sequences <- s:
			return
		default:
		}
	}
	b.events.publish(s.actor, lockedEvent(s.name))
}

// start is Talos's way from firmware to running services.
func (b *boot) start(ctx context.Context) {
	if !wait.Sleep(ctx, b.timings().Boot) {
		return
	}
	if b.halted != "" {
		b.lab.locked(func() { b.stuck = b.halted })
		b.say("the boot is stuck", "reason", b.halted)
		return
	}
	b.lab.locked(b.acquireConfig)
	select {
	case <-ctx.Done():
		return
	case <-b.configured:
	}
	if under(b.lab, b.systemDisk) == nil && !b.install(ctx) {
		return
	}
	if b.bootIsCutShort() {
		return
	}
	b.lab.locked(func() {
		b.apiEnabled = true
		b.save(b.active)
	})
	if !b.waitWhile(ctx, b.mountEphemeral) {
		return
	}
	b.lab.locked(func() {
		if b.stuck = b.writeFiles(); b.stuck != "" {
			b.say("the boot is stuck", "reason", b.stuck)
			return
		}
		b.writeSysfs()
		b.startServices()
	})
}

// waitWhile holds the boot up for as long as there is an obstacle, which only
// another config can remove. It reports whether the boot may go on.
func (b *boot) waitWhile(ctx context.Context, obstacle func() string) bool {
	var judged *machineConfig
	for {
		if under(b.lab, func() bool {
			if judged != b.effective {
				if judged, b.stuck = b.effective, obstacle(); b.stuck != "" {
					b.say("the boot is stuck", "reason", b.stuck)
				}
			}
			return b.stuck == ""
		}) {
			return true
		}
		if !wait.Sleep(ctx, controllerTick) {
			return false
		}
	}
}

// acquireConfig loads STATE or a server's user data, or enters maintenance mode.
func (b *boot) acquireConfig() {
	b.startEarly()
	if _, p := b.find("STATE"); p != nil && p.config != nil {
		config, err := decodeConfig(p.config, b.release)
		if err == nil {
			b.activate(config)
			if config.complete() {
				return
			}
		}
		b.say("the saved config is not one to boot with", "error", err)
	}
	if b.acquireUserData() {
		return
	}
	b.apiEnabled = true
	b.syncNetwork()
	clear(b.components)
	b.setStage(runtime.MachineStageMaintenance)
	b.syncListeners()
}

// save writes a config to STATE, if the machine is installed.
func (b *boot) save(config *machineConfig) {
	system := b.systemDisk()
	if system == nil {
		return
	}
	_, p := b.find("STATE")
	if p == nil {
		p = system.addPartition("STATE", "xfs", stateSize)
		b.publishDisks()
	}
	p.config, _ = config.provider.Bytes()
}

// The controllers look at the machine this often.
const controllerTick = 50 * time.Millisecond

// runControllers brings the machine in line with its config, over and over.
func (b *boot) runControllers() {
	for wait.Sleep(b.ctx, b.paced(controllerTick)) {
		b.lab.locked(func() {
			b.syncListeners()
			if b.services["kubelet"] != nil && b.up() {
				b.syncRestarts()
				b.syncKubelet()
				b.syncStaticPods()
				b.syncAPIDoors()
				b.discover()
			}
			b.syncStatus()
		})
	}
}

// up reports whether the machine is neither blank nor on its way down.
func (b *boot) up() bool {
	return b != nil && b.ctx.Err() == nil && (b.stage == runtime.MachineStageBooting || b.stage == runtime.MachineStageRunning)
}

// unsettled returns what the machine is still about to do by itself, or "".
func (b *boot) unsettled() string {
	switch {
	case b.stage == runtime.MachineStageMaintenance && (len(b.listeners) > 0 || len(b.held) == 0), b.stuck != "":
		return ""
	case !b.up() || b.services["kubelet"] == nil:
		return "stage " + b.stage.String()
	case b.issuer() == nil:
		return ""
	case len(b.listeners) == 0 && len(b.held) > 0 && !b.effective.blocksAPI():
		return "the Talos API"
	case !b.inCluster():
		return ""
	case !b.lab.hasQuorum():
		// A member that has data starts whether or not that makes a quorum.
		if b.active.controlPlane && b.member == nil && b.hasEtcdData() && !b.services["etcd"].ended() {
			return "etcd"
		}
		return ""
	case b.active.controlPlane && b.services["etcd"].ended():
		return ""
	case b.active.controlPlane && !b.services["etcd"].healthy && (b.member != nil || b.hasEtcdData() || b.etcdPeer() != nil):
		return "etcd"
	case b.kubelet != nil && b.services["kubelet"].state == preparing && !b.lab.unpublished(b.kubelet.from.images["kubelet"]):
		return "the kubelet"
	case b.kubelet == nil, b.kubelet.crashed, b.kubelet.refusals >= lastingRefusals, !b.reachesAPI(),
		!b.lab.takesWrites() && (b.lab.kubernetesStopped || b.lab.apiReady):
		return ""
	}
	for _, unmet := range b.unmetConditions() {
		if unmet.Name != "time" && (unmet.Name != "nodeReady" || b.lab.cniInstalled || b.node == nil) {
			return unmet.Reason
		}
	}
	if b.active.controlPlane && len(b.podStatuses) == 0 {
		return "the static pods"
	}
	if b.stage != runtime.MachineStageRunning {
		return "stage " + b.stage.String()
	}
	return ""
}

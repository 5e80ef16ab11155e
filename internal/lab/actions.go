package lab

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/lab/controlplane"
)

// Action is something that happens to a machine behind talward's back.
type Action struct {
	Summary string
	run     func(context.Context, *machine) error
}

// Actions are those of talward-lab do, by name.
var Actions = map[string]Action{
	"power-off": {"Cut the power.", func(_ context.Context, m *machine) error {
		m.powerOff()
		return nil
	}},
	"power-on": {"Switch the machine on.", func(_ context.Context, m *machine) error {
		m.powerOn()
		return nil
	}},
	"reset-by-hand": {"Wipe STATE and EPHEMERAL without leaving etcd, and boot into maintenance mode.", whileOff(func(m *machine) {
		m.wipePartition("STATE")
		m.wipePartition("EPHEMERAL")
	})},
	"swap-machine": {"Put a blank box with another UUID, serial and MAC at the same address.", whileOff((*machine).swapMachine)},
	"swap-board": {
		"Move the data disks into a box with another UUID, serial and MAC and a blank system disk.",
		whileOff((*machine).swapBoard),
	},
	"shuffle-disks": {"Power-cycle the machine so that the kernel numbers its disks the other way round.", whileOff(func(m *machine) {
		slices.Reverse(m.disks)
	})},
	"collect-images":   {"Delete the pulled images, as Talos does with an unused one after an hour.", fault(collectImages)},
	"fill-disk":        {"Fill /var, so that the kubelet reports disk pressure.", fillDisk},
	"kill-kubelet":     {"Corrupt the kubelet's state, so that it stays dead until that is wiped.", fault(killKubelet)},
	"stick-pods":       {"Until the next boot, let no pod finish terminating.", untilNextBoot(func(b *boot) { b.podsStuck = true })},
	"exhaust-memory":   {"Until the next boot, use up the memory.", untilNextBoot(func(b *boot) { b.memoryExhausted = true })},
	"exhaust-pids":     {"Until the next boot, use up the process ids.", untilNextBoot(func(b *boot) { b.pidsExhausted = true })},
	"skew-clock":       {"Until the next boot, put the clock an hour ahead and out of sync.", untilNextBoot(skewClock)},
	"break-etcd":       {"Corrupt the member's data, so that it stays listed but fails until wiped.", breakEtcd},
	"outwait-join":     {"Let the half hour pass for which a control plane without data tries to join etcd.", fault(outwaitJoin)},
	"fill-etcd":        {"Raise etcd's NOSPACE alarm, so that it takes no writes until that is disarmed.", fillEtcd},
	"stop-kubernetes":  {"Take every API server down, while etcd stays healthy.", switchKubernetes(false)},
	"start-kubernetes": {"Bring the API servers back.", switchKubernetes(true)},
	"slow-down":        {"Make the machine five times as slow, and late to answer each call.", setSlow(true)},
	"speed-up":         {"Undo slow-down.", setSlow(false)},
	"hide": {
		"Leave the workstation's connections to the Talos API unanswered. Control planes still forward to it.",
		setHidden(true),
	},
	"unhide":       {"Undo hide.", setHidden(false)},
	"eject-medium": {"Take the boot medium away.", setFirmware(func(f *firmware) { f.ejected = true })},
	"insert-medium": {
		"Give the boot medium back, after the disks in the boot order.",
		setFirmware(func(f *firmware) { f.ejected, f.mediaFirst = false, false }),
	},
	"prefer-medium": {
		"Put the boot medium first in the boot order.",
		setFirmware(func(f *firmware) { f.ejected, f.mediaFirst = false, true }),
	},
	"reset-from-menu":     {"Choose Reset Talos installation in the boot medium's menu.", whileOff((*machine).resetFromMenu)},
	"fail-next-wipe":      {"Make the next reset answer OK and reboot unwiped.", failNext("reset", "wipe")},
	"fail-next-installer": {"Make the next installer exit with code 1, and write nothing.", failNext("installer", "preflight")},
	"fail-next-installer-late": {
		"Make the next installer exit with code 1 after it has partitioned the disk.",
		failNext("installer", "bootloader"),
	},
	"fail-next-boot": {"Make the next boot of an upgrade fail, so that Talos falls back.", func(_ context.Context, m *machine) error {
		m.lab.locked(func() { m.bootFails = true })
		return nil
	}},
	"fragment-memory": {"Until the next boot, leave each NUMA node 2 GiB for 2Mi pages and nothing for 1Gi pages.",
		func(_ context.Context, m *machine) error {
			return m.whileOn(func(b *boot) error {
				b.memory.fragmented = true
				return nil
			})
		}},
	"install-cni": {"Give a cluster that has no CNI one, so that every node becomes Ready.", func(ctx context.Context, m *machine) error {
		m.lab.locked(func() { m.lab.cniInstalled = true })
		return m.lab.settle(ctx)
	}},
	"install-rook": {"Give the cluster Rook-Ceph, with an OSD on each data disk and, from three of those, three mons.", installRook},
	"purge-osd":    {"Remove from Ceph, by force, each OSD of the node that is down.", purgeOSD},
}

// ActionNames returns the names in order.
func ActionNames() []string { return slices.Sorted(maps.Keys(Actions)) }

func actionNamed(name string) (Action, bool) {
	if action, known := Actions[name]; known {
		return action, true
	}
	return failureAction(name)
}

// HasAction reports whether something of that name can be done to a machine.
func HasAction(name string) bool {
	_, known := actionNamed(name)
	return known
}

// Do carries an action out, and returns once the machine has settled.
func (l *Lab) Do(ctx context.Context, name, node string) error {
	if action, known := HetznerActions[name]; known {
		return l.doAtHetzner(ctx, name, node, action.run)
	}
	action, known := actionNamed(name)
	if !known {
		return fmt.Errorf("there is no action %q; use %s, or one of %s",
			name, FailAt("SEQUENCE", "TASK"), strings.Join(append(ActionNames(), HetznerActionNames()...), ", "))
	}
	m := l.machine(func(m *machine) bool { return m.name == node })
	if m == nil {
		return fmt.Errorf("the lab has no machine %q", node)
	}
	l.log.Info(name, "node", node)
	if err := action.run(ctx, m); err != nil {
		return fmt.Errorf("%s %s: %w", name, node, err)
	}
	m.showPower()
	if err := m.settle(ctx); err != nil {
		return err
	}
	return l.awaitKubernetes(ctx)
}

// awaitKubernetes waits out the election that follows the loss of a leader.
func (l *Lab) awaitKubernetes(ctx context.Context) error {
	return wait.Until(ctx, settleTimeout, nil, func(ctx context.Context) (string, error) {
		var host *machineConfig
		pending := under(l, func() string {
			if !l.hasQuorum() {
				return ""
			}
			members := l.serving().members
			for _, b := range members {
				led := slices.ContainsFunc(members, func(other *boot) bool { return other.member.id() == b.member.Server.Lead() })
				if !led || !b.services["etcd"].healthy {
					return "etcd on " + b.name
				}
				if b.servesAPI() {
					host = b.effective
				}
			}
			return ""
		})
		if pending != "" || host == nil {
			return pending, nil
		}
		admin, err := controlplane.Admin(l.apiServer, host.kubeCA)
		if err != nil {
			return "", err
		}
		admin.Timeout = 2 * time.Second
		if _, err := kubernetes.NewForConfigOrDie(admin).CoreV1().Nodes().List(ctx, metav1.ListOptions{Limit: 1}); err != nil {
			return "Kubernetes: " + err.Error(), nil //nolint:nilerr // It is still recovering.
		}
		return "", nil
	})
}

func whileOff(change func(*machine)) func(context.Context, *machine) error {
	return func(_ context.Context, m *machine) error {
		m.powerOff()
		// A stopped etcd may still have its files open.
		m.etcdSlot.Lock()
		m.lab.locked(func() { change(m) })
		m.etcdSlot.Unlock()
		m.powerOn()
		return nil
	}
}

func (m *machine) whileOn(change func(*boot) error) error {
	return under(m.lab, func() error {
		if m.boot == nil {
			return errors.New("the machine is off")
		}
		return change(m.boot)
	})
}

// swapMachine keeps only what the box boots from: the stick, or a Talos image.
func (m *machine) swapMachine() {
	for _, d := range m.disks {
		m.erase(d)
	}
	m.renewWWIDs()
	m.fitDisks()
	for _, d := range m.disks {
		if d.Holds != HoldsISO && d.Holds != HoldsTalos {
			m.erase(d)
		}
	}
	m.changeIdentity()
}

// renewWWIDs gives each disk another WWID, unless the machines file sets it.
func (m *machine) renewWWIDs() {
	for slot := range m.hardware.Disks {
		if d := &m.hardware.Disks[slot]; d.madeUpWWID {
			d.WWID = ""
			d.fillIn(fmt.Sprint(m.name, "#", m.swaps+1), slot)
		}
	}
}

func (m *machine) swapBoard() {
	if system := m.systemDisk(); system != nil {
		m.erase(system)
	}
	m.changeIdentity()
}

func (m *machine) changeIdentity() {
	m.failsAt, m.bootFails, m.firmware = nil, false, firmware{}
	m.swaps++
	seed := fmt.Sprint(m.name, "#", m.swaps)
	m.hardware.UUID, m.hardware.Serial, _ = identity(seed)
	for i := range m.hardware.Links {
		_, _, m.hardware.Links[i].MAC = identity(seed + "/" + m.hardware.Links[i].Name)
		m.ports[i].mac, _ = net.ParseMAC(m.hardware.Links[i].MAC)
	}
	m.record.InstalledOn, m.record.EphemeralOn = "", ""
}

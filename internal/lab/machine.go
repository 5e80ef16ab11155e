package lab

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/lab/hcloud"
	"github.com/talward/talward/internal/model/spec"
)

// machine is what outlasts a boot: the hardware and what is on its disks.
type machine struct {
	lab  *Lab
	name string
	// home is the node's address in the cluster file.
	home netip.Addr
	// media is the Talos that boots when none is installed.
	media system
	// server is what Hetzner made, and nil for a machine of the cluster file.
	server *hcloud.Server
	// isolated keeps the machine from the cluster, whatever its config says.
	isolated bool

	// power serialises switching on and off, and guards the two fields below.
	power sync.Mutex
	cut   context.CancelFunc
	off   chan struct{}

	// etcdSlot is held for as long as an etcd of this machine has its ports.
	etcdSlot sync.Mutex

	// slow and hidden are read without the lab's lock.
	slow, hidden atomic.Bool

	hardware Hardware
	ports    []port
	disks    []*drive
	record   Record
	// components holds the version of Kubernetes that each last started on.
	components map[string]version.Version
	// boot is nil while the machine is off.
	boot *boot
	// swaps counts the boxes that have stood in this place before.
	swaps    int
	firmware firmware
	// failsAt holds, by sequence, the one of its Tasks at which its next run fails.
	failsAt map[string]string
	// bootFails says that the next boot after an upgrade fails.
	bootFails bool
	// osdHost is the name of the Node under which it was last given an OSD.
	osdHost string
}

func newMachine(l *Lab, node *spec.Node, machines Machines) (m *machine, err error) {
	m = &machine{lab: l, name: node.Name, components: map[string]version.Version{}}
	var lease netip.Addr
	for field, address := range map[*netip.Addr]string{&m.home: node.Address, &lease: cmp.Or(node.Install.Address.Value, node.Address)} {
		if *field, err = netip.ParseAddr(address); err != nil || !field.IsLoopback() {
			return nil, fmt.Errorf("node %s has the address %s, and the lab runs only on loopback addresses such as 127.77.0.11", node.Name, address)
		}
	}
	if m.hardware, err = hardwareFor(node, machines); err == nil {
		m.media.release, err = releaseOf(m.hardware.Talos)
	}
	if err == nil {
		m.media.schematic, err = l.mediaSchematic(node.Image)
		m.media.kernelArgs, m.media.grub = m.media.schematic.KernelArgs, m.needsGRUB(m.media.schematic)
		m.media.platform, m.media.signed = m.hardware.Platform, *m.hardware.SecureBoot && !m.media.grub
	}
	if err == nil {
		m.ports, err = l.site.plugIn(m.hardware.Links, lease, m.home)
	}
	if err != nil {
		return nil, fmt.Errorf("node %s: %w", node.Name, err)
	}
	m.fitDisks()
	return m, nil
}

func (m *machine) dir() string { return filepath.Join(m.lab.dir, "machines", m.name) }

// etcdDirOn is where the lab keeps the etcd data of a partition.
func (m *machine) etcdDirOn(p *partition) string { return filepath.Join(m.dir(), "etcd-"+p.uuid) }

// powerOn starts the machine, which then boots again and again until it shuts
// down or loses power.
func (m *machine) powerOn() {
	m.power.Lock()
	defer m.power.Unlock()
	if under(m.lab, func() bool { return m.boot != nil }) || m.lab.ctx.Err() != nil {
		return
	}
	ctx, cut := context.WithCancel(m.lab.ctx)
	off := make(chan struct{})
	m.cut, m.off = cut, off
	b := m.newBoot(ctx)
	m.lab.running.Go(func() {
		defer close(off)
		defer cut()
		for b.run() == rebootNext {
			b = m.newBoot(ctx)
		}
		m.lab.locked(func() { m.boot, m.firmware.loaded = nil, nil })
	})
}

func (m *machine) powerOff() {
	m.power.Lock()
	defer m.power.Unlock()
	m.cut()
	<-m.off
}

// settle waits until the machine has come as far as it can by itself.
func (m *machine) settle(ctx context.Context) error {
	return m.lab.await(ctx, func() string {
		if m.boot == nil {
			return ""
		}
		if pending := m.boot.unsettled(); pending != "" {
			return m.name + ": " + pending
		}
		return ""
	})
}

// settle waits for every machine.
func (l *Lab) settle(ctx context.Context) error {
	for _, m := range under(l, func() []*machine { return l.machines }) {
		if err := m.settle(ctx); err != nil {
			return err
		}
	}
	return nil
}

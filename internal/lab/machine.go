package lab

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/talward/talward/internal/lab/pki"
	"github.com/talward/talward/internal/spec"
)

// machine is what outlasts a boot: the hardware and what is on its disks.
type machine struct {
	lab  *Lab
	name string
	// home is the node's address in the cluster file, and lease the one that DHCP gives it.
	home, lease   netip.Addr
	inControlPool bool
	// media is the Talos that boots when none is installed.
	media release

	// power serialises switching on and off, and guards the two fields below.
	power sync.Mutex
	cut   context.CancelFunc
	off   chan struct{}

	// etcdSlot is held for as long as an etcd of this machine has its ports.
	etcdSlot sync.Mutex

	hardware Hardware
	disks    []*drive
	record   Record
	// boot is nil while the machine is off.
	boot *boot
	// swaps counts the boxes that have stood in this place before.
	swaps int
}

// drive is a disk with its contents.
type drive struct {
	Disk
	partitions []*partition
	// talos is the system on the drive, and schematic its image's.
	talos     release
	schematic string
}

type partition struct {
	label, uuid string
	// config is what STATE holds.
	config []byte
	// The rest is what EPHEMERAL holds, besides etcd's folder.
	kubelet pki.Pair
	full    bool
}

func newMachine(l *Lab, node *spec.Node, machines Machines) (m *machine, err error) {
	m = &machine{lab: l, name: node.Name, inControlPool: node.ControlPlane}
	for field, address := range map[*netip.Addr]string{&m.home: node.Address, &m.lease: cmp.Or(node.Install.Address.Value, node.Address)} {
		if *field, err = netip.ParseAddr(address); err != nil || !field.IsLoopback() {
			return nil, fmt.Errorf("node %s has the address %s, and the lab runs only on loopback addresses such as 127.77.0.11", node.Name, address)
		}
	}
	if m.hardware, err = hardwareFor(node, machines); err == nil {
		m.media, err = releaseOf(m.hardware.Talos)
	}
	if err != nil {
		return nil, fmt.Errorf("node %s: %w", node.Name, err)
	}
	m.fitDisks()
	return m, nil
}

// fitDisks gives the machine the drives that it comes with.
func (m *machine) fitDisks() {
	m.disks = nil
	for _, disk := range m.hardware.Disks {
		d := &drive{Disk: disk}
		if m.disks = append(m.disks, d); disk.Holds == "talos" {
			d.writeTalos(m.media, "")
		}
	}
}

func (d *drive) writeTalos(r release, schematic string) {
	d.Holds, d.partitions, d.talos, d.schematic = "", nil, r, schematic
	for _, label := range []string{"EFI", "META", "STATE"} {
		d.addPartition(label)
	}
}

func (d *drive) addPartition(label string) *partition {
	p := &partition{label: label, uuid: uuid.NewString()}
	d.partitions = append(d.partitions, p)
	return p
}

// find looks a partition up by its label on any disk, as Talos does.
func (m *machine) find(label string) (*drive, *partition) {
	for _, d := range m.disks {
		for _, p := range d.partitions {
			if p.label == label {
				return d, p
			}
		}
	}
	return nil, nil
}

// systemDisk is nil on a machine that is not installed.
func (m *machine) systemDisk() *drive {
	d, _ := m.find("META")
	return d
}

// deviceName follows from the order in which the kernel finds the disks.
func (m *machine) deviceName(d *drive) string {
	prefix := func(d *drive) string {
		return cmp.Or(map[string]string{"nvme": "nvme", "virtio": "vd"}[d.Transport], "sd")
	}
	position := 0
	for _, other := range m.disks[:slices.Index(m.disks, d)] {
		if prefix(other) == prefix(d) {
			position++
		}
	}
	if d.Transport == "nvme" {
		return fmt.Sprintf("nvme%dn1", position)
	}
	return prefix(d) + string(rune('a'+position))
}

func (m *machine) partitionName(d *drive, index int) string {
	name := m.deviceName(d)
	if strings.HasPrefix(name, "nvme") {
		name += "p"
	}
	return fmt.Sprint(name, index+1)
}

func (m *machine) etcdDir() string { return filepath.Join(m.lab.dir, "machines", m.name, "etcd") }

// wipePartition deletes a partition. The next boot provisions it again.
func (m *machine) wipePartition(label string) {
	if d, p := m.find(label); p != nil {
		m.drop(d, p)
		m.record.Wiped = append(m.record.Wiped, label)
	}
}

func (m *machine) wipeDisk(d *drive) {
	m.erase(d)
	m.record.Wiped = append(m.record.Wiped, cmp.Or(d.Serial, m.deviceName(d)))
}

func (m *machine) erase(d *drive) {
	for _, p := range slices.Clone(d.partitions) {
		m.drop(d, p)
	}
	d.Holds = ""
}

func (m *machine) drop(d *drive, p *partition) {
	d.partitions = slices.DeleteFunc(d.partitions, func(other *partition) bool { return other == p })
	if p.label == "EPHEMERAL" {
		_ = os.RemoveAll(m.etcdDir())
	}
}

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
		m.lab.locked(func() { m.boot = nil })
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

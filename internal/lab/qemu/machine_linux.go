package qemu

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/google/uuid"
)

const (
	systemDiskSize = 20 << 30
	dataDiskSize   = 8 << 30
)

// Spec describes a machine: a q35 board with UEFI, one virtio port, and an NVMe disk with the
// serial NAME-system.
type Spec struct {
	Name string
	// Address is what DHCP gives it, and starts with Subnet.
	Address string
	// Media is an ISO, or a UKI whose name ends in .efi.
	Media           string
	CPUs, MemoryMiB int
	Disks           []Disk
}

// Disk is a virtio disk.
type Disk struct {
	Serial string
	// Formatted puts an ext4 filesystem on it.
	Formatted bool
}

// Machine is one QEMU machine. Its console goes to NAME.console.log.
type Machine struct {
	Spec
	host    *Host
	network *Network
	// data is in the order of Disks.
	data []image

	// These belong to the board.
	id                uuid.UUID
	system, variables image
	ejected           bool

	// These are nil while it is off.
	qemu    *daemon
	monitor *monitor
}

// Add plugs a blank machine into the network and powers it on.
func (n *Network) Add(ctx context.Context, host *Host, spec Spec) (_ *Machine, err error) {
	m := &Machine{Spec: spec, host: host, network: n}
	defer func() {
		if err != nil {
			m.Close()
		}
	}()
	for _, disk := range spec.Disks {
		file, err := newImage(n.dir, dataDiskSize)
		if m.data = append(m.data, file); err == nil && disk.Formatted {
			err = file.format(ctx)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := n.script(ctx, "ip tuntap add mode tap name "+m.tap(), "ip link set "+m.tap()+" master "+bridge+" up"); err != nil {
		return nil, err
	}
	return m, m.SwapBoard(ctx)
}

func (m *Machine) tap() string { return "tap-" + m.Name }

func (m *Machine) mac() string {
	return net.HardwareAddr{0x52, 0x54, 0, m.id[0], m.id[1], m.id[2]}.String()
}

func (m *Machine) log(kind string) string {
	return filepath.Join(m.network.dir, m.Name+"."+kind+".log")
}

// SwapBoard moves the data disks into a machine with another UUID, serial and MAC, a blank
// system disk and the boot medium, and powers that on.
func (m *Machine) SwapBoard(ctx context.Context) error {
	m.dropBoard()
	m.id, m.ejected = uuid.New(), false
	template, err := os.ReadFile(m.host.variables)
	if err != nil {
		return err
	}
	if m.variables, err = newImage(m.network.dir, 0); err != nil {
		return err
	}
	if _, err := m.variables.Write(template); err != nil {
		return err
	}
	if m.system, err = newImage(m.network.dir, systemDiskSize); err != nil {
		return err
	}
	if err := m.network.lease(ctx, m.Address, m.mac()); err != nil {
		return err
	}
	return m.PowerOn(ctx)
}

func (m *Machine) dropBoard() {
	m.PowerOff()
	_, _ = m.system.Close(), m.variables.Close()
}

// Close cuts the power and frees the disks.
func (m *Machine) Close() {
	m.dropBoard()
	for _, file := range m.data {
		_ = file.Close()
	}
}

func (m *Machine) args() ([]string, error) {
	// The images do not outlive this process, so flushing them would only take time.
	drive := func(id string, file image) string {
		return fmt.Sprintf("id=%s,if=none,format=raw,cache=unsafe,discard=unmap,file=%s", id, file.path())
	}
	args := append(m.host.board(),
		"-name", m.Name, "-smp", strconv.Itoa(m.CPUs), "-m", strconv.Itoa(m.MemoryMiB),
		"-smbios", fmt.Sprintf("type=1,uuid=%s,serial=QEMU-%X", m.id, m.id[:4]),
		"-drive", "if=pflash,format=raw,file="+m.variables.path(),
		"-chardev", "file,id=console,append=on,path="+escape(m.log("console")), "-serial", "chardev:console",
		"-chardev", "socket,id=monitor,fd=3", "-mon", "chardev=monitor,mode=control",
		"-netdev", "tap,id=port,script=no,downscript=no,ifname="+m.tap(),
		"-device", "virtio-net-pci,addr=1,netdev=port,romfile=,mac="+m.mac(),
		"-drive", drive("system", m.system),
		"-device", "nvme,addr=2,bootindex=1,drive=system,serial="+m.Name+"-system",
		"-device", "virtio-rng-pci,addr=0x11")
	for i, disk := range m.Disks {
		id := fmt.Sprint("data", i)
		args = append(args, "-drive", drive(id, m.data[i]),
			"-device", fmt.Sprintf("virtio-blk-pci,addr=%x,drive=%s,serial=%s", 3+i, id, disk.Serial))
	}
	if m.ejected {
		return args, nil
	}
	medium, err := mediumArgs(m.Media, m.network.dir)
	return append(args, medium...), err
}

// PowerOn returns once QEMU runs. It does nothing to a machine that is on.
func (m *Machine) PowerOn(ctx context.Context) error {
	if m.qemu != nil {
		return nil
	}
	args, err := m.args()
	if err != nil {
		return err
	}
	monitor, otherEnd, err := newMonitor()
	if err != nil {
		return err
	}
	command := exec.CommandContext(context.WithoutCancel(ctx), program, args...)
	command.ExtraFiles = []*os.File{otherEnd}
	m.monitor = monitor
	m.qemu, err = startDaemon(m.network.start, command, m.log("qemu"))
	if _ = otherEnd.Close(); err == nil {
		err = monitor.call(request{Execute: "qmp_capabilities"})
	}
	if err != nil {
		m.PowerOff()
		said, _ := os.ReadFile(m.log("qemu"))
		return fmt.Errorf("%s did not start: %w\n%s", m.Name, err, said)
	}
	return nil
}

// PowerOff cuts the power.
func (m *Machine) PowerOff() {
	m.qemu.stop()
	if m.monitor != nil {
		_ = m.monitor.socket.Close()
	}
	m.qemu, m.monitor = nil, nil
}

// Eject takes the boot medium out of a running machine, for good.
func (m *Machine) Eject() error {
	if m.qemu == nil {
		return errors.New(m.Name + " is off")
	} else if m.ejected {
		return nil
	}
	m.ejected = true
	return m.monitor.call(request{Execute: "eject", Arguments: ejection{Device: mediumDrive, Force: true}})
}

// Signature reads from a data disk's image the UUID and the type of its filesystem or
// partition table. It is empty for a blank disk.
func (m *Machine) Signature(ctx context.Context, serial string) (string, error) {
	i := slices.IndexFunc(m.Disks, func(d Disk) bool { return d.Serial == serial })
	if i < 0 {
		return "", fmt.Errorf("%s has no data disk %s", m.Name, serial)
	}
	return m.data[i].signature(ctx)
}

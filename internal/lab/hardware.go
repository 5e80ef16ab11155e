package lab

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/google/uuid"
	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/model/spec"
)

// Machines is the file that --machines names.
type Machines struct {
	// Defaults are for every machine, and Machines for single ones by node name.
	Defaults Hardware            `yaml:"defaults"`
	Machines map[string]Hardware `yaml:"machines"`
	// Networks are what cables lead to, by name.
	Networks map[string]Network `yaml:"networks"`
	// Releases are versions of Talos or Kubernetes that are newer than those the lab knows.
	Releases []string `yaml:"releases"`
}

// Blank as a UUID or a serial stands for firmware that leaves it empty.
const Blank = "none"

// Hardware describes a machine. A zero value means the default.
type Hardware struct {
	// Talos is the version on the boot media.
	Talos     string `yaml:"talos"`
	UUID      string `yaml:"uuid"`
	Serial    string `yaml:"serial"`
	CPUs      int    `yaml:"cpus"`
	Memory    Bytes  `yaml:"memory"`
	NUMANodes int    `yaml:"numaNodes"`
	Disks     []Disk `yaml:"disks"`
	// DiskOrder is how the kernel numbers the disks: as listed, "reversed", or
	// "alternating" between the two from boot to boot.
	DiskOrder string `yaml:"diskOrder"`
	// Links are the network ports. If none is wired, the first has a cable into
	// the default network.
	Links []Link `yaml:"links"`
	// DHCPHostname comes with each lease of a port.
	DHCPHostname string `yaml:"dhcpHostname"`
	// Firmware is "uefi", or "bios" for a machine that boots with GRUB.
	Firmware string `yaml:"firmware"`
	// Media is "iso" for media that halt when Talos is installed, as a released ISO does.
	// The default, "network", runs on with the disk's config.
	Media string `yaml:"media"`
	// Platform is that of the boot media, and SecureBoot says that the firmware starts only
	// what is signed. Both follow the cluster file's image unless they are given.
	Platform   string `yaml:"platform"`
	SecureBoot *bool  `yaml:"secureBoot"`
	// Installer is "fail" or "hang" for a machine that cannot pull the image.
	Installer string  `yaml:"installer"`
	Timings   Timings `yaml:"timings"`
}

// Disk is a drive.
type Disk struct {
	Serial     string `yaml:"serial"`
	Model      string `yaml:"model"`
	Size       Bytes  `yaml:"size"`
	Transport  string `yaml:"transport"`
	Rotational bool   `yaml:"rotational"`
	ReadOnly   bool   `yaml:"readOnly"`
	// WWID and BusPath are made up unless given.
	WWID    string `yaml:"wwid"`
	BusPath string `yaml:"busPath"`
	// Holds is a signature on the whole disk, such as xfs, lvm2-pv or bluestore, or
	// one of the Holds constants.
	Holds string `yaml:"holds"`

	madeUpWWID bool
}

// What a disk can hold besides a plain signature.
const (
	// HoldsTalos is a disk image that has never booted.
	HoldsTalos = "talos"
	// HoldsUsedTalos is an earlier install with its EPHEMERAL, and no config.
	HoldsUsedTalos = "used-talos"
	// HoldsEphemeral is a stale EPHEMERAL partition alone.
	HoldsEphemeral = "ephemeral"
	// HoldsPartitions is another operating system's partitions, which fill the disk.
	HoldsPartitions = "partitions"
	// HoldsMBR is another system's partitions in an MBR, which only the kernel reads.
	HoldsMBR = "mbr"
	// HoldsISO makes the disk the boot stick.
	HoldsISO = "iso"
)

// Network is a segment that the workstation reaches.
type Network struct {
	// Subnet is a loopback prefix, such as 127.77.1.0/24.
	Subnet string `yaml:"subnet"`
	// DHCP gives every port and VLAN on the network a lease.
	DHCP bool `yaml:"dhcp"`
	// Gateway is the router that leads to the registry and to the cluster.
	Gateway string `yaml:"gateway"`
	// Isolated says that nothing leads from here to the cluster.
	Isolated bool `yaml:"isolated"`
	// NTP has DHCP name the gateway as the time server.
	NTP bool `yaml:"ntp"`
	// Offline says that the gateway knows no public name. Images still come, as from a mirror.
	Offline bool `yaml:"offline"`
}

// Link is a network port. It has a cable if it has a network or VLANs.
type Link struct {
	Name   string `yaml:"name"`
	MAC    string `yaml:"mac"`
	Driver string `yaml:"driver"`
	// Network is where untagged frames go.
	Network string `yaml:"network"`
	// Lease is the address that DHCP gives the port, even on a network without DHCP.
	Lease string `yaml:"lease"`
	VLANs []VLAN `yaml:"vlans"`
}

// VLAN is a tag that a port's cable carries.
type VLAN struct {
	ID      uint16 `yaml:"id"`
	Network string `yaml:"network"`
	Lease   string `yaml:"lease"`
}

// Timings say how long the machine takes.
type Timings struct {
	Boot     time.Duration `yaml:"boot"`
	Install  time.Duration `yaml:"install"`
	Shutdown time.Duration `yaml:"shutdown"`
	// Controllers is the delay between storing a config and acting on it.
	Controllers time.Duration `yaml:"controllers"`
}

// Bytes is a size, written such as 128GB or 64GiB.
type Bytes uint64

// UnmarshalText implements encoding.TextUnmarshaler.
func (b *Bytes) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	*b = Bytes(size)
	return err
}

// ReadMachines reads a machines file.
func ReadMachines(path string) (machines Machines, err error) {
	text, err := yamlfile.ReadText(path)
	if err != nil {
		return machines, err
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&machines); err != nil && !errors.Is(err, io.EOF) {
		return machines, fmt.Errorf("%s: %w", path, err)
	}
	return machines, nil
}

// hardwareFor returns a node's machine. Unless told otherwise it is the box that
// the cluster file names.
func hardwareFor(node *spec.Node, machines Machines) (Hardware, error) {
	own, shared := machines.Machines[node.Name], machines.Defaults
	id, serial, mac := identity(node.Name)
	h := Hardware{
		Talos:        cmp.Or(own.Talos, shared.Talos, node.TalosVersion.String()),
		UUID:         cmp.Or(own.UUID, shared.UUID, node.Machine.UUID.Value, id),
		Serial:       cmp.Or(own.Serial, shared.Serial, node.Machine.Serial.Value, serial),
		CPUs:         cmp.Or(own.CPUs, shared.CPUs, 16),
		Memory:       cmp.Or(own.Memory, shared.Memory, 64*humanize.GiByte),
		NUMANodes:    cmp.Or(own.NUMANodes, shared.NUMANodes, 2),
		DiskOrder:    cmp.Or(own.DiskOrder, shared.DiskOrder),
		Firmware:     cmp.Or(own.Firmware, shared.Firmware, uefi),
		Media:        cmp.Or(own.Media, shared.Media, networkMedia),
		Installer:    cmp.Or(own.Installer, shared.Installer),
		Platform:     cmp.Or(own.Platform, shared.Platform, node.Image.Platform.Value, metal),
		SecureBoot:   cmp.Or(own.SecureBoot, shared.SecureBoot, &node.Image.SecureBoot.Value),
		DHCPHostname: cmp.Or(own.DHCPHostname, shared.DHCPHostname),
		Timings: Timings{
			// talosctl reboot --wait misses a machine that is back within a second.
			Boot:        cmp.Or(own.Timings.Boot, shared.Timings.Boot, time.Second),
			Install:     cmp.Or(own.Timings.Install, shared.Timings.Install, 500*time.Millisecond),
			Shutdown:    cmp.Or(own.Timings.Shutdown, shared.Timings.Shutdown, 300*time.Millisecond),
			Controllers: cmp.Or(own.Timings.Controllers, shared.Timings.Controllers, 200*time.Millisecond),
		},
		Disks: firstGiven(own.Disks, shared.Disks, []Disk{
			{Serial: node.Name + "-system", Size: 128 * humanize.GByte},
			{Serial: node.Name + "-data", Size: humanize.TByte},
		}),
		Links: firstGiven(own.Links, shared.Links, []Link{{Name: "eth0", MAC: cmp.Or(node.Machine.MAC.Value, mac)}}),
	}
	for _, field := range []*string{&h.UUID, &h.Serial} {
		if *field == Blank {
			*field = ""
		}
	}
	for i := range h.Disks {
		h.Disks[i].fillIn(node.Name, i)
	}
	for i := range h.Links {
		link := &h.Links[i]
		link.Name = cmp.Or(link.Name, fmt.Sprint("eth", i))
		_, _, mac := identity(node.Name + "/" + link.Name)
		link.MAC = cmp.Or(link.MAC, mac)
	}
	switch {
	case !slices.Contains([]string{"", "fail", "hang"}, h.Installer):
		return h, fmt.Errorf("installer is %q, and must be fail or hang", h.Installer)
	case !slices.Contains([]string{"", reversed, alternating}, h.DiskOrder):
		return h, fmt.Errorf("diskOrder is %q, and must be %s or %s", h.DiskOrder, reversed, alternating)
	case h.Firmware != uefi && h.Firmware != bios:
		return h, fmt.Errorf("firmware is %q, and must be %s or %s", h.Firmware, uefi, bios)
	case h.Media != isoMedia && h.Media != networkMedia:
		return h, fmt.Errorf("media is %q, and must be %s or %s", h.Media, isoMedia, networkMedia)
	case h.CPUs < 1 || h.NUMANodes < 1 || h.NUMANodes > h.CPUs:
		return h, errors.New("a machine needs at least one CPU for each NUMA node")
	}
	return h, nil
}

const (
	reversed    = "reversed"
	alternating = "alternating"

	uefi = "uefi"
	bios = "bios"

	metal = "metal"

	isoMedia     = "iso"
	networkMedia = "network"
)

// fillIn makes up what the file leaves out. None of it changes when the disks are renumbered.
func (d *Disk) fillIn(node string, slot int) {
	if d.Holds == HoldsISO {
		d.Model, d.Transport, d.Size = cmp.Or(d.Model, "Lab Stick"), cmp.Or(d.Transport, "usb"), cmp.Or(d.Size, 16*humanize.GByte)
	}
	if d.Transport, d.Size = cmp.Or(d.Transport, "nvme"), cmp.Or(d.Size, 128*humanize.GByte); d.Transport != "virtio" {
		d.Model = cmp.Or(d.Model, "Lab Disk")
	}
	d.BusPath = cmp.Or(d.BusPath, fmt.Sprintf("/pci0000:00/0000:00:%02x.0", 0x10+slot))
	d.madeUpWWID = d.WWID == ""
	switch sum := sha256.Sum256(fmt.Append(nil, node, "/", slot)); d.Transport {
	case "nvme":
		d.WWID = cmp.Or(d.WWID, fmt.Sprintf("eui.%x", sum[:8]))
	case "usb", "virtio":
	default:
		d.WWID = cmp.Or(d.WWID, fmt.Sprintf("naa.5%.15s", fmt.Sprintf("%x", sum)))
	}
}

func firstGiven[T any](lists ...[]T) []T {
	return slices.Clone(lists[slices.IndexFunc(lists, func(list []T) bool { return len(list) > 0 })])
}

// identity derives what firmware would say from a seed, the same on every run.
func identity(seed string) (id, serial, mac string) {
	sum := sha256.Sum256([]byte(seed))
	return uuid.NewSHA1(uuid.NameSpaceDNS, sum[:]).String(), fmt.Sprintf("LAB-%X", sum[:4]),
		net.HardwareAddr(append([]byte{2}, sum[:5]...)).String()
}

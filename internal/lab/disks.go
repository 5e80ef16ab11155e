package lab

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/google/uuid"

	"github.com/talward/talward/internal/lab/pki"
)

// drive is a disk with its contents.
type drive struct {
	Disk
	// filesystem is what is on the whole disk: gpt, if it has a partition table.
	filesystem
	// partitions are in the order of their offsets.
	partitions []*partition
	// mbr says that there is a table for which Talos has no probe. It sees a blank disk.
	mbr bool
	bootEntries
}

// filesystem is what a probe finds. A blank device has no signature.
type filesystem struct{ signature, name, id string }

func newFilesystem(signature, name string) filesystem {
	return filesystem{signature: signature, name: name, id: uuid.NewString()}
}

type partition struct {
	filesystem
	label, uuid  string
	number       int
	offset, size uint64
	contents
}

// contents is what a wipe takes from a partition, besides etcd's folder.
type contents struct {
	// config is what STATE holds.
	config []byte
	// cpuCheckpoint is the kubelet's, once it has run.
	cpuCheckpoint *cpuCheckpoint
	// files are those that machine.files has created.
	files map[string]string
	// images are those of CRI's containerd.
	images imageStore
	// filledBy is the folder that has taken all the room, if one has.
	filledBy       string
	kubelet        pki.Pair
	kubeletCorrupt bool
	// etcdFault is why no member can run on the data.
	etcdFault error
	etcdData  etcdData
}

func (p *partition) isFull() bool { return p != nil && p.filledBy != "" }

const (
	gpt = "gpt"
	// gptMargin is what the table takes at each end of a disk, with alignment.
	gptMargin = humanize.MiByte
	stateSize = 100 * humanize.MiByte
)

// fitDisks gives the machine the drives that it comes with.
func (m *machine) fitDisks() {
	m.disks = nil
	for _, disk := range m.hardware.Disks {
		d := &drive{Disk: disk}
		switch disk.Holds {
		case "":
		case HoldsTalos:
			d.writeTalos(&m.media)
		case HoldsUsedTalos:
			d.writeTalos(&m.media)
			fallthrough
		case HoldsEphemeral:
			d.addPartition("EPHEMERAL", "xfs", uint64(d.Size))
		case HoldsPartitions:
			d.addPartition("EFI System Partition", "vfat", 512*humanize.MiByte).name = ""
			d.addPartition("root", "ext4", uint64(d.Size))
		case HoldsMBR:
			d.mbr = true
		case HoldsISO:
			label := strings.NewReplacer(".", "_", "-", "_").Replace(strings.ToUpper("Talos-" + m.media.release.version.String()))
			d.filesystem = filesystem{signature: "iso9660", name: label}
		default:
			d.filesystem = newFilesystem(disk.Holds, "")
		}
		m.disks = append(m.disks, d)
	}
	if m.hardware.DiskOrder == reversed {
		slices.Reverse(m.disks)
	}
}

// holds says what is on the drive now, in the words of the machines file.
func (d *drive) holds() string {
	switch ephemeral := d.partition("EPHEMERAL") != nil; {
	case d.partition("META") != nil && ephemeral:
		return HoldsUsedTalos
	case d.partition("META") != nil:
		return HoldsTalos
	case ephemeral && len(d.partitions) == 1:
		return HoldsEphemeral
	case len(d.partitions) > 0:
		return HoldsPartitions
	case d.mbr:
		return HoldsMBR
	case d.signature == gpt:
		return ""
	case d.signature == "iso9660":
		return HoldsISO
	}
	return d.signature
}

func (d *drive) writeTalos(s *system) {
	d.partitionFor(s)
	d.bootEntries = bootEntries{talos: s}
	d.addPartition("STATE", "xfs", stateSize)
}

// partitionFor makes the partitions that the installer does. With META among them, Talos
// counts as installed.
func (d *drive) partitionFor(s *system) {
	if s.grub {
		d.addPartition("EFI", "vfat", 100*humanize.MiByte)
		d.addPartition("BIOS", "", humanize.MiByte).filesystem = filesystem{}
		d.addPartition("BOOT", "xfs", 2000*humanize.MiByte)
	} else {
		d.addPartition("EFI", "vfat", 2101*humanize.MiByte)
	}
	d.addPartition("META", "talosmeta", humanize.MiByte).name = ""
}

// roomAfter returns the free bytes from an offset to the next partition.
func (d *drive) roomAfter(offset uint64) uint64 {
	end := max(uint64(d.Size), gptMargin) - gptMargin
	if i := slices.IndexFunc(d.partitions, func(p *partition) bool { return p.offset >= offset }); i >= 0 {
		end = d.partitions[i].offset
	}
	return max(end, offset) - offset
}

// gaps returns where each stretch of free room starts.
func (d *drive) gaps() []uint64 {
	starts := []uint64{gptMargin}
	for _, p := range d.partitions {
		starts = append(starts, p.offset+p.size)
	}
	return starts
}

// room returns the largest partition that would fit.
func (d *drive) room() (largest uint64) {
	for _, start := range d.gaps() {
		largest = max(largest, d.roomAfter(start))
	}
	return largest
}

// addPartition takes the size, or what there is of it.
func (d *drive) addPartition(label, signature string, size uint64) *partition {
	if d.signature != gpt {
		d.filesystem = newFilesystem(gpt, "")
	}
	p := &partition{filesystem: newFilesystem(signature, label), label: label, uuid: uuid.NewString(), number: 1, size: min(size, d.room())}
	gaps := d.gaps()
	at := slices.IndexFunc(gaps, func(start uint64) bool { return d.roomAfter(start) >= p.size })
	for p.offset = gaps[at]; slices.ContainsFunc(d.partitions, func(other *partition) bool { return other.number == p.number }); {
		p.number++
	}
	d.partitions = slices.Insert(d.partitions, at, p)
	return p
}

func (d *drive) partition(label string) *partition {
	if i := slices.IndexFunc(d.partitions, func(p *partition) bool { return p.label == label }); i >= 0 {
		return d.partitions[i]
	}
	return nil
}

// disksByName returns the disks in the order in which Talos goes through them.
func (m *machine) disksByName() []*drive {
	return slices.SortedFunc(slices.Values(m.disks), func(x, y *drive) int { return strings.Compare(m.deviceName(x), m.deviceName(y)) })
}

// find looks a partition up by its label on any disk, as Talos does.
func (m *machine) find(label string) (*drive, *partition) {
	for _, d := range m.disksByName() {
		if p := d.partition(label); p != nil {
			return d, p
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
		switch d.Transport {
		case "nvme":
			return "nvme"
		case "virtio":
			return "vd"
		}
		return "sd"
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

func (m *machine) partitionName(d *drive, p *partition) string {
	name := m.deviceName(d)
	if strings.HasPrefix(name, "nvme") {
		name += "p"
	}
	return fmt.Sprint(name, p.number)
}

// label is what the ledger calls a disk.
func (m *machine) label(d *drive) string { return cmp.Or(d.Serial, m.deviceName(d)) }

// wipePartition deletes a partition. The next boot provisions it again.
func (m *machine) wipePartition(label string) {
	if d, p := m.find(label); p != nil {
		m.drop(d, p)
		m.record.Wiped = append(m.record.Wiped, label)
	}
}

func (m *machine) wipeDisk(d *drive) {
	m.erase(d)
	m.record.Wiped = append(m.record.Wiped, m.label(d))
}

func (m *machine) erase(d *drive) {
	for _, p := range slices.Clone(d.partitions) {
		m.drop(d, p)
	}
	d.filesystem, d.bootEntries, d.mbr = filesystem{}, bootEntries{}, false
}

// mbrPartitions is how many partitions a drive with an MBR has.
const mbrPartitions = 2

// overwriteMBR is for a new volume on a drive that Talos takes for blank.
func (m *machine) overwriteMBR(d *drive) {
	if d.mbr {
		m.record.Destroyed, d.mbr = append(m.record.Destroyed, Loss{Disk: m.label(d), Held: HoldsMBR}), false
	}
}

// isBlank is Ceph's view, which goes by the kernel's partitions too.
func (d *drive) isBlank() bool { return d.signature == "" && !d.mbr }

func (m *machine) drop(d *drive, p *partition) {
	m.clear(p)
	d.partitions = slices.DeleteFunc(d.partitions, func(other *partition) bool { return other == p })
}

// clear empties a partition, which keeps its place and its label.
func (m *machine) clear(p *partition) {
	_ = os.RemoveAll(m.etcdDirOn(p))
	p.filesystem, p.contents = filesystem{}, contents{}
}

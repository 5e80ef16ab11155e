package lab

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/dustin/go-humanize"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"
)

func (b *boot) diskResource(d *drive) *block.Disk {
	name := b.deviceName(d)
	disk := block.NewDisk(block.NamespaceName, name)
	spec := disk.TypedSpec()
	*spec = block.DiskSpec{
		DevPath: "/dev/" + name, Model: d.Model, Serial: d.Serial, WWID: d.WWID, BusPath: d.BusPath, SubSystem: "/sys/class/block",
		Transport: d.Transport, Rotational: d.Rotational, Readonly: d.ReadOnly, SectorSize: 512, IOSize: 512,
		Symlinks: []string{fmt.Sprint("/dev/disk/by-diskseq/", slices.Index(b.disks, d)+1), "/dev/disk/by-path/pci-" + path.Base(d.BusPath)},
	}
	spec.SetSize(uint64(d.Size))
	if strings.HasPrefix(name, "sd") {
		spec.Modalias = "scsi:t-0x00"
	} else if d.Transport == "virtio" {
		spec.Modalias = "virtio:d00000002v00001AF4"
	}
	byID := func(name string) {
		spec.Symlinks = append(spec.Symlinks, "/dev/disk/by-id/"+strings.ReplaceAll(name, " ", "_"))
	}
	switch {
	case d.Serial == "":
	case d.Transport == "virtio":
		byID("virtio-" + d.Serial)
	case d.Transport == "nvme":
		// udev adds a link that ends in the namespace's number.
		byID("nvme-" + d.Model + "_" + d.Serial + "_1")
		fallthrough
	default:
		byID(d.Transport + "-" + d.Model + "_" + d.Serial)
	}
	if number, isWWN := strings.CutPrefix(d.WWID, "naa."); isWWN {
		byID("wwn-0x" + number)
	} else if d.WWID != "" {
		byID(d.Transport + "-" + d.WWID)
	}
	slices.Sort(spec.Symlinks)
	return disk
}

// rootSize is that of Talos's image.
const rootSize = 110 * humanize.MiByte

// rootDisk is the device of Talos's own image, which every machine lists first among its disks.
func rootDisk() *block.Disk {
	disk := block.NewDisk(block.NamespaceName, "loop0")
	*disk.TypedSpec() = block.DiskSpec{
		DevPath: "/dev/loop0", Readonly: true, BusPath: "/virtual", SubSystem: "/sys/class/block", SectorSize: 512, IOSize: 512,
		Symlinks: []string{"/dev/disk/by-diskseq/0", "/dev/disk/by-loop-inode/0:2-32", `/dev/disk/by-loop-ref/\x2frootfs.sqsh`},
	}
	disk.TypedSpec().SetSize(rootSize)
	return disk
}

func discovered(name string, found filesystem, size uint64) *block.DiscoveredVolume {
	volume := block.NewDiscoveredVolume(block.NamespaceName, name)
	*volume.TypedSpec() = block.DiscoveredVolumeSpec{
		DevPath: "/dev/" + name, Type: "disk", Name: found.signature, Label: found.name, UUID: found.id, SectorSize: 512, IOSize: 512,
	}
	// Talos's probes read no id from these.
	if found.signature == "vfat" || found.signature == "talosmeta" {
		volume.TypedSpec().UUID = ""
	}
	volume.TypedSpec().SetSize(size)
	return volume
}

func (b *boot) volumeStatus(id string, v volume) *block.VolumeStatus {
	status := block.NewVolumeStatus(block.NamespaceName, id)
	spec := status.TypedSpec()
	*spec = block.VolumeStatusSpec{
		Phase: block.VolumePhaseReady, Type: v.kind, MountSpec: block.MountSpec{TargetPath: v.mount, ParentID: v.parent},
	}
	var found filesystem
	if p := v.partition; p != nil {
		found, spec.Location, spec.ParentLocation = p.filesystem, "/dev/"+b.partitionName(v.drive, p), "/dev/"+b.deviceName(v.drive)
		spec.PartitionUUID, spec.PartitionIndex = p.uuid, p.number
		spec.SetSize(p.size)
	} else if v.drive != nil {
		found, spec.Location = v.drive.filesystem, "/dev/"+b.deviceName(v.drive)
		spec.SetSize(uint64(v.drive.Size))
	}
	if v.problem != nil {
		spec.Phase, spec.ErrorMessage = block.VolumePhaseFailed, v.problem.Error()
		return status
	}
	if spec.MountLocation = spec.Location; found.signature != "talosmeta" {
		spec.UUID = found.id
	}
	if spec.Location != "" && b.opensEncrypted(id) {
		spec.EncryptionProvider = block.EncryptionProviderLUKS2
	}
	spec.Filesystem, _ = block.FilesystemTypeString(found.signature)
	return status
}

// volumeStatuses adds to the volumes that the machine has those that Talos only lists.
func (b *boot) volumeStatuses() (statuses []resource.Resource) {
	volumes := b.allVolumes()
	for id, v := range volumes {
		statuses = append(statuses, b.volumeStatus(id, v))
	}
	list := func(id string, spec block.VolumeStatusSpec) {
		if _, has := volumes[id]; !has {
			status := block.NewVolumeStatus(block.NamespaceName, id)
			*status.TypedSpec(), statuses = spec, append(statuses, status)
		}
	}
	list("META", block.VolumeStatusSpec{Phase: block.VolumePhaseMissing})
	state := block.VolumeStatusSpec{Phase: block.VolumePhaseMissing, MountSpec: block.MountSpec{TargetPath: constants.StateMountPoint}}
	if b.effective.complete() && b.systemDisk() == nil {
		// With a config Talos tries to make STATE, before the installer has given it a disk.
		state.Phase, state.ErrorMessage = block.VolumePhaseFailed, "error evaluating disk locator: no such attribute(s): system_disk"
	}
	if list("STATE", state); !b.effective.complete() {
		return statuses
	}

	// What needs no device is ready at once, even while the partition beneath it is not.
	list("EPHEMERAL", block.VolumeStatusSpec{
		Phase: block.VolumePhaseWaiting, MountSpec: block.MountSpec{TargetPath: constants.EphemeralMountPoint},
	})
	ready := func(kind block.VolumeType, target, parent string) block.VolumeStatusSpec {
		return block.VolumeStatusSpec{Phase: block.VolumePhaseReady, Type: kind, MountSpec: block.MountSpec{TargetPath: target, ParentID: parent}}
	}
	for _, folder := range append([]string{"/var/run/lock"}, standardFolders...) {
		list(b.release.folderID(folder), ready(block.VolumeTypeDirectory, path.Base(folder), b.release.folderID(path.Dir(folder))))
	}
	list("/var/run", ready(block.VolumeTypeSymlink, "/var/run", ""))
	for _, overlay := range constants.Overlays {
		spec := ready(block.VolumeTypeOverlay, overlay.Path, "")
		spec.ParentID = "EPHEMERAL"
		list(overlay.Path, spec)
	}
	return statuses
}

// devices is the kernel's list of disks and partitions.
func (b *boot) devices() (devices []resource.Resource) {
	add := func(name string, spec block.DeviceSpec) {
		device := block.NewDevice(block.NamespaceName, name)
		*device.TypedSpec(), devices = spec, append(devices, device)
	}
	add(rootDisk().Metadata().ID(), block.DeviceSpec{Type: block.DeviceTypeDisk})
	for _, d := range b.disks {
		add(b.deviceName(d), block.DeviceSpec{Type: block.DeviceTypeDisk})
		partitions := slices.Clone(d.partitions)
		for number := 1; d.mbr && number <= mbrPartitions; number++ {
			partitions = append(partitions, &partition{number: number})
		}
		for _, p := range partitions {
			add(b.partitionName(d, p), block.DeviceSpec{
				Type: block.DeviceTypePartition, Parent: b.deviceName(d), PartitionName: p.label, PartitionNumber: p.number,
			})
		}
	}
	return devices
}

// publishDisks shows the disks, what is on them, and the volumes.
func (b *boot) publishDisks() {
	disks, contents := []resource.Resource{rootDisk()}, []resource.Resource{discovered("loop0", filesystem{signature: "squashfs"}, rootSize)}
	for _, d := range b.disks {
		name := b.deviceName(d)
		disks, contents = append(disks, b.diskResource(d)), append(contents, discovered(name, d.filesystem, uint64(d.Size)))
		for _, p := range d.partitions {
			part := discovered(b.partitionName(d, p), p.filesystem, p.size)
			spec := part.TypedSpec()
			spec.Type, spec.Parent, spec.ParentDevPath, spec.Offset = "partition", name, "/dev/"+name, p.offset
			spec.PartitionLabel, spec.PartitionUUID, spec.PartitionIndex = p.label, p.uuid, uint(p.number)
			contents = append(contents, part)
		}
	}
	b.publishOnly(&block.Device{}, "", b.devices())
	b.publishOnly(&block.DiscoveredVolume{}, "", contents)
	b.publishOnly(&block.Disk{}, "", disks)
	b.publishOnly(&block.VolumeStatus{}, "", b.volumeStatuses())
	if d := b.systemDisk(); d != nil {
		system := block.NewSystemDisk(block.NamespaceName, block.SystemDiskID)
		*system.TypedSpec() = block.SystemDiskSpec{DiskID: b.deviceName(d), DevPath: "/dev/" + b.deviceName(d)}
		b.publish(system)
	}
}

package lab

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/cosi-project/runtime/pkg/resource"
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
	}
	byID := func(name string) {
		spec.Symlinks = append(spec.Symlinks, "/dev/disk/by-id/"+strings.ReplaceAll(name, " ", "_"))
	}
	if d.Serial != "" {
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

func discovered(name string, found filesystem, size uint64) *block.DiscoveredVolume {
	volume := block.NewDiscoveredVolume(block.NamespaceName, name)
	*volume.TypedSpec() = block.DiscoveredVolumeSpec{DevPath: "/dev/" + name, Type: "disk", Name: found.signature, Label: found.name, UUID: found.id}
	volume.TypedSpec().SetSize(size)
	return volume
}

func (b *boot) volumeStatus(id string, v volume) *block.VolumeStatus {
	status := block.NewVolumeStatus(block.NamespaceName, id)
	spec := status.TypedSpec()
	*spec = block.VolumeStatusSpec{Phase: block.VolumePhaseReady, Type: v.kind, MountSpec: block.MountSpec{TargetPath: v.mount, ParentID: v.parent}}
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
	spec.MountLocation, spec.UUID = spec.Location, found.id
	spec.Filesystem, _ = block.FilesystemTypeString(found.signature)
	return status
}

// publishDisks shows the disks, what is on them, and the volumes.
func (b *boot) publishDisks() {
	var disks, contents, volumes []resource.Resource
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
	for id, v := range b.allVolumes() {
		volumes = append(volumes, b.volumeStatus(id, v))
	}
	b.publishOnly(&block.Disk{}, "", disks)
	b.publishOnly(&block.DiscoveredVolume{}, "", contents)
	b.publishOnly(&block.VolumeStatus{}, "", volumes)
	if d := b.systemDisk(); d != nil {
		system := block.NewSystemDisk(block.NamespaceName, block.SystemDiskID)
		*system.TypedSpec() = block.SystemDiskSpec{DiskID: b.deviceName(d), DevPath: "/dev/" + b.deviceName(d)}
		b.publish(system)
	}
}

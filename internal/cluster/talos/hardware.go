package talos

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/protoenc"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"
	"github.com/siderolabs/talos/pkg/machinery/resources/hardware"

	"github.com/talward/talward/internal/model/facts"
)

func (c *Conn) readSystem(ctx context.Context, m *facts.Machine) error {
	// A board without SMBIOS has no such resource.
	system, err := safe.StateGetByID[*hardware.SystemInformation](ctx, c.client.COSI, hardware.SystemInformationID)
	if err == nil {
		spec := system.TypedSpec()
		m.Identity.UUID, m.Identity.Serial = strings.ToLower(spec.UUID), strings.TrimSpace(spec.SerialNumber)
		m.Identity.Product = strings.TrimSpace(spec.Manufacturer + " " + spec.ProductName)
	}
	return ignoreNotFound(err)
}

func (c *Conn) readSystemDisk(ctx context.Context, m *facts.Machine) error {
	disk, err := safe.StateGetByID[*block.SystemDisk](ctx, c.client.COSI, block.SystemDiskID)
	if err == nil {
		m.SystemDisk = disk.TypedSpec().DevPath
	}
	return ignoreNotFound(err)
}

// newerDiskSpec is what Talos 1.14 adds to a disk's spec, and the library lacks.
type newerDiskSpec struct {
	FirmwareVersion string `protobuf:"19"`
}

func decodeDisk(wire []byte) (facts.Disk, error) {
	var spec block.DiskSpec
	var newer newerDiskSpec
	err := errors.Join(protoenc.Unmarshal(wire, &spec), protoenc.Unmarshal(wire, &newer))
	return facts.Disk{
		Path: spec.DevPath, Size: spec.Size, IOSize: uint64(spec.IOSize), SectorSize: uint64(spec.SectorSize),
		Model: spec.Model, Serial: spec.Serial, WWID: spec.WWID, UUID: spec.UUID, Firmware: newer.FirmwareVersion,
		Modalias: spec.Modalias, BusPath: spec.BusPath, Transport: spec.Transport, SubSystem: spec.SubSystem,
		Rotational: spec.Rotational, ReadOnly: spec.Readonly, CDROM: spec.CDROM, Symlinks: spec.Symlinks, Beneath: spec.SecondaryDisks,
	}, err
}

func (c *Conn) readDisks(ctx context.Context, m *facts.Machine) error {
	undecoded := state.WithListUnmarshalOptions(state.WithSkipProtobufUnmarshal())
	disks, err := c.client.COSI.List(ctx, block.NewDisk(block.NamespaceName, "").Metadata(), undecoded)
	if err != nil {
		return err
	}
	volumes, err := safe.StateListAll[*block.DiscoveredVolume](ctx, c.client.COSI)
	if err != nil {
		return err
	}
	devices, err := safe.StateListAll[*block.Device](ctx, c.client.COSI)
	if err != nil {
		return err
	}
	for _, found := range disks.Items {
		wire, err := rawSpec(found)
		if err != nil {
			return err
		}
		disk, err := decodeDisk(wire)
		if err != nil {
			return err
		}
		for volume := range volumes.All() {
			if v := volume.TypedSpec(); v.DevPath == disk.Path || v.ParentDevPath == disk.Path {
				disk.Contents = append(disk.Contents, facts.Volume{
					Path: v.DevPath, Signature: v.Name, Label: v.Label, PartitionLabel: v.PartitionLabel,
					Size: v.Size, UUID: v.UUID, PartitionUUID: v.PartitionUUID,
				})
			}
		}
		if disk.Unread = !hasVolume(disk, disk.Path); !disk.Unread {
			// Talos probes no table but a GPT, and shows a disk with an MBR as it shows a blank one.
			for device := range devices.All() {
				if path := "/dev/" + device.Metadata().ID(); device.TypedSpec().Parent == found.Metadata().ID() && !hasVolume(disk, path) {
					disk.Contents = append(disk.Contents, facts.Volume{Path: path})
				}
			}
		}
		m.Disks = append(m.Disks, disk)
	}
	return nil
}

func hasVolume(d facts.Disk, path string) bool {
	return slices.ContainsFunc(d.Contents, func(v facts.Volume) bool { return v.Path == path })
}

func (c *Conn) readVolumes(ctx context.Context, m *facts.Machine) error {
	volumes, err := safe.StateListAll[*block.VolumeStatus](ctx, c.client.COSI)
	m.Volumes = map[string]facts.Provisioned{}
	for volume := range volumes.All() {
		spec := volume.TypedSpec()
		keys := spec.ConfiguredEncryptionKeys
		if len(spec.EncryptionFailedSyncs) > 0 {
			keys = nil
		}
		encrypted, filesystem := facts.Yes, ""
		if spec.EncryptionProvider == block.EncryptionProviderNone {
			encrypted = facts.No
		}
		if spec.Filesystem != block.FilesystemTypeNone {
			filesystem = spec.Filesystem.String()
		}
		m.Volumes[volume.Metadata().ID()] = facts.Provisioned{
			Encrypted: encrypted, Filesystem: filesystem,
			LockedToState: spec.EncryptionLockedToState, Keys: keys,
			Type: spec.Type.String(), Phase: spec.Phase.String(), Problem: spec.ErrorMessage,
			Location: spec.Location, Disk: cmp.Or(spec.ParentLocation, spec.Location), Parent: cmp.Or(spec.ParentID, spec.MountSpec.ParentID),
			UUID: spec.UUID, PartitionUUID: spec.PartitionUUID, Size: spec.Size, MountPath: spec.MountSpec.TargetPath,
		}
	}
	return err
}

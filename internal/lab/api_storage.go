package lab

import (
	"cmp"
	"context"

	"github.com/siderolabs/talos/pkg/machinery/api/storage"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
)

// storageService is Talos's StorageService for one boot.
type storageService struct {
	storage.UnimplementedStorageServiceServer
	*boot
}

func (s *storageService) Disks(context.Context, *emptypb.Empty) (*storage.DisksResponse, error) {
	s.lab.mu.Lock()
	defer s.lab.mu.Unlock()
	list := &storage.Disks{}
	for _, d := range s.disks {
		list.Disks = append(list.Disks, &storage.Disk{
			DeviceName: "/dev/" + s.deviceName(d), Size: uint64(d.Size), Model: d.Model, Serial: d.Serial, Wwid: d.WWID, BusPath: d.BusPath,
			SystemDisk: d == s.systemDisk(),
		})
	}
	return &storage.DisksResponse{Messages: []*storage.Disks{list}}, nil
}

// device returns a disk, or a partition with its disk, by the kernel's name.
func (m *machine) device(name string) (*drive, *partition) {
	for _, d := range m.disks {
		if m.deviceName(d) == name {
			return d, nil
		}
		for _, p := range d.partitions {
			if m.partitionName(d, p) == name {
				return d, p
			}
		}
	}
	return nil, nil
}

// BlockDeviceWipe refuses only what a volume is on, and checks every device before it wipes one.
func (s *storageService) BlockDeviceWipe(
	_ context.Context, request *storage.BlockDeviceWipeRequest,
) (*storage.BlockDeviceWipeResponse, error) {
	s.lab.mu.Lock()
	defer s.lab.mu.Unlock()
	for _, device := range request.GetDevices() {
		d, p := s.device(device.GetDevice())
		if d == nil {
			return nil, status.Errorf(codes.NotFound, "blockdevice %q not found", device.GetDevice())
		}
		if d.ReadOnly {
			return nil, status.Errorf(codes.FailedPrecondition, "blockdevice %q is read-only", device.GetDevice())
		}
		// Talos activates volume groups once it has found META, with a config or without.
		if d.signature == "lvm2-pv" && s.systemDisk() != nil {
			return nil, status.Errorf(codes.FailedPrecondition, "blockdevice %q is in use by disk %q", device.GetDevice(), "dm-0")
		}
		for id, v := range s.allVolumes() {
			if v.drive == d && (p == nil || v.partition == p) && !device.GetSkipVolumeCheck() {
				return nil, status.Errorf(codes.FailedPrecondition, "blockdevice %q is in use by volume %q", device.GetDevice(), id)
			}
		}
	}
	for _, device := range request.GetDevices() {
		if d, p := s.device(device.GetDevice()); p != nil {
			if s.clear(p); device.GetDropPartition() {
				s.drop(d, p)
			}
			s.record.Wiped = append(s.record.Wiped, cmp.Or(p.label, device.GetDevice()))
		} else if d != nil {
			s.wipeDisk(d)
		}
	}
	s.publishDisks()
	return &storage.BlockDeviceWipeResponse{Messages: []*storage.BlockDeviceWipe{{}}}, nil
}

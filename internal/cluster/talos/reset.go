package talos

import (
	"context"
	"errors"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/api/storage"
)

// Wipe says what a reset wipes.
type Wipe struct {
	// Volumes are partitions, by Talos's ids. SystemDisk wipes that disk whole instead.
	Volumes    []string
	SystemDisk bool
	// Disks are other disks, by device path.
	Disks []string
}

// Reset wipes and reboots. It is never graceful: Talos's own drain passes over
// disruption budgets, and when its etcd leave fails it reboots unwiped. Talos
// answers before it starts, and reports no later failure.
func (c *Conn) Reset(ctx context.Context, wipe Wipe) error {
	// To Talos, a request that names no partition means the whole system disk.
	if wipe.SystemDisk == (len(wipe.Volumes) > 0) {
		return errors.New("a reset takes either partitions or the whole system disk")
	}
	request := &machineapi.ResetRequest{Reboot: true, Mode: machineapi.ResetRequest_SYSTEM_DISK, UserDisksToWipe: wipe.Disks}
	if len(wipe.Disks) > 0 {
		request.Mode = machineapi.ResetRequest_ALL
	}
	for _, label := range wipe.Volumes {
		request.SystemPartitionsToWipe = append(request.SystemPartitionsToWipe, &machineapi.ResetPartitionSpec{Label: label, Wipe: true})
	}
	return c.client.ResetGeneric(ctx, request)
}

// WipeDevice clears the signatures of a disk or a partition that no volume is on, by the
// kernel's name. Unlike a reset, it answers once that is done, and works in maintenance mode.
func (c *Conn) WipeDevice(ctx context.Context, name string, dropPartition bool) error {
	device := &storage.BlockDeviceWipeDescriptor{Device: name, Method: storage.BlockDeviceWipeDescriptor_FAST, DropPartition: dropPartition}
	return c.client.BlockDeviceWipe(ctx, &storage.BlockDeviceWipeRequest{Devices: []*storage.BlockDeviceWipeDescriptor{device}})
}

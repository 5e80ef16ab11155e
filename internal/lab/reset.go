package lab

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
)

// wipes is what a reset erases.
type wipes struct {
	// volumes are ids.
	volumes []string
	// systemDisks and userDisks go whole.
	systemDisks, userDisks []*drive
}

func (s *machineService) Reset(_ context.Context, request *machineapi.ResetRequest) (*machineapi.ResetResponse, error) {
	s.lab.mu.Lock()
	defer s.lab.mu.Unlock()
	targets, err := s.resetTargets(request)
	if err != nil {
		return nil, err
	}
	actor := uuid.NewString()
	s.request(s.resetSequence(actor, request, targets))
	return &machineapi.ResetResponse{Messages: []*machineapi.Reset{{ActorId: actor}}}, nil
}

func (b *boot) resetTargets(request *machineapi.ResetRequest) (targets wipes, err error) {
	userDisks, err := b.userDisksToWipe(request)
	if err != nil {
		return targets, err
	}
	if targets.volumes, err = b.volumesToWipe(request); err != nil {
		return targets, err
	}
	// With no partition named, the default mode takes every disk that Talos itself is on.
	if request.GetMode() != machineapi.ResetRequest_USER_DISKS && len(request.GetSystemPartitionsToWipe()) == 0 {
		for _, label := range []string{"META", "STATE", "EPHEMERAL"} {
			if d, _ := b.find(label); d != nil && !slices.Contains(targets.systemDisks, d) && !slices.Contains(userDisks, d) {
				targets.systemDisks = append(targets.systemDisks, d)
			}
		}
	}
	targets.userDisks = userDisks
	return targets, nil
}

func (b *boot) userDisksToWipe(request *machineapi.ResetRequest) (disks []*drive, _ error) {
	for _, path := range request.GetUserDisksToWipe() {
		switch i := slices.IndexFunc(b.disks, func(d *drive) bool { return "/dev/"+b.deviceName(d) == path }); {
		case request.GetMode() == machineapi.ResetRequest_SYSTEM_DISK:
			return nil, errors.New("reset failed: invalid input, wipe mode SYSTEM_DISK doesn't support UserDisksToWipe parameter")
		case i < 0:
			return nil, fmt.Errorf("reset user disk failed: device %s wasn't found", path)
		case b.disks[i].ReadOnly:
			return nil, fmt.Errorf("reset user disk failed: device %s is readonly", path)
		case b.disks[i] == b.systemDisk():
			return nil, fmt.Errorf("reset user disk failed: device %s is the system disk", path)
		default:
			disks = append(disks, b.disks[i])
		}
	}
	return disks, nil
}

func (b *boot) volumesToWipe(request *machineapi.ResetRequest) (ids []string, _ error) {
	specs, volumes := request.GetSystemPartitionsToWipe(), b.allVolumes()
	for _, spec := range specs {
		id := spec.GetLabel()
		v, exists := volumes[id]
		backing := backingOf(volumes, id)
		switch {
		case request.GetMode() == machineapi.ResetRequest_USER_DISKS:
			return nil, errors.New("reset failed: invalid input, wipe mode USER_DISKS doesn't support SystemPartitionsToWipe parameter")
		case !exists:
			return nil, fmt.Errorf("failed to get volume status with label %q: "+
				"resource VolumeStatuses.block.talos.dev(runtime/%s@undefined) doesn't exist", id, id)
		case v.drive != nil:
			if spec.GetWipe() {
				ids = append(ids, id)
			}
		case !b.release.separateVolumes || backing == "":
			return nil, fmt.Errorf("failed to reset: volume %q is not located", id)
		case !slices.ContainsFunc(specs, func(other *machineapi.ResetPartitionSpec) bool {
			return other.GetLabel() == backing && other.GetWipe()
		}):
			return nil, fmt.Errorf("failed to reset: volume %q resides on volume %q, and therefore %q cannot be wiped without wiping %q",
				id, backing, id, backing)
		}
	}
	return ids, nil
}

func (b *boot) resetSequence(actor string, request *machineapi.ResetRequest, targets wipes) sequence {
	return sequence{name: "reset", actor: actor, stage: runtime.MachineStageResetting, run: func(ctx context.Context) ending {
		if err := b.reset(ctx, actor, request.GetGraceful(), targets); err != nil {
			b.say("the reset failed", "error", err)
			b.lab.locked(func() {
				b.events.publish(actor, fatalEvent("reset", err))
				b.firmware.loaded = nil
			})
			if ctx.Err() == nil {
				b.stopServices("")
			}
			return rebootNext
		}
		if request.GetReboot() {
			return rebootNext
		}
		return powerOffNext
	}}
}

// reset fails long after the call has answered OK, and the machine then reboots.
func (b *boot) reset(ctx context.Context, actor string, graceful bool, targets wipes) error {
	if graceful {
		b.drain(ctx)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	b.stopKubelet()
	if err := b.pass("reset", "dbus", "leave"); err != nil {
		return err
	}
	// Talos leaves only while its etcd runs: a member that keeps crashing stays listed.
	if graceful && under(b.lab, func() bool { return b.member != nil }) {
		if err := b.leaveEtcd(ctx); err != nil {
			return err
		}
	}
	if err := b.pass("reset", "preReset"); err != nil {
		return err
	}
	b.stopServices(actor)
	return under(b.lab, func() error {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		b.abortReset = nil
		// Talos only logs what fails while it stops its services, and goes on.
		busy := b.reach("reset", "unmountSystem") != nil
		if b.reach("reset", "kexec") == nil && len(targets.volumes) > 0 {
			_ = b.prepareKexec()
		}
		if err := b.reach("reset", "forceCleanup", "wipe"); err != nil {
			return err
		}
		if err := b.wipeVolumes(targets.volumes, busy); err != nil {
			return err
		}
		if err := b.wipeDisks(targets.systemDisks, "systemDisk", "lastSystemDisk"); err != nil {
			return err
		}
		return b.wipeDisks(targets.userDisks, "userDisk", "lastUserDisk")
	})
}

// wipeVolumes tries each, whatever became of the others. busy says that EPHEMERAL is still mounted.
func (b *boot) wipeVolumes(ids []string, busy bool) error {
	var failures []error
	for _, id := range ids {
		err := b.reach("reset", id)
		switch v := b.volumes[id]; {
		case err != nil:
		case v.drive != nil && v.partition == nil:
			// Talos wipes a whole-disk volume, and then fails to drop its partition.
			b.wipeDisk(v.drive)
			err = errors.New("missing parent block device or partition index")
		case busy && id == "EPHEMERAL":
			b.clear(v.partition)
			b.record.Wiped = append(b.record.Wiped, id)
			err = errors.New("error dropping partition: failed to write GPT table: device or resource busy")
		default:
			b.wipePartition(id)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("failed wiping partition %s: %w", id, err))
		}
	}
	return errors.Join(failures...)
}

// wipeDisks stops at the first disk that fails.
func (b *boot) wipeDisks(disks []*drive, first, last string) error {
	for i, d := range disks {
		tasks := []string{first}
		if i == len(disks)-1 {
			tasks = append(tasks, last)
		}
		if err := b.reach("reset", tasks...); err != nil {
			return err
		}
		b.wipeDisk(d)
	}
	return nil
}

package lab

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"
	"github.com/siderolabs/talos/pkg/machinery/api/common"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func (s *machineService) Upgrade(ctx context.Context, request *machineapi.UpgradeRequest) (*machineapi.UpgradeResponse, error) {
	if under(s.lab, s.systemDisk) == nil {
		return nil, status.Error(codes.FailedPrecondition, "Talos is not installed")
	}
	installer, err := s.pull(ctx, s.systemImages, common.ContainerdNamespace_NS_SYSTEM.String(), request.GetImage())
	if err != nil {
		return nil, fmt.Errorf("error validating installer image %q: %w", request.GetImage(), err)
	}
	unchecked := request.GetForce() || request.GetPreserve() && s.release.preserveSkipsChecks
	if !unchecked && under(s.lab, func() bool { return s.active.controlPlane }) {
		if err := s.checkEtcdForUpgrade(ctx); err != nil {
			return nil, err
		}
	}
	actor := uuid.NewString()
	s.lab.locked(func() {
		next := s.upgradeSequence(actor, installer)
		if disk := s.systemDisk(); request.GetStage() && disk != nil {
			disk.staged, next = &installer, s.rebootSequence(actor)
			next.name = "stageUpgrade"
		}
		s.request(next)
	})
	return &machineapi.UpgradeResponse{Messages: []*machineapi.Upgrade{{Ack: "Upgrade request received", ActorId: actor}}}, nil
}

// checkEtcdForUpgrade holds nothing once it returns, so two control planes can pass it together.
func (b *boot) checkEtcdForUpgrade(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, leavePatience)
	defer cancel()
	m, err := b.etcd(ctx, "upgrade", false)
	if err == nil && !under(b.lab, b.lab.hasQuorum) {
		err = context.DeadlineExceeded
	}
	if err != nil {
		return fmt.Errorf("failed to acquire upgrade mutex: %w", err)
	}
	invalid := func(err error) error { return fmt.Errorf("error validating etcd for upgrade: %w", err) }
	members, err := m.members(ctx)
	if err != nil {
		return invalid(err)
	} else if len(members) == 2 {
		return invalid(errors.New("etcd member count(2) is insufficient to maintain quorum if upgrade commences"))
	}
	b.lab.mu.Lock()
	defer b.lab.mu.Unlock()
	for _, entry := range members {
		if entry.GetName() == "" {
			return invalid(fmt.Errorf("etcd member %016x is not started, all members must be running to perform an upgrade", entry.GetID()))
		}
		if !slices.ContainsFunc(b.lab.machines, func(other *machine) bool {
			peer := other.boot
			return peer != nil && peer.member != nil && peer.member.id() == entry.GetID() && peer.services["etcd"].isHealthy()
		}) {
			return invalid(fmt.Errorf("etcd member %016x is not healthy; all members must be healthy to perform an upgrade: %w",
				entry.GetID(), context.DeadlineExceeded))
		}
	}
	return nil
}

func (s *machineService) Rollback(context.Context, *machineapi.RollbackRequest) (*machineapi.RollbackResponse, error) {
	s.lab.mu.Lock()
	defer s.lab.mu.Unlock()
	disk := s.systemDisk()
	if disk == nil || disk.previous == nil {
		return nil, errors.New("previous UKI not found")
	}
	s.switchBack(disk)
	s.request(s.rebootSequence(""))
	return &machineapi.RollbackResponse{Messages: []*machineapi.Rollback{{}}}, nil
}

// lifecycleService only writes the disk: it does not pull, ask etcd, drain or reboot.
type lifecycleService struct {
	machineapi.UnimplementedLifecycleServiceServer
	*boot
}

// Upgrade runs the installer to its end even when the client goes away.
func (s *lifecycleService) Upgrade(
	request *machineapi.LifecycleServiceUpgradeRequest, stream machineapi.LifecycleService_UpgradeServer,
) error {
	if !s.installing.TryLock() {
		return status.Error(codes.FailedPrecondition, "another installation/upgrade is already in progress")
	}
	defer s.installing.Unlock()
	name := request.GetSource().GetImageName()
	if under(s.lab, s.systemDisk) == nil {
		return status.Error(codes.FailedPrecondition, "machine is not installed")
	} else if name == "" {
		return status.Error(codes.InvalidArgument, "installer image name is required")
	}
	store, err := s.containerd(request.GetContainerd())
	if err != nil {
		return status.Errorf(codes.Internal, "upgrade failed: %v", err)
	}
	installer := under(s.lab, func() image { return store[[2]string{request.GetContainerd().GetNamespace().String(), name}] })
	if installer.tagged == "" {
		return status.Errorf(codes.Internal, "upgrade failed: installer image %[1]q not found in containerd store: image %[1]q: not found", name)
	}
	send := func(progress *machineapi.LifecycleServiceInstallProgress) error {
		return stream.Send(&machineapi.LifecycleServiceUpgradeResponse{Progress: progress})
	}
	say := func(line string) {
		_ = send(&machineapi.LifecycleServiceInstallProgress{Response: &machineapi.LifecycleServiceInstallProgress_Message{Message: line + "\n"}})
	}
	say("running Talos installer " + installer.tagged)
	var exit machineapi.LifecycleServiceInstallProgress_ExitCode
	// This call does not hand install.extraKernelArgs to the installer.
	switch err := s.runUpgrade(installer, nil); {
	case s.ctx.Err() != nil:
		return status.Error(codes.Unavailable, "the connection is closing")
	case err != nil:
		say("Error: " + err.Error())
		exit.ExitCode = 1
	default:
		say("installation of " + installer.tagged + " complete")
	}
	return send(&machineapi.LifecycleServiceInstallProgress{Response: &exit})
}

package lab

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/config/configdiff"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/config"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	modeReboot   = machineapi.ApplyConfigurationRequest_REBOOT
	modeAuto     = machineapi.ApplyConfigurationRequest_AUTO
	modeNoReboot = machineapi.ApplyConfigurationRequest_NO_REBOOT
	modeStaged   = machineapi.ApplyConfigurationRequest_STAGED
	modeTry      = machineapi.ApplyConfigurationRequest_TRY
)

func (s *machineService) ApplyConfiguration(
	ctx context.Context, request *machineapi.ApplyConfigurationRequest,
) (*machineapi.ApplyConfigurationResponse, error) {
	s.lab.mu.Lock()
	defer s.lab.mu.Unlock()
	apply := s.apply
	switch blank := !s.active.complete(); {
	case s.ctx.Err() != nil:
		return nil, status.Error(codes.Unavailable, "the connection is closing")
	case !blank && callerOf(ctx).maintenance:
		return nil, errNotAuthorized
	case blank && !s.release.ordinaryMaintenance:
		apply = s.applyInOldMaintenance
	}
	reply, err := apply(request)
	if err != nil {
		return nil, err
	}
	if !request.GetDryRun() {
		s.record.Applies++
	}
	return &machineapi.ApplyConfigurationResponse{Messages: []*machineapi.ApplyConfiguration{reply}}, nil
}

// runtimeValidate is what Talos checks against the machine itself.
func (b *boot) runtimeValidate(c *machineConfig) error {
	if !c.complete() {
		return nil
	}
	if b.systemDisk() == nil && c.get("", "machine.install") != nil {
		if _, err := b.installDisk(c); errors.Is(err, errNoMatch) {
			return err
		}
	}
	return errors.Join(c.checkImages(b.release), b.checkBacking(c))
}

// applyInOldMaintenance is the separate service that 1.12 has. It takes TRY as a
// plain apply, and leaves the reply's mode at zero.
func (b *boot) applyInOldMaintenance(request *machineapi.ApplyConfigurationRequest) (*machineapi.ApplyConfiguration, error) {
	if mode := request.GetMode(); mode == modeNoReboot || mode == modeStaged {
		return nil, status.Errorf(codes.Unimplemented, "apply configuration --mode='%s' is not supported in maintenance mode",
			strings.ReplaceAll(strings.ToLower(mode.String()), "_", "-"))
	}
	c, err := decodeConfig(request.GetData(), b.release)
	if err != nil {
		return nil, fmt.Errorf("failed to parse config: %w", err)
	}
	warnings, err := c.validate(b.release, false)
	if err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "configuration validation failed: %s", err)
	}
	if err := b.runtimeValidate(c); err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "runtime configuration validation failed: %s", err)
	}
	reply := &machineapi.ApplyConfiguration{Warnings: warnings}
	if request.GetDryRun() {
		reply.ModeDetails = "Dry run summary:\nNode is running in maintenance mode and does not have a config yet."
		return reply, nil
	}
	b.persist(c)
	b.activate(c)
	return reply, nil
}

func (b *boot) apply(request *machineapi.ApplyConfigurationRequest) (*machineapi.ApplyConfiguration, error) {
	if b.rebootApplied && b.release.refusesApplyWhileRebooting {
		return nil, status.Error(codes.FailedPrecondition,
			"configuration was already applied and node is rebooting, cannot apply more configuration changes until next reboot")
	}
	// This comes first, so even a dry run or a call that fails disarms a try.
	if request.GetMode() != modeTry {
		b.disarmRollback()
	}
	blank := !b.active.complete()
	c, err := decodeConfig(request.GetData(), b.release)
	if err == nil && !blank && !c.complete() {
		err = errors.New("the applied machine configuration doesn't contain v1alpha1 config, did you mean to patch the machine config instead?")
	}
	reply := &machineapi.ApplyConfiguration{}
	if err == nil {
		reply.Warnings, err = c.validate(b.release, b.systemDisk() != nil)
	}
	if err == nil {
		err = b.runtimeValidate(c)
	}
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}

	var reason error
	if !blank && b.release.checksReboot {
		reason = needsReboot(b.active, c)
	}
	switch reply.Mode = request.GetMode(); {
	case reply.Mode == modeReboot && blank, reply.Mode == modeAuto && reason == nil:
		reply.Mode = modeNoReboot
	case reply.Mode == modeReboot && !b.release.checksReboot:
		return nil, status.Error(codes.Unimplemented, "the REBOOT mode is not supported, please use AUTO or NO_REBOOT modes instead")
	case reply.Mode == modeAuto:
		reply.Mode = modeReboot
	case reason != nil && (reply.Mode == modeNoReboot || reply.Mode == modeTry):
		return nil, status.Error(codes.InvalidArgument, reason.Error())
	}
	reply.ModeDetails = modeDetails[reply.Mode]
	if request.GetDryRun() {
		return b.dryRun(reply, c)
	}
	if request.GetMode() == modeAuto && reason != nil {
		reply.ModeDetails += ": " + reason.Error()
	}
	return reply, b.store(request, reply, c)
}

var modeDetails = map[machineapi.ApplyConfigurationRequest_Mode]string{
	modeReboot:   "Applied configuration with a reboot",
	modeNoReboot: "Applied configuration without a reboot",
	modeTry:      "Applied configuration without a reboot",
	modeStaged:   "Staged configuration to be applied after the next reboot",
}

// dryRun answers with a diff that is not redacted.
func (b *boot) dryRun(reply *machineapi.ApplyConfiguration, c *machineConfig) (_ *machineapi.ApplyConfiguration, err error) {
	diff := ""
	if b.active != nil {
		if diff, err = configdiff.DiffConfigs(b.active.provider, c.provider); err != nil {
			return nil, err
		}
	}
	if diff == "" {
		diff = "No changes."
	}
	reply.Warnings = nil
	reply.ModeDetails = fmt.Sprintf("Dry run summary:\n%s (skipped in dry-run).\nConfig diff:\n\n%s", reply.GetModeDetails(), diff)
	return reply, nil
}

func (b *boot) store(request *machineapi.ApplyConfigurationRequest, reply *machineapi.ApplyConfiguration, c *machineConfig) error {
	switch reply.GetMode() {
	case modeTry:
		timeout := constants.ConfigTryTimeout
		if request.GetTryModeTimeout() != nil {
			timeout = request.GetTryModeTimeout().AsDuration()
		}
		reply.ModeDetails += "\nThe config is applied in 'try' mode and will be automatically reverted back in " + timeout.String()
		b.record.Tries++
		b.armRollback(timeout)
		b.activate(c)
	case modeNoReboot:
		b.persist(c)
		b.activate(c)
	case modeStaged:
		b.persist(c)
	case modeReboot:
		b.persist(c)
		b.rebootApplied = true
		b.request(b.rebootSequence(""))
	default:
		return fmt.Errorf("incorrect mode '%s' specified for the apply config call", reply.GetMode())
	}
	return nil
}

// armRollback goes back to whatever is active now, even if that is itself a try.
func (b *boot) armRollback(timeout time.Duration) {
	b.disarmRollback()
	target := b.active
	var timer *time.Timer
	timer = time.AfterFunc(timeout, func() {
		b.lab.locked(func() {
			if b.rollback == timer && target != nil {
				b.say("rolling back the configuration")
				b.record.Rollbacks++
				b.activate(target)
			}
		})
	})
	b.rollback = timer
}

func (b *boot) disarmRollback() {
	if b.rollback != nil {
		b.rollback.Stop()
	}
	b.rollback = nil
}

// persist saves a config for the next boot. Only this makes the resource appear.
func (b *boot) persist(c *machineConfig) {
	b.publish(config.NewMachineConfigWithID(c.provider, config.PersistentID))
	b.save(c)
}

// activate makes a config the active one. The controllers follow a little later.
func (b *boot) activate(c *machineConfig) {
	first := c.complete() && !b.active.complete()
	b.active = c
	b.publish(config.NewMachineConfigWithID(c.provider, config.ActiveID))
	if !first {
		time.AfterFunc(b.timings().Controllers, func() {
			b.lab.locked(func() {
				if b.ctx.Err() == nil {
					b.takeEffect()
				}
			})
		})
		return
	}
	// Maintenance mode ends here. Whether anything listens next depends on the release.
	b.apiEnabled = false
	b.takeEffect()
	if b.stage != runtime.MachineStageBooting {
		b.setStage(runtime.MachineStageBooting)
	}
	close(b.configured)
}

func (b *boot) takeEffect() {
	b.effective, b.stirred = b.active, time.Now()
	b.syncNetwork()
	b.syncListeners()
	b.writeSysctls()
	b.publishDisks()
	hostname := network.NewHostnameStatus(network.NamespaceName, network.HostnameID)
	hostname.TypedSpec().Hostname = b.hostname()
	b.publish(hostname)
	b.publishHostnames()
	if b.effective.complete() {
		name := k8s.NewNodename(k8s.NamespaceName, k8s.NodenameID)
		*name.TypedSpec() = k8s.NodenameSpec{Nodename: b.ownNodeName(), SkipNodeRegistration: b.effective.skipRegistration}
		b.publish(name)
		b.publishManifests()
	}
	if b.services["kubelet"] != nil {
		b.writeSysfs()
		b.provisionUserVolumes()
	}
}

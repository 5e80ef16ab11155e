package lab

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/talward/talward/internal/base/wait"
)

// upgradeSequence fails long after the call has answered OK, and the machine then
// reboots into what it ran.
func (b *boot) upgradeSequence(actor string, installer image) sequence {
	return sequence{name: "upgrade", actor: actor, stage: runtime.MachineStageUpgrading, run: func(ctx context.Context) ending {
		err := b.upgradeTasks(ctx, installer)
		b.stopKubelet()
		b.stopEtcd()
		if err == nil {
			b.stopServices(actor)
		} else if ctx.Err() == nil {
			b.lab.locked(func() { b.fail(actor, "upgrade", err) })
			// Talos counts down before it reboots, which is when a client gets the event.
			wait.Sleep(ctx, b.timings().Shutdown)
		}
		return rebootNext
	}}
}

// upgradeTasks is Talos's upgrade sequence up to its reboot.
func (b *boot) upgradeTasks(ctx context.Context, installer image) error {
	if err := b.pass("upgrade", "drain"); err != nil {
		return err
	}
	if err := b.drainForUpgrade(ctx); err != nil {
		return err
	}
	b.stopKubelet()
	b.stopEtcd()
	if err := b.pass("upgrade", "cleanup", "dbus", "stopServices", "unmount", "unmountBind", "unmountSystem", "volumeFinalize"); err != nil {
		return err
	}
	if b.runUpgrade(installer, under(b.lab, func() []string { return b.active.extraKernelArgs() })) != nil {
		return errors.New(`error running phase 9 in upgrade sequence: task 1/1: failed, task "upgrade" failed: exit code 1`)
	}
	if err := b.pass("upgrade", "meta", "kexec", "stopEverything"); err != nil {
		return err
	}
	return under(b.lab, b.prepareKexec)
}

// cordonPatience stands in for the minute that Talos waits for its cordon.
const cordonPatience = 15 * time.Second

// drainForUpgrade fails without Kubernetes, but not for a pod that stays.
func (b *boot) drainForUpgrade(ctx context.Context) error {
	if !under(b.lab, func() bool {
		return b.kubelet != nil && !b.kubelet.crashed && !b.active.skipRegistration && b.holder(kubeletPath).kubelet.Certificate != nil
	}) {
		return nil
	}
	cordoning, cancel := context.WithTimeout(ctx, cordonPatience)
	defer cancel()
	for {
		if client, name := b.nodeAPI(); client != nil {
			if node, err := client.CoreV1().Nodes().Get(cordoning, name, metav1.GetOptions{}); err == nil && node.Spec.Unschedulable {
				b.drain(ctx)
				return nil
			}
		}
		if !wait.Sleep(cordoning, controllerTick) {
			return fmt.Errorf("error running phase 1 in upgrade sequence: task 1/1: failed, %w", cordoning.Err())
		}
	}
}

// fail is a sequence's fatal error, which also undoes an upgrade that is on trial.
func (b *boot) fail(actor, sequence string, err error) {
	b.say("the "+sequence+" failed", "error", err)
	b.events.publish(actor, fatalEvent(sequence, err))
	b.firmware.loaded = nil
	if disk := b.systemDisk(); disk != nil && disk.onTrial {
		b.switchBack(disk)
		b.record.Fallbacks++
		b.say("reverting failed upgrade", "to", disk.talos.release.version)
	}
}

// runUpgrade is the installer of an upgrade. Only a loss of power or the end of the boot stops it.
func (b *boot) runUpgrade(installer image, kernelArgs []string) error {
	if b.ctx.Err() != nil {
		return b.ctx.Err()
	}
	b.lab.locked(func() { b.record.Upgrades++ })
	if !wait.Sleep(b.ctx, b.timings().Install) {
		return b.ctx.Err()
	}
	err := under(b.lab, func() error { return b.writeUpgrade(installer, kernelArgs) })
	if err != nil {
		b.say("the installer failed", "error", err)
	}
	return err
}

func (b *boot) writeUpgrade(installer image, kernelArgs []string) error {
	next, err := systemOf(installer)
	if err != nil {
		return err
	}
	text, err := b.active.provider.Bytes()
	if err != nil {
		return err
	}
	config, err := decodeConfig(text, next.release)
	if err != nil {
		return fmt.Errorf("error loading machine configuration: %w", err)
	}
	// The installer judges the config as for a machine that is not installed.
	if _, err := config.validate(next.release, false); err != nil {
		return fmt.Errorf("machine configuration is invalid: %w", err)
	}
	if err := next.release.upgradesFrom(b.release); err != nil {
		return fmt.Errorf("pre-flight checks failed: %w", err)
	}
	disk := b.systemDisk()
	if disk == nil || !disk.bootable() {
		return errors.New("failed to detect bootloader: no boot*.efi files found in /boot/EFI/EFI/boot")
	}
	// An upgrade makes no partition, so those tasks fail as early as the first.
	if err := b.reach("installer", "preflight", "partition", "format"); err != nil {
		return fmt.Errorf("failed to install bootloader: %w", err)
	}
	platform, _ := b.platform()
	next.useGRUB(disk.talos.grub, config, platform, kernelArgs)
	// The entry to fall back to makes room first.
	disk.previous, disk.onTrial = nil, false
	if err := b.reach("installer", "bootloader"); err != nil {
		return fmt.Errorf("failed to install bootloader: %w", err)
	}
	if err := b.announceEntry(disk, next, func() { disk.add(next) }); err != nil {
		return fmt.Errorf("failed to install bootloader: %w", err)
	}
	disk.onTrial = true
	b.say("upgraded", "to", next.release.version)
	return nil
}

// switchBack makes the disk's other Talos the default.
func (b *boot) switchBack(disk *drive) {
	if disk.switchBack(); !disk.talos.grub {
		b.firmware.nameEntry(disk.talos)
	}
}

// bootIsCutShort does what can end a boot before its services start: fail-next-boot, and a staged upgrade.
func (b *boot) bootIsCutShort() (cut bool) {
	var staged *image
	var kernelArgs []string
	b.lab.locked(func() {
		switch disk := b.systemDisk(); {
		case disk == nil:
		case b.bootFails && disk.onTrial:
			b.bootFails, cut = false, true
			b.fail("", "boot", errors.New("error running phase 1 in boot sequence: task 1/1: failed, input/output error"))
		case disk.staged != nil:
			staged, disk.staged, kernelArgs, cut = disk.staged, nil, b.active.extraKernelArgs(), true
			b.setStage(runtime.MachineStageInstalling)
		}
	})
	if staged != nil {
		if err := b.runUpgrade(*staged, kernelArgs); err != nil && b.ctx.Err() == nil {
			b.lab.locked(func() { b.fail("", "install", err) })
		}
	}
	if cut {
		b.lab.locked(func() { b.request(b.restartSequence("")) })
	}
	return cut
}

// dropFallback ends an upgrade's trial, once in a boot, when the machine is running and ready.
func (b *boot) dropFallback(ready bool) {
	if disk := b.systemDisk(); disk != nil && !b.wasReady && b.stage == runtime.MachineStageRunning && ready {
		b.wasReady, disk.onTrial = true, false
		b.say("machine is running and ready")
	}
}

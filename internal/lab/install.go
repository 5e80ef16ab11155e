package lab

import (
	"context"
	"errors"
	"fmt"
	"slices"

	blockpb "github.com/siderolabs/talos/pkg/machinery/api/resource/definitions/block"
	"github.com/siderolabs/talos/pkg/machinery/cel"
	"github.com/siderolabs/talos/pkg/machinery/cel/celenv"
	"github.com/siderolabs/talos/pkg/machinery/proto"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"

	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/base/yamlfile"
)

// install overwrites the first disk that matches, whatever is on it, and reboots. A failed
// install reboots too, through the firmware. It reports whether this boot goes on instead.
func (b *boot) install(ctx context.Context) (goesOn bool) {
	var unattended, selects bool
	b.lab.locked(func() {
		b.apiEnabled, unattended = b.release.ordinaryMaintenance, b.active.get("", "machine.install") == nil
		selects = b.active.get("UnattendedInstallConfig", "provisioning") != nil
		if !unattended {
			b.setStage(runtime.MachineStageInstalling)
		} else if !selects {
			// With neither, 1.14 does not install.
			b.stuck = "no install disk"
		}
	})
	if unattended {
		return selects && b.installUnattended(ctx)
	}
	if b.waitWhile(ctx, b.pullInstaller) && wait.Sleep(ctx, b.timings().Install) {
		b.lab.locked(func() {
			if err := b.installTasks(); err != nil {
				b.fail("", "install", err)
			}
			b.request(b.restartSequence(""))
		})
	}
	return false
}

// errInstallerExit is all that Talos learns of an installer that fails.
var errInstallerExit = errors.New(`task "upgrade" failed: exit code 1`)

// installTasks is Talos's install sequence up to its reboot.
func (b *boot) installTasks() error {
	if err := b.reach("install", "env"); err != nil {
		return err
	}
	if err := b.runInstaller(); err != nil {
		b.say("the installer failed", "error", err)
		return fmt.Errorf("error running phase 2 in install sequence: task 1/1: failed, %w", errInstallerExit)
	}
	if err := b.reach("install", "meta", "saveMeta", "volumeFinalize", "stopEverything", "kexec"); err != nil {
		return err
	}
	return b.prepareKexec()
}

func (b *boot) pullInstaller() (obstacle string) {
	if b.hardware.Installer == "hang" {
		return "the installer image cannot be pulled"
	} else if !b.stack.reachesRegistry() {
		return "the installer image cannot be pulled: no route to the registry or to a name server"
	}
	return ""
}

func (b *boot) runInstaller() error {
	if b.hardware.Installer == "fail" {
		return errors.New("failed to pull the installer image")
	}
	target, err := b.installDisk(b.active)
	if err != nil {
		return err
	}
	// What gets installed is the image's Talos, not the one that runs now.
	installed := &system{release: b.release, platform: metal}
	if reference := b.active.installImage; reference != "" {
		installer, err := b.lab.lookUp(reference)
		if err != nil {
			return err
		}
		if installed, err = systemOf(installer); err != nil {
			return err
		}
	}
	if err := b.reach("installer", "preflight"); err != nil {
		return err
	}
	platform, _ := b.platform()
	installed.useGRUB(b.needsGRUB(installed.schematic), b.active, platform, b.active.extraKernelArgs())
	return b.writeDisk(target, installed)
}

// writeDisk is the installer's work on the disk, of which a failure undoes nothing.
func (b *boot) writeDisk(target *drive, installed *system) error {
	if held := target.holds(); held != "" {
		b.record.Destroyed = append(b.record.Destroyed, Loss{Disk: b.label(target), Held: held})
	}
	b.erase(target)
	if err := b.reach("installer", "partition"); err != nil {
		return err
	}
	target.partitionFor(installed)
	b.record.InstalledOn = target.Serial
	// Talos makes STATE and saves the config once it sees META, however the installer ends. It
	// may not get to that before the reboot, and at this task the lab has it so.
	if err := b.reach("installer", "format"); err != nil {
		target.partition("EFI").filesystem = filesystem{}
		return err
	}
	b.save(b.active)
	if err := b.reach("installer", "bootloader"); err != nil {
		return err
	}
	target.talos = installed
	if err := b.announceEntry(target, installed, func() {}); err != nil {
		return err
	}
	b.say("installed", "disk", b.deviceName(target), "serial", target.Serial)
	return nil
}

// announceEntry is the installer's last tasks. makeDefault runs once the boot loader prefers the new Talos.
func (b *boot) announceEntry(d *drive, installed *system, makeDefault func()) error {
	if err := b.reach("installer", "efivars"); err != nil {
		return err
	}
	if makeDefault(); !installed.grub {
		b.firmware.nameEntry(installed)
	}
	if err := b.reach("installer", "bootEntry"); err != nil {
		return err
	}
	if !installed.grub {
		b.firmware.bootEntry = d.partition("EFI").uuid
	}
	return b.reach("installer", "meta")
}

// errNoMatch is the one problem with an install disk that an apply notices.
var errNoMatch = errors.New("no disks matched the expression")

func (b *boot) installDisk(config *machineConfig) (*drive, error) {
	expression := yamlfile.Text(config.get("UnattendedInstallConfig", "provisioning.diskSelector.match"))
	if install := config.provider.RawV1Alpha1().MachineConfig.MachineInstall; install != nil {
		selector, err := install.DiskMatchExpression()
		if err != nil {
			return nil, err
		}
		if selector == nil {
			return b.diskAt(install.InstallDisk)
		}
		expression = selector.String()
	}
	matches, err := b.matchDisks(expression)
	if err == nil && len(matches) == 0 {
		err = fmt.Errorf("%w: %s", errNoMatch, expression)
	}
	if err != nil {
		return nil, err
	}
	return matches[0], nil
}

func (b *boot) diskAt(path string) (*drive, error) {
	for _, d := range b.disks {
		if spec := b.diskResource(d).TypedSpec(); spec.DevPath == path || slices.Contains(spec.Symlinks, path) {
			return d, nil
		}
	}
	return nil, fmt.Errorf("%s: no such file or directory", path)
}

// matchDisks returns the disks that a CEL expression selects, in the order of their ids.
func (b *boot) matchDisks(expression string) ([]*drive, error) {
	parsed, err := cel.ParseBooleanExpression(expression, celenv.DiskLocator())
	if err != nil {
		return nil, err
	}
	var matches []*drive
	for _, d := range b.disksByName() {
		var spec blockpb.DiskSpec
		if err := proto.ResourceSpecToProto(b.diskResource(d), &spec); err != nil {
			return nil, err
		}
		if ok, err := parsed.EvalBool(celenv.DiskLocator(), map[string]any{"disk": &spec, "system_disk": d == b.systemDisk()}); err != nil {
			return nil, err
		} else if ok {
			matches = append(matches, d)
		}
	}
	return matches, nil
}

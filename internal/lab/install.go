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

	"github.com/talward/talward/internal/wait"
	"github.com/talward/talward/internal/yamlfile"
)

// install overwrites the first disk that matches, whatever is on it, and reboots.
// A failed install reboots too, into maintenance mode.
func (b *boot) install(ctx context.Context) {
	var hangs bool
	b.lab.locked(func() {
		b.apiEnabled = b.release.ordinaryMaintenance
		// UnattendedInstallConfig waits for its disk, and without it 1.14 does not install.
		if _, err := b.installDisk(b.active); err != nil && b.active.get("", "machine.install") == nil {
			b.stuck, hangs = "no install disk", true
			return
		}
		b.setStage(runtime.MachineStageInstalling)
	})
	if hangs || !b.waitWhile(ctx, b.pullInstaller) || !wait.Sleep(ctx, b.timings().Install) {
		return
	}
	b.lab.locked(func() {
		if err := b.runInstaller(); err != nil {
			b.say("the install failed", "error", err)
		}
		b.request(b.rebootSequence(""))
	})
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
	installed := &system{release: b.release}
	if reference := b.active.installImage; reference != "" {
		installer, err := b.lab.lookUp(reference)
		if err != nil {
			return err
		}
		if installed, err = systemOf(installer); err != nil {
			return err
		}
	}
	if err := b.installerFault(); err != nil {
		return err
	}
	installed.useGRUB(b.needsGRUB(installed.schematic), b.active, b.active.extraKernelArgs())
	installed.secureBoot = b.booted.secureBoot
	if held := target.holds(); held != "" {
		b.record.Destroyed = append(b.record.Destroyed, Loss{Disk: b.label(target), Held: held})
	}
	b.erase(target)
	target.writeTalos(installed)
	b.record.InstalledOn = target.Serial
	b.save(b.active)
	b.say("installed", "disk", b.deviceName(target), "serial", target.Serial)
	return nil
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

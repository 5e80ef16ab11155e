package execute

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/cluster/factory"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/plan"
)

// register tells the factory of each schematic once in a run.
func (o *operation) register(ctx context.Context) error {
	o.registering.Lock()
	defer o.registering.Unlock()
	image := o.node.Desired.Installer.Reference
	if o.registered[image] {
		return nil
	}
	o.announce("registering the schematic")
	if err := factory.Register(ctx, o.spec.Image); err != nil {
		failure := finding.From(err, finding.Failed)[0]
		if failure.Code != finding.FactoryUnreachable {
			return err
		}
		// The factory may know it from the boot media, and be out of only this workstation's reach.
		failure.Severity = finding.Warning
		o.announceFinding(failure)
	}
	if o.registered == nil {
		o.registered = map[string]bool{}
	}
	o.registered[image] = true
	return nil
}

// patiently is watch for a call that may take as long as a wait.
func (o *operation) patiently(ctx context.Context, visit visitor) error {
	long, cancel := context.WithTimeout(ctx, o.Timeout)
	defer cancel()
	return o.watch(ctx, func(_ context.Context, m facts.Machine, conn *talos.Conn) (string, error) {
		return visit(long, m, conn)
	})
}

// pull comes before any change, so that a wrong image costs nothing, and again just before an installer runs.
func (o *operation) pull(ctx context.Context) error {
	for _, image := range o.node.Images {
		o.announce("pulling " + image.Reference)
		err := o.patiently(ctx, func(ctx context.Context, m facts.Machine, conn *talos.Conn) (string, error) {
			if pending := gate.Answering(m); pending != "" {
				return pending, nil
			}
			pull := conn.Pull
			if !m.TalosVersion.Has(version.LifecycleAPI) {
				pull = conn.PullLegacy
			}
			err := pull(ctx, image.Reference, image.System)
			if err != nil && talos.Unanswered(err) && ctx.Err() == nil {
				return "the pull (" + talos.Reason(err) + ")", nil
			} else if err != nil {
				return "", finding.ImagePull.Errorf("the node cannot pull %s: %s", image.Reference, talos.Reason(err)).
					Fixf("check the version and the image in the cluster file, and that the node reaches the registry")
			}
			return "", nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// upgrade writes the new Talos once. A second install in the same boot would
// overwrite the running one, which is what the node falls back to.
func (o *operation) upgrade(ctx context.Context) error {
	installation := o.entry.Upgrade
	return o.patiently(ctx, func(ctx context.Context, m facts.Machine, conn *talos.Conn) (string, error) {
		if installation.BootID != "" && (installation.Installed || installation.BootID != m.BootID || !m.Settled()) {
			return "", nil
		}
		if pending := gate.Answering(m); pending != "" {
			return pending, nil
		}
		if installation.BootID != "" {
			return o.awaitInstaller(ctx, conn)
		}
		before, err := conn.DefaultEntry(ctx)
		if err != nil {
			return "the firmware's boot entry (" + talos.Reason(err) + ")", nil
		}
		var failure *talos.InstallerError
		installation.BootID, o.entry.BootID = m.BootID, m.BootID
		err = o.act(ctx, m, "upgrade", func(ctx context.Context) error {
			err := conn.Upgrade(ctx, installation.Image)
			if errors.As(err, &failure) {
				return nil
			}
			installation.Installed = err == nil
			return err
		})
		switch {
		case failure != nil:
			return "", o.installerFailed(ctx, conn, failure, before)
		case err != nil:
			installation.BootID = ""
			return "", err
		case installation.Installed:
			return "", o.record(ctx)
		}
		return "the installer", nil
	})
}

// installerFailed says what the next boot starts. An installer that fails in its last tasks has
// made the new Talos the default, and a second one in this boot would delete the one that runs.
func (o *operation) installerFailed(ctx context.Context, conn *talos.Conn, failure error, entryBefore string) error {
	f := finding.UpgradeFailed.Errorf("%v. The node has not rebooted, and still runs Talos %s", failure, o.node.Seen.TalosVersion)
	switch entry, err := conn.DefaultEntry(ctx); {
	case err != nil:
		f.Message += ". What its next boot starts could not be read: " + talos.Reason(err)
	case entry != entryBefore:
		f.Message += ", but the new one is on its disk, and its next boot starts that with no fallback"
	default:
		if o.entry.Upgrade.BootID = ""; entry == "" {
			f.Message += ". GRUB does not show whether its next boot starts the new one"
		}
		return f.Fixf("mend the cause, and run the same command again")
	}
	return f.Fixf("the same command reboots it, and checks what it then runs")
}

// awaitInstaller is for an installer whose end nobody heard. Talos runs it to the end all
// the same, so only the reboot can show whether it worked.
func (o *operation) awaitInstaller(ctx context.Context, conn *talos.Conn) (string, error) {
	switch running, err := conn.Installing(ctx); {
	case running || talos.Unanswered(err):
		return "the installer to end", nil
	case err != nil:
		return "", rejected("upgrade", err)
	}
	o.announce("the installer's result was lost, and the reboot will show it")
	return "", nil
}

// upgradeLegacy asks until the machine is seen to act on it. Talos then installs and
// reboots by itself, whether or not the installer succeeds.
func (o *operation) upgradeLegacy(ctx context.Context) error {
	o.listenForFailure(ctx, "upgrade")
	installation := o.entry.Upgrade
	return o.patiently(ctx, func(ctx context.Context, m facts.Machine, conn *talos.Conn) (string, error) {
		if installation.BootID != "" && (installation.BootID != m.BootID || !m.Settled()) {
			return "", nil
		}
		if pending := gate.Answering(m); pending != "" {
			return pending, nil
		}
		pending := "Talos to take the request"
		installation.BootID, o.entry.BootID = m.BootID, m.BootID
		err := o.act(ctx, m, "upgrade", func(ctx context.Context) error {
			force := o.node.Accepted.Has(finding.EtcdQuorum) || slices.Contains(o.steps, plan.StepBootstrap)
			err := conn.UpgradeLegacy(ctx, installation.Image, force)
			switch {
			case err == nil:
				pending = ""
			// Talos wants every member healthy, and not only a quorum.
			case strings.Contains(err.Error(), "validating etcd") || strings.Contains(err.Error(), "upgrade mutex"):
				installation.BootID, pending = "", "Talos's own check of etcd, which --accept etcd-quorum skips ("+talos.Reason(err)+")"
				return nil
			}
			return err
		})
		if err != nil {
			installation.BootID = ""
		}
		return pending, err
	})
}

// verifyUpgrade comes once the node is healthy, because until then Talos may fall back. A
// request whose answer was lost may never have arrived, and in a new boot it can be made again.
func (o *operation) verifyUpgrade(ctx context.Context) error {
	return o.watch(ctx, func(_ context.Context, m facts.Machine, _ *talos.Conn) (string, error) {
		gaps := gate.Gaps(o.node.Desired, m)
		if pending := gate.Answering(m); pending != "" || len(gaps) == 0 {
			return pending, nil
		}
		if slices.Contains(o.steps, plan.StepUpgrade) && !o.entry.Upgrade.Installed && !o.reinstalls {
			o.announce("the node runs its old Talos, so the installer gets another turn")
			o.entry.Upgrade = &journal.Installation{Image: o.entry.Upgrade.Image}
			o.steps, o.at = slices.Concat(o.node.Reinstall(), o.steps[o.at+1:]), -1
			o.reinstalls, o.drained, o.risk = true, false, gate.Risk{Reboot: true}
			return "", nil
		}
		reason := "the installer failed, or the new Talos did not boot and the machine fell back; its console shows which"
		if gate.RunsFromMedium(m) {
			reason = "the machine has booted the boot medium or the network, and not its disk; " +
				"take the medium out, or put the disk first in the boot order"
		} else if said := o.installerSaid(); said != "" {
			reason = said
		} else if o.entry.Upgrade.Installed {
			reason = "the installer succeeded, so the new Talos did not boot and the machine fell back; its console shows why"
		}
		// The node is in service again, so there is nothing left to finish.
		o.entry.Touched = false
		return "", finding.UpgradeFailed.Errorf("after the upgrade to %s the node runs %s: %s", o.entry.Upgrade.Image, gaps[0], reason).
			Fixf("mend the cause, and run the same command again")
	})
}

// verifyPrograms keeps a phase of a Kubernetes upgrade from ending on old processes.
func (o *operation) verifyPrograms(ctx context.Context) error {
	return o.watch(ctx, func(ctx context.Context, m facts.Machine, _ *talos.Conn) (string, error) {
		return gate.Runs(o.node.Desired.Config, m, o.Observer.Kubernetes(ctx, o.nodeName).Nodes[o.nodeName]), nil
	})
}

package execute

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/disk"
)

// install sends the config until the machine takes it or is seen to leave maintenance
// mode. A call without an answer may never have arrived.
func (o *operation) install(ctx context.Context) error {
	sent := false
	return o.await(ctx, func(ctx context.Context) (string, error) {
		blank, taken := false, false
		pending, err := o.look(ctx, func(ctx context.Context, m facts.Machine, conn *talos.Conn) (string, error) {
			if blank = m.Access == facts.Maintenance; blank {
				if err := o.checkDisks(m); err != nil {
					return "", err
				}
			} else if sent || bytes.Equal(m.Active.Bytes, o.node.FirstStage) {
				return "", nil
			}
			return "Talos to take the config", o.act(ctx, m, "take the config", func(ctx context.Context) error {
				err := conn.Install(ctx, o.node.FirstStage)
				taken = err == nil
				return err
			})
		})
		if taken || sent && !blank {
			return "", err
		}
		sent = sent || blank && err == nil
		return pending, err
	})
}

// checkDisks asks again: a reboot since the plan may have renumbered them.
func (o *operation) checkDisks(m facts.Machine) error {
	config := o.node.Desired.Config
	system, problems := gate.Disks(config, m)
	if problems = o.node.Accepted.Apply(problems); problems.HasErrors() {
		return finding.Refuse(problems.Errors()...)
	}
	moved := func(setting string, planned, now facts.Disk) error {
		if disk.Same(planned, now) {
			return nil
		}
		return finding.Refuse(finding.InstallDisk.Errorf("in the plan install.%s meant %s, but now it means %s",
			setting, disk.Describe(planned), disk.Describe(now)).
			Fixf("install: {%s: %s}", setting, disk.Selector(planned, o.node.Seen.Disks)))
	}
	plannedSystem, _ := gate.InstallDisk(config, o.node.Seen)
	if err := moved("disk", plannedSystem, system); err != nil {
		return err
	}
	planned, _ := gate.EphemeralDisk(config, o.node.Seen, plannedSystem)
	own, _ := gate.EphemeralDisk(config, m, system)
	return moved("ephemeral", planned, own)
}

// leaveMaintenance is how long a machine may stay in maintenance mode with a
// config before that config counts as lost.
const leaveMaintenance = time.Minute

func (o *operation) awaitInstall(ctx context.Context) error {
	start, left := time.Now(), false
	listen := sync.OnceFunc(func() { o.listenForFailure(ctx, "install") })
	last, lastSeen, failing := o.node.Seen, start, installWatch{timeout: o.Timeout}
	diagnose := func(f finding.Finding) finding.Finding {
		return gate.StuckInstall(f, o.node.Network(o.node.Desired.Config, last.Network), last, o.installerSaid())
	}
	err := o.await(ctx, func(ctx context.Context) (string, error) {
		blank := false
		pending, err := o.look(ctx, func(_ context.Context, m facts.Machine, _ *talos.Conn) (string, error) {
			if last, lastSeen = m, time.Now(); m.Access == facts.Configured && m.SystemDisk == "" {
				listen()
			}
			switch blank = m.Access == facts.Maintenance; {
			case blank && (left || time.Since(start) > leaveMaintenance):
				o.entry.Touched, last.Stage = false, "installing"
				if m.SystemDisk != "" && o.node.Seen.SystemDisk == "" && m.BootedFromDisk() != facts.Yes {
					return "", finding.NotBootedFromDisk.Errorf("the install failed, and the machine is in maintenance mode again. "+
						"It has left partitions on %s that Talos takes for an install, so no installer would run again", m.SystemDisk).
						Fixf("its console has the installer's error; once that is mended:\n%s", gate.WipeFailedInstall(m, o.entry.Backup))
				}
				f := diagnose(finding.Failed.Errorf("the install failed, and the machine is in maintenance mode again"))
				return "", f.Fixf("its console has the installer's error; once that is mended: talward apply %s", o.node.Name)
			case m.Install.Error != "":
				return failing.see(m, time.Now())
			// From 1.13 the API answers while the installer runs from the boot media.
			case m.Settled() && m.SystemDisk == "":
				return "the installer", nil
			case m.Settled() && !bytes.Equal(m.Active.Bytes, o.node.FirstStage):
				return "", finding.Refuse(gate.Unchanged(o.node.Seen, m)...)
			case m.Settled() && m.Address != o.spec.Address:
				return "the machine to answer at " + o.spec.Address, nil
			}
			o.expected = m
			return gate.Answering(m), nil
		})
		left = left || !blank
		if pending != "" && !blank && o.expected.Access == facts.Maintenance && last.Install.Error == "" {
			pending = "the machine to install and boot"
			if o.installerSaid() != "" {
				pending = "the machine to come back from its install, which has failed"
			}
		}
		return pending, err
	})
	if !wait.TimedOut(err) {
		return err
	}
	when := fmt.Sprintf("%s ago", time.Since(lastSeen).Round(time.Second))
	if last.Access == facts.Maintenance {
		when = "when it took the config"
	}
	return diagnose(finding.NodeUnhealthy.Errorf("the install has not finished after %s. Last stage seen: %s, at %s, %s.",
		o.Timeout, last.Stage, last.Address, when))
}

package execute

import (
	"bytes"
	"context"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/snapshot"
	"github.com/talward/talward/internal/talos"
	"github.com/talward/talward/internal/wait"
)

func (o *operation) install(ctx context.Context) error {
	return o.watch(ctx, func(ctx context.Context, m snapshot.Machine, conn *talos.Conn) (string, error) {
		if m.Access == snapshot.Configured && bytes.Equal(m.Active.Bytes, o.node.Desired.Bytes) {
			return "", nil
		}
		if m.Access == snapshot.Maintenance {
			if err := o.checkDisk(m); err != nil {
				return "", err
			}
		}
		return "", o.change(ctx, m, "take the config", func(ctx context.Context) error { return conn.Install(ctx, o.node.Desired.Bytes) })
	})
}

// checkDisk asks again about the disk: a reboot since the plan may have renumbered them.
func (o *operation) checkDisk(m snapshot.Machine) error {
	disk, problems := gate.InstallDisk(o.node.Desired.Config, m)
	if o.node.MayDestroyData {
		problems = finding.Accepted{finding.DiskNotEmpty}.Apply(problems)
	}
	planned, _ := gate.InstallDisk(o.node.Desired.Config, o.node.Seen)
	if !problems.HasErrors() && (disk.Serial != planned.Serial || disk.WWID != planned.WWID || disk.Size != planned.Size) {
		problems.Add(finding.InstallDisk.Errorf("the plan was to install on %s, but install.disk now means %s", gate.Describe(planned), gate.Describe(disk)).
			Fixf("name the disk by its serial: install: {disk: {serial: %q}}", planned.Serial))
	}
	if problems.HasErrors() {
		return finding.Refuse(problems.Errors()...)
	}
	return nil
}

// leaveMaintenance is how long a machine may stay in maintenance mode with a
// config before that config counts as lost.
const leaveMaintenance = time.Minute

func (o *operation) awaitInstall(ctx context.Context) error {
	start, left := time.Now(), false
	err := o.await(ctx, func(ctx context.Context) (string, error) {
		blank := false
		pending, err := o.look(ctx, func(_ context.Context, m snapshot.Machine, _ *talos.Conn) (string, error) {
			switch blank = m.Access == snapshot.Maintenance; {
			case blank && (left || time.Since(start) > leaveMaintenance):
				o.entry.Touched = false
				return "", finding.Failed.Errorf("the install failed, and the machine is in maintenance mode again").
					Fixf("its console has the cause; most often it cannot pull %s", o.node.Desired.Config.Get("machine.install.image").Text())
			// From 1.13 the API answers while the installer runs from the boot media.
			case m.Settled() && m.SystemDisk == "":
				return "the installer", nil
			case m.Settled() && !bytes.Equal(m.Active.Bytes, o.node.Desired.Bytes):
				return "", finding.Refuse(gate.Unchanged(o.node.Seen, m)...)
			}
			o.expected = m
			return gate.Answering(m), nil
		})
		left = left || !blank
		if pending != "" && !blank && o.expected.Access == snapshot.Maintenance {
			pending = "the machine to install and boot"
		}
		return pending, err
	})
	if wait.TimedOut(err) {
		state := "it does not answer at " + o.spec.Address
		if m := o.Observer.Machine(ctx, o.spec); m.Stage != "" {
			state = "it is still at stage " + m.Stage
		}
		return finding.NodeUnhealthy.Errorf("the machine took its config, but after %s %s", o.Timeout, state).
			Fixf("its console shows whether it has an address and can pull the installer; the same command carries on waiting")
	}
	return err
}

// bootstrapPatience is how long a bootstrap that was sent may leave no trace
// before it is sent again. Talos pulls the etcd image first.
const bootstrapPatience = 2 * time.Minute

func (o *operation) bootstrap(ctx context.Context) error {
	var sent time.Time
	return o.await(ctx, func(ctx context.Context) (string, error) {
		if !sent.IsZero() && time.Since(sent) < bootstrapPatience {
			if o.Observer.Machine(ctx, o.spec).Etcd.Running {
				return "", nil
			}
			return "etcd to start", nil
		}
		if err := o.bootstrapGate(ctx); err != nil {
			return "", err
		}
		return o.look(ctx, func(ctx context.Context, m snapshot.Machine, conn *talos.Conn) (string, error) {
			if m.Etcd.Running {
				return "", nil
			}
			pending := "etcd to start"
			err := o.change(ctx, m, "bootstrap etcd", func(ctx context.Context) error {
				switch err := conn.Bootstrap(ctx); talos.Code(err) {
				case codes.OK, codes.AlreadyExists:
					sent = time.Now()
				case codes.FailedPrecondition:
					pending = "Talos to allow the bootstrap (" + talos.Reason(err) + ")"
				default:
					return err
				}
				return nil
			})
			return pending, err
		})
	})
}

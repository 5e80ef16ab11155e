package talos

import (
	"context"
	"strings"
	"time"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/talward/talward/internal/base/wait"
)

// busyFor is how long another request for a config may keep one waiting.
const busyFor = 3 * time.Second

// Every request here names its mode: the zero value reboots, without a drain.

// Install gives a machine in maintenance mode its config. AUTO is the one mode
// that every version takes there.
func (c *Conn) Install(ctx context.Context, config []byte) error {
	return c.apply(ctx, &machineapi.ApplyConfigurationRequest{Data: config, Mode: machineapi.ApplyConfigurationRequest_AUTO})
}

// Apply makes a config active and saves it. That also confirms a try.
func (c *Conn) Apply(ctx context.Context, config []byte) error {
	return c.apply(ctx, &machineapi.ApplyConfigurationRequest{Data: config, Mode: machineapi.ApplyConfigurationRequest_NO_REBOOT})
}

// Stage saves a config for the next boot.
func (c *Conn) Stage(ctx context.Context, config []byte) error {
	return c.apply(ctx, &machineapi.ApplyConfigurationRequest{Data: config, Mode: machineapi.ApplyConfigurationRequest_STAGED})
}

// Try makes a config active until the window ends. It must never be sent twice:
// the second would roll back to the first.
func (c *Conn) Try(ctx context.Context, config []byte, window time.Duration) error {
	return c.apply(ctx, &machineapi.ApplyConfigurationRequest{
		Data: config, Mode: machineapi.ApplyConfigurationRequest_TRY, TryModeTimeout: durationpb.New(window),
	})
}

// Validate asks the node whether it would take a config. A dry run in any mode
// but TRY would disarm a pending rollback.
func (c *Conn) Validate(ctx context.Context, config []byte) error {
	err := c.apply(ctx, &machineapi.ApplyConfigurationRequest{Data: config, Mode: machineapi.ApplyConfigurationRequest_TRY, DryRun: true})
	if err != nil && strings.Contains(err.Error(), "can't be applied in immediate mode") {
		// This check comes after all the others.
		return nil
	}
	return err
}

// apply drops the reply, whose text can hold a diff with secrets. Talos turns a request
// away while it handles another, which may be no more than the dry run of someone's plan.
func (c *Conn) apply(ctx context.Context, request *machineapi.ApplyConfigurationRequest) (err error) {
	_ = wait.Until(ctx, busyFor, nil, func(ctx context.Context) (string, error) {
		_, err = c.client.ApplyConfiguration(ctx, request)
		if Code(err) == codes.FailedPrecondition && strings.Contains(err.Error(), "already in progress") {
			return "another request", nil
		}
		return "", nil
	})
	return err
}

// Reboot asks for a reboot. Talos answers before it starts, and does not drain.
func (c *Conn) Reboot(ctx context.Context) error { return c.client.Reboot(ctx) }

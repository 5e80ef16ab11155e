// Package discover finds machines in maintenance mode at addresses that the user
// names. Scan only reads and needs no secrets; the rest is a pure function of what
// it saw.
package discover

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/model/facts"
)

// Parallel lets a /24 share one time-out, and stays well below the 1024 entries of
// Linux's neighbour table.
const Parallel = 256

// Reading is what one target said.
type Reading struct {
	Target   Target
	Greeting talos.Greeting
	// Machine's Access is Foreign for any configured machine.
	Machine facts.Machine
}

// Scan asks every target, and returns the readings in the targets' order.
func Scan(ctx context.Context, targets []Target, timeout time.Duration) ([]Reading, error) {
	readings := make([]Reading, len(targets))
	var group errgroup.Group
	group.SetLimit(Parallel)
	for i, target := range targets {
		if ctx.Err() != nil {
			break
		}
		group.Go(func() error {
			readings[i] = read(ctx, target, timeout)
			return nil
		})
	}
	_ = group.Wait()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return readings, nil
}

func read(ctx context.Context, target Target, timeout time.Duration) Reading {
	conn, greeting, err := talos.DialMaintenance(ctx, target.Address, timeout)
	m := facts.Machine{Address: target.Address}
	if err == nil {
		defer conn.Close()
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		err = conn.Read(ctx, &m)
	}
	if errors.Is(err, talos.ErrForeign) {
		m.Access = facts.Foreign
	} else if err != nil {
		m = facts.Machine{Address: target.Address, Access: facts.Unreachable, Problem: talos.Reason(err)}
	}
	return Reading{Target: target, Greeting: greeting, Machine: m}
}

package execute

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/execute/event"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
)

func (o *operation) await(ctx context.Context, check wait.Check) error {
	return o.awaitFor(ctx, o.Timeout, check)
}

func (o *operation) awaitFor(ctx context.Context, timeout time.Duration, check wait.Check) error {
	var doubt *unproven
	err := wait.Until(ctx, min(timeout, o.Timeout), o.waitingFor, func(ctx context.Context) (string, error) {
		pending, err := check(ctx)
		if doubt, _ = errors.AsType[*unproven](err); doubt != nil {
			pending, err = doubt.awaited, nil
		}
		return pending, err
	})
	if wait.TimedOut(err) && doubt != nil {
		return finding.Refuse(doubt.finding)
	}
	return err
}

func (o *operation) waitingFor(pending string) { o.emit(event.Waiting, pending) }

// pass waits for a gate to open, and refuses if it stays shut.
func (o *operation) pass(ctx context.Context, ask func(context.Context) (finding.List, error)) error {
	var findings finding.List
	err := o.await(ctx, func(ctx context.Context) (pending string, err error) {
		if findings, err = ask(ctx); err != nil {
			return "", err
		}
		findings = o.node.Accepted.Apply(findings)
		for _, shut := range findings.Errors() {
			if !shut.Code.Acceptable() {
				return "", finding.Refuse(findings.Errors()...)
			}
			pending = awaitedGate(shut)
		}
		return pending, nil
	})
	if wait.TimedOut(err) {
		return finding.Refuse(findings.Errors()...)
	}
	if err == nil {
		o.notice(findings...)
	}
	return err
}

func awaitedGate(shut finding.Finding) string {
	reason, _, _ := strings.Cut(shut.Message, "\n")
	return "gate " + string(shut.Code) + ": " + reason
}

// visitor gets a machine that is known to be the planned one, and a connection
// to it. It returns what is still awaited, or "".
type visitor func(ctx context.Context, m facts.Machine, conn *talos.Conn) (pending string, err error)

// look reads the machine once over a new connection, and calls visit if it answers.
func (o *operation) look(ctx context.Context, visit visitor) (pending string, err error) {
	err = o.Observer.Visit(ctx, o.spec, func(ctx context.Context, m facts.Machine, conn *talos.Conn) error {
		if conn == nil {
			pending = gate.Answering(m)
			return nil
		}
		if wrong := gate.SameMachine(o.node.Seen, m); len(wrong) > 0 {
			return finding.Refuse(wrong...)
		}
		if m.NodeName != "" {
			o.nodeName = m.NodeName
		}
		pending, err = visit(ctx, m, conn)
		return err
	})
	return pending, err
}

// watch looks at the machine until visit has nothing left to wait for.
func (o *operation) watch(ctx context.Context, visit visitor) error {
	return o.await(ctx, func(ctx context.Context) (string, error) { return o.look(ctx, visit) })
}

// sign is a cheap hint that a look is worth it. It tries every so often until the context ends.
type sign func(ctx context.Context, every time.Duration) (seen bool)

// watchFor is watch with few looks until the sign is seen, and one at once when it is. A look costs
// the machine, or the control planes that are asked in its place, a handshake and some twenty calls.
func (o *operation) watchFor(ctx context.Context, hint sign, visit visitor) error {
	seen := false
	pause := func(ctx context.Context, interval time.Duration) bool {
		if seen {
			return wait.Sleep(ctx, interval)
		}
		hinting, cancel := context.WithTimeout(ctx, wait.LongestInterval)
		defer cancel()
		seen = hint(hinting, max(interval/10, 50*time.Millisecond))
		return ctx.Err() == nil
	}
	pause(ctx, 0)
	return wait.UntilWith(ctx, o.Timeout, o.waitingFor, pause, func(ctx context.Context) (string, error) { return o.look(ctx, visit) })
}

package execute

import (
	"context"
	"errors"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/plan"
)

func (o *operation) open(ctx context.Context) error {
	o.opened = true
	var err error
	if o.plan.Series != "" {
		o.listedSeries.Do(func() { err = o.listSeries() })
	}
	if err != nil {
		return err
	}
	// A wipe that the journal would stop is stopped before the drain.
	return o.prove(ctx, o.keep)
}

// keep records the entry, and where another workstation must learn of it, proves that it would.
func (o *operation) keep(ctx context.Context) error {
	switch {
	case o.marked && o.carriesMark():
		return o.mark(ctx)
	case o.node.Loss.Wipes() && !o.carriesMark():
		return o.share(ctx)
	}
	return o.record(ctx)
}

func (o *operation) listSeries() error {
	var due []string
	for _, n := range o.plan.Nodes {
		if n.Action == plan.ActionReboot {
			due = append(due, n.Name)
		}
	}
	return o.Journal.Expect(due)
}

func (o *operation) record(ctx context.Context) error {
	if err := o.Journal.Write(o.entry); err != nil {
		return err
	}
	return o.syncJournal(ctx)
}

// close is an operation's last act. After it, the same command is a new operation.
func (o *operation) close(ctx context.Context) error {
	if len(o.entry.Claims) > 0 && (o.entry.ResetSent || o.node.Loss.Leaves || o.entry.Replaced != nil) {
		o.announceFinding(gate.EmptiedClaims(o.node.Name, o.entry.Claims, o.node.Loss.Leaves || o.entry.Replaced != nil))
	}
	if o.node.Risk.Reboot || o.node.Seen.BootID != o.entry.BootID {
		if err := o.Journal.Rebooted(o.node.Name); err != nil {
			return err
		}
	}
	if o.plan.Series == "" {
		return o.forget(ctx)
	}
	if err := o.unmark(ctx); err != nil {
		return err
	}
	o.entry.DoneIn = o.plan.Series
	return o.record(ctx)
}

// touch records that a change may have been made. Until that is recorded, none has.
func (o *operation) touch(ctx context.Context) error {
	before := o.entry.Touched
	o.entry.Touched = true
	err := o.keep(ctx)
	if err != nil {
		o.entry.Touched = before
	}
	return err
}

func (o *operation) forget(ctx context.Context) error {
	if err := o.unmark(ctx); err != nil {
		return err
	}
	entry := o.entry
	if o.node.Settles || o.node.Loss.Leaves && entry.Touched {
		entry = journal.Entry{Node: o.node.Name}
	}
	if err := o.Journal.Leave(entry); err != nil {
		return err
	}
	return o.syncJournal(ctx)
}

// change makes a call that alters the machine. It refuses a machine whose config
// is not as this operation left it, and writes the journal first. A call that
// gets no answer may have worked, so that is no error: the caller looks again.
func (o *operation) change(ctx context.Context, m facts.Machine, what string, call func(context.Context) error) error {
	if changed := gate.Unchanged(o.expected, m); len(changed) > 0 {
		return finding.Refuse(changed...)
	}
	if !o.changed && len(o.node.Restarts) > 0 {
		o.entry.Restarts, o.entry.BootID = map[string]string{}, m.BootID
		for _, name := range o.node.Restarts {
			o.entry.Restarts[name] = m.Programs[name].Started
		}
	}
	touchedBefore := o.entry.Touched
	if err := o.touch(ctx); err != nil {
		return err
	}
	o.changed = true
	err := call(ctx)
	if err == nil || talos.Unanswered(err) {
		return nil
	}
	o.entry.Touched = touchedBefore
	return rejected(what, err)
}

// act is change for a call that cannot be undone: an install, a reboot or a reset.
func (o *operation) act(ctx context.Context, m facts.Machine, what string, call func(context.Context) error) error {
	err := o.grounds(ctx)
	if err == nil && o.delayed {
		err = o.gatesStayOpen(ctx)
	}
	if err == nil {
		err = o.change(ctx, m, what, call)
	}
	o.delayed = errors.As(err, new(*unproven))
	return err
}

func rejected(what string, err error) error {
	return finding.Failed.Errorf("Talos refused to %s: %s", what, talos.Reason(err))
}

package execute

import (
	"context"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
)

// markRestore leaves word on the machine before anything is cleared. To another workstation, a
// cleared cluster would look like one that never was.
func (o *operation) markRestore(ctx context.Context) error {
	o.entry.Touched = true
	return o.prove(ctx, o.mark)
}

// carriesMark reports whether the machine keeps a copy of the node's entry.
func (o *operation) carriesMark() bool {
	return o.entry.Operation == journal.Restore && o.spec.ControlPlane
}

// mark records the entry, and copies it to the machine.
func (o *operation) mark(ctx context.Context) error {
	if err := o.record(ctx); err != nil {
		return err
	}
	return o.withMark(ctx, func(ctx context.Context, m facts.Machine, conn *talos.Conn) error {
		// There is no Lease to keep two restores apart.
		other, marked := journal.MarkOn(m)
		if marked && !other.Backup.Began.Equal(o.entry.Backup.Began) && m.Traces.Mark != o.node.Seen.Traces.Mark {
			return finding.Refuse(finding.Locked.Errorf("someone else has begun a restore from %q since the plan was made", other.Backup.Path).
				Fixf("let that one finish"))
		}
		text, err := o.Journal.Entries()[o.node.Name].Mark(m)
		if err != nil {
			return err
		}
		o.marked = true
		return conn.WriteMark(ctx, text)
	})
}

// unmark is for any operation that ends on a machine with a mark, since each takes the restore's place.
func (o *operation) unmark(ctx context.Context) error {
	if !o.marked && o.node.Seen.Traces.Mark == "" || o.node.Loss.Leaves {
		return nil
	}
	return o.prove(ctx, func(ctx context.Context) error {
		return o.withMark(ctx, func(ctx context.Context, _ facts.Machine, conn *talos.Conn) error { return conn.DeleteMark(ctx) })
	})
}

func (o *operation) withMark(ctx context.Context, call func(context.Context, facts.Machine, *talos.Conn) error) error {
	pending, err := o.look(ctx, func(ctx context.Context, m facts.Machine, conn *talos.Conn) (string, error) {
		if pending := gate.Answering(m); pending != "" {
			return pending, nil
		}
		if conn.ReadMark(ctx, &m); m.Traces.MarkProblem != "" {
			return "Talos to show META (" + m.Traces.MarkProblem + ")", nil
		}
		switch err := call(ctx, m, conn); {
		case err == nil || finding.IsRefusal(err):
			return "", err
		case talos.Unanswered(err):
			return "Talos to write to META", nil
		default:
			return "", rejected("write to META", err)
		}
	})
	if pending == "" || err != nil {
		return err
	}
	return &unproven{pending, finding.NodeUnhealthy.Errorf("the state of the restore cannot be kept on %s: talward waited in vain for %s",
		o.node.Name, pending).
		Fixf("run the same command again once it answers")}
}

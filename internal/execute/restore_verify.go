package execute

import (
	"context"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/backup"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
)

// verifyRestore reads the member's data back. That etcd runs shows only that somebody has bootstrapped it.
func (o *operation) verifyRestore(ctx context.Context) error {
	return o.patiently(ctx, func(ctx context.Context, m facts.Machine, conn *talos.Conn) (string, error) {
		if m.Etcd.MemberID == 0 {
			return "etcd to answer", nil
		}
		held, err := backup.Peek(ctx, o.Dir, m, conn)
		if err != nil {
			return "a whole copy of its data (" + talos.Reason(err) + ")", nil
		}
		if wrong := gate.Restored(o.plan.Restore.Backup, held); len(wrong) > 0 {
			// To the next run that is a cluster like any other.
			o.entry.Bootstrap = false
			return "", finding.Refuse(wrong...)
		}
		return "", nil
	})
}

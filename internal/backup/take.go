package backup

import (
	"context"
	"io"

	"github.com/talward/talward/internal/snapshot"
)

// Member is a connection to a control plane.
type Member interface {
	Snapshot(context.Context) (io.ReadCloser, error)
	Database(context.Context) (io.ReadCloser, error)
}

// Take saves a member's data: a snapshot if its etcd answers, and else its file as it
// lies on the disk. A member that starts without a quorum serves no client.
func Take(ctx context.Context, path string, m snapshot.Machine, member Member) (*snapshot.Backup, error) {
	open, raw := member.Snapshot, m.Etcd.MemberID == 0
	if raw {
		open = member.Database
	}
	stream, err := open(ctx)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	return Save(path, stream, raw)
}

package backup

import (
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/talward/talward/internal/base/safefile"
	"github.com/talward/talward/internal/model/facts"
)

// Member is a connection to a control plane.
type Member interface {
	Snapshot(context.Context) (io.ReadCloser, error)
	Database(context.Context) (io.ReadCloser, error)
}

// Take saves a member's data: a snapshot if its etcd answers, and else its file as it
// lies on the disk. A member that starts without a quorum serves no client.
func Take(ctx context.Context, path string, m facts.Machine, member Member) (*facts.Backup, error) {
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

// Scratch makes a folder for copies that are not kept, and returns the function that removes it.
func Scratch(parent string) (dir string, remove func(), err error) {
	if err := safefile.MkdirAll(parent, 0o700); err != nil {
		return "", nil, err
	}
	dir, err = os.MkdirTemp(parent, ".talward-")
	return dir, func() { _ = os.RemoveAll(dir) }, err
}

// Peek returns what a member holds, and keeps no file of it in the folder that it may use.
func Peek(ctx context.Context, parent string, m facts.Machine, member Member) (*facts.Backup, error) {
	dir, remove, err := Scratch(parent)
	if err != nil {
		return nil, err
	}
	defer remove()
	return Take(ctx, filepath.Join(dir, "member.db"), m, member)
}

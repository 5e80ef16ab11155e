package talos

import (
	"context"
	"io"
	"path"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"

	"github.com/talward/talward/internal/model/facts"
)

// Database streams the member's file, which needs no running etcd.
func (c *Conn) Database(ctx context.Context) (io.ReadCloser, error) {
	return c.openFile(ctx, path.Join(constants.EtcdDataPath, "member/snap/db"))
}

// Upload stores a snapshot on the node for Recover. Talos does not look at it.
func (c *Conn) Upload(ctx context.Context, database io.Reader) error {
	// The client leaves the stream open when it cannot read.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	_, err := c.client.EtcdRecover(ctx, database)
	return err
}

// HasUpload reports whether an upload is waiting. Talos deletes one that broke off, and
// one that it has restored.
func (c *Conn) HasUpload(ctx context.Context) bool {
	return c.holds(ctx, path.Dir(constants.EtcdRecoverySnapshotPath), path.Base(constants.EtcdRecoverySnapshotPath)) == facts.Yes
}

// Recover is Bootstrap from the upload. Talos answers before it reads that.
func (c *Conn) Recover(ctx context.Context, skipChecksum bool) error {
	return c.client.Bootstrap(ctx, &machineapi.BootstrapRequest{RecoverEtcd: true, RecoverSkipHashCheck: skipChecksum})
}

// RestartService restarts the kubelet, which leaves the node's containers running, or an extension's service.
func (c *Conn) RestartService(ctx context.Context, name string) error {
	_, err := c.client.ServiceRestart(ctx, name)
	return err
}

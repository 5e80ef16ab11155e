package lab

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// etcdDatabase is a member's database, below its data folder.
const etcdDatabase = "/member/snap/db"

// EtcdRecover only stores the upload. Talos looks at neither it nor etcd.
func (s *machineService) EtcdRecover(stream machineapi.MachineService_EtcdRecoverServer) error {
	holder := under(s.lab, func() *partition { return s.holder(constants.EtcdRecoverySnapshotPath) })
	if holder == nil {
		return status.Error(codes.FailedPrecondition, "etcd service is not ready for recovery yet")
	}
	if err := s.requireControlPlane("etcd recover"); err != nil {
		return err
	}
	s.lab.locked(func() { delete(holder.files, constants.EtcdRecoverySnapshotPath) })
	var upload bytes.Buffer
	for {
		chunk, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		upload.Write(chunk.GetBytes())
	}
	s.lab.locked(func() {
		if holder.files == nil {
			holder.files = map[string]string{}
		}
		holder.files[constants.EtcdRecoverySnapshotPath] = upload.String()
	})
	return stream.SendAndClose(&machineapi.EtcdRecoverResponse{Messages: []*machineapi.EtcdRecover{{}}})
}

// recoverEtcd fills the data folder from the upload, if the bootstrap asked for that. As
// in Talos, it runs long after the call has answered OK, and does not raise the revision.
func (b *boot) recoverEtcd(config *embed.Config) error {
	request := under(b.lab, func() *machineapi.BootstrapRequest { return b.bootstrapRequest })
	if !request.GetRecoverEtcd() {
		return nil
	}
	holder := under(b.lab, func() *partition { return b.holder(constants.EtcdRecoverySnapshotPath) })
	upload := under(b.lab, func() string { return holder.files[constants.EtcdRecoverySnapshotPath] })
	if upload == "" {
		return fmt.Errorf("error verifying snapshot: stat %s: no such file or directory", constants.EtcdRecoverySnapshotPath)
	}
	path := filepath.Join(b.dir(), "etcd.snapshot")
	if err := os.WriteFile(path, []byte(upload), 0o600); err != nil {
		return err
	}
	defer os.Remove(path)
	manager := snapshot.NewV3(zap.NewNop())
	if _, err := manager.Status(path); err != nil {
		return fmt.Errorf("error verifying snapshot: %w", err)
	}
	var peers []string
	for _, peer := range config.AdvertisePeerUrls {
		peers = append(peers, peer.String())
	}
	err := manager.Restore(snapshot.RestoreConfig{
		SnapshotPath: path, Name: config.Name, OutputDataDir: config.Dir, PeerURLs: peers,
		InitialCluster: config.InitialCluster, InitialClusterToken: config.InitialClusterToken, SkipHashCheck: request.GetRecoverSkipHashCheck(),
	})
	if err != nil {
		return fmt.Errorf("error recovering from the snapshot: %w", err)
	}
	b.lab.locked(func() { delete(holder.files, constants.EtcdRecoverySnapshotPath) })
	return nil
}

// sendEtcdDatabase is a Read of the member's real database.
func (b *boot) sendEtcdDatabase(send func([]byte) error) error {
	data, err := os.ReadFile(under(b.lab, func() string { return b.etcdDir }) + etcdDatabase)
	if err != nil {
		return status.Errorf(codes.NotFound, "stat %s: no such file or directory", constants.EtcdDataPath+etcdDatabase)
	}
	for chunk := range slices.Chunk(data, 32<<10) {
		if err := send(chunk); err != nil {
			return err
		}
	}
	return nil
}

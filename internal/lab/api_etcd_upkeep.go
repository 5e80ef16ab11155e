package lab

import (
	"context"
	"fmt"
	"io"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/protobuf/types/known/emptypb"
)

// localEtcd calls this node's member over its socket, so that the member can stop in the middle.
func (b *boot) localEtcd(ctx context.Context, name string, call func(context.Context, *clientv3.Client) error) error {
	m, err := b.etcd(ctx, name, true)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.alive, cancel)()
	credentials, err := m.Config().ClientTLSInfo.ClientConfig()
	if err != nil {
		return err
	}
	client, err := clientv3.New(clientv3.Config{Context: ctx, Endpoints: []string{m.address}, TLS: credentials, Logger: zap.NewNop()})
	if err != nil {
		return fmt.Errorf("failed to create etcd client: %w", err)
	}
	defer client.Close()
	return call(ctx, client)
}

// EtcdSnapshot needs no quorum. Like Talos's, the stream just ends if etcd fails
// halfway, and only the missing checksum shows it.
func (s *machineService) EtcdSnapshot(_ *machineapi.EtcdSnapshotRequest, stream machineapi.MachineService_EtcdSnapshotServer) error {
	return s.localEtcd(stream.Context(), "etcd snapshot", func(ctx context.Context, client *clientv3.Client) error {
		snapshot, err := client.SnapshotWithVersion(ctx)
		if err != nil {
			return fmt.Errorf("failed reading etcd snapshot: %w", err)
		}
		defer snapshot.Snapshot.Close()
		for more := true; more; {
			chunk := make([]byte, 32<<10)
			n, err := io.ReadFull(snapshot.Snapshot, chunk)
			if more = err == nil; n == 0 {
				break
			}
			if err := stream.Send(&common.Data{Bytes: chunk[:n]}); err != nil {
				return err
			}
		}
		return nil
	})
}

func alarmsIn(reply *clientv3.AlarmResponse) (alarms []*machineapi.EtcdMemberAlarm) {
	for _, alarm := range reply.Alarms {
		alarms = append(alarms, &machineapi.EtcdMemberAlarm{
			MemberId: alarm.GetMemberID(), Alarm: machineapi.EtcdMemberAlarm_AlarmType(alarm.GetAlarm()),
		})
	}
	return alarms
}

func (s *machineService) EtcdAlarmList(ctx context.Context, _ *emptypb.Empty) (*machineapi.EtcdAlarmListResponse, error) {
	list := &machineapi.EtcdAlarm{}
	return &machineapi.EtcdAlarmListResponse{Messages: []*machineapi.EtcdAlarm{list}},
		s.localEtcd(ctx, "etcd alarm list", func(ctx context.Context, client *clientv3.Client) error {
			reply, err := client.AlarmList(ctx)
			if err != nil {
				return fmt.Errorf("failed to list etcd alarms: %w", err)
			}
			list.MemberAlarms = alarmsIn(reply)
			return nil
		})
}

func (s *machineService) EtcdAlarmDisarm(ctx context.Context, _ *emptypb.Empty) (*machineapi.EtcdAlarmDisarmResponse, error) {
	list := &machineapi.EtcdAlarmDisarm{}
	return &machineapi.EtcdAlarmDisarmResponse{Messages: []*machineapi.EtcdAlarmDisarm{list}},
		s.localEtcd(ctx, "etcd alarm disarm", func(ctx context.Context, client *clientv3.Client) error {
			reply, err := client.AlarmDisarm(ctx, &clientv3.AlarmMember{})
			if err != nil {
				return fmt.Errorf("failed to disarm etcd alarm: %w", err)
			}
			list.MemberAlarms = alarmsIn(reply)
			return nil
		})
}

func (s *machineService) EtcdDefragment(ctx context.Context, _ *emptypb.Empty) (*machineapi.EtcdDefragmentResponse, error) {
	return &machineapi.EtcdDefragmentResponse{Messages: []*machineapi.EtcdDefragment{{}}},
		s.localEtcd(ctx, "etcd defragment", func(ctx context.Context, client *clientv3.Client) error {
			if _, err := client.Defragment(ctx, client.Endpoints()[0]); err != nil {
				return fmt.Errorf("failed to defragment: %w", err)
			}
			return nil
		})
}

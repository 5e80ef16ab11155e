package lab

import (
	"context"
	"errors"
	"fmt"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
)

// Bootstrap looks only at this node's data folder. Sent to a wiped control plane
// of a live cluster, it starts a second one.
func (s *machineService) Bootstrap(_ context.Context, request *machineapi.BootstrapRequest) (*machineapi.BootstrapResponse, error) {
	if s.release.ordinaryMaintenance {
		if err := s.requireControlPlane("bootstrap"); err != nil {
			return nil, err
		}
	}
	s.lab.mu.Lock()
	defer s.lab.mu.Unlock()
	switch {
	case s.services["kubelet"] == nil || !s.up():
		return nil, status.Error(codes.FailedPrecondition, "bootstrap is not available yet")
	case !s.active.controlPlane:
		return nil, status.Error(codes.FailedPrecondition, "bootstrap can only be performed on a control plane node")
	case s.clockSkew != 0:
		return nil, status.Error(codes.FailedPrecondition, "time is not in sync yet")
	case s.hasEtcdData():
		return nil, status.Error(codes.AlreadyExists, "etcd data directory is not empty")
	}
	s.bootstrapRequest = request
	select {
	case <-s.bootstrap:
	default:
		close(s.bootstrap)
	}
	return &machineapi.BootstrapResponse{Messages: []*machineapi.Bootstrap{{}}}, nil
}

// etcd returns the member that a call goes to. Like Talos's client, it waits for
// one that is down for as long as the caller does.
func (b *boot) etcd(ctx context.Context, call string, local bool) (m *member, err error) {
	if err := b.requireControlPlane(call); err != nil {
		return nil, err
	}
	err = b.lab.await(ctx, func() string {
		if m = b.member; !local && !b.services["etcd"].isHealthy() && b.etcdPeer() != nil {
			m = b.etcdPeer()
		}
		if m == nil {
			return "etcd"
		}
		return ""
	})
	return m, err
}

func (s *service) isHealthy() bool { return s != nil && s.healthy }

func (s *machineService) EtcdStatus(ctx context.Context, _ *emptypb.Empty) (*machineapi.EtcdStatusResponse, error) {
	m, err := s.etcd(ctx, "etcd status", true)
	if err != nil {
		return nil, err
	}
	if m.Server.Cluster().Member(m.Server.MemberID()) == nil {
		return nil, fmt.Errorf("failed to query etcd status: %w", rpctypes.ErrStopped)
	}
	reply, err := m.client.Status(ctx, m.address)
	if err != nil {
		return nil, fmt.Errorf("failed to query etcd status: %w", err)
	}
	return &machineapi.EtcdStatusResponse{Messages: []*machineapi.EtcdStatus{{MemberStatus: &machineapi.EtcdMemberStatus{
		MemberId: m.id(), ProtocolVersion: reply.Version, StorageVersion: reply.StorageVersion,
		DbSize: reply.DbSize, DbSizeInUse: reply.DbSizeInUse,
		Leader: reply.Leader, RaftIndex: reply.RaftIndex, RaftTerm: reply.RaftTerm, RaftAppliedIndex: reply.RaftAppliedIndex,
		Errors: reply.Errors, IsLearner: reply.IsLearner,
	}}}}, nil
}

func (m *member) members(ctx context.Context) ([]*etcdserverpb.Member, error) {
	if m.Server.Lead() == 0 {
		return nil, rpctypes.ErrNoLeader
	}
	list, err := m.client.MemberList(ctx)
	if err != nil {
		return nil, err
	}
	return list.Members, nil
}

func (s *machineService) EtcdMemberList(
	ctx context.Context, request *machineapi.EtcdMemberListRequest,
) (*machineapi.EtcdMemberListResponse, error) {
	m, err := s.etcd(ctx, "member list", request.GetQueryLocal())
	if err != nil {
		return nil, err
	}
	members, err := m.members(ctx)
	if err != nil {
		return nil, err
	}
	list := &machineapi.EtcdMembers{}
	for _, entry := range members {
		list.LegacyMembers = append(list.LegacyMembers, entry.GetName())
		list.Members = append(list.Members, &machineapi.EtcdMember{
			Id: entry.GetID(), Hostname: entry.GetName(),
			PeerUrls: entry.GetPeerURLs(), ClientUrls: entry.GetClientURLs(), IsLearner: entry.GetIsLearner(),
		})
	}
	return &machineapi.EtcdMemberListResponse{Messages: []*machineapi.EtcdMembers{list}}, nil
}

// EtcdForfeitLeadership hands over to the first other member, healthy or not.
func (s *machineService) EtcdForfeitLeadership(
	ctx context.Context, _ *machineapi.EtcdForfeitLeadershipRequest,
) (*machineapi.EtcdForfeitLeadershipResponse, error) {
	m, err := s.etcd(ctx, "etcd forfeit leadership", true)
	if err != nil {
		return nil, err
	}
	members, err := m.members(ctx)
	if err == nil && len(members) == 1 {
		err = errors.New("cannot forfeit leadership, only one member")
	}
	reply := &machineapi.EtcdForfeitLeadership{}
	for _, other := range members {
		if other.GetID() != m.id() && m.Server.Lead() == m.id() {
			reply.Member, err = other.GetName(), m.Server.MoveLeader(ctx, m.id(), other.GetID())
			break
		}
	}
	if err != nil {
		return nil, fmt.Errorf("failed to forfeit leadership: %w", err)
	}
	return &machineapi.EtcdForfeitLeadershipResponse{Messages: []*machineapi.EtcdForfeitLeadership{reply}}, nil
}

func (s *machineService) EtcdLeaveCluster(
	ctx context.Context, _ *machineapi.EtcdLeaveClusterRequest,
) (*machineapi.EtcdLeaveClusterResponse, error) {
	if err := s.requireControlPlane("etcd leave"); err != nil {
		return nil, err
	}
	if err := s.leaveEtcd(ctx); err != nil {
		return nil, err
	}
	return &machineapi.EtcdLeaveClusterResponse{Messages: []*machineapi.EtcdLeaveCluster{{}}}, nil
}

func (s *machineService) EtcdRemoveMemberByID(
	ctx context.Context, request *machineapi.EtcdRemoveMemberByIDRequest,
) (*machineapi.EtcdRemoveMemberByIDResponse, error) {
	m, err := s.etcd(ctx, "etcd remove member", false)
	if err != nil {
		return nil, err
	}
	if err := m.remove(ctx, request.GetMemberId()); errors.Is(err, rpctypes.ErrMemberNotFound) {
		return nil, status.Error(codes.NotFound, err.Error())
	} else if err != nil {
		return nil, fmt.Errorf("failed to remove member: %w", err)
	}
	return &machineapi.EtcdRemoveMemberByIDResponse{Messages: []*machineapi.EtcdRemoveMemberByID{{}}}, nil
}

package talos

import (
	"context"
	"errors"
	"io"
	"net/url"
	"strings"
	"time"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"

	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/model/facts"
)

// Talos waits for a member that is down for as long as the caller does.
const etcdTimeout = 3 * time.Second

// ReadEtcd adds a control plane's view of etcd to what Read found. A member that
// cannot be asked is a fact about etcd, and no error.
func (c *Conn) ReadEtcd(ctx context.Context, m *facts.Machine) {
	service, running := m.Programs["etcd"]
	etcd := &m.Etcd
	if etcd.Running = running; !running {
		etcd.Problem = "etcd is not running"
		return
	}
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	reply, err := c.client.EtcdStatus(ctx)
	if err == nil && len(reply.GetMessages()) == 0 {
		err = errors.New("the reply is empty")
	}
	if err != nil {
		etcd.Problem = "etcd does not give its status: " + Reason(err)
		return
	}
	status := reply.GetMessages()[0].GetMemberStatus()
	etcd.MemberID, etcd.Leader, etcd.Learner = status.GetMemberId(), status.GetLeader(), status.GetIsLearner()
	etcd.AppliedIndex = status.GetRaftAppliedIndex()
	etcd.Version, etcd.Storage = version.ParseEtcd(status.GetProtocolVersion()), version.ParseEtcd(status.GetStorageVersion())
	switch {
	case etcd.Leader == 0:
		etcd.Problem = "etcd has no leader"
		return
	case etcd.Learner:
		etcd.Problem = "etcd is still a learner"
		return
	case len(status.GetErrors()) > 0:
		etcd.Problem = "etcd reports " + strings.Join(status.GetErrors(), ", ")
	case !service.Healthy:
		etcd.Problem = "etcd fails its health check"
	}

	list, err := c.client.EtcdMemberList(ctx, &machineapi.EtcdMemberListRequest{QueryLocal: true})
	if err != nil {
		etcd.Problem = "etcd does not list its members: " + Reason(err)
		return
	}
	for _, message := range list.GetMessages() {
		for _, member := range message.GetMembers() {
			entry := facts.Member{ID: member.GetId(), Name: member.GetHostname(), Learner: member.GetIsLearner()}
			if peers := member.GetPeerUrls(); len(peers) > 0 {
				if peer, err := url.Parse(peers[0]); err == nil {
					entry.Address = peer.Hostname()
				}
			}
			etcd.Members = append(etcd.Members, entry)
		}
	}
}

// Bootstrap starts a new etcd cluster. Talos looks only at this node's data
// before it does, so the caller must have ruled out an existing one.
func (c *Conn) Bootstrap(ctx context.Context) error {
	return c.client.Bootstrap(ctx, &machineapi.BootstrapRequest{})
}

// ForfeitLeadership makes another member the leader, if this one is.
func (c *Conn) ForfeitLeadership(ctx context.Context) error {
	_, err := c.client.EtcdForfeitLeadership(ctx, &machineapi.EtcdForfeitLeadershipRequest{})
	return err
}

// LeaveEtcd has the node remove its own member, stop etcd and delete its data.
func (c *Conn) LeaveEtcd(ctx context.Context) error {
	return c.client.EtcdLeaveCluster(ctx, &machineapi.EtcdLeaveClusterRequest{})
}

// RemoveMember removes another node's member. Talos makes no check of its own.
func (c *Conn) RemoveMember(ctx context.Context, id uint64) error {
	return c.client.EtcdRemoveMemberByID(ctx, &machineapi.EtcdRemoveMemberByIDRequest{MemberId: id})
}

// Snapshot streams the database of the node's member.
func (c *Conn) Snapshot(ctx context.Context) (io.ReadCloser, error) {
	return startDownload(ctx, &machineapi.EtcdSnapshotRequest{}, c.client.MachineClient.EtcdSnapshot)
}

package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/talward/talward/internal/base/wait"
)

const (
	// clientRetries is about how long etcd's client repeats a call that finds the cluster unavailable.
	clientRetries = 3 * time.Second
	// leavePatience stands in for Talos's five minutes. etcd calls itself unhealthy for five seconds after a member connects.
	leavePatience = 15 * time.Second
)

// remove takes a member out of the cluster through this one.
func (m *member) remove(ctx context.Context, id uint64) (err error) {
	for giveUp := time.Now().Add(clientRetries); ; {
		if err = rpctypes.ErrNoLeader; m.Server.Lead() != 0 {
			_, err = m.client.MemberRemove(ctx, id)
		}
		unavailable := errors.Is(err, rpctypes.ErrNoLeader) || errors.Is(err, rpctypes.ErrUnhealthy)
		if err == nil {
			return nil
		} else if !unavailable || time.Now().After(giveUp) || !wait.Sleep(ctx, etcdRetry) {
			return fmt.Errorf("failed to remove member %d: %w", id, err)
		}
	}
}

// leaveEtcd removes the member, stops it and deletes its data. Talos makes no
// check of its own that the others can do without it.
func (b *boot) leaveEtcd(ctx context.Context) error {
	m := under(b.lab, func() *member { return b.member })
	if m == nil {
		return errors.New("failed to leave cluster: failed to get local etcd member ID: etcd is not running")
	}
	ctx, cancel := context.WithTimeout(ctx, leavePatience)
	defer cancel()
	for {
		through := m
		if peer := under(b.lab, b.etcdPeer); peer != nil {
			through = peer
		}
		err := through.remove(ctx, m.id())
		if err == nil || errors.Is(err, rpctypes.ErrMemberNotFound) {
			break
		}
		if again := errors.Is(err, rpctypes.ErrUnhealthy) || errors.Is(err, rpctypes.ErrStopped); !again || !wait.Sleep(ctx, etcdRetry) {
			return fmt.Errorf("failed to leave cluster: %w", err)
		}
	}
	b.stopEtcd()
	return under(b.lab, func() error {
		b.setService("etcd", finished, false)
		if p := b.holder(constants.EtcdDataPath); p != nil {
			p.etcdFault = nil
		}
		return os.RemoveAll(b.etcdDir)
	})
}

package execute

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"google.golang.org/grpc/codes"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/cluster/backup"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
)

// withMember calls a healthy control plane other than the named one, the leader if it
// can. It returns what is awaited when there is none.
func (o *operation) withMember(
	ctx context.Context, seen *facts.Cluster, except string, call func(context.Context, *talos.Conn) error,
) (pending string, err error) {
	peers := slices.DeleteFunc(seen.ControlPlanes(), func(m facts.Machine) bool { return m.Name == except || !m.Etcd.Healthy() })
	if len(peers) == 0 {
		return "a healthy etcd member", nil
	}
	peer := peers[max(0, slices.IndexFunc(peers, func(m facts.Machine) bool { return m.Etcd.Leader == m.Etcd.MemberID }))]
	err = o.Observer.Visit(ctx, o.Observer.Node(peer.Name), func(ctx context.Context, m facts.Machine, conn *talos.Conn) error {
		if conn == nil || m.Etcd.MemberID != peer.Etcd.MemberID {
			pending = peer.Name + " to answer"
			return nil
		}
		return call(ctx, conn)
	})
	return pending, err
}

// snapshotPatience is how long failed snapshots are repeated.
const snapshotPatience = 30 * time.Second

func (o *operation) snapshotEtcd(ctx context.Context) error {
	err := o.awaitFor(ctx, snapshotPatience, func(ctx context.Context) (string, error) {
		// A large database takes longer than a visit allows for a call.
		ctx, cancel := context.WithTimeout(ctx, o.Timeout)
		defer cancel()
		pending, err := o.withMember(ctx, o.Observer.Cluster(ctx, nil), "", func(_ context.Context, conn *talos.Conn) error {
			stream, err := conn.Snapshot(ctx)
			if err != nil {
				return err
			}
			defer stream.Close()
			path, size, err := backup.Keep(filepath.Join(o.Dir, "snapshots"), stream)
			if err == nil {
				o.announceFinding(finding.EtcdSnapshot.Notef("a verified snapshot of etcd (%s) is in %s", humanize.Bytes(uint64(size)), path))
			}
			return err
		})
		if err != nil {
			pending = "a whole snapshot (" + talos.Reason(err) + ")"
		}
		return pending, nil
	})
	if !wait.TimedOut(err) {
		return err
	}
	return o.refuseUnlessAccepted(finding.EtcdSnapshot.Errorf("this takes a snapshot of etcd first, and talward %v", err).
		Fixf("check that %s has room, and etcd's health with talward doctor", o.Dir))
}

func (o *operation) refuseUnlessAccepted(f finding.Finding) error {
	if findings := o.node.Accepted.Apply(finding.List{f}); !findings.HasErrors() {
		o.announceFinding(findings[0])
		return nil
	}
	return finding.Refuse(f)
}

// leaveEtcd ends only once another member lists none of the node's. The wipe that
// follows can then never take a copy of the data that etcd still counts on.
func (o *operation) leaveEtcd(ctx context.Context) error {
	var shut finding.List
	asked := false
	err := o.await(ctx, func(ctx context.Context) (string, error) {
		shut = nil
		seen := o.Observer.Cluster(ctx, nil)
		m := seen.Machine(o.node.Name)
		if pending, over, err := o.beforeLeaving(m); pending != "" || over || err != nil {
			return pending, err
		}
		own := gate.MembersOf(seen, o.node.Name)
		vouched := slices.ContainsFunc(seen.ControlPlanes(), func(peer facts.Machine) bool {
			return peer.Name != m.Name && len(peer.Etcd.Members) > 0
		})
		if vouched && len(own) == 0 {
			return "", nil
		}
		if shut = o.node.Accepted.Apply(gate.Departure(seen, o.node.Name)).Errors(); len(shut) > 0 {
			return awaitedGate(shut[0]), nil
		}
		if len(own) == 0 {
			return "another member to list etcd's members", nil
		}

		if err := o.commit(ctx); err != nil {
			return "", err
		}
		first := !asked
		if asked = true; first {
			o.announce("leaving etcd")
		}
		pending, err := o.dropMember(ctx, seen, own[0], first && m.Etcd.Healthy() && m.Etcd.MemberID == own[0].ID)
		switch {
		case finding.IsRefusal(err):
			return "", err
		case err != nil && talos.Code(err) != codes.NotFound:
			return "etcd to let the member go (" + talos.Reason(err) + ")", nil
		case pending != "":
			return pending, nil
		}
		return "etcd to drop member " + gate.MemberID(own[0]), nil
	})
	if wait.TimedOut(err) && len(shut) > 0 {
		return finding.Refuse(shut...)
	}
	return err
}

// beforeLeaving makes sure that the member to remove is the one that the plan meant.
// over says that the node is past this step, and that its member is a new one.
func (o *operation) beforeLeaving(m facts.Machine) (pending string, over bool, err error) {
	if o.node.Seen.Access != facts.Configured {
		return "", false, o.stillGone(m)
	}
	if pending := gate.Answering(m); pending != "" {
		return pending, false, nil
	}
	if wrong := gate.SameMachine(o.node.Seen, m); len(wrong) > 0 {
		return "", false, finding.Refuse(wrong...)
	}
	left, known := gate.Unwiped(m, o.entry.Wipe)
	if !known {
		return "Talos to find its partitions", false, nil
	}
	holder := "EPHEMERAL"
	if o.entry.Wipe["ETCD"] != "" {
		holder = "ETCD"
	}
	// A node that has lost the partition has none to wipe, and is a member all the same.
	return "", o.entry.Wipe[holder] != "" && !slices.Contains(left, holder), nil
}

// dropMember lets a healthy member leave by itself, which also stops it cleanly.
func (o *operation) dropMember(ctx context.Context, seen *facts.Cluster, member facts.Member, byItself bool) (pending string, err error) {
	if byItself {
		return o.look(ctx, func(ctx context.Context, _ facts.Machine, conn *talos.Conn) (string, error) {
			return "", conn.LeaveEtcd(ctx)
		})
	}
	return o.withMember(ctx, seen, o.node.Name, func(ctx context.Context, conn *talos.Conn) error { return conn.RemoveMember(ctx, member.ID) })
}

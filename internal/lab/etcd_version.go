package lab

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/base/yamlfile"
)

// Every member is the one real etcd that the lab is built with. It plays the version that
// Talos would have started, and refuses what that would.

// etcdData is what a member's data says of versions.
type etcdData struct {
	// storage is the cluster's version, and the data's format.
	storage version.EtcdMinor
	// downgrading keeps that from following the members, until they have all gone back.
	downgrading bool
}

func (b *boot) etcdData() *etcdData { return &b.holder(constants.EtcdDataPath).etcdData }

// etcdToStart returns the config's etcd, or else the release's.
func (b *boot) etcdToStart() version.Etcd {
	image, _, _ := strings.Cut(yamlfile.Text(b.effective.get("", "cluster.etcd.image")), "@")
	if pinned := version.ParseEtcd(image[strings.LastIndex(image, ":")+1:]); pinned.Minor != 0 {
		return pinned
	}
	return b.release.etcd
}

// etcdRefusal is why an etcd exits at its start. It is counted in the ledger.
func (b *boot) etcdRefusal(etcd version.Etcd, fresh bool) (err error) {
	data := b.etcdData()
	if fresh {
		*data = etcdData{}
		if peer := b.etcdPeer(); peer != nil {
			*data = *peer.data
		}
	}
	flags := b.effective.get("", "cluster.etcd.extraArgs")
	experimental := !b.release.etcdFeatureGates
	for flag := range yamlfile.Entries(flags) {
		experimental = experimental || strings.HasPrefix(flag.Value, "experimental-")
	}
	switch {
	case b.release.etcdFeatureGates && etcd.Minor < 6:
		err = errors.New("flag provided but not defined: -feature-gates")
	case experimental && etcd.Minor >= 7:
		err = errors.New("flag provided but not defined: -experimental-*")
	case b.release.etcdFeatureGates && yamlfile.Get(flags, "cipher-suites") != nil:
		err = errors.New("cipher suites cannot be configured when only TLS1.3 is enabled")
	case etcd.Minor < data.storage && fresh:
		err = errors.New("incompatible with current running cluster")
	case etcd.Minor < data.storage:
		err = fmt.Errorf("version %q is not supported", data.storage.String()+".0")
	default:
		return nil
	}
	b.record.EtcdRefusals++
	return err
}

// fellows returns the running members of a member's cluster, and whether those are all.
func (l *Lab) fellows(of *member) (running []*member, all bool) {
	for _, m := range l.machines {
		if b := m.boot; b != nil && b.member != nil && of.Server.Cluster().Member(b.member.Server.MemberID()) != nil {
			running = append(running, b.member)
		}
	}
	return running, len(running) > 0 && len(running) == len(of.Server.Cluster().Members())
}

// followVersions is etcd's monitor: once every member is seen, the cluster has the oldest one's version.
func (l *Lab) followVersions(of *member) {
	running, all := l.fellows(of)
	if !all {
		return
	}
	var minors []version.EtcdMinor
	for _, m := range running {
		minors = append(minors, m.version.Minor)
	}
	next := etcdData{storage: max(of.data.storage, slices.Min(minors))}
	if of.data.downgrading && slices.Max(minors) > of.data.storage {
		next = *of.data
	}
	for _, m := range running {
		*m.data = next
	}
}

// playedStatus gives the versions that a member plays in place of the real ones.
type playedStatus struct {
	clientv3.Maintenance
	lab    *Lab
	member *member
}

func (p playedStatus) Status(ctx context.Context, endpoint string) (*clientv3.StatusResponse, error) {
	reply, err := p.Maintenance.Status(ctx, endpoint)
	if err != nil {
		return nil, err
	}
	p.lab.locked(func() {
		p.lab.followVersions(p.member)
		// etcd 3.5 has no such field.
		if reply.Version, reply.StorageVersion = p.member.version.String(), ""; p.member.version.Minor > 5 && p.member.data.storage != 0 {
			reply.StorageVersion = p.member.data.storage.String() + ".0"
		}
	})
	return reply, nil
}

func (s *machineService) EtcdDowngradeEnable(
	ctx context.Context, request *machineapi.EtcdDowngradeEnableRequest,
) (*machineapi.EtcdDowngradeEnableResponse, error) {
	m, err := s.etcd(ctx, "etcd downgrade enable", true)
	if err != nil {
		return nil, err
	}
	s.lab.mu.Lock()
	defer s.lab.mu.Unlock()
	was := *m.data
	if was.downgrading {
		return nil, fmt.Errorf("failed to query etcd status: %w", rpctypes.ErrDowngradeInProcess)
	} else if request.GetVersion() != (was.storage - 1).String() {
		return nil, fmt.Errorf("failed to query etcd status: %w", rpctypes.ErrInvalidDowngradeTargetVersion)
	}
	running, _ := s.lab.fellows(m)
	for _, fellow := range running {
		*fellow.data = etcdData{storage: was.storage - 1, downgrading: true}
	}
	return &machineapi.EtcdDowngradeEnableResponse{Messages: []*machineapi.EtcdDowngradeEnable{{
		ClusterDowngrade: &machineapi.EtcdClusterDowngrade{ClusterVersion: was.storage.String()},
	}}}, nil
}

// etcdOf returns the etcd that a release of Talos comes with.
func etcdOf(talos version.Version) version.Etcd {
	switch {
	case talos.Minor >= 14:
		return version.Etcd{Minor: 7, Patch: 1}
	case talos.Minor == 13 && talos.Patch >= 9:
		return version.Etcd{Minor: 6, Patch: 12}
	case talos.Minor == 13 && talos.Patch >= 1, talos.Minor == 12 && talos.Patch >= 8:
		return version.Etcd{Minor: 6, Patch: 11}
	case talos.Minor == 13, talos.Patch == 7:
		return version.Etcd{Minor: 6, Patch: 9}
	}
	return version.Etcd{Minor: 6, Patch: 8}
}

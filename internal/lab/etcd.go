package lab

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	etcdresource "github.com/siderolabs/talos/pkg/machinery/resources/etcd"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/base/wait"
)

const (
	etcdRetry   = 200 * time.Millisecond
	etcdTimeout = 5 * time.Second
)

// member is a running etcd.
type member struct {
	*embed.Etcd
	client *clientv3.Client
	// address is the host and port for clients. Like the one for peers it is private,
	// and doors lead there from the node's addresses.
	address                string
	peerDoors, clientDoors doors
	// open ends when the doors close, and certified are the addresses in the certificate.
	open      context.Context
	certified []netip.Addr
	// alive ends when the member starts to stop.
	alive context.Context
	// version is the one that it plays. The lab's lock guards data.
	version version.Etcd
	data    *etcdData
}

func (m *member) id() uint64 { return uint64(m.Server.MemberID()) }

// runEtcd is Talos's etcd service.
func (b *boot) runEtcd() {
	ctx, stop := context.WithCancel(b.ctx)
	done := make(chan struct{})
	defer close(done)
	defer stop()
	if !under(b.lab, func() bool {
		b.endEtcd = func() { stop(); <-done }
		return b.up()
	}) {
		return
	}
	err := b.serveEtcd(ctx)
	// To its peers, a member that is cut off is as good as stopped.
	for errors.Is(err, errCutOff) && wait.Sleep(ctx, etcdRetry) {
		b.lab.locked(func() { b.setService("etcd", running, false) })
		err = b.serveEtcd(ctx)
	}
	b.lab.locked(func() {
		if err == nil || ctx.Err() != nil {
			b.setService("etcd", finished, false)
			return
		}
		b.say("etcd failed", "error", err)
		b.logEtcdExit(err)
		b.crashService("etcd")
	})
}

// These stay with the data until it is wiped.
var (
	errEtcdRemoved = errors.New("the member has been permanently removed from the cluster")
	errEtcdCorrupt = errors.New("walpb: crc mismatch")
)

func (b *boot) etcdFault() error { return b.holder(constants.EtcdDataPath).etcdFault }

func (b *boot) stopEtcd() {
	if end := under(b.lab, func() func() { return b.endEtcd }); end != nil {
		end()
	}
}

func (b *boot) serveEtcd(ctx context.Context) error {
	// The member of the last boot may still be letting go of its ports.
	b.etcdSlot.Lock()
	released := false
	defer func() {
		if !released {
			b.etcdSlot.Unlock()
		}
	}()
	if err := under(b.lab, b.etcdFault); err != nil {
		return err
	}
	config, err := b.etcdConfig()
	if err != nil {
		return err
	}
	fresh := !b.hasEtcdData()
	if fresh {
		if err := b.findCluster(ctx, config); err != nil {
			return err
		}
	}
	plays := under(b.lab, b.etcdToStart)
	if err := under(b.lab, func() error { return b.etcdRefusal(plays, fresh) }); err != nil {
		return err
	}
	open, closeDoors := context.WithCancel(context.Background())
	defer closeDoors()
	server, err := embed.StartEtcd(config)
	if err != nil {
		return err
	}
	m := &member{
		Etcd: server, client: v3client.New(server.Server), address: server.Clients[0].Addr().String(),
		peerDoors: doors{}, clientDoors: doors{}, open: open,
	}
	var leave context.CancelFunc
	m.alive, leave = context.WithCancel(ctx)
	m.client.Maintenance = playedStatus{m.client.Maintenance, b.lab, m}
	b.lab.locked(func() {
		b.member, m.version, m.data = m, plays, b.etcdData()
		b.logEtcd("info", "embed/etcd.go:292", "now serving peer/client/metrics", nil)
		b.setService("etcd", running, false)
		b.lab.countQuorum()
	})

	err = b.watchEtcd(m)

	leave()
	b.lab.locked(func() {
		b.lab.countQuorum()
		if errors.Is(err, errEtcdRemoved) || server.Server.IsIDRemoved(m.id()) {
			b.holder(constants.EtcdDataPath).etcdFault = errEtcdRemoved
		}
		b.member = nil
		b.setService("etcd", running, false)
		b.publishMemberID()
		b.lab.countQuorum()
	})
	_ = m.client.Close()
	select {
	case <-server.Server.ReadyNotify():
	default:
		// Closing a member that has never had a quorum would wait for one.
		server.Server.HardStop()
	}
	if b.lab.ctx.Err() != nil && server.Server.Lead() == m.id() {
		// A leader that closes with the rest spends seconds handing over to them.
		wait.Sleep(context.Background(), 2*etcdRetry)
	}
	if b.power.Err() == nil || b.lab.ctx.Err() != nil {
		server.Close()
		return err
	}
	// Without power there is no handing over, though closing waits for one.
	server.Server.HardStop()
	released = true
	b.lab.running.Go(func() {
		defer b.etcdSlot.Unlock()
		server.Close()
	})
	return err
}

// watchEtcd promotes a learner and checks health until the member stops.
func (b *boot) watchEtcd(m *member) error {
	for ; m.alive.Err() == nil; wait.Sleep(m.alive, etcdRetry) {
		if err := under(b.lab, b.etcdFault); err != nil {
			return err
		}
		// The only member has nobody to be cut off from.
		if !under(b.lab, b.inCluster) && len(m.Server.Cluster().Members()) > 1 {
			return errCutOff
		}
		if err := b.followAddresses(m); err != nil {
			return err
		}
		select {
		case <-m.Server.StoppingNotify():
			return errEtcdRemoved
		case <-m.Server.ReadyNotify():
		default:
			continue
		}
		own := m.Server.Cluster().Member(m.Server.MemberID())
		if own == nil {
			// It stops by itself, once it has told the others of the removal.
			b.lab.locked(func() { b.setService("etcd", running, false) })
			continue
		}
		ctx, cancel := context.WithTimeout(m.alive, etcdTimeout)
		learner, alarmed := own.IsLearner, len(m.Server.Alarms()) > 0
		if peer := under(b.lab, b.etcdPeer); learner && peer != nil {
			_, _ = peer.client.MemberPromote(ctx, m.id())
		}
		_, err := m.client.Get(ctx, "health")
		if err == nil && !learner {
			b.updatePeerURLs(ctx, m)
		}
		cancel()
		b.lab.locked(func() {
			if m.alive.Err() == nil {
				b.setService("etcd", running, err == nil && !learner)
				b.publishMemberID()
			}
			b.etcdAlarmed = alarmed
			b.lab.followVersions(m)
			b.lab.countQuorum()
		})
	}
	return nil
}

// publishMemberID shows the id only while the member is healthy, as Talos does.
func (b *boot) publishMemberID() {
	var shown []resource.Resource
	if b.member != nil && b.services["etcd"].healthy {
		local := etcdresource.NewMember(etcdresource.NamespaceName, etcdresource.LocalMemberID)
		local.TypedSpec().MemberID = etcdresource.FormatMemberID(b.member.id())
		shown = append(shown, local)
	}
	b.publishOnly(&etcdresource.Member{}, "", shown)
}

// etcdPeer returns another control plane's member that can take a change.
func (b *boot) etcdPeer() *member {
	for _, m := range b.lab.machines {
		if peer := m.boot; peer != nil && peer != b && peer.member != nil && b.inCluster() && peer.inCluster() && peer.services["etcd"].healthy &&
			bytes.Equal(peer.effective.etcdCA.Certificate, b.effective.etcdCA.Certificate) {
			return peer.member
		}
	}
	return nil
}

// findCluster waits, with an empty data folder, for a bootstrap or for peers to join.
func (b *boot) findCluster(ctx context.Context, config *embed.Config) error {
	for startsAlone := under(b.lab, func() bool { return b.active.startsEtcd }); !startsAlone; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-b.bootstrap:
			startsAlone = true
			b.lab.locked(func() { b.setService("etcd", preparing, false) })
		case <-time.After(etcdRetry):
			// Only a bootstrap starts a service anew that has given up.
			if under(b.lab, func() bool { return b.services["etcd"].state == failed }) {
				continue
			}
			if peer := under(b.lab, b.etcdPeer); peer != nil && b.advertise(config) == nil && joinEtcd(peer, config) == nil {
				return nil
			}
		}
	}
	// Talos pulls the image first, and the data folder stays empty meanwhile.
	if !wait.Sleep(ctx, b.timings().Controllers) {
		return ctx.Err()
	}
	config.InitialClusterToken = b.id
	if err := b.advertise(config); err != nil {
		return err
	}
	return b.recoverEtcd(config)
}

// joinEtcd removes any member that has this node's hostname, and adds the node as a learner.
func joinEtcd(peer *member, config *embed.Config) error {
	ctx, cancel := context.WithTimeout(peer.alive, etcdTimeout)
	defer cancel()
	list, err := peer.client.MemberList(ctx)
	if err != nil {
		return err
	}
	for _, old := range list.Members {
		if old.GetName() == config.Name {
			if _, err := peer.client.MemberRemove(ctx, old.GetID()); err != nil {
				return err
			}
		}
	}
	added, err := peer.client.MemberAddAsLearner(ctx, []string{config.AdvertisePeerUrls[0].String()})
	if err != nil {
		return err
	}
	var members []string
	for _, m := range added.Members {
		name := m.GetName()
		if m.GetID() == added.Member.GetID() {
			name = config.Name
		}
		for _, peerURL := range m.GetPeerURLs() {
			members = append(members, name+"="+peerURL)
		}
	}
	config.InitialCluster, config.ClusterState = strings.Join(members, ","), embed.ClusterStateFlagExisting
	return nil
}

func (b *boot) etcdConfig() (*embed.Config, error) {
	config := embed.NewConfig()
	config.Name = under(b.lab, b.hostname)
	if err := b.advertise(config); err != nil {
		return nil, err
	}
	folder := b.dir()
	files := transport.TLSInfo{
		CertFile: b.etcdPairFile(), KeyFile: b.etcdPairFile(), TrustedCAFile: filepath.Join(folder, "etcd-ca.crt"), ClientCertAuth: true,
	}
	ca := under(b.lab, func() []byte { return b.effective.etcdCA.Certificate })
	if err := errors.Join(os.MkdirAll(folder, 0o700), os.WriteFile(files.TrustedCAFile, ca, 0o600), b.certifyEtcd(nil)); err != nil {
		return nil, err
	}
	config.Dir, config.PeerTLSInfo, config.ClientTLSInfo = b.etcdDir, files, files
	config.ListenPeerUrls, config.ListenClientUrls = urlsAt(0, b.lab.endpoint.Addr()), urlsAt(0, b.lab.endpoint.Addr())
	config.UnsafeNoFsync, config.EnableGRPCGateway = true, false
	config.WatchProgressNotifyInterval = 5 * time.Second

	format := zap.NewProductionEncoderConfig()
	format.EncodeTime = zapcore.RFC3339NanoTimeEncoder
	output := zapcore.AddSync(io.MultiWriter(&b.etcdLog, appendFile(filepath.Join(folder, "etcd.log"))))
	log := zapcore.NewCore(zapcore.NewJSONEncoder(format), output, zap.WarnLevel)
	// One member's fatal error must not end the whole lab, nor the panic of one that is asked for its status after its removal.
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(
		zap.New(log, zap.WithFatalHook(zapcore.WriteThenGoexit), zap.WithPanicHook(zapcore.WriteThenGoexit)),
	)
	return config, nil
}

// appendFile is a log that holds no file open.
type appendFile string

func (path appendFile) Write(data []byte) (int, error) {
	file, err := os.OpenFile(string(path), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return len(data), nil // The folder goes when the lab ends.
	}
	defer file.Close()
	return file.Write(data)
}

package lab

import (
	"context"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/talward/talward/internal/lab/pki"
)

func urlsAt(port uint16, addresses ...netip.Addr) (urls types.URLs) {
	for _, address := range addresses {
		urls = append(urls, url.URL{Scheme: "https", Host: netip.AddrPortFrom(address, port).String()})
	}
	return urls
}

// advertised returns the addresses that Talos gives etcd's peers, whether or not they work.
func (b *boot) advertised() []netip.Addr {
	if !b.inCluster() {
		return nil
	}
	return b.stack.choose(b.effective.network.etcdSubnets)
}

// advertise gives a member that is about to start its address.
func (b *boot) advertise(config *embed.Config) error {
	addresses := under(b.lab, b.advertised)
	if len(addresses) == 0 {
		return errCutOff
	}
	config.AdvertisePeerUrls = urlsAt(constants.EtcdPeerPort, addresses[0])
	config.AdvertiseClientUrls = urlsAt(constants.EtcdClientPort, addresses[0])
	config.InitialCluster = config.InitialClusterFromName(config.Name)
	return nil
}

func (m *machine) etcdPairFile() string { return filepath.Join(m.dir(), "etcd.pem") }

// certifyEtcd issues the member's certificate, which etcd reads for each connection.
func (b *boot) certifyEtcd(addresses []netip.Addr) error {
	// Peers check the certificate against the address that a connection comes from.
	subject := pki.Subject{Name: under(b.lab, b.hostname), Hosts: []string{"127.0.0.1", b.lab.endpoint.Addr().String()}}
	for _, address := range addresses {
		subject.Hosts = append(subject.Hosts, address.String())
	}
	own, err := under(b.lab, func() pki.Pair { return b.effective.etcdCA }).Issue(subject)
	if err != nil {
		return err
	}
	return own.Save(b.etcdPairFile())
}

// followAddresses moves a member without a restart, as one that listens on every address moves.
func (b *boot) followAddresses(m *member) error {
	addresses := under(b.lab, b.clusterAddresses)
	if !slices.Equal(addresses, m.certified) {
		if err := b.certifyEtcd(addresses); err != nil {
			return err
		}
		m.certified = addresses
	}
	m.peerDoors.open(m.open, b, addresses, constants.EtcdPeerPort, func() (string, context.Context) {
		return m.Peers[0].Addr().String(), m.open
	})
	m.clientDoors.open(m.open, b, addresses, constants.EtcdClientPort, func() (string, context.Context) { return m.address, m.open })
	return nil
}

// updatePeerURLs is what Talos does once the member is healthy. Its client URLs stay
// as they are until it restarts.
func (b *boot) updatePeerURLs(ctx context.Context, m *member) {
	wanted := urlsAt(constants.EtcdPeerPort, under(b.lab, b.advertised)...).StringSlice()
	slices.Sort(wanted)
	if own := m.Server.Cluster().Member(m.Server.MemberID()); own == nil || len(wanted) == 0 || slices.Equal(own.PeerURLs, wanted) {
		return
	}
	if _, err := m.client.MemberUpdate(ctx, m.id(), wanted); err != nil {
		b.say("controller failed: etcd.AdvertisedPeerController", "error", err)
	}
}

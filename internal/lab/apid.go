package lab

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/lab/pki"
)

const apidPort = constants.ApidPort

// listener is the Talos API on one address.
type listener struct {
	server *grpc.Server
	// ca is the certificate of the CA that it serves under, or nil in maintenance mode.
	ca []byte
	// certified says that its certificate has its address.
	certified bool
	// alive ends when the listener stops.
	alive context.Context
	stop  context.CancelFunc
}

// issuer returns the CA that signs this node's API certificate. A worker gets
// one from a control plane's trustd, once in every boot, and is unreachable until then.
func (b *boot) issuer() *pki.Pair {
	own := b.effective
	if own.controlPlane {
		return &own.talosCA
	}
	if b.trusted == nil || !bytes.Equal(b.trusted.Certificate, own.talosCA.Certificate) {
		b.trusted = b.askTrustd()
	}
	return b.trusted
}

// askTrustd returns the CA of a control plane that would sign for this node now, or nil.
func (b *boot) askTrustd() *pki.Pair {
	own := b.effective
	for _, m := range b.lab.machines {
		if peer := m.boot; b.inCluster() && peer.up() && peer.inCluster() && peer.services["trustd"] != nil &&
			peer.effective.machineToken == own.machineToken && bytes.Equal(peer.effective.talosCA.Certificate, own.talosCA.Certificate) {
			return &peer.effective.talosCA
		}
	}
	return nil
}

// syncListeners makes the API answer where, and as, the machine's state says.
func (b *boot) syncListeners() {
	var wanted []netip.Addr
	var issuer *pki.Pair
	if b.apiEnabled && b.ctx.Err() == nil && !b.effective.blocksAPI() {
		if wanted = b.stack.answering(); b.effective.complete() {
			if issuer = b.issuer(); issuer == nil {
				wanted = nil
			}
		}
	}
	// A worker keeps its old certificate at a new address until trustd gives it another.
	if issuer != nil && (b.effective.controlPlane || b.askTrustd() != nil) {
		b.certified = b.stack.current()
	}
	var ca []byte
	if issuer != nil {
		ca = issuer.Certificate
	}
	for address, l := range b.listeners {
		if !slices.Contains(wanted, address) || !bytes.Equal(l.ca, ca) || l.certified != slices.Contains(b.certified, address) {
			l.stop()
			delete(b.listeners, address)
		}
	}
	for _, address := range wanted {
		if b.listeners[address] != nil {
			continue
		}
		// The port may still be closing, or another machine may have the address.
		if l, err := b.serveAPI(address, issuer); err == nil {
			l.ca, l.certified, b.listeners[address] = ca, slices.Contains(b.certified, address), l
		}
	}
}

// lastWords is how long a listener that is closing may finish its calls.
const lastWords = 200 * time.Millisecond

// hiddenSilence is how long a hidden machine leaves a caller waiting, as a firewall would.
const hiddenSilence = time.Minute

func (b *boot) serveAPI(address netip.Addr, issuer *pki.Pair) (*listener, error) {
	config, err := b.serverTLS(address, issuer)
	if err != nil {
		return nil, err
	}
	socket, err := listen(netip.AddrPortFrom(address, apidPort).String())
	if err != nil {
		return nil, err
	}
	l := &listener{}
	l.alive, l.stop = context.WithCancel(b.ctx)
	config.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		if !b.hidden.Load() {
			return config, nil
		}
		wait.Sleep(l.alive, hiddenSilence)
		return nil, errors.New("the machine is hidden")
	}
	front := &apid{boot: b, maintenance: issuer == nil}
	l.server = grpc.NewServer(grpc.Creds(credentials.NewTLS(config)), grpc.UnknownServiceHandler(front.handle),
		grpc.MaxRecvMsgSize(constants.GRPCMaxMessageSize))
	b.tasks.Go(func() { _ = l.server.Serve(socket) })
	b.tasks.Go(func() {
		<-l.alive.Done()
		if b.power.Err() != nil {
			l.server.Stop()
			return
		}
		defer time.AfterFunc(lastWords, l.server.Stop).Stop()
		l.server.GracefulStop()
	})
	return l, nil
}

func (b *boot) serverTLS(address netip.Addr, issuer *pki.Pair) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS13}
	hosts := []string{b.hostname()}
	if issuer == nil {
		throwaway, err := pki.Throwaway()
		if err != nil {
			return nil, err
		}
		issuer, hosts = &throwaway, append(hosts, address.String())
	} else {
		for _, own := range b.certified {
			hosts = append(hosts, own.String())
		}
		for _, name := range yamlfile.Items(b.effective.get("", "machine.certSANs")) {
			hosts = append(hosts, name.Value)
		}
		config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, issuer.Pool()
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if !slices.Equal(state.PeerCertificates[0].ExtKeyUsage, []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}) {
				return errors.New("the certificate must have exactly the client auth extended key usage")
			}
			return nil
		}
	}
	own, err := issuer.Issue(pki.Subject{Name: b.hostname(), Hosts: hosts})
	if err == nil {
		config.Certificates, err = own.TLS()
	}
	return config, err
}

// Package management gives tests a management cluster: a real kube-apiserver that
// holds Cluster API's CRDs. No controller or webhook runs there, so nothing is
// defaulted or converted, and a test plays whichever of them it needs.
package management

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/talward/talward/internal/lab/controlplane"
	"github.com/talward/talward/internal/lab/pki"
	"github.com/talward/talward/internal/lab/testenv"
)

// Context is the only context of the kubeconfig, and its current one.
const Context = "admin@" + name

const name = "management"

// Cluster is a management cluster that ends with its test.
type Cluster struct {
	// Config is an administrator's. Client uses it, and Kubeconfig is the path of a file that holds it.
	Config     *rest.Config
	Client     dynamic.Interface
	Kubeconfig string
}

// Start returns once every CRD is served. It skips the test without kube-apiserver or the reference files.
func Start(t testing.TB) *Cluster {
	t.Helper()
	folder := testenv.Shared(t, "reference/crds")
	ca, err := pki.Throwaway()
	if err != nil {
		t.Fatal(err)
	}
	c := Bare(t, ca)
	if err := c.install(t.Context(), folder); err != nil {
		t.Fatalf("installing Cluster API's CRDs: %v", err)
	}
	return c
}

// Bare starts an API server with the given CA and no CRDs.
func Bare(t testing.TB, ca pki.Pair) *Cluster {
	t.Helper()
	testenv.Require(t, "kube-apiserver")
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("starting the management cluster: %v", err)
		}
	}
	dir, host := t.TempDir(), testenv.Subnet(t)+"1"
	key, err := signingKey()
	must(err)
	etcd, err := startEtcd(dir, host, ca)
	must(err)
	t.Cleanup(etcd.Close)

	address := net.JoinHostPort(host, "6443")
	config := controlplane.Config{
		Dir: dir, Address: address, Etcd: etcd.Clients[0].Addr().String(), Endpoint: "https://" + address, Hosts: []string{host},
		CA: ca, EtcdCA: ca, ServiceAccountKey: key, Bare: true,
	}
	ready, ended := make(chan struct{}), make(chan error, 1)
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { ended <- controlplane.Run(ctx, config, func() { close(ready) }) })
	t.Cleanup(func() {
		stop()
		running.Wait()
	})
	select {
	case <-ready:
	case err := <-ended:
		log, _ := os.ReadFile(filepath.Join(dir, "kube-apiserver.log"))
		t.Fatalf("starting the management cluster: %v\n%s", err, log)
	}

	c := &Cluster{Kubeconfig: filepath.Join(dir, "management.kubeconfig")}
	c.Config, err = controlplane.Admin(address, ca)
	must(err)
	c.Client, err = dynamic.NewForConfig(c.Config)
	must(err)
	kubeconfig, err := controlplane.Kubeconfig(name, c.Config)
	must(errors.Join(err, os.WriteFile(c.Kubeconfig, kubeconfig, 0o600)))
	return c
}

func signingKey() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalECPrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}), err
}

func startEtcd(dir, host string, ca pki.Pair) (*embed.Etcd, error) {
	pair, trusted := filepath.Join(dir, "etcd-server.pem"), filepath.Join(dir, "etcd-trusted.crt")
	server, err := ca.Issue(pki.Subject{Name: "etcd", Hosts: []string{host}})
	if err = errors.Join(err, server.Save(pair), os.WriteFile(trusted, ca.Certificate, 0o600)); err != nil {
		return nil, err
	}
	at := func(port string) []url.URL { return []url.URL{{Scheme: "https", Host: net.JoinHostPort(host, port)}} }
	files := transport.TLSInfo{CertFile: pair, KeyFile: pair, TrustedCAFile: trusted, ClientCertAuth: true}
	config := embed.NewConfig()
	config.Dir, config.PeerTLSInfo, config.ClientTLSInfo = filepath.Join(dir, "etcd"), files, files
	config.ListenClientUrls, config.AdvertiseClientUrls = at("2379"), at("2379")
	config.ListenPeerUrls, config.AdvertisePeerUrls = at("2380"), at("2380")
	config.InitialCluster = config.InitialClusterFromName(config.Name)
	config.UnsafeNoFsync, config.EnableGRPCGateway = true, false
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	etcd, err := embed.StartEtcd(config)
	if err != nil {
		return nil, err
	}
	select {
	case <-etcd.Server.ReadyNotify():
		return etcd, nil
	case <-time.After(time.Minute):
		etcd.Close()
		return nil, errors.New("etcd is not ready after a minute")
	}
}

// Package lab stands in for the machines of a Talos cluster, and only for the
// machines. Behind each node's loopback address is the Talos API over real gRPC
// and TLS; each control plane runs a real etcd member; and Kubernetes is the real
// kube-apiserver, controller manager and scheduler.
//
// The lab does what Talos does, not what talward needs: it lets a careless client
// wipe the wrong disk, break quorum or bootstrap twice, and writes that in its
// ledger. It knows only the nodes' names, addresses and boot media from the cluster file, and
// learns the rest from the configs that it is sent. For the same reason it shares
// no code with talward's handling of configs. Product code never imports it.
package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/lab/controlplane"
	"github.com/talward/talward/internal/lab/factory"
	"github.com/talward/talward/internal/lab/pki"
	"github.com/talward/talward/internal/lab/rook"
	"github.com/talward/talward/internal/model/spec"
)

// Options describe a lab.
type Options struct {
	Cluster *spec.Cluster
	// Dir holds etcd's data, keys and logs.
	Dir string
	// Machines describes hardware and timings other than the default.
	Machines Machines
	// Log receives what the machines would print on their consoles.
	Log io.Writer
	// Factory is the address and port of the stand-in for the Image Factory. Empty takes a free port.
	Factory string
	// Hetzner is the same for the stand-in for Hetzner Cloud, which only a cluster with a hetzner pool gets.
	Hetzner string
}

// Lab is a running set of machines.
type Lab struct {
	dir      string
	endpoint netip.AddrPort
	site     *site
	log      *slog.Logger
	// project is nil without a hetzner pool.
	project *project
	// large says that the cluster file has many nodes.
	large bool

	factory    *factory.Factory
	factoryURL string

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	dirLock *flock.Flock
	// apiServer is where the real API server listens, behind every other address.
	apiServer string

	// mu guards everything below, and all state of the machines and their boots.
	// It is never held across a call that can block.
	mu sync.Mutex
	// machines is replaced, never edited, as servers come and go.
	machines   []*machine
	clusters   []*etcdCluster
	quorumLost int
	// apiReady says that the API server is up.
	apiReady     bool
	cniInstalled bool
	// kubernetesStopped keeps every API server down.
	kubernetesStopped bool
	// apiHosts holds every address that an API server has had.
	apiHosts []netip.Addr
	// endpointSpan ends when nothing is left behind the endpoint.
	endpointSpan *span
	// elections has one for each virtual IP that a control plane has been given.
	elections map[netip.Addr]*election
	intercept Interceptor
	// apiFront is where connections from outside the machines go: apiServer, or a tap
	// that serves under kubeCA.
	apiFront   string
	kubeCA     pki.Pair
	kubernetes KubernetesLedger
	// skewed says, by node and component, which break the skew rules.
	skewed map[[2]string]bool
	// pinned holds the images that have been looked up, by their digests.
	pinned map[string]image
	// released are the versions that exist here and not yet in the world.
	released []version.Version
	roster   *roster
	// rook is nil until install-rook.
	rook *rook.Operator
}

func (l *Lab) locked(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
}

// under returns a value that is read under the lab's lock.
func under[T any](l *Lab, read func() T) T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return read()
}

// Start powers on one blank machine for each node, and returns once all answer.
func Start(ctx context.Context, options Options) (_ *Lab, err error) {
	l := &Lab{log: slog.New(slog.DiscardHandler), factory: factory.New(), pinned: map[string]image{}, elections: map[netip.Addr]*election{}}
	if options.Log != nil {
		l.log = slog.New(slog.NewTextHandler(options.Log, nil))
	}
	if err := l.build(options); err != nil {
		return nil, err
	}
	if err := l.claimDir(options.Dir); err != nil {
		return nil, err
	}
	l.ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	defer func() {
		if err != nil {
			l.Close()
		}
	}()
	if err := l.startFactory(options.Factory); err != nil {
		return nil, err
	}
	if err := l.startKubernetes(); err != nil {
		return nil, err
	}
	for _, m := range l.machines {
		m.powerOn()
	}
	for _, m := range l.machines {
		if err := m.settle(ctx); err != nil {
			return nil, err
		}
	}
	if err := l.startHetzner(options.Cluster, options.Hetzner); err != nil {
		return nil, err
	}
	return l, nil
}

// machine returns the first machine that matches, or nil.
func (l *Lab) machine(match func(*machine) bool) *machine {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.IndexFunc(l.machines, match); i >= 0 {
		return l.machines[i]
	}
	return nil
}

func (l *Lab) build(options Options) error {
	for _, name := range controlplane.Programs {
		if _, err := controlplane.Find(name); err != nil {
			return err
		}
	}
	endpoint, err := url.Parse(options.Cluster.Endpoint.Value)
	if err == nil {
		l.endpoint, err = netip.ParseAddrPort(endpoint.Host)
	}
	if err != nil || !l.endpoint.Addr().IsLoopback() {
		return fmt.Errorf("%s: the lab needs an endpoint with a loopback address and a port, such as https://127.77.0.10:6443",
			options.Cluster.Endpoint.Source)
	}
	for name := range options.Machines.Machines {
		if !slices.ContainsFunc(options.Cluster.Nodes, func(n *spec.Node) bool { return n.Name == name }) {
			return fmt.Errorf("the machines file describes %s, which is not a node of %s", name, options.Cluster.Path)
		}
	}
	if l.site, err = newSite(options.Machines.Networks); err != nil {
		return fmt.Errorf("the machines file: %w", err)
	}
	for _, text := range options.Machines.Releases {
		v, err := version.Parse(text)
		if err != nil {
			return fmt.Errorf("the machines file: releases: %w", err)
		}
		l.Release(v)
	}
	l.site.cluster = []netip.Addr{l.endpoint.Addr()}
	l.large = len(options.Cluster.Nodes) > 4*crowd
	holders := map[netip.Addr]string{}
	for _, node := range options.Cluster.Nodes {
		m, err := newMachine(l, node, options.Machines)
		if err != nil {
			return fmt.Errorf("%s: %w", node.Source, err)
		}
		for _, lease := range leasesOf(m.ports) {
			if holder := holders[lease]; holder != "" {
				return fmt.Errorf("DHCP would give %s to both %s and %s; give one of the links another lease", lease, holder, node.Name)
			}
			holders[lease] = node.Name
			// Better to say now that another lab has the address than to boot without it.
			probe, err := listen(netip.AddrPortFrom(lease, apidPort).String())
			if err != nil {
				return fmt.Errorf("node %s: %w", node.Name, err)
			}
			_ = probe.Close()
		}
		if node.ControlPlane {
			l.site.cluster = append(l.site.cluster, m.home)
		}
		l.machines, l.apiHosts = append(l.machines, m), append(l.apiHosts, m.home)
	}
	return nil
}

func listen(address string) (net.Listener, error) {
	return new(net.ListenConfig).Listen(context.Background(), "tcp", address)
}

const (
	lockFile = "lab.lock"
	dataDir  = "lab-data"
)

// claimDir clears what an earlier lab left, and nothing else.
func (l *Lab) claimDir(dir string) (err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	l.dir, l.dirLock = filepath.Join(dir, dataDir), flock.New(filepath.Join(dir, lockFile))
	if locked, err := l.dirLock.TryLock(); err != nil || !locked {
		return errors.Join(fmt.Errorf("another lab is running in %s", dir), err)
	}
	return errors.Join(os.RemoveAll(l.dir), os.Mkdir(l.dir, 0o700))
}

// Close cuts the power and ends every process that the lab started.
func (l *Lab) Close() {
	l.stop()
	l.running.Wait()
	_ = l.dirLock.Unlock()
}

const settleTimeout = 3 * time.Minute

// await waits until check, which runs under the lock, has nothing pending.
func (l *Lab) await(ctx context.Context, check func() string) error {
	return wait.Until(ctx, settleTimeout, nil, func(context.Context) (string, error) { return under(l, check), nil })
}

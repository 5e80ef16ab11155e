package lab

import (
	"context"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/constants"

	"github.com/talward/talward/internal/lab/controlplane"
	"github.com/talward/talward/internal/wait"
)

// apiAddresses returns where Kubernetes can answer: the endpoint first, then each
// machine's own port.
func (l *Lab) apiAddresses() []string {
	addresses := []string{l.endpoint.String()}
	for _, m := range l.machines {
		if own := m.apiAddress(); own != addresses[0] {
			addresses = append(addresses, own)
		}
	}
	return addresses
}

func (m *machine) apiAddress() string {
	return netip.AddrPortFrom(m.home, constants.DefaultControlPlanePort).String()
}

// servesAPI reports whether this node's API server pod is up.
func (b *boot) servesAPI() bool {
	return b != nil && b.member != nil && b.staticPods["kube-apiserver"] != nil && !b.effective.crashes("kube-apiserver")
}

// startKubernetes opens the endpoint, which works like a load balancer in front
// of the control planes, and runs Kubernetes whenever one of them does.
func (l *Lab) startKubernetes() error {
	host := l.endpoint.Addr().String()
	forward := func(address string, backend controlplane.Backend) (string, error) {
		socket, err := listen(address)
		if err != nil {
			return "", err
		}
		l.running.Go(func() { controlplane.Forward(l.ctx, socket, backend) })
		return socket.Addr().String(), nil
	}
	through := func(machines ...*machine) controlplane.Backend {
		return func() (string, context.Context) {
			l.mu.Lock()
			defer l.mu.Unlock()
			i := slices.IndexFunc(machines, func(m *machine) bool { return m.boot.servesAPI() })
			switch {
			case i < 0 || !l.apiReady:
				return "", nil
			case len(machines) == 1 && !machines[0].boot.staticPods["kube-apiserver"].ready:
				return "", nil
			case len(machines) == 1:
				return l.apiServer, machines[0].boot.member.alive
			}
			return l.apiServer, l.ctx
		}
	}
	behindEndpoint := l.machines
	for _, m := range l.machines {
		if m.apiAddress() == l.endpoint.String() {
			behindEndpoint = []*machine{m}
		} else if m.inControlPool {
			if _, err := forward(m.apiAddress(), through(m)); err != nil {
				return err
			}
		}
	}
	if _, err := forward(l.endpoint.String(), through(behindEndpoint...)); err != nil {
		return err
	}
	etcd, err := forward(net.JoinHostPort(host, "0"), l.anyMember)
	if err != nil {
		return err
	}
	free, err := listen(net.JoinHostPort(host, "0"))
	if err != nil {
		return err
	}
	l.apiServer = free.Addr().String()
	l.running.Go(func() { l.runKubernetes(etcd) })
	return free.Close()
}

// anyMember stands for each API server's talking to the etcd on its own node.
func (l *Lab) anyMember() (string, context.Context) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if cluster := l.serving(); cluster != nil {
		for _, wantHealthy := range []bool{true, false} {
			for _, b := range cluster.members {
				if b.member != nil && b.member.alive.Err() == nil && (b.services["etcd"].healthy || !wantHealthy) {
					return b.member.address, b.member.alive
				}
			}
		}
	}
	return "", nil
}

func (l *Lab) runKubernetes(etcd string) {
	// host returns a control plane that runs the API server's pod, with its cluster.
	host := func() (*machineConfig, *etcdCluster) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if cluster := l.serving(); cluster != nil {
			if i := slices.IndexFunc(cluster.members, (*boot).servesAPI); i >= 0 {
				return cluster.members[i].effective, cluster
			}
		}
		return nil, nil
	}
	for wait.Sleep(l.ctx, controllerTick) {
		config, cluster := host()
		if config == nil {
			continue
		}
		hosts := []string{"kubernetes", "kubernetes.default", "kubernetes.default.svc", "localhost", "10.96.0.1"}
		for _, address := range l.apiAddresses() {
			hosts = append(hosts, netip.MustParseAddrPort(address).Addr().String())
		}
		ctx, stop := context.WithCancel(l.ctx)
		l.running.Go(func() {
			defer stop()
			for wait.Sleep(ctx, controllerTick) {
				if _, now := host(); now != cluster {
					return
				}
			}
		})
		err := controlplane.Run(ctx, controlplane.Config{
			Dir: filepath.Join(l.dir, "kubernetes"), Address: l.apiServer, Etcd: etcd, Endpoint: config.endpoint, Hosts: hosts,
			CA: config.kubeCA, EtcdCA: config.etcdCA, ServiceAccountKey: config.serviceAccountKey, BootstrapToken: config.bootstrapToken,
		}, func() {
			l.locked(func() { l.apiReady, l.cniInstalled = true, l.cniInstalled || config.installsCNI })
			l.log.Info("Kubernetes is up")
		})
		l.locked(func() { l.apiReady = false })
		if ctx.Err() == nil {
			l.log.Warn("Kubernetes stopped", "error", err)
			wait.Sleep(ctx, time.Second)
		}
		stop()
	}
}

package lab

import (
	"context"
	"net"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	"k8s.io/client-go/kubernetes"

	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/lab/controlplane"
)

// apiAddresses returns where Kubernetes can answer: the endpoint first, then each
// machine's own port.
func (l *Lab) apiAddresses() []string {
	addresses := []string{l.endpoint.String()}
	for _, host := range l.apiHosts {
		addresses = append(addresses, apiAt(host).String())
	}
	return addresses
}

func apiAt(host netip.Addr) netip.AddrPort {
	return netip.AddrPortFrom(host, constants.DefaultControlPlanePort)
}

// servesAPI reports whether this node's API server pod is up.
func (b *boot) servesAPI() bool {
	return b != nil && !b.lab.kubernetesStopped && b.member != nil &&
		b.staticPods["kube-apiserver"] != nil && !b.lab.crashes(b.effective, "kube-apiserver")
}

// ownAPIServer is the backend for a connection to this node's API server.
func (b *boot) ownAPIServer() (string, context.Context) {
	if !b.servesAPI() || !b.lab.apiReady || !b.staticPods["kube-apiserver"].ready {
		return "", nil
	}
	return b.lab.apiFront, b.member.alive
}

// syncAPIDoors makes a control plane's API server answer on each of its addresses.
func (b *boot) syncAPIDoors() {
	if !b.effective.controlPlane {
		return
	}
	// The endpoint has a listener of its own, which follows the virtual IP.
	addresses := slices.DeleteFunc(b.stack.answering(), func(a netip.Addr) bool {
		return apiAt(a) == b.lab.endpoint && b.lab.elections[a] != nil
	})
	for _, address := range addresses {
		if !slices.Contains(b.lab.apiHosts, address) {
			b.lab.apiHosts = append(b.lab.apiHosts, address)
		}
	}
	b.apiDoors.open(b.ctx, b, addresses, constants.DefaultControlPlanePort, func() (string, context.Context) {
		b.lab.mu.Lock()
		defer b.lab.mu.Unlock()
		return b.ownAPIServer()
	})
}

// admin returns a client for what the lab runs in the cluster, or nil while Kubernetes is not up.
func (l *Lab) admin() kubernetes.Interface {
	i := slices.IndexFunc(l.machines, func(m *machine) bool { return m.boot.servesAPI() })
	if i < 0 || !l.apiReady {
		return nil
	}
	config, err := controlplane.Admin(l.apiServer, l.machines[i].boot.effective.kubeCA)
	if err != nil {
		return nil
	}
	return kubernetes.NewForConfigOrDie(config)
}

func (l *Lab) endpointServed() bool {
	return slices.ContainsFunc(l.machines, func(m *machine) bool { return m.boot.servesAPI() && m.boot.inCluster() })
}

// behindEndpoint is the backend of an endpoint that is no node's own address.
func (l *Lab) behindEndpoint() (string, context.Context) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.apiReady || !l.endpointServed() {
		return "", nil
	}
	if holder, virtual := l.endpointHolder(); virtual {
		if holder == nil {
			return "", nil
		} else if address, _ := holder.ownAPIServer(); address == "" {
			return "", nil
		}
	}
	return l.apiFront, l.endpointSpan.alive
}

// syncEndpoint cuts the connections through the endpoint when no API server is left behind it.
func (l *Lab) syncEndpoint() {
	if !l.endpointServed() {
		l.endpointSpan.end()
		l.endpointSpan = newSpan(l.ctx)
	}
}

// startKubernetes opens the endpoint, which works like a load balancer in front
// of the control planes unless they make it a virtual IP, and runs Kubernetes whenever one of them does.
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
	l.endpointSpan = newSpan(l.ctx)
	if !slices.ContainsFunc(l.machines, func(m *machine) bool { return apiAt(m.home) == l.endpoint }) {
		if _, err := forward(l.endpoint.String(), l.behindEndpoint); err != nil {
			return err
		}
	}
	etcd, err := forward(net.JoinHostPort(host, "0"), l.anyMember)
	if err != nil {
		return err
	}
	if l.apiServer, err = spareAddress(l.endpoint); err != nil {
		return err
	}
	l.locked(func() { l.apiFront = l.apiServer })
	l.running.Go(func() { l.runKubernetes(etcd) })
	l.running.Go(func() {
		for wait.Sleep(l.ctx, controllerTick) {
			l.locked(func() { l.electVIPs(time.Now()) })
		}
	})
	return nil
}

// spareAddress returns a free address beside the endpoint, for a program that binds it
// later. Its port is below those that the kernel hands out, so nothing gets it meanwhile.
func spareAddress(endpoint netip.AddrPort) (address string, err error) {
	for port := 20000 + endpoint.Port()%10000; port < 32768; port++ {
		var free net.Listener
		if free, err = listen(netip.AddrPortFrom(endpoint.Addr(), port).String()); err == nil {
			return free.Addr().String(), free.Close()
		}
	}
	return "", err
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

func (l *Lab) certificateHosts() []string {
	hosts := []string{"kubernetes", "kubernetes.default", "kubernetes.default.svc", "localhost", "10.96.0.1", l.endpoint.Addr().String()}
	for _, host := range l.apiHosts {
		hosts = append(hosts, host.String())
	}
	for _, m := range l.machines {
		if !m.boot.servesAPI() {
			continue
		}
		if endpoint, err := url.Parse(m.boot.effective.endpoint); err == nil && !slices.Contains(hosts, endpoint.Hostname()) {
			hosts = append(hosts, endpoint.Hostname())
		}
	}
	return hosts
}

// bootstrapTokens returns those of the control planes that can store theirs.
func (l *Lab) bootstrapTokens() (tokens []string) {
	for _, m := range l.machines {
		if l.apiReady && m.boot.servesAPI() && l.takesWrites() {
			tokens = append(tokens, m.boot.effective.bootstrapToken)
		}
	}
	return tokens
}

// servingHost returns a control plane that runs the API server's pod, with its cluster.
func (l *Lab) servingHost() (*machineConfig, *etcdCluster) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if cluster := l.serving(); cluster != nil {
		if i := slices.IndexFunc(cluster.members, (*boot).servesAPI); i >= 0 {
			return cluster.members[i].effective, cluster
		}
	}
	return nil, nil
}

// tendAPIServer keeps the tokens and the certificate current, until ctx ends or the cluster no longer runs the API server.
func (l *Lab) tendAPIServer(ctx context.Context, plane controlplane.Config, cluster *etcdCluster) {
	known := map[string]bool{plane.BootstrapToken: true}
	for certified := plane; wait.Sleep(ctx, controllerTick); {
		if _, now := l.servingHost(); now != cluster {
			return
		}
		for _, token := range under(l, l.bootstrapTokens) {
			known[token] = known[token] || plane.AddToken(ctx, token) == nil
		}
		if hosts := under(l, l.certificateHosts); !slices.Equal(hosts, certified.Hosts) && under(l, func() bool { return l.apiReady }) {
			certified.Hosts = hosts
			if err := certified.WriteCertificate(); err != nil {
				l.log.Warn("the API server keeps its old certificate", "error", err)
			}
		}
	}
}

func (l *Lab) runKubernetes(etcd string) {
	for wait.Sleep(l.ctx, controllerTick) {
		config, cluster := l.servingHost()
		if config == nil {
			continue
		}
		plane := controlplane.Config{
			Dir: filepath.Join(l.dir, "kubernetes"), Address: l.apiServer, Etcd: etcd, Endpoint: config.endpoint,
			Hosts: under(l, l.certificateHosts), CA: config.kubeCA, EtcdCA: config.etcdCA,
			ServiceAccountKey: config.serviceAccountKey, BootstrapToken: config.bootstrapToken,
		}
		_, plane.NodeGrace = l.heartbeat()
		ctx, stop := context.WithCancel(l.ctx)
		l.running.Go(func() {
			defer stop()
			l.tendAPIServer(ctx, plane, cluster)
		})
		err := controlplane.Run(ctx, plane, func() {
			l.locked(func() {
				l.apiReady, l.kubeCA, l.cniInstalled = true, config.kubeCA, l.cniInstalled || config.installsCNI
			})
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

// Package observe reads a cluster into facts. It changes nothing, and a
// node that does not answer is part of the result, never an error.
package observe

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/talward/talward/internal/cluster/kube"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/project/render"
)

const (
	// DefaultTimeout is how long a node has to answer.
	DefaultTimeout = 5 * time.Second
	// parallel is high, so that dead nodes share one time-out.
	parallel = 256
	// A certificate is made for each run and never stored.
	credentialLifetime = 7 * 24 * time.Hour
)

// Observer reads one cluster.
type Observer struct {
	Kube    *kube.Client
	cluster *spec.Cluster
	dialer  *talos.Dialer
	// nodes are the file's, and then any stray that a command is about.
	nodes []*spec.Node
	// apiPorts holds the port of each control plane's own API server, and nodeNames
	// the name that each node's config gives it.
	apiPorts, nodeNames map[string]string
	// former holds the address that a node had before the one in the file.
	former sync.Map
	// strays holds what is known of each node that is not in the file.
	strays  map[string]Stray
	timeout time.Duration
}

// New makes the clients, with administrator certificates from the cluster's secrets.
func New(desired *render.Desired, timeout time.Duration) (*Observer, error) {
	credentials, err := desired.Secrets.TalosAdmin(credentialLifetime)
	if err != nil {
		return nil, err
	}
	return NewAs(desired, credentials, timeout)
}

// NewAs is New with the given certificate for the Talos API.
func NewAs(desired *render.Desired, credentials secrets.Credentials, timeout time.Duration) (_ *Observer, err error) {
	o := With(desired, nil, nil, timeout)
	var addresses, apiServers []string
	for _, node := range desired.Cluster.ControlPlanes() {
		addresses, apiServers = append(addresses, node.Address), append(apiServers, net.JoinHostPort(node.Address, o.apiPorts[node.Name]))
	}
	if o.dialer, err = talos.NewDialer(credentials, addresses, timeout); err != nil {
		return nil, err
	}
	if credentials, err = desired.Secrets.KubernetesAdmin("talward", credentialLifetime); err != nil {
		return nil, err
	}
	o.Kube, err = kube.New(desired.Cluster.Endpoint.Value, apiServers, credentials, timeout)
	return o, err
}

// With is New with the given clients, and needs no secrets.
func With(desired *render.Desired, dialer *talos.Dialer, client *kube.Client, timeout time.Duration) *Observer {
	o := &Observer{
		Kube: client, dialer: dialer, cluster: desired.Cluster, nodes: slices.Clip(desired.Cluster.Nodes), timeout: timeout,
		apiPorts: map[string]string{}, nodeNames: map[string]string{}, strays: map[string]Stray{},
	}
	for _, node := range desired.Nodes {
		o.nodeNames[node.Name] = node.Config.NodeName()
	}
	for _, node := range desired.Cluster.ControlPlanes() {
		o.apiPorts[node.Name] = machineconfig.DefaultAPIServerPort
		if rendered := desired.Node(node.Name); rendered != nil {
			o.apiPorts[node.Name] = rendered.Config.APIServerPort()
		}
	}
	return o
}

// Node returns the named one of the nodes that are read.
func (o *Observer) Node(name string) *spec.Node {
	return o.nodes[slices.IndexFunc(o.nodes, func(n *spec.Node) bool { return n.Name == name })]
}

// Close drops the connections.
func (o *Observer) Close() { o.Kube.Close() }

// Cluster reads the given nodes, every control plane and Kubernetes, in parallel.
func (o *Observer) Cluster(ctx context.Context, nodes []*spec.Node) *facts.Cluster {
	return o.look(ctx, nodes, nil)
}

// WithSpace is Cluster, with how full each machine's volumes are.
func (o *Observer) WithSpace(ctx context.Context, nodes []*spec.Node) *facts.Cluster {
	return o.look(ctx, nodes, func(ctx context.Context, conn *talos.Conn, m *facts.Machine) {
		// Talos asks every mount, and one of a dead file server never answers.
		ctx, cancel := context.WithTimeout(ctx, o.timeout)
		defer cancel()
		m.Space = conn.ReadSpace(ctx)
	})
}

// extra reads more of a configured machine.
type extra func(context.Context, *talos.Conn, *facts.Machine)

func readTraces(ctx context.Context, conn *talos.Conn, m *facts.Machine) { conn.ReadTraces(ctx, m) }

func (o *Observer) look(ctx context.Context, nodes []*spec.Node, more extra) *facts.Cluster {
	seen := &facts.Cluster{Taken: time.Now()}
	var background sync.WaitGroup
	background.Go(func() { seen.Kubernetes = o.Kubernetes(ctx, "") })
	wanted := map[*spec.Node]bool{}
	for _, node := range nodes {
		wanted[node] = true
	}
	nodes = slices.DeleteFunc(slices.Clone(o.nodes), func(n *spec.Node) bool { return !n.ControlPlane && !wanted[n] })
	seen.Machines = o.machines(ctx, nodes, more)
	background.Wait()
	o.findMoved(ctx, nodes, seen)
	return seen
}

// WithTraces is Cluster, and when no control plane runs etcd it also looks on
// every node for signs that a cluster has existed.
func (o *Observer) WithTraces(ctx context.Context, nodes []*spec.Node) *facts.Cluster {
	seen := o.Cluster(ctx, nodes)
	planes := seen.ControlPlanes()
	if len(planes) == 0 || slices.ContainsFunc(planes, func(m facts.Machine) bool { return m.Etcd.Running }) {
		return seen
	}
	var background sync.WaitGroup
	background.Go(func() { seen.Kubernetes.AtEndpoint = o.Kube.FaultAtEndpoint(ctx) })
	seen.Machines = o.machines(ctx, o.nodes, readTraces)
	background.Wait()
	return seen
}

// Kubernetes reads the named Node, or with no name every Node.
func (o *Observer) Kubernetes(ctx context.Context, name string) facts.Kubernetes {
	ctx, cancel := context.WithTimeout(ctx, 2*o.timeout)
	defer cancel()
	return o.Kube.Read(ctx, name)
}

func (o *Observer) machines(ctx context.Context, nodes []*spec.Node, more extra) []facts.Machine {
	machines := make([]facts.Machine, len(nodes))
	var group errgroup.Group
	group.SetLimit(parallel)
	for i, node := range nodes {
		group.Go(func() error {
			return o.Visit(ctx, node, func(ctx context.Context, m facts.Machine, conn *talos.Conn) error {
				if more != nil && m.Access == facts.Configured {
					more(ctx, conn, &m)
				}
				if m.ControlPlane && m.Access == facts.Configured {
					conn.ReadMark(ctx, &m)
				}
				o.ReadAPIServer(ctx, &m)
				machines[i] = m
				return nil
			})
		})
	}
	_ = group.Wait()
	return machines
}

// ReadAPIServer asks a control plane's own API server. Talos's word is not enough:
// it has no status for a static pod for some time after a boot, and before 1.14 it
// takes a running container for a ready one.
func (o *Observer) ReadAPIServer(ctx context.Context, m *facts.Machine) {
	m.ServesAPI = m.Etcd.Running && o.Kube.Serves(ctx, net.JoinHostPort(m.Address, o.apiPorts[m.Name]))
}

// Machine reads one node.
func (o *Observer) Machine(ctx context.Context, node *spec.Node) (machine facts.Machine) {
	_ = o.Visit(ctx, node, func(_ context.Context, m facts.Machine, _ *talos.Conn) error {
		machine = m
		return nil
	})
	return machine
}

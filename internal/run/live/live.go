// Package live opens a session on a cluster with no cluster file and no secrets bundle.
// The nodes are those that Kubernetes and etcd list, and each should have the config
// that it has. It acts with the credentials that it is given, and makes no others.
package live

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/cluster/kube"
	"github.com/talward/talward/internal/cluster/observe"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/plan"
	"github.com/talward/talward/internal/project/render"
	"github.com/talward/talward/internal/run/session"
)

// Access is how a process reaches its cluster.
type Access struct {
	Kubernetes *rest.Config
	// Talos returns the current credentials, with the role os:admin. It is asked again while the work goes on.
	Talos func(context.Context) (secrets.Credentials, error)
	// Dir is a writable folder. Sessions that share one take turns, and a process that
	// finds the folder of a dead one takes over its Lease at once.
	Dir string
}

// Target is the one node that a session is about.
type Target struct {
	// Node is its name in Kubernetes.
	Node string
	// Address is where to look for it if there is no such Node.
	Address string
	// Identity, if set, is the node's machine whatever that calls itself: one that is booting may not have its name yet.
	Identity *facts.Identity
	Accepted finding.Accepted
	Gates    spec.Gates
	// Amend returns the config that the node should have, given the one that it has. It may set
	// the node's Tuning. It is called for every reading of the facts, so nobody's change is undone.
	Amend func(node *spec.Node, live *machineconfig.Config) (*machineconfig.Config, error)
	// KubeletCPUs, if set, says what a running kubelet's settings are, or nil for unknown.
	KubeletCPUs func(ctx context.Context, node string) *facts.CPUSettings
}

// Open finds the cluster's nodes. The session's one node goes by its hostname, as it would
// in a cluster file, so that the journal means the same to both. Close the session when done.
func Open(ctx context.Context, access Access, target Target) (*session.Session, error) {
	account, err := talos.NewAccount(ctx, access.Talos)
	if err != nil {
		return nil, err
	}
	c := &cluster{access: access, target: target, account: account, redactor: &machineconfig.Redactor{}, ports: map[string]string{}}
	if err := c.list(ctx); err != nil {
		return nil, err
	}
	// Each look can show control planes that the one before did not know.
	const mostLooks = 3
	for looks := 1; ; looks++ {
		observer, err := c.observer(render.Live(c.spec, nil, c.redactor))
		if err != nil {
			return nil, err
		}
		seen := observer.Cluster(ctx, []*spec.Node{c.node})
		observer.Close()
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if c.learn(seen) && looks < mostLooks {
			continue
		}
		s := &session.Session{
			Input: plan.Input{Facts: seen, Nodes: []*spec.Node{c.node}, Accepted: target.Accepted},
			Dir:   access.Dir, InCluster: true, Derive: c.derive,
		}
		c.adoptHostname(seen)
		if err := c.derive(s); err != nil {
			return nil, err
		}
		s.Named = []string{c.node.Name}
		s.Observer, err = c.observer(s.Desired)
		return s, err
	}
}

// cluster is what has been found out so far.
type cluster struct {
	access   Access
	target   Target
	account  *talos.Account
	redactor *machineconfig.Redactor

	spec *spec.Cluster
	// node is the target's.
	node    *spec.Node
	journal map[string]journal.Entry
	// ports holds the port of each control plane's API server, by address.
	ports map[string]string
}

func (c *cluster) kube(preferred []string) (*kube.Client, error) {
	return kube.ForConfig(c.access.Kubernetes, preferred, kube.Options{DialTimeout: observe.DefaultTimeout, KubeletCPUs: c.target.KubeletCPUs})
}

func (c *cluster) observer(desired *render.Desired) (*observe.Observer, error) {
	var addresses, preferred []string
	for _, node := range c.spec.ControlPlanes() {
		addresses = append(addresses, node.Address)
		if port := c.ports[node.Address]; port != "" && node != c.node {
			preferred = append(preferred, net.JoinHostPort(node.Address, port))
		}
	}
	client, err := c.kube(preferred)
	if err != nil {
		return nil, err
	}
	return observe.With(desired, c.account.Dialer(addresses, observe.DefaultTimeout), client, observe.DefaultTimeout), nil
}

// list starts from the Nodes.
func (c *cluster) list(ctx context.Context) error {
	client, err := c.kube(nil)
	if err != nil {
		return err
	}
	defer client.Close()
	seen := client.Read(ctx, "")
	if !seen.Reachable {
		return fmt.Errorf("listing the Nodes: %s", seen.Problem)
	}
	shared, err := journal.LoadShared(ctx, client)
	if err != nil {
		return err
	}
	c.journal = shared.Entries()
	c.spec = &spec.Cluster{Nodes: nodesOf(seen, c.target)}
	c.spec.Gates = c.target.Gates
	i := slices.IndexFunc(c.spec.Nodes, func(n *spec.Node) bool { return n.Name == c.target.Node })
	if i < 0 {
		return finding.Refuse(finding.NodeUnreachable.Errorf("the cluster has no Node of that name with an internal address").
			On(c.target.Node).Fixf("kubectl get nodes -o wide"))
	}
	c.node = c.spec.Nodes[i]
	return nil
}

// adoptHostname renames the target where Kubernetes cuts its hostname short.
func (c *cluster) adoptHostname(seen *facts.Cluster) {
	name := c.node.Name
	m := seen.Machine(name)
	if config, err := machineconfig.Parse(m.Active.Bytes); err == nil && m.Access == facts.Configured {
		if hostname := config.Get("machine.network.hostname").Text(); hostname != "" && config.NodeName() == c.target.Node {
			name = hostname
		}
	} else if !c.journal[name].Open() {
		for key, entry := range c.journal {
			if entry.Open() && strings.HasPrefix(key, c.target.Node+".") {
				name = key
			}
		}
	}
	if slices.ContainsFunc(c.spec.Nodes, func(other *spec.Node) bool { return other.Name == name }) {
		return
	}
	for i := range seen.Machines {
		if seen.Machines[i].Name == c.node.Name {
			seen.Machines[i].Name = name
		}
	}
	c.node.Name = name
}

// ForgetCommand takes a node's entry out of the journal, for someone who has no cluster file
// with which to finish it.
func ForgetCommand(hostname string) string {
	return shell.Command("kubectl", "--namespace", journal.Namespace, "patch", "configmap", journal.ConfigMapName,
		"--type", "merge", "--patch", fmt.Sprintf(`{"data":{%q:null}}`, hostname))
}

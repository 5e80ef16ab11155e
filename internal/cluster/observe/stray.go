package observe

import (
	"cmp"
	"context"
	"slices"

	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// Stray is a node that is not in the file.
type Stray struct {
	*spec.Node
	// NodeName and Box are what the journal remembers of it. Box may be empty.
	NodeName string
	Box      facts.Identity
	// Registered holds the names of the cluster's Nodes.
	Registered []string
}

// Include has the observer read a node that is not in the file.
func (o *Observer) Include(stray Stray) {
	o.nodes = append(o.nodes, stray.Node)
	o.strays[stray.Name], o.nodeNames[stray.Name] = stray, stray.NodeName
	o.apiPorts[stray.Name] = machineconfig.DefaultAPIServerPort
}

// findStray goes by an address that Kubernetes, etcd or the journal remembers, and that
// another node may have taken since.
func (o *Observer) findStray(ctx context.Context, stray Stray) (facts.Machine, *talos.Conn) {
	gone := facts.Machine{
		Name: stray.Name, ControlPlane: stray.ControlPlane, Address: stray.Address,
		Access: facts.Unreachable, Problem: "its address is not known",
	}
	if stray.Address == "" {
		return gone, nil
	}
	m, conn := o.read(ctx, stray.Node, stray.Address)
	if m.Access != facts.Configured || o.isNode(m) || o.isUnclaimedBox(m, stray) {
		return m, conn
	}
	conn.Close()
	gone.Squatter, gone.Problem = m.Access, "another node has its address"
	return gone, nil
}

// isUnclaimedBox recognises a stray that Talos or DHCP has named, by its hardware. The same
// hardware may have become another node since, which the file or Kubernetes then has.
func (o *Observer) isUnclaimedBox(m facts.Machine, stray Stray) bool {
	name := cmp.Or(m.NodeName, m.UnusedName)
	claimed := slices.Contains(stray.Registered, name) || slices.ContainsFunc(o.cluster.Nodes, func(node *spec.Node) bool {
		return o.nodeName(node.Name) == name || o.nodeNames[node.Name] == "" && node.Address == m.Address
	})
	return !claimed && len(stray.Box.MACs) > 0 && len(m.Identity.MACs) > 0 && m.Identity.Same(stray.Box)
}

package plan

import (
	"cmp"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/gate"
)

// misplaced refuses a node at whose address another node's machine answers. To apply that
// may be a rename, which has a guard of its own, unless another machine has the node's name.
func (p *planner) misplaced(n *Node) finding.List {
	if p.operation == journal.Apply && n.Desired.Config != nil {
		if node, joined := p.Facts.Kubernetes.Nodes[cmp.Or(n.Desired.Config.NodeName(), n.Name)]; !joined || gate.IsNodeOf(node, n.Seen) {
			return nil
		}
	}
	return gate.Misplaced(p.Desired, p.Facts, n.Desired.Node)
}

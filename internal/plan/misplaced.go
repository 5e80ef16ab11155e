package plan

import (
	"cmp"

	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/journal"
)

// misplaced refuses a node at whose address another node's machine answers. To apply that
// may be a rename, which has a guard of its own, unless another machine has the node's name.
func (p *planner) misplaced(n *Node) finding.List {
	if p.operation == journal.Apply && n.Desired.Config != nil {
		if node, joined := p.Snapshot.Kubernetes.Nodes[cmp.Or(n.Desired.Config.NodeName(), n.Name)]; !joined || gate.IsNodeOf(node, n.Seen) {
			return nil
		}
	}
	return gate.Misplaced(p.Desired, p.Snapshot, n.Desired.Node)
}

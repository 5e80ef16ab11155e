package plan

import (
	"slices"
	"strconv"

	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/metadata"
)

// NodeDocument is the document of the changes that go through the Kubernetes API.
const NodeDocument = "Node"

// drift works out a node's labels and taints, and returns how its Node differs. live
// is nil for a blank machine.
func (p *planner) drift(n *Node, live *machineconfig.Config) (changes []Change) {
	if p.Desired.Live {
		return nil
	}
	n.Metadata = metadata.For(n.Desired.Node, n.Desired.Config)
	if n.Metadata.Dropped = n.Entry.Untaint; live != nil {
		n.Metadata.Dropped = slices.Concat(n.Entry.Untaint, metadata.Dropped(live, n.Desired.Config))
	}
	node, registered := p.Facts.Kubernetes.Nodes[n.NodeName]
	if !registered {
		return nil
	}
	show := func(value string) string { return strconv.Quote(p.Desired.Redactor.Values.Scrub(value)) }
	for _, edit := range n.Metadata.Edits(node) {
		if edit.Effect == "NoExecute" && !edit.Remove && live != nil {
			n.Evicts = append(n.Evicts, edit)
		}
		isUnchanged := edit.Had && !edit.Remove && edit.Old == edit.Value
		if isUnchanged && edit.Effect == "" && !edit.ByTalos && !slices.Contains(node.TalosLabels, edit.Key) {
			n.Adopts = true
			continue
		}
		// The config's own difference shows this one.
		if edit.ByTalos && (live == nil || !edit.IsIn(live)) {
			continue
		}
		change := Change{
			Document: NodeDocument, Field: "label " + edit.ID(), Op: OpChange, Cost: CostNothing,
			Source: edit.Source, Old: show(p.Desired.Redactor.ShowOrphanText(edit.Old)), New: show(edit.Value),
		}
		if edit.Effect != "" {
			change.Field = "taint " + edit.ID()
		}
		switch change.Field = p.Desired.Redactor.Values.Scrub(change.Field); {
		case edit.Remove:
			change.Op, change.New = OpRemove, ""
		case !edit.Had:
			change.Op, change.Old = OpAdd, ""
		case edit.Old == edit.Value:
			change.Old = "(set by someone else)"
		}
		changes = append(changes, change)
	}
	return changes
}

// showDrift adds a Node's changes to those of its config.
func showDrift(n *Node, changes []Change) {
	if len(changes) > 0 {
		n.Changes, n.Cost = append(n.Changes, changes...), higher(n.Cost, CostNothing)
	}
}

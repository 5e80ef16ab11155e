package gate

import (
	"cmp"
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/model/facts"
)

// Ownership refuses to wipe or remove a node that another manager owns. That one
// would deny the reset, or answer it by deleting or recreating the machine.
func Ownership(name string, node facts.Node, m facts.Machine) finding.List {
	owner := node.Owner
	if owner.Manager == "" && slices.ContainsFunc(m.Network.Links, func(link facts.Link) bool { return link.Name == "siderolink" }) {
		owner.Manager = facts.Omni
	}
	f := finding.OtherManager.Errorf("%s manages this node", owner.Manager).On(name)
	switch {
	case owner.Manager == "":
		return nil
	case owner.Manager == facts.ClusterAPI:
		f = f.Fixf("delete its Machine in the management cluster, and Cluster API drains and replaces it: "+
			"kubectl --namespace %s delete machine %s",
			shell.Word(cmp.Or(owner.Namespace, "default")), shell.Operand(owner.Name))
	case owner.Manager == facts.Karpenter && owner.Name != "":
		f = f.Fixf("have Karpenter drain and replace it: kubectl delete nodeclaim %s", shell.Operand(owner.Name))
	case owner.Manager == facts.Karpenter:
		f = f.Fixf("have Karpenter drain and replace it: kubectl delete node %s", shell.Operand(name))
	default:
		f = f.Fixf("in Omni, remove the machine from its cluster, which resets it, and add it again")
	}
	return finding.List{f}
}

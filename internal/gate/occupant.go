package gate

import (
	"cmp"
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/project/render"
)

// Occupant returns the other node of the file whose machine answers at a node's address, or nil.
// Every node has the cluster's certificates, so nothing but its name or its hardware gives it away.
func Occupant(desired *render.Desired, m facts.Machine) *spec.Node {
	nodes := desired.Cluster.Nodes
	find := func(matches func(*spec.Node) bool) *spec.Node {
		if i := slices.IndexFunc(nodes, matches); i >= 0 {
			return nodes[i]
		}
		return nil
	}
	own := find(func(node *spec.Node) bool { return node.Name == m.Name })
	if own == nil || !m.Answers() {
		return nil
	}
	if namesBox(own) && len(Identity(own, m)) == 0 {
		return nil
	}
	if boxOf := find(func(node *spec.Node) bool { return namesBox(node) && len(Identity(node, m)) == 0 }); boxOf != nil && namesBox(own) {
		return boxOf
	}
	name := cmp.Or(m.NodeName, m.UnusedName)
	configured := func(node *spec.Node) string {
		if rendered := desired.Node(node.Name); rendered != nil {
			return rendered.Config.NodeName()
		}
		return ""
	}
	ownName := configured(own)
	if name == "" || name == ownName || ownName == "" && sameHost(name, own.Name) {
		return nil
	}
	return find(func(node *spec.Node) bool {
		// Where DHCP or Talos names the machines, only the file's keys are there to go by.
		if ownName == "" && !sameHost(name, node.Name) {
			return false
		}
		theirs := configured(node)
		return node != own && (theirs == name || theirs == "" && sameHost(name, node.Name))
	})
}

func namesBox(node *spec.Node) bool {
	return node.Machine.UUID.IsSet() || node.Machine.Serial.IsSet() || node.Machine.MAC.IsSet()
}

// Misplaced refuses a node at whose address another node's machine answers, and says where its own is.
func Misplaced(desired *render.Desired, seen *facts.Cluster, node *spec.Node) finding.List {
	m := seen.Machine(node.Name)
	other := Occupant(desired, m)
	if other == nil {
		return nil
	}
	const giveBack = "give each machine its own address again, on the DHCP server or at its console"
	f := finding.WrongMachine.Errorf("the machine at %s is %s, whose address in the file is %s", m.Address, other.Name, other.Address).
		Fixf("find the machine of %s with talward discover, and correct the addresses in the file; or %s", node.Name, giveBack)
	for _, elsewhere := range seen.Machines {
		if elsewhere.Name == m.Name || Occupant(desired, elsewhere) != node {
			continue
		}
		if elsewhere.Name == other.Name {
			f.Message = node.Name + " and " + other.Name + " have swapped addresses: " + f.Message
		}
		f.Message += ", and " + node.Name + " answers at " + elsewhere.Address
		f = f.Fixf("give %s address: %s in the file; or %s", node.Name, elsewhere.Address, giveBack)
		break
	}
	return finding.List{f.On(node.Name).At(node.Source)}
}

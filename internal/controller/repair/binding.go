package repair

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/plan"
)

const ephemeral = "EPHEMERAL"

// binding is what a repair is bound to.
type binding v1alpha1.RepairMachine

func replaced(node, format string, args ...any) error {
	return finding.Refuse(finding.WrongMachine.Errorf(format, args...).On(node).
		Fixf("if that machine needs a repair too, create a NodeRepair of another name"))
}

// toNode binds to a Node until the machine has answered. From then on the Node may be
// deleted and register again, as the command line allows. node is nil if there is none.
func (b *binding) toNode(repair *v1alpha1.NodeRepair, node *corev1.Node) error {
	name := repair.Spec.NodeName
	switch {
	case b.Partition != "":
	case node == nil:
		return finding.Refuse(finding.InvalidValue.Errorf("the cluster has no Node %s", name).
			Fixf("create a NodeRepair for one that kubectl get nodes lists"))
	case node.CreationTimestamp.After(repair.CreationTimestamp.Time) || b.NodeUID != "" && b.NodeUID != string(node.UID):
		return replaced(name, "the Node was registered after this NodeRepair was created, so it may be another machine")
	case b.SystemUUID != "" && b.SystemUUID != node.Status.NodeInfo.SystemUUID:
		return replaced(name, "this NodeRepair is for the machine with uuid %s, and the Node now has %s",
			b.SystemUUID, node.Status.NodeInfo.SystemUUID)
	default:
		b.NodeUID, b.SystemUUID = string(node.UID), node.Status.NodeInfo.SystemUUID
	}
	return nil
}

// toMachine binds to the partition that a machine has, or refuses another machine than
// the bound one. A repair that is open already is taken over, and not done twice.
func (b *binding) toMachine(m facts.Machine, entry journal.Entry, again bool) error {
	answers := m.Answers()
	switch now := partitionOf(m); {
	case b.Partition != "":
		if was := b.identity(); answers && !was.Same(m.Identity) {
			return replaced(m.Name, "this NodeRepair is for the machine with %s, and %s now has %s", was, m.Address, m.Identity)
		}
		return nil
	case !again && entry.Open() && entry.Operation == journal.Repair && entry.Binds(m) &&
		(entry.Touched || gate.SamePartition(entry.Wipe[ephemeral], now)):
		b.UUID, b.MACs, b.Partition = entry.UUID, entry.MACs, entry.Wipe[ephemeral]
	case now != "":
		b.UUID, b.MACs, b.Partition = m.Identity.UUID, m.Identity.MACs, now
	default:
		return nil
	}
	b.Hostname, b.Address = m.Name, m.Address
	return nil
}

func (b *binding) identity() facts.Identity { return facts.Identity{UUID: b.UUID, MACs: b.MACs} }

func partitionOf(m facts.Machine) string { return gate.Partitions(m, ephemeral)[ephemeral] }

// owns reports whether an entry of the journal is this repair's, whoever wrote it.
func (b *binding) owns(entry journal.Entry) bool {
	return entry.Open() && entry.Operation == journal.Repair && gate.SamePartition(entry.Wipe[ephemeral], b.Partition)
}

// intact reports whether the machine has the bound partition, or none while nothing is bound.
func (b *binding) intact(m facts.Machine) bool {
	return partitionOf(m) == b.Partition || gate.SamePartition(partitionOf(m), b.Partition)
}

// wiped reports whether the machine is known to have lost the bound partition.
func (b *binding) wiped(m facts.Machine) bool {
	return b.Partition != "" && gate.Wiped(m, map[string]string{ephemeral: b.Partition})
}

// permits is the last word on a plan: it may wipe only the bound partition.
func (b *binding) permits(n *plan.Node) bool {
	return !wipes(n) || b.owns(n.Entry)
}

func wipes(n *plan.Node) bool { return slices.Contains(n.Steps, plan.StepWipe) }

package gate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
)

// MembersOf returns the entries of etcd's member list that are a node's: the one
// that it runs, and any that an earlier life left under its name or address. A
// member that another machine runs is never among them.
func MembersOf(cluster *facts.Cluster, node string) []facts.Member {
	members, _ := Members(cluster)
	return slices.DeleteFunc(slices.Clone(members), func(member facts.Member) bool {
		return !claims(cluster.Machine(node), member) || runBy(cluster, member, node) != ""
	})
}

func claims(m facts.Machine, member facts.Member) bool {
	return member.ID == m.Etcd.MemberID || isNamed(member, m) || MemberID(member) == m.Name ||
		member.Address != "" && member.Address == m.Address
}

func isNamed(member facts.Member, m facts.Machine) bool {
	return member.Name != "" && (sameHost(member.Name, m.Name) || sameHost(member.Name, m.NodeName))
}

// MemberID returns a member's id as talosctl prints it.
func MemberID(member facts.Member) string { return fmt.Sprintf("%016x", member.ID) }

// runBy returns the control plane, other than the node, that a member belongs to, or "".
func runBy(cluster *facts.Cluster, member facts.Member, node string) string {
	for _, m := range cluster.ControlPlanes() {
		if m.Name != node && (m.Etcd.MemberID == member.ID || isNamed(member, m)) {
			return m.Name
		}
	}
	return ""
}

// Departure refuses to take a node's member out of etcd, and its data with it,
// unless the members that remain are a healthy quorum among themselves.
func Departure(cluster *facts.Cluster, node string) finding.List {
	members, newest := Members(cluster)
	target := cluster.Machine(node)
	if len(members) == 0 {
		othersRun := slices.ContainsFunc(cluster.ControlPlanes(), func(m facts.Machine) bool { return m.Name != node && m.Etcd.Running })
		if target.Access == facts.Configured && !othersRun {
			return lastCopy(target, "no other control plane runs etcd")
		}
		return Quorum(cluster, node)
	}

	if other := otherCluster(cluster, target); other != "" {
		return finding.List{finding.LastEtcdCopy.Errorf("%s runs an etcd cluster of its own beside that of %s, "+
			"as after a second bootstrap, and talward cannot tell which has your data", node, other).
			On(node).Fixf("if the others have it, wipe this one by hand, and it joins them:\n"+
			"talosctl --nodes %[1]s etcd snapshot etcd.db\n"+
			"talosctl --nodes %[1]s reset --graceful=false --reboot --system-labels-to-wipe EPHEMERAL", target.Address)}
	}
	own := MembersOf(cluster, node)
	remaining, healthy := 0, 0
	var problems []string
	for _, member := range members {
		if other := runBy(cluster, member, node); other != "" &&
			(member.ID == target.Etcd.MemberID || isNamed(member, target) || MemberID(member) == node) {
			return finding.List{finding.WrongMachine.Errorf("etcd member %s (%s) is the one of %s, so it is not removed with %s",
				MemberID(member), member.Name, other, node).
				On(node).Fixf("take the entry that is left over out of the cluster file")}
		}
		if member.Learner || slices.Contains(own, member) {
			continue
		}
		remaining++
		if problem := memberProblem(cluster, member, newest); problem != "" {
			problems = append(problems, problem)
		} else {
			healthy++
		}
	}
	switch needed := remaining/2 + 1; {
	case remaining == 0:
		return lastCopy(target, "it is the only member")
	case healthy == 0:
		return lastCopy(target, "no other member is healthy ("+strings.Join(problems, "; ")+")")
	case healthy < needed:
		return finding.List{finding.EtcdQuorum.Errorf("without %s, etcd would have %d of its %d members healthy, and it needs %d: %s",
			node, healthy, remaining, needed, strings.Join(problems, "; ")).On(node).
			Fixf("bring those members back first, or take a dead one out; talward doctor says how for each")}
	}
	return nil
}

// otherCluster returns a control plane that leads or follows another etcd than the one
// whose only member a machine is, or "".
func otherCluster(cluster *facts.Cluster, alone facts.Machine) string {
	for _, m := range cluster.ControlPlanes() {
		if len(alone.Etcd.Members) == 1 && m.Etcd.Healthy() && m.Etcd.MemberID != alone.Etcd.MemberID && m.Etcd.Leader != alone.Etcd.MemberID {
			return m.Name
		}
	}
	return ""
}

func lastCopy(m facts.Machine, why string) finding.List {
	return finding.List{finding.LastEtcdCopy.Errorf("wiping %s would destroy the cluster's state: %s", m.Name, why).On(m.Name).
		Fixf("let another control plane join first. Or rebuild etcd from a snapshot:\n"+
			"talward etcd snapshot etcd.snapshot\n"+
			"talward etcd restore etcd.snapshot %s", m.Name)}
}

// IsAccountedFor reports whether a member belongs to a control plane that was read.
func IsAccountedFor(cluster *facts.Cluster, member facts.Member) bool {
	return runBy(cluster, member, "") != "" || member.Name == "" && slices.ContainsFunc(cluster.ControlPlanes(), func(m facts.Machine) bool {
		// A member has no name until it has started.
		return m.Address == member.Address && !m.Etcd.Healthy()
	})
}

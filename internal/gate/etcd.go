// Package gate decides whether a step is safe. A gate is a pure function of a
// snapshot: the planner asks it to refuse early, and the executor asks again, on
// fresh facts, just before it acts. A gate that lacks a fact is shut.
package gate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
)

// maxLag is how many entries a member may be behind and still count. etcd itself
// refuses new writes when its own apply is this far behind.
const maxLag = 5000

// Members returns etcd's member list as the most up-to-date member has it.
func Members(cluster *facts.Cluster) (members []facts.Member, newest uint64) {
	for _, m := range cluster.ControlPlanes() {
		if len(m.Etcd.Members) > 0 && m.Etcd.AppliedIndex >= newest {
			members, newest = m.Etcd.Members, m.Etcd.AppliedIndex
		}
	}
	return members, newest
}

// Quorum refuses to take a control plane down unless the others keep a healthy
// quorum without it.
func Quorum(cluster *facts.Cluster, node string) finding.List {
	members, newest := Members(cluster)
	if len(members) == 0 {
		return finding.List{finding.EtcdQuorum.Errorf("etcd's members cannot be read, so it is unknown whether it can do without %s: %s",
			node, etcdProblems(cluster.ControlPlanes())).On(node).Fixf("bring the control planes back first; talward status shows them")}
	}
	target := cluster.Machine(node)
	voters, healthy, isVoter := 0, 0, false
	var problems []string
	for _, member := range members {
		if member.Learner {
			continue
		}
		voters++
		if member.ID == target.Etcd.MemberID || target.Etcd.MemberID == 0 && sameHost(member.Name, node) {
			isVoter = true
		} else if problem := memberProblem(cluster, member, newest); problem != "" {
			problems = append(problems, problem)
		} else {
			healthy++
		}
	}

	needed := voters/2 + 1
	switch {
	case voters == 1 && isVoter:
		return finding.List{finding.SoleControlPlane.Warnf("%s is the only etcd member, so the Kubernetes API is down while it reboots", node).
			On(node)}
	case healthy >= needed:
		return nil
	}
	refusal := finding.EtcdQuorum.Errorf("without %s, etcd would have %d of its %d members healthy, and it needs %d",
		node, healthy, voters, needed).On(node)
	if len(problems) == 0 {
		return finding.List{refusal.Fixf("add a third control plane: two members cannot spare one")}
	}
	refusal.Message += ": " + strings.Join(problems, "; ")
	return finding.List{refusal.Fixf("bring those members back first; talward status shows them")}
}

func memberProblem(cluster *facts.Cluster, member facts.Member, newest uint64) string {
	planes := cluster.ControlPlanes()
	if i := slices.IndexFunc(planes, func(m facts.Machine) bool { return m.Etcd.MemberID == member.ID }); i >= 0 {
		switch m := planes[i]; {
		case !m.Etcd.Healthy() || !m.Settled():
			return etcdProblem(m)
		case m.Etcd.AppliedIndex+maxLag < newest:
			return fmt.Sprintf("%s is %d entries behind", m.Name, newest-m.Etcd.AppliedIndex)
		}
		return ""
	}
	if i := slices.IndexFunc(planes, func(m facts.Machine) bool { return sameHost(member.Name, m.Name) }); i >= 0 {
		return etcdProblem(planes[i])
	}
	return fmt.Sprintf("member %x (%s) is on no control plane of the cluster file", member.ID, member.Name)
}

func etcdProblem(m facts.Machine) string {
	switch {
	case m.Access == facts.Maintenance:
		return m.Name + " is in maintenance mode"
	case m.Access != facts.Configured:
		return fmt.Sprintf("%s is %s (%s)", m.Name, m.Access, m.Problem)
	case !m.Settled():
		return m.Name + " is " + m.Stage
	case m.Etcd.Problem == "":
		return m.Name + " runs another member"
	}
	return "on " + m.Name + " " + m.Etcd.Problem
}

func etcdProblems(planes []facts.Machine) string {
	problems := make([]string, len(planes))
	for i, m := range planes {
		problems[i] = etcdProblem(m)
	}
	return strings.Join(problems, "; ")
}

func sameHost(a, b string) bool {
	a, _, _ = strings.Cut(a, ".")
	b, _, _ = strings.Cut(b, ".")
	return strings.EqualFold(a, b)
}

// Joinable refuses to install a node while there is nothing for it to join. A
// worker would not even get the certificate for its Talos API.
func Joinable(cluster *facts.Cluster, node string) finding.List {
	planes := cluster.ControlPlanes()
	members, _ := Members(cluster)
	if len(members) > 0 || cluster.Kubernetes.Reachable && !cluster.Machine(node).ControlPlane {
		return nil
	}
	reason := etcdProblems(planes)
	if len(planes) == 0 {
		reason = "the file has no control plane, and Kubernetes does not answer (" + cluster.Kubernetes.Problem + ")"
	}
	return finding.List{finding.NoCluster.Errorf("there is no working cluster to join: %s", reason).On(node).
		Fixf("bring the control planes up first: talward apply does so when it is given no node names")}
}

package gate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
)

// planes builds control planes cp1, cp2 ... from one letter each: h healthy,
// o off, s sick, l learner, b behind, r rebooting, x a member that is not in the file.
func planes(states string) *facts.Cluster {
	var members []facts.Member
	for i, state := range states {
		members = append(members, facts.Member{ID: uint64(i + 1), Name: fmt.Sprint("cp", i+1), Learner: state == 'l'})
	}
	cluster := &facts.Cluster{}
	for i, state := range states {
		m := facts.Machine{
			Name: members[i].Name, ControlPlane: true, Access: facts.Configured, Stage: facts.StageRunning,
			Etcd: facts.Etcd{Running: true, MemberID: members[i].ID, Leader: 1, AppliedIndex: 9000, Members: members, Learner: state == 'l'},
		}
		switch state {
		case 'o':
			m = facts.Machine{Name: m.Name, ControlPlane: true, Access: facts.Unreachable}
		case 's':
			m.Etcd.Problem, m.Etcd.Members = "etcd has no leader", nil
		case 'b':
			m.Etcd.AppliedIndex = 10
		case 'r':
			m.Stage = "rebooting"
		case 'x':
			continue
		}
		cluster.Machines = append(cluster.Machines, m)
	}
	return cluster
}

func codes(findings finding.List) string {
	var all []string
	for _, f := range findings {
		all = append(all, string(f.Code))
	}
	return strings.Join(all, " ")
}

func TestQuorumWithoutTheFirstNode(t *testing.T) {
	for states, want := range map[string]finding.Code{
		"hhh": "", "shh": "", "hhhho": "", "hhhh": "", "lh": "",
		"h": finding.SoleControlPlane, "hl": finding.SoleControlPlane,
		"hh": finding.EtcdQuorum, "hho": finding.EtcdQuorum, "hhs": finding.EtcdQuorum, "hhl": finding.EtcdQuorum, "hhb": finding.EtcdQuorum,
		"hhr": finding.EtcdQuorum, "hhx": finding.EtcdQuorum, "hhhoo": finding.EtcdQuorum, "hhho": finding.EtcdQuorum, "sss": finding.EtcdQuorum,
	} {
		if got := codes(Quorum(planes(states), "cp1")); got != string(want) {
			t.Errorf("%s: got %q, want %q", states, got, want)
		}
	}
}

func TestBootstrap(t *testing.T) {
	waiting := func(change func(*facts.Machine)) facts.Machine {
		m := facts.Machine{Name: "cp2", ControlPlane: true, Access: facts.Configured, Traces: facts.Traces{EtcdData: facts.No, Joined: facts.No}}
		change(&m)
		return m
	}
	for name, c := range map[string]struct {
		other      facts.Machine
		kubernetes facts.Kubernetes
		want       finding.Code
	}{
		"blank":            {other: facts.Machine{Access: facts.Maintenance}},
		"waiting":          {other: waiting(func(m *facts.Machine) { m.Traces.ControlPlanes = []string{"cp1.example.com"} })},
		"API answers":      {waiting(func(*facts.Machine) {}), facts.Kubernetes{Reachable: true}, finding.ClusterExists},
		"stranger answers": {waiting(func(*facts.Machine) {}), facts.Kubernetes{AtEndpoint: facts.OtherCA}, finding.BootstrapUnproven},
		"ours, but ended":  {waiting(func(*facts.Machine) {}), facts.Kubernetes{AtEndpoint: facts.OutOfDate}, finding.BootstrapUnproven},
		"has data":         {other: waiting(func(m *facts.Machine) { m.Traces.EtcdData = facts.Yes }), want: finding.ClusterExists},
		"has joined":       {other: waiting(func(m *facts.Machine) { m.Traces.Joined = facts.Yes }), want: finding.ClusterExists},
		"sees a peer":      {other: waiting(func(m *facts.Machine) { m.Traces.ControlPlanes = []string{"old"} }), want: finding.ClusterExists},
		"foreign":          {other: facts.Machine{Access: facts.Foreign}, want: finding.ClusterExists},
		"data unread":      {other: waiting(func(m *facts.Machine) { m.Traces.EtcdData = facts.Unknown }), want: finding.BootstrapUnproven},
		"off":              {other: facts.Machine{Access: facts.Unreachable}, want: finding.BootstrapUnproven},
		"only STATE wiped": {other: facts.Machine{
			Access: facts.Maintenance, Disks: []facts.Disk{{Contents: []facts.Volume{{PartitionLabel: "EPHEMERAL"}}}},
		}, want: finding.BootstrapUnproven},
	} {
		cluster := &facts.Cluster{
			Kubernetes: c.kubernetes, Machines: []facts.Machine{{Name: "cp1", ControlPlane: true, Access: facts.Maintenance}, c.other},
		}
		if got := codes(Bootstrap(cluster, false)); got != string(c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestANodeIsHealthyOnlyWithAReportFromThisBoot(t *testing.T) {
	m := facts.Machine{NodeName: "a", BootID: "new"}
	for _, c := range []struct {
		node       facts.Node
		mayLackCNI bool
		healthy    bool
	}{
		{facts.Node{Ready: true, BootID: "new"}, false, true},
		{facts.Node{Ready: true, BootID: "old"}, false, false},
		{facts.Node{LacksCNI: true, BootID: "new"}, true, true},
		{facts.Node{LacksCNI: true, BootID: "new"}, false, false},
		{facts.Node{BootID: "new"}, true, false},
	} {
		pending := NodeHealth(m, facts.Kubernetes{Reachable: true, Nodes: map[string]facts.Node{"a": c.node}}, c.mayLackCNI)
		if (pending == "") != c.healthy {
			t.Errorf("%+v: waiting for %q", c, pending)
		}
	}
}

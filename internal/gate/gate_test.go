package gate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/snapshot"
)

// planes builds control planes cp1, cp2 ... from one letter each: h healthy,
// o off, s sick, l learner, b behind, r rebooting, x a member that is not in the file.
func planes(states string) *snapshot.Cluster {
	var members []snapshot.Member
	for i, state := range states {
		members = append(members, snapshot.Member{ID: uint64(i + 1), Name: fmt.Sprint("cp", i+1), Learner: state == 'l'})
	}
	cluster := &snapshot.Cluster{}
	for i, state := range states {
		m := snapshot.Machine{
			Name: members[i].Name, ControlPlane: true, Access: snapshot.Configured, Stage: snapshot.StageRunning,
			Etcd: snapshot.Etcd{Running: true, MemberID: members[i].ID, Leader: 1, AppliedIndex: 9000, Members: members, Learner: state == 'l'},
		}
		switch state {
		case 'o':
			m = snapshot.Machine{Name: m.Name, ControlPlane: true, Access: snapshot.Unreachable}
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
	waiting := func(change func(*snapshot.Machine)) snapshot.Machine {
		m := snapshot.Machine{Name: "cp2", ControlPlane: true, Access: snapshot.Configured, Traces: snapshot.Traces{EtcdData: snapshot.No, Joined: snapshot.No}}
		change(&m)
		return m
	}
	for name, c := range map[string]struct {
		other      snapshot.Machine
		kubernetes snapshot.Kubernetes
		want       finding.Code
	}{
		"blank":            {other: snapshot.Machine{Access: snapshot.Maintenance}},
		"waiting":          {other: waiting(func(m *snapshot.Machine) { m.Traces.ControlPlanes = []string{"cp1.example.com"} })},
		"API answers":      {waiting(func(*snapshot.Machine) {}), snapshot.Kubernetes{Reachable: true}, finding.ClusterExists},
		"stranger answers": {waiting(func(*snapshot.Machine) {}), snapshot.Kubernetes{AtEndpoint: snapshot.OtherCA}, finding.BootstrapUnproven},
		"ours, but ended":  {waiting(func(*snapshot.Machine) {}), snapshot.Kubernetes{AtEndpoint: snapshot.OutOfDate}, finding.BootstrapUnproven},
		"has data":         {other: waiting(func(m *snapshot.Machine) { m.Traces.EtcdData = snapshot.Yes }), want: finding.ClusterExists},
		"has joined":       {other: waiting(func(m *snapshot.Machine) { m.Traces.Joined = snapshot.Yes }), want: finding.ClusterExists},
		"sees a peer":      {other: waiting(func(m *snapshot.Machine) { m.Traces.ControlPlanes = []string{"old"} }), want: finding.ClusterExists},
		"foreign":          {other: snapshot.Machine{Access: snapshot.Foreign}, want: finding.ClusterExists},
		"data unread":      {other: waiting(func(m *snapshot.Machine) { m.Traces.EtcdData = snapshot.Unknown }), want: finding.BootstrapUnproven},
		"off":              {other: snapshot.Machine{Access: snapshot.Unreachable}, want: finding.BootstrapUnproven},
		"only STATE wiped": {other: snapshot.Machine{
			Access: snapshot.Maintenance, Disks: []snapshot.Disk{{Contents: []snapshot.Volume{{PartitionLabel: "EPHEMERAL"}}}},
		}, want: finding.BootstrapUnproven},
	} {
		cluster := &snapshot.Cluster{Kubernetes: c.kubernetes, Machines: []snapshot.Machine{{Name: "cp1", ControlPlane: true, Access: snapshot.Maintenance}, c.other}}
		if got := codes(Bootstrap(cluster, false)); got != string(c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestANodeIsHealthyOnlyWithAReportFromThisBoot(t *testing.T) {
	m := snapshot.Machine{NodeName: "a", BootID: "new"}
	for _, c := range []struct {
		node       snapshot.Node
		mayLackCNI bool
		healthy    bool
	}{
		{snapshot.Node{Ready: true, BootID: "new"}, false, true},
		{snapshot.Node{Ready: true, BootID: "old"}, false, false},
		{snapshot.Node{LacksCNI: true, BootID: "new"}, true, true},
		{snapshot.Node{LacksCNI: true, BootID: "new"}, false, false},
		{snapshot.Node{BootID: "new"}, true, false},
	} {
		pending := NodeHealth(m, snapshot.Kubernetes{Reachable: true, Nodes: map[string]snapshot.Node{"a": c.node}}, c.mayLackCNI)
		if (pending == "") != c.healthy {
			t.Errorf("%+v: waiting for %q", c, pending)
		}
	}
}

package plan

import (
	"fmt"
	"strings"

	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// Status is one line of talward status. A fact that is not known is empty or null.
type Status struct {
	Name    string `json:"name"`
	Pool    string `json:"pool"`
	Role    string `json:"role"`
	Address string `json:"address"`
	// Stage is Talos's, or unreachable, or foreign.
	Stage      string `json:"stage"`
	Talos      string `json:"talos"`
	Kubernetes string `json:"kubernetes"`
	Ready      *bool  `json:"ready"`
	Cordoned   bool   `json:"cordoned"`
	// Etcd is leader, follower, learner, unhealthy or stopped.
	Etcd    string  `json:"etcd"`
	InSync  *bool   `json:"inSync"`
	Changes int     `json:"changes"`
	Pending Pending `json:"pending,omitempty"`
	// Operation is the one that the journal has open on the node.
	Operation string `json:"operation,omitempty"`
	// Running says that a live run is at work on that operation.
	Running bool   `json:"running,omitempty"`
	Problem string `json:"problem,omitempty"`
}

// Statuses sums up each node. It works for a node whose config did not render too.
func Statuses(in Input) []Status {
	p := newPlanner(in, "")
	rows := []Status{}
	for _, node := range in.Nodes {
		m := in.Facts.Machine(node.Name)
		n := &Node{Name: node.Name, Desired: in.Desired.Node(node.Name), Seen: m}
		row := Status{Name: node.Name, Pool: node.Pool, Role: node.Role(), Address: m.Address, Stage: m.Stage, Problem: m.Problem}
		if entry := in.Journal[node.Name]; entry.Open() && entry.Binds(m) {
			n.Entry, row.Operation, row.Running = entry, string(entry.Operation), in.Running.Wrote(entry)
		}
		if m.Stage == "" {
			row.Stage = string(m.Access)
		} else {
			row.Talos = m.TalosVersion.String()
		}

		name := m.NodeName
		if name == "" && n.Desired != nil {
			name = n.Desired.Config.NodeName()
		}
		n.NodeName = name
		if kubeNode, registered := in.Facts.Kubernetes.Nodes[name]; registered {
			row.Kubernetes, row.Ready, row.Cordoned = kubeNode.KubeletVersion, &kubeNode.Ready, kubeNode.Cordoned
			if !kubeNode.Ready && row.Problem == "" {
				row.Problem = kubeNode.Reason
			}
		}
		if m.Access == facts.Configured && node.ControlPlane {
			if row.Etcd = etcdRole(m.Etcd); m.Etcd.Problem != "" {
				row.Problem = m.Etcd.Problem
			}
		}
		if row.Problem == "" && m.Settled() {
			if pending := p.health(m); pending != "" {
				row.Problem = "waiting for " + pending
			}
		}
		p.followPatchedInstaller(n)
		p.syncState(n, &row)
		row.Problem = withCauses(in, n, row.Problem)
		rows = append(rows, row)
	}
	return rows
}

// withCauses puts before a node's symptom what may be behind it. A node stays Ready with any of these.
func withCauses(in Input, n *Node, symptom string) string {
	m := n.Seen
	if other := gate.Occupant(in.Desired, m); other != nil {
		return fmt.Sprintf("the machine at this address is %s", other.Name)
	}
	var problems []string
	if m.Install.Error != "" {
		problems = append(problems, "the install is stuck: "+strings.Join(strings.Fields(m.Install.Error), " "))
	}
	for _, fs := range m.Space.Filesystems {
		if fs.Short() {
			problems = append(problems, fmt.Sprintf("%s is %d%% full", fs.Path, fs.Used()))
		}
	}
	if node := in.Facts.Kubernetes.Nodes[n.NodeName]; len(node.Pressures) > 0 && !node.Silent {
		problems = append(problems, "the kubelet reports "+strings.Join(node.Pressures, " and "))
	}
	if symptom != "" {
		problems = append(problems, symptom)
	} else if m.Space.Problem != "" {
		problems = append(problems, "disk space is unknown: "+m.Space.Problem)
	}
	return strings.Join(problems, "; ")
}

func (p *planner) syncState(n *Node, row *Status) {
	switch {
	case n.Seen.Access == facts.Maintenance:
		row.InSync = new(false)
	case n.Seen.Access == facts.Configured && n.Desired != nil:
		live, _, ok := p.readConfigs(n)
		if !ok {
			row.Problem = p.plan.Findings[len(p.plan.Findings)-1].Message
			return
		}
		row.Changes = len(machineconfig.Diff(live, n.Desired.Config)) + len(p.drift(n, live)) + len(gate.Gaps(n.Desired, n.Seen))
		row.Pending = n.Pending
		row.InSync = new(row.Changes == 0 && row.Pending == "")
	}
}

func etcdRole(etcd facts.Etcd) string {
	switch {
	case !etcd.Running:
		return "stopped"
	case etcd.Learner:
		return "learner"
	case !etcd.Healthy():
		return "unhealthy"
	case etcd.Leader == etcd.MemberID:
		return "leader"
	}
	return "follower"
}

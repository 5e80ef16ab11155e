package doctor

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/talward/talward/internal/base/redact"
	"github.com/talward/talward/internal/model/facts"
)

var now = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

const gib = 1 << 30

// ward is a cluster for a test to break.
type ward struct{ Evidence }

// healthy returns control planes cp1 and so on, and workers w1 and w2.
func healthy(controlPlanes int) *ward {
	join := Join{Endpoint: "https://192.0.2.10:6443", Token: "token", CA: "ca"}
	w := &ward{Evidence{
		Facts: &facts.Cluster{Taken: now, Kubernetes: facts.Kubernetes{Reachable: true, Nodes: map[string]facts.Node{}}},
		Vitals: &facts.Vitals{
			Machines:   map[string]facts.MachineVitals{},
			Kubernetes: facts.KubernetesVitals{Nodes: map[string]facts.NodeVitals{}, Tokens: map[string]bool{"token": true}},
		},
		Join: join, Secrets: &redact.Set{},
		Authorities: []Authority{{Name: talosCA, Validity: lasting(-day, 3650*day)}, {Name: "etcd", Validity: lasting(-day, 3650*day)}},
	}}
	var names []string
	var members []facts.Member
	for i := 1; i <= controlPlanes; i++ {
		names, members = append(names, fmt.Sprint("cp", i)), append(members, facts.Member{ID: uint64(0xa0 + i), Name: fmt.Sprint("cp", i)})
	}
	for i, name := range append(names, "w1", "w2") {
		m := facts.Machine{
			Name: name, NodeName: name, Address: fmt.Sprint("192.0.2.", 11+i), Access: facts.Configured, Stage: facts.StageRunning, BootID: "boot",
			Unmet: map[string]string{}, Programs: map[string]facts.Program{}, Volumes: map[string]facts.Provisioned{"EPHEMERAL": {Phase: "ready"}},
		}
		v := facts.MachineVitals{
			Filesystems: []facts.Filesystem{{Path: "/var", Size: 100 * gib, Available: 60 * gib}}, Memory: 16 * gib, MemoryAvailable: 8 * gib,
			TalosAPI: lasting(-11*time.Hour, 13*time.Hour), KubeletClient: lasting(-300*day, 65*day), Logs: map[string][]string{},
		}
		services := []string{"machined", "cri", "kubelet"}
		if m.ControlPlane = i < controlPlanes; m.ControlPlane {
			m.Etcd, m.ServesAPI = facts.Etcd{Running: true, MemberID: members[i].ID, Leader: members[0].ID, Members: slices.Clone(members)}, true
			services = append(services, "etcd")
		}
		for _, id := range services {
			m.Programs[id] = facts.Program{Since: now.Add(-time.Hour), Healthy: true}
			v.Services = append(v.Services, facts.Service{ID: id, State: "Running", Healthy: facts.Yes, Changed: now.Add(-time.Hour)})
		}
		w.Facts.Machines, w.Vitals.Machines[name] = append(w.Facts.Machines, m), v
		w.Facts.Kubernetes.Nodes[name] = facts.Node{Ready: true, BootID: "boot"}
		w.Nodes = append(w.Nodes, Node{Name: name, NodeName: name, Asked: true, Join: join})
	}
	return w
}

func lasting(from, until time.Duration) facts.Validity {
	return facts.Validity{From: now.Add(from), Until: now.Add(until)}
}

// edit changes all that is known of a node.
func (w *ward) edit(name string, change func(*patient)) {
	i := slices.IndexFunc(w.Nodes, func(n Node) bool { return n.Name == name })
	p := &patient{
		Node: w.Nodes[i], Machine: w.Facts.Machines[i], MachineVitals: w.Vitals.Machines[name], conditions: w.Vitals.Kubernetes.Nodes[name],
	}
	p.kube, p.registered = w.Facts.Kubernetes.Nodes[name]
	change(p)
	w.Nodes[i], w.Facts.Machines[i] = p.Node, p.Machine
	w.Vitals.Machines[name], w.Vitals.Kubernetes.Nodes[name] = p.MachineVitals, p.conditions
	if delete(w.Facts.Kubernetes.Nodes, name); p.registered {
		w.Facts.Kubernetes.Nodes[name] = p.kube
	}
}

// on is a break that concerns one node.
func on(name string, changes ...func(*patient)) func(*ward) {
	return func(w *ward) {
		for _, change := range changes {
			w.edit(name, change)
		}
	}
}

func all(breaks ...func(*ward)) func(*ward) {
	return func(w *ward) {
		for _, b := range breaks {
			b(w)
		}
	}
}

func answers(access facts.Access) func(*patient) {
	return func(p *patient) {
		p.Machine = facts.Machine{
			Name: p.Node.Name, Address: p.Address, ControlPlane: p.ControlPlane, Access: access, Problem: "connection refused",
		}
		p.MachineVitals = facts.MachineVitals{}
		silent(p)
	}
}

var off, blank = answers(facts.Unreachable), answers(facts.Maintenance)

func silent(p *patient) { p.kube.Ready, p.conditions.Silent = false, true }

func unregistered(p *patient) { p.registered, p.KubeletClient = false, facts.Validity{} }

func service(id, state, event string) func(*patient) {
	return func(p *patient) {
		p.Services = slices.DeleteFunc(p.Services, func(s facts.Service) bool { return s.ID == id })
		p.Services = append(p.Services, facts.Service{
			ID: id, State: state, LastEvent: event, Healthy: facts.No, Changed: now.Add(-10 * time.Minute),
		})
		if id == "etcd" {
			p.Etcd = facts.Etcd{Problem: "etcd is not running"}
		}
	}
}

func logs(id string, lines ...string) func(*patient) {
	return func(p *patient) { p.Logs[id] = lines }
}

func kubernetesDown(w *ward) {
	w.Facts.Kubernetes, w.Vitals.Kubernetes = facts.Kubernetes{Problem: "connection refused"}, facts.KubernetesVitals{}
}

func asking(name string) func(*ward) {
	return func(w *ward) {
		for i := range w.Nodes {
			w.Nodes[i].Asked = w.Nodes[i].Name == name
		}
	}
}

type diagnosis struct {
	name string
	// controlPlanes defaults to three.
	controlPlanes int
	breaks        func(*ward)
	// want is every finding in order, as "severity code node".
	want        string
	says, omits []string
}

func run(t *testing.T, tests []diagnosis) {
	t.Helper()
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if test.controlPlanes == 0 {
				test.controlPlanes = 3
			}
			w := healthy(test.controlPlanes)
			test.breaks(w)
			var got []string
			text := ""
			for _, f := range Diagnose(w.Evidence).Merged() {
				got = append(got, strings.TrimSpace(fmt.Sprint(f.Severity, " ", f.Code, " ", strings.Join(f.AllNodes(), "+"))))
				if text += f.Message + "\nfix: " + f.Fix + "\n"; f.Fix == "" || strings.Contains(text, "%!") {
					t.Errorf("a finding is malformed: %+v", f)
				}
			}
			if strings.Join(got, ", ") != test.want {
				t.Errorf("got  %s\nwant %s\n%s", strings.Join(got, ", "), test.want, text)
			}
			for _, part := range test.says {
				if !strings.Contains(text, part) {
					t.Errorf("%q is not in:\n%s", part, text)
				}
			}
			for _, part := range test.omits {
				if strings.Contains(text, part) {
					t.Errorf("%q is in:\n%s", part, text)
				}
			}
		})
	}
}

func TestScope(t *testing.T) {
	run(t, []diagnosis{
		{name: "healthy", breaks: all()},
		{name: "one control plane", controlPlanes: 1, breaks: all()},
		{name: "another node's trouble", breaks: all(on("cp2", off), on("w2", off), asking("w1"))},
		{
			name: "what took the cluster down", breaks: all(lostQuorum, asking("w1")),
			want: "error node-unreachable cp2, error node-unreachable cp3, error etcd-no-quorum",
		},
		{
			name:   "a gap is no clean bill",
			breaks: on("w1", func(p *patient) { p.Unread = map[string]string{"memory": "timeout", "services": "timeout"} }),
			want:   "warning not-checked w1", says: []string{"could not read memory, services: timeout"},
		},
	})
}

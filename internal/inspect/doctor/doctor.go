// Package doctor says what is wrong with a cluster and what to run. It is a pure
// function of what was read.
//
// One fault shows in many places: a full disk stops the kubelet, which makes the
// Node NotReady. So the diagnoses run from causes to symptoms, and a later one keeps
// quiet about a node whose trouble an earlier one has explained.
package doctor

import (
	"slices"
	"strings"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/redact"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/plan"
)

// Evidence is all that a diagnosis goes by.
type Evidence struct {
	Facts  *facts.Cluster
	Vitals *facts.Vitals
	// Nodes holds every node of the file.
	Nodes []Node
	// Orphans are the open operations on nodes that the file no longer has.
	Orphans []journal.Entry
	// Running is the run that holds the lock, or nil.
	Running  *journal.Run
	CephGate spec.CephGate
	// Karpenter is nil if it was not read.
	Karpenter *Karpenter
	// Join is how the file has a kubelet join.
	Join        Join
	Authorities []Authority
	// Accepted is the file's list.
	Accepted finding.Accepted
	// Secrets are masked in log lines before those are shortened.
	Secrets *redact.Set
}

// Node is what the file and the journal say about a node, and its own config.
type Node struct {
	// NodeName is the Node's, as far as the file tells.
	Name, NodeName string
	// Home is its address in the file.
	Home   string
	Source finding.Source
	// Asked says that the user wants to hear about the node.
	Asked bool
	// Join is from the config that the node runs.
	Join Join
	// Drifted says that this config is not the file's.
	Drifted bool
	Pending plan.Pending
	Entry   journal.Entry
	// Due says that a reboot of several nodes has yet to do this one.
	Due bool
	// Identity is what speaks against the machine being the box that the file names.
	Identity finding.List
	// Misplaced says that the machine at its address is another node's.
	Misplaced finding.List
	// NTS says that the node gets its time that way, and PlainNTP how it could do without.
	NTS      bool
	PlainNTP string
}

// Join is what a kubelet needs to join.
type Join struct {
	// Token is a facts.TokenHash, and CA the certificate of Kubernetes's.
	Endpoint, Token, CA string
}

// patient is a node with all that was seen of it.
type patient struct {
	Node
	facts.Machine
	facts.MachineVitals
	// Name and NodeName settle which of the above is meant.
	Name, NodeName string
	kube           facts.Node
	conditions     facts.NodeVitals
	registered     bool
	// explained says that a finding accounts for whatever else fails on the node.
	explained bool
}

// exam is one diagnosis in the making.
type exam struct {
	Evidence
	patients, planes []*patient
	members          []facts.Member
	// outage says that a finding accounts for Kubernetes being down.
	outage   bool
	findings finding.List
}

// Diagnose returns the findings, causes first.
func Diagnose(evidence Evidence) finding.List {
	e := newExam(evidence)
	if e.Running != nil {
		e.findings.Add(e.Running.Finding(e.Facts.Taken))
	}
	e.authorities()
	if e.nobodyAnswers() {
		return e.findings
	}
	for _, p := range e.planes {
		e.machine(p)
	}
	e.etcd()
	e.kubernetes()
	for _, p := range e.patients {
		if !p.ControlPlane {
			e.machine(p)
		}
	}
	for _, p := range e.patients {
		if len(p.Misplaced) > 0 {
			continue
		}
		if p.Settled() {
			e.staticPods(p)
			e.join(p)
			e.warnings(p)
		}
		e.leftovers(p)
	}
	e.storage()
	e.unreached()
	e.karpenter()
	e.strays()
	e.unread()
	return e.asked()
}

// machine runs the diagnoses that need nothing but the node itself.
func (e *exam) machine(p *patient) {
	// Whatever else was read is about another node, and any fix would hit the wrong machine.
	if len(p.Misplaced) > 0 {
		e.cause(p, p.Misplaced[0])
		return
	}
	boot := e.Accepted.Apply(gate.OwnDisk(e.Facts, p.Machine, p.Entry.Backup))
	if e.findings.Add(boot...); p.Access == facts.Maintenance && boot.HasErrors() {
		p.explained = true
		return
	}
	if e.access(p); !p.Settled() {
		return
	}
	if p.Install.Error != "" {
		e.cause(p, gate.FailingInstall(p.Machine, e.quote(p.Install.Error)))
		return
	}
	// The fixes for anything else would reboot or repair the node, and are refused until it is installed again.
	if boot.HasErrors() && p.InstallFinished() == facts.No {
		p.explained = true
		return
	}
	e.clock(p)
	e.certificates(p)
	e.volumes(p)
	e.disks(p)
	e.memory(p)
	e.services(p)
}

func newExam(evidence Evidence) *exam {
	e := &exam{Evidence: evidence}
	e.members, _ = gate.Members(evidence.Facts)
	for _, node := range evidence.Nodes {
		i := slices.IndexFunc(evidence.Facts.Machines, func(m facts.Machine) bool { return m.Name == node.Name })
		if i < 0 {
			continue
		}
		p := &patient{
			Node: node, Machine: evidence.Facts.Machines[i], MachineVitals: evidence.Vitals.Machines[node.Name],
			Name: node.Name, NodeName: node.NodeName,
		}
		if p.Machine.NodeName != "" && len(node.Misplaced) == 0 {
			p.NodeName = p.Machine.NodeName
		}
		p.kube, p.registered = evidence.Facts.Kubernetes.Nodes[p.NodeName]
		p.conditions = evidence.Vitals.Kubernetes.Nodes[p.NodeName]
		if e.patients = append(e.patients, p); p.ControlPlane {
			e.planes = append(e.planes, p)
		}
	}
	return e
}

// report adds a finding about a node.
func (e *exam) report(p *patient, f finding.Finding) { e.findings.Add(f.On(p.Name)) }

// cause adds a finding that, as an error, accounts for the node's other troubles.
func (e *exam) cause(p *patient, f finding.Finding) {
	e.report(p, f)
	p.explained = p.explained || f.Severity == finding.Error
}

// asked drops what is about other nodes, except what has taken the whole cluster down.
func (e *exam) asked() finding.List {
	unasked := map[string]bool{}
	for _, p := range e.patients {
		unasked[p.Name] = !p.Asked
	}
	return slices.DeleteFunc(e.findings, func(f finding.Finding) bool {
		return unasked[f.Node] && (!e.outage || f.Severity != finding.Error || !e.Facts.Machine(f.Node).ControlPlane)
	})
}

// whole reports whether the user asked about every node.
func (e *exam) whole() bool {
	return !slices.ContainsFunc(e.Nodes, func(n Node) bool { return !n.Asked })
}

// age returns how long ago a time on a node's clock was.
func (e *exam) age(p *patient, then time.Time) time.Duration {
	return e.Facts.Taken.Add(p.Clock.Ahead).Sub(then)
}

// talosctl returns the start of a command for one node.
func (p *patient) talosctl() string { return "talosctl --nodes " + p.Address }

func sameHost(a, b string) bool {
	a, _, _ = strings.Cut(a, ".")
	b, _, _ = strings.Cut(b, ".")
	return a != "" && strings.EqualFold(a, b)
}

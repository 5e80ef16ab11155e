package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/journal"
	"github.com/talward/talward/internal/machineconfig"
	"github.com/talward/talward/internal/snapshot"
	"github.com/talward/talward/internal/spec"
)

// planner holds what Apply and Reboot have in common.
type planner struct {
	Input
	plan   *Plan
	parser machineconfig.Parser
	// live holds the active config of each configured node that is planned.
	live map[string]*machineconfig.Config
	// expectsCNI says that a new node can be expected to become Ready.
	expectsCNI bool
	// moves says that the command can take a node to a new address.
	moves     bool
	addresses []string
}

func newPlanner(in Input) *planner {
	p := &planner{
		Input: in,
		plan: &Plan{
			Cluster: in.Desired.Cluster.Name.Value, Nodes: []*Node{},
			SeesKubernetes: in.Snapshot.Kubernetes.Reachable, SeesAPIServers: in.Snapshot.SeesAPIServers(),
		},
		live: map[string]*machineconfig.Config{},
	}
	for _, node := range in.Desired.Nodes {
		p.expectsCNI = p.expectsCNI || node.ControlPlane && node.Config.InstallsCNI()
	}
	for _, node := range in.Desired.Cluster.Nodes {
		p.addresses = append(p.addresses, node.Address)
	}
	for _, node := range in.Snapshot.Kubernetes.Nodes {
		p.expectsCNI = p.expectsCNI || node.Ready
	}
	return p
}

func (p *planner) report(findings ...finding.Finding) { p.plan.Findings.Add(findings...) }

// add puts a node in the plan with nothing to do. It marks the node as skipped
// when the machine cannot be worked on.
func (p *planner) add(node *spec.Node) *Node {
	m := p.Snapshot.Machine(node.Name)
	n := &Node{
		Name: node.Name, Pool: node.Pool, Role: node.Role(), Address: node.Address,
		Action: ActionNone, Cost: CostNothing, Changes: []Change{}, Steps: []Step{},
		Desired: p.Desired.Node(node.Name), Seen: m, peers: p.addresses,
	}
	if m.Address != node.Address {
		n.AnswersAt = m.Address
	}
	p.plan.Nodes = append(p.plan.Nodes, n)
	if entry := p.Journal[node.Name]; entry.Open() && entry.Binds(m) {
		n.Entry = entry
	}
	if problems := p.access(n); len(problems) > 0 {
		n.Action = ActionSkip
		p.report(problems...)
	}
	return n
}

func (p *planner) access(n *Node) finding.List {
	m := n.Seen
	unreachable := func(f finding.Finding) finding.List {
		if n.Entry.Open() && n.Entry.Operation == journal.Install && n.Entry.Failed {
			f = gate.StuckInstall(f, n.Network(n.Desired.Config, m.Network), m)
		} else if n.Entry.Open() {
			f = f.Fixf("an interrupted %s left it so; run the same command again, and it waits for the node", n.Entry.Operation)
		}
		return finding.List{f.On(n.Name)}
	}
	switch {
	case m.Access == snapshot.Foreign:
		return finding.List{finding.NodeForeign.Errorf("the machine belongs to another cluster: %s", m.Problem).On(n.Name).
			Fixf("check the node's address and that the secrets are this cluster's; to reuse the machine, reset it from its own cluster")}
	case m.Access == snapshot.Unreachable:
		return unreachable(finding.NodeUnreachable.Errorf("the Talos API does not answer: %s", m.Problem).
			Fixf("check the machine's power and network, or name the nodes to work on"))
	case m.Access == snapshot.Configured && !m.Settled():
		return unreachable(finding.NodeUnreachable.Errorf("the machine is %s", m.Stage).Fixf("wait until it is back"))
	case m.Squatter != "":
		return finding.List{finding.WrongMachine.Errorf("the node answers at %s, and another machine (%s) has its address %s", m.Address, m.Squatter, n.Address).
			On(n.Name).At(n.Desired.Source).Fixf("give the node a free address; to put that machine in its place: talward replace %s", n.Name)}
	case m.Access == snapshot.Configured && n.AnswersAt != "" && !p.moves:
		return finding.List{elsewhere(n)}
	}
	problems := gate.Identity(n.Desired.Node, m)
	for _, other := range p.Snapshot.Machines {
		// Unlike a UUID, a port's address is not shared between boxes.
		if other.Name != m.Name && len(m.Identity.MACs) > 0 && slices.Equal(other.Identity.MACs, m.Identity.MACs) && other.Identity.Same(m.Identity) {
			problems.Add(finding.WrongMachine.Errorf("%s and %s are one machine, which answers at both %s and %s", m.Name, other.Name, m.Address, other.Address).
				On(n.Name).At(n.Desired.Source).Fixf("give each node the address of a machine of its own"))
		}
	}
	return problems
}

// work gives a node its steps, and prepares its journal entry.
func (p *planner) work(n *Node, action Action, operation journal.Operation, r recipe) {
	r.controlPlane = n.Desired.ControlPlane
	n.Action, n.Steps, n.Risk = action, r.steps(), r.risk()

	entry := &n.Entry
	if entry.Open() {
		p.report(finding.OperationOpen.Notef("an interrupted %s is still open, and this plan finishes it", entry.Operation).On(n.Name))
	} else {
		node, registered := p.Snapshot.Kubernetes.Nodes[n.Seen.NodeName]
		*entry = journal.Entry{Node: n.Name, Started: p.Snapshot.Taken.UTC(), Operation: operation}
		entry.MayLackCNI = registered && node.LacksCNI || !p.expectsCNI
	}
	if r.install || r.reboot {
		entry.Operation = operation
	}
	if r.reboot || entry.BootID == "" {
		entry.BootID = n.Seen.BootID
	}
	entry.Address = cmp.Or(n.AnswersAt, entry.Address)
	entry.UUID, entry.MACs = n.Seen.Identity.UUID, n.Seen.Identity.MACs
	entry.Bootstrap, entry.Failed = entry.Bootstrap || r.bootstrap, false
}

// rebooted reports whether the node's open operation has had its reboot.
func rebooted(n *Node) bool {
	return n.Entry.Open() && n.Entry.Touched && n.Entry.BootID != n.Seen.BootID
}

// gateDisruptions asks now what the executor will ask before each one.
func (p *planner) gateDisruptions() {
	// What mends a control plane comes first, so judging the others now would refuse
	// what will be safe by then.
	mending := slices.ContainsFunc(p.plan.Nodes, func(n *Node) bool {
		return n.Desired.ControlPlane && len(n.Steps) > 0 && urgency(n) < ordinary && !n.Risk.Reboot && !n.Risk.CutOff
	})
	for _, n := range p.plan.Nodes {
		if n.Risk == (gate.Risk{}) {
			continue
		}
		for _, f := range gate.Disruption(p.Desired.Cluster, p.Snapshot, n.Desired.Node, n.Risk, p.Snapshot.Kubernetes.Reachable) {
			if !mending || f.Code == finding.GateNotBuilt {
				p.report(f)
			}
		}
	}
	p.notePools()
}

// notePools says when a pool is short of workers before any is rebooted.
func (p *planner) notePools() {
	out := map[string][]string{}
	for _, node := range p.Desired.Nodes {
		if seen, registered := p.Snapshot.Kubernetes.Nodes[node.Config.NodeName()]; registered && (seen.Cordoned || !seen.Ready && !seen.LacksCNI) {
			out[node.Pool] = append(out[node.Pool], node.Name)
		}
	}
	for _, n := range p.plan.Nodes {
		if others := out[n.Pool]; n.Risk.Reboot && !n.Desired.ControlPlane && len(others) > 0 && !slices.Contains(others, n.Name) {
			p.report(finding.PoolDegraded.Warnf("pool %s is already without %s, which maxUnavailable does not count", n.Pool, strings.Join(others, ", ")).On(n.Name))
		}
	}
}

// finish orders the work and settles the findings.
func (p *planner) finish() *Plan {
	p.gateDisruptions()
	p.plan.Batches = batches(p.plan.Nodes)
	findings := p.plan.Findings
	for i, f := range findings {
		accepted := p.Accepted
		if f.Code == finding.DiskNotEmpty && !slices.Contains(p.Named, f.Node) {
			accepted = nil
		}
		findings[i] = accepted.Apply(finding.List{f})[0]
	}
	p.plan.Findings = findings.Merged()
	return p.plan
}

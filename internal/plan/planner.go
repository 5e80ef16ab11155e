package plan

import (
	"cmp"
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/project/render"
)

// planner holds what the commands have in common.
type planner struct {
	Input
	plan   *Plan
	parser machineconfig.Parser
	// live holds the active config of each configured node that is planned.
	live map[string]*machineconfig.Config
	// expectsCNI says that a new node can be expected to become Ready.
	expectsCNI bool
	// operation is the command's.
	operation journal.Operation
	addresses []string
	course    course
	// parsed holds the configs that were read from nodes, by their text.
	parsed map[string]*machineconfig.Config
}

func newPlanner(in Input, operation journal.Operation) *planner {
	in.Accepted = in.Accepted.Within(in.Named)
	p := &planner{
		Input: in, operation: operation,
		plan: &Plan{
			Cluster: in.Desired.Cluster.Name.Value, Nodes: []*Node{},
			SeesKubernetes: in.Facts.Kubernetes.Reachable, SeesAPIServers: in.Facts.SeesAPIServers(),
		},
		live: map[string]*machineconfig.Config{}, parsed: map[string]*machineconfig.Config{},
	}
	for _, node := range in.Desired.Nodes {
		p.expectsCNI = p.expectsCNI || node.ControlPlane && node.Config.InstallsCNI()
	}
	for _, node := range in.Desired.Cluster.Nodes {
		p.addresses = append(p.addresses, node.Address)
	}
	for _, node := range in.Facts.Kubernetes.Nodes {
		p.expectsCNI = p.expectsCNI || node.Ready
	}
	return p
}

func (p *planner) report(findings ...finding.Finding) { p.plan.Findings.Add(findings...) }

// add puts a node in the plan with nothing to do. It marks the node as skipped
// when the machine cannot be worked on.
func (p *planner) add(node *spec.Node) *Node {
	m := p.Facts.Machine(node.Name)
	n := &Node{
		Name: node.Name, Pool: node.Pool, Role: node.Role(), Address: node.Address,
		Action: ActionNone, Cost: CostNothing, Changes: []Change{}, Steps: []Step{},
		Desired: p.Desired.Node(node.Name), Seen: m, Accepted: p.Accepted.For(node.Name), peers: p.addresses,
	}
	if n.Desired == nil {
		// A node that is not in the file has no config.
		n.Desired, n.NodeName = &render.Node{Node: node}, cmp.Or(m.NodeName, StrayNodeName(p.Input, node.Name))
	} else {
		n.NodeName = cmp.Or(m.NodeName, n.Desired.Config.NodeName(), node.Name)
	}
	if m.Address != node.Address {
		n.AnswersAt = m.Address
	}
	p.plan.Nodes = append(p.plan.Nodes, n)
	if entry := p.Journal[node.Name].Pending(); entry.Open() && entry.Binds(m) {
		n.Entry = entry
	}
	p.followPatchedInstaller(n)
	n.Drained = n.Entry.Disrupts && (n.Entry.Touched || p.Facts.Kubernetes.Nodes[n.NodeName].OurCordon)
	if f, held := p.heldByAnother(n); held {
		p.skip(n, f)
	} else if problems := p.access(n); len(problems) > 0 {
		n.Action = ActionSkip
		p.report(problems...)
	}
	return n
}

// heldByAnother keeps apply and reboot off a node in the middle of a wipe, which they
// cannot finish. Naming the node to apply overrules that, so that there is a way out.
func (p *planner) heldByAnother(n *Node) (finding.Finding, bool) {
	entry, held := n.Entry, false
	switch {
	case p.operation != journal.Apply && p.operation != journal.Reboot:
	case entry.Operation == journal.Repair:
		held = entry.Touched && !gate.Wiped(n.Seen, entry.Wipe) && n.Seen.Access != facts.Maintenance
	case entry.Operation == journal.Replace && entry.Replaced != nil:
		held = !entry.Replaced.SucceededBy(n.Seen)
	case entry.Operation == journal.Remove || entry.Operation == journal.Replace:
		held = entry.Touched
	}
	f := finding.OperationOpen.Errorf("the node is in the middle of a %s, and is left out", entry.Operation).Fixf("%s", entry.Command())
	if p.operation == journal.Apply {
		f.Severity, held = finding.Warning, held && !slices.Contains(p.Named, n.Name)
	}
	return f, held
}

func (p *planner) access(n *Node) finding.List {
	m := n.Seen
	unreachable := func(f finding.Finding) finding.List {
		switch {
		case n.Entry.Open() && n.Entry.Operation == journal.Install && n.Entry.Failed && n.Desired.Config != nil:
			f = gate.StuckInstall(f, n.Network(n.Desired.Config, m.Network), m, "")
		case n.Entry.Replaced != nil:
			f = f.Fixf("run the same command again, and it waits for the new machine; if that is dead too: talward remove %s", n.Name)
		case n.Entry.Open():
			f = f.Fixf("an interrupted %s left it so; run the same command again, and it waits for the node; if it is dead: talward replace %s",
				n.Entry.Operation, n.Name)
		}
		return finding.List{f.On(n.Name)}
	}
	removes := p.operation == journal.Remove || p.operation == journal.Replace
	switch {
	case m.Denied:
		return finding.List{finding.NotAuthorized.Errorf("the node does not take talward's certificate for an administrator's").On(n.Name).
			Fixf("leave --talosconfig out, or name one with the role os:admin")}
	// A removal needs no machine, and a replacement's file may name the new one already.
	case removes && (m.Access != facts.Configured || p.operation == journal.Replace):
		return nil
	case m.Access == facts.Foreign:
		return finding.List{finding.NodeForeign.Errorf("the machine belongs to another cluster: %s", m.Problem).On(n.Name).
			Fixf("check the node's address and that the secrets are this cluster's; to reuse the machine, reset it from its own cluster")}
	case m.Access == facts.Unreachable:
		return unreachable(finding.NodeUnreachable.Errorf("the Talos API does not answer: %s", m.Problem).
			Fixf("check the machine's power and network, or name the nodes to work on"))
	case m.Access == facts.Configured && !m.Settled() && (!removes || !n.Entry.ResetSent):
		return unreachable(finding.NodeUnreachable.Errorf("the machine is %s", m.Stage).Fixf("wait until it is back"))
	case m.Squatter != "" && !removes:
		return finding.List{finding.WrongMachine.Errorf("the node answers at %s, and another machine (%s) has its address %s",
			m.Address, m.Squatter, n.Address).
			On(n.Name).At(n.Desired.Source).Fixf("give the node a free address; to put that machine in its place: talward replace %s", n.Name)}
	case m.Access == facts.Configured && n.AnswersAt != "" && p.operation != journal.Apply && !removes:
		return finding.List{elsewhere(n)}
	}
	if misplaced := p.misplaced(n); len(misplaced) > 0 && !removes {
		return misplaced
	}
	problems := gate.Identity(n.Desired.Node, m)
	for _, other := range p.Facts.Machines {
		// Unlike a UUID, a port's address is not shared between boxes.
		sameMACs := len(m.Identity.MACs) > 0 && slices.Equal(other.Identity.MACs, m.Identity.MACs)
		if other.Name != m.Name && sameMACs && other.Identity.Same(m.Identity) {
			problems.Add(finding.WrongMachine.Errorf("%s and %s are one machine, which answers at both %s and %s",
				m.Name, other.Name, m.Address, other.Address).
				On(n.Name).At(n.Desired.Source).Fixf("give each node the address of a machine of its own"))
		}
	}
	return problems
}

// work gives a node its steps, and prepares its journal entry.
func (p *planner) work(n *Node, action Action, operation journal.Operation, r recipe) {
	if n.Desired.Config != nil {
		// Talos and the hooks may quote what the node is sent.
		p.Desired.Redactor.Learn(n.Desired.Config)
	}
	entry := &n.Entry
	node, registered := p.Facts.Kubernetes.Nodes[n.NodeName]
	switch {
	case !entry.Open():
		*entry = journal.Entry{
			Node: n.Name, Started: p.Facts.Taken.UTC(), Operation: operation, Wipe: entry.Wipe, Disks: entry.Disks,
			Programs: entry.Programs, Manifests: entry.Manifests, Sync: entry.Sync, Untaint: entry.Untaint,
		}
		entry.MayLackCNI = registered && node.LacksCNI || !p.expectsCNI
	case entry.Operation == journal.Restore && p.operation != journal.Restore:
		p.report(finding.OperationOpen.Notef("this gives up an unfinished restore of etcd").On(n.Name))
	case entry.Operation == journal.Repair && !r.wipe && gate.Wiped(n.Seen, entry.Wipe):
		p.report(finding.OperationOpen.Notef("an interrupted repair has wiped the node, and this plan finishes it without another wipe").
			On(n.Name).Fixf("if the node has broken since: talward repair %s --again", n.Name))
	case len(entry.Wipe) > 0 && !r.wipe && !r.removes && isIntact(n):
		p.giveUpWipe(n)
	case r.install && (entry.Operation == journal.Repair || entry.Operation == journal.Remove):
		p.report(finding.OperationOpen.Notef("this takes the place of an unfinished %s", entry.Operation).On(n.Name))
	case entry.Operation != p.operation && p.operation != journal.Apply && entry.Rest().Open():
		// noteRest says that it stays open.
	case entry.Operation != journal.Replace || entry.Replaced == nil:
		p.report(finding.OperationOpen.Notef("an interrupted %s is still open, and this plan finishes it", entry.Operation).On(n.Name))
	}
	if r.install || r.reboot {
		entry.Operation = operation
	}
	if r.reboot && !r.resetSent || entry.BootID == "" {
		entry.BootID = n.Seen.BootID
	}
	if n.Seen.Access == facts.Configured || n.Seen.Access == facts.Maintenance && !r.resetSent {
		entry.UUID, entry.MACs = n.Seen.Identity.UUID, n.Seen.Identity.MACs
	}
	entry.Unjoined = r.unjoined
	entry.Home, entry.ControlPlane = n.Address, n.Desired.ControlPlane
	if n.NodeName != n.Name {
		entry.NodeName = n.NodeName
	}
	if entry.Address = cmp.Or(n.AnswersAt, entry.Address); r.removes {
		entry.Address = n.Seen.Address
	}
	if r.wipe && !r.removes && registered && entry.Metadata == nil {
		entry.Metadata = keptMetadata(node)
	}
	if p.operation == journal.Apply && !p.Desired.Live {
		entry.Untaint = slices.Compact(slices.Sorted(slices.Values(n.Metadata.Dropped)))
		noteUpgrade(n, &r)
		r.metadata = len(n.Metadata.Items)+len(entry.Untaint)+len(node.Owned)+len(n.Metadata.Edits(node)) > 0
		// A kubelet registers its taints only with a new Node.
		r.metadataFirst = r.metadata && r.install && registered
	}
	p.noteRest(n)
	entry.Bootstrap, entry.Failed = entry.Bootstrap || r.bootstrap, false

	r.controlPlane = n.Desired.ControlPlane
	r.verifiesBoot = r.install || r.bootstrap || entry.Operation == journal.Install && p.operation == journal.Apply
	entry.Disrupts = entry.Disrupts || r.risk().Reboot
	p.surround(&r, *entry)
	n.Action, n.Steps, n.Risk = action, r.steps(), r.risk()
}

// noteRest says what becomes of an interrupted apply's last steps under another command.
func (p *planner) noteRest(n *Node) {
	n.Settles = p.operation == journal.Apply
	switch {
	case p.operation == journal.Remove && n.Entry.Manifests:
		p.report(finding.OperationOpen.Warnf("an interrupted apply has yet to sync the bootstrap manifests through this node, "+
			"and the removal drops that").
			On(n.Name).Fixf("if the node still works, run talward apply %s first", n.Name))
	case (p.operation == journal.Reboot || p.operation == journal.Repair) && n.Entry.Rest().Open():
		p.report(finding.OperationOpen.Notef("an interrupted apply has steps left, and stays open after this %s", p.operation).
			On(n.Name).Fixf("afterwards: talward apply %s", n.Name))
	}
}

// surround adds to a recipe what the file and the cluster ask for around a disruption.
func (p *planner) surround(r *recipe, entry journal.Entry) {
	hooks := p.Desired.Cluster.Hooks
	r.restores = entry.Metadata != nil
	r.beforeHook = len(hooks.BeforeDisrupt) > 0
	r.afterHook = len(hooks.AfterDisrupt) > 0 && entry.Disrupts
	r.awaitsStorage = entry.Disrupts && (p.Facts.HasStorage() || !p.Facts.Kubernetes.Reachable)
}

// rebooted reports whether the node's open operation has had its reboot.
func rebooted(n *Node) bool {
	return n.Entry.Open() && n.Entry.Touched && n.Entry.BootID != n.Seen.BootID
}

// finish orders the work and settles the findings.
func (p *planner) finish() *Plan {
	p.keepOffRestore()
	p.findUnmounts()
	p.markAlone()
	p.gateDisruptions()
	if p.plan.Batches = batches(p.plan.Nodes); p.operation == journal.Apply {
		p.syncManifestsLast()
	}
	p.noteRun()
	p.plan.Findings = p.Accepted.Apply(p.plan.Findings).Merged()
	return p.plan
}

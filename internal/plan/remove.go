package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
)

// Removal holds the choices of remove and replace.
type Removal struct {
	// WipeDisks names the data disks to wipe, by serial, WWID or path.
	WipeDisks []string
	// SameMachine has a replacement install the old machine again.
	SameMachine bool
}

// Remove plans to take one node out of the cluster.
func (r Removal) Remove(in Input) *Plan {
	p := newPlanner(in, journal.Remove)
	n := p.add(in.Nodes[0])
	if n.Action != ActionSkip {
		p.remove(n, r)
	}
	return p.finishAlone(n)
}

// Replace plans what is next in a replacement: the removal, the wait for the new
// machine, or its install. The file may change between them, so the plan of the
// first two says that another follows.
func (r Removal) Replace(in Input) *Plan {
	name := in.Nodes[0].Name
	entry, m := in.Journal[name], in.Facts.Machine(name)
	r.SameMachine = r.SameMachine || entry.Open() && entry.Operation == journal.Replace && entry.SameMachine
	removed := entry.Open() && entry.Replaced != nil && entry.Binds(m)
	if removed && (entry.Operation != journal.Replace || entry.Replaced.SucceededBy(m) || r.SameMachine && m.Access == facts.Maintenance) {
		return Apply(in)
	}
	p := newPlanner(in, journal.Replace)
	p.plan.Continues = true
	n := p.add(in.Nodes[0])
	switch {
	case n.Action == ActionSkip:
	// A machine that was taken for dead may be back, with its config.
	case removed && m.Access != facts.Configured:
		if r.SameMachine {
			n.Entry.Replaced, n.Entry.SameMachine = &journal.Predecessor{}, true
		}
		n.Action, n.Steps = ActionReplace, []Step{StepOpen, StepAwaitMachine}
	default:
		p.remove(n, r)
	}
	return p.finishAlone(n)
}

func (p *planner) remove(n *Node, options Removal) {
	m, replaces := n.Seen, p.operation == journal.Replace
	node, registered := p.Facts.Kubernetes.Nodes[n.NodeName]
	p.report(gate.Ownership(n.Name, node, m)...)
	live := m.Access == facts.Configured
	if live && !p.isTheNode(n) {
		return
	}
	members := gate.MembersOf(p.Facts, n.Name)
	all, _ := gate.Members(p.Facts)
	mayBeMember := len(members) > 0 || n.Desired.ControlPlane && len(all) == 0
	gone := !replaces && !live && !registered && !mayBeMember && p.Facts.Kubernetes.Reachable && !n.Entry.Open() && !p.sharesMember(n)
	switch {
	case gone && len(options.WipeDisks) > 0:
		p.wipeAfterwards(n, options)
		return
	case gone:
		p.report(finding.Removed.Notef("the node is not in the cluster, so there is nothing to remove").On(n.Name))
		return
	}
	unjoined := p.isUnjoined(n)
	p.begin(n, p.operation)

	resetSent := !live && n.Entry.ResetSent
	r := recipe{
		reboot: true, wipe: live, removes: true, replaces: replaces, resetSent: resetSent,
		unjoined: unjoined, finishesWipe: live || resetSent && !n.Entry.WipeIsProven(),
		// After a reset that failed, the machine may have joined again before it went silent.
		leaves:     n.Desired.ControlPlane && !unjoined && p.mayHoldEtcd(n) && (!resetSent || len(members) > 0),
		dead:       !live && !resetSent && !unjoined,
		removeHook: len(p.Desired.Cluster.Hooks.AfterRemove) > 0 && !options.SameMachine,
	}
	if r.dead && !p.Facts.Kubernetes.Reachable && m.Access != facts.Maintenance {
		p.report(finding.NodeUnreachable.Errorf("the node does not answer at its address, " +
			"and without Kubernetes nothing shows whether its kubelet still runs").
			On(n.Name).Fixf("bring the API server back, or make sure that the machine is off"))
	}
	if r.leaves {
		p.checkOthersAreBack(n)
	}
	// What is in maintenance mode at a dead machine's address may be its successor already.
	oldUUID := cmp.Or(n.Entry.UUID, node.SystemUUID)
	isOldAndBlank := m.Access == facts.Maintenance && (oldUUID == "" || strings.EqualFold(oldUUID, m.Identity.UUID)) &&
		m.Identity.Same(facts.Identity{UUID: m.Identity.UUID, MACs: n.Entry.MACs})
	n.Loss.Leaves, n.Loss.Returns, n.Loss.Destroyed, n.Cost = true, replaces, r.removeHook, CostWipe
	p.decideWipes(n, options, &r, isOldAndBlank)
	if replaces && (!options.SameMachine || n.WipesSystemDisk) {
		p.guardSuccessorsEtcd(n)
	}
	if !unjoined {
		p.noteRemoval(n, len(members) > 0)
	}

	// With no record of the old machine, a blank one may be anybody's, unless the user has named a disk of it.
	provenOld := isOldAndBlank && (oldUUID != "" || len(n.Entry.MACs) > 0 || r.finishesWipe)
	action := ActionRemove
	if replaces {
		action, n.Predecessor = ActionReplace, predecessor(n, options, r, provenOld)
	}
	p.work(n, action, p.operation, r)
	if n.Entry.SameMachine = options.SameMachine; live {
		n.Entry.Install = journal.PredecessorOf(m).Install
	} else if !resetSent && !provenOld {
		// The hooks are told which machine is going.
		n.Entry.UUID, n.Entry.MACs = oldUUID, nil
	}
}

// decideWipes chooses the disks that a removal wipes, or reports why it cannot wipe them.
func (p *planner) decideWipes(n *Node, options Removal, r *recipe, isOldAndBlank bool) {
	m, resetSent := n.Seen, r.resetSent
	switch {
	case m.Access == facts.Configured:
		p.chooseWipes(n, options)
		n.Loss.Locked = gate.LockedToState(m, p.live[n.Name].VolumeKeys())
	case n.Entry.WipeIsProven() && len(newDisks(n, options)) == 0:
	case isOldAndBlank && (resetSent || len(options.WipeDisks)+len(n.Entry.Disks) > 0):
		r.finishesWipe = true
		p.chooseLateWipes(n, options)
	case len(newDisks(n, options)) > 0 && resetSent && m.Access == facts.Unreachable:
		p.report(finding.WipeFailed.Errorf("the machine has taken its reset and does not answer yet, so its disks cannot be told apart").
			On(n.Name).Fixf("run the same command again once it is in maintenance mode"))
	case len(newDisks(n, options)) > 0:
		p.report(finding.WipeFailed.Errorf("the machine neither runs as a node nor answers in maintenance mode, " +
			"so talward wipes none of its disks").
			On(n.Name).Fixf("boot it into maintenance mode, or leave --wipe-disk out"))
	case resetSent:
	case n.Entry.WipesDataDisk():
		p.report(finding.NotWiped.Errorf("this removal set out to wipe a data disk, and the machine no longer answers").
			On(n.Name).Fixf("switch it on, or pass --accept %s", finding.NotWiped))
	case m.Access == facts.Maintenance && !isOldAndBlank:
		p.report(finding.NotWiped.Warnf("another machine has the node's address, " +
			"so the old one's disk is not wiped and keeps the cluster's secrets").
			On(n.Name).Fixf("keep it off, or wipe it before it runs again: with its config it would rejoin"))
	case m.Access != facts.Maintenance:
		p.report(finding.NotWiped.Warnf("the machine does not answer (%s), so its disk is not wiped and keeps the cluster's secrets", m.Problem).
			On(n.Name).Fixf("keep it off, or wipe it before it runs again: with its config it would rejoin"))
	}
}

// predecessor describes the machine that a replacement must not take for the new one.
func predecessor(n *Node, options Removal, r recipe, provenOld bool) *journal.Predecessor {
	switch {
	case options.SameMachine:
	case r.resetSent:
		return &journal.Predecessor{UUID: n.Entry.UUID, MACs: n.Entry.MACs, Install: n.Entry.Install}
	// A blank machine is the new one, unless the hook is about to destroy it.
	case n.Seen.Access == facts.Configured || r.removeHook && provenOld:
		return journal.PredecessorOf(n.Seen)
	}
	return &journal.Predecessor{}
}

// isUnjoined reports whether there is no cluster for the node to leave, as when the first
// install has failed. A machine that is silent counts only while its install is open.
func (p *planner) isUnjoined(n *Node) bool {
	_, registered := p.Facts.Kubernetes.Nodes[n.NodeName]
	if n.Entry.Unjoined && n.Seen.Access != facts.Configured && !registered && len(gate.MembersOf(p.Facts, n.Name)) == 0 {
		return true
	}
	seen := *p.Facts
	if n.Seen.Access != facts.Configured && n.Entry.Operation == journal.Install {
		seen.Machines = slices.DeleteFunc(slices.Clone(seen.Machines), func(m facts.Machine) bool { return m.Name == n.Name })
	}
	// The executor waits for the rest of the proof, but only in front of a wipe.
	return len(p.Facts.ControlPlanes()) > 0 && len(gate.Bootstrap(&seen, n.Seen.Access == facts.Configured)) == 0
}

// sharesMember reports whether the node's name is on a member that another machine runs.
func (p *planner) sharesMember(n *Node) bool {
	return n.Desired.ControlPlane && gate.Departure(p.Facts, n.Name).Has(finding.WrongMachine)
}

// isTheNode refuses a configured machine that is another node of the cluster.
func (p *planner) isTheNode(n *Node) bool {
	live, _, ok := p.readConfigs(n)
	if !ok || !p.matchesFile(n, live) {
		return false
	}
	n.ComesBack = n.Desired.Install.Address.IsSet() || !n.Seen.Proxied && !n.Network(live, n.Seen.Network).Holds(n.Seen.Address)
	return true
}

// noteRemoval says what the cluster is left with.
func (p *planner) noteRemoval(n *Node, isMember bool) {
	if p.isEndpoint(n) && n.Desired.ControlPlane {
		f := finding.AddressLost.Errorf("the node's address is the cluster's endpoint, which new nodes and your kubeconfig depend on").
			On(n.Name).At(p.Desired.Cluster.Endpoint.Source)
		if n.Loss.Returns {
			f.Severity = finding.Warning
		}
		p.report(f.Fixf("make that address the control planes' shared one, or move the endpoint first"))
	}
	if n.Loss.Returns {
		return
	}
	members, _ := gate.Members(p.Facts)
	voters := slices.DeleteFunc(slices.Clone(members), func(m facts.Member) bool { return m.Learner })
	if left := len(voters) - 1; isMember && left > 0 && left%2 == 0 {
		p.report(finding.EvenControlPlanes.Warnf("etcd is left with %d members, which tolerate no more failures than %d", left, left-1).
			On(n.Name).Fixf("add a control plane"))
	}
	if n.Desired.Config != nil {
		p.report(finding.Removed.Notef("the node is still in the file, so apply would install it again").
			On(n.Name).At(n.Desired.Source).Fixf("take it out afterwards"))
	}
}

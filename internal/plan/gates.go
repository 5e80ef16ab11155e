package plan

import (
	"maps"
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/gate/ceph"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
)

// Moment is what the gates of a disruption need to know beside the facts.
type Moment struct {
	Risk gate.Risk
	// Leased says that this run holds the cluster's Lease.
	Leased bool
	// Drained says that this operation has taken the node out of service.
	Drained bool
	// Beside names the other Nodes that this run has out of service.
	Beside []string
}

// Target describes the node to a gate, with its machine as last seen.
func (n *Node) Target(seen *facts.Cluster, m facts.Machine, now Moment) gate.Target {
	node, registered := seen.Kubernetes.Nodes[n.NodeName]
	broken := !m.Settled() || !registered || !node.Ready && !node.LacksCNI
	return gate.Target{Name: n.Name, NodeName: n.NodeName, Machine: m, Down: now.Drained || broken, Beside: now.Beside, Loss: n.Loss}
}

// Gates is every gate in front of a disruption. The planner asks it to refuse early,
// and the executor again before each disruptive step.
func (n *Node) Gates(file *spec.Cluster, seen *facts.Cluster, m facts.Machine, now Moment) finding.List {
	findings := gate.Disruption(seen, n.Desired.Node, now.Risk, now.Leased)
	if !now.Risk.Reboot {
		return findings
	}
	target := n.Target(seen, m, now)
	if n.Loss.Wipes() {
		lost, _ := gate.LocalData(seen, target)
		findings.Add(lost...)
	}
	if seen.Kubernetes.Reachable {
		findings.Add(ceph.Gate(seen, file.Gates.Ceph, target)...)
		if len(n.Loss.Disks) > 0 {
			findings.Add(ceph.Disks(seen, target, n.Loss.Disks).Errors()...)
		}
		findings.Add(gate.Longhorn(seen, target)...)
		// The drain itself is apt to make the user's conditions false.
		if !now.Drained {
			findings.Add(gate.Conditions(seen, file.Gates, target)...)
		}
	} else {
		findings.Add(ceph.Blind(target)...)
	}
	return findings.On(n.Name)
}

// Recovery is what must hold once a node is back and uncordoned, before the next may go.
func (n *Node) Recovery(file *spec.Cluster, seen *facts.Cluster, m facts.Machine, beside []string) finding.List {
	// The wipe may have been an earlier run's.
	replaced := n.Entry.Replaced != nil
	loss := gate.Loss{Volumes: slices.Sorted(maps.Keys(n.Entry.Wipe)), Leaves: replaced, Returns: replaced}
	target := gate.Target{Name: n.Name, NodeName: n.NodeName, Machine: m, Beside: beside, Loss: loss}
	if replaced {
		if lost := ceph.LostOSDs(seen, target); len(lost) > 0 {
			return lost.On(n.Name)
		}
	}
	return slices.Concat(ceph.Recovered(seen, file.Gates.Ceph, target), gate.LonghornRecovered(seen, target)).On(n.Name)
}

// gateDisruptions asks now what the executor will ask before each one.
func (p *planner) gateDisruptions() {
	// What mends a control plane comes first, and so does a node that an earlier run
	// left half-way. Judging the others now would refuse what will be safe by then.
	mending := slices.ContainsFunc(p.plan.Nodes, func(n *Node) bool {
		return n.Desired.ControlPlane && len(n.Steps) > 0 && urgency(n) < ordinary && !n.Risk.Reboot && !n.Risk.CutOff
	})
	resuming := slices.ContainsFunc(p.plan.Nodes, func(n *Node) bool { return n.Drained || n.Action == ActionFinish && n.Entry.Disrupts })
	for _, n := range p.plan.Nodes {
		if n.Risk == (gate.Risk{}) || mending {
			continue
		}
		now := Moment{Risk: n.Risk, Leased: p.Facts.Kubernetes.Reachable, Drained: n.Drained}
		findings := gate.Disruption(p.Facts, n.Desired.Node, now.Risk, now.Leased)
		if !resuming || n.Drained {
			findings = n.Gates(p.Desired.Cluster, p.Facts, n.Seen, now)
		}
		p.report(slices.DeleteFunc(findings, n.waitsOut)...)
		if target := n.Target(p.Facts, n.Seen, now); n.Loss.Wipes() && p.Facts.Kubernetes.Reachable {
			p.report(ceph.Forecast(p.Facts, target).On(n.Name)...)
		}
	}
	p.gatePools()
}

// waitsOut reports whether a finding passes by itself, and so is left to the executor's gate.
// An interrupted drain upsets Rook's budgets: Kubernetes counts an eviction against one for
// two minutes, even if its caller died before the pod was deleted.
func (n *Node) waitsOut(f finding.Finding) bool {
	return f.Code == finding.CephPending || n.Drained && f.Code == finding.CephBudget && f.Severity == finding.Error
}

// checkOSDs holds the disks that an install writes, if any, against Rook's list.
func (p *planner) checkOSDs(n *Node, written ...facts.Disk) {
	if p.Facts.Kubernetes.Reachable {
		p.report(ceph.Disks(p.Facts, n.Target(p.Facts, n.Seen, Moment{}), written).On(n.Name)...)
	}
}

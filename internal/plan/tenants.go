package plan

import (
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/metadata"
)

// The pods of a large cluster are many, and most plans disturb none. So they are read once the
// plan shows which matter, and judged here.

func (p *planner) findUnmounts() {
	for _, n := range p.plan.Nodes {
		if live := p.live[n.Name]; p.operation == journal.Apply && live != nil && len(n.Changes) > 0 && len(n.Steps) > 0 {
			kept := n.Desired.Config.Mounts()
			n.Unmounts = gate.Mounted(n.Seen, slices.DeleteFunc(live.Mounts(), func(folder string) bool { return slices.Contains(kept, folder) }))
		}
	}
}

// Emptied returns the nodes whose pods the plan evicts, or deletes with their Node.
func (p *Plan) Emptied(kubernetes facts.Kubernetes) (nodes []*Node) {
	for _, n := range p.Nodes {
		// A cluster's only node is not drained.
		drains := slices.Contains(n.Steps, StepDrain) && len(kubernetes.Nodes) > 1
		if _, registered := kubernetes.Nodes[n.NodeName]; registered && (drains || slices.Contains(n.Steps, StepDeleteNode)) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// JudgeTenants returns what emptying the nodes destroys.
func JudgeTenants(nodes []*Node, tenants facts.Tenants) (findings finding.List) {
	if tenants.Problem != "" {
		return finding.List{finding.UnmanagedPods.Warnf("the pods cannot be read (%s), "+
			"so a drain may yet stop at one that has no controller", tenants.Problem)}
	}
	var scratch []string
	for _, n := range nodes {
		unmanaged := gate.Unmanaged(tenants.Unmanaged[n.NodeName]).On(n.Name)
		if slices.Contains(n.Steps, StepDrain) {
			scratch = append(scratch, tenants.Scratch[n.NodeName]...)
		} else if len(unmanaged) > 0 {
			// They have ended with their machine.
			unmanaged[0].Severity, unmanaged[0].Fix = finding.Warning, "make them again afterwards"
		}
		findings.Add(n.Accepted.Apply(unmanaged)...)
	}
	return append(findings, gate.Scratch(scratch)...)
}

// JudgeUnmounts returns what the node's new config takes volumes from.
func (n *Node) JudgeUnmounts(claims facts.Claims, longhorn facts.Longhorn) finding.List {
	return n.Accepted.Apply(gate.Unmount(claims, longhorn, n.Unmounts).On(n.Name))
}

// JudgeTaint refuses a NoExecute taint that would evict pods, or may.
func (n *Node) JudgeTaint(taint metadata.Edit, evicted []string, problem error) finding.List {
	if problem != nil {
		evicted = []string{"any that does not tolerate it (the pods cannot be read)"}
	}
	return n.Accepted.Apply(gate.Evicted(taint.ID(), evicted, taint.Source).On(n.Name))
}

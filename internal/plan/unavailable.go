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

// gatePools counts the workers that are down or cordoned against maxUnavailable. A command
// that wipes only gets a warning, since one broken node must not keep another from being mended.
func (p *planner) gatePools() {
	mends := map[string]bool{}
	for _, n := range p.plan.Nodes {
		node, registered := p.Facts.Kubernetes.Nodes[n.NodeName]
		n.unavailable = registered && gate.Unavailable(node)
		mends[n.NodeName] = slices.Contains(n.Steps, StepUncordon) && (!node.Cordoned || node.OurCordon)
	}
	members, out := map[string][]string{}, map[string][]string{}
	for _, desired := range p.Desired.Nodes {
		name := cmp.Or(desired.Config.NodeName(), desired.Name)
		members[desired.Pool] = append(members[desired.Pool], name)
		// What the plan brings back goes first.
		if node, registered := p.Facts.Kubernetes.Nodes[name]; registered && gate.Unavailable(node) && !mends[name] {
			out[desired.Pool] = append(out[desired.Pool], name)
		}
	}
	rollsOut := (p.operation == journal.Apply || p.operation == journal.Reboot) && !p.Desired.Live
	for _, n := range p.plan.Nodes {
		if !n.Risk.Reboot || n.Desired.ControlPlane {
			continue
		}
		if rollsOut && len(members[n.Pool]) > n.Desired.MaxUnavailable {
			n.PoolNodes = members[n.Pool]
		}
		shut := gate.Pool(n.Desired.Node, out[n.Pool])
		switch {
		case len(out[n.Pool]) == 0 || n.unavailable:
		case rollsOut && len(shut) > 0:
			p.report(shut...)
		default:
			p.report(finding.PoolDegraded.Warnf("pool %s is already without %s", n.Pool, strings.Join(out[n.Pool], ", ")).On(n.Name))
		}
	}
}

// PoolGate holds a node back while its pool has no more to spare. It needs every Node.
// beside names those that this run has out of service, or is about to cordon.
func (n *Node) PoolGate(kubernetes facts.Kubernetes, beside []string) finding.List {
	if node, registered := kubernetes.Nodes[n.NodeName]; len(n.PoolNodes) == 0 || !registered || gate.Unavailable(node) {
		return nil
	}
	var out []string
	for _, name := range n.PoolNodes {
		if node, registered := kubernetes.Nodes[name]; registered && gate.Unavailable(node) || slices.Contains(beside, name) {
			out = append(out, name)
		}
	}
	return gate.Pool(n.Desired.Node, out)
}

package plan

import "slices"

// markAlone finds the node that will be the cluster's only one when its turn comes.
func (p *planner) markAlone() {
	cluster, kubernetes := p.Desired.Cluster, p.Facts.Kubernetes
	for _, n := range p.plan.Nodes {
		if _, registered := kubernetes.Nodes[n.NodeName]; kubernetes.Reachable {
			n.Alone = registered && len(kubernetes.Nodes) == 1 &&
				!slices.ContainsFunc(p.plan.Nodes, func(other *Node) bool { return other != n && other.Action == ActionInstall })
		} else {
			n.Alone = len(cluster.Nodes) == 1 && cluster.Nodes[0].Name == n.Name && len(cluster.ClusterAPIPools)+len(cluster.HetznerPools) == 0
		}
	}
}

// ExpectedSteps returns the steps to show. The only node is neither cordoned nor drained, as
// its pods have nowhere to go. Steps keeps both, in case another Node has joined by then.
func (n *Node) ExpectedSteps() []Step {
	return slices.DeleteFunc(slices.Clone(n.Steps), func(step Step) bool { return n.Alone && (step == StepCordon || step == StepDrain) })
}

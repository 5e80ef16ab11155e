package plan

import (
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
)

// halfWay are the findings about a node in the middle of an operation. They take the
// operation for interrupted, and their fixes would get in the way of a run that lives.
var halfWay = []finding.Code{
	finding.OperationOpen, finding.NodeUnreachable, finding.NodeUnhealthy,
	finding.StagedConfig, finding.UnconfirmedTry, finding.UpgradeNeeded, finding.UpgradePath,
}

// noteRun says who else is at work, and where. What blocked the plan still does.
func (p *planner) noteRun() {
	run := p.Running
	if run == nil {
		return
	}
	p.report(run.Finding(p.Facts.Taken))
	for _, node := range p.Desired.Cluster.Nodes {
		entry := p.Journal[node.Name]
		if !run.Wrote(entry) {
			continue
		}
		caused := func(f finding.Finding) bool {
			return f.Node == node.Name && slices.Contains(halfWay, f.Code) ||
				f.Code == finding.ClusterExists && entry.Bootstrap || f.Code == finding.RestoreOpen && entry.Operation == journal.Restore
		}
		blocks := slices.ContainsFunc(p.Accepted.Apply(p.plan.Findings).Errors(), caused)
		p.plan.Findings = slices.DeleteFunc(p.plan.Findings, caused)
		f := finding.OperationOpen.Notef("its %s is under way, in the run of %s", entry.Operation, run.Who()).On(node.Name)
		if blocks {
			f.Severity, f.Fix = finding.Error, "wait for that run to finish, since no plan can be made until then"
		}
		if blocks || p.plan.Node(node.Name) != nil {
			p.report(f)
		}
	}
}

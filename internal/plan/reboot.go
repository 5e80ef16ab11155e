package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/project/check"
)

// Reboot plans to reboot the nodes, with the configs that they have.
func Reboot(in Input) *Plan {
	p := newPlanner(in, journal.Reboot)
	if p.plan.Reboots = true; len(in.Nodes) > 1 {
		var names []string
		for _, node := range in.Nodes {
			names = append(names, node.Name)
		}
		p.plan.Series = machineconfig.Hash([]byte(strings.Join(names, " ")))
	}
	for _, node := range in.Nodes {
		n := p.add(node)
		earlier := in.Journal[node.Name]
		switch {
		case n.Action == ActionSkip:
		case n.Seen.Access == facts.Maintenance:
			p.skip(n, finding.NodeNotInstalled.Errorf("the machine is in maintenance mode").Fixf("talward apply %s", n.Name))
		case earlier.DoneIn != "" && earlier.DoneIn == p.plan.Series && earlier.Binds(n.Seen) && !earlier.Lapsed(in.Facts.Taken):
			p.skip(n, finding.OperationOpen.Notef("already rebooted by an unfinished run of this command"))
		// When a reboot has failed to bring the node back, asking again means another.
		case rebooted(n) && n.Entry.Operation == journal.Reboot && (!n.Entry.Failed || p.health(n.Seen) == ""):
			p.work(n, ActionFinish, journal.Reboot, recipe{})
		default:
			p.reboot(n)
		}
	}
	return p.finish()
}

func (p *planner) reboot(n *Node) {
	if _, ok := p.nextBoot(n); ok {
		n.Cost = CostReboot
		p.work(n, ActionReboot, journal.Reboot, recipe{reboot: true})
	}
}

// nextBoot returns the config that the node would boot with, if Talos shows it, and
// refuses what would make that boot a surprise.
func (p *planner) nextBoot(n *Node) (config *machineconfig.Config, ok bool) {
	live, saved, ok := p.readConfigs(n)
	if !ok {
		return nil, false
	}
	p.checkBoot(n, true)
	next := live
	switch n.Pending {
	case PendingStaged:
		if next = saved; len(machineconfig.Diff(saved, n.Desired.Config)) > 0 {
			p.report(finding.StagedConfig.Errorf("the reboot would load a staged config that is not the file's").
				On(n.Name).Fixf("talward plan %s", n.Name))
		}
	case PendingTry:
		next = saved
		p.report(finding.UnconfirmedTry.Errorf("the reboot would drop a config that is being tried and is not saved").
			On(n.Name).Fixf("talward plan %s", n.Name))
	}
	if next != nil {
		hazards := check.Run(p.Desired, []check.Subject{{Node: n.Desired.Node, Config: next}})
		p.report(slices.DeleteFunc(hazards, func(f finding.Finding) bool { return f.Severity != finding.Error || !check.BreaksBoot(f.Code) })...)
		p.report(slices.DeleteFunc(n.Network(next, n.Seen.Network).Check(), func(f finding.Finding) bool {
			return f.Code != finding.LinkDown
		})...)
	}
	return next, p.matchesFile(n, live)
}

// matchesFile refuses a machine that is another node than the file has at its address.
func (p *planner) matchesFile(n *Node, live *machineconfig.Config) bool {
	if live.IsControlPlane() != n.Desired.ControlPlane {
		p.skip(n, finding.WrongMachine.Errorf("the file has a %s at %s, but the machine there is a %s",
			n.Role, n.Address, live.Get("machine.type").Text()).
			At(n.Desired.Source).Fixf("correct the node's address or its pool"))
		return false
	}
	if n.Desired.Config == nil {
		return true
	}
	if name, have := n.Desired.Config.NodeName(), cmp.Or(n.Seen.NodeName, live.NodeName()); name != "" && have != "" && name != have {
		p.skip(n, finding.WrongMachine.Errorf("the machine at %s is node %s", n.Address, have).
			At(n.Desired.Source).Fixf("correct the node's address"))
		return false
	}
	return true
}

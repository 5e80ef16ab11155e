package plan

import (
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/redact"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// effect adds up what the node would do on its way from a config to the desired one.
func (p *planner) effect(n *Node, from *machineconfig.Config) machineconfig.Effect {
	return effectBetween(n, from, n.Desired.Config)
}

func effectBetween(n *Node, from, to *machineconfig.Config) (total machineconfig.Effect) {
	for _, difference := range machineconfig.Diff(from, to) {
		effect := effectOf(n, from, to, difference)
		total.Reboot = total.Reboot || effect.Reboot
		total.CanCutOff = total.CanCutOff || effect.CanCutOff
		total.Sync = total.Sync || effect.Sync
		total.Restarts = append(total.Restarts, effect.Restarts...)
		total.Manifests = append(total.Manifests, effect.Manifests...)
	}
	slices.Sort(total.Restarts)
	total.Restarts = slices.Compact(total.Restarts)
	return total
}

func effectOf(n *Node, from, to *machineconfig.Config, d machineconfig.Difference) machineconfig.Effect {
	if isUnmade(n, d) {
		return machineconfig.Effect{}
	}
	return to.EffectOf(from, d, n.Seen.TalosVersion.Minor)
}

// compare fills in a node's changes and their cost.
func (p *planner) compare(n *Node, live *machineconfig.Config) machineconfig.Effect {
	talos := n.Seen.TalosVersion.Minor
	cost := CostReinstall
	for _, difference := range machineconfig.Diff(live, n.Desired.Config) {
		change := p.describe(difference, effectOf(n, live, n.Desired.Config, difference))
		n.Changes, cost = append(n.Changes, change), higher(cost, change.Cost)
	}
	total := p.effect(n, live)
	p.compareManifests(n, live, total)
	if len(n.Changes) > 0 {
		n.Cost = cost
	}
	sends := len(n.Changes) > 0 || n.Pending == PendingStaged
	if sends && !total.Reboot && machineconfig.RefusesImmediate(live, n.Desired.Config, talos) {
		total.Reboot, n.Cost = true, CostReboot
		p.report(finding.ConfigWarning.Notef("Talos insists on a reboot, " +
			"because the node's config has an empty list or section that the new one leaves out").On(n.Name))
	}
	if !total.Reboot {
		// An extension's service that does not run has nothing to restart.
		n.Restarts = slices.DeleteFunc(slices.Clone(total.Restarts), func(name string) bool {
			_, runs := n.Seen.Programs[name]
			return machineconfig.IsExtension(name) && !runs
		})
	}

	switch n.Pending {
	case PendingStaged:
		if !slices.Equal(n.Seen.Persistent.Bytes, n.Desired.Bytes) {
			p.report(finding.StagedConfig.Warnf("the node has a staged config for its next boot, and apply replaces it with the file's").
				On(n.Name).Fixf("to keep what was staged, put it in the cluster file first"))
		} else {
			p.report(finding.StagedConfig.Notef("the file's config is staged, and not active yet").On(n.Name))
		}
	case PendingTry:
		p.report(finding.UnconfirmedTry.Warnf("the node runs a config in try mode that is not saved, and apply saves the file's").On(n.Name))
	}
	return total
}

func (p *planner) describe(d machineconfig.Difference, effect machineconfig.Effect) Change {
	return describe(p.Desired.Redactor, d, effect)
}

func describe(redactor *machineconfig.Redactor, d machineconfig.Difference, effect machineconfig.Effect) Change {
	value := d.Value()
	change := Change{Op: OpChange, Cost: CostNothing, Source: d.New.Source()}
	change.Document, change.Field = redactor.Name(value)
	switch {
	case effect.Reboot:
		change.Cost = CostReboot
	case slices.Contains(effect.Restarts, machineconfig.Kubelet):
		change.Cost = CostKubeletRestart
	case effect.Sync:
		change.Cost = CostSync
	case effect.Reinstall:
		change.Cost = CostReinstall
	}
	switch {
	case d.Old.Node == nil:
		change.Op, change.New = OpAdd, redactor.Show(d.New)
	case d.New.Node == nil:
		change.Op, change.Old = OpRemove, redactor.ShowOrphan(d.Old)
	case redactor.Hides(d.Old) || redactor.Hides(d.New):
		change.Old, change.New = redact.Mask, redact.Mask
	default:
		change.Old, change.New = redactor.ShowOrphan(d.Old), redactor.Show(d.New)
	}
	if len(value.Path) == 0 {
		change.Old, change.New = "", ""
	}
	return change
}

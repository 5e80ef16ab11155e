package plan

import (
	"slices"

	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// A config that needs a reboot is staged, so that it shows as a difference until that reboot. A try
// and a pull need it active earlier, and then only the journal knows that the reboot is still due.

// owesBoot reports whether an interrupted run has made such a config active.
func owesBoot(n *Node) bool {
	return n.Entry.Touched && !rebooted(n) && slices.Contains(n.Entry.Unbooted, machineconfig.Hash(n.Seen.Active.Bytes))
}

// noteUnbooted prepares the journal for the configs that become active ahead of their reboot.
func (p *planner) noteUnbooted(n *Node, live *machineconfig.Config, r recipe, owed bool) {
	n.Entry.Unbooted = nil
	var early [][]byte
	if owed {
		early = append(early, n.Seen.Active.Bytes)
	}
	if r.reboot && r.try {
		early = append(early, n.Trial)
	}
	if r.reboot && r.apply {
		early = append(early, n.Desired.Bytes)
	}
	for _, text := range early {
		if config, err := p.parse(text, n.Desired); err != nil || owed || effectBetween(n, live, config).Reboot {
			n.Entry.Unbooted = append(n.Entry.Unbooted, machineconfig.Hash(text))
		}
	}
}

// applyBeforePull makes a config active that would be staged, where an upgrade's pull needs
// it: Talos's own pulls use new credentials at once, and only the pods' need the reboot.
func applyBeforePull(n *Node, live *machineconfig.Config, r *recipe) {
	if r.upgrade && r.pullsLate && r.stage && !r.try && !r.drains && !r.detour &&
		!machineconfig.RefusesImmediate(live, n.Desired.Config, n.Seen.TalosVersion.Minor) {
		r.stage, r.apply = false, true
	}
}

// skipStageAfterTry drops the staging where the try has the whole config, which is then saved already.
func (p *planner) skipStageAfterTry(n *Node, live *machineconfig.Config, r *recipe) {
	if !r.try || !r.stage || machineconfig.RefusesImmediate(live, n.Desired.Config, n.Seen.TalosVersion.Minor) {
		return
	}
	if trial, err := p.parse(n.Trial, n.Desired); err == nil && len(machineconfig.Diff(trial, n.Desired.Config)) == 0 {
		n.Trial, r.stage = n.Desired.Bytes, false
	}
}

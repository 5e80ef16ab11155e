package plan

import (
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
)

// checkBoot reports a node that does not run from its disk. Where the firmware cannot tell
// a failed install from a boot order, that is an error only for a plan that counts on the disk.
func (p *planner) checkBoot(n *Node, countsOnDisk bool) {
	var restore *journal.Backup
	if p.operation == journal.Restore {
		restore = &journal.Backup{Path: p.Backup.Path}
	}
	for _, f := range gate.OwnDisk(p.Facts, n.Seen, restore) {
		if !countsOnDisk && n.Seen.InstallFinished() == facts.Unknown {
			f.Severity = finding.Warning
		}
		p.report(f)
	}
}

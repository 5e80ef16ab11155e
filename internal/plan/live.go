package plan

import (
	"bytes"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/model/facts"
)

// keepToAmending leaves a node alone that needs more than a change to the config that it
// runs. Without the cluster file, it is unknown what anyone else's work was to end in.
func (p *planner) keepToAmending(n *Node) {
	entry := n.Entry
	saved := n.Seen.Persistent.Bytes
	switch {
	case n.Action == ActionSkip:
	case n.Seen.Access == facts.Maintenance:
		p.skip(n, finding.NodeNotInstalled.Errorf("the machine is in maintenance mode").Fixf("install it first"))
	case entry.Open() && (entry.Operation != journal.Apply || entry.Try != "" || entry.Programs || entry.Manifests || len(entry.Untaint) > 0):
		p.skip(n, finding.OperationOpen.Errorf("the node is in the middle of an unfinished %s", entry.Operation).Fixf("%s", entry.Command()))
	case bytes.Equal(saved, n.Desired.Bytes):
	default:
		if _, _, ok := p.readConfigs(n); ok && n.Pending == PendingStaged {
			p.skip(n, finding.StagedConfig.Errorf("the node has a staged config for its next boot, which this would drop").
				Fixf("talward reboot %s", n.Name))
		} else if ok && n.Pending == PendingTry {
			p.skip(n, finding.UnconfirmedTry.Errorf("the node runs a config in try mode, which this would save").
				Fixf("wait until it is saved or rolled back"))
		}
	}
}

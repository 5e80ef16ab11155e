package plan

import (
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// guardBacking refuses to turn a folder of EPHEMERAL into a partition, or back. Talos 1.14
// rejects the whole config for that.
func (p *planner) guardBacking(n *Node) {
	volumes := n.Desired.Config.Volumes()
	for _, id := range machineconfig.SeparableVolumes {
		have, known := n.Seen.Volumes[id]
		// Before 1.14 they are folders, and most have no volume of that name.
		if !n.Seen.TalosVersion.Has(version.SeparableVolumes) {
			have, known = n.Seen.Volumes["EPHEMERAL"]
			have.Type = "directory"
		}
		i := slices.IndexFunc(volumes, func(v machineconfig.Volume) bool { return v.ID == id && v.AsksForPartition() })
		const reinstall = "to install the node again with this layout: talward replace %s --same-machine; "
		switch {
		case !known || !have.Ready() || (i >= 0) == (have.Type == "partition"):
		case i >= 0:
			p.report(finding.ConfigInvalid.Errorf("%s is a folder of EPHEMERAL on this node, "+
				"and Talos gives it a partition only when it installs", id).
				On(n.Name).At(volumes[i].Source()).Fixf(reinstall+"until then, give that VolumeConfig only to new nodes", n.Name))
		default:
			p.report(finding.ConfigInvalid.Errorf("%s has a partition on this node, "+
				"and Talos takes no config that would make it a folder of EPHEMERAL again", id).
				On(n.Name).At(n.Desired.Source).Fixf("put the VolumeConfig named %s back, with its provisioning", id))
		}
	}
}

// isUnmade reports whether a difference is in a volume that Talos has yet to make, and so reads anew.
func isUnmade(n *Node, d machineconfig.Difference) bool {
	have, known := n.Seen.Volumes[d.Value().Document.ID.VolumeID()]
	return known && !have.Ready() && have.Location == "" && d.Value().Document.ID.Kind != "VolumeConfig"
}

package gate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
)

// Going is the Nodes that Cluster API or Karpenter may delete, with their machines and all their disks.
type Going struct {
	Nodes []string
	// Count is how many of them go. It is fewer than all when a pool shrinks.
	Count int
}

// PoolData is LocalData for the Nodes of a pool, whose machines talward cannot ask or copy from.
// all has those of every pool in the plan, as nothing waits for Longhorn to rebuild between them.
func PoolData(pool string, seen facts.PoolNodes, all Going) (findings finding.List) {
	var lines, named, unseen []string
	for _, claims := range seen.Claims {
		t := Target{Name: claims.Node, Beside: all.Nodes, Loss: Loss{Leaves: true}}
		for _, claim := range claims.Volumes {
			if claim.Name != "" {
				lines = append(lines, describeLoss(claim)+" on "+claims.Node)
			}
		}
		for _, volume := range seen.Longhorn.Volumes {
			replica, isLast := lastReplica(seen.Longhorn, volume, t)
			if isLast && len(servingNodes(seen.Longhorn, volume)) <= all.Count && !slices.Contains(named, volume.Name) {
				named, lines = append(named, volume.Name), append(lines, describeReplica(volume, replica)+" on "+claims.Node)
			}
		}
		for _, folder := range doubtful(claims) {
			if line := fmt.Sprintf("%s (%s)", folder.Path, folder.Pod); !folder.Elsewhere && !slices.Contains(unseen, line) {
				unseen = append(unseen, line)
			}
		}
	}
	accept := finding.Grant{Code: finding.LocalData, Node: pool}
	if len(lines) > 0 {
		findings.Add(finding.LocalData.Errorf("the machines that pool %s may delete have the only copy of:%s", pool, indented(lines)).
			Fixf("stop what writes there, and move the data to nodes that stay. Then, or if it is not needed, pass --accept %s", accept))
	}
	if problem := cmp.Or(seen.Problem, seen.Longhorn.Problem); problem != "" {
		findings.Add(claimsUnknown(Target{Name: "the machines of pool " + pool}, problem).
			Fixf("try again once that can be read. If the machines hold nothing that you need, pass --accept %s", accept))
	}
	if len(unseen) > 0 {
		findings.Add(finding.LocalData.Errorf("the machines of pool %s may have data in these hostPath volumes, which is deleted with them:%s",
			pool, indented(unseen)).
			Fixf("move the data, and keep those pods off the pool with a nodeSelector. Or, if it is not needed, pass --accept %s", accept))
	}
	return findings.On(pool)
}

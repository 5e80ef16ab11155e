package plan

import (
	"testing"

	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/machineconfig"
	"github.com/talward/talward/internal/snapshot"
)

// Karpenter runs on the cluster's own nodes, so its absence must not keep them from being installed.
func TestAWaitingHetznerPoolBlocksOnlyARunThatIsForIt(t *testing.T) {
	for _, c := range []struct {
		all, blocked bool
		nodes        []*Node
	}{
		{all: true, nodes: []*Node{{Name: "cp1"}}},
		{all: true, blocked: true},
		{nodes: []*Node{{Name: "cp1"}}, blocked: true},
	} {
		waiting := &snapshot.Pool{
			Name: "burst", Karpenter: &snapshot.KarpenterState{},
			Management: &snapshot.Management{Problems: finding.List{finding.PoolWaiting.Errorf("no answer")}},
		}
		p := &Plan{Nodes: c.nodes}
		p.AddPools(PoolInput{Pools: []*snapshot.Pool{waiting}, All: c.all, Redactor: &machineconfig.Redactor{}})
		if p.Blocked() != c.blocked || !p.Findings.Has(finding.PoolWaiting) || p.Pools[0].Action != ActionSkip || p.HasWork() {
			t.Errorf("%+v gives %v and %+v", c, p.Findings, p.Pools[0])
		}
	}
}

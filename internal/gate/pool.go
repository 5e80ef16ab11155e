package gate

import (
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
)

// Unavailable reports whether a Node takes no pods. One that only waits for the cluster's CNI does not count.
func Unavailable(node facts.Node) bool { return node.Cordoned || !node.Ready && !node.LacksCNI }

// Pool refuses to take a worker out of service while its pool has no more to spare. out
// names the pool's other Nodes that are unavailable.
func Pool(node *spec.Node, out []string) finding.List {
	if len(out) < node.MaxUnavailable {
		return nil
	}
	names := finding.FewOf(slices.Sorted(slices.Values(out)))
	return finding.List{finding.PoolDegraded.Errorf("pool %s may be without %d of its nodes, and it is already without %d: %s",
		node.Pool, node.MaxUnavailable, len(out), names).
		On(node.Name).Fixf("bring those back first, or raise the pool's maxUnavailable; talward doctor says what they lack")}
}

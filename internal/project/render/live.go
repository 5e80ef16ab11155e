package render

import (
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// Live is what a cluster should be when nothing but its nodes says so: the configs are
// their own. A node whose config could not be read is left out.
func Live(cluster *spec.Cluster, nodes []*Node, redactor *machineconfig.Redactor) *Desired {
	desired := &Desired{Cluster: cluster, Nodes: nodes, Redactor: redactor, Live: true, byName: map[string]*Node{}}
	for _, node := range nodes {
		desired.byName[node.Name] = node
	}
	return desired
}

package observe

import (
	"context"

	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/model/facts"
)

// ReadForUpgrade adds the deprecated APIs in use, but only while a kubelet is a minor
// version behind the file: the API servers' metrics are large.
func (o *Observer) ReadForUpgrade(ctx context.Context, seen *facts.Cluster) {
	for _, node := range seen.Kubernetes.Nodes {
		if kubelet, err := version.Parse(node.KubeletVersion); err == nil && kubelet.Minor < o.cluster.KubernetesVersion.Minor {
			seen.Deprecated = o.Kube.ReadDeprecated(ctx)
			return
		}
	}
}

package observe

import (
	"context"

	"github.com/talward/talward/internal/snapshot"
	"github.com/talward/talward/internal/version"
)

// ReadForUpgrade adds the deprecated APIs in use, but only while a kubelet is a minor
// version behind the file: the API servers' metrics are large.
func (o *Observer) ReadForUpgrade(ctx context.Context, seen *snapshot.Cluster) {
	for _, node := range seen.Kubernetes.Nodes {
		if kubelet, err := version.Parse(node.KubeletVersion); err == nil && kubelet.Minor < o.cluster.KubernetesVersion.Minor {
			seen.Deprecated = o.Kube.ReadDeprecated(ctx)
			return
		}
	}
}

// Package manifest has what the Kubernetes objects of every kind of pool have in common:
// talward's labels, the user's patches, and one way to write them as YAML.
package manifest

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// The labels on every object, by which those of a pool are found again.
const (
	ManagedByLabel = "app.kubernetes.io/managed-by"
	ManagedBy      = "talward"
	// ClusterLabel holds the name in the cluster file, which may not be a Cluster object's.
	ClusterLabel = "talward.dev/cluster"
	PoolLabel    = "talward.dev/pool"
)

// New starts an object of a pool.
func New(apiVersion, kind, name, cluster, pool string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion(apiVersion)
	object.SetKind(kind)
	object.SetName(name)
	object.SetLabels(map[string]string{ManagedByLabel: ManagedBy, ClusterLabel: cluster, PoolLabel: pool})
	return object
}

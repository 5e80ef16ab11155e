// Package capi builds the Cluster API objects of a pool. It reads no file and
// contacts no cluster, and the same input gives the same objects.
//
// Cluster API replaces a pool's machines when the name of one of its templates
// changes, and never looks at what is in them. So a template's name ends in a
// hash of its spec, and whatever can change in place is kept out of the spec.
// Anything here that changes a spec for the same input rolls every user's pools.
package capi

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/talward/talward/internal/base/finding"
)

// Pool is what a Cluster API pool should be in its management cluster.
type Pool struct {
	Name string
	// Context and Kubeconfig are empty unless the file sets them. Kubeconfig can be opened as it is.
	Context, Kubeconfig string
	Namespace           string
	Source              finding.Source
	// Objects are in the order to apply them: the templates or the Secret, the
	// MachineDeployment, and the health check. The Secret's data must not be shown,
	// and changes under the same name when its token does.
	Objects []*unstructured.Unstructured
}

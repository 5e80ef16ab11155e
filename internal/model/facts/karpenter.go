package facts

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/talward/talward/internal/base/version"
)

// NodePoolLabel names the NodePool of a NodeClaim or a Node.
const NodePoolLabel = "karpenter.sh/nodepool"

// KarpenterState is what the cluster has of Karpenter and its Hetzner provider.
type KarpenterState struct {
	// Problem says why nothing could be read.
	Problem string
	// Missing names a kind that the cluster does not serve.
	Missing string

	NodePools, Classes []KarpenterObject
	// Claims are those of an HCloudNodeClass.
	Claims []NodeClaim
	// Nodes are those that Karpenter has registered.
	Nodes map[string]Node
	// APIServer is the version of the one that answered.
	APIServer version.Version
}

// KarpenterObject is what is common to Karpenter's kinds.
type KarpenterObject struct {
	Name                string
	Labels, Annotations map[string]string
	Created             time.Time
	Deleting            bool
	Conditions          []metav1.Condition
	// Class names the HCloudNodeClass of a NodePool or a NodeClaim that has one.
	Class string
}

// Condition returns the condition of a type, or the zero one.
func (o KarpenterObject) Condition(kind string) metav1.Condition {
	if found := meta.FindStatusCondition(o.Conditions, kind); found != nil {
		return *found
	}
	return metav1.Condition{}
}

// Is reports whether a condition is true.
func (o KarpenterObject) Is(kind string) bool { return meta.IsStatusConditionTrue(o.Conditions, kind) }

// Named returns the object of a name, or nil.
func Named(objects []KarpenterObject, name string) *KarpenterObject {
	if i := slices.IndexFunc(objects, func(o KarpenterObject) bool { return o.Name == name }); i >= 0 {
		return &objects[i]
	}
	return nil
}

// NodeClaim is Karpenter's record of a server, which has the same name.
type NodeClaim struct {
	KarpenterObject
	// ProviderID is empty until the server exists, and NodeName until its Node is registered.
	ProviderID, NodeName string
	// Address is empty unless the provider has recorded one.
	Address string
	// NotJoining is the provider's Event about a server that is overdue.
	NotJoining string
}

// ClaimsOf returns the claims of a NodePool, less those on their way out.
func (k *KarpenterState) ClaimsOf(pool string) []NodeClaim {
	return slices.DeleteFunc(slices.Clone(k.Claims), func(claim NodeClaim) bool {
		return claim.Deleting || claim.Labels[NodePoolLabel] != pool
	})
}

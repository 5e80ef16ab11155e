package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// HCloudNodeClass says how Karpenter orders servers from Hetzner Cloud.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=hcloudnodeclasses,scope=Cluster,shortName=hcnc,categories=karpenter
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].message`,priority=1
type HCloudNodeClass struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec HCloudNodeClassSpec `json:"spec,omitzero"`
	// +optional
	Status HCloudNodeClassStatus `json:"status,omitzero"`
}

// HCloudNodeClassList is a list of classes.
//
// +kubebuilder:object:root=true
type HCloudNodeClassList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []HCloudNodeClass `json:"items"`
}

// The image families.
const (
	FamilyTalos  = "talos"
	FamilyUbuntu = "ubuntu"
)

// The placement group strategies.
const (
	PlacementSpread = "spread"
	PlacementNone   = "none"
)

// Hetzner's names for the architectures.
const (
	ArchitectureX86 = "x86"
	ArchitectureARM = "arm"
)

// HCloudNodeClassSpec describes the servers.
type HCloudNodeClassSpec struct {
	// Where servers may be ordered, such as fsn1.
	// +kubebuilder:validation:MinItems=1
	Locations []string `json:"locations"`

	// Picks one image for each architecture.
	ImageSelector ImageSelector `json:"imageSelector"`

	// The private network that every server joins.
	// +kubebuilder:validation:Minimum=1
	NetworkID int64 `json:"networkID"`

	// Firewalls for the public interface.
	// +optional
	FirewallIDs []int64 `json:"firewallIDs,omitempty"`

	// SSH keys. Talos ignores them, but without one Hetzner mails a root password for each server.
	// +optional
	SSHKeyIDs []int64 `json:"sshKeyIDs,omitempty"`

	// With spread, a pool's servers go on different hosts, in groups of ten.
	// +kubebuilder:validation:Enum=spread;none
	// +kubebuilder:default=spread
	// +optional
	PlacementGroupStrategy string `json:"placementGroupStrategy,omitempty"`

	// Hetzner labels for the servers. They do not reach the Nodes.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`

	// User data in the open. A Talos config holds join secrets, so it belongs in userDataSecretRef.
	// +optional
	UserData string `json:"userData,omitempty"`

	// A Secret with the user data: plain, base64 or gzip. It wins over userData, and is read for each new server.
	// +optional
	UserDataSecretRef *SecretKeyRef `json:"userDataSecretRef,omitempty"`

	// Whether servers get a public IPv4 address, which is charged for.
	// +kubebuilder:default=true
	// +optional
	EnablePublicIPv4 *bool `json:"enablePublicIPv4,omitempty"`

	// Whether servers get a public IPv6 network.
	// +kubebuilder:default=true
	// +optional
	EnablePublicIPv6 *bool `json:"enablePublicIPv6,omitempty"`
}

// PublicIPv4 reports whether servers get a public IPv4 address.
func (s *HCloudNodeClassSpec) PublicIPv4() bool {
	return s.EnablePublicIPv4 == nil || *s.EnablePublicIPv4
}

// PublicIPv6 reports whether servers get a public IPv6 network.
func (s *HCloudNodeClassSpec) PublicIPv6() bool {
	return s.EnablePublicIPv6 == nil || *s.EnablePublicIPv6
}

// ImageSelector picks images.
type ImageSelector struct {
	// talos looks among the project's snapshots, and ubuntu among Hetzner's system images.
	// +kubebuilder:validation:Enum=talos;ubuntu
	Family string `json:"family"`

	// A version in the image's description. v1.13 matches v1.13.9, and v1.1 does not.
	// +optional
	Version string `json:"version,omitempty"`

	// Hetzner labels that the image must have, with exactly these values.
	// +optional
	Selector map[string]string `json:"selector,omitempty"`
}

// SecretKeyRef names one value of a Secret.
type SecretKeyRef struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Key       string `json:"key"`
}

// HCloudNodeClassStatus is what the provider last found. It is kept while Hetzner's API does not answer.
type HCloudNodeClassStatus struct {
	// The image that new servers of each architecture get.
	// +optional
	ResolvedImages []ResolvedImage `json:"resolvedImages,omitempty"`

	// Those of spec.locations in which the network has a subnet.
	// +optional
	Locations []string `json:"locations,omitempty"`

	// The fingerprint of the user data. Join tokens are not part of it.
	// +optional
	UserDataHash string `json:"userDataHash,omitempty"`

	// What the user data keeps from pods.
	// +optional
	Reserved *Reserved `json:"reserved,omitempty"`

	// Ready, and the four that it is made of: ImagesReady, NetworkReady, ResourcesReady and UserDataReady.
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ResolvedImage is the image for one architecture.
type ResolvedImage struct {
	// x86 or arm.
	Architecture string `json:"architecture"`
	ImageID      int64  `json:"imageID"`
	// +optional
	Description string `json:"description,omitempty"`
	// The image's Hetzner labels.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// The smallest disk that the image fits on, in GB.
	// +optional
	DiskSize int64 `json:"diskSize,omitempty"`
}

// Reserved holds the settings that decide how much of a server pods can have.
type Reserved struct {
	// +optional
	System corev1.ResourceList `json:"system,omitempty"`
	// +optional
	Kube corev1.ResourceList `json:"kube,omitempty"`
	// Hard eviction thresholds by signal, each a quantity or a percentage.
	// +optional
	EvictionHard map[string]string `json:"evictionHard,omitempty"`
	// The memory in huge pages, by resource name, such as hugepages-2Mi.
	// +optional
	HugePages corev1.ResourceList `json:"hugePages,omitempty"`
	// +optional
	MaxPods int `json:"maxPods,omitempty"`
	// +optional
	PodsPerCore int `json:"podsPerCore,omitempty"`
	// The fewest CPUs that include all those reserved by number.
	// +optional
	MinCPUs int `json:"minCPUs,omitempty"`
}

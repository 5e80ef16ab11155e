package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

func init() { kinds = append(kinds, &NodeProfile{}, &NodeProfileList{}) }

const (
	// ProfileLabelPrefix and a profile's name make the label, with the value "true", of each Node that meets it.
	ProfileLabelPrefix = "profile.talward.dev/"
	// LayoutAnnotation on a Node overrides the layout of every profile.
	LayoutAnnotation = "talward.dev/layout"
	// ProfileReady is the condition that holds while every selected node meets a profile.
	ProfileReady = "Ready"
)

// The modes of a profile.
const (
	ModePreprovisioned = "Preprovisioned"
	ModeManaged        = "Managed"
)

// The systems that a profile can name.
const (
	OSTalos = "Talos"
	OSOther = "Other"
)

// The layouts of a Talos config.
const (
	LayoutV1alpha1  = "v1alpha1"
	LayoutDocuments = "Documents"
)

// NodeProfile says which huge pages and CPU settings some nodes must have.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=talward
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 63",message="the name becomes part of a label, so it can have at most 63 characters"
// +kubebuilder:printcolumn:name=Mode,type=string,JSONPath=`.status.mode`
// +kubebuilder:printcolumn:name=Nodes,type=integer,JSONPath=`.status.nodes`
// +kubebuilder:printcolumn:name=Met,type=integer,JSONPath=`.status.met`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type NodeProfile struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec NodeProfileSpec `json:"spec"`
	// +optional
	Status NodeProfileStatus `json:"status,omitzero"`
}

// NodeProfileSpec is what the nodes must have.
type NodeProfileSpec struct {
	// NodeSelector picks the nodes. An empty one, {}, picks all.
	NodeSelector metav1.LabelSelector `json:"nodeSelector"`
	// Mode is Preprovisioned, which only verifies, or Managed, which changes Talos nodes.
	// Case does not matter, and any other word acts as Preprovisioned, the default.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Mode string `json:"mode,omitempty"`
	// HugePages are the least that each node must have.
	// +optional
	// +kubebuilder:validation:MaxItems=64
	HugePages []HugePages `json:"hugePages,omitempty"`

	// ReservedCPUs are kept for the system, such as "0,1". It turns on the static CPU
	// manager, and the topology policy single-numa-node for each pod.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	ReservedCPUs string `json:"reservedCPUs,omitempty"`
	// IsolatedCPUs must be kept from the kernel's scheduler, such as "4-15". That takes an
	// upgrade, so it is only verified in either mode.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	IsolatedCPUs string `json:"isolatedCPUs,omitempty"`
	// CPUManagerPolicy is static by default when there are reservedCPUs.
	// +optional
	// +kubebuilder:validation:Enum=none;static
	CPUManagerPolicy string `json:"cpuManagerPolicy,omitempty"`
	// TopologyPolicy is single-numa-node by default when there are reservedCPUs.
	// +optional
	// +kubebuilder:validation:Enum=none;best-effort;restricted;single-numa-node
	TopologyPolicy string `json:"topologyPolicy,omitempty"`
	// TopologyScope is pod by default when there are reservedCPUs.
	// +optional
	// +kubebuilder:validation:Enum=container;pod
	TopologyScope string `json:"topologyScope,omitempty"`

	// OS overrides what each Node's osImage says. A system other than Talos is only verified.
	// +optional
	// +kubebuilder:validation:Enum=Talos;Other
	OS string `json:"os,omitempty"`
	// Layout is that of the printed patches. The default is Documents from Talos 1.14, and
	// v1alpha1 before. A Managed change goes by the config that it finds.
	// +optional
	// +kubebuilder:validation:Enum=v1alpha1;Documents
	Layout string `json:"layout,omitempty"`
}

// HugePages is the pages of one size.
//
// +kubebuilder:validation:XValidation:rule="has(self.total) != has(self.count)",message="give either total or count"
type HugePages struct {
	// Size is that of a page.
	// +kubebuilder:validation:Enum="2Mi";"1Gi"
	Size string `json:"size"`
	// Total is the memory over all the NUMA nodes, such as 6Gi. It is rounded up to whole pages.
	// +optional
	// +kubebuilder:validation:Pattern=`^[0-9]{1,9}(\.[0-9]{1,9})?([KMGT]i|[kMGT])$`
	Total string `json:"total,omitempty"`
	// Count is the pages on each NUMA node.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Count *int32 `json:"count,omitempty"`
	// NUMANodes defaults to all that have memory.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=1024
	NUMANodes []int32 `json:"numaNodes,omitempty"`
}

// NodeProfileStatus is how far the nodes meet the profile.
type NodeProfileStatus struct {
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Mode is the one in effect.
	// +optional
	Mode string `json:"mode,omitempty"`
	// Nodes counts the selected nodes.
	// +optional
	Nodes int32 `json:"nodes"`
	// Met counts those that are verified to meet the profile.
	// +optional
	Met int32 `json:"met"`
	// Unfinished names the nodes on which a Managed change has begun and not ended.
	// +optional
	// +listType=set
	Unfinished []string `json:"unfinished,omitempty"`
	// Findings say what is wrong and what to do. Nodes that are alike share one.
	// +optional
	Findings []Finding `json:"findings,omitempty"`
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// NodeProfileList is a list of profiles.
//
// +kubebuilder:object:root=true
type NodeProfileList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NodeProfile `json:"items"`
}

package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// NodeRepairPolicy creates a NodeRepair for a node that has been ill for long enough.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=talward
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Nodes,type=integer,JSONPath=`.status.selectedNodes`
// +kubebuilder:printcolumn:name=Ill,type=integer,JSONPath=`.status.illNodes`
// +kubebuilder:printcolumn:name=State,type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.message`
type NodeRepairPolicy struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec NodeRepairPolicySpec `json:"spec"`
	// +optional
	Status NodeRepairPolicyStatus `json:"status,omitzero"`
}

// NodeRepairPolicySpec says which nodes are repaired, and when.
type NodeRepairPolicySpec struct {
	// NodeSelector selects the nodes. An empty one, {}, selects all.
	NodeSelector metav1.LabelSelector `json:"nodeSelector"`
	// Conditions are what makes a node ill. Any one is enough.
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MinItems=1
	Conditions []RepairTrigger `json:"conditions"`
	// MaxUnhealthy pauses the policy while more of the selected nodes are ill or not Ready: a
	// count, or a percentage, which is rounded down but never to 0.
	// +optional
	// +kubebuilder:default=2
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1 && self <= 100000 : self.matches('^([1-9][0-9]?|100)%$')",message="give a count of at least 1, or a percentage such as 25%"
	MaxUnhealthy *intstr.IntOrString `json:"maxUnhealthy,omitempty"`
	// CoolDown is the time between the end of any NodeRepair and the policy's next.
	// +optional
	// +kubebuilder:default="10m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(s|m|h)){1,3}$`
	CoolDown *metav1.Duration `json:"coolDown,omitempty"`
	// RelapseWindow is how long a repair must hold. A node that is ill again sooner is left to you.
	// +optional
	// +kubebuilder:default="24h"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(s|m|h)){1,3}$`
	RelapseWindow *metav1.Duration `json:"relapseWindow,omitempty"`
	// Suspend starts no more repairs. One that is past its drain is finished.
	// +optional
	Suspend bool `json:"suspend,omitempty"`

	// Each NodeRepair gets these and no others.
	RepairTerms `json:",inline"`
}

// Illness is a state of a Node that a wipe can cure.
// +kubebuilder:validation:Enum=DiskPressure;NotReady
type Illness string

// The illnesses.
const (
	IllnessDiskPressure Illness = "DiskPressure"
	// IllnessNotReady is the condition Ready being False or Unknown.
	IllnessNotReady Illness = "NotReady"
)

// RepairTrigger is an illness, and how long it must last.
type RepairTrigger struct {
	Type Illness `json:"type"`
	// For is how long it must last, such as 10m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(s|m|h)){1,3}$`
	For metav1.Duration `json:"for"`
}

// PolicyState is what a policy is doing.
type PolicyState string

// The states.
const (
	// PolicyHealthy is for no selected node being ill.
	PolicyHealthy PolicyState = "Healthy"
	// PolicyWaiting is for an illness that has not lasted, a cool-down, or other work on a node.
	PolicyWaiting   PolicyState = "Waiting"
	PolicyRepairing PolicyState = "Repairing"
	// PolicyPaused is for too many ill nodes.
	PolicyPaused PolicyState = "Paused"
	// PolicyBlocked is for ill nodes that all need a person.
	PolicyBlocked   PolicyState = "Blocked"
	PolicySuspended PolicyState = "Suspended"
	// PolicyInvalid is for a spec or an install with which nothing can be repaired.
	PolicyInvalid PolicyState = "Invalid"
)

// The conditions of a NodeRepairPolicy.
const (
	// PolicyActive is false while it is invalid, suspended or paused.
	PolicyActive = "Active"
	// PolicyNodesHealthy is true while no selected node is ill or being repaired.
	PolicyNodesHealthy = "NodesHealthy"
)

// NodeRepairPolicyStatus says what the policy is waiting for.
type NodeRepairPolicyStatus struct {
	// ObservedGeneration is that of the spec which the rest is about.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +optional
	State PolicyState `json:"state,omitempty"`
	// +optional
	Message string `json:"message,omitempty"`
	// +optional
	SelectedNodes int32 `json:"selectedNodes"`
	// IllNodes counts those that have one of the conditions, for however long, or are not Ready.
	// +optional
	IllNodes int32 `json:"illNodes"`
	// Nodes are the first 50 that have one of the conditions.
	// +optional
	// +listType=atomic
	Nodes []IllNode `json:"nodes,omitempty"`
	// Findings are what is wrong with the spec.
	// +optional
	// +listType=atomic
	Findings []Finding `json:"findings,omitempty"`
	// Conditions are Active and NodesHealthy.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// IllNode is a node that has one of a policy's conditions.
type IllNode struct {
	Name      string      `json:"name"`
	Condition Illness     `json:"condition"`
	Since     metav1.Time `json:"since"`
	// Message says what stands between the node and its repair.
	Message string `json:"message"`
}

// NodeRepairPolicyList is a list of NodeRepairPolicies.
//
// +kubebuilder:object:root=true
type NodeRepairPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []NodeRepairPolicy `json:"items"`
}

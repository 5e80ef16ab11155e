package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// NodeRepair wipes one node's /var and has it join again, as talward repair does. It
// wipes once: a node that needs another repair needs a NodeRepair of another name.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=talward
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Node,type=string,JSONPath=`.spec.nodeName`
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.message`
// +kubebuilder:selectablefield:JSONPath=`.spec.nodeName`
type NodeRepair struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec NodeRepairSpec `json:"spec"`
	// +optional
	Status NodeRepairStatus `json:"status,omitzero"`
}

// NodeRepairSpec is the request. Any change to it starts a refused or failed repair again.
type NodeRepairSpec struct {
	// NodeName names the Node.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="the node cannot be changed: create another NodeRepair"
	NodeName string `json:"nodeName"`

	RepairTerms `json:",inline"`

	// Again wipes even a node that an earlier, unfinished repair has wiped.
	// +optional
	Again bool `json:"again,omitempty"`
	// MinUptime refuses a machine that has booted less than this ago, and may yet recover.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(s|m|h)){1,3}$`
	MinUptime *metav1.Duration `json:"minUptime,omitempty"`
	// Retry has no meaning of its own. Raise it to try again with nothing else changed.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Retry int32 `json:"retry,omitempty"`
}

// RepairTerms are the risks that a repair may take, and the conditions that it must meet.
type RepairTerms struct {
	// Accept lists finding codes to go ahead in spite of, as --accept does.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=64
	Accept []string `json:"accept,omitempty"`
	// Gates is the block of that name in a cluster file.
	// +optional
	Gates RepairGates `json:"gates,omitzero"`
}

// RepairGates are your own conditions for taking a node down.
type RepairGates struct {
	// +optional
	Ceph RepairCephGate `json:"ceph,omitzero"`
	// Conditions must each match an object, and hold for all that they match.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Conditions []RepairGateCondition `json:"conditions,omitempty"`
}

// RepairCephGate tunes the Rook-Ceph gate.
type RepairCephGate struct {
	// AllowWarnings are health warnings that do not shut the gate, such as RECENT_CRASH.
	// +optional
	// +listType=atomic
	AllowWarnings []string `json:"allowWarnings,omitempty"`
}

// RepairGateCondition is a CEL expression about Kubernetes objects, which the controller must be allowed to list.
type RepairGateCondition struct {
	// APIVersion is the objects' group and version, such as apps/v1.
	APIVersion string `json:"apiVersion"`
	// Kind is their kind, such as StatefulSet.
	Kind string `json:"kind"`
	// Namespace is where to look. Default: every namespace.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// Name is the object's name.
	// +optional
	Name string `json:"name,omitempty"`
	// Selector is a label selector, such as app=db, in place of a name.
	// +optional
	Selector string `json:"selector,omitempty"`
	// Expression is CEL over object and node that must be true.
	// +kubebuilder:validation:MaxLength=4096
	Expression string `json:"expression"`
	// Message is what to say while it is false.
	// +optional
	Message string `json:"message,omitempty"`
}

// RepairPhase is how far a repair is.
// +kubebuilder:validation:Enum=Pending;Running;Succeeded;Refused;Failed
type RepairPhase string

// The phases.
const (
	RepairPending   RepairPhase = "Pending"
	RepairRunning   RepairPhase = "Running"
	RepairSucceeded RepairPhase = "Succeeded"
	RepairRefused   RepairPhase = "Refused"
	RepairFailed    RepairPhase = "Failed"
)

// The conditions of a NodeRepair.
const (
	// RepairRepaired is true once the node is wiped and back.
	RepairRepaired = "Repaired"
	// RepairFinished is true once the repair has succeeded, been refused or failed.
	RepairFinished = "Finished"
)

// NodeRepairStatus is what the command line would have printed.
type NodeRepairStatus struct {
	// ObservedGeneration is that of the spec which the rest is about.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +optional
	Phase RepairPhase `json:"phase,omitempty"`
	// Message is the step under way, what it waits for, or why the repair stopped.
	// +optional
	Message string `json:"message,omitempty"`
	// Next is the command that starts a stopped repair again.
	// +optional
	Next string `json:"next,omitempty"`
	// Findings are the refusals and warnings, with their fixes.
	// +optional
	// +listType=atomic
	Findings []Finding `json:"findings,omitempty"`
	// Steps are the latest that were started.
	// +optional
	// +listType=atomic
	Steps []RepairStep `json:"steps,omitempty"`
	// Machine is the only one that this repair wipes.
	// +optional
	Machine *RepairMachine `json:"machine,omitempty"`
	// StartedAt is when the gates first let the repair begin.
	// +optional
	StartedAt *metav1.Time `json:"startedAt,omitempty"`
	// FinishedAt is when it last stopped.
	// +optional
	FinishedAt *metav1.Time `json:"finishedAt,omitempty"`
	// Conditions are Repaired and Finished.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// RepairStep is a step that was started.
type RepairStep struct {
	Time metav1.Time `json:"time"`
	Text string      `json:"text"`
}

// RepairMachine binds a repair to what it first saw.
type RepairMachine struct {
	// NodeUID and SystemUUID are the Node's. They count until the machine itself has answered.
	// +optional
	NodeUID string `json:"nodeUID,omitempty"`
	// +optional
	SystemUUID string `json:"systemUUID,omitempty"`
	// Hostname is the node's name in the journal and on the command line.
	// +optional
	Hostname string `json:"hostname,omitempty"`
	// Address is where the machine is looked for if its Node is deleted.
	// +optional
	Address string `json:"address,omitempty"`
	// UUID and MACs are the machine's.
	// +optional
	UUID string `json:"uuid,omitempty"`
	// +optional
	// +listType=atomic
	MACs []string `json:"macs,omitempty"`
	// Partition is the id of the EPHEMERAL partition to wipe. A wipe gives it another.
	// +optional
	Partition string `json:"partition,omitempty"`
}

// NodeRepairList is a list of NodeRepairs.
//
// +kubebuilder:object:root=true
type NodeRepairList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []NodeRepair `json:"items"`
}

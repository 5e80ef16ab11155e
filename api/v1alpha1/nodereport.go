package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

func init() { kinds = append(kinds, &NodeReport{}, &NodeReportList{}) }

// NodeReport is what the agent sees on the Node of the same name.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:printcolumn:name=Policy,type=string,JSONPath=`.status.kubelet.cpuManagerPolicy`
// +kubebuilder:printcolumn:name=Reserved,type=string,JSONPath=`.status.kubelet.reservedSystemCPUs`
// +kubebuilder:printcolumn:name=Isolated,type=string,JSONPath=`.status.isolatedCPUs`
// +kubebuilder:printcolumn:name=Seen,type=date,JSONPath=`.status.time`
type NodeReport struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Status NodeReportStatus `json:"status"`
}

// NodeReportStatus is one look at a node.
type NodeReportStatus struct {
	// BootID is the boot that the report is from.
	// +kubebuilder:validation:MaxLength=64
	BootID string `json:"bootID"`
	// Time is when the agent looked, by the node's clock.
	Time metav1.Time `json:"time"`
	// ValidSeconds is how long the report is to be believed. The agent renews it well before.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=3600
	ValidSeconds int32 `json:"validSeconds"`

	// HostProblem says why sysfs cannot be read.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	HostProblem string `json:"hostProblem,omitempty"`
	// +optional
	// +kubebuilder:validation:MaxItems=1024
	NUMANodes []NUMANode `json:"numaNodes,omitempty"`
	// Cores holds the CPUs of each core that has several.
	// +optional
	// +kubebuilder:validation:MaxItems=4096
	// +kubebuilder:validation:items:MaxLength=64
	Cores []string `json:"cores,omitempty"`
	// IsolatedCPUs are those that the running kernel keeps from its scheduler.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	IsolatedCPUs string `json:"isolatedCPUs,omitempty"`

	// Kubelet is from the running kubelet's configz.
	// +optional
	Kubelet *KubeletSettings `json:"kubelet,omitempty"`
	// KubeletProblem says why there is no answer from the kubelet.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	KubeletProblem string `json:"kubeletProblem,omitempty"`
	// KubeletForbids says that it is for lack of permission.
	// +optional
	KubeletForbids bool `json:"kubeletForbids,omitempty"`
}

// NUMANode is one of a machine's.
type NUMANode struct {
	ID int32 `json:"id"`
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	CPUs string `json:"cpus,omitempty"`
	// +kubebuilder:validation:Minimum=0
	MemoryBytes int64 `json:"memoryBytes"`
	// HugePages counts the pages of each size that the kernel offers, such as 2Mi.
	// +optional
	// +kubebuilder:validation:MaxProperties=8
	HugePages map[string]int64 `json:"hugePages,omitempty"`
}

// KubeletSettings have the names that they have in a kubelet's config.
type KubeletSettings struct {
	// +optional
	// +kubebuilder:validation:MaxLength=64
	CPUManagerPolicy string `json:"cpuManagerPolicy,omitempty"`
	// +optional
	// +kubebuilder:validation:MaxProperties=16
	CPUManagerPolicyOptions map[string]string `json:"cpuManagerPolicyOptions,omitempty"`
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	ReservedSystemCPUs string `json:"reservedSystemCPUs,omitempty"`
	// +optional
	// +kubebuilder:validation:MaxLength=64
	TopologyManagerPolicy string `json:"topologyManagerPolicy,omitempty"`
	// +optional
	// +kubebuilder:validation:MaxLength=64
	TopologyManagerScope string `json:"topologyManagerScope,omitempty"`
	// +optional
	// +kubebuilder:validation:MaxLength=64
	MemoryManagerPolicy string `json:"memoryManagerPolicy,omitempty"`
}

// NodeReportList is a list of reports.
//
// +kubebuilder:object:root=true
type NodeReportList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NodeReport `json:"items"`
}

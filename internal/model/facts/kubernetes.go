package facts

// Kubernetes is what the API server said.
type Kubernetes struct {
	Reachable bool
	Problem   string
	// Fault is set if the problem is one of trust.
	Fault TLSFault
	Nodes map[string]Node
	// KnowsToken says whether a kubelet can join with the node's bootstrap token. It is
	// read only for a wipe.
	KnowsToken Answer
	// AtEndpoint is what is wrong with a server that answers at the endpoint. It is read only
	// when no control plane runs etcd.
	AtEndpoint TLSFault
}

// Node is a Kubernetes Node.
type Node struct {
	Ready bool
	// Reason says why the node is not Ready.
	Reason string
	// Silent says that Kubernetes has stopped hearing from the kubelet.
	Silent bool
	// Pressures are the conditions, such as DiskPressure, under which the kubelet evicts pods.
	Pressures []string
	// LacksCNI says that the pod network is the only reason.
	LacksCNI       bool
	BootID         string
	KubeletVersion string
	InternalIPs    []string
	Cordoned       bool
	// OurCordon says that talward placed the cordon.
	OurCordon bool
	// SystemUUID is that of the machine which last reported.
	SystemUUID string
	// ProviderID is set by a cloud controller. Schematic is empty for an image that is not the factory's.
	ProviderID, OSImage, Schematic string
	// UID changes when a Node is deleted and registers again.
	UID    string
	Labels map[string]string
	Taints []Taint
	// HugePages is the capacity in bytes, by page size.
	HugePages map[uint64]uint64
	// Owned names the labels, and the taints as key:Effect, that talward has set.
	Owned []string
	// TalosLabels and TalosTaints are the keys that Talos has recorded as its own.
	TalosLabels, TalosTaints []string
	Owner                    Owner
}

// Taint is one of a Node's.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"`
}

// The other managers of machines that talward knows.
const (
	Omni       = "Omni"
	ClusterAPI = "Cluster API"
	Karpenter  = "Karpenter"
)

// Owner is another manager that a Node belongs to. It is zero when there is none.
type Owner struct {
	Manager string
	// Namespace and Name are those of the manager's own object for the machine, if known.
	Namespace, Name string
}

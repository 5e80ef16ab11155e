package v1

// Labels of a Node, besides the standard ones.
const (
	// LabelCPUType is shared or dedicated.
	LabelCPUType = Group + "/cpu-type"
	// LabelServerFamily is a server type's name without its number, such as cpx.
	LabelServerFamily = Group + "/server-family"
	// LabelCSILocation pins a Hetzner volume to a location.
	LabelCSILocation = "csi.hetzner.cloud/location"
)

// Labels of a server. The first two say whose it is.
const (
	ServerLabelManagedBy = "karpenter.sh/managed-by"
	ServerLabelCluster   = "karpenter.sh/cluster"
	ServerLabelNodeClaim = "karpenter.sh/nodeclaim"
	ServerLabelNodePool  = "karpenter.sh/nodepool"

	// ManagedBy is the value of ServerLabelManagedBy.
	ManagedBy = "karpenter"
)

// Annotations of a NodeClaim. They say what its server is compared with for drift.
const (
	// AnnotationUserDataHash is the fingerprint of the user data, without its join tokens.
	AnnotationUserDataHash = "talward.dev/user-data-hash"
	// AnnotationTakenOver is on a claim whose server another provider made. It records
	// what the class asked for when the server was taken over.
	AnnotationTakenOver = "talward.dev/taken-over"
)

// Finalizer keeps a class until its last NodeClaim is gone.
const Finalizer = Group + "/termination"

// ProviderIDPrefix goes before a server's id in a Node's spec.providerID.
const ProviderIDPrefix = "hcloud://"

// The conditions of a class. Ready is made of the other four.
const (
	ConditionReady          = "Ready"
	ConditionImagesReady    = "ImagesReady"
	ConditionNetworkReady   = "NetworkReady"
	ConditionResourcesReady = "ResourcesReady"
	ConditionUserDataReady  = "UserDataReady"
)

// EventNotJoining is the reason of the Event on a NodeClaim whose server has not become a Node.
const EventNotJoining = "NotJoining"

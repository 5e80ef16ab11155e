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
	// ServerLabelClusterID is the UID of kube-system. It keeps two clusters of one name apart.
	ServerLabelClusterID = "talward.dev/cluster-id"
	// ServerLabelUserDataHash stands in for the user data, which Hetzner does not give back.
	ServerLabelUserDataHash = "talward.dev/user-data-hash"

	// ManagedBy is the value of ServerLabelManagedBy.
	ManagedBy = "karpenter"
)

// Annotations of a NodeClaim. They say what its server is compared with for drift.
const (
	// AnnotationUserDataHash is the fingerprint of the user data, without its join tokens.
	AnnotationUserDataHash = "talward.dev/user-data-hash"
	// AnnotationPublicIPs lists the kinds of public address that were ordered.
	AnnotationPublicIPs = "talward.dev/public-ips"
	// AnnotationSSHKeys lists the ids of the SSH keys that were ordered.
	AnnotationSSHKeys = "talward.dev/ssh-keys"
	// AnnotationAcceptedImage is the image that the class had when another provider's
	// server was taken over. The server drifts only once the class moves on from it.
	AnnotationAcceptedImage = "talward.dev/accepted-image"
)

// AnnotationAddresses lists on a NodeClaim its server's IP addresses with commas, the private one first.
const AnnotationAddresses = Group + "/addresses"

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

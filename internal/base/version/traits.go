package version

// Trait is something that Talos does from one release on. Its value is that release.
type Trait Minor

// This is the table of how the releases differ. Their config fields are in machineconfig's
// newer.txt and effects.txt, and their defects in check's defects.yaml.
const (
	// Etcd36 says that Talos runs etcd 3.6 or later.
	Etcd36 Trait = 11

	// NetworkDocuments says that the hostname and the links have documents of their own.
	NetworkDocuments Trait = 12

	// LifecycleAPI says that an upgrade is a pull, an install and a reboot, each a call of its own.
	LifecycleAPI Trait = 13
	// ListArgs says that an entry of extraArgs may be a list.
	ListArgs Trait = 13

	// KubernetesDocuments says that the kubelet and the control plane have documents of their own.
	KubernetesDocuments Trait = 14
	// TakesAnyChange says that Talos accepts every change without a reboot, whether it acts on it or not.
	TakesAnyChange Trait = 14
	// RestartsCRI says that CRI is restarted when its settings or registry credentials change.
	RestartsCRI Trait = 14
	// NoCRICustomizationFile says that the system does not come with 20-customization.part.
	NoCRICustomizationFile Trait = 14
	// NoStockInstaller says that ghcr.io/siderolabs/installer is not published.
	NoStockInstaller Trait = 14
	// SeparableVolumes says that ETCD, CRI, KUBELET and LOG can be partitions.
	SeparableVolumes Trait = 14
	// RegistersTaints says that a worker's taints are handed to its kubelet.
	RegistersTaints Trait = 14
	// DefaultsToNTS says that the default time server is asked by NTS, and never by plain NTP.
	DefaultsToNTS Trait = 14
	// Etcd37 says that Talos runs etcd 3.7, and starts any etcd with the flags for that.
	Etcd37 Trait = 14
	// PassesTLSVersion says that Talos keeps the API server's tls-min-version for itself.
	PassesTLSVersion Trait = 14
	// PassesNodeMasks says that the controller manager gets a mask size for each family of the pod subnets.
	PassesNodeMasks Trait = 14
)

// Since returns the first release with the trait.
func (t Trait) Since() Minor { return Minor(t) }

// Has reports whether a release of Talos, or its contract, has a trait.
func (m Minor) Has(t Trait) bool { return m >= t.Since() }

// Has reports whether a release of Talos has a trait.
func (v Version) Has(t Trait) bool { return v.Minor.Has(t) }

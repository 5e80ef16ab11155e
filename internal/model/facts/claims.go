package facts

import "slices"

// Claims is what Kubernetes keeps on one node's own disks.
type Claims struct {
	// Node is the Node that was read. It is empty when none was.
	Node string
	// Problem says why the rest is unknown.
	Problem string
	Volumes []Claim
	// Unplaced are the hostPath volumes that nothing ties to any node.
	Unplaced []Claim
	// HostPaths are the folders that the node's pods can write to without a claim.
	HostPaths []HostPath
	// ReadOnly are the other paths that they mount: single files, and folders that they only read.
	ReadOnly []HostPath
	// Wandering are those of Deployments, StatefulSets, CronJobs and the node's other pods that no
	// DaemonSet runs. Their data is wherever a pod has once run, as is that of Unplaced.
	Wandering []HostPath
	// Filled says, for the paths of Wandering and Doubtful, whether the node has a file there.
	Filled map[string]Answer
}

// Doubtful returns the volumes of which only the machine can say whether it has data: those that
// are tied to no node, and its own that have no claim, as one has that waits to be bound again.
func (c Claims) Doubtful() []Claim {
	unclaimed := slices.DeleteFunc(slices.Clone(c.Volumes), func(claim Claim) bool { return claim.Name != "" || claim.Path == "" })
	return slices.Concat(c.Unplaced, unclaimed)
}

// Tenants is what a drain would destroy, by Node.
type Tenants struct {
	// Problem says why the rest is unknown.
	Problem string
	// Unmanaged are the pods that no controller would bring back, and Scratch those with an emptyDir, as namespace/name.
	Unmanaged, Scratch map[string][]string
}

// Claim is a PersistentVolume on a node's disks.
type Claim struct {
	// Name is the claim's, as namespace/name. It is empty for a volume that has none.
	Name string
	// Volume is the PersistentVolume's name.
	Volume string
	// Released says that the claim was deleted, and its data kept.
	Released bool
	Size     uint64
	// Path is a folder or a device. A CSI driver shows none.
	Path string
	// Provisioner is empty for a volume that was made by hand.
	Provisioner string
}

// HostPath is a writable hostPath volume.
type HostPath struct {
	// Pod is namespace/name. In Wandering it may be a workload's, and has the kind in front.
	Pod, Path string
	// Elsewhere says that the workload's pods do not fit the Node as it is now.
	Elsewhere bool
}

// Longhorn is empty in a cluster without it.
type Longhorn struct {
	// Problem says why the rest is unknown.
	Problem string
	Volumes []LonghornVolume
	Nodes   map[string]LonghornNode
}

// LonghornVolume is a replicated volume.
type LonghornVolume struct {
	Namespace, Name string
	// Claim is namespace/name, or empty for a volume that has none now.
	Claim string
	Size  uint64
	// Attached is true too while it attaches or detaches.
	Attached bool
	// Robustness is healthy, degraded or faulted, and unknown while it is detached.
	Robustness string
	// Wanted is how many replicas it should have.
	Wanted   int
	Replicas []Replica
	// LastBackup is a time as Longhorn wrote it, or empty for never.
	LastBackup string
}

// Replica is one copy of a Longhorn volume.
type Replica struct {
	// Node is empty until the replica is scheduled.
	Node           string
	DiskUUID, Path string
	// Healthy and Failed are both false while it is being built.
	Healthy, Failed bool
	// Written says that it has held the volume's data, so that it may be salvaged.
	Written bool
}

// LonghornNode is Longhorn's record of a Node.
type LonghornNode struct {
	Namespace string
	Ready     bool
	Disks     []LonghornDisk
}

// LonghornDisk is a folder or a device that holds replicas.
type LonghornDisk struct {
	Name, Path string
	// UUID is the one on record, which a wipe does not change.
	UUID  string
	Ready bool
	// Changed says that what is at the path is not the disk on record.
	Changed bool
	// Spec is the disk's entry in the Longhorn node, as JSON.
	Spec string
}

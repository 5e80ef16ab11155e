package facts

import "time"

// Ceph is what Rook's objects say. The zero value is a cluster without Rook.
type Ceph struct {
	// Problem says why Rook's objects could not be read. Nothing else is set then.
	Problem  string
	Clusters []CephCluster
	// Now is the API server's clock, if it told it. The workstation's may be wrong.
	Now time.Time
	// Hostnames holds, by Node, each kubernetes.io/hostname label that is not the
	// Node's name. Rook knows nodes by that label.
	Hostnames map[string]string
	// Silent names the Nodes with daemons whose machines do not answer. Kubernetes takes
	// most of a minute to notice.
	Silent []string
	// Operator is Rook's own pod. Its ID is its namespace, and empty if it has none.
	Operator CephDaemon

	Kustomizations []Kustomization
	// FluxProblem says why the Kustomizations could not be read.
	FluxProblem string
}

// CephCluster is one of Rook's, with its daemons.
type CephCluster struct {
	Namespace, Name string
	// External says that the daemons run outside Kubernetes. Nothing more is read then.
	External bool
	// ManagedBy is the Flux object that applies it, such as "Kustomization flux-system/rook".
	ManagedBy string
	// MonNodes is the number of Node objects below which Rook stops reconciling,
	// and MonCount the number of mons that it runs.
	MonNodes, MonCount int
	Status             CephStatus
	Storage            CephStorage
	Budgets            CephBudgets
	Pools              []CephPool
	// Mons and OSDs are those that should run. Mgrs and MDSs are pods.
	Mons, OSDs, Mgrs, MDSs []CephDaemon
}

// CephStatus is the result of the operator's last poll.
type CephStatus struct {
	// Health is such as HEALTH_OK, and empty before the first poll.
	Health string
	// Checks are sorted by code.
	Checks  []CephCheck
	Checked time.Time
	// Interval is the time between polls, and Disabled says that there are none.
	Interval time.Duration
	Disabled bool
}

// CephCheck is a health check that fails.
type CephCheck struct {
	Code, Severity, Message string
	// Muted says that the CephCluster mutes it.
	Muted bool
}

// CephDaemon is a mon, an OSD, or another of Rook's pods.
type CephDaemon struct {
	ID, Deployment string
	// Node is where it runs or is pinned to. It is empty for one that may go
	// anywhere and has no place.
	Node  string
	Ready bool
	// Problem says why it is not ready.
	Problem string
	// Unscheduled says that its pod waits for a node.
	Unscheduled bool
	// Since is when its pod last became ready or ceased to be, by the cluster's clocks.
	Since time.Time
	// OnClaim says that its data is on a volume claim, and Portable that the volume
	// can follow it to another node.
	OnClaim, Portable bool
	// Claim is an OSD's, as namespace/name.
	Claim string
	// Path is a mon's folder on the node, or the device that an OSD was last known on.
	Path string

	// Class is an OSD's device class, and Location its CRUSH buckets by type, such as host.
	Class    string
	Location map[string]string
}

// CephStorage says which disks Rook makes OSDs of.
type CephStorage struct {
	UseAllNodes bool
	// All is what the cluster says for every node, and Nodes is storage.nodes.
	All   CephSelection
	Nodes []CephSelection
}

// CephSelection is a set of Rook's disk selectors, as written.
type CephSelection struct {
	// Name is a hostname label.
	Name                           string
	Devices                        []CephDevice
	DeviceFilter, DevicePathFilter string
	UseAllDevices                  Answer
	Config                         map[string]string
	// Resources is JSON, kept so that a fix can write the entry again.
	Resources string
}

// CephDevice is an entry of devices. Name is a kernel name or a path.
type CephDevice struct {
	Name   string
	Config map[string]string
}

// CephBudgets is the state of the OSDs' disruption budgets.
type CephBudgets struct {
	Managed bool
	// Default says that the budget over all OSDs exists. It allows Allowed
	// disruptions, and leaves out the OSDs in Excluded.
	Default  bool
	Allowed  int
	Excluded []string
	// Blocked are the failure domains in which a budget forbids every eviction.
	Blocked []string
	// Draining is the failure domain that Rook takes to be in maintenance, and
	// NoOut says that it has set noout there.
	Draining string
	NoOut    bool
}

// CephPool is a pool's redundancy, with Rook's and Ceph's defaults filled in.
type CephPool struct {
	// Name has the kind of its object in front.
	Name  string
	Class string
	// Size counts copies or chunks. With fewer than MinSize the pool stops
	// serving, and with fewer than Needed its data is gone.
	Size, MinSize, Needed int
	// Each bucket of the type Domain holds PerDomain copies, each in another SubDomain.
	Domain, SubDomain string
	PerDomain         int
}

// Kustomization is one of Flux's. Objects are named as namespace/name.
type Kustomization struct {
	Name      string
	Suspended bool
	DependsOn []string
	// Checks are the CephClusters whose health it waits for.
	Checks []string
}

package finding

// Rook-Ceph.
var (
	CephUnknown = define("ceph-unknown", ForOneRun, "Rook's objects, or the disks to compare them with, cannot be read.")
	CephPending = define("ceph-pending", ForOneRun,
		"Ceph's status is older than the last change to its pods. talward waits for the next poll.")
	CephStale     = define("ceph-stale", ForOneRun, "Rook has stopped refreshing Ceph's status, so its health is unknown.")
	CephUnhealthy = define("ceph-unhealthy", ForOneRun,
		"Ceph reports an error, or a warning that `gates.ceph.allowWarnings` does not list.")
	CephDaemonDown    = define("ceph-daemon-down", ForOneRun, "A mon or OSD on another node is down.")
	CephMonQuorum     = define("ceph-mon-quorum", ForOneRun, "Ceph's mons would lose quorum without this node.")
	CephMonsWiped     = define("ceph-mons-wiped", Never, "The data of a majority of Ceph's mons, or of the only one, would be lost.")
	CephBudget        = define("ceph-budget", ForOneRun, "Rook's OSD PodDisruptionBudgets suggest that Ceph is still draining or recovering.")
	CephTogether      = define("ceph-together", ForOneRun, "OSDs of several failure domains would be down at once.")
	CephPoolStops     = define("ceph-pool-stops", ForOneRun, "A Ceph pool would drop below its `min_size` and block I/O.")
	CephPoolLost      = define("ceph-pool-lost", ForOneRun, "Removing the node would lose Ceph data: other nodes have too few copies.")
	CephTooFewDomains = define("ceph-too-few-domains", ForOneRun,
		"Without the node, a Ceph pool has too few failure domains and stays degraded.")
	CephDowntime     = define("ceph-downtime", Never, "Ceph stops while the cluster's only node is down.")
	CephRecovering   = define("ceph-recovering", ForOneRun, "A node is back, but its mons or OSDs are not up yet.")
	CephDisk         = define("ceph-disk", ForOneRun, "A disk to be installed on or wiped belongs to Ceph.")
	CephBareName     = define("ceph-bare-name", Never, "A device name in the CephCluster, such as `sda`, is Talos's system disk.")
	CephNodeUnlisted = define("ceph-node-unlisted", Never, "A node with Ceph's daemons or disks is missing from `storage.nodes`.")
	CephStall        = define("ceph-stall", Never,
		"With fewer Nodes than mons, Rook stops reconciling, which blocks dependent Flux resources.")
	CephPurge   = define("ceph-purge", Never, "The OSDs of a permanently removed node must be purged.")
	CephOSDLost = define("ceph-osd-lost", ForOneRun, "The replacement machine lacks an OSD's disk.")
)

package finding

// Taking and restoring snapshots of etcd.
var (
	SnapshotDamaged    = define("snapshot-damaged", Never, "The file is not a complete etcd snapshot.")
	SnapshotUnverified = define("snapshot-unverified", ForOneRun, "The file is a copy of a member's database, which has no checksum.")
	SnapshotForeign    = define("snapshot-foreign", ForOneRun,
		"The snapshot's Kubernetes CA differs from this cluster's, or cannot be determined.")
	SnapshotBehind = define("snapshot-behind", ForOneRun, "A member has changes that the snapshot lacks.")
	EtcdAlive      = define("etcd-alive", Never,
		"The restore is refused because etcd has quorum or Kubernetes answers, or etcd's data differs from the snapshot afterwards.")
	RestoreUnproven   = define("restore-unproven", ForOneRun, "The old cluster may be unreachable but still running, or may regain quorum.")
	RebuildSoleMember = define("rebuild-sole-member", ForOneRun, "The restore wipes the only control plane while its etcd works.")
	RestoreOpen       = define("restore-open", ForOneRun, "An unfinished etcd restore blocks other commands that change the cluster.")
	Restored          = define("restored", Never, "What a restore brings back, and what is left to do after it.")
)

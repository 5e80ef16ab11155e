package finding

// Taking and restoring snapshots of etcd.
var (
	SnapshotDamaged    = define("snapshot-damaged", Never, "The file is not a whole snapshot of etcd.")
	SnapshotUnverified = define("snapshot-unverified", ForOneRun, "The file is a copy of a member's database, which has no checksum.")
	SnapshotForeign    = define("snapshot-foreign", ForOneRun, "The snapshot is of a cluster with another Kubernetes CA, or does not show whose it is.")
	SnapshotBehind     = define("snapshot-behind", ForOneRun, "A member has changes that the snapshot lacks.")
	EtcdAlive          = define("etcd-alive", Never, "etcd has a quorum or Kubernetes answers, so nothing is restored over it; or it runs with other data than the snapshot's.")
	RestoreUnproven    = define("restore-unproven", ForOneRun, "The old cluster may be alive out of sight, or may come back.")
	RebuildSoleMember  = define("rebuild-sole-member", ForOneRun, "The restore wipes the only control plane while its etcd works.")
	RestoreOpen        = define("restore-open", ForOneRun, "A restore of etcd is unfinished, and other commands keep off until it is.")
	Restored           = define("restored", Never, "What a restore brings back, and what is left to do after it.")
)

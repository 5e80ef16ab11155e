package finding

// Repairing, replacing and removing.
var (
	NotAuthorized   = define("not-authorized", Never, "The Talos certificate lacks the role `os:admin`.")
	OtherManager    = define("other-manager", ForOneRun, "Omni, Cluster API or Karpenter owns the node, and would work against talward.")
	LastEtcdCopy    = define("last-etcd-copy", Never, "The wipe would destroy the only working copy of etcd.")
	EtcdSnapshot    = define("etcd-snapshot", ForOneRun, "Where the snapshot before an upgrade or a change of etcd's members went, or why none could be taken.")
	StaleMember     = define("stale-member", Never, "etcd lists a member that no machine runs. One from an earlier life of a node is removed before the node joins.")
	NotInFile       = define("not-in-file", Never, "The cluster has a Node or an etcd member that the file lacks. `apply` never removes it.")
	WipeFailed      = define("wipe-failed", Never, "A partition cannot be wiped, or the machine came back with it as it was.")
	NotWiped        = define("not-wiped", ForOneRun, "A removed machine's disk was not wiped, or not seen to be, and may hold the cluster's secrets.")
	Removed         = define("removed", Never, "What is left to do once a node is removed.")
	AwaitingMachine = define("awaiting-machine", Never, "A replacement's new machine has not appeared yet. The same command carries on.")
	HookFailed      = define("hook-failed", ForOneRun, "A hook could not be run, or ended with an error.")
)

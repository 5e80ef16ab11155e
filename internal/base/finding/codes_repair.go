package finding

// Repairing, replacing and removing.
var (
	NotAuthorized = define("not-authorized", Never, "The Talos certificate is not accepted, expires soon, or lacks the role `os:admin`.")
	OtherManager  = define("other-manager", ForOneRun, "Omni, Cluster API or Karpenter manages the node, and would conflict with talward.")
	LastEtcdCopy  = define("last-etcd-copy", Never, "The wipe would destroy the only working copy of etcd.")
	EtcdSnapshot  = define("etcd-snapshot", ForOneRun,
		"Where the automatic snapshot before an upgrade or etcd membership change was saved, or why it failed.")
	StaleMember = define("stale-member", Never,
		"etcd lists a member that no machine runs. A reinstalled node's old member is removed before it rejoins.")
	NotInFile       = define("not-in-file", Never, "The cluster has a Node or an etcd member that the file lacks. `apply` never removes it.")
	WipeFailed      = define("wipe-failed", Never, "A partition cannot be wiped, or was unchanged after the reboot.")
	NotWiped        = define("not-wiped", ForOneRun, "A removed machine's disk is not verified as wiped, and may hold the cluster's secrets.")
	Removed         = define("removed", Never, "What is left to do once a node is removed.")
	AwaitingMachine = define("awaiting-machine", Never, "The replacement machine has not appeared yet. Rerun the command to resume.")
	HookFailed      = define("hook-failed", ForOneRun, "A hook could not be run, or failed.")
)

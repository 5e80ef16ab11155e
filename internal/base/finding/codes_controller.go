package finding

// The controller, and NodeProfile.
var (
	TalosAccess     = define("talos-access", Never, "The controller has no Talos credentials that it can use.")
	ProfileUnmet    = define("profile-unmet", Never, "A node lacks huge pages or CPU settings of a NodeProfile.")
	Unadvertised    = define("hugepages-unadvertised", Never, "The host has huge pages that its kubelet has not counted.")
	NotIsolated     = define("cpus-not-isolated", Never, "A NodeProfile's isolated CPUs are not on the kernel's command line, which takes an upgrade.")
	ProfileUnknown  = define("profile-unknown", Never, "The agent's report on a node is missing or old, or lacks the kubelet's settings.")
	ProfileConflict = define("profile-conflict", Never, "Two NodeProfiles want different things of one node.")
	ProfileReverted = define("profile-reverted", Never, "Something keeps undoing what a Managed NodeProfile sets on a node.")
	ProfileUndone   = define("profile-undone", ForOneRun, "The cluster file would take away what a NodeProfile asks of a node, or the profiles cannot be read.")
)

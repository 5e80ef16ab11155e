package finding

// The controller, and NodeProfile.
var (
	TalosAccess  = define("talos-access", Never, "The controller has no usable Talos credentials.")
	ProfileUnmet = define("profile-unmet", Never, "A node lacks huge pages or CPU settings of a NodeProfile.")
	Unadvertised = define("hugepages-unadvertised", Never, "The kubelet does not advertise the host's huge pages until it restarts.")
	NotIsolated  = define("cpus-not-isolated", Never,
		"A NodeProfile's isolated CPUs are missing from the kernel arguments. Adding them requires an upgrade.")
	ProfileUnknown  = define("profile-unknown", Never, "The agent's report on a node is missing or old, or lacks the kubelet's settings.")
	ProfileConflict = define("profile-conflict", Never, "Two NodeProfiles set conflicting values on one node.")
	ProfileReverted = define("profile-reverted", Never, "Something keeps undoing what a Managed NodeProfile sets on a node.")
	ProfileUndone   = define("profile-undone", ForOneRun,
		"The cluster file would undo a NodeProfile's settings, or the NodeProfiles cannot be read.")
)

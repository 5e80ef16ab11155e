package finding

// Data on a node's disks, and the user's own gates.
var (
	LocalData           = define("local-data", ForOneRun, "The operation destroys the only copy of a volume claim's data, or the claims cannot be read.")
	HostPathData        = define("host-path-data", Never, "The operation destroys folders that pods write to without a claim.")
	ClaimsEmptied       = define("claims-emptied", Never, "Volume claims have lost their data, and Kubernetes does not know.")
	LonghornUnhealthy   = define("longhorn-unhealthy", ForOneRun, "A Longhorn volume lacks replicas, would have none without the node, or cannot be read.")
	LonghornOneReplica  = define("longhorn-one-replica", Never, "A Longhorn volume is unavailable while the node with its only replica is down.")
	LonghornDiskChanged = define("longhorn-disk-changed", ForOneRun, "Longhorn does not use a wiped disk until it is removed and added again.")
	ConditionUnmet      = define("condition-unmet", ForOneRun, "One of `gates.conditions` is false, matches nothing, or cannot be evaluated.")
)

package finding

// Data on a node's disks, and the user's own gates.
var (
	LocalData = define("local-data", ForOneRun,
		"The operation destroys or unmounts the only copy of a PersistentVolumeClaim, hostPath or encrypted volume, "+
			"or talward cannot rule that out.")
	HostPathData      = define("host-path-data", Never, "The operation loses hostPath data of a DaemonSet or an unreachable machine.")
	ClaimsEmptied     = define("claims-emptied", Never, "PersistentVolumeClaims have lost their data, but are still Bound.")
	LonghornUnhealthy = define("longhorn-unhealthy", ForOneRun,
		"A Longhorn volume lacks replicas, would have none without the node, or cannot be read.")
	LonghornOneReplica = define("longhorn-one-replica", Never,
		"A Longhorn volume is unavailable while the node with its only replica is down.")
	LonghornDiskChanged = define("longhorn-disk-changed", ForOneRun, "Longhorn does not use a wiped disk until it is removed and added again.")
	ConditionUnmet      = define("condition-unmet", ForOneRun, "One of `gates.conditions` is false, matches nothing, or cannot be evaluated.")
)

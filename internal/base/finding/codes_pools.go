package finding

// Cluster API pools in the management cluster.
var (
	ManagementContext     = define("management-context", Never, "The kubeconfig cannot be used, or lacks the management cluster's context.")
	ManagementUnreachable = define("management-unreachable", ForOneRun, "The management cluster does not answer. Accepting skips its pools.")
	ManagementDenied      = define("management-denied", Never, "The management cluster denies a request that talward needs.")
	CRDMissing            = define("crd-missing", Never,
		"A CustomResourceDefinition that a pool needs is missing from the management cluster (for Hetzner pools, the cluster itself).")
	ClusterNotManaged = define("cluster-not-managed", Never,
		"The namespace has no Cluster of the file's name, so this may be the wrong management cluster.")
	PoolRejected  = define("pool-rejected", Never, "Kubernetes rejects one of a pool's objects, or cannot take it now.")
	PoolForeign   = define("pool-foreign", ForOneRun, "Someone else manages one of the pool's objects. Accepting writes to it anyway.")
	PoolChanged   = define("pool-changed", Never, "Someone changed the pool after the plan was made.")
	PoolReplicas  = define("pool-replicas", Never, "An autoscaled pool has more or fewer machines than its range allows.")
	PoolPaused    = define("pool-paused", Never, "Cluster API is paused, and acts on a pool's changes only once it is resumed.")
	PoolNotInFile = define("pool-not-in-file", Never,
		"A pool that talward created is no longer in the cluster file. talward never deletes it.")
)

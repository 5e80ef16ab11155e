package finding

// Cluster API pools in the management cluster.
var (
	ManagementContext     = define("management-context", Never, "The kubeconfig cannot be used, or lacks the management cluster's context.")
	ManagementUnreachable = define("management-unreachable", ForOneRun, "The management cluster does not answer. Accepting leaves its pools out of the run.")
	ManagementDenied      = define("management-denied", Never, "The management cluster denies a request that talward needs.")
	CRDMissing            = define("crd-missing", Never, "The management cluster, or for a Hetzner pool the cluster itself, does not serve a kind that a pool needs.")
	ClusterNotManaged     = define("cluster-not-managed", Never, "The namespace has no Cluster of the file's name, so this may be the wrong management cluster.")
	PoolRejected          = define("pool-rejected", Never, "Kubernetes rejects one of a pool's objects, or cannot take it now.")
	PoolForeign           = define("pool-foreign", ForOneRun, "Someone else manages one of the pool's objects. Accepting writes to it all the same.")
	PoolChanged           = define("pool-changed", Never, "Someone changed the pool after the plan was made.")
	PoolReplicas          = define("pool-replicas", Never, "An autoscaled pool has more or fewer machines than its range allows.")
	PoolPaused            = define("pool-paused", Never, "Cluster API is paused, and acts on a pool's changes only once it is resumed.")
	PoolNotInFile         = define("pool-not-in-file", Never, "A pool that talward made has left the cluster file. It is never deleted.")
)

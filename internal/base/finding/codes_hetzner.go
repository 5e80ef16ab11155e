package finding

// Hetzner pools, and Karpenter's servers.
var (
	PoolWaiting      = define("pool-waiting", Never, "A Hetzner pool is skipped because Kubernetes does not answer.")
	PoolSecretAccess = define("pool-secret-access", Never,
		"The Karpenter provider's chart must list the Secret with a Hetzner pool's worker config.")
	PoolImageDiffers = define("pool-image-differs", Never,
		"A Hetzner pool's nodes run a different Talos version or schematic from the cluster file's.")
	PoolTaintUnknown  = define("pool-taint-unknown", ForGood, "A patch gives a Hetzner pool's nodes a taint that Karpenter does not know of.")
	NodeClassNotReady = define("node-class-not-ready", Never,
		"An HCloudNodeClass or its NodePool is not ready, so Karpenter orders no servers from it.")
	ServerNotLaunched = define("server-not-launched", Never, "Karpenter requested a server, and Hetzner has not created it.")
	ServerNotJoining  = define("server-not-joining", Never, "A Karpenter server has not become a Ready Node.")
	NoProviderID      = define("no-provider-id", Never,
		"No cloud controller manager has set the Node's `providerID`, so Karpenter cannot find it.")
)

package finding

// Hetzner pools, and Karpenter's servers.
var (
	PoolWaiting       = define("pool-waiting", Never, "A Hetzner pool is left out, because Kubernetes does not answer.")
	PoolSecretAccess  = define("pool-secret-access", Never, "The provider's chart must be told of the Secret with a Hetzner pool's worker config.")
	PoolImageDiffers  = define("pool-image-differs", Never, "A Hetzner pool's nodes run another Talos version or schematic than the file names.")
	PoolTaintUnknown  = define("pool-taint-unknown", ForGood, "A patch gives a Hetzner pool's nodes a taint that Karpenter does not know of.")
	NodeClassNotReady = define("node-class-not-ready", Never, "An HCloudNodeClass or its NodePool is not ready, so Karpenter orders no servers from it.")
	ServerNotLaunched = define("server-not-launched", Never, "Karpenter wants a server, and Hetzner has not made it.")
	ServerNotJoining  = define("server-not-joining", Never, "A server of Karpenter's has not become a Ready Node.")
	NoProviderID      = define("no-provider-id", Never, "No cloud controller has given a server's Node its provider id, so Karpenter cannot find it.")
)

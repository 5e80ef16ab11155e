package finding

// Rendering Cluster API pools.
var (
	PoolSecret        = define("pool-secret", Never, "A decrypted value would go into a pool's manifest.")
	PoolSettingUnused = define("pool-setting-unused", Advice, "A pool sets something that cannot reach its machines.")
	PoolTooSmall      = define("pool-too-small", Never, "The kubelet's reservations leave nothing of a pool's machines for pods.")
	JoinTokenInvalid  = define("join-token-invalid", Never, "A Kairos pool's bootstrap token cannot be read, or is not one.")
	JoinSecretWritten = define("join-secret-written", Never, "`render` wrote a file that holds a Kairos pool's bootstrap token.")
)

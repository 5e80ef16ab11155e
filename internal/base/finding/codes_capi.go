package finding

// Rendering Cluster API pools.
var (
	PoolSecret        = define("pool-secret", Never, "A decrypted value would go into a pool's manifest.")
	PoolSettingUnused = define("pool-setting-unused", Advice, "A pool setting has no effect on its machines.")
	PoolTooSmall      = define("pool-too-small", Never, "The kubelet's reservations leave nothing allocatable on a pool's machines.")
	JoinTokenInvalid  = define("join-token-invalid", Never, "A Kairos pool's bootstrap token is unreadable or malformed.")
	JoinSecretWritten = define("join-secret-written", Never, "`render` wrote a file that holds a Kairos pool's bootstrap token.")
)

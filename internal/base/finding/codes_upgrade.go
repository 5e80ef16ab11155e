package finding

// Upgrades.
var (
	UpgradePath = define("upgrade-path", Never,
		"Talos or Kubernetes cannot reach the requested version in one run, or etcd's data would be incompatible. The fix lists the steps.")
	TalosDowngrade   = define("talos-downgrade", ForOneRun, "The node runs a newer Talos than the cluster file's. Accepting downgrades it.")
	ExtensionDropped = define("extension-dropped", ForOneRun, "The node runs a system extension that the file's image lacks, or may lack.")
	ImageMisfit      = define("image-misfit", ForOneRun, "The image's platform, Secure Boot setting or overlay does not match the node.")
	ImagePull        = define("image-pull", Never, "A node cannot pull an image that the change needs. Nothing was changed on it.")
	UpgradeFailed    = define("upgrade-failed", Never, "The installer failed, or the node did not boot the installed image.")
)

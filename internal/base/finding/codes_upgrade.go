package finding

// Upgrades.
var (
	UpgradePath      = define("upgrade-path", Never, "Talos or Kubernetes cannot get to the file's version in one run, or etcd could not read its data there. The fix lists the steps.")
	TalosDowngrade   = define("talos-downgrade", ForOneRun, "The node runs a newer Talos than the file asks for. It is downgraded only if this is accepted.")
	ExtensionDropped = define("extension-dropped", ForOneRun, "The node runs a system extension that the file's image lacks, or may lack.")
	ImageMisfit      = define("image-misfit", ForOneRun, "The file's image is for another kind of machine: its platform, Secure Boot or overlay is not the node's.")
	ImagePull        = define("image-pull", Never, "A node cannot pull an image that the change needs. Nothing was changed on it.")
	UpgradeFailed    = define("upgrade-failed", Never, "The installer failed, or the node came back with something else than was installed.")
)

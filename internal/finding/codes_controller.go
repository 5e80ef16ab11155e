package finding

// The controller, and NodeProfile.
var (
	TalosAccess = define("talos-access", Never, "The controller has no Talos credentials that it can use.")
)

package finding

// The Image Factory.
var (
	FactoryUnreachable = define("factory-unreachable", Never, "The Image Factory does not answer, so a schematic cannot be registered.")
	FactoryRefused     = define("factory-refused", Never, "The Image Factory turns down the schematic or the credentials.")
	SchematicMismatch  = define("schematic-mismatch", Never, "The Image Factory gives a schematic another id than the one in the installer's name.")
)

// What a Kubernetes upgrade takes away, and the bootstrap manifests that it brings.
var (
	RemovedAPI         = define("removed-api", Never, "Clients use an API that the next Kubernetes release does not serve.")
	RemovedAPIsUnknown = define("removed-apis-unknown", Never, "An API server did not say which deprecated APIs are in use.")
	RemovedFlag        = define("removed-flag", ForOneRun, "The config has a flag or feature gate that the next Kubernetes release does not start with.")
	ManifestLeft       = define("manifest-left", Never, "An object of the bootstrap manifests stays as it is: someone else has adopted, edited or deleted it, or deleting it could destroy data.")
	ManifestRefused    = define("manifest-refused", Never, "Talos cannot read a bootstrap manifest, or Kubernetes does not take one of its objects.")
)

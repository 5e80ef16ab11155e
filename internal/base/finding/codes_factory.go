package finding

// The Image Factory.
var (
	FactoryUnreachable = define("factory-unreachable", Never, "The Image Factory does not answer, so a schematic cannot be registered.")
	FactoryRefused     = define("factory-refused", Never, "The Image Factory rejects the schematic or the credentials.")
	SchematicMismatch  = define("schematic-mismatch", Never,
		"The Image Factory's schematic id differs from the one in the installer image's name.")
)

// What a Kubernetes upgrade takes away, and the bootstrap manifests that it brings.
var (
	RemovedAPI         = define("removed-api", Never, "Clients use an API that the next Kubernetes release does not serve.")
	RemovedAPIsUnknown = define("removed-apis-unknown", Never, "An API server did not say which deprecated APIs are in use.")
	RemovedFlag        = define("removed-flag", ForOneRun, "A flag or feature gate would stop the next Kubernetes release from starting.")
	ManifestLeft       = define("manifest-left", Never,
		"A bootstrap manifest's object is not synced: someone else adopted, edited or deleted it, or deleting it could destroy data.")
	ManifestRefused = define("manifest-refused", Never, "Talos cannot read a bootstrap manifest, or Kubernetes rejects one of its objects.")
)

package facts

import "github.com/talward/talward/internal/base/version"

// Deprecated is what the API servers know of requests for deprecated APIs. Each
// knows only of those that it has served since it started.
type Deprecated struct {
	APIs []DeprecatedAPI
	// Read is the number of API servers that answered.
	Read int
	// Problems name each of the others, with the reason.
	Problems []string
}

// DeprecatedAPI is a resource in one version, and the release that no longer serves it.
type DeprecatedAPI struct {
	Group, Version, Resource string
	Removed                  version.Minor
}

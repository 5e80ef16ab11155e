package version

import "runtime/debug"

// release is set by the linker in make dist.
var release string

// Build returns the version of talward itself.
func Build() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/talward/talward/internal/version"
)

// release is set by the linker for a tagged build.
var release string

func buildVersion() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print talward's version and the Talos releases that it manages",
		Args:  cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			about := struct {
				Version     string `json:"version"`
				Go          string `json:"go"`
				OldestTalos string `json:"oldestTalos"`
				NewestTalos string `json:"newestTalos"`
			}{buildVersion(), runtime.Version(), version.OldestManaged.String(), version.Newest.String()}
			if a.isJSON() {
				a.out.Object(about)
			} else {
				a.out.Line("talward %s (%s), for Talos %s to %s", about.Version, about.Go, about.OldestTalos, about.NewestTalos)
			}
		},
	}
}

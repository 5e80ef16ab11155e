package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/talward/talward/internal/base/version"
)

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
			}{version.Build(), runtime.Version(), version.OldestManaged.String(), version.Newest.String()}
			if a.isJSON() {
				a.out.Object(about)
			} else {
				a.out.Line("talward %s (%s), for Talos %s to %s", about.Version, about.Go, about.OldestTalos, about.NewestTalos)
			}
		},
	}
}

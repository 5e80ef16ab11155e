package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/factory"
	"github.com/talward/talward/internal/model/spec"
)

func (a *app) imageCommand() *cobra.Command {
	var (
		nodes    selection
		arch     string
		register bool
	)
	command := &cobra.Command{
		Use:   "image [NODE...]",
		Short: "Show each image's schematic, installer and boot media",
		Long: `Show each distinct image of the nodes: its schematic id, its installer, and the
addresses of the ISO, PXE script or disk image that a machine can first boot. A Hetzner
pool has a disk image for each of its architectures, to upload as a snapshot.

It reads no secrets and downloads nothing. Only --register contacts the Image Factory. An
image with extensions or kernel arguments cannot be downloaded until its schematic is
registered.`,
		RunE: func(command *cobra.Command, names []string) error {
			if arch != "" && !slices.Contains(factory.Architectures, arch) {
				return finding.Usage.Errorf("--arch is %q, and must be amd64 or arm64", arch).Fixf("talward image --help")
			}
			cluster, findings := a.loadCluster(command.Context())
			if cluster == nil {
				return findings
			}
			selected, err := cluster.Select(names, nodes.pools)
			if err != nil {
				return err
			}
			// The snapshot comes first, so a pool's other mistakes, such as the lack of its labels, do not count here.
			pools := cluster.SelectPools(names, nodes.pools).HetznerPools
			if i := slices.IndexFunc(pools, func(pool *spec.HetznerPool) bool { return pool.Worker.TalosVersion.IsZero() }); i >= 0 {
				return pools[i].Findings
			}
			if len(selected)+len(pools) == 0 {
				return finding.Usage.Errorf("no node is selected: the machines of a Cluster API pool boot the disk image that the pool names").
					Fixf("name a pool that has nodes")
			}
			images, err := factory.Images(selected, arch, pools...)
			if err != nil {
				return err
			}
			findings = about(findings, selected)
			for i, image := range images {
				if register && image.Custom {
					err := factory.Register(command.Context(), image.Spec)
					if command.Context().Err() != nil {
						return command.Context().Err()
					}
					images[i].Registered = err == nil
					findings.Add(finding.From(err, finding.Failed)...)
				}
			}
			if a.out.Images(images, findings); !a.isJSON() {
				a.log.Findings(findings)
			}
			if findings.HasErrors() {
				return exit(ExitFailure)
			}
			return nil
		},
	}
	nodes.register(a, command)
	command.Flags().StringVar(&arch, "arch", "", "amd64 or arm64 (default: arm64 with an overlay, otherwise amd64)")
	command.Flags().BoolVar(&register, "register", false, "register the schematics with the Image Factory")
	_ = command.RegisterFlagCompletionFunc("arch", cobra.FixedCompletions(factory.Architectures, cobra.ShellCompDirectiveNoFileComp))
	return command
}

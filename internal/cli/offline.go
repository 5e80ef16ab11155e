package cli

import (
	"context"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/inspect/explain"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/project/check"
	"github.com/talward/talward/internal/project/render"
)

func (a *app) checkCommand() *cobra.Command {
	var nodes selection
	var accept acceptance
	command := &cobra.Command{
		Use:   "check [NODE...]",
		Short: "Find mistakes and hazards in the cluster file and its patches",
		Long: `Render every node's config, run Talos's validator, and look for settings that pass
validation but break the node.

It contacts no machine and writes nothing. It exits 1 if a finding is an error.`,
		RunE: func(command *cobra.Command, names []string) error {
			desired, findings := a.loadFor(command.Context(), &nodes, names)
			var selected []*spec.Node
			if desired != nil {
				accepted, err := accept.with(desired.Cluster)
				if err != nil {
					return err
				}
				if selected, err = desired.Cluster.Select(names, nodes.pools); err != nil {
					return err
				}
				if len(names) == 0 || len(nodes.pools) > 0 {
					findings.Add(check.Pools(desired, nodes.pools...)...)
				}
				findings = accepted.Apply(about(append(findings, check.Run(desired, check.Subjects(desired))...), selected))
			}
			if a.out.Check(findings, len(selected)); findings.HasErrors() {
				return exit(ExitFailure)
			}
			return nil
		},
	}
	nodes.register(a, command)
	accept.register(command)
	return command
}

func (a *app) renderCommand() *cobra.Command {
	var nodes selection
	var out string
	command := &cobra.Command{
		Use:   "render [NODE...]",
		Short: "Write each node's machine config and each pool's objects to a folder",
		Long: `Write OUT/NODE.yaml for each node, with mode 0600: the files hold the cluster's secrets.
Write OUT/pools/POOL.yaml for each Cluster API or Hetzner pool. A Kairos pool's bootstrap
token goes separately into OUT/pools/POOL.secret.yaml. A Hetzner pool's worker config is
not written at all: apply puts it into the cluster.

Git is told to ignore the files. It overwrites only what it wrote itself, and removes
its own files for nodes and pools that have left the cluster file.

It writes any config that Talos would accept; use check to find harmful settings. If any
config is invalid it writes none. It contacts no machine.`,
		RunE: func(command *cobra.Command, names []string) error {
			if os.Getenv("GOGC") == "" {
				// Most of what rendering allocates lives to the end, so collecting it early is wasted.
				defer debug.SetGCPercent(debug.SetGCPercent(200))
			}
			desired, findings := a.loadFor(command.Context(), &nodes, names)
			if findings.HasErrors() {
				return findings
			}
			selected, err := desired.Cluster.Select(names, nodes.pools)
			if err != nil {
				return err
			}
			written, removed, err := desired.Write(command.Context(), out, selected)
			if err != nil {
				return err
			}
			for _, path := range written {
				if filepath.Dir(path) != filepath.Clean(out) && strings.HasSuffix(path, render.SecretSuffix) {
					findings.Add(finding.JoinSecretWritten.Notef("%s holds a token with which any machine can join the cluster", path).
						Fixf("apply it with the pool's other objects"))
				}
			}
			a.showWritten(written, about(findings, selected))
			for _, path := range removed {
				a.log.Line("removed %s, which the cluster file no longer gives", path)
			}
			return nil
		},
	}
	nodes.register(a, command)
	command.Flags().StringVar(&out, "out", render.DefaultFolder, "the folder to write to")
	_ = command.MarkFlagDirname("out")
	return command
}

func (a *app) explainCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "explain NODE [FIELD]",
		Short: "Show each value of a node's config with the file and line that set it",
		Long: `Show each value of a node's config, the file and line that set it, and what it
overrode. FIELD is a path such as machine.kubelet, a kind such as LinkConfig, or any
part of a name. NODE may also name a Hetzner or Cluster API pool, to show the config that
its machines share.

It shows no secret and contacts no machine.`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: a.completeNodes(),
		RunE: func(command *cobra.Command, args []string) error {
			node, findings := a.loadOne(command.Context(), args[0])
			if node == nil {
				return findings
			}
			fields, err := explain.Node(node, append(args, "")[1], &a.redactor)
			if err != nil {
				return append(findings, finding.From(err, finding.Usage)...)
			}
			if a.out.Explain(args[0], fields, findings); !a.isJSON() {
				a.log.Findings(findings)
			}
			return nil
		},
	}
}

// loadOne renders the named node, or else the machines of the named pool, and returns
// the errors that concern it. The node is nil if it has no config.
func (a *app) loadOne(ctx context.Context, name string) (*render.Node, finding.List) {
	desired, findings := a.loadWith(ctx, func(cluster *spec.Cluster) *spec.PoolSet {
		if slices.ContainsFunc(cluster.Nodes, func(node *spec.Node) bool { return node.Name == name }) {
			return nil
		}
		return cluster.SelectPools(nil, []string{name})
	})
	if desired == nil {
		return nil, findings
	}
	selected, err := desired.Cluster.Select([]string{name}, nil)
	findings = about(findings, selected).Errors()
	if err == nil {
		return desired.Node(name), findings
	}
	if worker := desired.PoolWorker(name); worker != nil {
		return worker, findings
	}
	return nil, append(findings, finding.From(err, finding.Usage)...)
}

package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/observe"
	"github.com/talward/talward/internal/importer"
	"github.com/talward/talward/internal/importer/live"
	"github.com/talward/talward/internal/importer/talhelper"
	"github.com/talward/talward/internal/importer/topf"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/report/view"
)

const importHelp = `

The new project stands alone and renders the same configs, so its first plan should
be empty. What was encrypted stays encrypted, and what cannot be carried over is
reported. It overwrites nothing, runs nothing from the source, and changes no node.`

func (a *app) importCommand() *cobra.Command {
	var out string
	command := &cobra.Command{
		Use:   "import",
		Short: "Make a project from talhelper's or topf's files, or from a running cluster",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return finding.Usage.Errorf("say what to import: talhelper, topf or live").Fixf("talward import --help")
		},
	}
	command.PersistentFlags().StringVar(&out, "out", "", "a new or empty folder for the project (default: that of the cluster file)")
	_ = command.MarkPersistentFlagDirname("out")

	for name, read := range map[string]func(context.Context, string, *machineconfig.Redactor) (*importer.Project, error){
		"talhelper": talhelper.Read, "topf": topf.Read,
	} {
		command.AddCommand(&cobra.Command{
			Use:   name + " DIR",
			Short: "Import a " + name + " project",
			Long:  "Import the " + name + " project in DIR." + importHelp,
			Args:  cobra.ExactArgs(1),
			RunE: func(command *cobra.Command, args []string) error {
				if sameFolder(args[0], filepath.Dir(a.fileIn(out))) {
					return finding.Usage.Errorf("the source folder is left as it is, so the project needs another").Fixf("add --out DIR")
				}
				if err := requireEmpty(out); err != nil {
					return err
				}
				project, err := read(command.Context(), args[0], &a.redactor)
				if err != nil {
					return folded(err)
				}
				return a.writeProject(command, project, out)
			},
		})
	}

	var options live.Options
	fromNodes := &cobra.Command{
		Use:   "live --talosconfig FILE",
		Short: "Import a running cluster, whatever made it",
		Long: `Find a cluster's nodes, recover its secrets, version contract and schematics from them,
and split their configs into cluster, pool and node patches. Use it to migrate from talm,
Terraform or plain talosctl.` + importHelp,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := requireEmpty(out); err != nil {
				return err
			}
			project, err := live.Read(command.Context(), options, &a.redactor)
			if err != nil {
				return err
			}
			return a.writeProject(command, project, out)
		},
	}
	flags := fromNodes.Flags()
	flags.StringVar(&options.Talosconfig, "talosconfig", "", "a talosconfig with the os:admin role")
	flags.StringVar(&options.Context, "context", "", "the talosconfig context (default: the current one)")
	flags.StringSliceVar(&options.Nodes, "nodes", nil, "addresses of nodes that neither the talosconfig nor the cluster lists")
	flags.StringSliceVar(&options.Age, "age", nil, "encrypt secrets with SOPS for this age recipient")
	flags.DurationVar(&options.Timeout, "timeout", observe.DefaultTimeout, "how long a node has to answer")
	_ = fromNodes.MarkFlagRequired("talosconfig")
	command.AddCommand(fromNodes)
	return command
}

func sameFolder(source, target string) bool {
	if info, err := os.Stat(source); err == nil && !info.IsDir() {
		source = filepath.Dir(source)
	}
	a, errA := os.Stat(source)
	b, errB := os.Stat(target)
	return errA == nil && errB == nil && os.SameFile(a, b)
}

// requireEmpty refuses a folder with files in it: the cluster file names whole
// folders of patches, and would take those files in. Hidden ones, such as .git, may stay.
func requireEmpty(out string) error {
	entries, _ := os.ReadDir(out)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			return finding.FileExists.Errorf("%s is not empty: it has %s", out, entry.Name()).Fixf("name a new or empty folder with --out")
		}
	}
	return nil
}

func (a *app) writeProject(command *cobra.Command, project *importer.Project, out string) error {
	file := a.fileIn(out)
	written, err := project.Write(command.Context(), file)
	if err != nil {
		return folded(err)
	}
	a.carryFlags(command, file)
	a.showWritten(written, importer.Fold(project.Findings))
	a.log.Line("Imported %s. Next: %s", view.Count(len(project.Nodes), "node"), a.log.Commands.Complete("talward check, then talward plan"))
	return nil
}

// folded is importer.Fold for the findings of an import that failed.
func folded(err error) error {
	if findings, ok := errors.AsType[finding.List](err); ok {
		return importer.Fold(findings)
	}
	return err
}

package cli

import (
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/project/scaffold"
)

func (a *app) initCommand() *cobra.Command {
	var options scaffold.Options
	var out, talos, kubernetes string
	command := &cobra.Command{
		Use:   "init",
		Short: "Start a new cluster: a commented cluster file, new secrets and a .gitignore",
		Long: `Write a commented cluster file, a new secrets bundle in Talos's own format, and a
.gitignore that keeps unencrypted secrets out of Git.

It never overwrites: it refuses if the cluster file exists, uses a secrets.yaml
that is already there, and only adds lines to a .gitignore. It contacts no machine.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if options.Talos, err = version.Parse(talos); err != nil {
				return finding.Usage.Errorf("--talos-version: %v", err)
			}
			if options.Kubernetes, err = version.Parse(kubernetes); err != nil {
				return finding.Usage.Errorf("--kubernetes-version: %v", err)
			}
			options.File = a.fileIn(out)
			written, err := scaffold.Init(command.Context(), options)
			if err != nil {
				return err
			}
			a.carryFlags(command, options.File)
			a.showWritten(written, nil)
			a.log.Line("Back up the secrets: nothing can replace them.\nPut your machines in %s, then run: %s",
				options.File, a.log.Commands.Complete("talward check"))
			return nil
		},
	}
	flags := command.Flags()
	flags.StringVar(&out, "out", "", "the folder to write to (default: that of the cluster file)")
	flags.StringVar(&options.Name, "name", "my-cluster", "the cluster's name")
	flags.StringVar(&options.Endpoint, "endpoint", "https://192.0.2.10:6443", "the URL of the Kubernetes API")
	flags.StringVar(&talos, "talos-version", "v1.13.9", "the Talos release")
	flags.StringVar(&kubernetes, "kubernetes-version", "v1.35.4", "the Kubernetes release")
	flags.StringSliceVar(&options.Age, "age", nil, "encrypt the secrets with SOPS for this age recipient")
	return command
}

// fileIn returns the cluster file's path in an output folder, if one is given.
func (a *app) fileIn(folder string) string {
	if folder == "" {
		return a.file
	}
	return filepath.Join(folder, filepath.Base(a.file))
}

// showWritten is the result of a command that writes files.
func (a *app) showWritten(paths []string, findings finding.List) {
	if !a.isJSON() {
		a.log.Findings(findings)
	}
	a.out.Written(paths, findings)
}

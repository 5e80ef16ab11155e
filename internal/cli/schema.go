package cli

import (
	"github.com/spf13/cobra"

	"github.com/talward/talward/internal/model/spec"
)

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of the cluster file, for editors",
		Long: `Print the JSON Schema of the cluster file. For completion in an editor, save it with
  talward schema > cluster.schema.json
and make this the first line of the cluster file:
  # yaml-language-server: $schema=cluster.schema.json

It reads no file, and is JSON whatever -o says. The schema does not look inside patches,
so it is no substitute for check.`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			text, err := spec.JSONSchema()
			if err == nil {
				_, err = a.stdout.Write(text)
			}
			return err
		},
	}
}

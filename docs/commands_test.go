package docs

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/talward/talward/internal/cli"
)

const referenceHead = `<!-- Made from internal/cli by make generate. Do not edit. -->

# Command reference

This is what ` + "`talward COMMAND --help`" + ` says. [Output](output.md) has the exit codes and the JSON output. Every
command takes these flags:

`

func flagTable(page *strings.Builder, flags *pflag.FlagSet) {
	if !flags.HasAvailableFlags() {
		return
	}
	page.WriteString("| Flag | Meaning |\n|---|---|\n")
	flags.VisitAll(func(flag *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(flag)
		name := strings.TrimSpace("--" + flag.Name + " " + value)
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		if value != "" && flag.DefValue != "" && flag.DefValue != "[]" {
			usage += "; default `" + flag.DefValue + "`"
		}
		fmt.Fprintf(page, "| `%s` | %s |\n", name, strings.ReplaceAll(usage, "|", `\|`))
	})
	page.WriteString("\n")
}

func describe(page *strings.Builder, command *cobra.Command) {
	for _, child := range command.Commands() {
		if child.Runnable() {
			help, _, _ := strings.Cut(cmp.Or(child.Long, child.Short+"."), "\n\nExit codes:")
			fmt.Fprintf(page, "## %s\n\n```text\n%s\n\n%s\n```\n\n", strings.TrimPrefix(child.CommandPath(), "talward "), child.UseLine(), help)
			flagTable(page, child.LocalFlags())
		}
		describe(page, child)
	}
}

func TestTheCommandReferenceIsCurrent(t *testing.T) {
	root := cli.Commands()
	var page strings.Builder
	page.WriteString(referenceHead)
	flagTable(&page, root.PersistentFlags())
	describe(&page, root)
	generated(t, "reference/commands.md", []byte(strings.TrimSuffix(page.String(), "\n")))
}

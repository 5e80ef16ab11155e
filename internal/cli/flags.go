package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/report/view"
)

// pathFlags name a file or a folder.
var pathFlags = []string{"file", "out", "talosconfig"}

// checkPaths refuses "-", which elsewhere is a standard stream and here would become a name.
func checkPaths(command *cobra.Command) error {
	for _, name := range pathFlags {
		if flag := command.Flags().Lookup(name); flag != nil && flag.Value.String() == "-" {
			return fmt.Errorf("--%s takes a path, and not - for standard input or output; write ./- for one of that name", name)
		}
	}
	return nil
}

func eachCommand(command *cobra.Command, visit func(*cobra.Command)) {
	visit(command)
	for _, child := range command.Commands() {
		eachCommand(child, visit)
	}
}

// readsNoFile names the commands that have no use for -f.
var readsNoFile = []string{"completion", "help", "schema", "version"}

// carryFlags has the commands that are printed choose the same cluster, and reach it in the
// same way, as the one that runs. file is the cluster file that they are to read.
func (a *app) carryFlags(running *cobra.Command, file string) {
	commands := view.Commands{Flags: map[string][]view.Flag{}, Typed: view.Command(append([]string{"talward"}, a.flagArgs()...)...)}
	talosconfig := running.Flags().Lookup("talosconfig")
	eachCommand(running.Root(), func(command *cobra.Command) {
		_, name, _ := strings.Cut(command.CommandPath(), " ")
		if top, _, _ := strings.Cut(name, " "); command.HasSubCommands() || slices.Contains(readsNoFile, top) {
			return
		}
		var flags []view.Flag
		if file != defaultFile {
			flags = append(flags, view.Flag{Name: "-f", Value: file})
		}
		if talosconfig != nil && talosconfig.Changed && command.Flags().Lookup("talosconfig") != nil {
			flags = append(flags, view.Flag{Name: "--talosconfig", Value: talosconfig.Value.String()})
		}
		commands.Flags[name] = flags
	})
	a.out.Commands, a.log.Commands = commands, commands
}

// flagArgs returns the arguments before any "--".
func (a *app) flagArgs() []string {
	if end := slices.Index(a.args, "--"); end >= 0 {
		return a.args[:end]
	}
	return a.args
}

// again returns the command line with more flags, in a place where they count as flags.
func (a *app) again(flags ...string) string {
	return view.Command(slices.Concat([]string{"talward"}, a.flagArgs(), flags, a.args[len(a.flagArgs()):])...)
}

// silence keeps accepted warnings and notes out of all that is printed.
func (a *app) silence(accepted ...finding.Grant) {
	a.out.Accepted = append(a.out.Accepted, accepted...)
	a.log.Accepted = append(a.log.Accepted, accepted...)
}

// silenceByFlag does that for --accept. The command itself reports a code or a node that does not exist.
func (a *app) silenceByFlag(flags *pflag.FlagSet) {
	given, _ := flags.GetStringSlice("accept")
	for _, text := range given {
		code, node, _ := strings.Cut(text, "=")
		a.silence(finding.Grant{Code: finding.Code(code), Node: node})
	}
}

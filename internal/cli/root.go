// Package cli is talward's command line. A command gathers its options, calls the
// packages below it, and hands the result to a view.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/flagonce"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/report/view"
)

// The exit codes.
const (
	ExitOK      = 0
	ExitFailure = 1
	ExitChanges = 2
	ExitRefused = 3
)

const exitCodesHelp = `Exit codes:
  0  done, or nothing to do
  1  bad input or a failure
  2  plan found changes
  3  refused: a safety finding blocks the work, or a safety check still failed at --timeout`

const talosconfigHelp = "authenticate with this talosconfig instead of a certificate generated from the secrets"

const defaultFile = "cluster.yaml"

// exit is the error of a command that has said all there is to say.
type exit int

func (e exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// app is one run of the program.
type app struct {
	args           []string
	stdin          io.Reader
	stdout, stderr io.Writer

	file    string
	format  string
	verbose bool

	redactor machineconfig.Redactor
	// publicPath is the project's publicFile, once that is loaded.
	publicPath string
	// out is for results, in the chosen format. log is for people, as text.
	out, log *view.View
	// earlier holds the findings of a command's plans that are carried out already.
	earlier finding.List
}

func init() {
	// client-go would log its retries to standard error.
	klog.SetLogger(logr.Discard())
}

// Main is Run for the process itself.
func Main() int {
	if code, ran := guardCrashes(); ran {
		return code
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second Ctrl-C ends the program at once.
	context.AfterFunc(ctx, stop)
	return Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}

// Run runs talward and returns its exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{args: args, stdin: stdin, stdout: stdout, stderr: stderr}
	root := a.root()
	flagonce.Watch(root)
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	command, err := a.execute(ctx, root)
	if a.out == nil && err != nil {
		// The command line itself is wrong.
		a.makeViews()
		if _, explained := errors.AsType[finding.Finding](err); !explained {
			err = finding.Usage.Errorf("%v", err).Fixf("%s --help", command.CommandPath())
		}
	}
	if a.out != nil {
		defer a.log.ExplainShortening(a.out, a.log)
	}
	if a.out != nil && a.out.Err() != nil {
		a.log.Line("cannot write the output: %v", a.out.Err())
		return ExitFailure
	}
	if err == nil {
		return ExitOK
	}
	if code, ok := errors.AsType[exit](err); ok {
		return int(code)
	}

	if ctx.Err() != nil {
		err = finding.Interrupted.Errorf("interrupted")
	}
	findings := finding.From(err, finding.Failed)
	if view.Format(a.format) == view.Text {
		a.log.Findings(findings)
	} else {
		a.out.Findings(findings)
	}
	if finding.IsRefusal(err) {
		return ExitRefused
	}
	return ExitFailure
}

var formats = []string{string(view.Text), string(view.JSON), string(view.Markdown)}

func (a *app) makeViews() {
	if !slices.Contains(formats, a.format) {
		a.format = string(view.Text)
	}
	a.out, a.log = view.New(a.stdout, view.Format(a.format)), view.New(a.stderr, view.Text)
	for _, v := range []*view.View{a.out, a.log} {
		v.Secrets, v.Verbose = &a.redactor.Values, a.verbose
	}
}

func (a *app) isJSON() bool { return view.Format(a.format) == view.JSON }

// Commands returns the tree of commands, for the manual.
func Commands() *cobra.Command { return new(app).root() }

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "talward",
		Short: "Look after the nodes of a Talos Linux cluster from one file",
		Long: `talward installs, upgrades and repairs the nodes of a Talos Linux cluster from one file.
It refuses changes that would leave a node unreachable, wipe the wrong disk or break etcd
quorum, and says why and what to do.

` + exitCodesHelp,
		Version:      version.Build(),
		SilenceUsage: true, SilenceErrors: true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			if !slices.Contains(formats, a.format) {
				return fmt.Errorf("-o is %q, and must be text, json or markdown", a.format)
			}
			if err := cmp.Or(flagonce.Check(command), checkPaths(command), command.ValidateRequiredFlags()); err != nil {
				return err
			}
			a.makeViews()
			a.carryFlags(command, a.file)
			a.silenceByFlag(command.Flags())
			return nil
		},
	}
	flags := root.PersistentFlags()
	flags.StringVarP(&a.file, "file", "f", defaultFile, "the cluster file")
	flags.StringVarP(&a.format, "output", "o", string(view.Text), "the format of the result: text, json or markdown")
	flags.BoolVar(&a.verbose, "verbose", false, "show lists and hashes in full, and name each step as it begins")
	_ = root.MarkPersistentFlagFilename("file", "yaml", "yml")
	_ = root.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))

	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Start", []*cobra.Command{a.initCommand(), a.importCommand()}},
		{"Offline", []*cobra.Command{a.checkCommand(), a.renderCommand(), a.explainCommand(), a.imageCommand(), a.schemaCommand()}},
		{"Look", []*cobra.Command{a.discoverCommand(), a.statusCommand(), a.planCommand(), a.doctorCommand()}},
		{"Change", []*cobra.Command{
			a.applyCommand(), a.rebootCommand(), a.repairCommand(), a.replaceCommand(), a.removeCommand(), a.etcdCommand(),
		}},
		{"Access", []*cobra.Command{a.talosconfigCommand(), a.kubeconfigCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(a.versionCommand())
	return root
}

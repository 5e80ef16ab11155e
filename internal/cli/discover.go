package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/observe"
	"github.com/talward/talward/internal/inspect/discover"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/report/view"
)

type discoverOptions struct {
	blocks  bool
	timeout time.Duration
	// needsFile says that the user named a cluster file.
	needsFile bool
}

func (a *app) discoverCommand() *cobra.Command {
	var options discoverOptions
	command := &cobra.Command{
		Use:   "discover ADDRESS...",
		Short: "List machines in maintenance mode, with their disks and links",
		Long: `Ask the Talos API at each address, and list the machines in maintenance mode: one
entry for each, however many addresses it answers on. An ADDRESS is an IP address, a
host name, a prefix or a range, up to 4096 addresses in all.

With --nodes it prints an entry for each machine, to paste under a pool's nodes. The entry
identifies the machine by UUID, serial or MAC, and its smallest free disk by serial.

It contacts only the addresses given, changes nothing, and needs neither a cluster file
nor secrets. With a cluster file, it says which machines are already its nodes.

Addresses in a range that do not answer are not reported. A single address that does not
answer is a warning, or exit code 1 if nothing answered at all.`,
		Example: `  talward discover 192.0.2.0/24
  talward discover 192.0.2.10-40 rack2-top.example.com --nodes`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			options.needsFile = command.Flags().Changed("file")
			return a.discover(command.Context(), options, args)
		},
	}
	command.Flags().BoolVar(&options.blocks, "nodes", false, "print an entry for the cluster file for each machine")
	command.Flags().DurationVar(&options.timeout, "timeout", observe.DefaultTimeout, "how long an address has to answer")
	return command
}

func (a *app) discover(ctx context.Context, options discoverOptions, args []string) error {
	if options.timeout <= 0 {
		return finding.Usage.Errorf("--timeout must be above zero")
	}
	targets, err := discover.Targets(args)
	if err != nil {
		return err
	}
	nodes, unread := a.nodesAtHand(ctx, options.needsFile)
	if unread.HasErrors() {
		return unread
	}
	if rounds := (len(targets) + discover.Parallel - 1) / discover.Parallel; rounds > 1 {
		a.log.Line("Asking %d addresses, which takes about %s if most are silent.", len(targets), time.Duration(rounds)*options.timeout)
	}
	readings, err := discover.Scan(ctx, targets, options.timeout)
	if err != nil {
		return err
	}
	report := discover.Summarise(readings, nodes)
	report.Findings.Add(unread...)

	switch {
	case !options.blocks || a.isJSON():
		a.out.Discovered(report)
	case view.Format(a.format) == view.Markdown:
		a.out.NodeBlocks(report)
		a.out.DiscoverySummary(report)
	default:
		// Standard output stays YAML, fit to be appended to a file.
		a.out.NodeBlocks(report)
		a.log.DiscoverySummary(report)
	}
	if report.Findings.HasErrors() {
		return exit(ExitFailure)
	}
	return nil
}

// nodesAtHand returns the nodes of the cluster file, if there is one. It is often
// half written when machines are discovered, so only one that was named must load.
func (a *app) nodesAtHand(ctx context.Context, required bool) ([]*spec.Node, finding.List) {
	if _, err := os.Stat(a.file); errors.Is(err, fs.ErrNotExist) && !required {
		return nil, nil
	}
	cluster, findings := spec.Load(ctx, a.file)
	switch {
	case cluster != nil:
		a.redactor.Values.AddFrom(cluster.Path, cluster.Decrypted...)
		return cluster.Nodes, nil
	case required:
		return nil, findings
	}
	first := findings.Errors()[0]
	return nil, finding.List{first.Code.Notef("machines are not matched with the cluster file's nodes, "+
		"because it does not load: %s", first.Message).At(first.Source).Fixf("talward check")}
}

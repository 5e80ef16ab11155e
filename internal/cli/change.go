package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/observe"
	"github.com/talward/talward/internal/execute"
	"github.com/talward/talward/internal/execute/event"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/plan"
	"github.com/talward/talward/internal/report/view"
	"github.com/talward/talward/internal/run/session"
)

// changeOptions are the flags of every command that changes machines.
type changeOptions struct {
	liveOptions
	yes, dryRun bool
	// backup is the file that etcd is restored from.
	backup *facts.Backup
	// wipes is for a command on one named node, and takesStrays for one that the file may lack.
	wipes, takesStrays bool
	// removes is for a command that needs no answer from the machine.
	removes bool
	// withPools is for a command that works on Cluster API and Hetzner pools too.
	withPools bool
}

func (o *changeOptions) register(a *app, command *cobra.Command) {
	o.selection.register(a, command)
	o.registerFlags(command)
}

func (o *changeOptions) registerFlags(command *cobra.Command) {
	o.acceptance.register(command)
	flags := command.Flags()
	flags.DurationVar(&o.timeout, "timeout", session.DefaultWait, "time limit for each wait: safety check, drain, boot")
	flags.BoolVarP(&o.yes, "yes", "y", false, "skip confirmation; required without a terminal")
	flags.BoolVar(&o.dryRun, "dry-run", false, "stop after showing the plan")
	flags.StringVar(&o.talosconfig, "talosconfig", "", talosconfigHelp)
}

func (a *app) applyCommand() *cobra.Command {
	options := changeOptions{withPools: true}
	command := &cobra.Command{
		Use:   "apply [NODE...]",
		Short: "Install new machines and roll out changes",
		Long: `Show the plan, ask for confirmation, and apply it: install machines in maintenance mode,
bootstrap etcd if the cluster is new, and roll out changes. Control planes go one at a
time. In each pool, one node goes first, then maxUnavailable at a time. Hetzner and
Cluster API pools come last. A Hetzner pool's objects and worker config are written to the
cluster itself, and a Cluster API pool's objects to the management cluster, where old
templates are deleted. It does not wait for their machines.

It stops at the first node that fails. After a failure or Ctrl-C, rerun it to resume. It
never removes or wipes an installed node. To upgrade, change the Talos version, image or
Kubernetes version in the cluster file.

` + exitCodesHelp,
		RunE: func(command *cobra.Command, names []string) error {
			return a.change(command.Context(), &options, names, plan.Apply)
		},
	}
	options.register(a, command)
	return command
}

func (a *app) rebootCommand() *cobra.Command {
	var options changeOptions
	command := &cobra.Command{
		Use:   "reboot NODE...",
		Short: "Reboot nodes without losing quorum or violating a PodDisruptionBudget",
		Long: `For each node: check that etcd keeps quorum, transfer etcd leadership, cordon, drain,
reboot, wait until the node has rebooted and is Ready, and uncordon.

It applies no config, and keeps a cordon that someone else placed. After Ctrl-C, rerun it
to resume: no node is rebooted twice.

` + exitCodesHelp,
		RunE: func(command *cobra.Command, names []string) error {
			if len(names)+len(options.pools) == 0 {
				return finding.Usage.Errorf("name the nodes to reboot, or a pool with --pool")
			}
			return a.change(command.Context(), &options, names, plan.Reboot)
		},
	}
	options.register(a, command)
	return command
}

// change is every changing command. One with several plans reads the file anew for each.
func (a *app) change(ctx context.Context, options *changeOptions, names []string, planner func(plan.Input) *plan.Plan) error {
	for {
		if err := a.changeOnce(ctx, options, names, planner); !errors.Is(err, errContinues) {
			return err
		}
	}
}

var errContinues = errors.New("another plan follows")

// changeOnce is: lock, look, plan, ask, execute.
func (a *app) changeOnce(ctx context.Context, options *changeOptions, names []string, planner func(plan.Input) *plan.Plan) error {
	var withPools *selection
	if options.withPools {
		withPools = &options.selection
	}
	desired, findings := a.loadFor(ctx, withPools, names)
	if findings.HasErrors() {
		return findings
	}
	pools := &poolSession{}
	if options.withPools {
		var err error
		if pools, err = options.connectPools(desired, findings, names); err != nil {
			return err
		}
		defer pools.close()
		if pools.alone {
			return a.changePools(ctx, options, pools)
		}
	}
	stray := options.wipes && desired.Node(names[0]) == nil
	selected := names
	if options.forStray = stray; stray {
		selected = nil
	}
	s, err := options.connect(desired, findings, selected, observe.DefaultTimeout)
	if err != nil {
		return err
	}
	defer s.Close()
	change := session.Change{Timeout: options.timeout, DryRun: options.dryRun, Removes: options.removes}
	change.Command = "talward " + view.Command(a.args...)
	if options.wipes {
		change.Read = func(ctx context.Context) error { return readForWipe(ctx, s, names[0], options.takesStrays) }
	}
	if options.backup != nil {
		change.Read = func(ctx context.Context) error { return readForRestore(ctx, s, options.backup, options.timeout) }
	}
	if stray {
		s.Nodes, s.Offline = nil, nil
	}
	// underWay is nil while the run only waits for what an interrupted one left.
	var underWay *plan.Plan
	change.Progress = func(work func(event.Sink)) {
		var nodeNames []string
		for _, node := range s.Nodes {
			nodeNames = append(nodeNames, node.Name)
		}
		progress := a.log.Progress(nodeNames)
		defer progress.Stop()
		if underWay != nil {
			progress.Expect(underWay)
		}
		work(progress.Show)
	}
	run, ctx, err := s.Begin(ctx, change)
	if err != nil {
		return err
	}
	defer run.End()

	p := s.Plan(ctx, planner)
	if err := pools.addTo(ctx, p); err != nil {
		return err
	}
	if proceed, err := a.review(ctx, options, p); !proceed {
		if err == nil && !options.dryRun {
			return run.Tidy(ctx, p, true)
		}
		return err
	}
	results := a.runPhases(ctx, p, func(p *plan.Plan) []execute.Result {
		underWay = p
		return run.Execute(ctx, p)
	}, func(ctx context.Context) (*plan.Plan, error) {
		if err := s.Read(ctx); err != nil {
			return nil, err
		}
		return s.Plan(ctx, plan.Apply), nil
	})
	return a.conclude(ctx, run, p, a.runPools(ctx, pools, p, results))
}

// review shows a plan, and reports whether to carry it out.
func (a *app) review(ctx context.Context, options *changeOptions, p *plan.Plan) (bool, error) {
	willRun := !p.Blocked() && p.HasWork() && !options.dryRun
	if willRun && a.isJSON() {
		// Standard output gets one object, at the end.
		a.log.Plan(p)
	} else {
		a.out.Plan(p)
	}
	switch {
	case p.Blocked():
		return false, a.refuse(p.Findings)
	case !willRun || options.yes:
		return willRun, nil
	case !view.IsTerminal(a.stdin):
		return false, finding.Usage.Errorf("there is no terminal to ask on, so nothing was changed").
			Fixf("%s", a.again("--yes"))
	}

	_, _ = fmt.Fprint(a.stderr, "\nGo ahead? [y/N] ")
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.stdin).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		_, _ = fmt.Fprintln(a.stderr)
		return false, context.Cause(ctx)
	case line := <-answer:
		if line == "y" || line == "yes" {
			return true, nil
		}
	}
	a.log.Line("Nothing was changed.")
	return false, exit(ExitFailure)
}

// conclude shows the results and picks the exit code. For pools alone, run is nil.
func (a *app) conclude(ctx context.Context, run *session.Run, p *plan.Plan, results []execute.Result) error {
	var refusals finding.List
	failed := false
	for _, result := range results {
		failed = failed || result.Outcome == execute.Failed || result.Outcome == execute.Interrupted
		if result.Outcome == execute.Refused {
			refusals.Add(result.Findings...)
		}
	}
	var tidyErr error
	if run != nil {
		tidyErr = run.Tidy(ctx, p, !failed && len(refusals) == 0)
	}
	if p.Continues && !failed && len(refusals) == 0 && tidyErr == nil {
		a.earlier.Add(results[0].Findings...)
		a.log.Line("")
		return errContinues
	}
	if a.isJSON() {
		results[0].Findings = slices.Concat(a.earlier, results[0].Findings)
	}
	a.out.Results(p, results)
	switch {
	case failed:
		return exit(ExitFailure)
	case len(refusals) > 0:
		return a.refuse(refusals)
	case tidyErr != nil:
		a.log.Findings(finding.From(tidyErr, finding.Failed))
		return exit(ExitFailure)
	}
	return nil
}

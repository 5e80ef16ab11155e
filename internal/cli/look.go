package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/cluster/observe"
	"github.com/talward/talward/internal/plan"
	"github.com/talward/talward/internal/project/render"
	"github.com/talward/talward/internal/run/session"
)

// liveOptions are the flags of every command that reads machines.
type liveOptions struct {
	selection
	acceptance
	timeout time.Duration
	// talosconfig names a file whose certificate is used in place of a new one.
	talosconfig string
}

func (o *liveOptions) registerLook(a *app, command *cobra.Command) {
	o.selection.register(a, command)
	command.Flags().DurationVar(&o.timeout, "timeout", observe.DefaultTimeout, "how long a node has to answer")
}

// connect prepares to read the cluster. Close the session when done.
func (o *liveOptions) connect(
	desired *render.Desired, offline finding.List, names []string, answerWithin time.Duration,
) (*session.Session, error) {
	if o.timeout <= 0 {
		return nil, finding.Usage.Errorf("--timeout must be above zero")
	}
	if desired.Secrets == nil {
		return nil, finding.Usage.Errorf("%s has only Cluster API pools, and this command is for machines that are listed under nodes",
			desired.Cluster.Path)
	}
	s := &session.Session{
		Input: plan.Input{Desired: desired, Named: names},
		Dir:   journal.Dir(desired.Cluster.Path, desired.Secrets.Cluster.ID),
	}
	var err error
	if s.Nodes, err = desired.Cluster.Select(names, o.pools); err != nil {
		return nil, err
	}
	if s.Accepted, err = o.with(desired.Cluster); err != nil {
		return nil, err
	}
	s.Offline = about(offline, s.Nodes)
	if o.talosconfig == "" {
		s.Observer, err = observe.New(desired, answerWithin)
		return s, err
	}
	credentials, err := desired.Secrets.FromTalosconfig(o.talosconfig)
	if err != nil {
		return nil, err
	}
	s.Observer, err = observe.NewAs(desired, credentials, answerWithin)
	return s, err
}

func (a *app) statusCommand() *cobra.Command {
	var options liveOptions
	command := &cobra.Command{
		Use:   "status [NODE...]",
		Short: "Show a line for each node: stage, versions, Ready, etcd and config",
		Long: `Read every node and Kubernetes in parallel, and show a line for each node. A Cluster API
or Hetzner pool gets one line, with how many of its machines are wanted, ready and up to date.

It changes nothing. Unreachable nodes are listed too, and the exit code is still 0.`,
		RunE: func(command *cobra.Command, names []string) error {
			ctx := command.Context()
			desired, findings := a.loadFor(ctx, &options.selection, names)
			if desired == nil {
				return findings
			}
			pools, err := options.connectPools(desired, findings.Errors(), names)
			if err != nil {
				return err
			}
			defer pools.close()
			poolRows, unread := plan.PoolStatuses(pools.management.Glance(ctx))
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if pools.alone {
				a.out.Status(pools.cluster, []plan.Status{}, poolRows, append(pools.offline, unread...))
				return nil
			}
			s, err := options.connect(desired, findings.Errors(), names, options.timeout)
			if err != nil {
				return err
			}
			defer s.Close()
			s.Facts = s.Observer.WithSpace(ctx, s.Nodes)
			if err := s.ReadJournal(ctx); ctx.Err() != nil {
				return err
			} else if err != nil {
				s.Offline.Add(finding.From(err, finding.Failed)...)
			}
			if s.Running != nil {
				s.Offline.Add(s.Running.Finding(s.Facts.Taken))
			}
			a.out.Status(desired.Cluster.Name.Value, plan.Statuses(s.Input), poolRows, append(s.Offline, unread...))
			return nil
		},
	}
	options.registerLook(a, command)
	return command
}

func (a *app) planCommand() *cobra.Command {
	var options liveOptions
	command := &cobra.Command{
		Use:   "plan [NODE...]",
		Short: "Show what apply would change, and what each change requires",
		Long: `Compare each node with the cluster file. Show the differences by document and field, with
secrets hidden, and what each requires: nothing, a kubelet restart, a reboot, an install,
or a reinstall to take effect. Use -o markdown for a pull request.

A Cluster API pool is compared with its objects in the management cluster, by a dry run
there, and a Hetzner pool with those in the cluster itself. Each change is either in place
or replaces machines.

It changes no node or pool, and takes no lock.

` + exitCodesHelp,
		RunE: func(command *cobra.Command, names []string) error {
			ctx := command.Context()
			desired, findings := a.loadFor(ctx, &options.selection, names)
			if findings.HasErrors() {
				return findings
			}
			p, err := options.plan(ctx, desired, findings, names)
			if err != nil {
				return err
			}
			a.out.Plan(p)
			switch {
			case p.Blocked():
				return a.refuse(p.Findings)
			case p.Differs():
				return exit(ExitChanges)
			}
			return nil
		},
	}
	options.registerLook(a, command)
	options.acceptance.register(command)
	return command
}

// plan is what apply would do to the nodes and the pools.
func (o *liveOptions) plan(ctx context.Context, desired *render.Desired, offline finding.List, names []string) (*plan.Plan, error) {
	pools, err := o.connectPools(desired, offline, names)
	if err != nil {
		return nil, err
	}
	defer pools.close()
	p := pools.emptyPlan()
	if !pools.alone {
		s, err := o.connect(desired, offline, names, o.timeout)
		if err != nil {
			return nil, err
		}
		defer s.Close()
		if err := s.Read(ctx); err != nil {
			return nil, err
		}
		p = s.Plan(ctx, plan.Apply)
	}
	return p, pools.addTo(ctx, p)
}

// refuse ends a command whose findings have been shown. If they can all be
// accepted, it prints the command that does.
func (a *app) refuse(findings finding.List) error {
	var grants finding.Accepted
	for _, f := range findings.Errors() {
		if !f.Code.Acceptable() {
			return exit(ExitRefused)
		}
		nodes := []string{""}
		if f.Code.DestroysData() {
			nodes = f.AllNodes()
		}
		for _, node := range nodes {
			if grant := (finding.Grant{Code: f.Code, Node: node}); !slices.Contains(grants, grant) {
				grants = append(grants, grant)
			}
		}
	}
	var args []string
	for _, grant := range grants {
		args = append(args, "--accept", grant.String())
	}
	a.log.Line("To take the risk and go ahead: %s", a.again(args...))
	return exit(ExitRefused)
}

package cli

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/spf13/cobra"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/backup"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/plan"
	"github.com/talward/talward/internal/run/session"
)

func (a *app) etcdCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "etcd",
		Short: "Take a snapshot of etcd, or rebuild a lost cluster from one",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(a.snapshotCommand(), a.restoreCommand())
	return command
}

func (a *app) snapshotCommand() *cobra.Command {
	var options liveOptions
	command := &cobra.Command{
		Use:   "snapshot [FILE]",
		Short: "Save a verified snapshot of etcd",
		Long: `Take a snapshot from a healthy member, verify it, and write it with mode 0600. FILE
defaults to a dated name in the current or given folder. Missing folders are created. If
FILE is -, the snapshot goes to standard output (never a terminal) and the result to
standard error. If etcd has lost quorum, it warns and saves the newest data that a member
still has.

It changes nothing in the cluster, takes no lock, and never overwrites a file.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.snapshot(command.Context(), &options, append(args, ".")[0])
		},
	}
	command.Flags().DurationVar(&options.timeout, "timeout", session.DefaultWait, "how long the download from one member may take")
	command.Flags().StringVar(&options.talosconfig, "talosconfig", "", talosconfigHelp)
	return command
}

func (a *app) restoreCommand() *cobra.Command {
	var options changeOptions
	command := &cobra.Command{
		Use:   "restore FILE [NODE...]",
		Short: "Rebuild a cluster that has lost its quorum from a snapshot",
		Long: `Verify the snapshot, install control planes that are in maintenance mode, back up and wipe
old members' data, recover etcd on one node, and wait for the other members, Kubernetes
and the Nodes. It always restores the whole cluster: NODE only names the nodes whose data
--accept may destroy.

It refuses while etcd has quorum or Kubernetes answers, unless the cluster has a single
member. It wipes no worker and changes no config. It finishes by reading the snapshot's
data back. After Ctrl-C, rerun it from any workstation to resume: nothing is wiped or
restored twice.

` + exitCodesHelp,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) (err error) {
			if args[0] == toStdout {
				return finding.Usage.Errorf("a restore reads its snapshot more than once, so it cannot take it from standard input").
					Fixf("save the snapshot in a file, and name that")
			}
			file := finding.Source{File: args[0]}
			options.backup, err = backup.Inspect(args[0])
			if unreadable, ok := errors.AsType[*fs.PathError](err); ok {
				return finding.FileUnreadable.Errorf("cannot read the snapshot: %v", unreadable.Err).At(file)
			} else if err != nil {
				return finding.SnapshotDamaged.Errorf("%v", err).At(file).
					Fixf("use another snapshot, or save what a member still has with talward etcd snapshot")
			}
			return a.change(command.Context(), &options, args[1:], plan.Restore)
		},
	}
	options.registerFlags(command)
	return command
}

// readForRestore reads every node, whichever were named, and the data that the restore would overwrite.
func readForRestore(ctx context.Context, s *session.Session, file *facts.Backup, timeout time.Duration) error {
	s.Nodes, s.Backup, s.Held = s.Desired.Cluster.Nodes, file, map[string]*facts.Backup{}
	s.Facts = s.Observer.WithData(ctx, s.Nodes)
	if err := s.ReadJournal(ctx); err != nil || gate.Restore(s.Facts).Has(finding.EtcdAlive) {
		return err
	}
	long, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, plane := range s.Facts.ControlPlanes() {
		if plane.Access != facts.Configured || gate.EtcdData(plane) == facts.No || s.Journal[plane.Name].Bootstrap && plane.Etcd.Running {
			continue
		}
		// The plan says so of what cannot be read.
		_ = s.Observer.Visit(ctx, s.Observer.Node(plane.Name), func(_ context.Context, m facts.Machine, conn *talos.Conn) (err error) {
			if m.Access == facts.Configured {
				s.Held[m.Name], err = backup.Peek(long, s.Dir, m, conn)
			}
			return err
		})
	}
	return context.Cause(ctx)
}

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
defaults to a dated name, here or in the folder that is given, and missing folders are
made. With - the snapshot goes to standard output, unless that is a terminal, and the
result to standard error. Without a quorum it takes, with a warning, the newest data that
a member still has.

It changes nothing in the cluster, takes no lock, and never overwrites a file.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.snapshot(command.Context(), &options, append(args, ".")[0])
		},
	}
	command.Flags().DurationVar(&options.timeout, "timeout", session.DefaultWait, "how long the download from one member may take")
	command.Flags().StringVar(&options.talosconfig, "talosconfig", "", "use this file's certificate for the Talos API, and not one made from the secrets")
	return command
}

func (a *app) restoreCommand() *cobra.Command {
	var options changeOptions
	command := &cobra.Command{
		Use:   "restore FILE [NODE...]",
		Short: "Rebuild a cluster that has lost its quorum from a snapshot",
		Long: `Verify the snapshot, install blank control planes, save and wipe what is left of old
members, recover etcd on one node, and wait for the others, Kubernetes and the Nodes.
It is always the whole cluster: NODE only names those whose data --accept may destroy.

It refuses while etcd has a quorum or Kubernetes answers, unless the cluster has a single
member. It wipes no worker and changes no config. It is done once the snapshot's data has
been read back. After Ctrl-C, the same command carries on from any workstation, without
wiping or restoring twice.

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
				return finding.SnapshotDamaged.Errorf("%v", err).At(file).Fixf("use another snapshot, or save what a member still has with talward etcd snapshot")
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

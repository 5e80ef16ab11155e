package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/talward/talward/internal/backup"
	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/observe"
	"github.com/talward/talward/internal/plan"
	"github.com/talward/talward/internal/session"
	"github.com/talward/talward/internal/snapshot"
	"github.com/talward/talward/internal/talos"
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
defaults to a dated name, here or in the folder that is given. Without a quorum it takes,
with a warning, the newest data that a member still has.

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

func (a *app) snapshot(ctx context.Context, options *liveOptions, path string) error {
	desired, findings := a.load(ctx)
	if desired == nil {
		return findings
	}
	if stat, err := os.Stat(path); err == nil && stat.IsDir() {
		path = filepath.Join(path, fmt.Sprintf("etcd-%s-%s.snapshot", filepath.Base(desired.Cluster.Name.Value), time.Now().UTC().Format("20060102T150405Z")))
	}
	if _, err := os.Lstat(path); err == nil {
		return finding.FileExists.Errorf("%s exists, and is not overwritten", path).Fixf("name another file, or none for a dated name")
	}
	s, err := options.connect(desired, nil, nil, observe.DefaultTimeout)
	if err != nil {
		return err
	}
	defer s.Close()

	failed := finding.EtcdSnapshot.Errorf("no control plane gave a snapshot:").Fixf("talward doctor")
	for _, m := range bestFirst(s.Observer.WithData(ctx, desired.Cluster.ControlPlanes()).Machines) {
		var saved *snapshot.Backup
		err := s.Observer.Visit(ctx, s.Observer.Node(m.Name), func(_ context.Context, now snapshot.Machine, conn *talos.Conn) (err error) {
			if m = now; m.Access != snapshot.Configured {
				return fmt.Errorf("waiting for %s", gate.Answering(m))
			}
			// A large database takes longer than a visit allows for a call.
			ctx, cancel := context.WithTimeout(ctx, options.timeout)
			defer cancel()
			saved, err = backup.Take(ctx, path, m, conn)
			return err
		})
		if local, ok := errors.AsType[*fs.PathError](err); ok {
			return finding.Failed.Errorf("cannot write %s: %v", path, local.Err)
		} else if err != nil {
			failed.Message += fmt.Sprintf("\n%s: %s", m.Name, talos.Reason(err))
			continue
		}
		findings = finding.List{}
		if !m.Etcd.Healthy() {
			findings.Add(finding.SnapshotBehind.Warnf("the member is not healthy (%s), so it may lack the cluster's last changes", m.Etcd.Problem).On(m.Name).Fixf("talward doctor"))
		}
		if saved.Raw {
			findings.Add(finding.SnapshotUnverified.Warnf("etcd does not answer, so this is a copy of its file, without a checksum").On(m.Name).
				Fixf("a restore from it needs --accept %s", finding.SnapshotUnverified))
		}
		a.out.Backup(saved, m.Name, findings)
		return nil
	}
	return failed
}

// bestFirst puts healthy members first, and among equals the one that has applied the most.
func bestFirst(planes []snapshot.Machine) []snapshot.Machine {
	rank := func(m snapshot.Machine) int {
		return slices.Index([]bool{m.Etcd.Healthy(), m.Etcd.Leader != 0 && !m.Etcd.Learner, m.Etcd.MemberID != 0, true}, true)
	}
	slices.SortStableFunc(planes, func(a, b snapshot.Machine) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(b.Etcd.AppliedIndex, a.Etcd.AppliedIndex))
	})
	return planes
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
member. It wipes no worker and changes no config. After Ctrl-C, the same command carries
on without wiping or restoring twice.

` + exitCodesHelp,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) (err error) {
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

// readForRestore reads every node, whichever were named.
func readForRestore(ctx context.Context, s *session.Session, file *snapshot.Backup) error {
	s.Nodes, s.Backup = s.Desired.Cluster.Nodes, file
	s.Snapshot = s.Observer.WithData(ctx, s.Nodes)
	return s.ReadJournal(ctx)
}

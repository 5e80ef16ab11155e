package cli

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/base/suggest"
	"github.com/talward/talward/internal/cluster/observe"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/plan"
	"github.com/talward/talward/internal/run/session"
)

// wipeCommand makes a command that destroys data, and so takes exactly one node by name.
func (a *app) wipeCommand(command *cobra.Command, planner func(plan.Input) *plan.Plan) *cobra.Command {
	options := changeOptions{wipes: true, takesStrays: command.Name() == "remove", removes: command.Name() != "repair"}
	command.Long += "\n\n" + exitCodesHelp
	command.ValidArgsFunction = a.completeNodes()
	command.Args = cobra.ExactArgs(1)
	command.RunE = func(command *cobra.Command, names []string) error {
		return a.change(command.Context(), &options, names, planner)
	}
	options.registerFlags(command)
	return command
}

func (a *app) repairCommand() *cobra.Command {
	again := false
	command := a.wipeCommand(&cobra.Command{
		Use:   "repair NODE",
		Short: "Wipe a node's /var and have it join again",
		Long: `Run the safety checks, cordon, drain, leave etcd, wipe EPHEMERAL, verify the wipe, wait
for the node to rejoin, and uncordon. Use it for a full disk, a kubelet that does not
start, or a broken etcd member.

Images, logs, etcd's data and volumes under /var are lost. Talos, the config, the Node's
labels and taints, and all other partitions and disks stay. It wipes even a healthy node,
but never the only copy of etcd. After Ctrl-C, rerun it to resume: nothing is wiped twice.`,
	}, func(in plan.Input) *plan.Plan {
		if again {
			return plan.RepairAgain(in)
		}
		return plan.Repair(in)
	})
	command.Flags().BoolVar(&again, "again", false, "wipe even if an unfinished repair has wiped the node already")
	return command
}

func registerWipeDisk(command *cobra.Command, removal *plan.Removal) {
	command.Flags().StringArrayVar(&removal.WipeDisks, "wipe-disk", nil, "wipe this data disk too, named by serial, WWID or path")
}

func (a *app) removeCommand() *cobra.Command {
	var removal plan.Removal
	command := a.wipeCommand(&cobra.Command{
		Use:   "remove NODE",
		Short: "Take a node out of the cluster, alive or dead",
		Long: `Run the safety checks, drain, leave etcd, reset the machine, wait for maintenance mode,
verify and complete each wipe, delete the Node, and run hooks.afterRemove. A dead
machine is removed through the other nodes, and its disk is not wiped. NODE may also be a
node missing from the cluster file, or a stale etcd member.

It wipes data disks only with --wipe-disk, and does not edit the cluster file.`,
	}, func(in plan.Input) *plan.Plan { //nolint:gocritic // A method value would copy removal before the flags are read.
		return removal.Remove(in)
	})
	registerWipeDisk(command, &removal)
	return command
}

func (a *app) replaceCommand() *cobra.Command {
	var removal plan.Removal
	command := a.wipeCommand(&cobra.Command{
		Use:   "replace NODE",
		Short: "Remove a node, and install a new machine under its name",
		Long: `Remove the node, run hooks.afterRemove, and wait for a new machine in maintenance mode
at its address. Then read the cluster file again, show the install, and carry it out.

You can interrupt it while waiting for hardware, and rerun it to resume. It reinstalls the
old machine only with --same-machine.`,
	}, func(in plan.Input) *plan.Plan { //nolint:gocritic // A method value would copy removal before the flags are read.
		return removal.Replace(in)
	})
	registerWipeDisk(command, &removal)
	command.Flags().BoolVar(&removal.SameMachine, "same-machine", false, "install the old machine again, and skip hooks.afterRemove")
	return command
}

// readForWipe reads the cluster for a command on one node, which the file may lack.
func readForWipe(ctx context.Context, s *session.Session, name string, takesStrays bool) error {
	if len(s.Nodes) == 0 {
		if err := s.Read(ctx); err != nil {
			return err
		}
		stray, err := findStray(s, name, takesStrays)
		if err != nil {
			return err
		}
		entry := s.Journal[stray.Name]
		s.Observer.Include(observe.Stray{
			Node: stray, NodeName: plan.StrayNodeName(s.Input, stray.Name), Box: facts.Identity{UUID: entry.UUID, MACs: entry.MACs},
			Registered: slices.Collect(maps.Keys(s.Facts.Kubernetes.Nodes)),
		})
		s.Nodes, s.Named = []*spec.Node{stray}, []string{stray.Name}
	}
	return s.ReadForWipe(ctx)
}

func findStray(s *session.Session, name string, takesStrays bool) (*spec.Node, error) {
	if owned := s.Accepted.Apply(gate.Ownership(name, s.Facts.Kubernetes.Nodes[name], facts.Machine{})); owned.HasErrors() {
		return nil, finding.Refuse(owned...)
	}
	members, _ := gate.Members(s.Facts)
	strays := plan.Strays(s.Input)
	goesByID := slices.ContainsFunc(strays, func(stray *spec.Node) bool { return stray.Name == name })
	if i := slices.IndexFunc(members, func(m facts.Member) bool { return gate.MemberID(m) == name && m.Name != "" }); i >= 0 && !goesByID {
		name = members[i].Name
	}
	var names []string
	for _, stray := range strays {
		if names = append(names, stray.Name); stray.Name == name && takesStrays {
			return stray, nil
		} else if stray.Name == name {
			return nil, finding.Usage.Errorf("the cluster has %s, but %s does not", name, s.Desired.Cluster.Path).
				Fixf("add it to the file, or run talward remove %s", shell.Operand(name))
		}
	}
	for _, node := range s.Desired.Cluster.Nodes {
		if names = append(names, node.Name); node.Name == name {
			return nil, finding.Usage.Errorf("that member is the one of node %s", name).Fixf("name the node")
		}
	}
	if !s.Facts.Kubernetes.Reachable {
		return nil, finding.Usage.Errorf("%s has no node %q%s, and Kubernetes does not answer",
			s.Desired.Cluster.Path, name, suggest.Hint(name, names))
	}
	return nil, finding.Usage.Errorf("neither %s nor the cluster has a node %q%s", s.Desired.Cluster.Path, name, suggest.Hint(name, names))
}

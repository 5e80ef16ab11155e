// Command talward-lab stands in for the machines of a Talos cluster, on loopback.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/talward/talward/internal/base/flagonce"
	"github.com/talward/talward/internal/lab"
	"github.com/talward/talward/internal/model/spec"
)

func main() {
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)

	var remote lab.Remote
	root := &cobra.Command{
		Use:   "talward-lab",
		Short: "Stand in for the machines of a Talos cluster, on loopback addresses",
		Long: `talward-lab simulates the machines, and only the machines: etcd, kube-apiserver, the
controller manager and the scheduler are real, and so are gRPC and TLS. talosctl and
kubectl work against it. It runs on Linux and never leaves the loopback network.`,
		SilenceUsage:      true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error { return flagonce.Check(command) },
	}
	root.PersistentFlags().StringVar(&remote.Dir, "dir", ".lab", "the folder for the lab's data, keys and logs")
	root.AddCommand(upCommand(&remote), doCommand(&remote), ledgerCommand(&remote))
	flagonce.Watch(root)
	if root.ExecuteContext(ctx) != nil {
		os.Exit(1)
	}
}

func upCommand(remote *lab.Remote) *cobra.Command {
	var file, machines, factory, hetzner string
	command := &cobra.Command{
		Use:   "up",
		Short: "Start one blank machine for each node, and run until interrupted",
		Long: `Start one blank machine for each node of the cluster file, print "lab ready", and run
until interrupted. What the machines do goes to standard error. It keeps nothing from
an earlier run, and needs no secrets.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			ctx := command.Context()
			cluster, findings := spec.Load(ctx, file)
			if cluster == nil {
				return findings.Errors()
			}
			options := lab.Options{Cluster: cluster, Dir: remote.Dir, Factory: factory, Hetzner: hetzner, Log: command.ErrOrStderr()}
			if machines != "" {
				if options.Machines, err = lab.ReadMachines(machines); err != nil {
					return err
				}
			}
			running, err := lab.Start(ctx, options)
			if err != nil {
				return err
			}
			defer running.Close()
			command.PrintErrln("the Image Factory is at", running.FactoryURL())
			if api, endpoint := running.Hetzner(); api != nil {
				command.PrintErrf("Hetzner Cloud, with made-up types and prices, is at HCLOUD_ENDPOINT=%s HCLOUD_TOKEN=%s\n", endpoint, api.Token())
			}
			return running.Serve(ctx, func() { _, _ = fmt.Fprintln(command.OutOrStdout(), "lab ready") })
		},
	}
	command.Flags().StringVarP(&file, "file", "f", "cluster.yaml", "the cluster file")
	command.Flags().StringVar(&machines, "machines", "", "a file that describes other hardware and timings")
	command.Flags().StringVar(&factory, "factory", "",
		"the loopback ADDRESS:PORT of the stand-in for the Image Factory (default: a free port)")
	command.Flags().StringVar(&hetzner, "hetzner", "", "the same for the stand-in for Hetzner Cloud, if the file has a hetzner pool")
	return command
}

func doCommand(remote *lab.Remote) *cobra.Command {
	var actions strings.Builder
	for _, name := range lab.ActionNames() {
		fmt.Fprintf(&actions, "\n  %-26s %s", name, lab.Actions[name].Summary)
	}
	fmt.Fprintf(&actions, "\n\n%s makes the next run of one of these fail at a task:\n", lab.FailAt("SEQUENCE", "TASK"))
	for _, sequence := range slices.Sorted(maps.Keys(lab.Tasks)) {
		fmt.Fprintf(&actions, "\n  %-10s %s", sequence, strings.Join(lab.Tasks[sequence], " "))
	}
	actions.WriteString("\n\nWith a hetzner pool, these happen at Hetzner Cloud:\n")
	for _, name := range lab.HetznerActionNames() {
		fmt.Fprintf(&actions, "\n  %-26s %s", name+" "+lab.HetznerActions[name].Target, lab.HetznerActions[name].Summary)
	}
	return &cobra.Command{
		Use:       "do ACTION NODE",
		Short:     "Do something to a machine, and wait until it has settled",
		Long:      "Do something to a machine, and wait until it has settled.\n" + actions.String(),
		Args:      cobra.ExactArgs(2),
		ValidArgs: append(lab.ActionNames(), lab.HetznerActionNames()...),
		RunE: func(command *cobra.Command, args []string) error {
			return remote.Do(command.Context(), args[0], args[1])
		},
	}
}

func ledgerCommand(remote *lab.Remote) *cobra.Command {
	return &cobra.Command{
		Use:   "ledger",
		Short: "Print what really happened, as the machines saw it",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ledger, err := remote.Ledger(command.Context())
			if err != nil {
				return err
			}
			encoder := json.NewEncoder(command.OutOrStdout())
			encoder.SetIndent("", "  ")
			return encoder.Encode(ledger)
		},
	}
}

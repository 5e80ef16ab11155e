package main

import (
	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client/config"

	"github.com/talward/talward/internal/controller/agent"
)

func agentCommand(log logr.Logger) *cobra.Command {
	var options agent.Options
	command := &cobra.Command{
		Use:   "agent",
		Short: "Report one node's huge pages, cores and kubelet settings",
		Long: `Read sysfs and the kubelet's configz, and keep the NodeReport of this node. It needs no
privilege, and changes nothing on the node.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			cluster, err := config.GetConfig()
			if err != nil {
				return err
			}
			reporter, err := agent.New(cluster, options)
			if err != nil {
				return err
			}
			return reporter.Run(command.Context(), log)
		},
	}
	options.Bind(command.Flags())
	return command
}

// Command talward-controller serves NodeProfile and NodeRepair inside a cluster.
package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/controller"
)

func main() {
	log := logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, nil))
	klog.SetLogger(log)
	ctrllog.SetLogger(log)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)

	options := controller.Options{Log: log}
	root := &cobra.Command{
		Use:   "talward-controller",
		Short: "Serve NodeProfile and NodeRepair inside a cluster",
		Long: `talward-controller verifies nodes against NodeProfiles. It changes no machine unless
--talos-secret gives it credentials. It finds Kubernetes through KUBECONFIG, or else
through its pod's ServiceAccount.`,
		Version:           version.Build(),
		Args:              cobra.NoArgs,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE: func(command *cobra.Command, _ []string) error {
			cluster, err := config.GetConfig()
			if err != nil {
				return err
			}
			return controller.Run(command.Context(), cluster, options)
		},
	}
	options.Bind(root.Flags())
	root.AddCommand(agentCommand(log))
	if root.ExecuteContext(ctx) != nil {
		os.Exit(1)
	}
}

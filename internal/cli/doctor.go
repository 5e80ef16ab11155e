package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/talward/talward/internal/doctor"
	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/journal"
)

func (a *app) doctorCommand() *cobra.Command {
	var options liveOptions
	command := &cobra.Command{
		Use:   "doctor [NODE...]",
		Short: "Say what is wrong with the nodes, and what to run",
		Long: `Examine disks, memory, services, etcd, certificates and clocks, find out why a node has
not joined, and look for what earlier runs left behind. Causes come first, and the
symptoms that they explain are left out.

It changes nothing and takes no lock. It works while Kubernetes or etcd is down, nodes
do not answer, or a config does not render.

Exit codes:
  0  no finding is an error
  1  one is, or the input is bad`,
		RunE: func(command *cobra.Command, names []string) error {
			ctx := command.Context()
			desired, findings := a.load(ctx)
			if desired == nil {
				return findings
			}
			s, err := options.connect(desired, findings.Errors(), names, options.timeout)
			if err != nil {
				return err
			}
			defer s.Close()
			s.Snapshot = s.Observer.WithTraces(ctx, s.Nodes)
			vitals := s.Observer.Vitals(ctx, s.Snapshot, journal.LeaseName)
			if err := s.ReadJournal(ctx); ctx.Err() != nil {
				return context.Cause(ctx)
			} else if err != nil {
				s.Offline.Add(finding.From(err, finding.Failed)...)
			}
			findings = slices.Concat(doctor.Diagnose(doctor.Gather(s.Input, vitals)), s.Offline)
			var examined []string
			for _, node := range s.Nodes {
				examined = append(examined, node.Name)
			}
			if a.out.Doctor(desired.Cluster.Name.Value, examined, findings); findings.HasErrors() {
				return exit(ExitFailure)
			}
			return nil
		},
	}
	options.registerLook(a, command)
	return command
}

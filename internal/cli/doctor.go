package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/observe"
	"github.com/talward/talward/internal/inspect/doctor"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/plan"
)

func (a *app) doctorCommand() *cobra.Command {
	var options liveOptions
	command := &cobra.Command{
		Use:   "doctor [NODE...]",
		Short: "Say what is wrong with the nodes, and what to run",
		Long: `Examine disks, memory, services, etcd, certificates, clocks, Ceph and Longhorn, find out why
a node has not joined, and look for what earlier runs left behind. Causes come first, and
the symptoms that they explain are left out.

It also says why an HCloudNodeClass is not ready, and where a Karpenter server is stuck.
NODE may name such a server.

It changes nothing and takes no lock. It works while Kubernetes or etcd is down, nodes
do not answer, or a config does not render.

Exit codes:
  0  no errors found
  1  errors found, or bad input`,
		RunE: func(command *cobra.Command, names []string) error {
			ctx := command.Context()
			desired, findings := a.load(ctx)
			if desired == nil {
				return findings
			}
			// A name that the file lacks may be a server's.
			var own, servers []string
			for _, name := range names {
				if slices.ContainsFunc(desired.Cluster.Nodes, func(node *spec.Node) bool { return node.Name == name }) {
					own = append(own, name)
				} else {
					servers = append(servers, name)
				}
			}
			s, err := options.connect(desired, findings.Errors(), own, options.timeout)
			if err != nil {
				return err
			}
			defer s.Close()
			if len(servers) > 0 && len(own)+len(options.pools) == 0 {
				s.Nodes, s.Offline = nil, about(s.Offline, nil)
			}
			s.Facts = s.Observer.WithTraces(ctx, s.Nodes)
			var karpenter *doctor.Karpenter
			if len(own) == 0 || len(servers)+len(options.pools) > 0 {
				if karpenter, err = readKarpenter(ctx, s.Observer, s.Input, servers, options.pools); err != nil {
					return err
				}
			}
			s.Observer.ReadStorage(ctx, s.Facts)
			vitals := s.Observer.Vitals(ctx, s.Facts)
			if err := s.ReadJournal(ctx); ctx.Err() != nil {
				return context.Cause(ctx)
			} else if err != nil {
				s.Offline.Add(finding.From(err, finding.Failed)...)
			}
			evidence := doctor.Gather(s.Input, vitals)
			evidence.Karpenter = karpenter
			findings = slices.Concat(doctor.Diagnose(evidence), s.Offline)
			var examined []string
			for _, node := range s.Nodes {
				examined = append(examined, node.Name)
			}
			for _, claim := range cmp.Or(karpenter, &doctor.Karpenter{}).Claims {
				examined = append(examined, claim.Name)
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

// readKarpenter reads what was asked about of Karpenter, and adds the servers that have not
// joined to the facts. The result is nil while Kubernetes does not answer.
func readKarpenter(ctx context.Context, observer *observe.Observer, in plan.Input, servers, pools []string) (*doctor.Karpenter, error) {
	state := &facts.KarpenterState{}
	if in.Facts.Kubernetes.Reachable {
		state = observer.Kube.ReadKarpenter(ctx)
	}
	for _, name := range servers {
		if state.Problem == "" && !slices.ContainsFunc(state.Claims, func(claim facts.NodeClaim) bool { return claim.Name == name }) {
			_, err := in.Desired.Cluster.Select([]string{name}, nil)
			return nil, err
		}
	}
	if !in.Facts.Kubernetes.Reachable {
		return nil, nil
	}
	asked := doctor.Asked(state, in.Desired.Cluster, servers, pools)
	observer.AddServers(ctx, in.Facts, asked.Unjoined(in.Facts.Kubernetes))
	asked.Gather(in.Facts, in.Desired.Redactor)
	return asked, nil
}

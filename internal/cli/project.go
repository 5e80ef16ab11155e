package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/suggest"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/project/render"
)

// loadCluster reads the cluster file. The cluster is nil when a finding is an error.
func (a *app) loadCluster(ctx context.Context) (*spec.Cluster, finding.List) {
	cluster, findings := spec.Load(ctx, a.file)
	if cluster != nil {
		a.redactor.Values.AddFrom(cluster.Path, cluster.Decrypted...)
		a.silence(cluster.Accepted...)
	}
	return cluster, findings
}

// loadSecrets reads the cluster file and its secrets. The cluster is nil when a
// finding is an error.
func (a *app) loadSecrets(ctx context.Context) (*spec.Cluster, *secrets.Bundle, finding.List) {
	cluster, findings := a.loadCluster(ctx)
	if cluster == nil {
		return nil, nil, findings
	}
	bundle, err := secrets.Load(ctx, cluster)
	if err != nil {
		return nil, nil, append(findings, finding.From(err, finding.SecretsInvalid)...)
	}
	return cluster, bundle, findings
}

// load renders the nodes. The result is nil when not even the cluster file and
// the secrets could be read. A file with only Cluster API pools has no secrets.
func (a *app) load(ctx context.Context) (*render.Desired, finding.List) {
	return a.loadFor(ctx, nil, nil)
}

// loadFor is load with the Cluster API and Hetzner pools of a selection, which may be nil.
func (a *app) loadFor(ctx context.Context, selected *selection, names []string) (*render.Desired, finding.List) {
	return a.loadWith(ctx, func(cluster *spec.Cluster) *spec.PoolSet {
		if selected == nil {
			return nil
		}
		return cluster.SelectPools(names, selected.pools)
	})
}

func (a *app) loadWith(ctx context.Context, pools func(*spec.Cluster) *spec.PoolSet) (*render.Desired, finding.List) {
	cluster, findings := a.loadCluster(ctx)
	if cluster == nil {
		return nil, findings
	}
	var bundle *secrets.Bundle
	if !cluster.OnlyClusterAPI() {
		var err error
		if bundle, err = secrets.Load(ctx, cluster); err != nil {
			return nil, append(findings, finding.From(err, finding.SecretsInvalid)...)
		}
	}
	desired, rendering := render.WithPools(ctx, cluster, pools(cluster), bundle, &a.redactor)
	a.recallPublic(desired)
	return desired, append(findings, rendering...)
}

// selection is the nodes that a command is for.
type selection struct{ pools []string }

func (s *selection) register(a *app, command *cobra.Command) {
	command.Flags().StringSliceVar(&s.pools, "pool", nil, "work on the nodes of this pool")
	_ = command.RegisterFlagCompletionFunc("pool", a.complete(func(node *spec.Node) string { return node.Pool }))
	command.ValidArgsFunction = a.completeNodes()
}

func (a *app) completeNodes() cobra.CompletionFunc {
	return a.complete(func(node *spec.Node) string { return node.Name })
}

// complete offers names from the cluster file. It neither decrypts nor runs anything.
func (a *app) complete(name func(*spec.Node) string) cobra.CompletionFunc {
	return func(_ *cobra.Command, given []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		var names []string
		text, _ := yamlfile.ReadText(a.file)
		if cluster, _ := spec.Parse(a.file, text); cluster != nil {
			nodes := slices.Clone(cluster.Nodes)
			for _, pool := range cluster.HetznerPools {
				nodes = append(nodes, pool.Worker)
			}
			for _, node := range nodes {
				if name(node) != "" && !slices.Contains(given, name(node)) {
					names = append(names, name(node))
				}
			}
		}
		return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
	}
}

// acceptance is the --accept flag.
type acceptance struct {
	codes []string
	// forStray says that the command is about a node which the file lacks.
	forStray bool
}

func (c *acceptance) register(command *cobra.Command) {
	command.Flags().StringSliceVar(&c.codes, "accept", nil, "proceed despite findings with this `CODE`; CODE=NODE limits that to one node")
	var acceptable []cobra.Completion
	for _, kind := range finding.Kinds() {
		if kind.Consent != finding.Never {
			acceptable = append(acceptable, cobra.CompletionWithDesc(string(kind.Code), kind.Summary))
		}
	}
	_ = command.RegisterFlagCompletionFunc("accept", cobra.FixedCompletions(acceptable, cobra.ShellCompDirectiveNoFileComp))
}

// with returns the codes of the flag and those of the cluster file.
func (c *acceptance) with(cluster *spec.Cluster) (finding.Accepted, error) {
	accepted := slices.Clone(cluster.Accepted)
	var nodes []string
	for _, node := range cluster.Nodes {
		nodes = append(nodes, node.Name)
	}
	// A pool that lists no nodes stands for its machines.
	for _, pool := range cluster.ClusterAPIPools {
		nodes = append(nodes, pool.Name)
	}
	for _, pool := range cluster.HetznerPools {
		nodes = append(nodes, pool.Name)
	}
	for _, given := range c.codes {
		text, node, forOne := strings.Cut(given, "=")
		code, err := finding.ParseAccepted(text, finding.ForOneRun)
		if err != nil {
			return nil, err
		}
		if forOne && (node == "" || !c.forStray && !slices.Contains(nodes, node)) {
			return nil, finding.Usage.Errorf("--accept %s: %s has no node %q%s", given, cluster.Path, node, suggest.Hint(node, nodes))
		}
		accepted = append(accepted, finding.Grant{Code: code, Node: node})
	}
	return accepted, nil
}

// about keeps the findings that concern the cluster or one of the nodes.
func about(findings finding.List, nodes []*spec.Node) finding.List {
	selected := map[string]bool{}
	for _, node := range nodes {
		selected[node.Name] = true
	}
	return slices.DeleteFunc(slices.Clone(findings), func(f finding.Finding) bool {
		return f.Node != "" && !slices.ContainsFunc(f.AllNodes(), func(name string) bool { return selected[name] })
	})
}

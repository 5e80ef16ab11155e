// Package render turns a cluster file into the config that each node should have.
//
// The order is Talos's generated base, talward's own fields, and then the
// cluster's, the pool's and the node's patches. The same input gives the same bytes.
package render

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/safefile"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/schematic"
	"github.com/talward/talward/internal/project/capi"
	"github.com/talward/talward/internal/project/hetznerpool"
)

// Desired is what the cluster should be.
type Desired struct {
	Cluster *spec.Cluster
	// Secrets is nil for a file with only Cluster API pools.
	Secrets *secrets.Bundle
	// Nodes are in the order of the file. One whose patches fail is left out.
	Nodes    []*Node
	Redactor *machineconfig.Redactor
	// Live says that there is no cluster file, so nothing is known of images, labels and taints.
	Live bool
	// Pools are the Cluster API pools that were asked for, in the order of the file. One with an error is left out.
	Pools []*capi.Pool
	// HetznerPools are the same for Hetzner.
	HetznerPools []*hetznerpool.Pool
	// PoolWorkers has, for each of either that runs Talos, the config that its machines will
	// get. It is only for judging: under Cluster API its secrets are stand-ins.
	PoolWorkers []*Node

	byName map[string]*Node
	// inputs are the files that were read.
	inputs map[string]bool
}

// Node is a node with its config.
type Node struct {
	*spec.Node
	Installer schematic.Installer
	Config    *machineconfig.Config
	Bytes     []byte
}

// Node returns the named node, or nil.
func (d *Desired) Node(name string) *Node { return d.byName[name] }

// PoolWorker returns the config of the named pool's machines, or nil.
func (d *Desired) PoolWorker(pool string) *Node {
	if i := slices.IndexFunc(d.PoolWorkers, func(worker *Node) bool { return worker.Pool == pool }); i >= 0 {
		return d.PoolWorkers[i]
	}
	return nil
}

// Render renders every node and pool. An error among the findings means that Talos would
// not accept some node's config. The redactor learns each secret that is read.
func Render(ctx context.Context, cluster *spec.Cluster, bundle *secrets.Bundle, redactor *machineconfig.Redactor) (*Desired, finding.List) {
	return WithPools(ctx, cluster, &cluster.PoolSet, bundle, redactor)
}

// WithPools is Render with only some of the pools that list no nodes, or none. Nothing of the others is
// read or run: a token's command may well need the cluster that is being repaired.
func WithPools(
	ctx context.Context, cluster *spec.Cluster, pools *spec.PoolSet, bundle *secrets.Bundle, redactor *machineconfig.Redactor,
) (*Desired, finding.List) {
	desired := &Desired{
		Cluster: cluster, Secrets: bundle, Redactor: redactor, byName: map[string]*Node{},
		inputs: map[string]bool{safefile.Canonical(cluster.Path): true, safefile.Canonical(secrets.Path(cluster)): true},
	}
	r := &renderer{Desired: desired, bases: map[bool]*machineconfig.Config{}, library: newLibrary(desired)}
	if err := r.generateBases(); err != nil {
		return desired, finding.List{finding.Failed.Errorf("generating the base config: %v", err).At(cluster.Source)}
	}
	findings := r.library.load(ctx, cluster.Nodes)
	if findings.HasErrors() {
		return desired, findings.Merged()
	}

	nodes := make([]*Node, len(cluster.Nodes))
	results := make([]finding.List, len(cluster.Nodes))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, node := range cluster.Nodes {
		group.Go(func() error {
			nodes[i], results[i] = r.node(node)
			return nil
		})
	}
	_ = group.Wait()
	for i, node := range nodes {
		for _, f := range results[i] {
			f.Source = cmp.Or(f.Source, cluster.Nodes[i].PoolSource)
			findings.Add(f.On(cluster.Nodes[i].Name))
		}
		if node != nil {
			desired.Nodes, desired.byName[node.Name] = append(desired.Nodes, node), node
		}
	}
	return desired, append(findings, r.pools(ctx, pools)...).Merged()
}

type renderer struct {
	*Desired
	// bases holds the generated config for control planes and for workers.
	bases   map[bool]*machineconfig.Config
	library *library
	// fieldPatches holds one patch for each set of fields, for like nodes to share.
	fieldPatches sync.Map
}

func (r *renderer) generateBases() (err error) {
	cluster := r.Cluster
	if len(cluster.Nodes)+len(cluster.HetznerPools) == 0 {
		return nil
	}
	r.Redactor.Values.Add(r.Secrets.Values()...)
	for _, controlPlane := range []bool{true, false} {
		r.bases[controlPlane], err = machineconfig.Generate(machineconfig.Base{
			Name: cluster.Name.Value, Endpoint: cluster.Endpoint.Value, Contract: cluster.Contract,
			Kubernetes: cluster.KubernetesVersion, Secrets: r.Secrets.Bundle, ControlPlane: controlPlane,
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *renderer) node(node *spec.Node) (*Node, finding.List) {
	installer, err := schematic.InstallerFor(node.Image, node.TalosVersion)
	if err != nil {
		return nil, finding.List{finding.InvalidValue.Errorf("%v", err).At(node.Image.Source)}
	}
	patches, err := r.library.patchesFor(node, installer)
	if err != nil {
		return nil, finding.From(err, finding.PatchInvalid)
	}
	base := r.bases[node.ControlPlane]
	layout := machineconfig.LayoutOf(base, r.Cluster.Contract.Has(version.KubernetesDocuments), patches)
	own, findings := r.ownFields(node, installer, layout, patches)
	if findings.HasErrors() {
		return nil, findings
	}
	config, err := base.Apply(append(own, patches...)...)
	if err != nil {
		return nil, append(findings, finding.From(err, finding.PatchInvalid)...)
	}
	text, err := config.Bytes()
	if err != nil {
		return nil, append(findings, finding.ConfigInvalid.Errorf("the config cannot be encoded: %v", err))
	}

	problems := config.Validate(machineconfig.Target{Talos: node.TalosVersion, Metal: schematic.OnMetal(node.Image)}, r.Redactor)
	if len(problems) > 0 {
		// The validator quotes values.
		r.Redactor.Learn(config)
	}
	return &Node{Node: node, Installer: installer, Config: config, Bytes: text}, append(findings, problems...)
}

package render

import (
	"errors"
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/metadata"
	"github.com/talward/talward/internal/nodeconfig/tuning"
	"github.com/talward/talward/internal/project/hetznerpool"
)

func (r *renderer) hetznerPool(pool *spec.HetznerPool) (*hetznerpool.Pool, finding.List) {
	settings := pool.Worker.Settings
	settings.Taints = slices.Concat(settings.Taints, pool.StartupTaints)
	findings := slices.Concat(pool.Findings, metadata.Check(settings, metadata.Hetzner), r.decryptedInObjects(pool))
	if findings.HasErrors() {
		return nil, findings
	}
	config, err := r.serverConfig(pool)
	if err != nil {
		return nil, append(findings, finding.From(err, finding.PatchInvalid)...)
	}
	r.Redactor.Learn(config)
	findings.Add(config.Validate(machineconfig.Target{Talos: pool.Worker.TalosVersion, NoDryRun: true}, r.Redactor)...)
	if findings.HasErrors() {
		return nil, findings
	}
	rendered, problems := hetznerpool.Build(r.Cluster, pool, config)
	if rendered != nil {
		r.PoolWorkers = append(r.PoolWorkers, &Node{Node: pool.Worker, Config: config})
	}
	return rendered, append(findings, problems...)
}

// serverConfig is the worker config of a pool's servers. It goes into a Secret, so its patches may be
// encrypted. It has no hostname and installs nothing, and labels and taints are Karpenter's to set.
func (r *renderer) serverConfig(pool *spec.HetznerPool) (*machineconfig.Config, error) {
	var patches []*machineconfig.Patch
	var problems []error
	for _, entry := range pool.Worker.Patches {
		for _, source := range r.library.entries[entry] {
			patch := source.patch
			if source.template != nil {
				var err error
				patch, err = r.library.sharedTemplate(pool.Worker, source.template)
				problems = append(problems, err)
			}
			patches = append(patches, patch)
		}
	}
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	base := r.bases[false]
	fields := machineconfig.NewFields(machineconfig.LayoutOf(base, false, patches))
	r.setClusterFields(fields, base)
	fields.Set("cluster.externalCloudProvider.enabled", enabled(pool.Hetzner.Source))
	if findings := tuning.Write(fields, pool.Worker.Tuning); findings.HasErrors() {
		return nil, findings
	}
	own, err := fields.Patch(r.Cluster.Path)
	if err != nil {
		return nil, err
	}
	return base.Apply(append([]*machineconfig.Patch{own}, patches...)...)
}

// decryptedInObjects finds the free-form values of an encrypted cluster file that would go into the NodePool or its class.
func (r *renderer) decryptedInObjects(pool *spec.HetznerPool) (findings finding.List) {
	const fix = "leave it unencrypted, or put it in the pool's Talos patches, which go into a Secret"
	for _, patch := range []spec.Raw{pool.Patches.NodePool, pool.Patches.HCloudNodeClass} {
		if leaf := firstSecret(patch.Node, r.library.decryptedInCluster); leaf != nil {
			findings.Add(leak(pool.Name, "this value is encrypted", finding.Source{File: r.Cluster.Path, Line: leaf.Line}).Fixf(fix))
		}
	}
	for _, annotation := range pool.Worker.Annotations {
		if r.library.decryptedInCluster(annotation.Value.Value) {
			findings.Add(leak(pool.Name, "this annotation is encrypted", annotation.Key.Source).Fixf(fix))
		}
	}
	return findings
}

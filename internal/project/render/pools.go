package render

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/metadata"
	"github.com/talward/talward/internal/project/capi"
)

func (r *renderer) pools(ctx context.Context, pools *spec.PoolSet) finding.List {
	if pools == nil {
		return nil
	}
	var workers []*spec.Node
	for _, pool := range pools.ClusterAPIPools {
		if !pool.IsKairos() {
			workers = append(workers, pool.Worker)
		}
	}
	for _, pool := range pools.HetznerPools {
		workers = append(workers, pool.Worker)
	}
	findings := r.library.load(ctx, workers)
	if findings.HasErrors() {
		return findings
	}
	report := func(problems finding.List, pool finding.Source) {
		for _, f := range problems {
			findings.Add(f.At(cmp.Or(f.Source, pool)))
		}
	}
	for _, pool := range pools.ClusterAPIPools {
		rendered, problems := r.pool(ctx, pool)
		if report(problems, pool.Source); rendered != nil {
			r.Pools = append(r.Pools, rendered)
		}
	}
	for _, pool := range pools.HetznerPools {
		rendered, problems := r.hetznerPool(pool)
		if report(problems, pool.Source); rendered != nil {
			r.HetznerPools = append(r.HetznerPools, rendered)
		}
	}
	return findings
}

func (r *renderer) pool(ctx context.Context, pool *spec.ClusterAPIPool) (*capi.Pool, finding.List) {
	supply := metadata.KubeVirt
	if pool.Proxmox.IsSet() {
		supply = metadata.Proxmox
	}
	findings := slices.Concat(pool.Findings, metadata.Check(pool.Worker.Settings, supply), r.decryptedInFile(pool))
	if findings.HasErrors() {
		return nil, findings
	}

	in := capi.Input{Cluster: r.Cluster, Pool: pool}
	if pool.IsKairos() {
		findings.Add(lostAnnotations(pool)...)
	} else {
		findings.Add(r.talosBootstrap(&in)...)
	}
	if pool.UsesCloudConfig() {
		var err error
		in.Token, err = r.joinToken(ctx, pool)
		findings.Add(finding.From(err, finding.JoinTokenInvalid)...)
	}
	if findings.HasErrors() {
		return nil, findings
	}
	rendered, problems := capi.Build(in)
	if rendered != nil && pool.UsesCloudConfig() {
		r.hideSecrets(rendered)
	}
	return rendered, append(findings, problems...)
}

// lostAnnotations reports a Kairos pool's own annotations that nothing would set.
func lostAnnotations(pool *spec.ClusterAPIPool) (findings finding.List) {
	for _, annotation := range pool.Worker.Layers[1].Annotations {
		if key := annotation.Key; !capi.AnnotationOnMachine(key.Value) {
			findings.Add(finding.PoolSettingUnused.Warnf("kubeadm cannot annotate a Node, so the machines of pool %s do not get %s",
				pool.Name, key.Value).
				At(key.Source).Fixf("use a key under node.cluster.x-k8s.io/, which Cluster API copies to the Node"))
		}
	}
	return findings
}

// decryptedInFile finds the free-form values of an encrypted cluster file that would go into a pool's manifest.
func (r *renderer) decryptedInFile(pool *spec.ClusterAPIPool) (findings finding.List) {
	patches := pool.Patches
	for _, patch := range []spec.Raw{
		patches.MachineDeployment, patches.MachineHealthCheck, patches.TalosConfigTemplate,
		patches.KubeadmConfigTemplate, patches.KubevirtMachineTemplate, patches.ProxmoxMachineTemplate,
	} {
		if leaf := firstSecret(patch.Node, r.library.decryptedInCluster); leaf != nil {
			findings.Add(leak(pool.Name, "this value is encrypted", finding.Source{File: r.Cluster.Path, Line: leaf.Line}))
		}
	}
	// Without a query the URL grants nothing, and in a file that is encrypted throughout it has to get through.
	if image := pool.KubeVirt.Image; strings.Contains(image.Value, "?") && r.library.decryptedInCluster(image.Value) {
		findings.Add(leak(pool.Name, "this URL is encrypted and has a query", image.Source).
			Fixf("take the query out, and give the data volume's source a secretRef under clusterAPI.patches"))
	}
	for _, annotation := range pool.Worker.Annotations {
		if r.library.decryptedInCluster(annotation.Value.Value) && (!pool.IsKairos() || capi.AnnotationOnMachine(annotation.Key.Value)) {
			findings.Add(leak(pool.Name, "this annotation is encrypted", annotation.Key.Source))
		}
	}
	return findings
}

// firstSecret returns the first value of a tree that is a secret, or nil.
func firstSecret(node *yaml.Node, isSecret func(string) bool) *yaml.Node {
	if node == nil || node.Kind == yaml.ScalarNode && isSecret(node.Value) {
		return node
	}
	for i, child := range node.Content {
		if isKey := node.Kind == yaml.MappingNode && i%2 == 0; !isKey {
			if found := firstSecret(child, isSecret); found != nil {
				return found
			}
		}
	}
	return nil
}

func leak(pool string, cause string, source finding.Source) finding.Finding {
	return finding.PoolSecret.Errorf("%s, and would be plain text in the objects of pool %s", cause, pool).At(source).
		Fixf("move it to the pools that list nodes; give Cluster API's machines their secrets through the disk image or through Kubernetes")
}

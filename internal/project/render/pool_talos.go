package render

import (
	"encoding/base64"
	"errors"
	"strings"

	"github.com/siderolabs/crypto/x509"
	talossecrets "github.com/siderolabs/talos/pkg/machinery/config/generate/secrets"
	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/metadata"
	"github.com/talward/talward/internal/nodeconfig/schematic"
	"github.com/talward/talward/internal/nodeconfig/tuning"
	"github.com/talward/talward/internal/project/capi"
)

// Stand-ins for a worker's secrets, in a config that only the bootstrap provider can really make.
const (
	standIn      = "talward-stand-in"
	standInToken = "stand0.in00000000000000"
)

func standIns() *talossecrets.Bundle {
	ca := &x509.PEMEncodedCertificateAndKey{Crt: []byte(standIn)}
	return &talossecrets.Bundle{
		Clock:      talossecrets.NewClock(),
		Cluster:    &talossecrets.Cluster{ID: standIn, Secret: standIn},
		Secrets:    &talossecrets.Secrets{BootstrapToken: standInToken},
		TrustdInfo: &talossecrets.TrustdInfo{Token: standInToken},
		Certs:      &talossecrets.Certs{K8s: ca, OS: ca},
	}
}

func isStandIn(text string) bool {
	return text == standIn || text == standInToken || text == base64.StdEncoding.EncodeToString([]byte(standIn))
}

// talosBootstrap works out the patches of a pool's TalosConfigTemplate, and judges
// them on a config like the one that the bootstrap provider will generate.
func (r *renderer) talosBootstrap(in *capi.Input) finding.List {
	pool := in.Pool
	base, err := machineconfig.Generate(machineconfig.Base{
		Name: pool.ClusterName, Endpoint: r.Cluster.Endpoint.Value, Contract: capi.TalosContract(r.Cluster),
		Kubernetes: r.Cluster.KubernetesVersion, Secrets: standIns(),
	})
	if err != nil {
		return finding.List{finding.Failed.Errorf("generating the base config of pool %s: %v", pool.Name, err)}
	}
	own, err := r.poolFields(pool, base)
	if err != nil {
		return finding.From(err, finding.InvalidValue)
	}
	patches, err := r.library.patchesForPool(pool)
	if err != nil {
		return finding.From(err, finding.PatchInvalid)
	}
	patches = append(own, patches...)
	config, err := base.Apply(patches...)
	if err != nil {
		return finding.From(err, finding.PatchInvalid)
	}

	pieces, err := base.Strategic(patches...)
	unreadable := finding.From(err, finding.PatchInvalid)
	for i, f := range unreadable {
		if f.Code == finding.NeedsNewerTalos {
			f.Message += ", so the bootstrap provider of pool " + pool.Name + " cannot read it"
			unreadable[i] = f.Fixf("say it with the v1alpha1 fields, which later releases read too, or move the patch to the pools that list nodes")
		}
	}
	findings := config.Validate(machineconfig.Target{Talos: pool.Worker.TalosVersion, NoDryRun: true}, r.Redactor)
	if len(findings) > 0 {
		// The validator quotes values.
		r.Redactor.Learn(config)
	}
	// A misspelt field is unreadable too, and the validator says so better.
	if !findings.Has(finding.UnknownKey) {
		findings.Add(unreadable...)
	}
	for _, piece := range pieces {
		if firstSecret(piece.Tree, isStandIn) != nil {
			findings.Add(finding.PatchInvalid.Errorf("this patch copies a secret of the config, which for pool %s only the bootstrap provider has",
				pool.Name).At(piece.Source))
		}
		in.TalosPatches = append(in.TalosPatches, piece.Tree)
	}
	in.TalosConfig = config
	if !findings.HasErrors() {
		r.PoolWorkers = append(r.PoolWorkers, &Node{Node: pool.Worker, Config: config})
	}
	return findings
}

// poolFields returns the patch for the cluster file's own fields, which is empty when there are none.
func (r *renderer) poolFields(pool *spec.ClusterAPIPool, base *machineconfig.Config) ([]*machineconfig.Patch, error) {
	fields := machineconfig.NewFields(machineconfig.LayoutOf(base, false, nil))
	for _, label := range metadata.Labels(pool.Worker.Settings) {
		if !metadata.OnMachine(label.Key) {
			fields.Set("machine.nodeLabels", machineconfig.Scalar(spec.Text{Block: spec.Block{Source: label.Source}, Value: label.Value}), label.Key)
		}
	}
	for _, annotation := range pool.Worker.Annotations {
		if !capi.AnnotationOnMachine(annotation.Key.Value) {
			fields.Set("machine.nodeAnnotations", machineconfig.Scalar(annotation.Value), annotation.Key.Value)
		}
	}
	for _, taint := range capi.SortedTaints(pool.Worker.Settings) {
		fields.Set("machine.kubelet.extraConfig", registration(taint), "registerWithTaints")
	}
	if problems := tuning.Write(fields, pool.Worker.Tuning); problems.HasErrors() {
		return nil, problems
	}
	if capi.NeedsCloudController(pool) {
		fields.Set("cluster.externalCloudProvider.enabled", enabled(pool.Proxmox.Source))
	}
	patch, err := fields.Patch(r.Cluster.Path)
	return []*machineconfig.Patch{patch}, err
}

func enabled(source finding.Source) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!bool", Value: "true", Line: source.Line}
}

// patchesForPool is patchesFor without any secret.
func (l *library) patchesForPool(pool *spec.ClusterAPIPool) ([]*machineconfig.Patch, error) {
	var patches []*machineconfig.Patch
	var problems []error
	for _, entry := range pool.Worker.Patches {
		if leaf := firstSecret(entry.Inline, l.decryptedInCluster); leaf != nil {
			problems = append(problems, leak(pool.Name, "this value is encrypted", finding.Source{File: entry.Source.File, Line: leaf.Line}))
		} else if l.decryptedInCluster(entry.Text) {
			problems = append(problems, leak(pool.Name, "this patch is encrypted", entry.Source))
		}
		for _, source := range l.entries[entry] {
			patch := source.patch
			if l.redactor.Files[source.path] {
				problems = append(problems, leak(pool.Name, "the patch "+source.path+" is encrypted", entry.Source))
			} else if source.template != nil {
				var err error
				patch, err = l.poolTemplate(pool, source.template, entry.Source)
				problems = append(problems, err)
			}
			patches = append(patches, patch)
		}
	}
	return patches, errors.Join(problems...)
}

// poolScope is Scope without what only a single machine has, so that a template which asks for that fails.
type poolScope struct {
	Cluster ClusterScope
	Pool    PoolScope
	Node    anyMachine
	Data    map[string]any
}

type anyMachine struct {
	Role, TalosVersion string
	Labels             map[string]string
}

// poolTemplate runs a template twice, the second time without the decrypted data. Whatever
// it does with a secret, be it to encode it or to branch on it, then shows as a difference.
func (l *library) poolTemplate(pool *spec.ClusterAPIPool, template *patchTemplate, entry finding.Source) (*machineconfig.Patch, error) {
	whole, err := l.sharedTemplate(pool.Worker, template)
	if err != nil {
		return nil, err
	}
	// Equal output gives the same patch.
	public, err := l.run(template, l.scopeForPool(pool.Worker, false))
	if public == whole {
		return public, nil
	}
	if f, ok := errors.AsType[finding.Finding](err); ok && f.Source.Line != 0 {
		entry = f.Source
	}
	return nil, leak(pool.Name, "the template "+template.file+" uses data that is encrypted", entry)
}

// sharedTemplate runs a template for all the machines of a pool.
func (l *library) sharedTemplate(worker *spec.Node, template *patchTemplate) (*machineconfig.Patch, error) {
	patch, err := l.run(template, l.scopeForPool(worker, true))
	if f, ok := errors.AsType[finding.Finding](err); ok && strings.Contains(f.Message, "in type render.anyMachine") {
		return nil, finding.TemplateFailed.Errorf("the machines of pool %s share one config, so .Node has only Role, TalosVersion and Labels",
			worker.Pool).
			At(f.Source).Fixf("move the patch to the pools that list nodes")
	}
	return patch, err
}

func (l *library) scopeForPool(worker *spec.Node, withSecrets bool) scoped {
	full := l.scopeFor(worker, schematic.Installer{})
	scope := &poolScope{
		Cluster: full.Cluster, Pool: full.Pool, Data: full.Data,
		Node: anyMachine{Role: full.Node.Role, TalosVersion: full.Node.TalosVersion, Labels: full.Node.Labels},
	}
	if withSecrets {
		return l.forTemplates(scope, full)
	}
	scope.Data = map[string]any{}
	for _, source := range worker.Data {
		tree := l.data[source]
		if source.Inline != nil {
			tree = withoutSecrets(tree, l.decryptedInCluster)
		} else if l.redactor.Files[l.cluster.Resolve(source.Path.Value)] {
			tree = withoutSecrets(tree, l.redactor.Values.Holds)
		}
		MergeData(scope.Data, tree)
	}
	return l.forTemplates(scope, full)
}

// withoutSecrets returns a mapping less every value and list that has a secret.
func withoutSecrets(mapping *yaml.Node, isSecret func(string) bool) *yaml.Node {
	kept := yamlfile.Map()
	for key, value := range yamlfile.Entries(mapping) {
		if yamlfile.IsMap(value) {
			kept.Content = append(kept.Content, key, withoutSecrets(value, isSecret))
		} else if firstSecret(value, isSecret) == nil {
			kept.Content = append(kept.Content, key, value)
		}
	}
	return kept
}

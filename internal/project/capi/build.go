package capi

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"go.yaml.in/yaml/v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/project/manifest"
)

// Input is a pool, with what had to be read from other files.
type Input struct {
	Cluster *spec.Cluster
	Pool    *spec.ClusterAPIPool
	// TalosPatches are the documents that take the bootstrap provider's config to TalosConfig.
	TalosPatches []*yaml.Node
	TalosConfig  *machineconfig.Config
	// Token is the bootstrap token for Kairos's own cluster block.
	Token string
}

type builder struct {
	Input
	findings finding.List
}

// Build returns a pool's objects, or nil when a finding is an error.
func Build(in Input) (*Pool, finding.List) {
	b := &builder{Input: in}
	var bootstrap *unstructured.Unstructured
	var k kubelet
	switch {
	case in.Pool.UsesCloudConfig():
		bootstrap, k = b.kairosSecret()
	case in.Pool.IsKairos():
		bootstrap, k = b.kubeadmTemplate()
	default:
		bootstrap, k = b.talosTemplate()
	}
	machine := b.machineTemplate()
	pool := &Pool{
		Name: in.Pool.Name, Context: in.Pool.Context.Value, Namespace: b.namespace(), Source: in.Pool.Source,
		Objects: []*unstructured.Unstructured{bootstrap, machine, b.deployment(bootstrap, machine, k), b.healthCheck()},
	}
	if path := in.Pool.Kubeconfig.Value; path != "" {
		pool.Kubeconfig = in.Cluster.Resolve(path)
	}
	if b.findings.HasErrors() {
		return nil, b.findings
	}
	return pool, b.findings
}

func (b *builder) namespace() string { return cmp.Or(b.Pool.Namespace.Value, "default") }

// object starts an object that has the MachineDeployment's name. A spec is a pointer to a struct.
func (b *builder) object(apiVersion, kind string, spec any) *unstructured.Unstructured {
	object := manifest.New(apiVersion, kind, b.Pool.DeploymentName(), b.Cluster.Name.Value, b.Pool.Name)
	object.SetNamespace(b.namespace())
	b.failed(unstructured.SetNestedField(object.Object, b.Pool.ClusterName, "metadata", "labels", clusterNameLabel))
	if spec != nil {
		object.Object["spec"] = b.plain(spec)
	}
	return object
}

// template is the spec of every kind of template.
type template[T any] struct {
	Template struct {
		Spec T `json:"spec"`
	} `json:"template"`
}

func templateOf[T any](spec T) *template[T] {
	t := &template[T]{}
	t.Template.Spec = spec
	return t
}

// plain turns a pointer to a struct into the maps and lists of its JSON.
func (b *builder) plain(value any) map[string]any {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(value)
	b.failed(err)
	return fields
}

// nameAfter ends an object's name in the hash of some content.
func (b *builder) nameAfter(object *unstructured.Unstructured, content any) {
	// The encoder sorts keys.
	text, err := json.Marshal(content)
	b.failed(err)
	sum := sha256.Sum256(text)
	object.SetName(fmt.Sprintf("%s-%x", b.Pool.DeploymentName(), sum[:5]))
}

func (b *builder) failed(err error) {
	if err != nil {
		b.findings.Add(finding.Failed.Errorf("encoding pool %s: %v", b.Pool.Name, err).At(b.Pool.Source))
	}
}

func (b *builder) patchObject(object *unstructured.Unstructured, patch spec.Raw, guards ...manifest.Guard) {
	place := []manifest.Guard{
		manifest.Fixed("clusterAPI.namespace", "metadata", "namespace"),
		manifest.Fixed("clusterAPI.cluster", "metadata", "labels", clusterNameLabel),
	}
	b.findings.Add(manifest.Patch(object, patch, append(place, guards...)...)...)
}

// patch merges a patch into fields, and reports whether it could.
func (b *builder) patch(what string, fields map[string]any, patch spec.Raw, guards []manifest.Guard) bool {
	problems := manifest.Merge(what, fields, patch, guards)
	b.findings.Add(problems...)
	return len(problems) == 0
}

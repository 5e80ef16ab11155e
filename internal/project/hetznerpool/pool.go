// Package hetznerpool builds the objects of a Hetzner pool: Karpenter's NodePool, the
// provider's HCloudNodeClass, and the Secret with the worker config. It reads no file
// and contacts no cluster, and the same input gives the same objects.
//
// Karpenter replaces a pool's servers when its NodePool's template or its worker config
// changes. Anything here that changes those for the same input replaces every user's servers.
package hetznerpool

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/schematic"
	"github.com/talward/talward/internal/project/manifest"
)

// Where the provider finds a pool's worker config. The namespace always exists, also before the chart's does.
const (
	SecretNamespace = metav1.NamespaceSystem
	SecretKey       = "userData"
)

// SecretName names the Secret of a pool. Its NodePool and its class have the pool's own name.
func SecretName(pool string) string { return "talward-pool-" + pool }

// ChartValue says how to let the provider read a pool's Secret.
func ChartValue(pool string) string {
	return fmt.Sprintf("list {namespace: %s, name: %s} under the value userDataSecrets of the talward-karpenter chart",
		SecretNamespace, SecretName(pool))
}

// Pool is what a Hetzner pool should be in the cluster.
type Pool struct {
	Name   string
	Source finding.Source
	// Objects are in the order to apply them: the Secret, the class and the NodePool.
	Objects []*unstructured.Unstructured
	// Config is what the Secret holds. The provider adds the taints for each server.
	Config *machineconfig.Config
	// Taints has the startup taints too.
	Taints []corev1.Taint
	// Talos and Schematic are what the snapshots should have been made from.
	Talos     version.Version
	Schematic string
}

// Build returns a pool's objects, or nil when a finding is an error.
func Build(cluster *spec.Cluster, given *spec.HetznerPool, config *machineconfig.Config) (*Pool, finding.List) {
	b := builder{given, cluster.Name.Value}
	text, err := config.Bytes()
	if err != nil {
		return nil, finding.List{finding.ConfigInvalid.Errorf("the config of pool %s cannot be encoded: %v", given.Name, err)}
	}
	installer, err := schematic.InstallerFor(given.Worker.Image, given.Worker.TalosVersion)
	if err != nil {
		return nil, finding.List{finding.InvalidValue.Errorf("%v", err).At(given.Worker.Image.Source)}
	}
	class, findings := b.class()
	nodePool, problems := b.nodePool()
	if findings.Add(problems...); findings.HasErrors() {
		return nil, findings
	}
	return &Pool{
		Name: given.Name, Source: given.Source, Objects: []*unstructured.Unstructured{b.secret(text), class, nodePool},
		Config: config, Taints: slices.Concat(b.taints()), Talos: given.Worker.TalosVersion, Schematic: installer.Schematic,
	}, findings
}

type builder struct {
	*spec.HetznerPool
	cluster string
}

func (b builder) secret(config []byte) *unstructured.Unstructured {
	secret := manifest.New("v1", "Secret", SecretName(b.Name), b.cluster, b.Name)
	secret.SetNamespace(SecretNamespace)
	secret.Object["data"] = map[string]any{SecretKey: base64.StdEncoding.EncodeToString(config)}
	return secret
}

// object makes an object of the pool's name, with the user's patch. content is a pointer to its spec.
func (b builder) object(
	kind schema.GroupVersionKind, content any, patch spec.Raw, guards ...manifest.Guard,
) (*unstructured.Unstructured, finding.List) {
	object := manifest.New(kind.GroupVersion().String(), kind.Kind, b.Name, b.cluster, b.Name)
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(content)
	if err != nil {
		return nil, finding.List{finding.Failed.Errorf("encoding pool %s: %v", b.Name, err)}
	}
	object.Object["spec"] = fields
	return object, manifest.Patch(object, patch, guards...)
}

func mapOf(entries spec.Map[spec.Text]) map[string]string {
	values := map[string]string{}
	for _, entry := range entries {
		values[entry.Key.Value] = entry.Value.Value
	}
	return values
}

// set returns values in an order that does not depend on the file's.
func set[T cmp.Ordered](values []T) []T { return slices.Compact(slices.Sorted(slices.Values(values))) }

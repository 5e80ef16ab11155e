package management

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/talward/talward/internal/base/wait"
)

// projects are the folders of CRDs. Of the Talos provider's two lines, this is the stable one.
var projects = []string{
	"cluster-api", "cluster-api-bootstrap-provider-talos-v0.6", "cluster-api-provider-kubevirt", "cluster-api-provider-proxmox",
}

// standIn is a CRD without a schema, for the kinds that talward only reads and the reference files lack.
const standIn = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.cluster.x-k8s.io}
spec:
  group: cluster.x-k8s.io
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]s}
  versions:
    - {name: v1beta2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

var definitions = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

func (c *Cluster) install(ctx context.Context, folder string) error {
	var texts [][]byte
	for _, kind := range []string{"Cluster", "MachineSet"} {
		texts = append(texts, fmt.Appendf(nil, standIn, kind, strings.ToLower(kind)+"s"))
	}
	for _, project := range projects {
		paths, _ := filepath.Glob(filepath.Join(folder, project, "*.yaml"))
		if len(paths) == 0 {
			return fmt.Errorf("%s has no CRDs", filepath.Join(folder, project))
		}
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			texts = append(texts, text)
		}
	}
	return c.Install(ctx, texts...)
}

// Install creates CRDs from their YAML or JSON, and returns once they are served.
func (c *Cluster) Install(ctx context.Context, texts ...[]byte) error {
	var served []schema.GroupVersionResource
	for _, text := range texts {
		crd := &unstructured.Unstructured{}
		if err := yaml.Unmarshal(text, &crd.Object); err != nil {
			return err
		}
		if _, err := c.Client.Resource(definitions).Create(ctx, crd, metav1.CreateOptions{}); err != nil {
			return fmt.Errorf("%s: %w", crd.GetName(), err)
		}
		served = append(served, stored(crd))
	}
	return wait.Until(ctx, 2*time.Minute, nil, func(ctx context.Context) (string, error) {
		for ; len(served) > 0; served = served[1:] {
			if _, err := c.Client.Resource(served[0]).List(ctx, metav1.ListOptions{}); err != nil {
				return fmt.Sprintf("%s: %v", served[0].Resource, err), nil
			}
		}
		return "", nil
	})
}

// stored returns a CRD's resource in its storage version.
func stored(crd *unstructured.Unstructured) schema.GroupVersionResource {
	resource := schema.ParseGroupResource(crd.GetName())
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	for _, item := range versions {
		if version, _ := item.(map[string]any); version["storage"] == true {
			return resource.WithVersion(fmt.Sprint(version["name"]))
		}
	}
	return resource.WithVersion("")
}

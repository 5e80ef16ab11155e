package talos

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/talward/talward/internal/model/facts"
)

// Manifests returns what a control plane would bootstrap a cluster with:
// Talos's own, and the config's inline and extra manifests. Some are Secrets.
// Talos renders them a moment after it takes a config.
func (c *Conn) Manifests(ctx context.Context) (facts.Manifests, error) {
	manifests, err := safe.StateListAll[*k8s.Manifest](ctx, c.client.COSI)
	if err != nil {
		return nil, err
	}
	all := facts.Manifests{}
	for manifest := range manifests.All() {
		var objects facts.Manifest
		for _, item := range manifest.TypedSpec().Items {
			// The way through JSON leaves only the types that Kubernetes's helpers take.
			object := &unstructured.Unstructured{}
			text, err := json.Marshal(item.Object)
			if err != nil || kubejson.Unmarshal(text, &object.Object) != nil {
				return nil, fmt.Errorf("the manifest %s has an object that cannot be written as JSON", manifest.Metadata().ID())
			}
			if len(object.Object) > 0 {
				objects = append(objects, object)
			}
		}
		all[manifest.Metadata().ID()] = objects
	}
	return all, nil
}

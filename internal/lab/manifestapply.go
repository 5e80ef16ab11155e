package lab

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/lab/controlplane"
)

// runManifestApply creates what the manifests have and Kubernetes lacks, in each boot
// and whenever they change. It never updates or deletes.
func (b *boot) runManifestApply() {
	var applied *manifests
	for pause := controllerTick; wait.Sleep(b.ctx, b.paced(pause)); {
		wanted := under(b.lab, func() *manifests {
			if address, _ := b.ownAPIServer(); address == "" || !b.up() {
				return applied
			}
			return b.manifests
		})
		if pause = 2 * controllerTick; wanted == applied {
			continue
		}
		if err := b.createMissing(wanted); err == nil {
			applied = wanted
		} else if b.ctx.Err() == nil {
			b.say("controller failed: k8s.ManifestApplyController", "error", err)
			pause = 2 * time.Second
		}
	}
}

// creator is one pass over the manifests.
type creator struct {
	typed   kubernetes.Interface
	dynamic dynamic.Interface
	// inventory is what Talos has created or found before. It is nil for a release that keeps none.
	inventory map[string]string
}

func (b *boot) createMissing(wanted *manifests) error {
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	config, err := controlplane.Admin(b.lab.apiServer, under(b.lab, func() *machineConfig { return b.effective }).kubeCA)
	if err != nil {
		return err
	}
	config.Dial = b.dialCluster
	c := creator{typed: kubernetes.NewForConfigOrDie(config), dynamic: dynamic.NewForConfigOrDie(config)}
	const name = constants.KubernetesBootstrapManifestsInventoryName
	configMaps := c.typed.CoreV1().ConfigMaps(constants.KubernetesInventoryNamespace)
	if b.release.keepsInventory {
		stored, err := configMaps.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			stored, err = configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		}
		if err != nil {
			return err
		}
		if c.inventory = stored.Data; c.inventory == nil {
			c.inventory = map[string]string{}
		}
	}
	known := len(c.inventory)
	var objects []*unstructured.Unstructured
	for _, item := range wanted.items {
		objects = append(objects, (&unstructured.Unstructured{Object: item.Object}).DeepCopy())
	}
	rank := func(object *unstructured.Unstructured) int {
		return slices.Index([]string{"CustomResourceDefinition", "Namespace"}, object.GetKind())
	}
	slices.SortStableFunc(objects, func(a, b *unstructured.Unstructured) int { return rank(b) - rank(a) })
	var failures []error
	for _, object := range objects {
		if err := c.create(ctx, object); err != nil {
			failures = append(failures, fmt.Errorf("error creating %s %s: %w", object.GetKind(), object.GetName(), err))
		}
	}
	if len(c.inventory) > known {
		patch, _ := json.Marshal(map[string]any{"data": c.inventory})
		_, err = configMaps.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return errors.Join(append(failures, err)...)
}

func (c creator) create(ctx context.Context, object *unstructured.Unstructured) error {
	kind := object.GroupVersionKind()
	served, err := c.typed.Discovery().ServerResourcesForGroupVersion(object.GetAPIVersion())
	if err != nil {
		return err
	}
	i := slices.IndexFunc(served.APIResources, func(r metav1.APIResource) bool {
		return r.Kind == kind.Kind && !strings.Contains(r.Name, "/")
	})
	if i < 0 {
		return errors.New("no matches for the kind")
	}
	namespace := ""
	if served.APIResources[i].Namespaced {
		namespace = cmp.Or(object.GetNamespace(), metav1.NamespaceDefault)
	}
	object.SetNamespace(namespace)
	key := strings.Join([]string{namespace, strings.ReplaceAll(object.GetName(), ":", "__"), kind.Group, kind.Kind}, "_")
	if _, listed := c.inventory[key]; listed {
		return nil
	}
	client := c.dynamic.Resource(kind.GroupVersion().WithResource(served.APIResources[i].Name)).Namespace(namespace)
	switch _, err = client.Get(ctx, object.GetName(), metav1.GetOptions{}); {
	case !apierrors.IsNotFound(err):
	case c.inventory == nil:
		_, err = client.Create(ctx, object, metav1.CreateOptions{FieldManager: constants.KubernetesFieldManagerName})
	default:
		annotations := object.GetAnnotations()
		if annotations == nil {
			annotations = map[string]string{}
		}
		annotations["config.k8s.io/owning-inventory"] = constants.KubernetesBootstrapManifestsInventoryName
		object.SetAnnotations(annotations)
		_, err = client.Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: constants.KubernetesFieldManagerName})
	}
	if err == nil && c.inventory != nil {
		c.inventory[key] = ""
	}
	return err
}

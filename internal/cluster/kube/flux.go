package kube

import (
	"cmp"
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/talward/talward/internal/model/facts"
)

type kustomization struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Suspend         bool   `json:"suspend"`
		Wait            bool   `json:"wait"`
		TargetNamespace string `json:"targetNamespace"`
		DependsOn       []struct {
			Name      string `json:"name"`
			Namespace string `json:"namespace"`
		} `json:"dependsOn"`
		HealthChecks []struct {
			Kind      string `json:"kind"`
			Name      string `json:"name"`
			Namespace string `json:"namespace"`
		} `json:"healthChecks"`
	} `json:"spec"`
	Status struct {
		Inventory struct {
			Entries []struct {
				// ID is namespace_name_group_kind.
				ID string `json:"id"`
			} `json:"entries"`
		} `json:"inventory"`
	} `json:"status"`
}

func (c *Client) readKustomizations(ctx context.Context) ([]facts.Kustomization, error) {
	items, err := listCustomResources[kustomization](ctx, c, "kustomize.toolkit.fluxcd.io/v1", "kustomizations")
	var seen []facts.Kustomization
	for _, item := range items {
		seen = append(seen, item.describe())
	}
	return seen, err
}

func (k kustomization) describe() facts.Kustomization {
	namespace := k.Metadata.Namespace
	seen := facts.Kustomization{Name: namespace + "/" + k.Metadata.Name, Suspended: k.Spec.Suspend}
	for _, other := range k.Spec.DependsOn {
		seen.DependsOn = append(seen.DependsOn, cmp.Or(other.Namespace, namespace)+"/"+other.Name)
	}
	// With wait, Flux checks all that it applied and ignores healthChecks.
	if k.Spec.Wait {
		for _, entry := range k.Status.Inventory.Entries {
			if object, ok := strings.CutSuffix(entry.ID, "_ceph.rook.io_CephCluster"); ok {
				seen.Checks = append(seen.Checks, strings.Replace(object, "_", "/", 1))
			}
		}
		return seen
	}
	for _, check := range k.Spec.HealthChecks {
		if check.Kind == "CephCluster" {
			seen.Checks = append(seen.Checks, cmp.Or(check.Namespace, k.Spec.TargetNamespace, namespace)+"/"+check.Name)
		}
	}
	return seen
}

// fluxOwner names the Flux object that applies an object with these labels, or "".
func fluxOwner(labels map[string]string) string {
	for _, owner := range []struct{ kind, group string }{
		{"HelmRelease", "helm.toolkit.fluxcd.io"}, {"Kustomization", "kustomize.toolkit.fluxcd.io"},
	} {
		if name := labels[owner.group+"/name"]; name != "" {
			return owner.kind + " " + labels[owner.group+"/namespace"] + "/" + name
		}
	}
	return ""
}

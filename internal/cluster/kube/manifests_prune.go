package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/model/facts"
)

// prunable are the kinds, by group, whose deletion takes no data along. Any other may: a
// Namespace, a claim or a definition by itself, and a custom resource through its operator.
var prunable = map[string][]string{
	"":                          {"ConfigMap", "Secret", "ServiceAccount", "Service", "Endpoints", "LimitRange", "ResourceQuota"},
	"apps":                      {"DaemonSet", "Deployment"},
	"batch":                     {"CronJob", "Job"},
	"autoscaling":               {"HorizontalPodAutoscaler"},
	"policy":                    {"PodDisruptionBudget"},
	"rbac.authorization.k8s.io": {"ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"},
	"networking.k8s.io":         {"Ingress", "IngressClass", "NetworkPolicy"},
	"node.k8s.io":               {"RuntimeClass"},
	"scheduling.k8s.io":         {"PriorityClass"},
	"storage.k8s.io":            {"StorageClass"},
	"apiregistration.k8s.io":    {"APIService"},
	"admissionregistration.k8s.io": {
		"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding",
	},
}

// PruneManifests deletes the objects that the bootstrap manifests have dropped, and returns
// them. It spares those that wanted names, and with a warning those that may hold data or are
// not provably Talos's alone. After an error it can be called again.
func (c *Client) PruneManifests(ctx context.Context, dropped, wanted []facts.Ref) ([]facts.Ref, finding.List, error) {
	return c.newSync().prune(ctx, dropped, wanted)
}

func (s *manifestSync) prune(ctx context.Context, dropped, wanted []facts.Ref) (pruned []facts.Ref, findings finding.List, _ error) {
	for _, name := range dropped {
		var deleted bool
		err := wait.Retry(isStale, func() (err error) {
			deleted, err = s.pruneOne(ctx, name, wanted)
			return err
		})
		switch kept, isKept := errors.AsType[takenError](err); {
		case isKept:
			findings.Add(finding.ManifestLeft.Warnf("%s is out of the bootstrap manifests, and stays in the cluster: %s", name, kept.what).
				Fixf("%s", kept.fix))
		case err != nil:
			return pruned, findings, fmt.Errorf("deleting %s: %s", name, Reason(err))
		case deleted:
			pruned = append(pruned, name)
		}
	}
	return pruned, findings, nil
}

func (s *manifestSync) pruneOne(ctx context.Context, name facts.Ref, wanted []facts.Ref) (deleted bool, _ error) {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion(name.APIVersion)
	object.SetKind(name.Kind)
	object.SetNamespace(name.Namespace)
	object.SetName(name.Name)
	resource, err := s.resourceFor(ctx, object)
	if isRefusal(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if slices.ContainsFunc(wanted, func(other facts.Ref) bool {
		// A manifest may give a namespace to an object that has none.
		if object.GetNamespace() == "" {
			other.Namespace = name.Namespace
		}
		return name.Is(other)
	}) {
		return false, nil
	}
	live, err := resource.Get(ctx, name.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, s.unlist(ctx, object)
	} else if err != nil {
		return false, err
	}
	if err := mayPrune(live); err != nil || s.dryRun {
		return err == nil, err
	}
	// With the version, an adoption that came after the check is not deleted.
	err = resource.Delete(ctx, name.Name, metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: new(live.GetUID()), ResourceVersion: new(live.GetResourceVersion())},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	switch {
	case err == nil || apierrors.IsNotFound(err):
		return true, s.unlist(ctx, object)
	case isRefusal(err):
		return false, takenError{what: "Kubernetes refuses to delete it (" + reasonFor(live, err) + ")", fix: deleteByHand(live)}
	}
	return false, err
}

// mayPrune returns a takenError unless only Talos has written the object, and it holds no data.
func mayPrune(live *unstructured.Unstructured) error {
	if owner := adopter(&unstructured.Unstructured{}, live); owner != "" {
		return takenError{what: "it is managed by " + owner, fix: "nothing, if that is meant; otherwise delete it there"}
	}
	// A token that the config has given up must stop working, whoever has touched it.
	if isSecret(live) && live.Object["type"] == string(corev1.SecretTypeBootstrapToken) {
		return nil
	}
	var editors []string
	for _, entry := range live.GetManagedFields() {
		if !isTalos(entry.Manager) && entry.Subresource == "" && entry.Manager != "kube-controller-manager" {
			editors = append(editors, entry.Manager)
		}
	}
	kept := takenError{fix: deleteByHand(live)}
	switch name := facts.NameOf(live); {
	case !slices.Contains(prunable[name.Group()], name.Kind):
		kept.what = "deleting it could destroy data"
	case len(editors) > 0:
		kept.what = distinct(editors) + " has written to it"
	case len(talosManagers(live)) == 0:
		kept.what = "nothing shows that Talos created it"
	default:
		return nil
	}
	return kept
}

func deleteByHand(live *unstructured.Unstructured) string {
	name := facts.NameOf(live)
	command := []string{"kubectl"}
	if name.Namespace != "" {
		command = append(command, "--namespace", name.Namespace)
	}
	kind := strings.TrimSuffix(strings.ToLower(name.Kind)+"."+name.Group(), ".")
	return "if it can go: " + shell.Command(append(command, "delete", kind+"/"+name.Name)...)
}

// unlist takes an object out of Talos's inventory, since Talos never creates one that is listed.
func (s *manifestSync) unlist(ctx context.Context, object *unstructured.Unstructured) error {
	if s.dryRun {
		return nil
	}
	patch, err := json.Marshal(map[string]map[string]*string{"data": {inventoryKey(object): nil}})
	if err == nil {
		_, err = s.client.CoreV1().ConfigMaps(metav1.NamespaceSystem).
			Patch(ctx, inventoryName, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

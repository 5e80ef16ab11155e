package kube

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"

	"github.com/talward/talward/internal/base/finding"
)

// takenError says that an object of the bootstrap manifests is no longer Talos's to write.
type takenError struct{ what, fix string }

func (e takenError) Error() string { return e.what }

// deployers are known by the labels or annotations that they put on an object, and
// by their names as field managers.
var deployers = []struct {
	name            string
	marks, managers []string
}{
	{"Flux", []string{"kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name"}, []string{"kustomize-controller", "helm-controller"}},
	{
		"Argo CD", []string{"argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance"},
		[]string{"argocd-controller", "argocd-application-controller"},
	},
	{"Helm", []string{"meta.helm.sh/release-name"}, []string{"helm"}},
}

// adopter names who manages the live object in Talos's place, if anyone does.
func adopter(object, live *unstructured.Unstructured) string {
	has := func(object *unstructured.Unstructured, mark string) bool {
		return object.GetLabels()[mark] != "" || object.GetAnnotations()[mark] != ""
	}
	for _, d := range deployers {
		// A manifest may bring the marks itself, to be ready for an adoption.
		if slices.ContainsFunc(d.marks, func(mark string) bool { return has(live, mark) && !has(object, mark) }) ||
			slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
				return slices.Contains(d.managers, entry.Manager)
			}) {
			return d.name
		}
	}
	if owner := metav1.GetControllerOf(live); owner != nil {
		return owner.Kind + " " + owner.Name
	}
	if inventory := live.GetAnnotations()[inventoryAnnotation]; inventory != "" && inventory != inventoryName {
		return "the inventory " + inventory
	}
	return ""
}

// isTalos also knows talosctl 1.12, which writes under the name of its file, such as talosctl-linux-amd64.
func isTalos(manager string) bool {
	return manager == talosManager || strings.HasPrefix(manager, "talosctl")
}

func talosManagers(live *unstructured.Unstructured) sets.Set[string] {
	managers := sets.New[string]()
	for _, entry := range live.GetManagedFields() {
		if isTalos(entry.Manager) {
			managers.Insert(entry.Manager)
		}
	}
	return managers
}

var conflictPattern = regexp.MustCompile(`^conflict with "([^"]*)"`)

// claim returns what to apply over a live object, or a takenError. It writes nothing.
func claim(
	ctx context.Context, resource dynamic.ResourceInterface, object, live *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	if owner := adopter(object, live); owner != "" {
		return nil, takenError{what: "managed by " + owner, fix: "keep it up to date there; Talos needs its own copy only to bootstrap a cluster"}
	}
	wanted := toApply(object, live)
	dryRun := metav1.ApplyOptions{FieldManager: talosManager, DryRun: []string{metav1.DryRunAll}}
	_, err := resource.Apply(ctx, object.GetName(), wanted, dryRun)
	var editors, fields []string
	for _, cause := range causesOf(err) {
		if cause.Type != metav1.CauseTypeFieldManagerConflict {
			continue
		}
		err = nil
		manager := "someone"
		if match := conflictPattern.FindStringSubmatch(cause.Message); match != nil {
			manager = match[1]
		}
		switch {
		case isTalos(manager):
		case cause.Field == ".spec.replicas":
			// Scaling CoreDNS does not mean to keep its image for ever.
			unstructured.RemoveNestedField(wanted.Object, "spec", "replicas")
		default:
			editors, fields = append(editors, manager), append(fields, strings.TrimPrefix(cause.Field, "."))
		}
	}
	if len(editors) > 0 {
		return nil, takenError{
			what: fmt.Sprintf("edited by %s (%s)", distinct(editors), distinct(fields)),
			fix: "keep it up to date yourself; to give up the edit, " + byHand +
				" with `kubectl apply --server-side --force-conflicts --field-manager talos`",
		}
	}
	return wanted, err
}

func distinct(items []string) string { return strings.Join(sets.List(sets.New(items...)), ", ") }

type leftObject struct {
	name  string
	taken takenError
}

// leftFindings has one warning for each reason, since a CNI is some twenty objects.
func leftFindings(left []leftObject) (findings finding.List) {
	var reasons []takenError
	names := map[takenError][]string{}
	for _, object := range left {
		if names[object.taken] == nil {
			reasons = append(reasons, object.taken)
		}
		names[object.taken] = append(names[object.taken], object.name)
	}
	for _, reason := range reasons {
		findings.Add(finding.ManifestLeft.Warnf("%s, and so not synced with the bootstrap manifests: %s",
			reason.what, strings.Join(names[reason], ", ")).
			Fixf("%s", reason.fix))
	}
	return findings
}

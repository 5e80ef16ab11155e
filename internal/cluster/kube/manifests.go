package kube

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/csaupgrade"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/model/facts"
)

// talward writes the bootstrap manifests as Talos does, so that talosctl can follow it.
const (
	talosManager = "talos"
	// inventoryName is the ConfigMap in which Talos, from 1.13, lists what it has created.
	inventoryName       = "talos-bootstrap-manifests-inventory"
	inventoryAnnotation = "config.k8s.io/owning-inventory"
)

// definitionTimeout is how long a new CustomResourceDefinition may take to be served.
const definitionTimeout = 30 * time.Second

var errNotServed = errors.New("the API server does not have that kind in that version")

// SyncManifests brings the objects of Talos's bootstrap manifests up to date, and returns
// those that it wrote. It deletes nothing. An object that someone else has taken over, or
// that Kubernetes refuses, stays as it is and gets a warning. edited are those that the user
// has asked for: one is made again if it was deleted, and its refusal is an error. After an
// error it can be called again.
func (c *Client) SyncManifests(
	ctx context.Context, objects []*unstructured.Unstructured, edited []facts.Ref,
) ([]facts.Ref, finding.List, error) {
	s := c.newSync()
	s.edited = edited
	findings, err := s.syncAll(ctx, objects)
	return s.written, findings, err
}

// PreviewManifests is a dry run of SyncManifests and PruneManifests.
func (c *Client) PreviewManifests(
	ctx context.Context, objects []*unstructured.Unstructured, edited, dropped, wanted []facts.Ref,
) (facts.SyncPreview, finding.List, error) {
	s := c.newSync()
	s.edited, s.dryRun = edited, true
	findings, err := s.syncAll(ctx, objects)
	if err != nil {
		return facts.SyncPreview{}, nil, err
	}
	var kept finding.List
	s.outcome.Pruned, kept, err = s.prune(ctx, dropped, wanted)
	return s.outcome, append(findings, kept...), err
}

type manifestSync struct {
	client    *Client
	edited    []facts.Ref
	dryRun    bool
	inventory map[string]string
	// served has the resources of each API version that was asked for.
	served map[string][]metav1.APIResource
	// defined says that a definition was written, so that a kind may be yet to come.
	defined bool

	outcome facts.SyncPreview
	// written has what was created or updated, in that order of time.
	written []facts.Ref
}

func (c *Client) newSync() *manifestSync {
	return &manifestSync{client: c, served: map[string][]metav1.APIResource{}}
}

func (s *manifestSync) syncAll(ctx context.Context, objects []*unstructured.Unstructured) (findings finding.List, _ error) {
	inventory, err := s.client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, inventoryName, metav1.GetOptions{})
	if err == nil {
		s.inventory = inventory.Data
	} else if !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("reading Talos's inventory of manifests: %s", Reason(err))
	}

	var left []leftObject
	for _, object := range inOrder(objects) {
		name := facts.NameOf(object)
		var did write
		err := wait.Retry(isStale, func() (err error) {
			did, err = s.sync(ctx, object, name.In(s.edited))
			return err
		})
		switch taken, isTaken := errors.AsType[takenError](err); {
		case isTaken:
			left, s.outcome.Left = append(left, leftObject{nameOf(object), taken}), append(s.outcome.Left, name)
		// In a dry run, the namespace or the definition that an object needs is yet to come.
		case isRefusal(err) && s.dryRun && !apierrors.IsInvalid(err):
		case isRefusal(err):
			findings.Add(refused(object, err, name.In(s.edited), s.dryRun))
		case err != nil:
			return append(findings, leftFindings(left)...), fmt.Errorf("syncing %s: %s", nameOf(object), reasonFor(object, err))
		case did == created:
			s.outcome.Created = append(s.outcome.Created, name)
		case did == updated:
			s.outcome.Updated = append(s.outcome.Updated, name)
		}
		if err == nil && did != unchanged {
			s.written = append(s.written, facts.NameOf(object))
			s.defined = s.defined || !s.dryRun && object.GetKind() == "CustomResourceDefinition"
		}
	}
	return append(findings, leftFindings(left)...), nil
}

// write is what a sync does to an object.
type write int

const (
	unchanged write = iota
	created
	updated
)

// inOrder returns copies, with what others depend on first. Of two objects with
// one name the first counts, as it does for Talos.
func inOrder(objects []*unstructured.Unstructured) []*unstructured.Unstructured {
	var ordered []*unstructured.Unstructured
	seen := map[string]bool{}
	for _, object := range objects {
		if key := inventoryKey(object); !seen[key] {
			seen[key] = true
			ordered = append(ordered, object.DeepCopy())
		}
	}
	rank := func(object *unstructured.Unstructured) int {
		return slices.Index([]string{"ClusterRoleBinding", "RoleBinding", "ClusterRole", "Role", "ServiceAccount", "Secret", "ConfigMap",
			"CustomResourceDefinition", "Namespace"}, object.GetKind())
	}
	slices.SortStableFunc(ordered, func(a, b *unstructured.Unstructured) int { return rank(b) - rank(a) })
	return ordered
}

func inventoryKey(object *unstructured.Unstructured) string {
	kind := object.GroupVersionKind()
	// The names of roles may have colons, which a ConfigMap's keys may not.
	return strings.Join([]string{object.GetNamespace(), strings.ReplaceAll(object.GetName(), ":", "__"), kind.Group, kind.Kind}, "_")
}

func nameOf(object *unstructured.Unstructured) string { return facts.NameOf(object).String() }

func (s *manifestSync) sync(ctx context.Context, object *unstructured.Unstructured, edited bool) (write, error) {
	resource, err := s.resourceFor(ctx, object)
	if err != nil {
		return unchanged, err
	}
	options := metav1.ApplyOptions{FieldManager: talosManager}
	if s.dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	live, err := resource.Get(ctx, object.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		if _, listed := s.inventory[inventoryKey(object)]; listed && !edited {
			return unchanged, takenError{
				what: "deleted since Talos created it", fix: "if it is not wanted, take it out of the machine config; otherwise " + byHand,
			}
		}
		_, err = resource.Apply(ctx, object.GetName(), toApply(object, nil), options)
		return created, err
	} else if err != nil {
		return unchanged, err
	}

	wanted, err := claim(ctx, resource, object, live)
	if err != nil {
		return unchanged, err
	}
	// Talos 1.12 creates and talosctl 1.12 updates. An apply drops what a manifest
	// no longer has only from the fields that an earlier apply has set.
	patch, err := csaupgrade.UpgradeManagedFieldsPatch(live, talosManagers(live), talosManager)
	if err != nil {
		return unchanged, err
	}
	if patch != nil && !s.dryRun {
		asTalos := metav1.PatchOptions{FieldManager: talosManager}
		if live, err = resource.Patch(ctx, object.GetName(), types.JSONPatchType, patch, asTalos); err != nil {
			return unchanged, err
		}
	}
	// With the version, force cannot undo an edit that came after the check.
	wanted.SetResourceVersion(live.GetResourceVersion())
	options.Force = true
	after, err := resource.Apply(ctx, object.GetName(), wanted, options)
	if err != nil || reflect.DeepEqual(content(live), content(after)) {
		return unchanged, err
	}
	return updated, nil
}

// resourceFor also gives the object the namespace that Talos does.
func (s *manifestSync) resourceFor(ctx context.Context, object *unstructured.Unstructured) (dynamic.ResourceInterface, error) {
	kind := object.GroupVersionKind()
	if kind.Version == "" || kind.Kind == "" || object.GetName() == "" {
		return nil, apierrors.NewBadRequest("it lacks an apiVersion, a kind or a name")
	}
	find := func() int {
		return slices.IndexFunc(s.served[object.GetAPIVersion()], func(r metav1.APIResource) bool {
			return r.Kind == kind.Kind && !strings.Contains(r.Name, "/")
		})
	}
	if find() < 0 {
		err := s.discover(ctx, object.GetAPIVersion())
		if err == nil && find() < 0 && s.defined {
			err = wait.Until(ctx, definitionTimeout, func(string) {}, func(ctx context.Context) (string, error) {
				if err := s.discover(ctx, object.GetAPIVersion()); err != nil || find() >= 0 {
					return "", err
				}
				return "the kind " + kind.Kind, nil
			})
			// The other definitions have had the same time.
			s.defined = !wait.TimedOut(err)
		}
		if err != nil && !wait.TimedOut(err) {
			return nil, err
		}
	}
	if find() < 0 {
		return nil, errNotServed
	}
	served := s.served[object.GetAPIVersion()][find()]
	if served.Namespaced {
		object.SetNamespace(cmp.Or(object.GetNamespace(), metav1.NamespaceDefault))
	} else {
		object.SetNamespace("")
	}
	return s.client.dynamic.Resource(kind.GroupVersion().WithResource(served.Name)).Namespace(object.GetNamespace()), nil
}

func (s *manifestSync) discover(ctx context.Context, apiVersion string) error {
	root := "/api"
	if strings.Contains(apiVersion, "/") {
		root = "/apis"
	}
	text, err := s.client.Discovery().RESTClient().Get().AbsPath(root, apiVersion).SetHeader("Accept", "application/json").DoRaw(ctx)
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	var list metav1.APIResourceList
	err = json.Unmarshal(text, &list)
	s.served[apiVersion] = list.APIResources
	return err
}

// toApply returns the object as it is sent. live is nil for a new one.
func toApply(object, live *unstructured.Unstructured) *unstructured.Unstructured {
	object = object.DeepCopy()
	for _, field := range []string{"resourceVersion", "uid", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	if live == nil || live.GetAnnotations()[inventoryAnnotation] == inventoryName {
		annotations := object.GetAnnotations()
		if annotations == nil {
			annotations = map[string]string{}
		}
		annotations[inventoryAnnotation] = inventoryName
		object.SetAnnotations(annotations)
	}
	// Kubernetes sees no conflict between stringData and an edit of data.
	if plain, _, err := unstructured.NestedStringMap(object.Object, "stringData"); err == nil && isSecret(object) {
		if object.Object["data"] == nil {
			delete(object.Object, "data")
		}
		for key, value := range plain {
			_ = unstructured.SetNestedField(object.Object, base64.StdEncoding.EncodeToString([]byte(value)), "data", key)
		}
		delete(object.Object, "stringData")
	}
	return object
}

// content is an object without the API server's bookkeeping.
func content(object *unstructured.Unstructured) map[string]any {
	object = object.DeepCopy()
	for _, field := range []string{"resourceVersion", "generation", "managedFields"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	return object.Object
}

func isSecret(object *unstructured.Unstructured) bool {
	return object.GetAPIVersion() == "v1" && object.GetKind() == "Secret"
}

// isStale reports whether the object changed between reading and writing it.
func isStale(err error) bool { return apierrors.IsConflict(err) }

// isRefusal reports whether an error is about the object, so that it would come again.
func isRefusal(err error) bool {
	return errors.Is(err, errNotServed) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) ||
		apierrors.IsMethodNotSupported(err) || apierrors.IsNotFound(err) || apierrors.IsRequestEntityTooLargeError(err) ||
		// An object that does not fit its schema gets the status 500.
		err != nil && strings.Contains(err.Error(), "failed to create typed patch object")
}

const byHand = "take Talos's version from `talosctl get manifests -o yaml` and apply it by hand"

// refused is an error where the user's own edit is not in effect. Talos goes on trying an
// object whose kind or namespace is missing, and a dry run may not be the last word.
func refused(object *unstructured.Unstructured, err error, edited, dryRun bool) finding.Finding {
	f := finding.ManifestRefused.Warnf("Kubernetes does not take %s from the bootstrap manifests: %s", nameOf(object), reasonFor(object, err)).
		Fixf("correct it in the config's inline or extra manifests")
	if text := err.Error(); apierrors.IsInvalid(err) && (strings.Contains(text, "immutable") || strings.Contains(text, "cannot change") ||
		strings.Contains(text, "may not change")) {
		f = finding.ManifestRefused.Warnf("%s stays as it is: the bootstrap manifests change what is immutable (%s)",
			nameOf(object), reasonFor(object, err)).
			Fixf("when it can be spared, delete it, then " + byHand)
		if edited {
			f = f.Fixf("take the change back, or have talward apply make the object anew; %s", deleteByHand(object))
		}
	}
	if edited && !dryRun && !errors.Is(err, errNotServed) && !apierrors.IsNotFound(err) {
		f.Severity = finding.Error
	}
	return f
}

// reasonFor leaves out the values that the API server quotes.
func reasonFor(object *unstructured.Unstructured, err error) string {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return Reason(err)
	}
	var fields []string
	for _, cause := range causesOf(err) {
		if cause.Field != "" && !slices.Contains(fields, cause.Field) {
			fields = append(fields, cause.Field)
		}
	}
	switch {
	case apierrors.IsInvalid(err) && len(fields) > 0:
		return "the value of " + strings.Join(fields, ", ")
	case isSecret(object):
		return strings.TrimSpace(fmt.Sprintf("status %d %s", status.ErrStatus.Code, status.ErrStatus.Reason))
	}
	return status.Error()
}

func causesOf(err error) []metav1.StatusCause {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Details != nil {
		return status.ErrStatus.Details.Causes
	}
	return nil
}

// ProxyImage returns the image of kube-proxy in the manifests, or nothing if they have none.
func ProxyImage(objects []*unstructured.Unstructured) string {
	for _, object := range objects {
		if nameOf(object) != "DaemonSet kube-system/kube-proxy" {
			continue
		}
		field, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "template", "spec", "containers")
		containers, _ := field.([]any)
		for _, item := range containers {
			if container, _ := item.(map[string]any); container["name"] == "kube-proxy" {
				image, _ := container["image"].(string)
				return image
			}
		}
	}
	return ""
}

package facts

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Manifests are the bootstrap manifests that a control plane has rendered, by Talos's id.
type Manifests map[string]Manifest

// Manifest is the objects of one. Some are Secrets.
type Manifest []*unstructured.Unstructured

// Digest changes with the objects.
func (m Manifest) Digest() string {
	text, _ := json.Marshal(m)
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

// Names returns those of the objects.
func (m Manifest) Names() (names []Ref) {
	for _, object := range m {
		names = append(names, NameOf(object))
	}
	return names
}

// Ref names a Kubernetes object as a manifest does, which may leave the namespace out.
type Ref struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// NameOf returns an object's.
func NameOf(object *unstructured.Unstructured) Ref {
	return Ref{APIVersion: object.GetAPIVersion(), Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName()}
}

func (o Ref) String() string {
	return o.Kind + " " + strings.TrimPrefix(o.Namespace+"/"+o.Name, "/")
}

// Group is empty for Kubernetes's core.
func (o Ref) Group() string { return o.APIVersion[:max(strings.Index(o.APIVersion, "/"), 0)] }

// Is reports whether two names mean one object, in whichever version of its API.
func (o Ref) Is(other Ref) bool {
	return o.Group() == other.Group() && o.Kind == other.Kind && o.Name == other.Name &&
		cmp.Or(o.Namespace, "default") == cmp.Or(other.Namespace, "default")
}

// In reports whether a list names the object.
func (o Ref) In(list []Ref) bool { return slices.ContainsFunc(list, o.Is) }

// TokenSecret returns the name of a bootstrap token's Secret, which has only the token's public part.
func TokenSecret(token string) string {
	id, _, _ := strings.Cut(token, ".")
	return "bootstrap-token-" + id
}

// SyncPreview is what a sync of bootstrap manifests would do, by a dry run.
type SyncPreview struct {
	// Created and Updated would be written, and Left are someone else's by now.
	Created, Updated, Left []Ref
	// Pruned are those of the dropped objects that would be deleted.
	Pruned []Ref
}

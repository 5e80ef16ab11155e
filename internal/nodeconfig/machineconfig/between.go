package machineconfig

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/yamlfile"
)

// Amendment is the smallest piece of a patch that stands by itself.
type Amendment struct {
	ID   ID
	Keys []string
	// Delete says that what is there must go first. Value, if any, is then set.
	Delete bool
	Value  Value
}

// Key is the same for amendments that do the same.
func (a Amendment) Key() string {
	key := a.ID.String() + "\x00" + strings.Join(a.Keys, "\x00")
	if a.Delete {
		key += "\x00-"
	}
	if a.Value.Node != nil {
		key += "\x00" + show(a.Value.Node)
	}
	return key
}

// Between returns the amendments that take one config to another.
func Between(from, to *Config) []Amendment {
	var all []Amendment
	for _, document := range from.documents {
		if to.Document(document.ID) == nil {
			all = append(all, Amendment{ID: document.ID, Delete: true})
		}
	}
	for _, document := range to.documents {
		if old := from.Document(document.ID); old != nil {
			all = amend(all, old.Root(), document.Root())
		} else {
			all = append(all, Amendment{ID: document.ID, Value: document.Root()})
		}
	}
	return all
}

func amend(all []Amendment, from, to Value) []Amendment {
	var d differ
	if d.values(from, to); len(d.found) == 0 {
		return all
	}
	a := Amendment{ID: to.Document.ID, Keys: to.Path.Keys(), Value: to}
	name := strings.Join(append([]string{a.ID.Kind}, a.Keys...), ".")
	switch old, wanted := yamlfile.Items(from.Node), yamlfile.Items(to.Node); {
	case !to.Exists():
		a.Delete, a.Value.Node = true, nil
	case slices.Contains(replacedWhole, name) || strings.Contains(name, ".extraArgs."):
	case yamlfile.IsMap(to.Node) && len(to.Node.Content) > 0 && (yamlfile.IsMap(from.Node) || !from.Exists()):
		for key, value := range to.Entries() {
			all = amend(all, from.Get(key), value)
		}
		for key, value := range from.Entries() {
			if yamlfile.Get(to.Node, key) == nil {
				all = amend(all, value, to.Get(key))
			}
		}
		return all
	case !from.Exists():
	case len(wanted) > len(old) && yamlfile.IsList(from.Node) && slices.EqualFunc(old, wanted[:len(old)], yamlfile.Equal):
		// Lists append, so only the new items are named.
		a.Value.Node = yamlfile.List(wanted[len(old):]...)
	case to.Node.Kind != yaml.ScalarNode || from.Node.ShortTag() != to.Node.ShortTag() || to.Text() == "" || to.Text() == "0":
		// Neither a zero value nor one of another type overwrites.
		a.Delete = true
	}
	return append(all, a)
}

// Assemble turns amendments into two patches, to be applied in order. The first is
// empty unless something is deleted and then set again.
func Assemble(amendments []Amendment) (first, second []*yaml.Node) {
	add := func(documents []*yaml.Node, id ID, value *yaml.Node, keys []string) []*yaml.Node {
		if len(keys) == 0 && !isDelete(value) {
			return append(documents, value)
		}
		patch := patchAt(id, value, keys)
		i := slices.IndexFunc(documents, func(tree *yaml.Node) bool { return idOf(tree) == id })
		if i < 0 {
			return append(documents, patch)
		}
		documents[i] = overlay(documents[i], patch)
		return documents
	}
	for _, a := range amendments {
		deletion := mapping(deleteKey, "delete")
		switch {
		case a.Value.Node == nil:
			second = add(second, a.ID, deletion, a.Keys)
		case a.Delete:
			first = add(first, a.ID, deletion, a.Keys)
			fallthrough
		default:
			second = add(second, a.ID, a.Value.Node, a.Keys)
		}
	}
	return first, second
}

// overlay joins two trees that have no leaf in common but their headers.
func overlay(tree, other *yaml.Node) *yaml.Node {
	if !yamlfile.IsMap(tree) {
		return other
	}
	for key, value := range yamlfile.Entries(other) {
		tree = yamlfile.With(tree, key.Value, overlay(yamlfile.Get(tree, key.Value), value))
	}
	return tree
}

// Stray is a key that Talos does not have.
type Stray struct {
	Key *yaml.Node
	// Keys are those that it has in that place.
	Keys []string
}

// WithoutStrays returns a patch document without the keys that Talos does not
// have, as a lenient decoder would read it.
func WithoutStrays(document *yaml.Node) (*yaml.Node, []Stray) {
	var strays []Stray
	var clean func(node *yaml.Node, s *shape) *yaml.Node
	clean = func(node *yaml.Node, s *shape) *yaml.Node {
		if s == nil || s.fields == nil && s.each == nil || len(node.Content) == 0 {
			return node
		}
		var content []*yaml.Node
		for _, item := range yamlfile.Items(node) {
			content = append(content, clean(item, s.each))
		}
		for key, value := range yamlfile.Entries(node) {
			if child, known := s.child(key.Value); known || key.Value == deleteKey {
				content = append(content, key, clean(value, child))
			} else {
				strays = append(strays, Stray{key, s.keys()})
			}
		}
		return yamlfile.WithContent(node, content...)
	}
	return clean(document, shapeOf(idOf(document).Kind)), strays
}

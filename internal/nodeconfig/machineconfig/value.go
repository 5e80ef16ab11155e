package machineconfig

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/yamlfile"
)

// Step is a key of a mapping or a position in a list.
type Step struct {
	Key string
	// Index is the position, or -1 for a key.
	Index int
}

// Path leads from the root of a document to a value.
type Path []Step

func (p Path) key(key string) Path { return append(slices.Clip(p), Step{Key: key, Index: -1}) }

func (p Path) index(i int) Path { return append(slices.Clip(p), Step{Index: i}) }

func (p Path) String() string {
	var text strings.Builder
	for i, step := range p {
		switch {
		case step.Index >= 0:
			text.WriteString("[" + strconv.Itoa(step.Index) + "]")
		case i > 0:
			text.WriteString("." + step.Key)
		default:
			text.WriteString(step.Key)
		}
	}
	return text.String()
}

// Keys returns the path without its list positions.
func (p Path) Keys() []string {
	keys := make([]string, 0, len(p))
	for _, step := range p {
		if step.Index < 0 {
			keys = append(keys, step.Key)
		}
	}
	return keys
}

// Value is a place in a document. Its methods work on an absent value too.
type Value struct {
	Document *Document
	Path     Path
	Node     *yaml.Node
}

// Root returns the whole document as a value.
func (d *Document) Root() Value { return Value{Document: d, Node: d.Tree()} }

// Exists reports whether the value is there and is not null.
func (v Value) Exists() bool { return !yamlfile.IsNull(v.Node) }

// Text returns a scalar's text, or "".
func (v Value) Text() string { return yamlfile.Text(v.Node) }

// Bool reports whether the value is true.
func (v Value) Bool() bool {
	var value bool
	return v.Exists() && v.Node.Decode(&value) == nil && value
}

func (v Value) isZero() bool {
	return !v.Exists() || len(v.Node.Content) == 0 && slices.Contains([]string{"", "0", "0s", "false"}, v.Text())
}

// Get follows keys down through mappings.
func (v Value) Get(keys ...string) Value {
	for _, key := range keys {
		v = Value{v.Document, v.Path.key(key), yamlfile.Get(v.Node, key)}
	}
	return v
}

// Items returns the items of a list.
func (v Value) Items() []Value {
	var items []Value
	for i, item := range yamlfile.Items(v.Node) {
		items = append(items, Value{v.Document, v.Path.index(i), item})
	}
	return items
}

// Entries yields the keys and values of a mapping.
func (v Value) Entries() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		for key, value := range yamlfile.Entries(v.Node) {
			if !yield(key.Value, Value{v.Document, v.Path.key(key.Value), value}) {
				return
			}
		}
	}
}

// Leaves yields every scalar and empty collection at or below the value.
func (v Value) Leaves() iter.Seq[Value] {
	return func(yield func(Value) bool) { v.leaves(yield) }
}

func (v Value) leaves(yield func(Value) bool) bool {
	if v.Node == nil {
		return true
	}
	if len(v.Node.Content) == 0 {
		return yield(v)
	}
	for _, item := range v.Items() {
		if !item.leaves(yield) {
			return false
		}
	}
	for _, value := range v.Entries() {
		if !value.leaves(yield) {
			return false
		}
	}
	return true
}

// Field names the value for people: its path, after the document unless that
// is the v1alpha1 one.
func (v Value) Field() string { return fieldName(v.Document.ID, v.Path) }

func fieldName(id ID, path Path) string {
	if id == Legacy && len(path) > 0 {
		return path.String()
	}
	return strings.TrimSuffix(id.String()+"."+path.String(), ".")
}

// OfKind returns the root of every document of the given kinds.
func (c *Config) OfKind(kinds ...string) []Value {
	var roots []Value
	for _, document := range c.documents {
		if slices.Contains(kinds, document.ID.Kind) {
			roots = append(roots, document.Root())
		}
	}
	return roots
}

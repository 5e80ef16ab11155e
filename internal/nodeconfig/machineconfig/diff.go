package machineconfig

import (
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/yamlfile"
)

// Difference is one leaf that two configs do not have in common. One of Old and
// New has no Node when the leaf is added or removed. A document with nothing
// but its header is a leaf too.
type Difference struct{ Old, New Value }

// Value returns the new value, or the old one when it is removed.
func (d Difference) Value() Value {
	if d.New.Node != nil {
		return d.New
	}
	return d.Old
}

// Diff compares two configs by meaning. The order of documents and keys does
// not count, nor does a section that is empty on one side and absent on the other,
// except where that means something.
func Diff(from, to *Config) []Difference {
	var d differ
	for _, document := range to.documents {
		d.documents(from.Document(document.ID), document)
	}
	for _, document := range from.documents {
		if to.Document(document.ID) == nil {
			d.documents(document, nil)
		}
	}
	return d.found
}

type differ struct{ found []Difference }

// Inside these, and inside list items, an empty mapping is a statement: "tpm: {}"
// picks a kind of key. Inside these an empty list is one too, since it takes the place
// of a program's default. Values there also have no declared type to agree on.
var freeForm = []string{
	"extraConfig", "config", "configuration", "baseRuntimeSpecOverrides", "overrides",
	"auditPolicy", "pod", "pods", "credentialProviderConfig",
}

func isFreeForm(path Path) bool {
	return len(path) > 1 && slices.ContainsFunc(path[:len(path)-1], func(s Step) bool { return slices.Contains(freeForm, s.Key) })
}

// counts reports whether a leaf says anything.
func counts(v Value) bool {
	switch {
	case !v.Exists():
		return false
	case yamlfile.IsList(v.Node):
		return isTellingList(v)
	case yamlfile.IsMap(v.Node):
		return isFreeForm(v.Path) || slices.ContainsFunc(v.Path, func(s Step) bool { return s.Index >= 0 })
	}
	return len(v.Path) != 1 || !isHeader(v.Document.ID, v.Path[0].Key)
}

func (d *differ) documents(from, to *Document) {
	if from == to {
		return
	}
	before := len(d.found)
	d.values(from.Root(), to.Root())
	if len(d.found) == before && (from == nil || to == nil) {
		d.found = append(d.found, Difference{from.Root(), to.Root()})
	}
}

func (d *differ) values(from, to Value) {
	switch {
	case !from.Exists() || !to.Exists() || from.Node.Kind != to.Node.Kind:
		for leaf := range from.Leaves() {
			if counts(leaf) {
				d.found = append(d.found, Difference{Old: leaf})
			}
		}
		for leaf := range to.Leaves() {
			if counts(leaf) {
				d.found = append(d.found, Difference{New: leaf})
			}
		}
	case to.Node.Kind == yaml.MappingNode:
		for key, value := range to.Entries() {
			d.values(from.Get(key), value)
		}
		for key, value := range from.Entries() {
			if yamlfile.Get(to.Node, key) == nil {
				d.values(value, Value{})
			}
		}
	case to.Node.Kind == yaml.SequenceNode:
		d.lists(from.Items(), to.Items())
	case from.Text() != to.Text() || isFreeForm(to.Path) && isString(from.Node) != isString(to.Node):
		d.found = append(d.found, Difference{from, to})
	}
}

func isString(node *yaml.Node) bool { return node.ShortTag() == "!!str" }

// lists keeps unchanged items paired, so that one insertion is one difference.
func (d *differ) lists(from, to []Value) {
	holds := func(list []Value, item Value) bool {
		return slices.ContainsFunc(list, func(v Value) bool { return yamlfile.Equal(v.Node, item.Node) })
	}
	for len(from) > 0 && len(to) > 0 {
		oldStays, newWasThere := holds(to, from[0]), holds(from, to[0])
		switch {
		case yamlfile.Equal(from[0].Node, to[0].Node) || !oldStays && !newWasThere:
			d.values(from[0], to[0])
			from, to = from[1:], to[1:]
		case !newWasThere:
			d.values(Value{}, to[0])
			to = to[1:]
		default:
			d.values(from[0], Value{})
			from = from[1:]
		}
	}
	for _, item := range from {
		d.values(item, Value{})
	}
	for _, item := range to {
		d.values(Value{}, item)
	}
}

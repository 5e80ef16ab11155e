package yamlfile

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Entries yields the keys and values of a mapping, and nothing for other nodes.
func Entries(node *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		if !IsMap(node) {
			return
		}
		for i := 0; i+1 < len(node.Content); i += 2 {
			if !yield(node.Content[i], node.Content[i+1]) {
				return
			}
		}
	}
}

// Entry returns a mapping's key and value nodes for a key, or nils.
func Entry(node *yaml.Node, name string) (key, value *yaml.Node) {
	for key, value := range Entries(node) {
		if key.Value == name {
			return key, value
		}
	}
	return nil, nil
}

// Get follows keys down through mappings. It returns nil when one is absent.
func Get(node *yaml.Node, keys ...string) *yaml.Node {
	for _, key := range keys {
		_, node = Entry(node, key)
	}
	return node
}

// Items returns the items of a sequence, and nothing for other nodes.
func Items(node *yaml.Node) []*yaml.Node {
	if !IsList(node) {
		return nil
	}
	return node.Content
}

// Text returns a scalar as it was written, so that 1.10 and 007 stay whole. It
// returns "" for null and for other nodes.
func Text(node *yaml.Node) string {
	if IsNull(node) {
		return ""
	}
	return node.Value
}

// IsNull reports whether the node is absent or null.
func IsNull(node *yaml.Node) bool {
	return node == nil || node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

// IsMap reports whether the node is a mapping.
func IsMap(node *yaml.Node) bool { return node != nil && node.Kind == yaml.MappingNode }

// IsList reports whether the node is a sequence.
func IsList(node *yaml.Node) bool { return node != nil && node.Kind == yaml.SequenceNode }

// String makes a scalar that every YAML reader takes for a string.
func String(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	// The encoder quotes what YAML 1.2 would misread. These are YAML 1.1's.
	switch strings.ToLower(text) {
	case "y", "n", "yes", "no", "on", "off", "<<", "=":
		node.Style = yaml.DoubleQuotedStyle
	}
	if strings.Contains(text, ":") && strings.Trim(text, "0123456789:_") == "" {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

// Map makes a mapping from keys and values in turn.
func Map(content ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Tag: "!!map", Content: content}
}

// List makes a sequence.
func List(items ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.SequenceNode, Tag: "!!seq", Content: items}
}

// Nest wraps a value in one mapping for each key. The new nodes are on the
// value's line.
func Nest(value *yaml.Node, keys ...string) *yaml.Node {
	for _, name := range slices.Backward(keys) {
		key, line := String(name), value.Line
		value = Map(key, value)
		key.Line, value.Line = line, line
	}
	return value
}

// WithContent returns a copy of a mapping or sequence with other children.
func WithContent(node *yaml.Node, content ...*yaml.Node) *yaml.Node {
	changed := *node
	changed.Content = content
	return &changed
}

// With returns a copy of a mapping in which key has the value. A nil value
// removes the key.
func With(mapping *yaml.Node, key string, value *yaml.Node) *yaml.Node {
	if !IsMap(mapping) {
		mapping = Map()
	}
	content := slices.Clone(mapping.Content)
	for i := 0; i+1 < len(content); i += 2 {
		if content[i].Value != key {
			continue
		}
		if value == nil {
			return WithContent(mapping, slices.Delete(content, i, i+2)...)
		}
		content[i+1] = value
		return WithContent(mapping, content...)
	}
	if value != nil {
		content = append(content, Nest(value, key).Content...)
	}
	return WithContent(mapping, content...)
}

// Set is With for a value that is several keys down.
func Set(mapping, value *yaml.Node, keys ...string) *yaml.Node {
	if len(keys) == 0 {
		return value
	}
	return With(mapping, keys[0], Set(Get(mapping, keys[0]), value, keys[1:]...))
}

// Clone copies a tree, and lets visit change each copied node.
func Clone(node *yaml.Node, visit func(*yaml.Node)) *yaml.Node {
	clone := *node
	clone.Content = make([]*yaml.Node, len(node.Content))
	for i, child := range node.Content {
		clone.Content[i] = Clone(child, visit)
	}
	visit(&clone)
	return &clone
}

// Equal compares two trees by their text, whatever the order of keys.
func Equal(a, b *yaml.Node) bool {
	switch {
	case a == b:
		return true
	case IsNull(a) || IsNull(b):
		return IsNull(a) && IsNull(b)
	case a.Kind != b.Kind || a.Value != b.Value || len(a.Content) != len(b.Content):
		return false
	case a.Kind != yaml.MappingNode:
		return slices.EqualFunc(a.Content, b.Content, Equal)
	}
	for key, value := range Entries(a) {
		if other := Get(b, key.Value); other == nil || !Equal(value, other) {
			return false
		}
	}
	return true
}

// Key is equal for two trees with the same values in the same order.
func Key(node *yaml.Node) string { return string(appendKey(nil, node)) }

func appendKey(key []byte, node *yaml.Node) []byte {
	if node == nil {
		return key
	}
	key = strconv.AppendQuote(append(key, node.ShortTag()...), node.Value)
	for _, child := range node.Content {
		key = appendKey(key, child)
	}
	return append(key, ';')
}

// Marshal writes a tree in block style without comments.
func Marshal(node *yaml.Node) ([]byte, error) {
	return yaml.Marshal(Clone(node, func(n *yaml.Node) {
		n.HeadComment, n.LineComment, n.FootComment = "", "", ""
		n.Style &^= yaml.FlowStyle
		KeepText(n)
	}))
}

// KeepText sets a style in which a multi-line scalar survives the encoder,
// which folds some text differently and cannot start a block with white space.
func KeepText(n *yaml.Node) {
	if n.Kind != yaml.ScalarNode || !strings.Contains(n.Value, "\n") {
		return
	}
	n.Style = n.Style&yaml.TaggedStyle | yaml.LiteralStyle
	if strings.ContainsAny(n.Value[:1], " \t\n") {
		n.Style = n.Style&yaml.TaggedStyle | yaml.DoubleQuotedStyle
	}
}

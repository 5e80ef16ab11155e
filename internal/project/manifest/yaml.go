package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/talward/talward/internal/base/yamlfile"
)

// IsSecret reports whether an object's content must not be shown.
func IsSecret(object *unstructured.Unstructured) bool { return object.GetKind() == "Secret" }

// Streams returns objects as YAML: those that anyone may see, and the Secrets.
func Streams(objects []*unstructured.Unstructured) (public, secret []byte, err error) {
	for _, object := range objects {
		text, err := Encode(NodeOf(object.Object))
		if err != nil {
			return nil, nil, err
		}
		stream := &public
		if IsSecret(object) {
			stream = &secret
		}
		if len(*stream) > 0 {
			text = "---\n" + text
		}
		*stream = append(*stream, text...)
	}
	return public, secret, nil
}

var (
	word     = regexp.MustCompile(`^[A-Za-z$/]([A-Za-z0-9_./=,:-]*[A-Za-z0-9])?$`)
	keywords = []string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}
)

// text makes a scalar that readers of YAML 1.1 and of 1.2 both take for a string. The
// style is not left to the encoder, whose choice could change and so move a hash.
func text(value string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
	if !word.MatchString(value) || slices.Contains(keywords, strings.ToLower(value)) {
		node.Style = yaml.DoubleQuotedStyle
	}
	yamlfile.KeepText(node)
	return node
}

// NodeOf turns the maps and lists of JSON into a tree with sorted keys.
func NodeOf(value any) *yaml.Node {
	switch value := value.(type) {
	case map[string]any:
		node := yamlfile.Map()
		for _, key := range slices.Sorted(maps.Keys(value)) {
			node.Content = append(node.Content, text(key), NodeOf(value[key]))
		}
		return node
	case []any:
		node := yamlfile.List()
		for _, item := range value {
			node.Content = append(node.Content, NodeOf(item))
		}
		return node
	case string:
		return text(value)
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(value)}
}

// Canonical returns one form for all the ways to write a Talos patch: without
// comments, anchors or the user's quoting, and with sorted keys.
func Canonical(node *yaml.Node) *yaml.Node {
	switch {
	case yamlfile.IsList(node):
		list := yamlfile.List()
		for _, item := range node.Content {
			list.Content = append(list.Content, Canonical(item))
		}
		return list
	case yamlfile.IsMap(node):
		pairs := slices.Collect(slices.Chunk(node.Content, 2))
		// Talos picks the list item to delete by the first key.
		if yamlfile.Get(node, directive) == nil {
			slices.SortStableFunc(pairs, func(a, b []*yaml.Node) int { return cmp.Compare(a[0].Value, b[0].Value) })
		}
		mapping := yamlfile.Map()
		for _, pair := range pairs {
			mapping.Content = append(mapping.Content, text(pair[0].Value), Canonical(pair[1]))
		}
		return mapping
	case node.ShortTag() == "!!str":
		return text(node.Value)
	case yamlfile.IsNull(node):
		return NodeOf(nil)
	}
	// A number keeps its spelling, since Talos reads 1.10 into a string as it stands.
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: node.Tag, Style: node.Style & yaml.TaggedStyle, Value: node.Value}
}

// Encode writes a tree as YAML.
func Encode(node *yaml.Node) (string, error) {
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(node), encoder.Close())
	return out.String(), err
}

package machineconfig

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/yamlfile"
)

// Without returns the config less some of its own values: whole documents, keys
// or list items. A mapping, list or document that this empties goes too. The
// documents that it changes no longer know their sources.
func (c *Config) Without(values ...Value) (*Config, error) {
	paths := map[*Document][]Path{}
	for _, v := range values {
		if v.Node != nil {
			paths[v.Document] = append(paths[v.Document], v.Path)
		}
	}
	if len(paths) == 0 {
		return c, nil
	}
	rest := &Config{}
	for _, document := range c.documents {
		if len(paths[document]) > 0 {
			tree := pruned(document.Tree(), paths[document])
			if tree == nil || onlyHeader(document.ID, tree) {
				continue
			}
			smaller, err := newDocument(tree)
			if err != nil {
				return nil, fmt.Errorf("document %s: %w", document.ID, err)
			}
			document = smaller
		}
		rest.documents = append(rest.documents, document)
	}
	return rest, nil
}

// pruned returns a copy of a node without what the paths lead to, or nil if nothing is left.
func pruned(node *yaml.Node, paths []Path) *yaml.Node {
	if len(paths) == 0 {
		return node
	}
	if slices.ContainsFunc(paths, func(p Path) bool { return len(p) == 0 }) {
		return nil
	}
	below := func(step Step) (rest []Path) {
		for _, path := range paths {
			if path[0] == step {
				rest = append(rest, path[1:])
			}
		}
		return rest
	}
	var content []*yaml.Node
	for key, value := range yamlfile.Entries(node) {
		if left := pruned(value, below(Step{Key: key.Value, Index: -1})); left != nil {
			content = append(content, key, left)
		}
	}
	for i, item := range yamlfile.Items(node) {
		if left := pruned(item, below(Step{Index: i})); left != nil {
			content = append(content, left)
		}
	}
	if len(content) == 0 {
		return nil
	}
	return yamlfile.WithContent(node, content...)
}

func onlyHeader(id ID, tree *yaml.Node) bool {
	for key := range yamlfile.Entries(tree) {
		if !isHeader(id, key.Value) {
			return false
		}
	}
	return true
}

package machineconfig

import (
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/yamlfile"
)

// Origin is one setting of a value.
type Origin struct {
	// Source is empty for what Talos's generator wrote.
	Source finding.Source
	// Value is the value as it stood afterwards.
	Value Value
	// implied says that the patch at Source does not spell the value out.
	implied bool
}

// Origins returns everything that set the value, the one that counts first.
//
// Nothing is recorded while rendering except the chain of edits behind each
// document. This walks that chain, so only the values that someone asks about
// cost anything.
func (v Value) Origins() []Origin {
	var origins []Origin
	document, path := v.Document, v.Path
	for document != nil {
		node := follow(document.Tree(), path)
		if node == nil {
			break
		}
		value := Value{document, path, node}
		if document.edit == nil {
			return append(origins, Origin{Value: value})
		}
		writes := []*yaml.Node{document.edit.tree}
		if document.edit.operations != nil {
			writes = nil
			for _, op := range slices.Backward(document.edit.operations) {
				writes = append(writes, op.sets)
			}
		}
		var earlier Path
		existed := false
		for _, patch := range writes {
			var written *yaml.Node
			if written, earlier, existed = trace(document.parent.Tree(), document.Tree(), patch, path); written != nil {
				origins = append(origins, Origin{Source: document.edit.at(written), Value: value})
				break
			}
		}
		if !existed {
			if len(origins) == 0 {
				origins = append(origins, Origin{Source: document.edit.at(document.edit.tree), Value: value, implied: true})
			}
			break
		}
		document, path = document.parent, earlier
	}
	return origins
}

// Source returns the file and line that set the value, if any did.
func (v Value) Source() finding.Source {
	if origins := v.Origins(); len(origins) > 0 {
		return origins[0].Source
	}
	return finding.Source{}
}

// isFiller reports whether the value is a zero that nobody wrote. The library
// encodes some fields of a section as soon as a patch creates that section.
func (v Value) isFiller() bool {
	origins := v.Origins()
	return v.isZero() && len(origins) > 0 && origins[0].implied
}

func follow(node *yaml.Node, path Path) *yaml.Node {
	for _, step := range path {
		if step.Index < 0 {
			node = yamlfile.Get(node, step.Key)
		} else if items := yamlfile.Items(node); step.Index < len(items) {
			node = items[step.Index]
		} else {
			return nil
		}
	}
	return node
}

// trace follows a path of the document after an edit. It returns the node of
// the patch that wrote there, if any, and where the value was before the edit.
func trace(before, after, patch *yaml.Node, path Path) (written *yaml.Node, earlier Path, existed bool) {
	written = patch
	for _, step := range path {
		if step.Index < 0 {
			before, after = yamlfile.Get(before, step.Key), yamlfile.Get(after, step.Key)
			written, patch = yamlfile.Entry(patch, step.Key)
			earlier = earlier.key(step.Key)
			continue
		}
		old, item := yamlfile.Items(before), after.Content[step.Index]
		i := formerIndex(old, after.Content, step.Index)
		before, after, earlier = nil, item, earlier.index(max(i, 0))
		if i >= 0 {
			before = old[i]
		}
		if yamlfile.Equal(before, item) {
			patch = nil
		} else {
			patch = mostAlike(yamlfile.Items(patch), item)
		}
		written = patch
	}
	if patch == nil || !hasBody(patch) {
		written = nil
	}
	return written, earlier, before != nil
}

// formerIndex returns where an item of a list was before an edit, or -1.
func formerIndex(before, after []*yaml.Node, at int) int {
	// Lists append without de-duplication, so the second copy of a value is new.
	copies := 0
	for _, item := range after[:at] {
		if yamlfile.Equal(item, after[at]) {
			copies++
		}
	}
	for i, item := range before {
		if yamlfile.Equal(item, after[at]) {
			if copies--; copies < 0 {
				return i
			}
		}
	}
	if at < len(before) && yamlfile.IsMap(after[at]) && likeness(before[at], after[at]) > 0 {
		return at
	}
	return -1
}

func mostAlike(candidates []*yaml.Node, item *yaml.Node) (best *yaml.Node) {
	score := -1
	for _, candidate := range candidates {
		if s := likeness(candidate, item); s >= score && hasBody(candidate) {
			best, score = candidate, s
		}
	}
	return best
}

// likeness counts the scalars of a that b has in the same place.
func likeness(a, b *yaml.Node) (count int) {
	if b == nil {
		return 0
	}
	if a.Kind == yaml.ScalarNode && a.Value == b.Value {
		return 1
	}
	for key, value := range yamlfile.Entries(a) {
		count += likeness(value, yamlfile.Get(b, key.Value))
	}
	for _, item := range yamlfile.Items(a) {
		if slices.ContainsFunc(yamlfile.Items(b), func(other *yaml.Node) bool { return yamlfile.Equal(item, other) }) {
			count++
		}
	}
	return count
}

// Deleted returns where a patch deletes a whole document, if the config then lacks it.
func (c *Config) Deleted(id ID) (_ finding.Source, deleted bool) {
	for _, e := range slices.Backward(c.applied) {
		if e.id == id && isDelete(e.tree) {
			return e.at(e.tree), c.Document(id) == nil
		}
	}
	return finding.Source{}, false
}

package machineconfig

import (
	"slices"
	"strconv"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config/configpatcher"
	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/yamlfile"
)

// Talos's patcher reads and writes the whole document for each operation, and a copy can double it.
const (
	maxOperations  = 500
	maxPatchedSize = 4 << 20
)

// operation is one step of an RFC 6902 patch.
type operation struct {
	node  *yaml.Node
	patch configpatcher.Patch
	// sets is what the operation writes, in the form of a merge patch.
	sets *yaml.Node
}

func (o operation) text(key string) string { return yamlfile.Text(yamlfile.Get(o.node, key)) }

// hasCopies reports whether a patch has copied or moved values in the document. Their
// origin is then that patch, and not the file that they are from.
func (d *Document) hasCopies() bool {
	for ; d != nil && d.edit != nil; d = d.parent {
		if slices.ContainsFunc(d.edit.operations, func(op operation) bool { return op.text("op") == "copy" || op.text("op") == "move" }) {
			return true
		}
	}
	return false
}

func (e *edit) parseOperations() error {
	for _, node := range e.tree.Content {
		op := operation{node: node}
		verb, path, value := op.text("op"), op.text("path"), yamlfile.Get(node, "value")
		problem := ""
		switch {
		case !slices.Contains([]string{"add", "remove", "replace", "move", "copy", "test"}, verb):
			problem = "op must be add, remove, replace, move, copy or test"
		case !strings.HasPrefix(path, "/"):
			problem = "path must start with /"
		case value == nil && (verb == "add" || verb == "replace"):
			problem = verb + " needs a value"
		}
		if problem == "" {
			text, err := yamlfile.Marshal(yamlfile.List(yamlfile.With(node, "value", quoteStrings(path, value))))
			if err == nil {
				op.patch, err = configpatcher.LoadPatch(text)
			}
			if err != nil {
				problem = "its value has no JSON form"
			}
		}
		if problem != "" {
			return finding.PatchInvalid.Errorf("a list is read as an RFC 6902 patch, and this is not a valid operation: %s", problem).At(e.at(node))
		}
		if verb != "remove" && verb != "test" {
			op.sets = underPointer(path, value, node.Line)
		}
		e.operations = append(e.operations, op)
	}
	return nil
}

// quoteStrings returns a value with every scalar quoted that Talos reads as a
// string at the pointer. On the way through JSON a bare 0012 would become 10.
// The value is decoded as a merge patch to learn which scalars those are, so
// the two kinds of patch cannot disagree.
func quoteStrings(pointer string, value *yaml.Node) *yaml.Node {
	if value == nil {
		return nil
	}
	value = yamlfile.Clone(value, func(*yaml.Node) {})
	nested := underPointer(pointer, value, value.Line)
	if document, err := newDocument(nested); err == nil && document.typed != nil {
		quoteLike(nested, fromTyped(document.typed).Tree())
	}
	return value
}

// quoteLike quotes, in place, the keys of written and the scalars that are
// strings of the same text in decoded.
func quoteLike(written, decoded *yaml.Node) {
	quote := func(node *yaml.Node) { node.Tag, node.Style = "!!str", yaml.DoubleQuotedStyle }
	if decoded == nil || yamlfile.IsNull(written) {
		return
	}
	if written.Kind == yaml.ScalarNode && decoded.ShortTag() == "!!str" && decoded.Value == written.Value {
		quote(written)
	}
	for key, value := range yamlfile.Entries(written) {
		quote(key)
		quoteLike(value, yamlfile.Get(decoded, key.Value))
	}
	for i, item := range yamlfile.Items(written) {
		quoteLike(item, follow(decoded, Path{}.index(i)))
	}
}

// underPointer nests a value at a JSON pointer.
func underPointer(pointer string, value *yaml.Node, line int) *yaml.Node {
	if value == nil {
		value = &yaml.Node{Kind: yaml.ScalarNode, Line: line}
	}
	unescape := strings.NewReplacer("~1", "/", "~0", "~")
	for _, segment := range slices.Backward(strings.Split(pointer[1:], "/")) {
		if _, err := strconv.Atoi(segment); err == nil || segment == "-" {
			value = yamlfile.List(value)
		} else {
			value = yamlfile.Nest(value, unescape.Replace(segment))
			value.Content[0].Line = line
		}
		value.Line = line
	}
	return value
}

// applyOperations patches the v1alpha1 document alone, where Talos would refuse
// any config that has a second document.
func (e *edit) applyOperations(before *Document) (*Document, error) {
	text, err := before.Bytes()
	if err != nil {
		return nil, err
	}
	for _, op := range e.operations {
		size := len(text)
		if text, err = op.apply(text); err != nil {
			reason := "the path does not exist, or has another type"
			if op.text("op") == "test" {
				reason = "the value differs"
			}
			return nil, finding.PatchInvalid.Errorf("cannot %s %s in the v1alpha1 document: %s", op.text("op"), op.text("path"), reason).
				At(e.at(op.node)).Fixf("write it as a strategic merge patch, which creates missing parents and can reach every document")
		}
		if len(text) > max(size, maxPatchedSize) {
			return nil, finding.PatchInvalid.Errorf("this operation takes the v1alpha1 document past the limit of %d MiB", maxPatchedSize>>20).
				At(e.at(op.node)).Fixf("look for a copy of a value into itself, or write large values as a strategic merge patch")
		}
	}
	tree := treeOf(text)
	after, err := newDocument(tree)
	if err != nil {
		path, _ := narrow(tree, func(part *yaml.Node) bool { _, partErr := newDocument(part); return partErr != nil })
		source := Value{Document: &Document{ID: Legacy, raw: tree, parent: before, edit: e}, Path: path}.Source()
		if source.File != e.file {
			source = e.at(e.tree)
		}
		return nil, finding.PatchInvalid.Errorf("%s: %v", path, err).At(source)
	}
	if after.ID != Legacy {
		return nil, finding.PatchInvalid.Errorf("the v1alpha1 document cannot be given a kind").At(e.at(e.tree))
	}
	return after, nil
}

func (o operation) apply(text []byte) (patched []byte, err error) {
	defer recoverInto(&err)
	output, err := configpatcher.Apply(configpatcher.WithBytes(text), []configpatcher.Patch{o.patch})
	if err != nil {
		return nil, err
	}
	return output.Bytes()
}

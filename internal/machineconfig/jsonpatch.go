package machineconfig

import (
	"slices"
	"strconv"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config/configpatcher"
	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/yamlfile"
)

// operation is one step of an RFC 6902 patch.
type operation struct {
	node  *yaml.Node
	patch configpatcher.Patch
	// sets is what the operation writes, in the form of a merge patch.
	sets *yaml.Node
}

func (o operation) text(key string) string { return yamlfile.Text(yamlfile.Get(o.node, key)) }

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
			text, err := yamlfile.Marshal(yamlfile.List(node))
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
		if text, err = op.apply(text); err != nil {
			reason := "the path does not exist, or has another type"
			if op.text("op") == "test" {
				reason = "the value differs"
			}
			return nil, finding.PatchInvalid.Errorf("cannot %s %s in the v1alpha1 document: %s", op.text("op"), op.text("path"), reason).
				At(e.at(op.node)).Fixf("write it as a strategic merge patch, which creates missing parents and can reach every document")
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

package manifest

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/model/spec"
)

const directive = "$patch"

// Guard is a place that a patch may not change.
type Guard struct {
	instead string
	path    []string
}

// Fixed guards a path. instead says what to use in place of a patch, if anything.
func Fixed(instead string, path ...string) Guard { return Guard{instead, path} }

var identity = []Guard{
	Fixed("", "apiVersion"),
	Fixed("", "kind"),
	Fixed("", "metadata", "name"),
	Fixed("", "metadata", "namespace"),
	Fixed("", "metadata", "labels", ManagedByLabel),
	Fixed("", "metadata", "labels", ClusterLabel),
	Fixed("", "metadata", "labels", PoolLabel),
}

// Patch merges a patch from the cluster file into an object, which keeps its name and talward's labels.
func Patch(object *unstructured.Unstructured, patch spec.Raw, guards ...Guard) finding.List {
	at := func(node *yaml.Node) finding.Source { return finding.Source{File: patch.Source.File, Line: node.Line} }
	for key, value := range yamlfile.Entries(patch.Node) {
		switch {
		case !slices.Contains([]string{"apiVersion", "kind", "metadata", "spec"}, key.Value):
			return finding.List{finding.UnknownKey.Errorf("a %s has no key %q", object.GetKind(), key.Value).At(at(key)).
				Fixf("write the patch from the top of the object, starting with metadata or spec")}
		case key.Value == "spec" && (!yamlfile.IsMap(value) || isDelete(value)):
			return finding.List{finding.PatchInvalid.Errorf("the spec of a %s must be a mapping", object.GetKind()).At(at(key))}
		}
	}
	return Merge("the "+object.GetKind(), object.Object, patch, slices.Concat(guards, identity))
}

// Merge merges a patch into any fields. what names them in a finding.
func Merge(what string, fields map[string]any, patch spec.Raw, guards []Guard) finding.List {
	if patch.Node == nil {
		return nil
	}
	before := runtime.DeepCopyJSON(fields)
	m := &merger{file: patch.Source.File}
	m.mapping(fields, patch.Node, false)
	for _, g := range guards {
		if reflect.DeepEqual(Lookup(before, g.path...), Lookup(fields, g.path...)) {
			continue
		}
		fix := "take it out of the patch"
		if g.instead != "" {
			fix += ", and use " + g.instead
		}
		m.findings.Add(finding.PatchInvalid.Errorf("a patch may not change %s of %s", strings.Join(g.path, "."), what).
			At(m.at(nearest(patch.Node, g.path))).Fixf("%s", fix))
		break
	}
	return m.findings
}

// Lookup follows keys through mappings, and names through lists.
func Lookup(value any, path ...string) any {
	for _, step := range path {
		switch current := value.(type) {
		case map[string]any:
			value = current[step]
		case []any:
			i := slices.IndexFunc(current, func(item any) bool { return NameOf(item) == step })
			if i < 0 {
				return nil
			}
			value = current[i]
		default:
			return nil
		}
	}
	return value
}

// nearest follows keys as far as a patch has them.
func nearest(node *yaml.Node, path []string) *yaml.Node {
	found := node
	for _, step := range path {
		var key *yaml.Node
		if key, node = yamlfile.Entry(node, step); key == nil {
			break
		}
		found = key
	}
	return found
}

// NameOf returns the name of an item of a list, or "".
func NameOf(item any) string {
	fields, _ := item.(map[string]any)
	metadata, _ := fields["metadata"].(map[string]any)
	name, _ := fields["name"].(string)
	inner, _ := metadata["name"].(string)
	return cmp.Or(name, inner)
}

func nameIn(item *yaml.Node) string {
	return cmp.Or(yamlfile.Text(yamlfile.Get(item, "name")), yamlfile.Text(yamlfile.Get(item, "metadata", "name")))
}

func isDelete(node *yaml.Node) bool { return yamlfile.Text(yamlfile.Get(node, directive)) == "delete" }

// merger merges mappings by key and lists of named items by name, and replaces anything else.
type merger struct {
	file     string
	findings finding.List
}

func (m *merger) at(node *yaml.Node) finding.Source {
	return finding.Source{File: m.file, Line: node.Line}
}

// textMaps are the mappings whose values are all text, whatever YAML takes them for.
var textMaps = []string{"labels", "annotations", "matchLabels", "nodeSelector"}

func (m *merger) mapping(fields map[string]any, patch *yaml.Node, allText bool) {
	for key, value := range yamlfile.Entries(patch) {
		switch isArgument := key.Value == "value" && nameIn(patch) != ""; {
		case key.Value == directive:
			m.findings.Add(finding.PatchInvalid.Errorf("the only directive is $patch: delete, for a key or a named item of a list").At(m.at(key)))
		case value.Kind == yaml.ScalarNode && (allText || isArgument):
			fields[key.Value] = value.Value
		case yamlfile.IsNull(value) || isDelete(value):
			delete(fields, key.Value)
		case allText:
			m.findings.Add(finding.PatchInvalid.Errorf("%s must be a single value", key.Value).At(m.at(key)))
		default:
			fields[key.Value] = m.value(fields[key.Value], value, slices.Contains(textMaps, key.Value))
		}
	}
}

func (m *merger) value(old any, patch *yaml.Node, allText bool) any {
	switch patch.Kind {
	case yaml.MappingNode:
		fields, ok := old.(map[string]any)
		if !ok {
			fields = map[string]any{}
		}
		m.mapping(fields, patch, allText)
		return fields
	case yaml.SequenceNode:
		items, _ := old.([]any)
		return m.list(items, patch.Content)
	}
	var value any
	if patch.Decode(&value) == nil {
		switch value := value.(type) {
		case nil, bool, int64:
			return value
		case int:
			return int64(value)
		case float64:
			if !math.IsInf(value, 0) && !math.IsNaN(value) {
				return value
			}
		}
	}
	return patch.Value
}

func (m *merger) list(old []any, patch []*yaml.Node) []any {
	items := []any{}
	byName := len(patch) > 0 && !slices.ContainsFunc(patch, func(item *yaml.Node) bool { return nameIn(item) == "" })
	if byName {
		items = append(items, old...)
	}
	// Items of the patch do not merge with each other: some lists may have a name twice.
	earlier := len(items)
	for _, item := range patch {
		switch i := slices.IndexFunc(items[:earlier], func(other any) bool { return NameOf(other) == nameIn(item) }); {
		case i >= 0 && isDelete(item):
			items, earlier = slices.Delete(items, i, i+1), earlier-1
		case i >= 0:
			items[i] = m.value(items[i], item, false)
		case !byName || !isDelete(item):
			items = append(items, m.value(nil, item, false))
		}
	}
	return items
}

package machineconfig

import (
	"cmp"
	_ "embed"
	"encoding"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/base/yamlfile"
)

// shape is the keys that a value may have. A nil shape allows anything.
type shape struct {
	fields map[string]*shape
	// each is the shape of a list's items or of a free mapping's values.
	each *shape
	list bool
	// scalar is the type of a value that the library does not check.
	scalar string
	// since is the Talos release that added the value, or 0.
	since version.Minor

	controlPlaneOnly bool
}

// child returns the shape under a key, and whether the key is allowed.
func (s *shape) child(key string) (*shape, bool) {
	switch {
	case s == nil:
		return nil, true
	case s.fields == nil:
		return s.each, true
	}
	child, known := s.fields[key]
	return child, known
}

func (s *shape) item() *shape {
	if s == nil {
		return nil
	}
	return s.each
}

// has reports whether the key is that of a field at any depth.
func (s *shape) has(key string) bool {
	if s == nil {
		return false
	}
	_, here := s.fields[key]
	return here || s.each.has(key) ||
		slices.ContainsFunc(slices.Collect(maps.Values(s.fields)), func(child *shape) bool { return child.has(key) })
}

func (s *shape) keys() []string { return slices.Sorted(maps.Keys(s.fields)) }

func (s *shape) newerThanLibrary() bool { return s != nil && s.since > version.Library }

//go:embed newer.txt
var newerTable string

// Kinds that every Talos from 1.9 has.
var oldKinds = []string{
	"EventSinkConfig", "ExtensionServiceConfig", "KmsgLogConfig", "KubeSpanEndpointsConfig", "NetworkDefaultActionConfig",
	"NetworkRuleConfig", "SideroLinkConfig", "TrustedRootsConfig", "VolumeConfig", "WatchdogTimerConfig",
}

// shapes holds a function for each known kind that builds its shape on first use.
var shapes = sync.OnceValue(func() map[string]func() *shape {
	rows := map[string][][]string{Legacy.Kind: nil}
	for _, kind := range oldKinds {
		rows[kind] = nil
	}
	for line := range strings.Lines(newerTable) {
		if row := strings.Fields(line); len(row) > 0 && row[0] != "#" {
			kind := strings.TrimLeft(row[1], "+!")
			rows[kind] = append(rows[kind], row)
		}
	}
	builders := make(map[string]func() *shape, len(rows))
	for kind, additions := range rows {
		builders[kind] = sync.OnceValue(func() *shape { return buildShape(kind, additions) })
	}
	return builders
})

// shapeOf returns nil for a kind that no known Talos has.
func shapeOf(kind string) *shape {
	if build := shapes()[kind]; build != nil {
		return build()
	}
	return nil
}

func buildShape(kind string, rows [][]string) *shape {
	header := "apiVersion: v1alpha1\nkind: " + kind
	if kind == Legacy.Kind {
		header = "machine: {}"
	}
	root := &shape{fields: map[string]*shape{"apiVersion": {}, "kind": {}}}
	if empty, err := configloader.NewFromBytes([]byte(header)); err == nil {
		root = reflectShape(reflect.TypeOf(empty.Documents()[0]))
	}
	for _, row := range rows {
		minor, _ := strconv.Atoi(row[0])
		since := version.Minor(minor)
		if row[1][0] != '+' {
			root.since, root.controlPlaneOnly = since, row[1][0] == '!'
		}
		for _, field := range row[2:] {
			root.extend(field, since)
		}
	}
	return root
}

// extend adds one field of the table.
func (s *shape) extend(field string, since version.Minor) {
	path, scalar, _ := strings.Cut(field, ":")
	descend := func(child **shape) {
		if *child == nil {
			*child = &shape{since: since}
		}
		s = *child
	}
	for segment := range strings.SplitSeq(path, ".") {
		key, isList := strings.CutSuffix(segment, "[]")
		if key == "*" {
			descend(&s.each)
			continue
		}
		if s.fields == nil {
			s.fields = map[string]*shape{}
		}
		parent, child := s, s.fields[key]
		descend(&child)
		parent.fields[key] = child
		if isList {
			s.list = true
			descend(&s.each)
		}
	}
	s.since = since
	if since > version.Library && scalar != "any" {
		s.scalar = cmp.Or(scalar, "string")
	}
}

var textUnmarshaler = reflect.TypeFor[encoding.TextUnmarshaler]()

// reflectShape reads a shape from one of the library's types.
func reflectShape(t reflect.Type) *shape {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if _, custom := reflect.PointerTo(t).MethodByName("UnmarshalYAML"); custom || reflect.PointerTo(t).Implements(textUnmarshaler) {
		return &shape{}
	}
	switch t.Kind() {
	case reflect.Slice:
		return &shape{list: true, each: reflectShape(t.Elem())}
	case reflect.Map:
		return &shape{each: reflectShape(t.Elem())}
	case reflect.Struct:
		s := &shape{fields: map[string]*shape{}}
		for field := range t.Fields() {
			key, options, _ := strings.Cut(field.Tag.Get("yaml"), ",")
			switch {
			case key == "-" || !field.IsExported() && !field.Anonymous:
			case strings.Contains(options, "inline"):
				inner := reflectShape(field.Type)
				if inner.fields == nil {
					return inner
				}
				maps.Copy(s.fields, inner.fields)
			default:
				s.fields[cmp.Or(key, strings.ToLower(field.Name))] = reflectShape(field.Type)
			}
		}
		return s
	}
	return &shape{}
}

// libraryPart returns the part of a document that the library can decode, which
// is nil for a kind that it lacks, and whether that part is the whole.
func libraryPart(tree *yaml.Node) (part *yaml.Node, whole bool) {
	root := shapeOf(idOf(tree).Kind)
	if root == nil || root.newerThanLibrary() {
		return nil, false
	}
	part = prune(tree, root)
	return part, part == tree
}

// prune returns the node itself when nothing had to go.
func prune(node *yaml.Node, s *shape) *yaml.Node {
	if s == nil || s.fields == nil && s.each == nil {
		return node
	}
	content := make([]*yaml.Node, 0, len(node.Content))
	for _, item := range yamlfile.Items(node) {
		content = append(content, prune(item, s.each))
	}
	for key, value := range yamlfile.Entries(node) {
		if child, known := s.child(key.Value); key.Value == deleteKey || known && !child.newerThanLibrary() {
			content = append(content, key, prune(value, child))
		}
	}
	if slices.Equal(content, node.Content) {
		return node
	}
	return yamlfile.WithContent(node, content...)
}

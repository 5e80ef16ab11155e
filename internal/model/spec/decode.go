package spec

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/suggest"
	"github.com/talward/talward/internal/base/yamlfile"
)

// decoder fills the types of this package from a YAML tree. Unlike the YAML
// library's, it keeps lines, keeps scalars as text, and reports every mistake.
type decoder struct {
	file     string
	findings finding.List
}

// place is where in the file a value stands.
type place struct {
	path string
	// line is that of the value's key.
	line int
	enum []string
}

func (p place) child(key *yaml.Node) place {
	return place{path: strings.TrimPrefix(p.path+"."+key.Value, "."), line: key.Line}
}

func (p place) String() string {
	if p.path == "" {
		return "the cluster file"
	}
	return p.path
}

// selfDecoder is a type with a form of its own.
type selfDecoder interface {
	decode(d *decoder, node *yaml.Node, at place)
}

// field is one key of a mapping type.
type field struct {
	key      string
	index    []int
	typ      reflect.Type
	required bool
	enum     []string
	doc      string
}

var fieldCache sync.Map

func fieldsOf(t reflect.Type) []field {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.([]field)
	}
	var fields []field
	for _, f := range reflect.VisibleFields(t) {
		if key := f.Tag.Get("yaml"); key != "" {
			fields = append(fields, field{
				key: key, index: f.Index, typ: f.Type, doc: f.Tag.Get("doc"),
				required: f.Tag.Get("required") != "",
				enum:     strings.FieldsFunc(f.Tag.Get("enum"), func(r rune) bool { return r == ',' }),
			})
		}
	}
	fieldCache.Store(t, fields)
	return fields
}

func isFree(key string) bool { return strings.HasPrefix(key, "x-") }

func (d *decoder) source(node *yaml.Node) finding.Source {
	return finding.Source{File: d.file, Line: node.Line}
}

func (d *decoder) invalid(source finding.Source, format string, args ...any) {
	d.findings.Add(finding.InvalidValue.Errorf(format, args...).At(source))
}

func (d *decoder) wrongShape(node *yaml.Node, at place, want string) {
	d.invalid(d.source(node), "%s must be %s", at, want)
}

func (d *decoder) value(node *yaml.Node, target reflect.Value, at place) {
	if yamlfile.IsNull(node) {
		return
	}
	if self, ok := target.Addr().Interface().(selfDecoder); ok {
		self.decode(d, node, at)
		return
	}
	if target.Kind() == reflect.Slice {
		d.list(node, target, at)
		return
	}

	source := finding.Source{File: d.file, Line: at.line}
	target.Addr().Interface().(interface{ place(finding.Source) }).place(source)
	short, hasShortForm := target.Addr().Interface().(shorthand)
	switch {
	case yamlfile.IsMap(node):
		d.mapping(node, target, at)
	case hasShortForm && node.Kind == yaml.ScalarNode:
		short.expand(d, Text{Block{d.source(node)}, node.Value})
	default:
		d.wrongShape(node, at, "a mapping")
	}
}

func (d *decoder) list(node *yaml.Node, target reflect.Value, at place) {
	if !yamlfile.IsList(node) {
		d.wrongShape(node, at, "a list")
		return
	}
	target.Set(reflect.MakeSlice(target.Type(), len(node.Content), len(node.Content)))
	for i, item := range node.Content {
		if yamlfile.IsNull(item) {
			d.invalid(d.source(item), "%s has an empty item", at)
		}
		at.line = item.Line
		d.value(item, target.Index(i), at)
	}
}

func (d *decoder) mapping(node *yaml.Node, target reflect.Value, at place) {
	fields := fieldsOf(target.Type())
	var misspelt []string
	for key, value := range yamlfile.Entries(node) {
		i := slices.IndexFunc(fields, func(f field) bool { return f.key == key.Value })
		switch {
		case i >= 0:
			inner := at.child(key)
			inner.enum = fields[i].enum
			d.value(value, target.FieldByIndex(fields[i].index), inner)
		case !isFree(key.Value):
			misspelt = append(misspelt, d.unknownKey(key, fields, at))
		}
	}
	for _, f := range fields {
		if f.required && yamlfile.IsNull(yamlfile.Get(node, f.key)) && !slices.Contains(misspelt, f.key) {
			d.findings.Add(finding.MissingValue.Errorf("%s needs %s", at, f.key).
				At(finding.Source{File: d.file, Line: at.line}).Fixf("add %s: %s", f.key, f.doc))
		}
	}
}

// unknownKey reports the key, and returns the one that was likely meant.
func (d *decoder) unknownKey(key *yaml.Node, fields []field, at place) string {
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.key
	}
	problem := finding.UnknownKey.Errorf("%s has no key %q%s", at, key.Value, suggest.Hint(key.Value, keys)).At(d.source(key))
	nearest := suggest.Nearest(key.Value, keys)
	if nearest != "" {
		d.findings.Add(problem.Fixf("rename it to %s", nearest))
	} else {
		d.findings.Add(problem.Fixf("use one of %s; keys that start with x- are free", strings.Join(keys, ", ")))
	}
	return nearest
}

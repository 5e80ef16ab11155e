package spec

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
)

// JSONSchema returns a JSON Schema of the cluster file, for editors. It describes
// the shapes that the decoder takes; what validate checks is beyond it.
//
// It is draft-07, which editors support best.
func JSONSchema() ([]byte, error) {
	defined := definitions{}
	root := defined.mapping(reflect.TypeFor[File]())
	root.Dialect, root.Title, root.Definitions = "http://json-schema.org/draft-07/schema#", "talward cluster file", defined

	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(root)
	return text.Bytes(), err
}

// schema has the keywords that the cluster file needs.
type schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Ref         string             `json:"$ref,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	AllOf       []*schema          `json:"allOf,omitempty"`
	Type        types              `json:"type,omitempty"`
	Enum        []any              `json:"enum,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	MinLength   int                `json:"minLength,omitempty"`
	Minimum     *int               `json:"minimum,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Patterns    map[string]bool    `json:"patternProperties,omitempty"`
	// Additional is false or a schema.
	Additional  any         `json:"additionalProperties,omitempty"`
	Definitions definitions `json:"definitions,omitempty"`
}

type types []string

func (t types) MarshalJSON() ([]byte, error) {
	if len(t) == 1 {
		return json.Marshal(t[0])
	}
	return json.Marshal([]string(t))
}

var (
	// A Text keeps a scalar as it was written, whatever YAML takes it for.
	scalars  = types{"string", "number", "boolean"}
	freeKeys = map[string]bool{"^x-": true}
)

// orNull lets a key stand with nothing after it, which the decoder takes as unset.
func (s *schema) orNull() *schema {
	s.Type = append(slices.Clip(s.Type), "null")
	if s.Enum != nil {
		s.Enum = append(s.Enum, nil)
	}
	return s
}

// definitions holds the keys of each mapping type once, by the type's name.
type definitions map[string]*schema

// of returns the schema of a value that is not null. It has a case for each selfDecoder.
func (defined definitions) of(t reflect.Type, enum []string) *schema {
	switch value := reflect.New(t).Interface().(type) {
	case *Text:
		if len(enum) == 0 {
			return &schema{Type: scalars}
		}
		s := &schema{Type: types{"string"}}
		for _, choice := range enum {
			s.Enum = append(s.Enum, choice)
		}
		return s
	case *Bool:
		// Patterns have no flag for ignoring case.
		const anyCase = `^([Tt][Rr][Uu][Ee]|[Ff][Aa][Ll][Ss][Ee]|[Yy][Ee][Ss]|[Nn][Oo]|[Oo][Nn]|[Oo][Ff][Ff])$`
		return &schema{Type: types{"boolean", "string"}, Pattern: anyCase}
	case *Int:
		return &schema{Type: types{"integer", "string"}, Minimum: new(0), Pattern: `^([0-9]+|0x[0-9A-Fa-f]+)$`}
	case *Raw:
		return &schema{Type: types{"object"}}
	case *Patch:
		return &schema{Type: slices.Concat(scalars, types{"object", "array"}), MinLength: 1}
	case *Data:
		source := slices.Concat(scalars, types{"object"})
		return &schema{Type: slices.Concat(source, types{"array"}), MinLength: 1, Items: &schema{Type: source, MinLength: 1}}
	case interface{ element() reflect.Type }:
		return defined.entries(value.element())
	case selfDecoder:
		panic("spec: " + t.Name() + " decodes itself and has no schema")
	}
	if t.Kind() == reflect.Slice {
		return &schema{Type: types{"array"}, Items: defined.of(t.Elem(), enum)}
	}
	return defined.reference(t)
}

// entries returns the schema of a Map.
func (defined definitions) entries(element reflect.Type) *schema {
	value := defined.of(element, nil)
	// An entry with nothing after it is the empty text or the empty mapping.
	if !slices.ContainsFunc(fieldsOf(element), func(f field) bool { return f.required }) {
		value.orNull()
	}
	s := &schema{Type: types{"object"}, Additional: value}
	if element == reflect.TypeFor[Pool]() {
		s.Patterns = freeKeys
	}
	return s
}

// reference points at a mapping type's definition. That has no type of its own,
// so each use can allow null or the short form.
func (defined definitions) reference(t reflect.Type) *schema {
	if defined[t.Name()] == nil {
		defined[t.Name()] = defined.mapping(t)
		defined[t.Name()].Type = nil
	}
	// Draft-07 ignores what stands beside a $ref.
	s := &schema{AllOf: []*schema{{Ref: "#/definitions/" + t.Name()}}, Type: types{"object"}}
	switch reflect.New(t).Interface().(type) {
	case *Taint:
		s.Type, s.Pattern = types{"object", "string"}, `:(NoSchedule|PreferNoSchedule|NoExecute)$`
	case shorthand:
		s.Type = slices.Concat(s.Type, scalars)
	}
	return s
}

func (defined definitions) mapping(t reflect.Type) *schema {
	s := &schema{Type: types{"object"}, Properties: map[string]*schema{}, Patterns: freeKeys, Additional: false}
	for _, f := range fieldsOf(t) {
		property := defined.of(f.typ, f.enum)
		property.Description = f.doc
		if f.required {
			s.Required = append(s.Required, f.key)
		} else {
			property.orNull()
		}
		s.Properties[f.key] = property
	}
	return s
}

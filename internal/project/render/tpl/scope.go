package tpl

import (
	"fmt"
	"iter"
	"reflect"
	"strconv"
)

// Scope is what templates see. Those that share one run in turn, since they can change it.
type Scope struct {
	value    any
	isSecret func(string) bool
	// root is nil when nothing in value is secret.
	root *holder
	// public has the keys, and the values that are no secret.
	public map[string]bool
	// spilled says that a template has put a secret into a mapping, so that the holders no
	// longer tell where they are.
	spilled bool

	// Files reads for readFile, and is nil where there is no project.
	Files func(path string) (text string, secret bool, err error)
	// secretFiles has the paths that it has called secret.
	secretFiles map[string]bool
}

// NewScope makes a scope. isSecret picks out its secret values, and is nil if there are none.
func NewScope(value any, isSecret func(string) bool) *Scope {
	s := &Scope{value: value, isSecret: isSecret, secretFiles: map[string]bool{}}
	if isSecret != nil {
		s.public = map[string]bool{}
		s.root = s.find(reflect.ValueOf(value))
	}
	return s
}

// holder is a part of the scope that is a secret or has one inside.
type holder struct {
	value reflect.Value
	// inside has the parts that are holders too, by key, field or position. A secret itself has none.
	inside map[string]*holder
	// results has what each method that was asked for gives.
	results map[string]*holder
}

func (h *holder) isSecret() bool { return h.inside == nil }

// find returns nil for a value that holds no secret.
func (s *Scope) find(value reflect.Value) *holder {
	h := &holder{value: value}
	for value.Kind() == reflect.Interface || value.Kind() == reflect.Pointer {
		value = value.Elem()
	}
	if !value.IsValid() {
		return nil
	}
	scalar := true
	for key, part := range parts(value) {
		name := key.String()
		if scalar = false; key.CanInt() {
			name = strconv.FormatInt(key.Int(), 10)
		} else if value.Kind() == reflect.Map {
			// SOPS encrypts no keys.
			s.public[name] = true
		}
		if inner := s.find(part); inner != nil {
			if h.inside == nil {
				h.inside = map[string]*holder{}
			}
			h.inside[name] = inner
		}
	}
	if scalar {
		text := fmt.Sprint(value.Interface())
		if isBytes(value) {
			text = string(value.Bytes())
		}
		if s.isSecret(text) {
			return h
		}
		s.public[text] = true
	}
	if h.inside == nil {
		return nil
	}
	return h
}

// member returns the holder under a key, a field or a method, or nil.
func (s *Scope) member(h *holder, name string) *holder {
	if h.isSecret() {
		return h
	}
	value := h.value
	if value.Kind() == reflect.Interface {
		value = value.Elem()
	}
	if value.Kind() == reflect.Struct && value.CanAddr() {
		value = value.Addr()
	}
	method := value.MethodByName(name)
	if !method.IsValid() {
		return h.inside[name]
	}
	if _, called := h.results[name]; !called {
		if h.results == nil {
			h.results = map[string]*holder{}
		}
		h.results[name] = s.resultOf(method)
	}
	return h.results[name]
}

// resultOf calls a getter. What cannot be called so counts as secret.
func (s *Scope) resultOf(method reflect.Value) (result *holder) {
	defer func() {
		if recover() != nil {
			result = &holder{}
		}
	}()
	return s.find(method.Call(nil)[0])
}

func isBytes(value reflect.Value) bool {
	return value.Kind() == reflect.Slice && value.Type().Elem().Kind() == reflect.Uint8
}

// parts yields the entries of a mapping, the items of a list and the exported fields of a struct.
func parts(value reflect.Value) iter.Seq2[reflect.Value, reflect.Value] {
	return func(yield func(key, part reflect.Value) bool) {
		switch kind := value.Kind(); {
		case kind == reflect.Map, kind == reflect.Slice && !isBytes(value):
			value.Seq2()(yield)
		case kind == reflect.Struct:
			for i := range value.NumField() {
				if field := value.Type().Field(i); field.IsExported() && !yield(reflect.ValueOf(field.Name), value.Field(i)) {
					return
				}
			}
		}
	}
}

package tpl

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/talward/talward/internal/base/yamlfile"
)

// The limits on one run.
const (
	maxActions = 100_000
	// maxBytes and maxItems are for the output, and for each value on the way to it.
	maxBytes = yamlfile.MaxSize
	maxItems = 250_000
	maxSteps = 20_000_000
	maxTime  = 20 * time.Second
	// A condition counts 1 toward maxDepth, since each else-if nests in the one before.
	maxDepth  = 1000 * loopDepth
	loopDepth = 10
)

// What things cost in steps. A step is some 50 ns, or 16 bytes of memory.
const (
	actionSteps  = 10
	callSteps    = 20
	bytesPerStep = 16
)

func pastLimit(format string, args ...any) *Error {
	return &Error{Message: fmt.Sprintf(format, args...), Limit: true}
}

func tooDeep() *Error {
	return pastLimit("its loops and templates are nested deeper than %d levels", maxDepth/loopDepth)
}

// size is that of a value as it would be printed, so a part that is shared counts each time.
// Estimates multiply numbers from the template, which would overflow an integer.
type size struct{ items, bytes float64 }

func (s size) check() error {
	switch {
	case s.bytes > maxBytes:
		return pastLimit("it makes a value that is larger than %d MiB", maxBytes>>20)
	case s.items > maxItems:
		return pastLimit("it makes a value that has more than %d items", maxItems)
	}
	return nil
}

func (s size) steps() float64 { return s.items + s.bytes/bytesPerStep }

// add stops as soon as the size is past a limit.
func (s *size) add(value reflect.Value, depth int) error {
	for value.Kind() == reflect.Interface || value.Kind() == reflect.Pointer {
		value = value.Elem()
	}
	if depth > yamlfile.MaxDepth {
		return pastLimit("it makes a value that contains itself, or is nested deeper than %d levels", yamlfile.MaxDepth)
	}
	// JSON and YAML indent each line by its depth.
	indent := float64(2 * depth)
	s.bytes += indent
	if value.Kind() == reflect.String {
		if s.bytes += float64(value.Len()); depth > 0 {
			s.bytes += indent * float64(strings.Count(value.String(), "\n"))
		}
	}
	for key, item := range parts(value) {
		if s.items++; key.Kind() == reflect.String {
			s.bytes += float64(key.Len())
		}
		if err := s.add(item, depth+1); err != nil {
			return err
		}
	}
	return s.check()
}

// meter counts the work of a run.
type meter struct {
	ctx   context.Context
	steps float64
}

func (m *meter) charge(steps float64) error {
	if m.steps += steps; m.steps > maxSteps {
		return pastLimit("it takes more than %d steps", maxSteps)
	}
	return m.ctx.Err()
}

// measure checks values, and charges for reading or writing them once.
func (m *meter) measure(values ...reflect.Value) (total size, err error) {
	for _, value := range values {
		if err := total.add(value, 0); err != nil {
			return total, err
		}
	}
	return total, m.charge(total.steps())
}

// printed checks a value before fmt builds its text, which it does whole.
func (m *meter) printed(value reflect.Value) (reflect.Value, error) {
	_, err := m.measure(value)
	return value, err
}

// kept checks text on its way into a variable. It may come from a method, which is not wrapped.
func (m *meter) kept(value reflect.Value) (reflect.Value, error) {
	if value.Kind() == reflect.String {
		return value, size{bytes: float64(value.Len())}.check()
	}
	return value, nil
}

// wrap returns a function of the same type that stays within the limits. text/template
// turns its panic into the run's error.
func (m *meter) wrap(name string, function any) any {
	inner := reflect.ValueOf(function)
	call := inner.Call
	if inner.Type().IsVariadic() {
		call = inner.CallSlice
	}
	name = baseName(name)
	must := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	return reflect.MakeFunc(inner.Type(), func(args []reflect.Value) []reflect.Value {
		must(m.charge(callSteps))
		if onlySelects[name] {
			return call(args)
		}
		if name == "set" {
			// Only the new entry can make the mapping contain itself.
			results := call(args)
			_, err := m.measure(args[1:]...)
			must(err)
			return results
		}
		given, err := m.measure(args...)
		must(err)
		result, steps := estimate(name, args, given)
		must(result.check())
		must(m.charge(steps))
		results := call(args)
		_, err = m.measure(results[0])
		must(err)
		return results
	}).Interface()
}

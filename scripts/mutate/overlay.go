package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// switchVariable names the gate that is out.
	switchVariable = "TALWARD_WITHOUT"
	// reachedMark starts the line that a gate prints when it first makes a difference.
	reachedMark = "mutate: reached "
)

// switchFile joins each package that has a gate.
const switchFile = `package %s

import (
	"fmt"
	"os"
	"reflect"
	"sync"
)

var reachedGates sync.Map

func isTakenOut(gate string) bool {
	if _, again := reachedGates.LoadOrStore(gate, true); !again {
		fmt.Fprintln(os.Stderr, %q+gate)
	}
	return os.Getenv(%q) == gate
}

func withhold[T any](gate string, findings *T) {
	if value := reflect.ValueOf(*findings); (value.Kind() != reflect.Slice || value.Len() > 0) && isTakenOut(gate) {
		*findings = *new(T)
	}
}
`

// insertion adds text to a line, so that the lines keep their numbers.
type insertion struct {
	offset int
	text   string
}

// insertions give a gate its switch. One that returns findings still returns its other results.
func (g *gate) insertions() []insertion {
	body := g.file.offset(g.decl.Body.Lbrace) + 1
	if instead := guards[g.name]; instead != "" {
		return []insertion{{body, fmt.Sprintf(" if isTakenOut(%q) { %s };", g.name, instead)}}
	}
	var all []insertion
	results, at, name := g.decl.Type.Results, findingsResult(g.decl), "gateFindings"
	switch field := results.List[at]; {
	case len(field.Names) > 0:
		name = field.Names[0].Name
	case !results.Opening.IsValid():
		all = []insertion{{g.file.offset(field.Pos()), "(" + name + " "}, {g.file.offset(field.End()), ")"}}
	default:
		for _, other := range results.List {
			prefix := "_ "
			if types.ExprString(other.Type) == types.ExprString(field.Type) {
				prefix = name + " "
			}
			all = append(all, insertion{g.file.offset(other.Pos()), prefix})
		}
	}
	return append(all, insertion{body, fmt.Sprintf(" defer withhold(%q, &%s);", g.name, name)})
}

// writeOverlay saves the copies in a folder, and returns the file for go build's -overlay.
func writeOverlay(dir string, gates []*gate) (string, error) {
	edits, copies := map[*source][]insertion{}, map[string][]byte{}
	for _, g := range gates {
		edits[g.file] = append(edits[g.file], g.insertions()...)
		copies[filepath.Join(g.dir, "mutate_switch.go")] = fmt.Appendf(nil, switchFile, g.file.tree.Name.Name, reachedMark, switchVariable)
	}
	for file, insertions := range edits {
		slices.SortFunc(insertions, func(a, b insertion) int { return cmp.Compare(b.offset, a.offset) })
		text := slices.Clone(file.text)
		for _, i := range insertions {
			text = slices.Insert(text, i.offset, []byte(i.text)...)
		}
		copies[file.path] = text
	}

	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for path, text := range copies {
		overlay.Replace[path] = filepath.Join(dir, strings.ReplaceAll(filepath.ToSlash(path), "/", "_"))
		if err := os.WriteFile(overlay.Replace[path], text, 0o600); err != nil {
			return "", err
		}
	}
	text, err := json.Marshal(overlay)
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "overlay.json")
	return path, os.WriteFile(path, text, 0o600)
}

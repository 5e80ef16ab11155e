package component

import (
	"embed"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A table has sections, each under its name in brackets. A line is a name, the
// minor releases FIRST..LAST that have it, and for a flag the type of its value.
// An open end is the end of the table.
//
//go:embed tables/*.txt
var tableFiles embed.FS

// The sections of a table.
const (
	flagSection       = "flags"
	pluginSection     = "admission-plugins"
	controllerSection = "controllers"
	apiSection        = "apis"
	etcdGateSection   = "gates"
)

type entry struct {
	// first and last are 0 at an open end.
	first, last int
	valueType   string
}

func (e entry) in(release int) bool { return release >= e.first && (e.last == 0 || release <= e.last) }

type section map[string]entry

func (s section) names(release int) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s)), func(name string) bool { return !s[name].in(release) })
}

var tables = sync.OnceValue(func() map[Program]map[string]section {
	all := map[Program]map[string]section{}
	for _, program := range Programs {
		text, _ := tableFiles.ReadFile("tables/" + string(program) + ".txt")
		all[program] = parseTable(string(text))
	}
	return all
})

func parseTable(text string) map[string]section {
	sections := map[string]section{}
	var current section
	for line := range strings.Lines(text) {
		switch words := strings.Fields(line); {
		case len(words) == 0 || words[0] == "#":
		case len(words) == 1:
			current = section{}
			sections[strings.Trim(words[0], "[]")] = current
		default:
			e := entry{valueType: strings.Join(words[2:], "")}
			first, last, _ := strings.Cut(words[1], "..")
			e.first, _ = strconv.Atoi(first)
			e.last, _ = strconv.Atoi(last)
			current[words[0]] = e
		}
	}
	return sections
}

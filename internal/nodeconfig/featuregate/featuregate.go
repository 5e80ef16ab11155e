// Package featuregate knows which feature gates each release of Kubernetes has.
// A Kubernetes program exits on any other.
package featuregate

import (
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/talward/talward/internal/base/suggest"
	"github.com/talward/talward/internal/base/version"
)

//go:embed gates.txt
var table string

// The releases of Kubernetes that talward's tables of gates and flags cover.
const (
	Oldest version.Minor = 30
	Newest version.Minor = 37
)

type state string

const (
	on     state = "on"
	off    state = "off"
	always state = "always"
	never  state = "never"
	gone   state = "gone"
)

type change struct {
	since version.Minor
	state state
}

var history = sync.OnceValue(func() map[string][]change {
	changes := map[string][]change{"AllAlpha": {{state: off}}, "AllBeta": {{state: off}}}
	for line := range strings.Lines(table) {
		if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
			for _, word := range words[1:] {
				minor, to, _ := strings.Cut(word, ":")
				since, _ := strconv.Atoi(minor)
				changes[words[0]] = append(changes[words[0]], change{version.Minor(since), state(to)})
			}
		}
	}
	return changes
})

func stateOf(gate string, kubernetes version.Minor) change {
	current := change{state: gone}
	for _, c := range history()[gate] {
		if c.since <= max(kubernetes, Oldest) {
			current = c
		}
	}
	return current
}

// Names returns the gates of a release, sorted.
func Names(kubernetes version.Minor) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(history())), func(gate string) bool { return stateOf(gate, kubernetes).state == gone })
}

// OffByDefault reports whether a release has the gate, and leaves it off.
func OffByDefault(gate string, kubernetes version.Minor) bool {
	now := stateOf(gate, kubernetes).state
	return now == off || now == never
}

// Refusal says why a release does not take a value for a gate, and what to do. The
// reason is empty if it does. A release outside the table is judged as the nearest in it.
func Refusal(gate string, value bool, kubernetes version.Minor) (reason, fix string) {
	switch now, changes := stateOf(gate, kubernetes), history()[gate]; {
	case now.state == gone && now.since > 0:
		return fmt.Sprintf("the feature gate %s was removed in Kubernetes %s", gate, now.since), "take it out"
	case now.state == gone && len(changes) > 0:
		return fmt.Sprintf("the feature gate %s came with Kubernetes %s", gate, changes[0].since), "take it out until that upgrade is done"
	case now.state == gone:
		return fmt.Sprintf("Kubernetes %s has no feature gate %s", kubernetes, gate), suggest.Respell(gate, Names(kubernetes))
	case now.state == always && !value, now.state == never && value:
		return fmt.Sprintf("in Kubernetes %s the feature gate %s can no longer be %t", kubernetes, gate, value), "take it out"
	}
	return "", ""
}

package featuregate

import (
	_ "embed"
	"fmt"
	"strings"
	"sync"

	"github.com/talward/talward/internal/base/version"
)

//go:embed needs.txt
var needTable string

// need is a line of needs.txt.
type need struct {
	gate, needed string
	first, last  version.Minor
}

var needs = sync.OnceValue(func() (all []need) {
	for line := range strings.Lines(needTable) {
		var n need
		if _, err := fmt.Sscan(line, &n.gate, &n.needed, &n.first, &n.last); err == nil {
			all = append(all, n)
		}
	}
	return all
})

// Unmet is a pair of gates on which a program exits.
type Unmet struct {
	// Gate is the one of them that the user set.
	Gate        string
	Reason, Fix string
}

// UnmetNeeds returns each gate that would be on while one that it needs is off. It cannot
// tell what AllAlpha and AllBeta turn on or off, and returns none beside them.
func UnmetNeeds(set map[string]bool, kubernetes version.Minor) (unmet []Unmet) {
	given := func(gate string) bool { _, is := set[gate]; return is }
	if given("AllAlpha") || given("AllBeta") {
		return nil
	}
	enabled := func(gate string) bool { return set[gate] || !given(gate) && !OffByDefault(gate, kubernetes) }
	for _, n := range needs() {
		if release := min(kubernetes, Newest); release < n.first || release > n.last || !enabled(n.gate) || enabled(n.needed) {
			continue
		}
		u := Unmet{n.gate, fmt.Sprintf("the feature gate %s needs %s, which is off", n.gate, n.needed), "set " + n.needed + " to true as well"}
		if !given(n.gate) {
			u = Unmet{
				n.needed, fmt.Sprintf("the feature gate %s is on by default, and needs %s", n.gate, n.needed),
				"set " + n.gate + " to false as well",
			}
		}
		if stateOf(n.gate, kubernetes).state == always {
			u.Fix = "take " + n.needed + " out"
		}
		unmet = append(unmet, u)
	}
	return unmet
}

package stories

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// results is the table of a run. It is saved after each story, so an interrupted run has one too.
type results struct {
	path string
	mu   sync.Mutex
	rows []result
}

type result struct{ story, outcome, took string }

func newResults(path string, chosen []chain) *results {
	r := &results{path: path}
	for _, c := range chosen {
		for _, s := range c.stories {
			r.rows = append(r.rows, result{story: s.name, outcome: "not run"})
		}
	}
	return r
}

func (r *results) add(t *testing.T, story string, took time.Duration) {
	row := result{story, "passed", took.Round(time.Second).String()}
	if t.Failed() {
		row.outcome = "FAILED"
	} else if t.Skipped() {
		row.outcome, row.took = "skipped", ""
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rows[slices.IndexFunc(r.rows, func(r result) bool { return r.story == story })] = row
	if err := os.WriteFile(r.path, []byte(r.String()), 0o644); err != nil {
		t.Error(err)
	}
}

func (r *results) String() string {
	var text strings.Builder
	head := []result{{"Story", "Result", "Time"}, {"---", "---", "---"}}
	for _, row := range append(head, r.rows...) {
		fmt.Fprintf(&text, "| %-20s | %-7s | %6s |\n", row.story, row.outcome, row.took)
	}
	return text.String()
}

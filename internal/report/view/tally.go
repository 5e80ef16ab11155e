package view

import (
	"fmt"
	"slices"

	"github.com/talward/talward/internal/plan"
)

// tally counts the nodes of a plan as they finish. The zero value counts nothing.
type tally struct {
	nodes map[string]*plan.Node
	// A node whose stage 2 has a batch of its own finishes twice, so there are two rounds.
	total, done [2]int
	finished    map[string]int
}

func tallyOf(p *plan.Plan) tally {
	t := tally{nodes: map[string]*plan.Node{}, finished: map[string]int{}}
	for _, n := range p.Nodes {
		if len(n.Steps) > 0 {
			t.nodes[n.Name] = n
		}
	}
	t.total[0] = len(t.nodes)
	for _, batch := range p.Batches {
		if batch.Stage == 2 {
			t.total[1] += len(batch.Nodes)
		}
	}
	return t
}

// finish counts a node, and returns what to add to its last line.
func (t *tally) finish(node string) string {
	round := t.finished[node]
	if t.nodes[node] == nil || round >= len(t.total) {
		return ""
	}
	t.finished[node]++
	if t.done[round]++; t.total[round] < 2 {
		return ""
	}
	return fmt.Sprintf(" (%d of %d)", t.done[round], t.total[round])
}

// String says how far the round under way is, if it has several nodes.
func (t *tally) String() string {
	switch {
	case t.done[0] < t.total[0] && t.total[0] > 1:
		return fmt.Sprintf("%d of %d nodes done", t.done[0], t.total[0])
	case t.total[1] > 1:
		return fmt.Sprintf("%d of %d nodes done with stage 2", t.done[1], t.total[1])
	}
	return ""
}

// passesOver reports whether a step is one that the plan did not show, since it has nothing to do.
func (t *tally) passesOver(node string, step plan.Step) bool {
	n := t.nodes[node]
	return n != nil && slices.Contains(n.Steps, step) && !slices.Contains(n.ExpectedSteps(), step)
}

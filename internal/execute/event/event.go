// Package event is how the executor tells a view what is going on. The executor
// prints nothing itself.
package event

import "github.com/talward/talward/internal/base/finding"

// Kind is what happened.
type Kind string

// The kinds.
const (
	// Started is a step that begins; Text says what it does, if that is worth saying.
	Started Kind = "started"
	// Waiting is a step that waits; Text says for what.
	Waiting Kind = "waiting"
	// Found carries a finding that does not stop the work.
	Found Kind = "found"
	// Done and Stopped end a node's operation.
	Done    Kind = "done"
	Stopped Kind = "stopped"
)

// Event is one piece of progress on one node.
type Event struct {
	Node string
	Kind Kind
	Text string
	// Step is set when a step of the plan begins, and Phase if that plan is part of an upgrade.
	Step, Phase string
	Finding     finding.Finding
}

// Sink receives events, from several goroutines at once.
type Sink func(Event)

package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// history is what happens to a cluster, and follows from its seed alone.
type history struct {
	seed  uint64
	moves []move
}

// move is one thing that happens. Exactly one of edit, incident and command is set.
type move struct {
	edit     string
	incident incident
	// nodes are those of an edit or an incident.
	nodes []string

	command []string
	station int
	mishap  mishap
	// rival is a command that the other workstation starts at the same moment.
	rival []string
}

// incident is something that befalls a machine or Kubernetes.
type incident string

const (
	// powerCut lasts until powerBack or the end of the history, and powerBlip two seconds.
	powerCut   incident = "power cut"
	powerBlip  incident = "power blip"
	powerBack  incident = "power back"
	fullDisk   incident = "full disk"
	handReset  incident = "hand reset"
	slowNode   incident = "slow node"
	apiRestart incident = "API server restart"
	// intruder is a second talward, which comes while the first is at work.
	intruder incident = "second talward"
	// A colleague lifts a cordon by hand, or applies the file as it was before an edit.
	uncordon    incident = "uncordon"
	oldCheckout incident = "old checkout"
	// cutOff takes the run's network for longer than its Lease, in which the colleague applies.
	cutOff incident = "lost network"
)

// mishap is what goes wrong during a command: an incident or a crash at a boundary, or a fate at a write.
type mishap struct {
	// at counts the run's boundaries or writes. With 0 nothing goes wrong.
	at       int
	atWrite  bool
	fate     fate
	incident incident
	// node is the incident's. Empty means the one that talward is working on.
	node string
}

func (m mishap) kind() string {
	if m.incident != "" {
		return string(m.incident) + " during a run"
	} else if m.atWrite {
		return string(m.fate) + " at a write"
	}
	return "crash at a boundary"
}

func (m move) String() string {
	switch {
	case m.edit != "":
		return strings.TrimSpace(fmt.Sprintf("edit %s %s", m.edit, strings.Join(m.nodes, " ")))
	case m.incident != "":
		return fmt.Sprintf("%s on %s", m.incident, m.nodes[0])
	}
	text := fmt.Sprintf("workstation %d: talward %s", m.station+1, strings.Join(m.command, " "))
	if m.rival != nil {
		text += ", and at once from the other: talward " + strings.Join(m.rival, " ")
	} else if m.mishap.at > 0 {
		text += strings.TrimSuffix(fmt.Sprintf(", with %s no. %d on %s", m.mishap.kind(), m.mishap.at, m.mishap.node), " on ")
	}
	return text
}

func (h history) String() string {
	text := fmt.Sprintf("seed %d:", h.seed)
	for _, m := range h.moves {
		text += "\n  " + m.String()
	}
	return text
}

var soakNodes = []string{"cp1", "cp2", "cp3", "w1", "w2"}

// edits are the changes to the cluster file, by name.
var edits = map[string]func(*settings){
	"env":     func(s *settings) { s.env++ },
	"sysctl":  func(s *settings) { s.sysctl++ },
	"kubelet": func(s *settings) { s.maxPods++ },
	"network": func(s *settings) { s.metric++ },
	"taint":   func(s *settings) { s.tainted = !s.tainted },
	"talos":   func(s *settings) { s.talos.Patch++ },
}

// editKubernetes raises the version of the whole cluster.
const editKubernetes = "kubernetes"

type dice struct {
	*rand.Rand
	// focus is a node that gets more than its share, since faults that meet are the ones that hurt.
	focus string
}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) node() string {
	if d.oneIn(2) {
		return d.focus
	}
	return pick(d, soakNodes...)
}

func (d dice) nodes() []string {
	nodes := []string{d.node()}
	if other := d.node(); d.oneIn(2) && other != nodes[0] {
		nodes = append(nodes, other)
	}
	return nodes
}

// newHistory has a few rounds, each of them a command and what leads up to it.
func newHistory(seed uint64) history {
	d := dice{Rand: rand.New(rand.NewPCG(seed, 0))}
	d.focus = pick(d, soakNodes...)
	colleague := dice{Rand: rand.New(rand.NewPCG(seed, 1))}
	h := history{seed: seed}
	var last []string
	for range 3 + d.IntN(3) {
		if d.oneIn(3) {
			what := pick(d, powerCut, powerCut, powerBack, fullDisk, fullDisk, handReset, handReset, slowNode)
			h.moves = append(h.moves, move{incident: what, nodes: []string{d.node()}})
		}
		m := move{station: pick(d, 0, 0, 0, 0, 1), mishap: d.mishap()}
		if colleague.oneIn(4) {
			m.mishap = mishap{at: 2 + colleague.IntN(9), incident: pick(colleague, uncordon, cutOff)}
		}
		switch roll := d.IntN(12); {
		case roll < 4:
			changes := d.edits()
			if h.moves, m.command = append(h.moves, changes...), []string{"apply"}; d.oneIn(3) {
				m.command = append(m.command, changes[0].nodes...)
			}
		case roll < 6:
			m.command = append([]string{"reboot"}, d.nodes()...)
		case roll < 8:
			m.command = []string{"repair", d.node()}
		case roll < 9:
			m.command = []string{"replace", d.node()}
		case roll < 10 || last == nil:
			planes := d.Perm(3)
			m.command, m.rival, m.mishap = []string{"reboot", soakNodes[planes[0]]}, []string{"reboot", soakNodes[planes[1]]}, mishap{}
		default:
			m.command = slices.Clone(last)
		}
		h.moves, last = append(h.moves, m), m.command
		if m.command[0] == "apply" && colleague.oneIn(3) {
			h.moves = append(h.moves, move{incident: oldCheckout, nodes: []string{"the cluster"}})
		}
	}
	return h
}

func (d dice) edits() (moves []move) {
	if d.oneIn(12) {
		return []move{{edit: editKubernetes}}
	}
	for range 1 + d.IntN(2) {
		moves = append(moves, move{edit: pick(d, "env", "sysctl", "kubelet", "network", "taint", "talos", "talos"), nodes: d.nodes()})
	}
	return moves
}

func (d dice) mishap() mishap {
	switch roll := d.IntN(12); {
	case roll < 3:
		return mishap{at: 1 + d.IntN(13), fate: crash}
	case roll < 7:
		return mishap{at: 1 + d.IntN(8), atWrite: true, fate: pick(d, crash, crash, crashAhead, loseReply)}
	case roll < 11:
		return mishap{
			at:       1 + d.IntN(12),
			incident: pick(d, powerCut, powerBlip, powerBlip, fullDisk, handReset, slowNode, apiRestart, apiRestart, intruder),
			node:     pick(d, "", d.node()),
		}
	}
	return mishap{}
}

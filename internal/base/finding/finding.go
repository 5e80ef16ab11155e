// Package finding defines the one value in which talward reports anything
// that is wrong or worth knowing, from a typo in a file to a shut safety gate.
//
// Codes are a public contract: scripts match on them and users accept them by
// name, so a code is never renamed or reused.
package finding

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Severity says whether a finding stops the work.
type Severity string

// Only an error stops the work.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Note    Severity = "note"
)

// Source is a place in one of the user's files. Line is 0 for a whole file.
type Source struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

func (s Source) String() string {
	if s.Line == 0 {
		return s.File
	}
	return fmt.Sprintf("%s:%d", s.File, s.Line)
}

// Finding says what is wrong, where, and what to do about it.
type Finding struct {
	Code     Code     `json:"code"`
	Severity Severity `json:"severity"`
	// Node is the first node concerned, or empty for the cluster as a whole.
	Node string `json:"node"`
	// Nodes lists every node concerned when there are several.
	Nodes   []string `json:"nodes,omitempty"`
	Message string   `json:"message"`
	Source  Source   `json:"source,omitzero"`
	// Fix is a command, a patch or an instruction.
	Fix string `json:"fix"`
	// Accepted marks an error that the user has turned into a warning.
	Accepted bool `json:"accepted,omitempty"`
	// Cut holds the lists that the message has only the start of.
	Cut []Few `json:"-"`
}

// Errorf makes a finding that stops the work.
func (c Code) Errorf(format string, args ...any) Finding {
	return Finding{Code: c, Severity: Error, Message: fmt.Sprintf(format, args...)}.Listing(args...)
}

// Warnf makes a finding that the user should read.
func (c Code) Warnf(format string, args ...any) Finding {
	return Finding{Code: c, Severity: Warning, Message: fmt.Sprintf(format, args...)}.Listing(args...)
}

// Notef makes a finding that only informs.
func (c Code) Notef(format string, args ...any) Finding {
	return Finding{Code: c, Severity: Note, Message: fmt.Sprintf(format, args...)}.Listing(args...)
}

// At points the finding at a place in a file.
func (f Finding) At(source Source) Finding {
	f.Source = source
	return f
}

// On names the node that the finding is about.
func (f Finding) On(node string) Finding {
	f.Node = node
	return f
}

// Fixf sets the fix.
func (f Finding) Fixf(format string, args ...any) Finding {
	f.Fix = fmt.Sprintf(format, args...)
	return f
}

// AllNodes returns every node that the finding is about.
func (f Finding) AllNodes() []string {
	if len(f.Nodes) == 0 && f.Node != "" {
		return []string{f.Node}
	}
	return f.Nodes
}

func (f Finding) Error() string {
	if f.Source.File == "" {
		return f.Message
	}
	return f.Source.String() + ": " + f.Message
}

// List is a set of findings. As an error it means bad input or a failure.
type List []Finding

// Add appends findings.
func (l *List) Add(findings ...Finding) { *l = append(*l, findings...) }

// Errors returns the findings that stop the work.
func (l List) Errors() List {
	return slices.DeleteFunc(slices.Clone(l), func(f Finding) bool { return f.Severity != Error })
}

// HasErrors reports whether any finding stops the work.
func (l List) HasErrors() bool {
	return slices.ContainsFunc(l, func(f Finding) bool { return f.Severity == Error })
}

// Has reports whether a finding with the code is in the list.
func (l List) Has(code Code) bool {
	return slices.ContainsFunc(l, func(f Finding) bool { return f.Code == code })
}

// On names the node on every finding.
func (l List) On(node string) List {
	named := make(List, len(l))
	for i, f := range l {
		named[i] = f.On(node)
	}
	return named
}

func (l List) Error() string {
	lines := make([]string, len(l))
	for i, f := range l {
		lines[i] = f.Error()
	}
	return strings.Join(lines, "; ")
}

// Merged folds findings that differ only in their node into one, and puts
// errors first.
func (l List) Merged() List {
	type cause struct {
		code         Code
		severity     Severity
		message, fix string
		source       Source
	}
	type hit struct {
		cause
		node string
	}
	merged := List{}
	index := map[cause]int{}
	seen := map[hit]bool{}
	for _, f := range l {
		key := cause{f.Code, f.Severity, f.Whole().Message, f.Fix, f.Source}
		at, known := index[key]
		if !known {
			at, index[key] = len(merged), len(merged)
			merged = append(merged, f)
			merged[at].Nodes = nil
		}
		for _, node := range f.AllNodes() {
			if !seen[hit{key, node}] {
				seen[hit{key, node}] = true
				merged[at].Nodes = append(merged[at].Nodes, node)
			}
		}
	}
	merged = merged.foldTemplates()
	for i := range merged {
		f := &merged[i]
		if len(f.Nodes) > 0 {
			f.Node = f.Nodes[0]
		}
		if len(f.Nodes) == 1 {
			f.Nodes = nil
		}
	}
	rank := []Severity{Error, Warning, Note}
	slices.SortStableFunc(merged, func(a, b Finding) int {
		return cmp.Compare(slices.Index(rank, a.Severity), slices.Index(rank, b.Severity))
	})
	return merged
}

// foldTemplates joins what one line of a template causes on many nodes. Such
// findings differ in each node's own values, so the first stands for the rest.
func (l List) foldTemplates() List {
	const shownApart = 3
	type cause struct {
		code     Code
		severity Severity
		source   Source
		// nth tells apart several findings that a node has on one line.
		nth int
	}
	type hit struct {
		cause
		node string
	}
	causes, alike, hits := make([]cause, len(l)), map[cause][]int{}, map[hit]int{}
	for i, f := range l {
		if len(f.Nodes) > 0 && strings.HasSuffix(f.Source.File, ".tpl") {
			line := hit{cause{code: f.Code, severity: f.Severity, source: f.Source}, f.Nodes[0]}
			causes[i] = cause{f.Code, f.Severity, f.Source, hits[line]}
			hits[line]++
			alike[causes[i]] = append(alike[causes[i]], i)
		}
	}
	folded := List{}
	for i, f := range l {
		if group := alike[causes[i]]; len(group) > shownApart {
			if i != group[0] {
				continue
			}
			f.Message += " (with the values of " + f.Nodes[0] + "; the other nodes are alike)"
			for _, other := range group[1:] {
				f.Nodes = append(f.Nodes, l[other].Nodes...)
			}
		}
		folded = append(folded, f)
	}
	return folded
}

// Refusal is the error for work that a safety finding blocks.
type Refusal struct{ Findings List }

// Refuse makes a Refusal.
func Refuse(findings ...Finding) error { return &Refusal{Findings: findings} }

// IsRefusal reports whether an error is or wraps a Refusal.
func IsRefusal(err error) bool { return errors.As(err, new(*Refusal)) }

func (r *Refusal) Error() string { return r.Findings.Error() }

// From returns the findings that an error carries. Any other error becomes one
// finding with the fallback code.
func From(err error, fallback Code) List {
	if err == nil {
		return nil
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var all List
		for _, part := range joined.Unwrap() {
			all.Add(From(part, fallback)...)
		}
		return all
	}
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Findings
	}
	if list, ok := errors.AsType[List](err); ok {
		return list
	}
	if one, ok := errors.AsType[Finding](err); ok {
		return List{one}
	}
	return List{fallback.Errorf("%v", err)}
}

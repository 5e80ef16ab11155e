// Package tpl runs users' Go templates. Beyond text/template, it holds them to limits, and
// knows for each part of the output which line wrote it and whether it is made from a secret.
package tpl

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"text/template/parse"
)

// Error is a template's failure. Its message holds nothing that is made from a secret.
type Error struct {
	// Line is 0 where it is unknown.
	Line    int
	Message string
	// Limit says that the template was stopped for going past one.
	Limit bool
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Message
	}
	return fmt.Sprintf("line %d: %s", e.Line, e.Message)
}

// Template is a parsed template. It is safe for concurrent use.
type Template struct {
	source     []byte
	lineStarts []int
	trees      map[string]*parse.Tree
	// used names the functions that it calls.
	used map[string]bool
	// marks is keyed by the first byte of a text node. text/template has no hooks, but it
	// hands each such node's own bytes to the writer, which so learns where the run is.
	marks map[*byte]mark
}

type markKind int

const (
	literalText markKind = iota
	action
	iteration
	enterTemplate
	leaveTemplate
)

type mark struct {
	kind markKind
	node parse.Node
	// depth is what a call of a template adds to the run's.
	depth int
}

const rootName = "template"

// Parse reads a template. The error is an *Error.
func Parse(source []byte) (*Template, error) {
	// The parser recurses, with no limit of its own.
	if bytes.Count(source, []byte("{{")) > maxActions {
		return nil, pastLimit("it has more than %d actions", maxActions)
	}
	parsed, err := template.New(rootName).Funcs(functions()).Parse(string(source))
	if err != nil {
		return nil, locate(err)
	}
	t := &Template{source: source, trees: map[string]*parse.Tree{}, used: map[string]bool{}, marks: map[*byte]mark{}}
	offset := 0
	for line := range bytes.Lines(source) {
		t.lineStarts, offset = append(t.lineStarts, offset), offset+len(line)
	}
	for _, defined := range parsed.Templates() {
		t.trees[defined.Name()] = defined.Tree
		if err := t.instrument(defined.Root, 0); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (t *Template) lineOf(node parse.Node) int {
	line, _ := slices.BinarySearch(t.lineStarts, int(node.Position())+1)
	return line
}

func (t *Template) newMark(m mark) parse.Node {
	node := &parse.TextNode{NodeType: parse.NodeText, Pos: m.node.Position(), Text: []byte{0}}
	t.marks[&node.Text[0]] = m
	return node
}

// instrument puts marks around what a run must know of.
func (t *Template) instrument(list *parse.ListNode, depth int) error {
	if list == nil {
		return nil
	}
	if depth > maxDepth {
		err := tooDeep()
		err.Line = t.lineOf(list)
		return err
	}
	var marked []parse.Node
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.TextNode:
			if len(node.Text) > 0 {
				t.marks[&node.Text[0]] = mark{kind: literalText, node: node}
			}
		case *parse.ActionNode:
			if len(node.Pipe.Decl) > 0 {
				t.pipeInto(node.Pipe, checkKept)
			} else {
				t.pipeInto(node.Pipe, checkPrinted)
			}
			marked = append(marked, t.newMark(mark{kind: action, node: node}))
		case *parse.TemplateNode:
			t.pipeInto(node.Pipe, checkKept)
			marked = append(marked, t.newMark(mark{enterTemplate, node, depth + loopDepth}), node,
				t.newMark(mark{leaveTemplate, node, depth + loopDepth}))
			continue
		}
		if branch := branchOf(node); branch != nil {
			if err := t.instrumentBranch(branch, depth); err != nil {
				return err
			}
			marked = append(marked, t.newMark(mark{kind: action, node: node}))
		}
		marked = append(marked, node)
	}
	list.Nodes = marked
	return nil
}

func (t *Template) instrumentBranch(branch *parse.BranchNode, depth int) error {
	t.noteFunctions(branch.Pipe)
	if err := t.instrument(branch.ElseList, depth+1); err != nil {
		return err
	} else if branch.NodeType != parse.NodeRange {
		return t.instrument(branch.List, depth+1)
	}
	err := t.instrument(branch.List, depth+loopDepth)
	branch.List.Nodes = slices.Insert(branch.List.Nodes, 0, t.newMark(mark{kind: iteration, node: branch}))
	return err
}

func branchOf(node parse.Node) *parse.BranchNode {
	switch node := node.(type) {
	case *parse.IfNode:
		return &node.BranchNode
	case *parse.RangeNode:
		return &node.BranchNode
	case *parse.WithNode:
		return &node.BranchNode
	}
	return nil
}

// The functions that end each pipeline, and pass its value on.
const (
	checkPrinted = "_printed"
	checkKept    = "_kept"
)

func (t *Template) pipeInto(pipe *parse.PipeNode, check string) {
	if pipe == nil {
		return
	}
	t.noteFunctions(pipe)
	pipe.Cmds = append(pipe.Cmds, &parse.CommandNode{
		NodeType: parse.NodeCommand, Pos: pipe.Pos, Args: []parse.Node{parse.NewIdentifier(check).SetPos(pipe.Pos)},
	})
}

func (t *Template) noteFunctions(node parse.Node) {
	switch node := node.(type) {
	case *parse.IdentifierNode:
		t.used[node.Ident] = true
	case *parse.ChainNode:
		t.noteFunctions(node.Node)
	case *parse.PipeNode:
		for _, command := range node.Cmds {
			for _, arg := range command.Args {
				t.noteFunctions(arg)
			}
		}
	}
}

var position = regexp.MustCompile(`(?s)^template: ` + rootName + `:(\d+)(?::\d+)?: (?:executing "[^"]*" )?(.*)`)

// locate takes the line out of one of text/template's errors.
func locate(err error) *Error {
	located := &Error{Message: strings.ReplaceAll(err.Error(), " | "+checkKept, "")}
	if match := position.FindStringSubmatch(located.Message); match != nil {
		located.Line, _ = strconv.Atoi(match[1])
		located.Message = match[2]
	}
	return located
}

package tpl

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"text/template/parse"
)

// secrecy says which parts of a template have to do with the scope's secrets. It follows
// values from the scope through fields, variables, functions and calls of templates, and
// takes every branch. So it needs to know nothing of what a function does with a secret.
type secrecy struct {
	// nodes has the actions and texts whose output is tied to a secret.
	nodes map[parse.Node]Tie
	// handled has the actions that work with one, whether they print it or not.
	handled map[parse.Node]bool

	scope *Scope
	// dots has what each template is called with, and variables what each declaration may hold.
	dots      map[string]*flow
	variables map[*parse.VariableNode]*flow
	visible   []*parse.VariableNode
	root      flow
	current   parse.Node
	changed   bool
}

// flow is what a value may be. The zero one is public.
type flow struct {
	// holders are the parts of the scope that it may be.
	holders map[*holder]bool
	tie     Tie
}

var made = flow{tie: Made}

func (f flow) or(other flow) flow {
	joined := flow{f.holders, max(f.tie, other.tie)}
	if len(other.holders) > 0 {
		joined.holders = maps.Clone(other.holders)
		maps.Copy(joined.holders, f.holders)
	}
	return joined
}

// computed is the flow of something that is worked out from f.
func (f flow) computed() flow {
	if len(f.holders) > 0 {
		return made
	}
	return flow{tie: f.tie}
}

// decides reports whether a branch on f depends on a secret. That a mapping or a list is
// there, and how long it is, shows in the encrypted file.
func (f flow) decides() bool {
	return f.tie != Unrelated || slices.ContainsFunc(slices.Collect(maps.Keys(f.holders)), (*holder).isSecret)
}

// anyPart is the flow of an item or entry of f.
func (f flow) anyPart() flow {
	part := flow{map[*holder]bool{}, f.tie}
	for h := range f.holders {
		if h.isSecret() {
			part.tie = Made
		}
		for _, inner := range h.inside {
			part.holders[inner] = true
		}
	}
	return part
}

func (s *secrecy) member(f flow, names ...string) flow {
	for _, name := range names {
		next := flow{map[*holder]bool{}, f.tie}
		for h := range f.holders {
			if inner := s.scope.member(h, name); inner != nil {
				next.holders[inner] = true
			}
		}
		if f = next; s.scope.spilled && name == "Data" {
			f = made
		}
	}
	return f
}

// maxPasses is far more than a value needs to get round a template's loops and calls.
const maxPasses = 32

func (t *Template) analyse(scope *Scope) *secrecy {
	s := &secrecy{scope: scope}
	if scope.root == nil && len(scope.secretFiles) == 0 {
		return s
	}
	s.nodes, s.handled, s.variables = map[parse.Node]Tie{}, map[parse.Node]bool{}, map[*parse.VariableNode]*flow{}
	s.dots = map[string]*flow{rootName: {}}
	if scope.root != nil {
		s.dots[rootName].holders = map[*holder]bool{scope.root: true}
	}
	for range maxPasses {
		s.changed = false
		for name, tree := range t.trees {
			if dot := s.dots[name]; dot != nil {
				s.root, s.visible = *dot, nil
				s.list(tree.Root, *dot, control{})
			}
		}
		if !s.changed {
			return s
		}
	}
	scope.spilled = true
	for _, m := range t.marks {
		if m.kind != literalText {
			s.nodes[m.node], s.handled[m.node] = Made, true
		}
	}
	return s
}

func (s *secrecy) widen(cell *flow, by flow) {
	if wider := cell.or(by); wider.tie != cell.tie || len(wider.holders) != len(cell.holders) {
		*cell, s.changed = wider, true
	}
}

// control says that a secret decides whether a part of the template runs.
type control struct {
	secret bool
	// inValue says that the part is a piece of one value. Whole settings that a condition
	// only turns on are as public as their text.
	inValue bool
}

func (s *secrecy) list(list *parse.ListNode, dot flow, under control) {
	if list == nil {
		return
	}
	defer func(visible int) { s.visible = s.visible[:visible] }(len(s.visible))
	for _, node := range list.Nodes {
		s.current = node
		tie := Unrelated
		switch node := node.(type) {
		case *parse.ActionNode:
			value := s.pipe(node.Pipe, dot)
			if tie = value.computed().tie; under.secret && node.Pipe.IsAssign {
				value = value.or(flow{tie: Chosen})
			}
			s.bind(node.Pipe, value)
		case *parse.TemplateNode:
			if s.dots[node.Name] == nil {
				s.dots[node.Name], s.changed = &flow{}, true
			}
			if node.Pipe != nil {
				value := s.pipe(node.Pipe, dot)
				s.bind(node.Pipe, value)
				s.widen(s.dots[node.Name], value)
			}
		}
		if branch := branchOf(node); branch != nil {
			s.branch(branch, dot, under)
		} else if under.inValue {
			tie = max(tie, Chosen)
		}
		if tie != Unrelated {
			s.nodes[node] = max(s.nodes[node], tie)
		}
	}
}

func (s *secrecy) branch(branch *parse.BranchNode, dot flow, under control) {
	defer func(visible int) { s.visible = s.visible[:visible] }(len(s.visible))
	value, inner := s.pipe(branch.Pipe, dot), dot
	if value.decides() {
		under = control{secret: true, inValue: under.inValue || withinValue(branch.List) && withinValue(branch.ElseList)}
	}
	switch branch.NodeType {
	case parse.NodeRange:
		if inner = value.anyPart(); len(branch.Pipe.Decl) == 2 {
			s.bind(branch.Pipe, flow{tie: inner.tie}, inner)
		} else {
			s.bind(branch.Pipe, inner)
		}
	case parse.NodeWith:
		inner = value
		fallthrough
	default:
		s.bind(branch.Pipe, value)
	}
	s.list(branch.List, inner, under)
	s.list(branch.ElseList, dot, under)
}

func withinValue(list *parse.ListNode) bool {
	return list == nil || !slices.ContainsFunc(list.Nodes, func(node parse.Node) bool {
		if text, ok := node.(*parse.TextNode); ok {
			return bytes.Contains(text.Text, []byte("\n")) || bytes.Contains(text.Text, []byte(": "))
		}
		branch := branchOf(node)
		return branch != nil && (!withinValue(branch.List) || !withinValue(branch.ElseList))
	})
}

// bind gives the variables of a pipeline their values.
func (s *secrecy) bind(pipe *parse.PipeNode, values ...flow) {
	for i, variable := range pipe.Decl {
		if !pipe.IsAssign {
			if s.visible = append(s.visible, variable); s.variables[variable] == nil {
				s.variables[variable] = &flow{}
			}
		}
		if cell := s.variable(variable.Ident[0]); cell != &s.root {
			s.widen(cell, values[min(i, len(values)-1)])
		} else {
			s.root = s.root.or(values[0])
		}
	}
}

func (s *secrecy) variable(name string) *flow {
	for _, declared := range slices.Backward(s.visible) {
		if declared.Ident[0] == name {
			return s.variables[declared]
		}
	}
	return &s.root
}

// operand is an argument of a function.
type operand struct {
	flow
	// literal is set for a string in quotes.
	literal *parse.StringNode
	// fresh is set for a mapping that nothing else refers to, at any depth.
	fresh bool
}

// isFresh reports whether an argument is an empty dict or a deep copy, made on the spot.
func isFresh(arg parse.Node) bool {
	switch arg := arg.(type) {
	case *parse.IdentifierNode:
		return arg.Ident == "dict"
	case *parse.PipeNode:
		for i, command := range slices.Backward(arg.Cmds) {
			function, ok := command.Args[0].(*parse.IdentifierNode)
			if !ok || len(arg.Decl) > 0 {
				return false
			}
			if function.Ident != checkKept {
				return baseName(function.Ident) == "deepCopy" || i == 0 && len(command.Args) == 1 && isFresh(function)
			}
		}
	}
	return false
}

func (s *secrecy) pipe(pipe *parse.PipeNode, dot flow) flow {
	var piped []operand
	for _, command := range pipe.Cmds {
		var args []operand
		for _, arg := range command.Args[1:] {
			literal, _ := arg.(*parse.StringNode)
			args = append(args, operand{s.value(arg, dot), literal, isFresh(arg)})
		}
		args = append(args, piped...)
		var result flow
		if function, ok := command.Args[0].(*parse.IdentifierNode); ok {
			result = s.call(function.Ident, args)
		} else if result = s.value(command.Args[0], dot); len(args) > 0 {
			result = result.or(anyOf(args)).computed()
		}
		piped = []operand{{flow: result}}
	}
	return piped[0].flow
}

func (s *secrecy) value(node parse.Node, dot flow) (f flow) {
	switch node := node.(type) {
	case *parse.DotNode:
		f = dot
	case *parse.FieldNode:
		f = s.member(dot, node.Ident...)
	case *parse.VariableNode:
		f = s.member(*s.variable(node.Ident[0]), node.Ident[1:]...)
	case *parse.ChainNode:
		f = s.member(s.value(node.Node, dot), node.Field...)
	case *parse.IdentifierNode:
		f = s.call(node.Ident, nil)
	case *parse.PipeNode:
		f = s.pipe(node, dot)
		s.bind(node, f)
	}
	if f.computed().tie != Unrelated {
		s.handled[s.current] = true
	}
	return f
}

func anyOf(args []operand) (f flow) {
	for _, arg := range args {
		f = f.or(arg.flow)
	}
	return f
}

// call knows the functions that only pick out or pass on, so that a mapping with one secret
// in it does not make all of its values secret. Any other makes its result of all it is given.
func (s *secrecy) call(name string, args []operand) flow {
	if function := functions()[name]; s.scope.spilled && function != nil {
		if kind := reflect.TypeOf(function).Out(0).Kind(); kind == reflect.Map || kind == reflect.Interface {
			return made
		}
	}
	if len(args) == 0 {
		return flow{}
	}
	switch last := len(args) - 1; baseName(name) {
	case checkPrinted, checkKept, "default", "required", "coalesce", "or", "and", "deepCopy":
		return anyOf(args)
	case readFile:
		if path := args[0].literal; path == nil && len(s.scope.secretFiles) > 0 || path != nil && s.scope.secretFiles[path.Text] {
			return made
		}
	case "index", "get":
		return s.lookUp(args[0].flow, args[1:])
	case "dig":
		return s.lookUp(args[last].flow, args[:max(last-1, 0)]).or(args[max(last-1, 0)].flow)
	case "first", "last":
		return args[0].anyPart()
	case "keys", "hasKey", "len", "empty", "not", "kindIs":
		if !anyOf(args).decides() {
			return flow{}
		}
	case "ternary":
		if chosen := anyOf(args[:last]); args[last].decides() {
			return chosen.or(flow{tie: Chosen})
		}
	case "set", "merge", "mergeOverwrite":
		// A merge takes over the inner mappings of a source, and writes the next source into them.
		written := args[:last]
		if baseName(name) == "set" {
			written = args[:1]
		}
		shared := slices.ContainsFunc(written, func(arg operand) bool { return !arg.fresh })
		if shared && anyOf(args[1:]).computed().tie != Unrelated && !s.scope.spilled {
			s.scope.spilled, s.changed = true, true
		}
	}
	return anyOf(args).computed()
}

func (s *secrecy) lookUp(from flow, keys []operand) flow {
	for _, key := range keys {
		if key.literal != nil {
			from = s.member(from, key.literal.Text)
		} else {
			from = from.anyPart().or(key.computed())
		}
	}
	return from
}

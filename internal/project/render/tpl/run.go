package tpl

import (
	"bytes"
	"context"
	"errors"
	"regexp"
	"text/template"
	"text/template/parse"

	"github.com/talward/talward/internal/base/redact"
)

// run is one execution of a template, and the writer of its output.
type run struct {
	*Template
	meter
	secrecy *secrecy
	output  Output
	// at is the node of the last mark.
	at    parse.Node
	depth int
	// lined says that the output's last line has its line of the template.
	lined bool
}

// Run executes the template. The error is an *Error, or that of the context.
func (t *Template) Run(ctx context.Context, scope *Scope) (*Output, error) {
	// The limit of steps comes far sooner, and at the same place on every machine. This is
	// for a single call that takes long, which cannot be stopped and is left behind.
	ctx, cancel := context.WithTimeoutCause(ctx, maxTime, pastLimit("it runs for more than %s", maxTime))
	defer cancel()
	r := &run{Template: t, meter: meter{ctx: ctx}, output: Output{lines: []int{1}, scope: scope}}
	done := make(chan error, 1)
	go func() { done <- r.execute(scope) }()
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case err := <-done:
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		} else if err != nil {
			return nil, r.failure(err)
		}
		return &r.output, nil
	}
}

func (r *run) execute(scope *Scope) error {
	r.secrecy = r.analyse(scope)
	metered := template.FuncMap{checkPrinted: r.printed, checkKept: r.kept}
	for name := range r.used {
		if function := functions()[name]; function != nil {
			metered[name] = r.wrap(name, function)
		}
	}
	if r.used[readFile] && scope.Files != nil {
		metered[readFile] = r.wrap(readFile, r.readFile)
	}
	root := template.New(rootName).Option("missingkey=error").Funcs(metered)
	for name, tree := range r.trees {
		if _, err := root.AddParseTree(name, tree); err != nil {
			return err
		}
	}
	return root.Execute(r, scope.value)
}

// readFile analyses the template anew when it meets a secret file. Nothing that is written so far depends on that.
func (r *run) readFile(path string) (string, error) {
	scope := r.output.scope
	text, secret, err := scope.Files(path)
	if secret && !scope.secretFiles[path] {
		scope.secretFiles[path] = true
		r.secrecy = r.analyse(scope)
	}
	return text, err
}

func (r *run) Write(data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	m, marked := r.marks[&data[0]]
	if !marked {
		return len(data), r.emit(data, 0)
	}
	r.at = m.node
	switch m.kind {
	case literalText:
		return len(data), r.emit(data, r.lineOf(m.node))
	case enterTemplate:
		if r.depth += m.depth; r.depth > maxDepth {
			return 0, tooDeep()
		}
	case leaveTemplate:
		r.depth -= m.depth
	}
	return len(data), r.charge(actionSteps)
}

// emit adds to the output. line is where literal text starts, or 0 for a value.
func (r *run) emit(data []byte, line int) error {
	o := &r.output
	if len(o.Text)+len(data) > maxBytes {
		return pastLimit("its output is larger than %d MiB", maxBytes>>20)
	}
	if tie := r.secrecy.nodes[r.at]; tie != Unrelated {
		o.spans = append(o.spans, span{len(o.Text), len(o.Text) + len(data), tie})
	}
	o.Text = append(o.Text, data...)
	for part := range bytes.Lines(data) {
		last := len(o.lines) - 1
		if line > 0 && !r.lined {
			o.lines[last], r.lined = line, true
		}
		if part[len(part)-1] == '\n' {
			if o.lines, r.lined = append(o.lines, o.lines[last]), false; line > 0 {
				line++
			}
		}
	}
	return nil
}

var (
	failingPart = regexp.MustCompile(`(?s)^(at <.*?>: (?:error calling \w+: )?)(.*)`)
	// These quote only the template and Go's types.
	harmless = regexp.MustCompile(`^(map has no entry for key|can't evaluate field|nil pointer evaluating|` +
		`wrong type for value|wrong number of args|incompatible types)`)
)

func (r *run) failure(err error) *Error {
	if limit, ok := errors.AsType[*Error](err); ok {
		located := *limit
		if r.at != nil {
			located.Line = r.lineOf(r.at)
		}
		return &located
	}
	located := locate(err)
	if !r.secrecy.handled[r.at] {
		return located
	}
	// A function's error quotes what it was given.
	parts := failingPart.FindStringSubmatch(located.Message)
	if parts == nil {
		located.Message = redact.Mask
	} else if reason := parts[2]; !harmless.MatchString(reason) && !bytes.Contains(r.source, []byte(reason)) {
		located.Message = parts[1] + redact.Mask + ", since the reason may quote encrypted data"
	}
	return located
}

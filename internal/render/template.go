package render

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template"
	"text/template/parse"

	"github.com/Masterminds/sprig/v3"
	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/machineconfig"
	"github.com/talward/talward/internal/redact"
	"github.com/talward/talward/internal/yamlfile"
)

// TemplateFunctions returns sprig without the functions whose result differs
// from one run to the next, or that reach outside the project.
var TemplateFunctions = sync.OnceValue(func() template.FuncMap {
	functions := sprig.HermeticTxtFuncMap()
	for name := range functions {
		if strings.HasPrefix(name, "gen") || strings.HasPrefix(name, "rand") ||
			slices.Contains([]string{"ago", "bcrypt", "htpasswd", "encryptAES", "shuffle"}, name) {
			delete(functions, name)
		}
	}
	functions["keys"] = func(dicts ...map[string]any) (keys []string) {
		for _, dict := range dicts {
			keys = append(keys, slices.Sorted(maps.Keys(dict))...)
		}
		return keys
	}
	functions["values"] = func(dict map[string]any) (values []any) {
		for _, key := range slices.Sorted(maps.Keys(dict)) {
			values = append(values, dict[key])
		}
		return values
	}
	functions["toYaml"] = func(value any) (string, error) {
		text, err := yaml.Marshal(value)
		return strings.TrimSuffix(string(text), "\n"), err
	}
	functions["required"] = func(message string, value any) (any, error) {
		if value == nil || value == "" {
			return nil, errors.New(message)
		}
		return value, nil
	}
	return functions
})

// patchTemplate is a .tpl patch.
type patchTemplate struct {
	file     string
	template *template.Template
	// secrets is set for an encrypted template, whose values show only once it has run.
	secrets *redact.Set
	// patches holds one patch for each output, for like nodes to share.
	patches sync.Map
}

// A line of output that comes from the template's own text starts with a mark
// that holds its line, so that findings point into the template even after loops
// and conditions. Files cannot contain the mark's character.
const lineMark = "\x00"

func newPatchTemplate(file yamlfile.File, secrets *redact.Set) (*patchTemplate, error) {
	t := &patchTemplate{file: file.Path}
	if file.Encrypted {
		t.secrets = secrets
	}
	var err error
	t.template, err = template.New("patch").Option("missingkey=error").Funcs(TemplateFunctions()).Parse(string(file.Text))
	if err != nil {
		return nil, t.failure(err)
	}
	for _, defined := range t.template.Templates() {
		markLines(defined.Root, file.Text)
	}
	return t, nil
}

func markLines(list *parse.ListNode, source []byte) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		var branch *parse.BranchNode
		switch node := node.(type) {
		case *parse.IfNode:
			branch = &node.BranchNode
		case *parse.RangeNode:
			branch = &node.BranchNode
		case *parse.WithNode:
			branch = &node.BranchNode
		case *parse.TextNode:
			number := 1 + bytes.Count(source[:node.Pos], []byte("\n"))
			var marked []byte
			for line := range bytes.Lines(node.Text) {
				marked = append(fmt.Appendf(marked, "%s%d%s", lineMark, number, lineMark), line...)
				number++
			}
			node.Text = marked
		}
		if branch != nil {
			markLines(branch.List, source)
			markLines(branch.ElseList, source)
		}
	}
}

var (
	markPattern   = regexp.MustCompile(lineMark + `(\d+)` + lineMark)
	templateError = regexp.MustCompile(`(?s)^template: patch:(\d+)(?::\d+)?: (?:executing "[^"]*" )?(.*)`)
	templateQuote = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|<.*>`)
)

func (t *patchTemplate) failure(err error) error {
	source, message := finding.Source{File: t.file}, err.Error()
	if match := templateError.FindStringSubmatch(message); match != nil {
		source.Line, _ = strconv.Atoi(match[1])
		message = match[2]
	}
	if t.secrets != nil {
		message = templateQuote.ReplaceAllString(message, redact.Mask)
	}
	failure := finding.TemplateFailed.Errorf("the template fails: %s", message).At(source)
	if strings.Contains(message, "no entry for key") {
		return failure.Fixf("set the value under data for the cluster, the pool or the node")
	}
	return failure
}

// limitedBuffer stops a template that writes without end.
type limitedBuffer struct{ text []byte }

func (b *limitedBuffer) Write(data []byte) (int, error) {
	if len(b.text)+len(data) > yamlfile.MaxSize {
		return 0, fmt.Errorf("its output is past the limit of %d MiB", yamlfile.MaxSize>>20)
	}
	b.text = append(b.text, data...)
	return len(data), nil
}

// scoped is the scope of a node or of a pool.
type scoped interface{ hasName(value string) bool }

func (t *patchTemplate) patchFor(scope scoped) (*machineconfig.Patch, error) {
	var output limitedBuffer
	if err := t.template.Execute(&output, scope); err != nil {
		return nil, t.failure(err)
	}
	if cached, ok := t.patches.Load(string(output.text)); ok {
		return cached.(*machineconfig.Patch), nil
	}

	lines, current := []int{1}, 1
	for line := range bytes.Lines(output.text) {
		if match := markPattern.FindSubmatch(line); match != nil {
			current, _ = strconv.Atoi(string(match[1]))
		}
		lines = append(lines, current)
	}
	text := markPattern.ReplaceAll(output.text, nil)
	fileLine := func(line int) int { return lines[min(line, len(lines)-1)] }
	if before, _, found := bytes.Cut(text, []byte("<no value>")); found {
		return nil, finding.TemplateFailed.Errorf("the template prints a value that is not set").
			At(finding.Source{File: t.file, Line: fileLine(1 + bytes.Count(before, []byte("\n")))})
	}
	if t.secrets != nil {
		t.secrets.Add(slices.DeleteFunc(yamlfile.Secrets(text), scope.hasName)...)
	}
	patch, err := machineconfig.ParsePatch(t.file, text, fileLine)
	if err != nil {
		return nil, err
	}
	shared, _ := t.patches.LoadOrStore(string(output.text), patch)
	return shared.(*machineconfig.Patch), nil
}

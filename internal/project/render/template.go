package render

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/redact"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/project/render/tpl"
)

// patchTemplate is a .tpl patch.
type patchTemplate struct {
	file     string
	template *tpl.Template
	// encrypted is set for an encrypted template, whose values show only once it has run.
	encrypted bool
	redactor  *machineconfig.Redactor
	// patches holds one patch for each output, for like nodes to share.
	patches sync.Map
	// overruns counts the runs that went past a limit, and overrun is the last one's error.
	overruns atomic.Int32
	overrun  atomic.Pointer[finding.Finding]
}

// maxOverruns keeps a runaway from running again for each of a thousand nodes.
const maxOverruns = 3

func newPatchTemplate(file yamlfile.File, redactor *machineconfig.Redactor) (*patchTemplate, error) {
	t := &patchTemplate{file: file.Path, encrypted: file.Encrypted, redactor: redactor}
	var err error
	if t.template, err = tpl.Parse(file.Text); err != nil {
		return nil, t.failure(err)
	}
	return t, nil
}

var templateQuote = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"|<.*>|(error calling \w+: |iterate over ).*`)

func (t *patchTemplate) failure(err error) error {
	cause, ok := errors.AsType[*tpl.Error](err)
	if !ok {
		return finding.Interrupted.Errorf("interrupted")
	}
	source, message := finding.Source{File: t.file, Line: cause.Line}, cause.Message
	if cause.Limit {
		overrun := finding.TemplateFailed.Errorf("the template is past a limit: %s", message).At(source).
			Fixf("look for a loop or a count that is larger than you meant, or a template that calls itself")
		t.overrun.Store(&overrun)
		t.overruns.Add(1)
		return overrun
	}
	if t.encrypted {
		message = templateQuote.ReplaceAllString(message, "${1}"+redact.Mask)
	}
	failure := finding.TemplateFailed.Errorf("the template fails: %s", message).At(source)
	if strings.Contains(message, "no entry for key") {
		return failure.Fixf("set the value under data for the cluster, the pool or the node")
	}
	return failure
}

// scoped is the scope of a node or of a pool.
type scoped struct {
	*tpl.Scope
	// names are the values by which findings and commands name things.
	names []string
}

func (t *patchTemplate) patchFor(ctx context.Context, scope scoped) (*machineconfig.Patch, error) {
	if t.overruns.Load() >= maxOverruns {
		return nil, *t.overrun.Load()
	}
	output, err := t.template.Run(ctx, scope.Scope)
	if err != nil {
		return nil, t.failure(err)
	}
	if before, _, found := bytes.Cut(output.Text, []byte("<no value>")); found {
		return nil, finding.TemplateFailed.Errorf("the template prints a value that is not set").
			At(finding.Source{File: t.file, Line: output.Line(1 + bytes.Count(before, []byte("\n")))})
	}
	if hasTooManyValues(output.Text) {
		return nil, t.failure(&tpl.Error{Limit: true, Message: fmt.Sprintf("its output has more than %d keys and values", maxValues)})
	}
	// The parser and Talos quote what they refuse, so this comes first.
	if t.encrypted {
		t.addSecrets(scope, yamlfile.Secrets(output.Text))
	}
	if output.Tied() {
		t.conceal(scope, output)
	}

	key := output.Key()
	if cached, ok := t.patches.Load(key); ok {
		return cached.(*machineconfig.Patch), nil
	}
	patch, err := machineconfig.ParsePatch(t.file, output.Text, output.Line)
	if err != nil {
		return nil, err
	}
	shared, _ := t.patches.LoadOrStore(key, patch)
	return shared.(*machineconfig.Patch), nil
}

// maxValues is far below the limit for a file: one line of a template can give any number, and
// the time that Talos's decoder takes grows with their square.
const maxValues = 20_000

func hasTooManyValues(text []byte) bool {
	// Without aliases, each takes a byte at least.
	if len(text) <= maxValues && !bytes.Contains(text, []byte("&")) {
		return false
	}
	nodes, _ := yamlfile.Parse("", text)
	for i := 0; i < len(nodes) && len(nodes) <= maxValues; i++ {
		nodes = append(nodes, nodes[i].Content...)
	}
	return len(nodes) > maxValues
}

// conceal tells the redactor of each key and value that the template made from encrypted data.
func (t *patchTemplate) conceal(scope scoped, output *tpl.Output) {
	secrets := output.Secrets()
	// Text that does not parse is reported by ParsePatch.
	documents, _ := yamlfile.Parse(t.file, output.Text)
	ties := output.Ties(documents)
	values := t.redactor.Conceal(t.file, documents, func(node *yaml.Node) machineconfig.Secrecy {
		if ties[node] == tpl.Unrelated {
			return machineconfig.Public
		}
		return machineconfig.Derived
	})
	for _, node := range values {
		// The words that a secret only chose would be masked in every other place too.
		if ties[node] == tpl.Made && node.ShortTag() != "!!bool" {
			secrets = append(secrets, node.Value)
		}
	}
	t.addSecrets(scope, secrets)
}

func (t *patchTemplate) addSecrets(scope scoped, secrets []string) {
	t.redactor.Values.AddFrom(t.file, slices.DeleteFunc(secrets, func(secret string) bool { return slices.Contains(scope.names, secret) })...)
}

package importer

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/suggest"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/project/render/tpl"
)

// Evaluate fills a Go template in. It has talward's functions and limits, so it can read
// neither the environment nor the network. secret says that the result is made from a value
// of the scope that the project's redactor knows.
func (p *Project) Evaluate(ctx context.Context, source finding.Source, text string, scope any) (result string, secret bool, err error) {
	if !strings.Contains(text, "{{") {
		return text, false, nil
	}
	var output *tpl.Output
	parsed, err := tpl.Parse([]byte(text))
	if err == nil {
		output, err = parsed.Run(ctx, tpl.NewScope(scope, p.Redactor.Values.Holds))
	}
	if ctx.Err() != nil {
		return "", false, ctx.Err()
	} else if err != nil {
		return "", false, finding.TemplateFailed.Errorf("the template cannot be evaluated: %v", err).At(source).
			Fixf("write its result out in the source; templates that read the environment or give random values are not run")
	}
	secrets := output.Secrets()
	p.Redactor.Values.AddFrom(source.File, secrets...)
	return string(output.Text), len(secrets) > 0, nil
}

// Relocate returns the path in the new project for a file of the source.
func Relocate(sourceDir, path string) string {
	if relative, err := filepath.Rel(sourceDir, path); err == nil && filepath.IsLocal(relative) {
		return filepath.ToSlash(relative)
	}
	return "patches/" + filepath.Base(path)
}

// Strays warns of a mapping's keys that the source tool ignores, unless they are
// there to hold an anchor. anchored is nil where none may be.
func Strays(file string, mapping *yaml.Node, known []string, anchored func(*yaml.Node) bool) (findings finding.List) {
	for key, value := range yamlfile.Entries(mapping) {
		if !slices.Contains(known, key.Value) && !strings.HasPrefix(key.Value, "x-") && (anchored == nil || !anchored(value)) {
			findings.Add(finding.NotImported.Warnf("%s is not a key of this format, so it never had any effect%s",
				key.Value, suggest.Hint(key.Value, known)).
				At(finding.Source{File: file, Line: key.Line}))
		}
	}
	return findings
}

package importer

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/render"
	"github.com/talward/talward/internal/suggest"
	"github.com/talward/talward/internal/yamlfile"
)

// Evaluate fills a Go template in. It has talward's functions only, so it can read
// neither the environment nor the network.
func Evaluate(source finding.Source, text string, scope any) (string, error) {
	if !strings.Contains(text, "{{") {
		return text, nil
	}
	parsed, err := template.New("template").Option("missingkey=error").Funcs(render.TemplateFunctions()).Parse(text)
	var output bytes.Buffer
	if err == nil {
		err = parsed.Execute(&output, scope)
	}
	if err != nil {
		return "", finding.TemplateFailed.Errorf("the template cannot be evaluated: %v", strings.TrimPrefix(err.Error(), "template: ")).At(source).
			Fixf("write its result out in the source; templates that read the environment or give random values are not run")
	}
	return output.String(), nil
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
			findings.Add(finding.NotImported.Warnf("%s is not a key of this format, so it never had any effect%s", key.Value, suggest.Hint(key.Value, known)).
				At(finding.Source{File: file, Line: key.Line}))
		}
	}
	return findings
}

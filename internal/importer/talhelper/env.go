package talhelper

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/a8m/envsubst/parse"
	"github.com/joho/godotenv"
	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/sops"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/importer"
)

// environment is talhelper's variables.
//
// A reference to one is not replaced by its value at once, but by a mark that
// survives whatever the text goes through. In the end a mark becomes the value
// where the config is worked out, and a template's .Data where a patch is written.
// That keeps the values, which are often secret, out of the patches.
type environment struct {
	variables map[string]*variable
	// marked holds the variable behind each mark.
	marked []*variable
}

type variable struct {
	name, value string
	// file is nil for a variable of the process.
	file *yamlfile.File
	// inTemplate says that a patch needs it as data.
	inTemplate bool
	// pipeline gives the value in a .tpl patch, if talward knows it without data. Such a
	// variable has no name when it stands for an action of the source's template.
	pipeline string
}

func (v *variable) spelt() string { return cmp.Or(v.pipeline, ".Data."+v.name) }

func (v *variable) encrypted() bool { return v.file != nil && v.file.Encrypted }

var documentStart = regexp.MustCompile(`(?m)^---$`)

func (r *reader) loadEnvironment(ctx context.Context) error {
	r.env.variables = map[string]*variable{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		r.env.variables[name] = &variable{name: name, value: value}
	}
	for _, name := range []string{"talenv.yaml", "talenv.sops.yaml", "talenv.yml", "talenv.sops.yml"} {
		path := filepath.Join(r.dir, name)
		if _, err := os.Stat(path); err != nil {
			continue
		}
		file, err := r.read(ctx, path)
		if err != nil {
			return err
		}
		// talhelper reads these as dotenv, whatever their name says.
		values, err := godotenv.Unmarshal(documentStart.ReplaceAllString(string(file.Text), ""))
		if err != nil {
			r.report(finding.NotImported.Warnf("talhelper cannot read all of this file as NAME: value lines, " +
				"and silently stops at the first other one").
				At(finding.Source{File: path}))
		}
		for name, value := range values {
			r.env.variables[name] = &variable{name: name, value: value, file: &file}
			if file.Encrypted {
				r.project.Redactor.Values.Add(value)
			}
		}
	}
	return nil
}

var (
	reference = regexp.MustCompile(`\$\$|\$\{([A-Za-z_]\w*)[^}]*\}|\$([A-Za-z_]\w*)`)
	mark      = regexp.MustCompile(`TALWARDVARIABLE(\d+)END`)
)

// substitute puts a mark in the place of each reference.
func (e *environment) substitute(text string, source finding.Source) (marked string, err error) {
	return reference.ReplaceAllStringFunc(text, func(found string) string {
		if found == "$$" {
			return "$"
		}
		match := reference.FindStringSubmatch(found)
		name := match[1] + match[2]
		v := e.variables[name]
		var known []string
		if v != nil {
			known = []string{name + "=" + v.value}
		}
		// The library knows the forms with a default.
		value, failure := parse.New("", known, &parse.Restrictions{NoUnset: true, NoEmpty: true}).Parse(found)
		switch {
		case failure != nil:
			err = finding.MissingValue.Errorf("the variable %s is not set, or is empty", name).At(source).
				Fixf("set it in talenv.yaml or in the environment; write $$ for a dollar sign")
		case v != nil && value == v.value:
			return e.markOf(v)
		}
		return value
	}), err
}

func (e *environment) markOf(v *variable) string {
	if !slices.Contains(e.marked, v) {
		e.marked = append(e.marked, v)
	}
	return fmt.Sprintf("TALWARDVARIABLE%dEND", slices.Index(e.marked, v))
}

// substituteText leaves comments alone, as talhelper does by dropping them.
func (e *environment) substituteText(file string, text string) (string, error) {
	comments := map[string]bool{}
	documents, _ := yamlfile.Parse(file, []byte(text))
	for _, document := range documents {
		yamlfile.Clone(document, func(n *yaml.Node) {
			for _, comment := range []string{n.HeadComment, n.LineComment, n.FootComment} {
				for line := range strings.Lines(comment) {
					comments[strings.TrimSpace(line)] = true
				}
			}
		})
	}
	var result strings.Builder
	number := 0
	for line := range strings.Lines(text) {
		number++
		code, comment := line, ""
		for at, c := range line {
			// Comments above the first key belong to no node.
			if c == '#' && (comments[strings.TrimSpace(line[at:])] || at == 0) {
				code, comment = line[:at], line[at:]
				break
			}
		}
		marked, err := e.substitute(code, finding.Source{File: file, Line: number})
		if err != nil {
			return "", err
		}
		result.WriteString(marked + comment)
	}
	return result.String(), nil
}

// in returns the variables that a text uses.
func (e *environment) in(text string) (used []*variable) {
	for _, found := range mark.FindAllString(text, -1) {
		used = append(used, e.behind(found))
	}
	return used
}

func (e *environment) behind(found string) *variable {
	if i, _ := strconv.Atoi(mark.FindStringSubmatch(found)[1]); i < len(e.marked) {
		return e.marked[i]
	}
	return &variable{value: found}
}

// resolve turns marks into values.
func (e *environment) resolve(text string) string {
	return mark.ReplaceAllStringFunc(text, func(found string) string { return e.behind(found).value })
}

// seal returns who may read a text, or nil if no variable in it is encrypted.
func (e *environment) seal(text string) *sops.Keys {
	for _, v := range e.in(text) {
		if v.encrypted() {
			return &v.file.Keys
		}
	}
	return nil
}

// identifiers are the keys of the cluster file that say which cluster, machine or release is
// meant. People call a domain SECRET_DOMAIN, and it is a name all the same.
var identifiers = []string{"name", "endpoint", "address", "version", "disk", "factory", "installer"}

// isSecret reports whether a text under a key uses a variable that is encrypted, or is secret
// by its name, by that key or by its shape.
func (e *environment) isSecret(text, key string) bool {
	return slices.ContainsFunc(e.in(text), func(v *variable) bool {
		isName := slices.Contains(identifiers, key) || strings.HasSuffix(v.name, "DOMAIN") || strings.HasSuffix(v.name, "HOST")
		return v.encrypted() || importer.LooksSecret(e.resolve(text), key) || !isName && importer.LooksSecret(v.value, v.name)
	})
}

// template turns marks into actions of a .tpl patch.
func (e *environment) template(text string) string {
	return mark.ReplaceAllStringFunc(strings.ReplaceAll(text, "{{", `{{"{{"}}`), func(found string) string {
		v := e.behind(found)
		v.inTemplate = v.pipeline == ""
		return "{{ " + v.spelt() + " }}"
	})
}

// writeData gives the project the variables that its templates use.
func (r *reader) writeData() error {
	byFile := map[string][]*variable{}
	for _, v := range r.env.marked {
		name := "data.yaml"
		if v.encrypted() {
			name = "data.sops.yaml"
		}
		if v.inTemplate {
			byFile[name] = append(byFile[name], v)
		}
		if v.file == nil && v.name != "" {
			r.report(finding.NotImported.Warnf("the variable %s came from the environment, and the project now has the value that it had", v.name))
		}
	}
	r.project.Data = yamlfile.List()
	for _, name := range slices.Sorted(maps.Keys(byFile)) {
		values := yamlfile.Map()
		file := importer.File{Path: name, Private: true}
		for _, v := range byFile[name] {
			if values = yamlfile.With(values, v.name, yamlfile.String(v.value)); v.encrypted() {
				file.Seal = &v.file.Keys
			}
		}
		var err error
		if file.Text, err = importer.Marshal(values); err != nil {
			return err
		}
		if file.Seal == nil {
			r.report(finding.NotImported.Notef("the variables that the patches use are in %s, which Git ignores since they may be secret", name).
				Fixf("encrypt it with sops, or take it out of .gitignore"))
		}
		r.project.Files, r.project.Data.Content = append(r.project.Files, file), append(r.project.Data.Content, yamlfile.String(name))
	}
	return nil
}

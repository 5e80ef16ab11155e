package render

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/safefile"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/schematic"
)

// library is every patch and data file that the nodes use, each read once.
// Only readFile changes it while nodes are rendered.
type library struct {
	cluster  *spec.Cluster
	redactor *machineconfig.Redactor
	inputs   map[string]bool
	entries  map[spec.Patch][]source
	files    map[string]source
	data     map[spec.DataSource]*yaml.Node
	// decrypted has the values that are encrypted in the cluster file or a data file, each
	// with the first file that has it.
	decrypted map[string]string
	// included has the files that templates ask for.
	included *included
	// run runs a template, and ends with the context that the files were loaded under.
	run func(*patchTemplate, scoped) (*machineconfig.Patch, error)
}

// source is a patch, or a template that gives one for each node.
type source struct {
	patch    *machineconfig.Patch
	template *patchTemplate
	// path is empty for an inline patch.
	path string
}

func newLibrary(desired *Desired) *library {
	l := &library{
		cluster: desired.Cluster, redactor: desired.Redactor, inputs: desired.inputs,
		entries: map[spec.Patch][]source{}, files: map[string]source{}, data: map[spec.DataSource]*yaml.Node{}, decrypted: map[string]string{},
	}
	l.noteDecrypted(l.cluster.Path, l.cluster.Decrypted)
	// Talos's generator writes these among its defaults, where nothing says which file they are from.
	for _, value := range []string{l.cluster.Name.Value, l.cluster.Endpoint.Value} {
		if l.decryptedInCluster(value) {
			l.redactor.Values.Add(value)
		}
	}
	return l
}

func (l *library) noteDecrypted(file string, values []string) {
	for _, value := range values {
		if value != "" && l.decrypted[value] == "" {
			l.decrypted[value] = file
		}
	}
}

func (l *library) decryptedInCluster(value string) bool { return l.decrypted[value] == l.cluster.Path }

// load reads the files of some nodes. After an error, none of them can be rendered.
func (l *library) load(ctx context.Context, nodes []*spec.Node) (findings finding.List) {
	l.run = func(t *patchTemplate, scope scoped) (*machineconfig.Patch, error) { return t.patchFor(ctx, scope) }
	l.included = &included{
		library: l,
		read:    func(path string) (yamlfile.File, error) { return yamlfile.Read(ctx, path) },
		files:   map[string]yamlfile.File{},
	}
	report := func(err error, entry finding.Source) {
		for _, f := range finding.From(err, finding.FileUnreadable) {
			// A file that cannot be read is best found by the line that names it.
			if f.Code == finding.FileUnreadable && f.Source.Line == 0 {
				f.Source = entry
			}
			findings.Add(f)
		}
	}
	for _, node := range nodes {
		for _, entry := range node.Patches {
			if _, loaded := l.entries[entry]; !loaded {
				sources, err := l.loadEntry(ctx, entry)
				l.entries[entry] = sources
				report(err, entry.Source)
			}
		}
		for _, entry := range node.Data {
			if _, loaded := l.data[entry]; !loaded {
				tree, err := l.loadData(ctx, entry)
				l.data[entry] = tree
				report(err, entry.Path.Source)
			}
		}
	}
	return findings
}

func (l *library) loadEntry(ctx context.Context, entry spec.Patch) ([]source, error) {
	if entry.Path == "" {
		l.concealInline(entry)
		patch, err := inlinePatch(entry)
		return []source{{patch: patch}}, err
	}
	paths, err := l.expand(entry)
	problems := []error{err}
	var sources []source
	for _, path := range paths {
		if _, loaded := l.files[path]; !loaded {
			l.files[path], err = l.loadFile(ctx, path)
			problems = append(problems, err)
		}
		sources = append(sources, l.files[path])
	}
	return sources, errors.Join(problems...)
}

func inlinePatch(entry spec.Patch) (*machineconfig.Patch, error) {
	if entry.Inline != nil {
		return machineconfig.NewPatch(entry.Source.File, []*yaml.Node{entry.Inline})
	}
	return machineconfig.ParsePatch(entry.Source.File, []byte(entry.Text), func(line int) int { return entry.Source.Line + line })
}

// concealInline tells the redactor what is encrypted of a patch in the cluster file. One
// that is written as text is a single value there.
func (l *library) concealInline(entry spec.Patch) {
	whole := l.decryptedInCluster(entry.Text)
	if !whole && firstSecret(entry.Inline, l.decryptedInCluster) == nil {
		return
	}
	documents := []*yaml.Node{entry.Inline}
	if whole {
		documents, _ = yamlfile.Parse("", []byte(entry.Text))
		l.redactor.Values.AddFrom(entry.Source.File, yamlfile.Secrets([]byte(entry.Text))...)
	}
	l.redactor.Conceal(entry.Source.File, documents, func(node *yaml.Node) machineconfig.Secrecy {
		if whole || l.decryptedInCluster(node.Value) {
			return machineconfig.Encrypted
		}
		return machineconfig.Public
	})
}

// PatchExtensions are the files that a folder of patches contributes.
var PatchExtensions = []string{".yaml", ".yml", ".json", ".tpl"}

// expand returns the files that a path stands for, in the order of their names.
func (l *library) expand(entry spec.Patch) ([]string, error) {
	path := l.cluster.Resolve(entry.Path)
	matches := []string{path}
	if _, err := os.Stat(path); err != nil && strings.ContainsAny(entry.Path, "*?[") {
		// Only the entry is a pattern: the folder of the cluster file may have such characters too.
		folder, pattern := l.cluster.Resolve("."), filepath.ToSlash(filepath.Clean(entry.Path))
		if filepath.IsAbs(entry.Path) {
			folder = filepath.VolumeName(path) + string(filepath.Separator)
			pattern = filepath.ToSlash(path[len(folder):])
		}
		for strings.HasPrefix(pattern, "../") {
			folder, pattern = filepath.Join(folder, ".."), pattern[len("../"):]
		}
		names, err := fs.Glob(os.DirFS(folder), pattern)
		names = slices.DeleteFunc(names, func(name string) bool { return isHidden(filepath.Base(name)) })
		if err != nil || len(names) == 0 {
			return nil, finding.FileUnreadable.Errorf("no file matches %s", entry.Path)
		}
		matches = nil
		for _, name := range names {
			matches = append(matches, filepath.Join(folder, name))
		}
	} else if err != nil && strings.HasPrefix(entry.Path, "@") {
		return nil, finding.FileUnreadable.Errorf("there is no file %s", path).Fixf("write the path without the @")
	}

	var files []string
	for _, match := range matches {
		found, err := PatchFiles(match)
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	return files, nil
}

func isHidden(name string) bool { return strings.HasPrefix(name, ".") }

// PatchFiles returns the patches in a folder and those below it, in the order of
// their names. For any other path it returns that path.
func PatchFiles(path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, nil //nolint:nilerr // Reading the file gives the better error.
	}
	var files []string
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return finding.FileUnreadable.Errorf("cannot read the folder %s: %v", path, err)
		case name != "." && isHidden(entry.Name()) && entry.IsDir():
			return fs.SkipDir
		case !entry.IsDir() && !isHidden(entry.Name()) && slices.Contains(PatchExtensions, strings.ToLower(filepath.Ext(name))):
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	return files, err
}

func (l *library) read(ctx context.Context, path string) (yamlfile.File, error) {
	l.inputs[safefile.Canonical(path)] = true
	file, err := yamlfile.Read(ctx, path)
	if file.Encrypted {
		if l.redactor.Files == nil {
			l.redactor.Files = map[string]bool{}
		}
		l.redactor.Files[path] = true
		l.redactor.Values.AddFrom(path, file.Secrets...)
	}
	return file, err
}

func (l *library) loadFile(ctx context.Context, path string) (source, error) {
	file, err := l.read(ctx, path)
	if err != nil {
		return source{}, err
	}
	if strings.EqualFold(filepath.Ext(path), ".tpl") {
		template, err := newPatchTemplate(file, l.redactor)
		return source{template: template, path: path}, err
	}
	documents, err := yamlfile.Parse(path, file.Text)
	if err != nil {
		return source{}, err
	}
	patch, err := machineconfig.NewPatch(path, documents)
	return source{patch: patch, path: path}, err
}

func (l *library) loadData(ctx context.Context, entry spec.DataSource) (*yaml.Node, error) {
	if entry.Inline != nil {
		return entry.Inline, nil
	}
	file, err := l.read(ctx, l.cluster.Resolve(entry.Path.Value))
	if err != nil {
		return nil, err
	}
	l.noteDecrypted(file.Path, file.Secrets)
	tree, err := yamlfile.ParseOne(file.Path, file.Text)
	if tree != nil && !yamlfile.IsMap(tree) {
		return nil, finding.InvalidValue.Errorf("a data file must be a mapping").At(finding.Source{File: file.Path, Line: tree.Line})
	}
	return tree, err
}

// patchesFor returns a node's patches in order.
func (l *library) patchesFor(node *spec.Node, installer schematic.Installer) ([]*machineconfig.Patch, error) {
	var patches []*machineconfig.Patch
	var scope scoped
	for _, entry := range node.Patches {
		for _, source := range l.entries[entry] {
			patch := source.patch
			if source.template != nil {
				if scope.Scope == nil {
					full := l.scopeFor(node, installer)
					scope = l.forTemplates(full, full)
				}
				var err error
				if patch, err = l.run(source.template, scope); err != nil {
					return nil, err
				}
			}
			patches = append(patches, patch)
		}
	}
	return patches, nil
}

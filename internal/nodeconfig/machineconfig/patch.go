package machineconfig

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/siderolabs/talos/pkg/machinery/config/config"
	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"github.com/siderolabs/talos/pkg/machinery/config/configpatcher"
	"github.com/siderolabs/talos/pkg/machinery/config/container"
	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/suggest"
	"github.com/talward/talward/internal/base/yamlfile"
)

const deleteKey = "$patch"

func isDelete(node *yaml.Node) bool { return yamlfile.Text(yamlfile.Get(node, deleteKey)) == "delete" }

// Patch is a strategic merge patch of any number of documents, or an RFC 6902 patch.
type Patch struct{ edits []*edit }

// edit is what a patch does to one document.
type edit struct {
	id   ID
	file string
	tree *yaml.Node
	// typed is the edit as Talos decodes it: its deletions, then its body. It is
	// nil when the edit has anything that the library does not know.
	typed []config.Document
	// own says that the edit is made of the cluster file's fields, and is no patch of the user's.
	own bool
	// operations is set for an RFC 6902 patch.
	operations []operation
	// fresh holds what the edit makes of a config that lacks its document.
	fresh sync.Map
	// blamed holds the line that each validation error comes from.
	blamed sync.Map
}

func (e *edit) at(node *yaml.Node) finding.Source {
	return finding.Source{File: e.file, Line: node.Line}
}

// NewPatch makes a patch from the YAML documents of a file. With no documents
// it changes nothing.
func NewPatch(file string, documents []*yaml.Node) (*Patch, error) {
	patch := &Patch{}
	bodies := map[ID]*yaml.Node{}
	room := maxOperations
	for _, tree := range documents {
		e := &edit{id: idOf(tree), file: file, tree: tree}
		var err error
		switch {
		case len(tree.Content) == 0 && tree.Kind != yaml.ScalarNode:
			continue
		case yamlfile.IsList(tree) && len(tree.Content) > room:
			err = finding.PatchInvalid.Errorf("the patch is past the limit of %d RFC 6902 operations", maxOperations).
				At(e.at(tree.Content[room])).Fixf("write it as a strategic merge patch")
		case yamlfile.IsList(tree):
			room -= len(tree.Content)
			err = e.parseOperations()
		case yamlfile.IsMap(tree):
			err = e.parseMerge()
		default:
			err = finding.PatchInvalid.Errorf("a patch is a mapping or a list of RFC 6902 operations, not a single value").At(e.at(tree))
		}
		if err != nil {
			return nil, err
		}
		if e.operations == nil && hasBody(tree) {
			if first := bodies[e.id]; first != nil {
				return nil, finding.Duplicate.Errorf("document %s is already on line %d of this patch", e.id, first.Line).
					At(e.at(tree)).Fixf("merge the two, or move one to a file of its own")
			}
			bodies[e.id] = tree
		}
		patch.edits = append(patch.edits, e)
	}
	// Talos carries out all of a file's v1alpha1 deletions before it merges.
	deletesOnly := func(e *edit) int {
		if e.id == Legacy && e.operations == nil && !hasBody(e.tree) {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(patch.edits, func(a, b *edit) int { return cmp.Compare(deletesOnly(a), deletesOnly(b)) })
	return patch, nil
}

// ParsePatch is NewPatch for text whose lines are not those of its file.
func ParsePatch(file string, text []byte, fileLine func(int) int) (*Patch, error) {
	documents, err := yamlfile.Parse(file, text)
	if problem, ok := errors.AsType[finding.Finding](err); ok {
		problem.Source.Line = fileLine(problem.Source.Line)
		return nil, problem
	}
	for i, document := range documents {
		documents[i] = yamlfile.Clone(document, func(n *yaml.Node) { n.Line = fileLine(n.Line) })
	}
	return NewPatch(file, documents)
}

// hasBody reports whether anything is left of a patch without its deletions.
func hasBody(node *yaml.Node) bool {
	switch {
	case isDelete(node):
		return false
	case len(node.Content) == 0:
		return true
	}
	for _, value := range yamlfile.Entries(node) {
		if hasBody(value) {
			return true
		}
	}
	return slices.ContainsFunc(yamlfile.Items(node), hasBody)
}

func (e *edit) parseMerge() error {
	invalid := func(node *yaml.Node, format string, args ...any) finding.Finding {
		return finding.PatchInvalid.Errorf(format, args...).At(e.at(node))
	}
	apiVersion := yamlfile.Get(e.tree, "apiVersion")
	switch {
	case e.id == Legacy && apiVersion != nil:
		return invalid(apiVersion, "a document with apiVersion needs a kind too")
	case e.id == Legacy && isDelete(e.tree):
		return invalid(e.tree, "the v1alpha1 document cannot be deleted")
	case e.id != Legacy && apiVersion == nil:
		return invalid(e.tree, "document %s has no apiVersion", e.id).Fixf("add apiVersion: v1alpha1")
	case e.id != Legacy && apiVersion.Value != "v1alpha1" && (shapeOf(e.id.Kind) != nil || !strings.HasSuffix(e.id.Kind, "Config")):
		return invalid(apiVersion, "%s with apiVersion %s is not a Talos document", e.id.Kind, apiVersion.Value).
			Fixf("Talos documents have apiVersion: v1alpha1; Kubernetes objects go in cluster.inlineManifests")
	}
	if root := shapeOf(e.id.Kind); root == nil && isDelete(e.tree) {
		if meant := nearestKind(e.id.Kind); meant != "" {
			return invalid(e.tree, "Talos has no kind %s; did you mean %s?", e.id.Kind, meant)
		}
	}
	if err := e.checkDirectives(e.tree); err != nil {
		return err
	}

	known, whole := libraryPart(e.tree)
	if known == nil {
		return nil
	}
	load := func(tree *yaml.Node) ([]config.Document, error) {
		return decode(tree, configloader.WithAllowPatchDelete())
	}
	typed, err := load(known)
	if err != nil {
		path, node := narrow(known, func(part *yaml.Node) bool { _, partErr := load(part); return partErr != nil })
		return invalid(node, "%s: %v", fieldName(e.id, path), err)
	}
	if whole {
		e.typed = typed
	}
	return nil
}

// checkDirectives catches a $patch that Talos would take for an ordinary key.
func (e *edit) checkDirectives(node *yaml.Node) error {
	if key, value := yamlfile.Entry(node, deleteKey); key != nil && value.Value != "delete" {
		return finding.PatchInvalid.Errorf("Talos has only $patch: delete").At(e.at(key)).
			Fixf("to replace a value, delete it in one patch and set it in the next")
	}
	for _, child := range node.Content {
		if err := e.checkDirectives(child); err != nil {
			return err
		}
	}
	return nil
}

func nearestKind(kind string) string {
	var kinds []string
	for known := range shapes() {
		kinds = append(kinds, known)
	}
	slices.Sort(kinds)
	return cmp.Or(suggest.Within(kind, kinds, 2), suggest.Within(kind+"Config", kinds, 0))
}

// narrow finds the smallest part of a document that still fails, for errors
// that say neither where nor which. It returns that part's path, and the node
// whose line to show.
func narrow(document *yaml.Node, fails func(part *yaml.Node) bool) (Path, *yaml.Node) {
	id := idOf(document)
	var header []*yaml.Node
	for key, value := range yamlfile.Entries(document) {
		if isHeader(id, key.Value) {
			header = append(header, key, value)
		}
	}
	var descend func(node, at *yaml.Node, path Path, wrap func(...*yaml.Node) *yaml.Node) (Path, *yaml.Node)
	descend = func(node, at *yaml.Node, path Path, wrap func(...*yaml.Node) *yaml.Node) (Path, *yaml.Node) {
		if fails(wrap()) {
			return path, at
		}
		for key, value := range yamlfile.Entries(node) {
			if (len(path) > 0 || !isHeader(id, key.Value)) && key.Value != deleteKey && fails(wrap(key, value)) {
				return descend(value, key, path.key(key.Value), func(content ...*yaml.Node) *yaml.Node {
					return wrap(key, yamlfile.WithContent(value, content...))
				})
			}
		}
		for i, item := range yamlfile.Items(node) {
			if fails(wrap(item)) {
				return descend(item, item, path.index(i), func(content ...*yaml.Node) *yaml.Node {
					return wrap(yamlfile.WithContent(item, content...))
				})
			}
		}
		return path, at
	}
	return descend(document, document, nil, func(content ...*yaml.Node) *yaml.Node {
		return yamlfile.WithContent(document, slices.Concat(header, content)...)
	})
}

// Apply returns the config with the patches applied in order.
func (c *Config) Apply(patches ...*Patch) (*Config, error) {
	result := &Config{documents: slices.Clone(c.documents), base: cmp.Or(c.base, c), applied: slices.Clone(c.applied)}
	for _, patch := range patches {
		for _, e := range patch.edits {
			if err := result.edit(e); err != nil {
				return nil, err
			}
		}
	}
	return result, nil
}

func (c *Config) edit(e *edit) error {
	c.applied = append(c.applied, e)
	i := c.index(e.id)
	if isDelete(e.tree) {
		// Talos's own patcher panics when the document is absent.
		if i >= 0 {
			c.documents = slices.Delete(c.documents, i, i+1)
		}
		return nil
	}
	document, err := e.applyOnce(c.Document(e.id))
	switch {
	case err != nil:
		return err
	case i >= 0:
		c.documents[i] = document
	default:
		c.add(document)
	}
	return nil
}

// applyOnce remembers each result, so that like nodes share it.
func (e *edit) applyOnce(before *Document) (*Document, error) {
	results := &e.fresh
	if before != nil {
		results = &before.results
	}
	if cached, ok := results.Load(e); ok {
		return cached.(*Document), nil
	}
	after, err := e.apply(before)
	if err != nil {
		return nil, err
	}
	after.parent, after.edit = before, e
	shared, _ := results.LoadOrStore(e, after)
	return shared.(*Document), nil
}

func (e *edit) apply(before *Document) (*Document, error) {
	if e.operations != nil {
		return e.applyOperations(before)
	}
	after, err := e.merge(before)
	if err == nil {
		return after, nil
	}
	path, node := narrow(e.tree, func(tree *yaml.Node) bool {
		part := &edit{id: e.id, tree: tree}
		if part.parseMerge() != nil {
			return false
		}
		_, partErr := part.merge(before)
		return partErr != nil
	})
	if errors.Is(err, configloader.ErrLookupFailed) {
		return nil, finding.PatchInvalid.Errorf("%s cannot be deleted: the config does not have it", fieldName(e.id, path)).
			At(e.at(node)).Fixf("remove the deletion, or move it to the pool whose nodes have this value")
	}
	reason := err.Error()
	if at := strings.Index(reason, "merge type mismatch"); at >= 0 {
		reason = "its type differs from the value that is there (" + reason[at:] + ")"
	}
	if yamlfile.IsNull(follow(e.tree, path)) {
		return nil, finding.PatchInvalid.Errorf("%s is empty, and Talos cannot merge that", fieldName(e.id, path)).
			At(e.at(node)).Fixf("give it a value or take it out")
	}
	return nil, finding.PatchInvalid.Errorf("%s cannot be merged: %s", fieldName(e.id, path), reason).
		At(e.at(node)).Fixf("delete the earlier value first, with $patch: delete")
}

func (e *edit) merge(before *Document) (after *Document, err error) {
	defer recoverInto(&err)
	if e.typed == nil || hasTellingEmptyList(e.tree) || before != nil && (before.raw != nil || before.hasOwnSelector()) {
		tree, err := mergeDocument(e.id, before.Tree(), e.tree)
		if err != nil {
			return nil, err
		}
		return newDocument(tree)
	}
	if before == nil {
		if _, deletes := e.typed[0].(configloader.Selector); deletes {
			return nil, configloader.ErrLookupFailed
		}
		return fromTyped(e.typed[0]), nil
	}

	left, err := container.New(unshared(before.typed))
	if err != nil {
		return nil, err
	}
	right, err := container.New(e.typed...)
	if err != nil {
		return nil, err
	}
	merged, err := configpatcher.StrategicMerge(left, configpatcher.NewStrategicMergePatch(right))
	if err != nil {
		return nil, err
	}
	return fromTyped(merged.Documents()[0]), nil
}

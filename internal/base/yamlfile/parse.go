package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
)

// Limits on one file, counted after aliases are expanded.
const (
	MaxDepth    = 100
	MaxNodes    = 2_000_000
	MaxExpanded = 4 * MaxSize
)

// Parse returns the root of each document that is not empty. Aliases and merge
// keys are resolved, so the trees hold only mappings, sequences and scalars. An
// anchored node is shared by its uses: treat trees as read-only.
func Parse(name string, text []byte) (documents []*yaml.Node, err error) {
	defer func() {
		// The parser panics on some malformed input.
		if cause := recover(); cause != nil {
			documents, err = nil, syntaxError(name, text, fmt.Errorf("%v", cause))
		}
	}()
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	resolver := resolver{name: name, anchored: map[*yaml.Node]*extent{}}
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, syntaxError(name, text, err)
		}
		for _, root := range document.Content {
			resolved, _, err := resolver.resolve(root, 0)
			if err != nil {
				return nil, err
			}
			if !IsNull(resolved) {
				documents = append(documents, resolved)
			}
		}
	}
}

// ParseOne parses a file that holds at most one document. It returns nil for an
// empty file.
func ParseOne(name string, text []byte) (*yaml.Node, error) {
	documents, err := Parse(name, text)
	if len(documents) > 1 {
		return nil, finding.Syntax.Errorf("a second document starts here, and the file may hold only one").
			At(finding.Source{File: name, Line: documents[1].Line})
	}
	if len(documents) == 0 {
		return nil, err
	}
	return documents[0], nil
}

var (
	errorPosition = regexp.MustCompile(`(?: at )?line (\d+)(?:, column \d+)?`)
	errorOffset   = regexp.MustCompile(`^offset (\d+): `)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
	// Text pasted from a web page may have a non-breaking space after a key.
	stuckKey = regexp.MustCompile(`^[ -]*[\w./-]+:\x{a0}`)
)

const stuckKeyFix = "put a plain space after the colon: this line or the one above has a non-breaking one"

func syntaxError(name string, text []byte, err error) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	lineAt := func(offset int) int { return 1 + bytes.Count(text[:min(max(offset, 0), len(text))], []byte("\n")) }
	source := finding.Source{File: name}
	if positions := errorPosition.FindAllStringSubmatch(message, -1); positions != nil {
		source.Line, _ = strconv.Atoi(positions[len(positions)-1][1])
		message = strings.TrimLeft(strings.ReplaceAll(errorPosition.ReplaceAllString(message, ""), ": : ", ": "), ": ")
	} else if match := errorOffset.FindStringSubmatch(message); match != nil {
		offset, _ := strconv.Atoi(match[1])
		source.Line, message = lineAt(offset), message[len(match[0]):]
	}
	fix := ""
	if match := unknownAnchor.FindStringSubmatch(message); match != nil {
		// The name is left out: it may be a password that starts with a star.
		source.Line = lineAt(bytes.Index(text, []byte("*"+match[1])))
		message, fix = "an alias names an anchor that is not defined above it", "put a value that starts with * in quotes"
	}
	lines := bytes.Split(text, []byte("\n"))
	source.Line = min(source.Line, max(len(lines)-1, 1))
	if source.Line > 0 {
		switch line := string(lines[source.Line-1]); {
		case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
			fix = "indent with spaces: this line has a tab"
		case strings.HasPrefix(strings.TrimLeft(line, " "), "\u00a0"):
			fix = "indent with plain spaces: this line has a non-breaking one"
		case strings.HasPrefix(line, "```"):
			fix = "remove the Markdown fence around the YAML"
		// The parser notices only on the line below.
		case slices.ContainsFunc(lines[max(source.Line-2, 0):source.Line], stuckKey.Match):
			fix = stuckKeyFix
		case strings.Contains(line, ": *") && fix == "":
			fix = "put a value that starts with * in quotes"
		}
	}
	if strings.Contains(message, "exceeded max depth") {
		return tooDeep(source)
	}
	return finding.Syntax.Errorf("not valid YAML: %s", message).At(source).Fixf("%s", fix)
}

func tooDeep(source finding.Source) error {
	return finding.FileTooLarge.Errorf("values are nested deeper than the limit of %d levels", MaxDepth).At(source)
}

// extent is the size of a tree with its aliases written out.
type extent struct{ nodes, bytes, depth int }

type resolver struct {
	name string
	// anchored holds nil for an anchor that is still being resolved.
	anchored map[*yaml.Node]*extent
	total    extent
}

func (r *resolver) at(node *yaml.Node) finding.Source {
	return finding.Source{File: r.name, Line: node.Line}
}

// resolve rewrites the tree in place and returns its root and height.
func (r *resolver) resolve(node *yaml.Node, depth int) (*yaml.Node, int, error) {
	if node.Kind == yaml.AliasNode {
		size := r.anchored[node.Alias]
		if size == nil {
			return nil, 0, finding.Syntax.Errorf("an alias refers to the value that contains it").At(r.at(node))
		}
		return node.Alias, size.depth, r.charge(node, extent{size.nodes, size.bytes, depth + size.depth})
	}

	before := r.total
	if err := r.charge(node, extent{1, len(node.Value), depth}); err != nil {
		return nil, 0, err
	}
	height := 0
	for i, child := range node.Content {
		resolved, childHeight, err := r.resolve(child, depth+1)
		if err != nil {
			return nil, 0, err
		}
		node.Content[i], height = resolved, max(height, childHeight+1)
	}
	if node.Kind == yaml.MappingNode {
		if err := r.flatten(node); err != nil {
			return nil, 0, err
		}
	}
	if node.Anchor != "" {
		node.Anchor = ""
		r.anchored[node] = &extent{r.total.nodes - before.nodes, r.total.bytes - before.bytes, height}
	}
	return node, height, nil
}

func (r *resolver) charge(node *yaml.Node, size extent) error {
	r.total.nodes += size.nodes
	r.total.bytes += size.bytes
	switch {
	case size.depth > MaxDepth:
		return tooDeep(r.at(node))
	case r.total.nodes > MaxNodes || r.total.bytes > MaxExpanded:
		return finding.FileTooLarge.Errorf("with its aliases expanded the file is past the limit of %d values or %d MiB",
			MaxNodes, MaxExpanded>>20).At(r.at(node))
	}
	return nil
}

// flatten rejects duplicate keys and writes merge keys out.
func (r *resolver) flatten(mapping *yaml.Node) error {
	isMerge := func(key *yaml.Node) bool { return key.Value == "<<" && key.ShortTag() == "!!merge" }
	seen := make(map[string]*yaml.Node, len(mapping.Content)/2)
	merges := false
	for key, value := range Entries(mapping) {
		switch first := seen[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			return finding.Syntax.Errorf("a key must be plain text").At(r.at(key)).
				Fixf("if this is a {{ template }}, give the file the extension .tpl")
		case value.Line > key.Line && value.Style == 0 && stuckKey.MatchString(value.Value):
			return finding.Syntax.Errorf("this line reads as text, not as a key and its value").At(r.at(value)).Fixf(stuckKeyFix)
		case isMerge(key):
			merges = true
		case first != nil:
			return finding.Duplicate.Errorf("key %q is already set on line %d", key.Value, first.Line).At(r.at(key))
		default:
			seen[key.Value] = key
		}
	}
	if !merges {
		return nil
	}

	var content []*yaml.Node
	for key, value := range Entries(mapping) {
		if !isMerge(key) {
			content = append(content, key, value)
			continue
		}
		sources := []*yaml.Node{value}
		if value.Kind == yaml.SequenceNode {
			sources = value.Content
		}
		for _, source := range sources {
			if source.Kind != yaml.MappingNode {
				return finding.Syntax.Errorf("<< takes a mapping or a list of mappings").At(r.at(key))
			}
			for key, value := range Entries(source) {
				if seen[key.Value] == nil {
					seen[key.Value] = key
					content = append(content, key, value)
				}
			}
		}
	}
	mapping.Content = content
	return nil
}

package tpl

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"regexp"
	"slices"
	"sort"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"
)

// Tie says what a part of the output has to do with the scope's secrets.
type Tie int

// The ties, from the weakest.
const (
	Unrelated Tie = iota
	// Chosen text is public, but a secret decided that it is there.
	Chosen
	// Made text is a secret, or computed from one.
	Made
)

// Output is what a run wrote.
type Output struct {
	Text []byte
	// lines has the template's line for each of Text's.
	lines []int
	spans []span
	scope *Scope
}

type span struct {
	start, end int
	tie        Tie
}

// Line returns the line of the template that wrote a line of the output, even after
// loops and conditions.
func (o *Output) Line(line int) int {
	last := len(o.lines)
	if last > 1 && bytes.HasSuffix(o.Text, []byte("\n")) {
		last--
	}
	return o.lines[min(max(line, 1), last)-1]
}

// Key is equal for two outputs with the same text from the same lines.
func (o *Output) Key() string {
	key := binary.AppendUvarint(nil, uint64(len(o.lines)))
	for _, line := range o.lines {
		key = binary.AppendUvarint(key, uint64(line))
	}
	return string(append(key, o.Text...))
}

// Tied reports whether any part has to do with a secret.
func (o *Output) Tied() bool { return len(o.spans) > 0 }

// Secrets returns the parts that are made from one.
func (o *Output) Secrets() (secrets []string) {
	for _, s := range o.spans {
		if text := string(bytes.TrimSpace(o.Text[s.start:s.end])); s.tie == Made && text != "" && !o.scope.public[text] {
			secrets = append(secrets, text)
		}
	}
	return secrets
}

// Ties returns the keys and values that have to do with a secret, given Text as parsed YAML.
func (o *Output) Ties(documents []*yaml.Node) map[*yaml.Node]Tie {
	// Aliases share nodes and merge keys move them, so they are put back in the text's order.
	seen := map[*yaml.Node]bool{}
	var scalars []*yaml.Node
	var collect func(nodes []*yaml.Node)
	collect = func(nodes []*yaml.Node) {
		for _, node := range nodes {
			if seen[node] {
				continue
			}
			if seen[node] = true; node.Kind == yaml.ScalarNode && node.Value != "" {
				scalars = append(scalars, node)
			}
			collect(node.Content)
		}
	}
	collect(documents)
	slices.SortFunc(scalars, func(a, b *yaml.Node) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) })
	starts := offsets(o.Text, scalars)

	// A scalar is taken to reach up to the next.
	ties := map[*yaml.Node]Tie{}
	for _, s := range o.spans {
		part := o.Text[s.start:s.end]
		// What quote, toYaml and nindent put first belongs to no earlier scalar.
		start := s.end - len(bytes.TrimLeftFunc(part, unicode.IsSpace))
		first := sort.SearchInts(starts, start+1) - 1
		if first >= 0 && isComment(o.Text[starts[first]:s.end], start-starts[first], scalars[first]) {
			continue
		}
		if next := first + 1; next < len(starts) && starts[next] < s.end && isPunctuation(o.Text[start:starts[next]]) {
			first = next
		}
		for i := max(first, 0); start < s.end && i < len(starts) && starts[i] < s.end; i++ {
			if s.tie == Chosen || !o.scope.public[scalars[i].Value] {
				ties[scalars[i]] = max(ties[scalars[i]], s.tie)
			}
		}
	}
	return ties
}

// isComment reports whether text, which starts with a scalar, is all comment from an offset on.
func isComment(text []byte, from int, scalar *yaml.Node) bool {
	// In quotes or in a block, a # starts no comment.
	if strings.Contains(scalar.Value, "#") {
		return false
	}
	line := max(bytes.LastIndexAny(bytes.TrimRight(text, "\r\n"), "\r\n\u0085\u2028\u2029"), 0)
	return line < from && commentStart.Match(text[line:from])
}

var commentStart = regexp.MustCompile(`\s#`)

func isPunctuation(text []byte) bool { return len(bytes.Trim(text, "-[{ \n")) == 0 }

// offsets returns where sorted nodes start. It counts lines and columns as the YAML parser does.
func offsets(text []byte, nodes []*yaml.Node) []int {
	starts := make([]int, 0, len(nodes))
	line, column := 1, 1
	for offset, r := range string(text) {
		for next := len(starts); next < len(nodes) && cmp.Or(nodes[next].Line-line, nodes[next].Column-column) <= 0; next++ {
			starts = append(starts, offset)
		}
		switch {
		case r == '\r' && bytes.HasPrefix(text[offset:], []byte("\r\n")), r == '\uFEFF' && offset == 0:
		case r == '\n', r == '\r', r == '\u0085', r == '\u2028', r == '\u2029':
			line, column = line+1, 1
		default:
			column++
		}
	}
	return starts
}

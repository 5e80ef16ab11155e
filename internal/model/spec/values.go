package spec

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/yamlfile"
)

// Block is embedded in everything that the file can set, and says where it did.
type Block struct{ Source finding.Source }

// IsSet reports whether the file sets the value.
func (b Block) IsSet() bool { return b.Source.Line != 0 }

func (b *Block) place(source finding.Source) { b.Source = source }

// Text is a scalar as it was written: 1.10, 007 and on stay what they are.
type Text struct {
	Block
	Value string
}

func (t *Text) decode(d *decoder, node *yaml.Node, at place) {
	if node.Kind != yaml.ScalarNode {
		d.wrongShape(node, at, "a single value")
		return
	}
	t.Source, t.Value = d.source(node), node.Value
	if len(at.enum) > 0 && !slices.Contains(at.enum, t.Value) {
		d.invalid(t.Source, "%s is %q, and must be %s", at.path, t.Value, strings.Join(at.enum, " or "))
	}
}

// Values returns the text of each item.
func Values(texts []Text) []string {
	var values []string
	for _, text := range texts {
		values = append(values, text.Value)
	}
	return values
}

// Bool is a flag.
type Bool struct {
	Block
	Value bool
}

func (b *Bool) decode(d *decoder, node *yaml.Node, at place) {
	b.Source = d.source(node)
	switch strings.ToLower(node.Value) {
	case "true", "yes", "on":
		b.Value = true
	case "false", "no", "off":
	default:
		d.wrongShape(node, at, "true or false")
	}
}

// Int is a whole number that is not negative.
type Int struct {
	Block
	Value int
}

func (i *Int) decode(d *decoder, node *yaml.Node, at place) {
	base := 10
	if strings.HasPrefix(node.Value, "0x") {
		base = 0
	}
	value, err := strconv.ParseUint(node.Value, base, 63)
	if err != nil {
		d.wrongShape(node, at, "a whole number")
		return
	}
	i.Source, i.Value = d.source(node), int(value)
}

// Raw is a mapping whose shape is not talward's business.
type Raw struct {
	Block
	Node *yaml.Node
}

func (r *Raw) decode(d *decoder, node *yaml.Node, at place) {
	if !yamlfile.IsMap(node) {
		d.wrongShape(node, at, "a mapping")
		return
	}
	r.Source, r.Node = d.source(node), node
}

// Map is a mapping in the order of the file.
type Map[T any] []Entry[T]

// Entry is one key of a Map.
type Entry[T any] struct {
	Key   Text
	Value T
}

func (m *Map[T]) decode(d *decoder, node *yaml.Node, at place) {
	if !yamlfile.IsMap(node) {
		d.wrongShape(node, at, "a mapping")
		return
	}
	for key, value := range yamlfile.Entries(node) {
		entry := Entry[T]{Key: Text{Block{d.source(key)}, key.Value}}
		inner := at.child(key)
		if text, isText := any(&entry.Value).(*Text); isText {
			// Here null is text like any other, and nothing is the empty string.
			text.decode(d, value, inner)
			text.Source = entry.Key.Source
		} else {
			// Node names may start with x-, so only pools can hide anchors that way.
			if _, isPool := any(&entry.Value).(*Pool); isPool && isFree(key.Value) {
				continue
			}
			if yamlfile.IsNull(value) {
				value = yamlfile.Map()
			}
			d.value(value, reflect.ValueOf(&entry.Value).Elem(), inner)
		}
		*m = append(*m, entry)
	}
}

func (Map[T]) element() reflect.Type { return reflect.TypeFor[T]() }

// shorthand is implemented by mappings that can also be written as one value.
type shorthand interface {
	expand(d *decoder, text Text)
}

func (s *Secrets) expand(_ *decoder, text Text) { s.Path = text }

func (k *Disk) expand(_ *decoder, text Text) { k.Path = text }

func (t *Taint) expand(d *decoder, text Text) {
	pair, effect, found := strings.Cut(text.Value, ":")
	if !found || !slices.Contains([]string{"NoSchedule", "PreferNoSchedule", "NoExecute"}, effect) {
		d.invalid(text.Source, "taint %q must end in :NoSchedule, :PreferNoSchedule or :NoExecute", text.Value)
	}
	key, value, _ := strings.Cut(pair, "=")
	t.Key, t.Value, t.Effect = Text{text.Block, key}, Text{text.Block, value}, Text{text.Block, effect}
}

func (data *Data) decode(d *decoder, node *yaml.Node, at place) {
	sources := []*yaml.Node{node}
	if yamlfile.IsList(node) {
		sources = node.Content
	}
	for _, source := range sources {
		switch {
		case yamlfile.IsMap(source):
			*data = append(*data, DataSource{Inline: source})
		case yamlfile.Text(source) != "":
			*data = append(*data, DataSource{Path: Text{Block{d.source(source)}, source.Value}})
		default:
			d.wrongShape(source, at, "a mapping or a file name")
		}
	}
}

func (p *Patch) decode(d *decoder, node *yaml.Node, at place) {
	p.Source = d.source(node)
	switch {
	case yamlfile.IsMap(node) && yamlfile.Get(node, "op") != nil:
		p.Inline = yamlfile.List(node)
	case node.Kind != yaml.ScalarNode:
		p.Inline = node
	case node.Style&yaml.LiteralStyle != 0 || strings.Contains(strings.TrimSpace(node.Value), "\n"):
		p.Text = node.Value
	case node.Value == "":
		d.wrongShape(node, at, "a path or a patch")
	default:
		p.Path = node.Value
	}
}

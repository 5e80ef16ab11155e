package machineconfig

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/siderolabs/talos/pkg/machinery/config/config"
	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"github.com/siderolabs/talos/pkg/machinery/config/encoder"
	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/yamlfile"
)

// ID tells a document from the others of its config.
type ID struct{ Kind, Name string }

// Legacy is the v1alpha1 document, which has no kind of its own.
var Legacy = ID{Kind: "v1alpha1"}

func (id ID) String() string {
	if id.Name == "" {
		return id.Kind
	}
	return id.Kind + "/" + id.Name
}

func idOf(tree *yaml.Node) ID {
	kind := yamlfile.Text(yamlfile.Get(tree, "kind"))
	if kind == "" {
		return Legacy
	}
	return ID{Kind: kind, Name: yamlfile.Text(yamlfile.Get(tree, "name"))}
}

// Header returns the keys that name the document in a patch.
func (id ID) Header() *yaml.Node {
	header := yamlfile.Map()
	if id == Legacy {
		return header
	}
	header = yamlfile.With(header, "apiVersion", yamlfile.String("v1alpha1"))
	header = yamlfile.With(header, "kind", yamlfile.String(id.Kind))
	if id.Name != "" {
		header = yamlfile.With(header, "name", yamlfile.String(id.Name))
	}
	return header
}

func isHeader(id ID, key string) bool {
	return id != Legacy && (key == "apiVersion" || key == "kind" || key == "name")
}

// Document is one YAML document of a config.
type Document struct {
	ID ID
	// typed is as much of the document as the library knows, or nil.
	typed config.Document
	// raw is the whole document when that is more than the library knows.
	raw *yaml.Node

	// The document is parent with edit applied. edit is nil for a document that
	// was generated or read whole, and parent for one that edit added.
	parent *Document
	edit   *edit
	// generated says that Talos's generator wrote the document.
	generated bool
	// results holds what each *edit makes of this document.
	results sync.Map
	// checked holds the findings on the document for each Talos release.
	checked sync.Map
	// views holds this v1alpha1 document with each set of 1.14 documents folded in.
	views sync.Map

	encodeOnce sync.Once
	encoded    []byte
	encodeErr  error

	parseOnce sync.Once
	parsed    config.Document

	treeOnce sync.Once
	tree     *yaml.Node

	secretsOnce sync.Once
	secrets     map[string]bool
}

func fromTyped(typed config.Document) *Document {
	id := ID{Kind: typed.Kind()}
	if named, ok := typed.(config.NamedDocument); ok {
		id.Name = named.Name()
	}
	return &Document{ID: id, typed: typed}
}

func newDocument(tree *yaml.Node) (*Document, error) {
	id := idOf(tree)
	known, whole := libraryPart(tree)
	document := &Document{ID: id}
	if !whole || hasTellingEmptyList(tree) {
		document.raw = tree
	}
	if known == nil {
		return document, nil
	}
	decoded, err := decode(known)
	if err != nil {
		return nil, err
	}
	if len(decoded) != 1 {
		return nil, errors.New("the document is empty")
	}
	document.typed = decoded[0]
	return document, nil
}

// decode runs Talos's decoder on one document.
func decode(tree *yaml.Node, options ...configloader.Opt) (documents []config.Document, err error) {
	defer recoverInto(&err)
	text, err := yamlfile.Marshal(tree)
	if err != nil {
		return nil, err
	}
	if idOf(tree) == Legacy && yamlfile.Get(tree, "machine") == nil && yamlfile.Get(tree, "cluster") == nil {
		// Talos knows the v1alpha1 document only by some of its keys.
		text = append([]byte("machine: null\n"), strings.TrimPrefix(string(text), "{}\n")...)
	}
	provider, err := configloader.NewFromBytes(text, options...)
	if errors.Is(err, configloader.ErrNoConfig) {
		return nil, nil
	} else if err != nil {
		return nil, errors.New(tidyDecodeError(err.Error()))
	}
	return provider.Documents(), nil
}

// recoverInto turns a panic into an error. The library panics on some configs
// that decode, such as a list with a null item.
func recoverInto(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the Talos library cannot handle it: %v", cause)
	}
}

var decodeNoise = regexp.MustCompile("error decoding document [^:]*: |error decoding \\S* to \\S+: |yaml: construct errors:|" +
	"error processing patch delete statements at |line \\d+: | `[^`]*`")

var yamlTags = strings.NewReplacer("cannot construct !!", "Talos cannot read this ", "!!", "", " into ", " as ")

// tidyDecodeError drops line numbers, which are not the user's, and quoted
// values, which may be secret.
func tidyDecodeError(message string) string {
	if before, _, found := strings.Cut(message, "unknown keys found during decoding"); found {
		message = before + "it has a key that Talos does not know"
	}
	return yamlTags.Replace(strings.Join(strings.Fields(decodeNoise.ReplaceAllString(message, "")), " "))
}

// Bytes encodes the document.
func (d *Document) Bytes() ([]byte, error) {
	d.encodeOnce.Do(func() {
		defer recoverInto(&d.encodeErr)
		if d.raw != nil {
			d.encoded, d.encodeErr = yamlfile.Marshal(d.raw)
		} else {
			d.encoded, d.encodeErr = encodeTyped(d.typed)
		}
	})
	return d.encoded, d.encodeErr
}

func encodeTyped(typed config.Document) ([]byte, error) {
	text, err := encoder.NewEncoder(typed, encoder.WithComments(encoder.CommentsDisabled)).Encode()
	// The library always writes this section, which 1.14 has moved away.
	return bytes.Replace(text, []byte("\n    controlPlane: null\n"), []byte("\n"), 1), err
}

// Tree returns the document as Talos would write it, so that two spellings of
// one value compare equal. It is nil for a nil document.
func (d *Document) Tree() *yaml.Node {
	if d == nil {
		return nil
	}
	d.treeOnce.Do(func() {
		if d.tree = d.raw; d.tree == nil {
			// A document that cannot be encoded is reported by Bytes.
			text, _ := d.Bytes()
			d.tree = treeOf(text)
		}
	})
	return d.tree
}

// treeOf parses YAML that an encoder wrote.
func treeOf(text []byte) *yaml.Node {
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil || len(document.Content) == 0 {
		return yamlfile.Map()
	}
	return document.Content[0]
}

// Package machineconfig holds a Talos machine config: it generates, patches,
// validates and compares one, and knows which file and line set each value.
//
// Whatever the Talos library knows goes through that library. Kinds and fields
// that are newer than the library are kept as YAML and merged by the same rules.
//
// Talos 1.14 moved many settings out of the v1alpha1 document. Other packages
// name a setting by its v1alpha1 path, such as "machine.kubelet.image", and
// this package finds it in whichever layout a config uses.
//
// Configs and documents never change once made. Nodes that are alike therefore
// share documents, and the work of patching and encoding them.
package machineconfig

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"sync"

	"github.com/talward/talward/internal/base/yamlfile"
)

// Config is a node's documents, v1alpha1 first.
type Config struct {
	documents []*Document
	// base and applied say how the config was made, for blaming an error on a patch.
	base    *Config
	applied []*edit
}

// Documents returns the documents in order.
func (c *Config) Documents() []*Document { return c.documents }

// Document returns the document with the id, or nil.
func (c *Config) Document(id ID) *Document {
	if i := c.index(id); i >= 0 {
		return c.documents[i]
	}
	return nil
}

func (c *Config) index(id ID) int {
	return slices.IndexFunc(c.documents, func(d *Document) bool { return d.ID == id })
}

// Bytes encodes the config as Talos does, without comments.
func (c *Config) Bytes() ([]byte, error) {
	parts := make([][]byte, len(c.documents))
	for i, document := range c.documents {
		var err error
		if parts[i], err = document.Bytes(); err != nil {
			return nil, err
		}
	}
	return bytes.Join(parts, []byte("---\n")), nil
}

// Hash identifies a config's exact bytes. It is "" for no config.
func Hash(text []byte) string {
	if len(text) == 0 {
		return ""
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

// Parser reads whole configs, such as those on nodes. A document that many
// configs have in common is read once. It is safe for concurrent use.
type Parser struct{ documents sync.Map }

// Parse reads one config.
func Parse(text []byte) (*Config, error) { return new(Parser).Parse(text) }

// Parse reads a config.
func (p *Parser) Parse(text []byte) (*Config, error) {
	config := &Config{}
	// No value can hold this sequence: YAML indents every line of a block.
	for part := range bytes.SplitAfterSeq(text, []byte("\n---\n")) {
		documents, err := p.part(string(part))
		if err != nil {
			return nil, err
		}
		for _, document := range documents {
			config.add(document)
		}
	}
	return config, nil
}

func (p *Parser) part(text string) ([]*Document, error) {
	if cached, ok := p.documents.Load(text); ok {
		return cached.([]*Document), nil
	}
	trees, err := yamlfile.Parse("", []byte(text))
	if err != nil {
		return nil, err
	}
	documents := make([]*Document, len(trees))
	for i, tree := range trees {
		if documents[i], err = newDocument(tree); err != nil {
			return nil, fmt.Errorf("document %s: %w", idOf(tree), err)
		}
	}
	p.documents.Store(text, documents)
	return documents, nil
}

func (c *Config) add(document *Document) {
	if document.ID == Legacy {
		c.documents = slices.Insert(c.documents, 0, document)
	} else {
		c.documents = append(c.documents, document)
	}
}

// Package factory stands in for the Image Factory's store of schematics. It has
// types of its own, so that a wrong id in talward shows in the tests.
package factory

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"sync"

	"go.yaml.in/yaml/v4"
)

// Schematic describes an image.
type Schematic struct {
	// Text is the canonical YAML, and ID its SHA-256.
	ID, Text               string
	KernelArgs, Extensions []string
	Bootloader             string
}

// document has the factory's fields in the factory's order, which the id depends on.
type document struct {
	Overlay struct {
		Image   string         `yaml:"image"`
		Name    string         `yaml:"name"`
		Options map[string]any `yaml:"options,omitempty"`
	} `yaml:"overlay,omitempty"`
	Customization struct {
		KernelArgs []string `yaml:"extraKernelArgs,omitempty"`
		Meta       []struct {
			Key   uint8  `yaml:"key"`
			Value string `yaml:"value"`
		} `yaml:"meta,omitempty"`
		Extensions struct {
			Official []string `yaml:"officialExtensions,omitempty"`
		} `yaml:"systemExtensions,omitempty"`
		Bootloader string `yaml:"bootloader,omitempty"`
		SecureBoot struct {
			WellKnown bool `yaml:"includeWellKnownCertificates,omitempty"`
		} `yaml:"secureboot,omitempty"`
	} `yaml:"customization"`
}

// Parse reads a schematic in YAML or JSON. Like the factory, it takes any name for an extension.
func Parse(text []byte) (Schematic, error) {
	var d document
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&d); err != nil {
		return Schematic{}, err
	}
	canonical, err := yaml.Marshal(d)
	sum := sha256.Sum256(canonical)
	return Schematic{
		ID: hex.EncodeToString(sum[:]), Text: string(canonical),
		KernelArgs: d.Customization.KernelArgs, Extensions: d.Customization.Extensions.Official, Bootloader: d.Customization.Bootloader,
	}, err
}

// Factory holds schematics, and serves them over HTTP.
type Factory struct {
	http.Handler
	mu         sync.Mutex
	schematics map[string]Schematic
}

// New returns a factory that has only the empty schematic.
func New() *Factory {
	routes := http.NewServeMux()
	f := &Factory{Handler: routes, schematics: map[string]Schematic{}}
	routes.HandleFunc("POST /schematics", f.create)
	routes.HandleFunc("GET /schematics/{id}", f.read)
	empty, _ := Parse([]byte("{}"))
	f.Add(empty)
	return f
}

// Add stores a schematic.
func (f *Factory) Add(s Schematic) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.schematics[s.ID] = s
}

// Get returns the schematic with an id.
func (f *Factory) Get(id string) (Schematic, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s, known := f.schematics[id]
	return s, known
}

const largestSchematic = 1 << 20

func (f *Factory) create(w http.ResponseWriter, r *http.Request) {
	var s Schematic
	text, err := io.ReadAll(http.MaxBytesReader(w, r.Body, largestSchematic))
	if err == nil {
		s, err = Parse(text)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	f.Add(s)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusCreated)
	_ = json.NewEncoder(w).Encode(map[string]string{"id": s.ID, "schematic": s.Text})
}

func (f *Factory) read(w http.ResponseWriter, r *http.Request) {
	s, _ := f.Get(r.PathValue("id"))
	if s.Text == "" {
		http.Error(w, "schematic not found", http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", "application/yaml")
	_, _ = io.WriteString(w, s.Text)
}

package machineconfig

import (
	"strings"
	"sync"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/redact"
	"github.com/talward/talward/internal/base/yamlfile"
)

// Secrecy is what the origin of a value says about showing it.
type Secrecy int

// The degrees of secrecy, from the lowest.
const (
	Public Secrecy = iota
	// Encrypted values are shown only where their type cannot hold a secret.
	Encrypted
	// Derived values are what a template made from encrypted data. None is shown.
	Derived
)

// concealed is what is known of files that have both public and secret values. It goes by
// place, because Talos respells some values and a short one is not to be found by its text.
type concealed struct {
	mu     sync.RWMutex
	places map[place]Secrecy
	// public has the values that share a place with a secret, as the items of a list do.
	public map[placed]bool
	keys   map[string]bool
}

type place struct{ file, kind, keys string }

type placed struct {
	place
	text string
}

func placeOf(file string, v Value) place {
	return place{file, v.Document.ID.Kind, strings.Join(v.Path.Keys(), "\x00")}
}

// Conceal records which keys and values in the documents of a patch are secret, and returns
// those values.
func (r *Redactor) Conceal(file string, documents []*yaml.Node, secrecy func(*yaml.Node) Secrecy) (values []*yaml.Node) {
	c := &r.concealed
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.places == nil {
		c.places, c.public, c.keys = map[place]Secrecy{}, map[placed]bool{}, map[string]bool{}
	}
	var walk func(v Value, s *shape, secrecy func(*yaml.Node) Secrecy)
	walk = func(v Value, s *shape, secrecy func(*yaml.Node) Secrecy) {
		for _, item := range v.Items() {
			walk(item, s.item(), secrecy)
		}
		for key := range yamlfile.Entries(v.Node) {
			child, allowed := s.child(key.Value)
			if isTalosWord := allowed && s != nil && s.fields != nil || key.Value == deleteKey; !isTalosWord && secrecy(key) == Derived {
				c.keys[key.Value] = true
				r.Values.AddFrom(file, key.Value)
			}
			walk(v.Get(key.Value), child, secrecy)
		}
		switch at, degree := placeOf(file, v), secrecy(v.Node); {
		case v.Text() == "":
		case degree == Public:
			c.public[placed{at, v.Text()}] = true
		case len(v.Path) != 1 || v.Path[0].Key != "kind" && v.Path[0].Key != "apiVersion":
			c.places[at], values = max(c.places[at], degree), append(values, v.Node)
		}
	}
	walkDocument := func(tree *yaml.Node, secrecy func(*yaml.Node) Secrecy) {
		id := idOf(tree)
		walk(Value{Document: &Document{ID: id}, Node: tree}, shapeOf(id.Kind), secrecy)
	}
	for _, document := range documents {
		if yamlfile.IsMap(document) {
			walkDocument(document, secrecy)
		}
		for _, op := range yamlfile.Items(document) {
			path, value := yamlfile.Get(op, "path"), yamlfile.Get(op, "value")
			if !strings.HasPrefix(yamlfile.Text(path), "/") {
				continue
			}
			// The keys that stand for the pointer are new nodes, on the line that they are given.
			const ofPointer = -1
			walkDocument(underPointer(path.Value, value, ofPointer), func(node *yaml.Node) Secrecy {
				if node.Line == ofPointer {
					return secrecy(path)
				}
				return secrecy(node)
			})
		}
	}
	return values
}

// secrecyOf judges a leaf by the patch that set it.
func (r *Redactor) secrecyOf(v Value) Secrecy {
	c := &r.concealed
	c.mu.RLock()
	defer c.mu.RUnlock()
	if len(c.places)+len(r.Files) == 0 {
		return Public
	}
	at := placeOf(v.Source().File, v)
	if degree := c.places[at]; degree != Public && !c.public[placed{at, v.Text()}] {
		return degree
	} else if r.Files[at.file] {
		return Encrypted
	}
	return Public
}

// Name returns the document and the path of a value as they may be printed.
func (r *Redactor) Name(v Value) (document, path string) {
	id, steps := v.Document.ID, append(Path{}, v.Path...)
	scrub := func(text string, of Value) string {
		// Tracing an origin is slow, and most names have no secret in them.
		if r.Values.Scrub(text) == text {
			return text
		}
		return r.secretsFor(of).Scrub(text)
	}
	if name := v.Document.Root().Get("name"); id.Name != "" && r.secrecyOf(name) == Derived {
		id.Name = redact.Mask
	} else {
		id.Name = scrub(id.Name, name)
	}
	r.concealed.mu.RLock()
	defer r.concealed.mu.RUnlock()
	s := shapeOf(id.Kind)
	for i, step := range steps {
		if step.Index >= 0 {
			s = s.item()
			continue
		}
		child, allowed := s.child(step.Key)
		switch {
		case allowed && s != nil && s.fields != nil:
			// The name of a field is Talos's own word.
		case r.concealed.keys[step.Key]:
			steps[i].Key = redact.Mask
		default:
			steps[i].Key = scrub(step.Key, v)
		}
		s = child
	}
	return id.String(), steps.String()
}

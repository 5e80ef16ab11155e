package machineconfig

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/yamlfile"
)

// hasOwnSelector reports whether install.ephemeral went into the document. The library's
// merge clears a volume's selector and sizes unless the patch repeats them, so it would
// lose that field to any patch of the same volume.
func (d *Document) hasOwnSelector() bool {
	for ; d != nil && d.ID.Kind == "VolumeConfig" && d.edit != nil; d = d.parent {
		if d.edit.own {
			return true
		}
	}
	return false
}

// Fate is what a patch did to one of the cluster file's fields.
type Fate int

const (
	// Replaced is for a patch that gives that very setting another value.
	Replaced Fate = iota
	// Deleted is for one that names that very setting to delete it.
	Deleted
	// Dropped is for one that takes it along with something else.
	Dropped
)

// Overruled is a value from one of the cluster file's fields that the finished config lacks.
type Overruled struct {
	// Own is the value as the field wrote it, at the line From.
	Own  Value
	From finding.Source
	// By is the line of the patch.
	By   finding.Source
	Fate Fate
	// item says that the value is one of the list at its path.
	item bool
}

// IsIn reports whether a config has the field's value.
func (o Overruled) IsIn(c *Config) bool {
	node := follow(c.Document(o.Own.Document.ID).Tree(), o.Own.Path)
	if !o.item {
		return node != nil && yamlfile.Text(node) == o.Own.Text()
	}
	return slices.ContainsFunc(yamlfile.Items(node), func(item *yaml.Node) bool { return sameEntries(item, o.Own.Node) })
}

func sameEntries(a, b *yaml.Node) bool {
	for key, value := range yamlfile.Entries(b) {
		if yamlfile.Text(yamlfile.Get(a, key.Value)) != yamlfile.Text(value) {
			return false
		}
	}
	return len(a.Content) == len(b.Content) && a.Value == b.Value
}

// Overruled compares each value that the fields wrote with the finished config, so it does
// not matter by what kind of patch or merge one was lost.
func (c *Config) Overruled() (all []Overruled) {
	for i, e := range c.applied {
		if !e.own {
			continue
		}
		var walk func(v Value)
		note := func(o Overruled) {
			if o.From = e.at(o.Own.Node); !o.IsIn(c) && c.blameLoss(&o, i) {
				all = append(all, o)
			}
		}
		walk = func(v Value) {
			for key, value := range v.Entries() {
				if len(v.Path) > 0 || !isHeader(e.id, key) {
					walk(value)
				}
			}
			for _, item := range v.Items() {
				note(Overruled{Own: Value{v.Document, v.Path, item.Node}, item: true})
			}
			if v.Node.Kind == yaml.ScalarNode {
				note(Overruled{Own: v})
			}
		}
		walk(Value{Document: &Document{ID: e.id, raw: e.tree}, Node: e.tree})
	}
	return all
}

// blameLoss applies the edits again to find the one after which the value is gone for
// good. It fails for a value that the library never wrote in that spelling.
func (c *Config) blameLoss(o *Overruled, own int) bool {
	replay := &Config{documents: slices.Clone(c.base.documents)}
	var culprit *edit
	for i, e := range c.applied {
		had := i > own && e.id == o.Own.Document.ID && o.IsIn(replay)
		if replay.edit(e) != nil {
			return false
		}
		if had && !o.IsIn(replay) {
			culprit = e
		}
	}
	if culprit == nil || culprit.own {
		return false
	}
	if now := c.Document(o.Own.Document.ID).Root().Get(o.Own.Path.Keys()...); now.Exists() && !o.item {
		o.Fate, o.By = Replaced, now.Source()
		return true
	}
	node, named := culprit.removal(o.Own.Path.Keys(), o.item)
	if o.Fate, o.By = Dropped, culprit.at(node); named {
		o.Fate = Deleted
	}
	return true
}

// removal returns the part of an edit that takes a value away, and whether it names that very value.
func (e *edit) removal(keys []string, item bool) (_ *yaml.Node, named bool) {
	// A selector is one setting, whatever its keys.
	if i := slices.Index(keys, "diskSelector"); i >= 0 {
		keys = keys[:i+1]
	}
	pointer := ""
	for _, key := range keys {
		pointer += "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(key)
	}
	for _, op := range slices.Backward(e.operations) {
		for _, path := range []string{op.text("path"), op.text("from")} {
			if inside := strings.HasPrefix(path, pointer+"/"); inside || strings.HasPrefix(pointer+"/", path+"/") && path != "" {
				return op.node, inside || path == pointer && !item
			}
		}
	}
	node, at := e.tree, e.tree
	for _, key := range keys {
		name, value := yamlfile.Entry(node, key)
		if name == nil {
			return at, false
		}
		node, at = value, name
	}
	return at, !item || slices.ContainsFunc(yamlfile.Items(node), isDelete)
}

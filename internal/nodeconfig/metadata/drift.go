package metadata

import (
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/kubelet"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// Item is a label, or with an effect a taint.
type Item struct {
	Key, Value, Effect string
	Source             finding.Source
	// ByTalos says that the node's config carries it. talward then mends a wrong
	// value, which Talos leaves alone when it is not its own, and never removes it.
	ByTalos bool
}

// ID tells an item from the others on a Node.
func (i Item) ID() string { return strings.TrimSuffix(i.Key+":"+i.Effect, ":") }

// Wanted is what one of the user's own machines should have on its Node.
type Wanted struct {
	Items []Item
	// Dropped are the ids of taints that the node registered with, and no longer should have.
	Dropped []string
	// worker is a worker's config, and nil for a control plane.
	worker *machineconfig.Config
}

// InConfig reports whether a node may give itself a label. A worker may not set
// every one, and Kubernetes then refuses all that Talos writes with it.
func InConfig(node *spec.Node, key string) bool { return node.ControlPlane || kubelet.MaySetLabel(key) }

// For returns what a node should have. Where a patch overrules the file, the config counts.
func For(node *spec.Node, config *machineconfig.Config) (w Wanted) {
	if !node.ControlPlane {
		w.worker = config
	}
	for _, label := range Labels(node.Settings) {
		item := Item{Key: label.Key, Value: label.Value, Source: label.Source, ByTalos: InConfig(node, label.Key)}
		if !item.ByTalos || item.IsIn(config) {
			w.Items = append(w.Items, item)
		}
	}
	for _, taint := range node.Taints {
		item := Item{Key: taint.Key.Value, Value: taint.Value.Value, Effect: taint.Effect.Value, Source: taint.Source, ByTalos: node.ControlPlane}
		if item.IsIn(config) && !IsLifted(item.Key) {
			w.Items = append(w.Items, item)
		}
	}
	return w
}

// IsIn reports whether a config has the item, for Talos to set or for the kubelet to register with.
func (i Item) IsIn(config *machineconfig.Config) bool {
	if i.Effect == "" {
		value := config.Get("machine.nodeLabels").Get(i.Key)
		return value.Exists() && value.Text() == i.Value
	}
	if strings.TrimPrefix(config.Get("machine.nodeTaints").Get(i.Key).Text(), ":") == strings.TrimPrefix(i.Value+":"+i.Effect, ":") {
		return true
	}
	return slices.ContainsFunc(Registered(config), func(other Item) bool { return other.ID() == i.ID() && other.Value == i.Value })
}

// Registered returns the taints that a config has the kubelet register with.
func Registered(config *machineconfig.Config) (taints []Item) {
	for _, taint := range config.Get("machine.kubelet.extraConfig.registerWithTaints").Items() {
		taints = append(taints, Item{Key: taint.Get("key").Text(), Value: taint.Get("value").Text(), Effect: taint.Get("effect").Text()})
	}
	return taints
}

// Dropped returns the ids of the taints that one config registers with and the next does not.
func Dropped(from, to *machineconfig.Config) (ids []string) {
	kept := Registered(to)
	for _, taint := range Registered(from) {
		if !slices.ContainsFunc(kept, func(other Item) bool { return other.ID() == taint.ID() }) {
			ids = append(ids, taint.ID())
		}
	}
	return ids
}

// Owned returns the ids of what talward sets itself, and so removes when the file drops it.
func (w Wanted) Owned() (ids []string) {
	for _, item := range w.Items {
		if !item.ByTalos {
			ids = append(ids, item.ID())
		}
	}
	slices.Sort(ids)
	return ids
}

// Stranded returns the keys that Talos has set, no longer has in its config, and may not
// remove, such as those of a worker that was a control plane. Talos would try for ever,
// and its other labels and its cordon would be refused in the same update.
func (w Wanted) Stranded(node facts.Node) (labels, taints []string) {
	if w.worker == nil {
		return nil, nil
	}
	labels = slices.DeleteFunc(slices.Clone(node.TalosLabels), func(key string) bool {
		return kubelet.MaySetLabel(key) || w.worker.Get("machine.nodeLabels").Get(key).Exists()
	})
	taints = slices.DeleteFunc(slices.Clone(node.TalosTaints), func(key string) bool {
		return w.worker.Get("machine.nodeTaints").Get(key).Exists()
	})
	return labels, taints
}

// Edit is a difference between a Node and the file.
type Edit struct {
	Item
	// Had says that the Node has the item, with the value Old.
	Had    bool
	Old    string
	Remove bool
}

// Edits returns what the Node needs. An edit that keeps the value takes over a label
// that someone else had set.
func (w Wanted) Edits(node facts.Node) (edits []Edit) {
	current := func(item Item) Edit {
		if item.Effect == "" {
			old, had := node.Labels[item.Key]
			return Edit{Item: item, Had: had, Old: old}
		}
		if i := slices.IndexFunc(node.Taints, func(t facts.Taint) bool { return t.Key == item.Key && t.Effect == item.Effect }); i >= 0 {
			return Edit{Item: item, Had: true, Old: node.Taints[i].Value}
		}
		return Edit{Item: item}
	}
	stranded, taintKeys := w.Stranded(node)
	for _, taint := range node.Taints {
		if slices.Contains(taintKeys, taint.Key) {
			stranded = append(stranded, Item{Key: taint.Key, Effect: taint.Effect}.ID())
		}
	}
	for _, item := range w.Items {
		// The config shows whose a taint is, and nothing else shows it for a label.
		unclaimed := !item.ByTalos && item.Effect == "" && !slices.Contains(node.Owned, item.ID())
		if edit := current(item); !edit.Had || edit.Old != item.Value || unclaimed || slices.Contains(stranded, item.ID()) {
			edits = append(edits, edit)
		}
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(node.Owned, w.Dropped, stranded)))) {
		key, effect, _ := strings.Cut(id, ":")
		edit := current(Item{Key: key, Effect: effect})
		if !slices.ContainsFunc(w.Items, func(item Item) bool { return item.ID() == id }) && (edit.Had || slices.Contains(node.Owned, id)) {
			edit.Remove = true
			edits = append(edits, edit)
		}
	}
	return edits
}

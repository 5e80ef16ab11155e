// Package explain says where each value of a node's config comes from.
package explain

import (
	"cmp"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/suggest"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/project/render"
)

// Setting is one place that set a value. Value is safe to print.
type Setting struct {
	Value string `json:"value"`
	// Source is empty for what Talos's generator wrote.
	Source finding.Source `json:"source,omitzero"`
}

// Field is one value of a config.
type Field struct {
	Document string `json:"document"`
	Field    string `json:"field"`
	Setting
	// Overrode lists the earlier settings, the latest first.
	Overrode []Setting `json:"overrode,omitempty"`
}

// Node explains the values at or below a field, or all of them for an empty one.
// The field may be spelt for either layout, or be any part of a name.
func Node(node *render.Node, field string, redactor *machineconfig.Redactor) ([]Field, error) {
	redactor.Learn(node.Config)
	var exact, partial []machineconfig.Value
	var names []string
	for _, document := range node.Config.Documents() {
		for leaf := range document.Root().Leaves() {
			spellings := []string{leaf.Field(), leaf.Setting(), document.ID.Kind, document.ID.String() + "." + leaf.Path.String()}
			if _, path := redactor.Name(leaf); path == leaf.Path.String() {
				names = append(names, leaf.Field())
			}
			switch {
			case document.ID != machineconfig.Legacy && len(leaf.Path) == 1 && leaf.Path[0].Key == "apiVersion":
			case field == "" || slices.ContainsFunc(spellings, func(name string) bool { return machineconfig.Within(name, field) }):
				exact = append(exact, leaf)
			case strings.Contains(strings.ToLower(leaf.Field()), strings.ToLower(field)):
				partial = append(partial, leaf)
			}
		}
	}
	if exact == nil {
		exact = partial
	}
	if exact == nil {
		name := cmp.Or(node.Name, node.Pool)
		return nil, finding.Usage.Errorf("the config of %s has no field %s%s", name, field, suggest.Hint(field, names)).
			Fixf("talward explain %s", name)
	}
	fields := make([]Field, len(exact))
	for i, leaf := range exact {
		fields[i] = describe(node.Node, leaf, redactor)
	}
	return fields, nil
}

func describe(node *spec.Node, leaf machineconfig.Value, redactor *machineconfig.Redactor) Field {
	var history []Setting
	for _, origin := range leaf.Origins() {
		setting := Setting{Value: redactor.Show(origin.Value), Source: origin.Source}
		// The generator is given some of the file's values, which overrides nothing.
		if last := len(history) - 1; last >= 0 && origin.Source.File == "" && history[last].Value == setting.Value {
			continue
		}
		history = append(history, setting)
		if layers := layerValues(node, leaf); len(layers) > 0 && layers[0].Source == origin.Source {
			for _, layer := range layers[1:] {
				history = append(history, Setting{Value: redactor.Values.Scrub(layer.Value), Source: layer.Source})
			}
		}
	}
	if redactor.Hides(leaf) {
		for i := range history {
			history[i].Value = history[0].Value
		}
	}
	field := Field{Setting: history[0], Overrode: history[1:]}
	field.Document, field.Field = redactor.Name(leaf)
	return field
}

// layerValues returns what the node, the pool and the cluster each say about a
// value that comes from one of talward's own fields, narrowest first.
func layerValues(node *spec.Node, leaf machineconfig.Value) []spec.Text {
	setting, key := leaf.Setting(), leaf.Path[len(leaf.Path)-1].Key
	entry := func(entries spec.Map[spec.Text]) spec.Text {
		if i := slices.IndexFunc(entries, func(e spec.Entry[spec.Text]) bool { return e.Key.Value == key }); i >= 0 {
			return entries[i].Value
		}
		return spec.Text{}
	}
	var values []spec.Text
	for _, layer := range node.Layers {
		var value spec.Text
		switch {
		case machineconfig.Within(setting, "machine.nodeLabels"):
			value = entry(layer.Labels)
		case machineconfig.Within(setting, "machine.nodeAnnotations"):
			value = entry(layer.Annotations)
		case setting == "machine.install.image":
			value = spec.Text{Block: layer.Talos.Version.Block, Value: "talos.version " + layer.Talos.Version.Value}
		case strings.HasPrefix(setting, "machine.install.disk") || setting == "UnattendedInstallConfig.provisioning.diskSelector.match":
			value = spec.Text{Block: layer.Install.Disk.Block, Value: layer.Install.Disk.String()}
			if own := entry(layer.Install.Disk.Selector()); own.IsSet() {
				value.Block = own.Block
			}
		}
		if value.IsSet() {
			values = append(values, value)
		}
	}
	return values
}

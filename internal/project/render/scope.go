package render

import (
	"fmt"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/schematic"
	"github.com/talward/talward/internal/project/render/tpl"
)

// Scope is what a .tpl patch sees.
type Scope struct {
	Cluster ClusterScope
	Pool    PoolScope
	Node    NodeScope
	// Data is the cluster's, the pool's and the node's data, merged by key.
	Data map[string]any
}

// forTemplates wraps a node's or a pool's scope, which has some or all of the given one's values.
func (l *library) forTemplates(value any, full *Scope) scoped {
	var isSecret func(string) bool
	if len(l.decrypted) > 0 {
		// Names are keys of the cluster file, which are never encrypted.
		isSecret = func(text string) bool {
			return l.decrypted[text] != "" && text != full.Node.Name && text != full.Pool.Name
		}
	}
	scope := tpl.NewScope(value, isSecret)
	scope.Files = l.included.text
	return scoped{
		Scope: scope,
		names: []string{full.Cluster.Name, full.Cluster.Endpoint, full.Pool.Name, full.Node.Name, full.Node.Address, full.Node.Role},
	}
}

// ClusterScope is .Cluster in a template.
type ClusterScope struct {
	Name, Endpoint, KubernetesVersion, Contract string
}

// PoolScope is .Pool in a template.
type PoolScope struct {
	Name         string
	ControlPlane bool
}

// NodeScope is .Node in a template.
type NodeScope struct {
	Name, Address string
	// Role is controlplane or worker.
	Role                               string
	TalosVersion, Schematic, Installer string
	UUID, Serial, MAC                  string
	Labels                             map[string]string
}

func (l *library) scopeFor(node *spec.Node, installer schematic.Installer) *Scope {
	scope := &Scope{
		Cluster: ClusterScope{
			Name: l.cluster.Name.Value, Endpoint: l.cluster.Endpoint.Value,
			KubernetesVersion: l.cluster.KubernetesVersion.String(), Contract: l.cluster.Contract.String(),
		},
		Pool: PoolScope{Name: node.Pool, ControlPlane: node.ControlPlane},
		Node: NodeScope{
			Name: node.Name, Address: node.Address, Role: node.Role(),
			TalosVersion: node.TalosVersion.String(), Schematic: installer.Schematic, Installer: installer.Reference,
			UUID: node.Machine.UUID.Value, Serial: node.Machine.Serial.Value, MAC: node.Machine.MAC.Value,
			Labels: map[string]string{},
		},
		Data: map[string]any{},
	}
	for _, label := range node.Labels {
		scope.Node.Labels[label.Key.Value] = label.Value.Value
	}
	for _, source := range node.Data {
		MergeData(scope.Data, l.data[source])
	}
	return scope
}

// MergeData merges a mapping into template data, key by key at every depth. It
// builds new values each time, since templates can change them.
func MergeData(data map[string]any, mapping *yaml.Node) map[string]any {
	for key, value := range yamlfile.Entries(mapping) {
		if inner, ok := data[key.Value].(map[string]any); ok && yamlfile.IsMap(value) {
			MergeData(inner, value)
		} else {
			data[key.Value] = dataValue(value)
		}
	}
	return data
}

func dataValue(node *yaml.Node) any {
	switch {
	case yamlfile.IsNull(node):
		return nil
	case yamlfile.IsMap(node):
		return MergeData(map[string]any{}, node)
	case yamlfile.IsList(node):
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			items[i] = dataValue(item)
		}
		return items
	}
	// A number that would print differently, such as 007 or 1.10, stays text.
	var value any
	if node.Decode(&value) != nil || node.ShortTag() != "!!bool" && fmt.Sprint(value) != node.Value {
		return node.Value
	}
	return value
}

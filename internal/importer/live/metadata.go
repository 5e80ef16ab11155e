package live

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/importer"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/kubelet"
	"github.com/talward/talward/internal/nodeconfig/metadata"
)

// describeNode takes from a worker's Node what its config cannot hold: roles, restricted labels,
// and which of the taints that it registered with are meant to stay. It returns what the
// file has no place for without a change to the node.
func describeNode(n *importer.Node, m *machine) (findings finding.List) {
	var roles, taints []*yaml.Node
	var left, removed []string
	leaveOut := func(item metadata.Item, text string) {
		if slices.Contains(m.node.Owned, item.ID()) {
			removed = append(removed, text)
		} else {
			left = append(left, text)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(m.node.Labels)) {
		label := metadata.Item{Key: key, Value: m.node.Labels[key]}
		role, isRole := strings.CutPrefix(key, spec.RolePrefix)
		_, refused := metadata.JudgeLabel(key, metadata.Own)
		switch {
		case kubelet.MaySetLabel(key), label.IsIn(m.config), slices.Contains(m.node.TalosLabels, key):
		// Kubernetes' own controllers set these.
		case refused && !isRole && !slices.Contains(m.node.Owned, key):
		case n.ControlPlane, isRole && label.Value != "":
			leaveOut(label, "label "+strings.TrimSuffix(key+"="+label.Value, "="))
		case isRole:
			roles = append(roles, yamlfile.String(role))
		default:
			n.Set(yamlfile.String(label.Value), "labels", key)
		}
	}
	for _, taint := range taintsOf(m) {
		text := strings.TrimSuffix(taint.Key+"="+taint.Value, "=") + ":" + taint.Effect
		_, refused := metadata.JudgeTaint(taint.Key)
		switch {
		case refused && !slices.Contains(m.node.Owned, taint.ID()), metadata.IsLifted(taint.Key):
		case !taint.IsIn(m.config):
			leaveOut(taint, "taint "+text)
		case !n.ControlPlane:
			taints = append(taints, yamlfile.String(text))
		}
	}
	setList(n, "roles", roles)
	setList(n, "taints", taints)
	warn := func(message string, items []string) {
		if len(items) > 0 {
			findings.Add(finding.NotImported.Warnf("%s: %s", message, strings.Join(items, ", ")).On(n.Name).
				Fixf("to keep it, add it to the node's roles, labels or taints"))
		}
	}
	warn("the Node has what neither its config nor talward has set. That stays, but a replacement would lack it", left)
	warn("the Node has what talward once set and its config no longer asks for, and the first plan takes that off", removed)
	return findings
}

func setList(n *importer.Node, key string, items []*yaml.Node) {
	if list := yamlfile.List(items...); len(items) > 0 {
		list.Style = yaml.FlowStyle
		n.Set(list, key)
	}
}

// taintsOf returns, in the config's order, the taints that a node registered with and has kept
// or that talward would put back. The Node's other taints follow.
func taintsOf(m *machine) []metadata.Item {
	var others []metadata.Item
	for _, t := range m.node.Taints {
		others = append(others, metadata.Item{Key: t.Key, Value: t.Value, Effect: t.Effect})
	}
	var kept []metadata.Item
	for _, taint := range metadata.Registered(m.config) {
		if slices.Contains(others, taint) || slices.Contains(m.node.Owned, taint.ID()) {
			kept, others = append(kept, taint), slices.DeleteFunc(others, func(other metadata.Item) bool { return other.ID() == taint.ID() })
		}
	}
	return append(kept, others...)
}

package machineconfig

import (
	"errors"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/yamlfile"
)

// This file is Talos's strategic merge for documents that the library cannot
// decode. A test holds it to the library's own on those that it can.

// replacedWhole lists the values that a patch replaces instead of extending.
var replacedWhole = []string{
	"v1alpha1.cluster.apiServer.auditPolicy", "v1alpha1.cluster.network.podSubnets", "v1alpha1.cluster.network.serviceSubnets",
	"NetworkRuleConfig.ingress", "NetworkRuleConfig.portSelector.ports",
	"BGPInstanceConfig.advertise", "BGPInstanceConfig.importRoutes", "BGPInstanceConfig.neighbors",
	"CRIBaseRuntimeSpecConfig.overrides", "KubeAuditPolicyConfig.configuration", "KubeAuthenticationConfig.configuration",
	"KubeCredentialProviderConfig.configuration", "KubeNetworkConfig.podSubnets", "KubeNetworkConfig.serviceSubnets",
	"KubeStaticPodConfig.pod",
}

// mergedByKey lists, for each list whose items merge, the keys that pair them.
var mergedByKey = map[string][]string{
	"v1alpha1.machine.network.interfaces":         {"interface", "deviceSelector"},
	"v1alpha1.machine.network.interfaces.vlans":   {"vlanId"},
	"v1alpha1.cluster.apiServer.admissionControl": {"name"},
	"ExtensionServiceConfig.configFiles":          {"mountPath"},
	"ImageVerificationConfig.rules":               {"image"},
}

var errTypeMismatch = errors.New("a mapping, a list and a single value do not merge")

// mergeDocument takes a nil left for a document that is not there yet.
func mergeDocument(id ID, left, patch *yaml.Node) (*yaml.Node, error) {
	if left == nil {
		left = id.Header()
	}
	left, err := applyDeletions(left, patch, shapeOf(id.Kind))
	if err != nil {
		return nil, err
	}
	if !hasBody(patch) {
		return left, nil
	}
	return mergeNodes(left, withoutDeletions(patch), id.Kind)
}

func applyDeletions(left, patch *yaml.Node, s *shape) (*yaml.Node, error) {
	for key, value := range yamlfile.Entries(patch) {
		child, known := s.child(key.Value)
		current := yamlfile.Get(left, key.Value)
		switch {
		case isDelete(value) && current == nil:
			// Clearing a field that is unset is fine, as it is in Talos.
			if !known || s != nil && s.fields == nil {
				return nil, configloader.ErrLookupFailed
			}
		case isDelete(value):
			left = yamlfile.With(left, key.Value, nil)
		default:
			changed, err := applyDeletions(current, value, child)
			if err != nil {
				return nil, err
			}
			if changed != current {
				left = yamlfile.With(left, key.Value, changed)
			}
		}
	}
	for _, item := range yamlfile.Items(patch) {
		if !isDelete(item) {
			continue
		}
		selector := yamlfile.With(item, deleteKey, nil).Content
		i := slices.IndexFunc(yamlfile.Items(left), func(candidate *yaml.Node) bool {
			return len(selector) > 0 && yamlfile.Equal(yamlfile.Get(candidate, selector[0].Value), selector[1])
		})
		if i < 0 {
			return nil, configloader.ErrLookupFailed
		}
		left = yamlfile.WithContent(left, slices.Delete(slices.Clone(left.Content), i, i+1)...)
	}
	return left, nil
}

func withoutDeletions(node *yaml.Node) *yaml.Node {
	if len(node.Content) == 0 {
		return node
	}
	var content []*yaml.Node
	for key, value := range yamlfile.Entries(node) {
		if hasBody(value) {
			content = append(content, key, withoutDeletions(value))
		}
	}
	for _, item := range yamlfile.Items(node) {
		if hasBody(item) {
			content = append(content, withoutDeletions(item))
		}
	}
	return yamlfile.WithContent(node, content...)
}

// mergeNodes merges right into a copy of left. name is the kind and the keys
// that lead to them.
func mergeNodes(left, right *yaml.Node, name string) (*yaml.Node, error) {
	switch {
	case yamlfile.IsNull(left):
		return right, nil
	case yamlfile.IsNull(right):
		return left, nil
	case slices.Contains(replacedWhole, name) || strings.Contains(name, ".extraArgs."):
		return right, nil
	case left.Kind != right.Kind:
		return nil, errTypeMismatch
	case right.Kind == yaml.SequenceNode:
		return mergeLists(left, right, name)
	case right.Kind == yaml.ScalarNode:
		if right.Value == "" {
			return left, nil
		}
		return right, nil
	}
	for key, value := range yamlfile.Entries(right) {
		merged, err := mergeNodes(yamlfile.Get(left, key.Value), value, name+"."+key.Value)
		if err != nil {
			return nil, err
		}
		left = yamlfile.With(left, key.Value, merged)
	}
	return left, nil
}

func mergeLists(left, right *yaml.Node, name string) (*yaml.Node, error) {
	items := slices.Clone(left.Content)
	for _, item := range right.Content {
		i := slices.IndexFunc(items, func(candidate *yaml.Node) bool { return sameKey(candidate, item, mergedByKey[name]) })
		if i < 0 {
			items = append(items, item)
			continue
		}
		var err error
		if items[i], err = mergeNodes(items[i], item, name); err != nil {
			return nil, err
		}
	}
	return yamlfile.WithContent(left, items...), nil
}

// sameKey compares two items by the first of the keys that b has.
func sameKey(a, b *yaml.Node, keys []string) bool {
	for _, key := range keys {
		if value := yamlfile.Get(b, key); value != nil {
			return yamlfile.Equal(yamlfile.Get(a, key), value)
		}
	}
	return false
}

package machineconfig

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/yamlfile"
)

// tellingEmptyLists are the fields, by kind, in which Talos tells an empty list from none,
// though its encoder drops it. From 1.14, no search domains also means none from DHCP.
var tellingEmptyLists = map[string][]string{"ResolverConfig": {"searchDomains.domains"}}

// hasTellingEmptyList reports whether a document would lose its meaning in the library.
func hasTellingEmptyList(tree *yaml.Node) bool {
	return slices.ContainsFunc(tellingEmptyLists[idOf(tree).Kind], func(field string) bool {
		list := yamlfile.Get(tree, strings.Split(field, ".")...)
		return yamlfile.IsList(list) && len(list.Content) == 0
	})
}

// isTellingList reports whether an empty list at a value's place says something.
func isTellingList(v Value) bool {
	return isFreeForm(v.Path) || slices.Contains(tellingEmptyLists[v.Document.ID.Kind], strings.Join(v.Path.Keys(), "."))
}

package importer

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/yamlfile"
)

// pool is a group of like nodes.
type pool struct {
	name    string
	nodes   []*Node
	patches []*Patch
}

// groupPools puts the control planes together, and the workers by their image.
// Workers whose image no other has share a pool.
func groupPools(nodes []*Node) []*pool {
	images := map[string]int{}
	image := func(n *Node) string {
		text, _ := yamlfile.Marshal(yamlfile.With(nil, "image", yamlfile.Get(n.Settings, "image")))
		return string(text)
	}
	for _, n := range nodes {
		if !n.ControlPlane {
			images[image(n)]++
		}
	}
	var pools []*pool
	byKey := map[string]*pool{}
	for _, controlPlane := range []bool{true, false} {
		for _, n := range nodes {
			key := fmt.Sprint(controlPlane)
			if n.ControlPlane != controlPlane {
				continue
			} else if !controlPlane && images[image(n)] > 1 {
				key = image(n)
			}
			if byKey[key] == nil {
				byKey[key] = &pool{}
				pools = append(pools, byKey[key])
			}
			n.pool = byKey[key]
			n.pool.nodes = append(n.pool.nodes, n)
		}
	}
	namePools(pools)
	return pools
}

// namePools calls worker pools by what their nodes' names start with, where that
// tells them apart.
func namePools(pools []*pool) {
	stems := map[string]int{}
	for _, p := range pools {
		stems[p.stem()]++
	}
	taken := map[string]bool{}
	for _, p := range pools {
		base := "workers"
		if p.nodes[0].ControlPlane {
			base = "control"
		} else if stem := p.stem(); len(pools) > 2 && len(stem) > 2 && stems[stem] == 1 && (len(p.nodes) > 1 || taken[base]) {
			base = stem
		}
		p.name = base
		for i := 2; taken[p.name]; i++ {
			p.name = fmt.Sprint(base, "-", i)
		}
		taken[p.name] = true
	}
}

func (p *pool) stem() string {
	stem, _, _ := strings.Cut(strings.ToLower(p.nodes[0].Name), ".")
	for _, n := range p.nodes {
		for !strings.HasPrefix(strings.ToLower(n.Name), stem) {
			stem = stem[:len(stem)-1]
		}
	}
	return strings.TrimRight(stem, "0123456789-")
}

// Pools returns the nodes of each pool, once every node has its settings.
func (p *Project) Pools() [][]*Node {
	var groups [][]*Node
	for _, pool := range groupPools(p.Nodes) {
		groups = append(groups, pool.nodes)
	}
	return groups
}

var (
	// sections merge by key.
	sections = []string{"talos", "image", "install", "labels", "annotations"}
	// additive lists add up from the cluster to the node.
	additive = []string{"extensions", "kernelArgs", "roles", "taints"}
)

// hoist moves what the layers have in common into a new layer above them, and
// returns that and what is left of each.
func hoist(layers []*yaml.Node, depth int) (common *yaml.Node, rest []*yaml.Node) {
	rest = slices.Clone(layers)
	for key := range yamlfile.Entries(layers[0]) {
		values := make([]*yaml.Node, len(layers))
		for i, layer := range layers {
			values[i] = yamlfile.Get(layer, key.Value)
		}
		var shared *yaml.Node
		switch {
		case slices.Contains(values, nil) || depth == 0 && key.Value == "data":
			continue
		case depth == 0 && slices.Contains(sections, key.Value):
			shared, values = hoist(values, 1)
		case slices.Contains(additive, key.Value) && yamlfile.IsList(values[0]):
			shared = hoistPrefix(values)
		default:
			shared = hoistMajority(values)
		}
		if !isEmpty(shared) {
			common = yamlfile.With(common, key.Value, shared)
		}
		for i, value := range values {
			if isEmpty(value) {
				value = nil
			}
			rest[i] = yamlfile.With(rest[i], key.Value, value)
		}
	}
	return common, rest
}

// hoistData moves data that a pool's nodes all have alike to the pool.
func hoistData(pool *yaml.Node, nodes []*yaml.Node) *yaml.Node {
	data := yamlfile.Get(nodes[0], "data")
	if len(nodes) == 1 || slices.ContainsFunc(nodes, func(n *yaml.Node) bool { return !yamlfile.Equal(yamlfile.Get(n, "data"), data) }) {
		return pool
	}
	for i, n := range nodes {
		nodes[i] = yamlfile.With(n, "data", nil)
	}
	return yamlfile.With(pool, "data", data)
}

func isEmpty(node *yaml.Node) bool {
	return node == nil || node.Kind != yaml.ScalarNode && len(node.Content) == 0
}

// hoistPrefix takes only a common start, since order decides a schematic's id.
func hoistPrefix(lists []*yaml.Node) *yaml.Node {
	prefix := lists[0].Content
	for _, list := range lists {
		length := 0
		for length < min(len(prefix), len(list.Content)) && yamlfile.Equal(prefix[length], list.Content[length]) {
			length++
		}
		prefix = prefix[:length]
	}
	shared := yamlfile.WithContent(lists[0], prefix...)
	for i, list := range lists {
		lists[i] = yamlfile.WithContent(list, list.Content[len(prefix):]...)
	}
	return shared
}

// hoistMajority takes the value that most layers have. The others override it.
func hoistMajority(values []*yaml.Node) *yaml.Node {
	// More than half agree on a value only if it is the one that this finds.
	var leader *yaml.Node
	lead := 0
	for _, value := range values {
		switch {
		case lead == 0:
			leader, lead = value, 1
		case yamlfile.Equal(value, leader):
			lead++
		default:
			lead--
		}
	}
	others := slices.DeleteFunc(slices.Clone(values), func(v *yaml.Node) bool { return yamlfile.Equal(v, leader) })
	if 2*len(others) >= len(values) {
		return nil
	}
	for i, value := range values {
		if yamlfile.Equal(value, leader) {
			values[i] = nil
		}
	}
	return leader
}

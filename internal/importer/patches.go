package importer

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/project/render"
)

// Apply returns a config with the patches applied in order.
func Apply(start *machineconfig.Config, uses []Use) (*machineconfig.Config, error) {
	patches := make([]*machineconfig.Patch, len(uses))
	for i, use := range uses {
		patches[i] = use.Parsed
	}
	return start.Apply(patches...)
}

// lifter moves patches up from the nodes. talward applies the cluster's patches
// first, and the source may not have, so a patch moves only if that changes nothing.
type lifter struct {
	start map[*Node]*machineconfig.Config
	want  map[*Node]*machineconfig.Config
	// order is each node's patches as talward will apply them. The first lifted of
	// them belong to the cluster or the pool.
	order  map[*Node][]Use
	lifted map[*Node]int
}

// lift returns the patches that all the nodes can have in common.
func (l *lifter) lift(nodes []*Node) (shared []*Patch) {
	for _, candidate := range slices.Clone(l.order[nodes[0]][l.lifted[nodes[0]]:]) {
		if candidate.Own && len(nodes) == 1 {
			continue
		}
		orders, repeats := map[*Node][]Use{}, 0
		for _, n := range nodes {
			if orders[n] = l.moved(n, candidate.Patch); len(orders[n]) > len(l.order[n]) {
				repeats++
			}
			if orders[n] == nil || 2*repeats >= len(nodes) {
				orders = nil
				break
			}
		}
		for n, order := range orders {
			l.order[n] = order
			l.lifted[n]++
		}
		if orders != nil {
			shared = append(shared, candidate.Patch)
		}
	}
	return shared
}

// moved returns a node's order with the patch ahead of its own, or nil if the
// node lacks it or its config would change. Where the patch overrides one of the
// node's own, it also stays where it was, if applying it twice does no harm.
func (l *lifter) moved(n *Node, patch *Patch) []Use {
	order, to := l.order[n], l.lifted[n]
	from := slices.IndexFunc(order[to:], func(u Use) bool { return u.Patch == patch })
	switch from {
	case -1:
		return nil
	case 0:
		return order
	}
	from += to
	for _, rest := range [][]Use{order[from+1:], order[from:]} {
		moved := slices.Concat(order[:to], order[from:from+1], order[to:from], rest)
		if config, err := Apply(l.start[n], moved); err == nil && len(machineconfig.Diff(l.want[n], config)) == 0 {
			return moved
		}
	}
	return nil
}

// placePatches gives a path to each patch that had none, by who uses it, and
// returns every patch.
func (p *Project) placePatches() []*Patch {
	var all []*Patch
	users := map[*Patch][]*Node{}
	taken, own := map[string]bool{}, map[*Patch]bool{}
	for _, file := range p.Files {
		taken[file.Path] = true
	}
	for _, n := range p.Nodes {
		for _, use := range n.Patches {
			if own[use.Patch] = use.Own; users[use.Patch] == nil {
				all = append(all, use.Patch)
			}
			if !slices.Contains(users[use.Patch], n) {
				users[use.Patch] = append(users[use.Patch], n)
			}
		}
	}
	claim := func(patch *Patch, name string) {
		folder, file := path.Split(name)
		stem, extension, _ := strings.Cut(file, ".")
		patch.Path = name
		for i := 2; taken[patch.Path] || patch.Path == "cluster.yaml"; i++ {
			patch.Path = fmt.Sprintf("%s%s-%d.%s", folder, stem, i, extension)
		}
		taken[patch.Path] = true
	}
	for _, patch := range all {
		if patch.Path != "" {
			claim(patch, patch.Path)
		}
	}
	for _, patch := range all {
		if patch.Path != "" {
			continue
		}
		nodes, folder := users[patch], "shared"
		switch {
		case len(nodes) == 1 && (own[patch] || len(nodes[0].pool.nodes) > 1):
			folder = "nodes/" + nodes[0].Name
		case len(nodes) == len(p.Nodes):
			folder = "all"
		case !slices.ContainsFunc(nodes, func(n *Node) bool { return n.pool != nodes[0].pool }):
			folder = nodes[0].pool.name
		}
		name := patch.Topic
		if !strings.Contains(name, ".") {
			name += ".yaml"
		}
		claim(patch, path.Join("patches", folder, name))
	}
	return all
}

// references names patches for the cluster file. A folder stands for its files
// where they come all together and in the order of their names.
func references(patches, all []*Patch, others []File) []string {
	var names []string
	for len(patches) > 0 {
		folder := path.Dir(patches[0].Path) + "/"
		var inside []*Patch
		for _, patch := range all {
			if strings.HasPrefix(patch.Path, folder) {
				inside = append(inside, patch)
			}
		}
		slices.SortFunc(inside, func(a, b *Patch) int { return strings.Compare(a.Path, b.Path) })
		// A file that Git ignores is named, so that a clone without it fails.
		unsuitable := slices.ContainsFunc(inside, func(p *Patch) bool {
			return p.Private || path.Dir(p.Path)+"/" != folder ||
				!slices.Contains(render.PatchExtensions, path.Ext(p.Path)) || path.Base(p.Path)[0] == '.'
		}) || slices.ContainsFunc(others, func(f File) bool { return strings.HasPrefix(f.Path, folder) })
		if len(inside) > 1 && len(inside) <= len(patches) && slices.Equal(inside, patches[:len(inside)]) && !unsuitable {
			names, patches = append(names, folder), patches[len(inside):]
		} else {
			names, patches = append(names, patches[0].Path), patches[1:]
		}
	}
	return names
}

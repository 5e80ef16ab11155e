package view

import (
	"fmt"
	"slices"

	"github.com/talward/talward/internal/plan"
)

// group is nodes of a plan that are shown once.
type group struct {
	names    []string
	headline string
	*plan.Node
}

// mostVariants is how many groups may differ only in values and in disks' serials
// before they are shown as one.
const mostVariants = 10

func (v *View) groups(p *plan.Plan) []*group {
	var exact []*group
	byKey, byShape, shapes := map[string]*group{}, map[string][]*group{}, map[*group]string{}
	for _, n := range p.Nodes {
		if len(n.Steps) == 0 {
			continue
		}
		key := keyOf(n)
		if byKey[key] == nil {
			g, shape := &group{headline: headline(n), Node: n}, keyOf(withoutValues(n))
			exact, byKey[key], byShape[shape], shapes[g] = append(exact, g), g, append(byShape[shape], g), shape
		}
		byKey[key].names = append(byKey[key].names, n.Name)
	}

	var shown []*group
	for _, g := range exact {
		if variants := byShape[shapes[g]]; len(variants) <= mostVariants || v.showsAll() {
			shown = append(shown, g)
		} else if variants[0] == g {
			shown = append(shown, merged(variants))
		}
	}
	return shown
}

func keyOf(n *plan.Node) string { return fmt.Sprint(headline(n), n.Changes, secondStage(n)) }

func withoutValues(n *plan.Node) *plan.Node {
	like := *n
	like.Disk, like.EphemeralDisk, like.Changes = n.DiskKind, n.EphemeralDiskKind, slices.Clone(n.Changes)
	for i := range like.Changes {
		like.Changes[i].Old, like.Changes[i].New = "", ""
	}
	return &like
}

// merged shows the first node's values, and marks those that are not everyone's.
func merged(variants []*group) *group {
	first := variants[0]
	all := &group{Node: withoutValues(first.Node)}
	all.headline = headline(all.Node) + "; --verbose shows what differs by node"
	for _, g := range variants {
		all.names = append(all.names, g.names...)
	}
	for i, change := range first.Changes {
		if slices.ContainsFunc(variants, func(g *group) bool { return g.Changes[i].Old != change.Old || g.Changes[i].New != change.New }) {
			last := &change.New
			if change.Op == plan.OpRemove {
				last = &change.Old
			}
			*last += " (on " + first.Name + "; differs by node)"
		}
		all.Changes[i] = change
	}
	return all
}

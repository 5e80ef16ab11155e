package importer

import (
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
)

// Fold gives each warning and note once, with the other places that cause it. A source
// describes its nodes one by one, so what is true of one is mostly true of all. Errors
// stay apart, as each has to be mended.
func Fold(findings finding.List) finding.List {
	type cause struct {
		code         finding.Code
		severity     finding.Severity
		message, fix string
	}
	var folded finding.List
	first, elsewhere := map[cause]int{}, map[int][]string{}
	for _, f := range findings {
		// A fix that ends in the node's name serves as an example for the others.
		key := cause{f.Code, f.Severity, f.Whole().Message, strings.TrimSuffix(f.Fix, " "+f.Node)}
		at, known := first[key]
		if !known || f.Severity == finding.Error {
			first[key], folded = len(folded), append(folded, f)
			continue
		}
		if nodes := slices.Concat(folded[at].AllNodes(), f.AllNodes()); len(nodes) > 0 {
			folded[at].Node, folded[at].Nodes = nodes[0], nodes
		}
		if place := f.Source.String(); place != "" && f.Source != folded[at].Source && !slices.Contains(elsewhere[at], place) {
			elsewhere[at] = append(elsewhere[at], place)
		}
	}
	for at, places := range elsewhere {
		list := finding.FewOf(places)
		folded[at].Message += "\nThe same goes for " + list.String()
		folded[at] = folded[at].Listing(list)
	}
	return folded.Merged()
}

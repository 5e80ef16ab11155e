package view

import (
	"regexp"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/plan"
)

func (v *View) showsAll() bool { return v.Verbose || v.format == JSON }

// names lists nodes, and only counts those past the first few.
func (v *View) names(nodes []string) string {
	list := finding.FewOf(nodes)
	if v.showsAll() {
		return list.Whole()
	}
	v.shortened = v.shortened || list.IsCut()
	return list.String()
}

// hash matches a schematic's id or an image's digest.
var hash = regexp.MustCompile(`\b[0-9a-f]{64}\b`)

// hashShown is as much of one as Git and Docker show.
const hashShown = 12

// shortHashes cuts each hash in a text, unless it would then look like another there or
// in the text beside it. Mask secrets first: half of one would not be recognised.
func (v *View) shortHashes(text, beside string) string {
	if v.showsAll() {
		return text
	}
	all := hash.FindAllString(text+" "+beside, -1)
	return hash.ReplaceAllStringFunc(text, func(found string) string {
		if slices.ContainsFunc(all, func(other string) bool { return other != found && strings.HasPrefix(other, found[:hashShown]) }) {
			return found
		}
		v.shortened = true
		return found[:hashShown] + "…"
	})
}

func (v *View) shortChanges(changes []plan.Change) []plan.Change {
	short := slices.Clone(changes)
	for i, c := range changes {
		short[i].Old, short[i].New = v.shortHashes(c.Old, c.New), v.shortHashes(c.New, c.Old)
	}
	return short
}

// ExplainShortening tells the reader how to see what some views have left out since it last did.
func (v *View) ExplainShortening(of ...*View) {
	if !slices.ContainsFunc(of, func(other *View) bool { return other.shortened }) {
		return
	}
	for _, other := range of {
		other.shortened = false
	}
	const hint = "Some lists or hashes are shortened; --verbose shows them in full."
	if v.format == Markdown {
		v.printf("\n%s\n", hint)
	} else {
		v.printf("%s\n", v.paint(faint, hint))
	}
}

package machineconfig

import (
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
)

// Piece is one document of a strategic merge patch, with the line that it comes from.
type Piece struct {
	Tree   *yaml.Node
	Source finding.Source
}

// Strategic spells patches out for someone who has only Talos's own patcher, to be
// applied to the config one piece after another. That patcher refuses RFC 6902 for a
// config of several documents, so those operations become merges with the same effect.
func (c *Config) Strategic(patches ...*Patch) ([]Piece, error) {
	var pieces []Piece
	for _, patch := range patches {
		for _, e := range patch.edits {
			next, err := c.Apply(&Patch{edits: []*edit{e}})
			if err != nil {
				return nil, err
			}
			switch {
			case e.operations != nil:
				merges, err := e.asMerges(c, next)
				if err != nil {
					return nil, err
				}
				pieces = append(pieces, merges...)
			case isDelete(e.tree) && c.Document(e.id) == nil:
				// Talos's patcher would panic.
			case e.typed == nil:
				return nil, finding.NeedsNewerTalos.Errorf("this patch for %s has a kind or a field that Talos %s does not know",
					e.id, version.Library).At(e.at(e.tree))
			default:
				pieces = append(pieces, Piece{e.tree, e.at(e.tree)})
			}
			c = next
		}
	}
	return pieces, nil
}

func (e *edit) asMerges(from, to *Config) (pieces []Piece, _ error) {
	refusal := finding.PatchInvalid.Errorf("no strategic merge patch does what these RFC 6902 operations do").
		At(e.at(e.tree)).Fixf("write the change as a strategic merge patch")
	for _, tree := range slices.Concat(Assemble(Between(from, to))) {
		patch, err := NewPatch(e.file, []*yaml.Node{tree})
		if err != nil || slices.ContainsFunc(patch.edits, func(e *edit) bool { return e.typed == nil }) {
			return nil, refusal
		}
		if from, err = from.Apply(patch); err != nil {
			return nil, refusal
		}
		pieces = append(pieces, Piece{tree, e.at(e.tree)})
	}
	if len(Diff(from, to)) > 0 {
		return nil, refusal
	}
	return pieces, nil
}

package view

import (
	"github.com/dustin/go-humanize"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
)

// Backup prints a snapshot of etcd that was taken from a node.
func (v *View) Backup(b *facts.Backup, node string, findings finding.List) {
	if v.format == JSON {
		v.Object(struct {
			Findings finding.List `json:"findings"`
			Node     string       `json:"node"`
			*facts.Backup
		}{v.clean(findings), node, b})
		return
	}
	v.Findings(findings)
	where := b.Path
	if where == "-" {
		where = "standard output"
	}
	v.printf("%s: %s, revision %d, %s, from %s\n", v.literal(where), humanize.Bytes(uint64(b.Size)), b.Revision, Count(b.Keys, "key"), node)
}

package doctor

import (
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/gate/ceph"
)

// storage covers Ceph and Longhorn. A node that is down does not explain them away,
// since they say how much that matters.
func (e *exam) storage() {
	var busy []string
	for _, p := range e.patients {
		if e.Running.Wrote(p.Entry) {
			busy = append(busy, p.NodeName)
		}
	}
	e.findings.Add(ceph.Diagnose(e.Facts, e.CephGate, busy)...)
	e.findings.Add(gate.LonghornHealth(e.Facts.Longhorn, busy)...)
	unread := func(what, problem string) {
		if problem != "" {
			e.findings.Add(finding.NotChecked.Warnf("could not read %s: %s", what, e.quote(problem)).Fixf("talward doctor --timeout 30s"))
		}
	}
	unread("Rook's objects", e.Facts.Ceph.Problem)
	unread("Longhorn's objects", e.Facts.Longhorn.Problem)
}

package doctor

import (
	"github.com/talward/talward/internal/ceph"
	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/gate"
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
	e.findings.Add(ceph.Diagnose(e.Snapshot, e.CephGate, busy)...)
	e.findings.Add(gate.LonghornHealth(e.Snapshot.Longhorn, busy)...)
	unread := func(what, problem string) {
		if problem != "" {
			e.findings.Add(finding.NotChecked.Warnf("could not read %s: %s", what, e.quote(problem)).Fixf("talward doctor --timeout 30s"))
		}
	}
	unread("Rook's objects", e.Snapshot.Ceph.Problem)
	unread("Longhorn's objects", e.Snapshot.Longhorn.Problem)
}

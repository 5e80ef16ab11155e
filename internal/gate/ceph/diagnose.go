package ceph

import (
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
)

// Diagnose says what is wrong with Ceph as it is, where Gate says what it could not bear. Only what
// stops volumes or endangers data is an error. busy are the Nodes that a run has out of service.
func Diagnose(seen *facts.Cluster, file spec.CephGate, busy []string) (findings finding.List) {
	for _, described := range seen.Ceph.Clusters {
		if c := (cluster{CephCluster: described, seen: seen, excused: busy}); !c.External {
			findings.Add(c.downDaemons()...)
			findings.Add(c.lastHealth(file)...)
		}
	}
	return findings
}

// downDaemons does not wait for the status, which lags by a poll and freezes without a quorum.
func (c cluster) downDaemons() finding.List {
	down := func(d daemon) bool { return !c.goes(d) && c.isDown(d) }
	mons, osds := filter(c.Mons, down), filter(c.OSDs, down)
	if len(mons)+len(osds) == 0 {
		return nil
	}
	f := finding.CephDaemonDown.Warnf("%s has %d of its %d mons and %d of its %d OSDs down", c, len(mons), len(c.Mons), len(osds), len(c.OSDs))
	if absent := len(filter(c.Mons, c.isDown)); absent > 0 && 2*absent >= len(c.Mons) {
		f.Severity, f.Message = finding.Error, f.Message+", so the mons have no quorum and all its volumes have stopped"
	}
	f.Message += ":" + c.troubles(mons, osds)
	return finding.List{f.Fixf("%s", c.revive(slices.Concat(mons, osds)))}
}

func (c cluster) lastHealth(file spec.CephGate) (findings finding.List) {
	for _, f := range c.health(file) {
		switch f.Code {
		case finding.CephPending:
			continue
		case finding.CephStale:
			f.Severity = finding.Warning
			if c.Status.Health != "" && c.Status.Health != "HEALTH_OK" {
				f.Message += "\nIt last showed " + c.Status.Health + ": " + strings.Join(checkCodes(c.Status.Checks), ", ")
			}
		default:
			// Ceph only warns of placement groups that serve no reads or writes.
			if c.Status.Health != "HEALTH_ERR" && !slices.Contains(checkCodes(c.Status.Checks), "PG_AVAILABILITY") {
				f.Severity = finding.Warning
			}
		}
		findings.Add(f)
	}
	return findings
}

func checkCodes(checks []facts.CephCheck) []string {
	codes := make([]string, len(checks))
	for i, check := range checks {
		codes[i] = check.Code
	}
	return codes
}

package ceph

import (
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
)

// Recovered is empty once Ceph is whole again after a node's return. The node
// must be uncordoned first, because its mons and OSDs can start nowhere else.
func Recovered(seen *facts.Cluster, file spec.CephGate, t gate.Target) (findings finding.List) {
	if seen.Ceph.Problem != "" {
		return finding.List{unreadable(seen, t)}
	}
	for _, c := range clusters(seen, t) {
		c.excused = slices.DeleteFunc(slices.Clone(t.Beside), func(node string) bool { return node == c.target.NodeName })
		c.target.Down = false
		findings.Add(c.recovered(file)...)
	}
	return findings.On(t.Name)
}

func (c cluster) recovered(file spec.CephGate) finding.List {
	down := func(d daemon) bool { return c.isOwn(d) && c.isDown(d) }
	if mons, osds := filter(c.Mons, down), filter(c.OSDs, down); len(mons)+len(osds) > 0 {
		return finding.List{finding.CephRecovering.Errorf("the node's daemons of %s are not all up:%s", c, c.troubles(mons, osds)).
			Fixf("%s", c.revive(slices.Concat(mons, osds)))}
	}
	replaced := c.target.Loss.Leaves
	if replaced {
		if findings := c.successors(file); len(findings) > 0 {
			return findings
		}
	}
	if !c.hasDaemons() && (!replaced || c.entry() < 0) {
		return nil
	}
	return append(c.health(file), c.budgets()...)
}

// successors waits for daemons that do not exist yet. A replaced node's mon may
// have been failed over and its OSDs purged, so that it has none to wait for.
func (c cluster) successors(file spec.CephGate) finding.List {
	if len(c.Mons) > 0 && len(c.Mons) < c.MonCount && !slices.ContainsFunc(c.Mons, c.isOwn) {
		return finding.List{finding.CephRecovering.Errorf("%s has %d of its %d mons, and Rook has not started another yet",
			c, len(c.Mons), c.MonCount).
			Fixf("%s", c.wakeOperator())}
	}
	if slices.ContainsFunc(c.OSDs, c.isOwn) || slices.Contains(spec.Values(file.AllowWarnings), "PG_DEGRADED") {
		return nil
	}
	for _, pool := range c.Pools {
		if fits := room(pool, c.osdsOf(pool)); fits > 0 && fits < pool.Size {
			return finding.List{finding.CephRecovering.Errorf("the node has no OSD yet, and without one %s in %s has room for %d of its %d copies",
				pool.Name, c.Namespace, fits, pool.Size).
				Fixf("%s%s", c.addDisks(1, c.entry() >= 0), c.inGit())}
		}
	}
	return nil
}

package ceph

import (
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
)

// budgets requires Rook's OSD budgets to be at rest, or as the absent OSDs make
// them. Rook restores them once placement groups are clean, which health does not
// show: backfill runs under HEALTH_OK.
func (c cluster) budgets() finding.List {
	b := c.Budgets
	if !b.Managed {
		return nil
	}
	absent := filter(c.OSDs, c.isAbsent)
	var unrest []string
	if b.Draining != "" && !c.isAbsentFrom(b.Draining) {
		unrest = append(unrest, "Rook still counts "+b.Draining+" as draining")
	}
	// Rook never deletes the budget of a domain that has lost its last OSD.
	blocked := filter(b.Blocked, func(domain string) bool {
		return len(absent) == 0 && anyIn(c.OSDs, domain) || anyIn(absent, domain)
	})
	if len(blocked) > 0 {
		unrest = append(unrest, "no OSD may be evicted in "+strings.Join(blocked, ", "))
	}
	excluded := filter(b.Excluded, func(id string) bool {
		return !slices.ContainsFunc(absent, func(d daemon) bool { return d.ID == id })
	})
	switch {
	case len(excluded) > 0:
		unrest = append(unrest, "rook-ceph-osd leaves out osd."+strings.Join(excluded, ", osd.")+" as down")
	case len(absent) > 0:
	case b.Default && b.Allowed < 1:
		unrest = append(unrest, "rook-ceph-osd allows no disruption")
	case !b.Default && len(c.Pools) > 0: // Rook makes none before the first pool.
		unrest = append(unrest, "rook-ceph-osd does not exist")
	}
	if len(unrest) == 0 {
		return nil
	}
	return finding.List{finding.CephBudget.Errorf("the OSD disruption budgets of %s are not at rest: %s", c, strings.Join(unrest, "; ")).
		Fixf("wait until every OSD is up and every placement group is active+clean:\n%s", c.toolbox("status"))}
}

func (c cluster) isAbsentFrom(domain string) bool { return anyIn(filter(c.OSDs, c.isAbsent), domain) }

// anyIn reports whether a failure domain, of whatever type, has one of the OSDs.
func anyIn(osds []daemon, domain string) bool {
	return slices.ContainsFunc(osds, func(d daemon) bool {
		return slices.ContainsFunc(bucketTypes, func(kind string) bool { return bucket(d, kind) == domain })
	})
}

func (c cluster) unbudgeted() finding.List {
	if c.Budgets.Managed || len(c.seen.Kubernetes.Nodes) == 1 {
		return nil
	}
	return finding.List{finding.CephBudget.Warnf("%s has no disruption budgets, so data that is still moving under HEALTH_OK goes unseen", c).
		Fixf("%s%s",
			c.kubectl("patch cephcluster "+c.Name+` --type merge -p '{"spec":{"disruptionManagement":{"managePodBudgets":true}}}'`), c.inGit())}
}

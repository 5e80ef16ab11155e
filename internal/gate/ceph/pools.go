package ceph

import (
	"cmp"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
)

// bucketTypes are CRUSH's, narrowest first.
var bucketTypes = []string{"host", "chassis", "rack", "row", "pdu", "pod", "room", "datacenter", "zone", "region", "root"}

// bucket names an OSD's failure domain of a type. OSDs without one share a
// domain, which is the worst case.
func bucket(osd daemon, kind string) string {
	switch kind {
	case "osd":
		return osd.ID
	case "host":
		return cmp.Or(osd.Location[kind], osd.Node)
	}
	return osd.Location[kind]
}

func buckets(osds []daemon, kind string) []string {
	list := make([]string, len(osds))
	for i, osd := range osds {
		list[i] = bucket(osd, kind)
	}
	slices.Sort(list)
	return slices.Compact(list)
}

// osdsOf counts an OSD of unknown class in.
func (c cluster) osdsOf(pool facts.CephPool) []daemon {
	return filter(c.OSDs, func(d daemon) bool { return pool.Class == "" || d.Class == "" || d.Class == pool.Class })
}

// room is how many of a pool's copies some OSDs can hold apart from each other.
func room(pool facts.CephPool, osds []daemon) int {
	total := 0
	for _, domain := range buckets(osds, pool.Domain) {
		inside := filter(osds, func(d daemon) bool { return bucket(d, pool.Domain) == domain })
		sub := pool.SubDomain
		if sub == pool.Domain {
			sub = "osd"
		}
		total += min(max(pool.PerDomain, 1), len(buckets(inside, sub)))
	}
	return min(total, pool.Size)
}

// copiesLeft is what the unluckiest placement group keeps. One OSD of a domain
// is enough to cost it that domain's copy.
func (c cluster) copiesLeft(pool facts.CephPool, out func(daemon) bool) int {
	osds := c.osdsOf(pool)
	return room(pool, osds) - room(pool, filter(osds, out))
}

// pools requires each pool with data on the target to do without it.
func (c cluster) pools() (findings finding.List) {
	loss := c.target.Loss
	leaves := func(d daemon) bool { return loss.Leaves && c.isOwn(d) && !d.Portable }
	for _, pool := range c.Pools {
		osds := c.osdsOf(pool)
		// Restarting an OSD that is down already takes nothing away.
		if !slices.ContainsFunc(osds, func(d daemon) bool { return leaves(d) || c.isOwn(d) && !c.isDown(d) }) {
			continue
		}
		left := c.copiesLeft(pool, func(d daemon) bool { return c.goes(d) || c.isDown(d) })
		switch {
		case left < pool.Needed && slices.ContainsFunc(osds, leaves):
			findings.Add(finding.CephPoolLost.Errorf("without the node, some data of %s in %s has %d of its %d copies and needs %d: "+
				"it is lost unless the disks of %s come back",
				pool.Name, c.Namespace, left, pool.Size, pool.Needed, names("osd", filter(osds, leaves))).
				Fixf("bring every other OSD up, or move the data off the node and wait for HEALTH_OK:\n%s", c.markOut(filter(osds, leaves))))
		case left < pool.MinSize:
			findings.Add(finding.CephPoolStops.Errorf("without the node, some data of %s in %s has %d of its %d copies (one to each %s), "+
				"and min_size is %d: its volumes would stop",
				pool.Name, c.Namespace, left, pool.Size, pool.Domain, pool.MinSize).
				Fixf("have every other OSD up, and give the pool enough copies on other nodes; or stop what uses it, and pass --accept %s",
					finding.CephPoolStops))
		}
		staying := filter(osds, func(d daemon) bool { return !leaves(d) })
		if fits := room(pool, staying); !loss.Returns && len(staying) < len(osds) && fits < pool.Size {
			findings.Add(finding.CephTooFewDomains.Errorf("%s in %s keeps %d copies, each in another %s, and the other nodes have room for %d: "+
				"it would stay degraded",
				pool.Name, c.Namespace, pool.Size, pool.Domain, fits).
				Fixf("add OSDs in another %s first, or keep the node's place: talward replace %s", pool.Domain, c.target.Name))
		}
	}
	return findings
}

// together lets nodes with OSDs go down at once only inside one failure domain.
// That is of the narrowest type that any pool uses, as for Rook's budgets.
func (c cluster) together() finding.List {
	kind := "host"
	if len(c.Pools) > 0 {
		narrowest := slices.MinFunc(c.Pools, func(a, b facts.CephPool) int {
			return cmp.Compare(slices.Index(bucketTypes, a.Domain), slices.Index(bucketTypes, b.Domain))
		})
		if slices.Contains(bucketTypes, narrowest.Domain) {
			kind = narrowest.Domain
		}
	}
	going, own := buckets(filter(c.OSDs, c.goes), kind), buckets(filter(c.OSDs, c.isOwn), kind)
	if len(own) == 0 || len(going) == len(own) {
		return nil
	}
	return finding.List{finding.CephTogether.Errorf("OSDs of %s would be down in %d failure domains at once (%s %s)",
		c, len(going), kind, strings.Join(going, ", ")).
		Fixf("take down one %s at a time", kind)}
}

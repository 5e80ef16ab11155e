package rook

import (
	"maps"
	"slices"
	"time"
)

// recovery is how long PGs stay degraded once every copy has an OSD again.
const recovery = 3 * time.Second

// Ledger is what really happened to Ceph, whatever its status said at the time.
type Ledger struct {
	// MostDown is the most nodes that had a mon or an OSD down at one time.
	MostDown int `json:"mostDown"`
	// TakenEarly counts the times that a node went down before Ceph had recovered from another.
	TakenEarly int `json:"takenEarly"`
	// MonQuorumLost counts the times that the mons went from having a quorum to not.
	MonQuorumLost int `json:"monQuorumLost"`
}

// daemon is what mons and OSDs have in common.
type daemon struct {
	id, node string
	// process tells one run from the next, so that no restart goes unseen.
	process string
	// joined says that Ceph has it in its maps, which it has from its first start.
	joined, up bool
}

type mon struct {
	daemon
	address, endpoint string
	// store is the /var that holds its database.
	store string
	// failing says that Rook is replacing it.
	failing bool
}

type osd struct {
	daemon
	disk Disk
	// out says that Ceph keeps no data on it any more.
	out bool
}

// placement is a pod that a kubelet has started.
type placement struct{ node, uid string }

// ceph is the truth about the cluster.
type ceph struct {
	mons []mon
	osds []osd
	// pods is by the name of the Deployment, as Kubernetes last showed them.
	pods map[string]placement
	// copies is the size of the largest pool.
	copies int

	quorum, clean bool
	// disturbed is when data last had to move.
	disturbed time.Time
	// down has the nodes with a daemon down, and owed those that have had one since Ceph was last whole.
	down, owed []string
	ledger     Ledger
}

func (c *ceph) clone() ceph {
	copied := *c
	copied.mons, copied.osds, copied.pods = slices.Clone(c.mons), slices.Clone(c.osds), maps.Clone(c.pods)
	copied.down, copied.owed = slices.Clone(c.down), slices.Clone(c.owed)
	return copied
}

// runs reports whether a daemon's process is the one that ran at the last look.
func (c *ceph) runs(d *daemon, app string, hosts map[string]Host) bool {
	before := d.process
	d.process = ""
	if host, on := hosts[d.node]; on && c.pods[app+"-"+d.id].node == d.node {
		d.process = host.Boot + c.pods[app+"-"+d.id].uid
	}
	return d.process != "" && d.process == before
}

// sense brings Ceph in line with the machines.
func (c *ceph) sense(hosts map[string]Host, now time.Time) {
	c.senseMons(hosts)
	c.senseOSDs(hosts, now)
	c.judge()
}

func (c *ceph) senseMons(hosts map[string]Host) {
	for i := range c.mons {
		m := &c.mons[i]
		runs := c.runs(&m.daemon, monApp, hosts)
		// A mon with an empty store copies it from a quorum, and cannot help to make one.
		if first := !slices.ContainsFunc(c.mons, func(m mon) bool { return m.joined }); runs && (c.quorum || first) {
			m.store, m.joined = hosts[m.node].Var, true
		}
		m.up = runs && m.joined && m.store == hosts[m.node].Var
	}
	in, out := c.monsByQuorum()
	quorum := len(in) > len(out)
	if c.quorum && !quorum {
		c.ledger.MonQuorumLost++
	}
	c.quorum = quorum
}

func (c *ceph) monsByQuorum() (in, out []string) {
	for _, m := range c.mons {
		if m.up {
			in = append(in, m.id)
		} else if m.joined {
			out = append(out, m.id)
		}
	}
	return in, out
}

func (c *ceph) senseOSDs(hosts map[string]Host, now time.Time) {
	for i := range c.osds {
		d := &c.osds[i]
		// An OSD needs the mons to start, and not to keep running.
		d.up = c.runs(&d.daemon, osdApp, hosts) && hosts[d.node].has(d.disk.OSD) && (d.up || c.quorum)
		if d.up && !d.joined {
			d.joined, c.disturbed = true, now
		}
	}
	if len(c.downOSDs()) > 0 || len(c.servingNodes()) < c.copies {
		c.disturbed = now
	}
	c.clean = now.Sub(c.disturbed) >= recovery
}

func (h Host) has(osdUUID string) bool {
	return slices.ContainsFunc(h.Disks, func(d Disk) bool { return d.OSD != "" && d.OSD == osdUUID })
}

// downOSDs returns those that are down while Ceph has data on them.
func (c *ceph) downOSDs() []osd {
	return slices.DeleteFunc(slices.Clone(c.osds), func(d osd) bool { return d.up || d.out || !d.joined })
}

// servingNodes returns the nodes that can hold a copy.
func (c *ceph) servingNodes() (nodes []string) {
	for _, d := range c.osds {
		if d.up && !d.out {
			nodes = with(nodes, d.node)
		}
	}
	return nodes
}

func (c *ceph) recovered() bool { return c.quorum && c.clean && len(c.down) == 0 }

func (c *ceph) judge() {
	var down []string
	for _, m := range c.mons {
		if m.joined && !m.up {
			down = with(down, m.node)
		}
	}
	for _, d := range c.downOSDs() {
		down = with(down, d.node)
	}
	for _, node := range down {
		if c.owed = with(c.owed, node); !slices.Contains(c.down, node) && len(c.owed) > 1 {
			c.ledger.TakenEarly++
		}
	}
	c.down, c.ledger.MostDown = down, max(c.ledger.MostDown, len(down))
	if c.recovered() {
		c.owed = nil
	}
}

// with adds to a sorted set.
func with(set []string, item string) []string {
	at, found := slices.BinarySearch(set, item)
	if found {
		return set
	}
	return slices.Insert(set, at, item)
}

package ceph

import (
	"fmt"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
)

// Gate says whether a node may go down now, and lose what the target loses.
// CephPending asks for a wait. It stays beside other errors, which may be accepted.
//
// Only daemons that are really down explain a warning. While the target's still
// run, degraded data is the work of something else, and they may hold its last copy.
func Gate(seen *facts.Cluster, file spec.CephGate, t gate.Target) (findings finding.List) {
	if seen.Ceph.Problem != "" {
		return finding.List{unreadable(seen, t)}
	}
	for _, c := range clusters(seen, t) {
		if c.hasDaemons() || c.hasStrays() {
			findings.Add(c.gate(file)...)
		}
	}
	return findings.On(t.Name)
}

func (c cluster) gate(file spec.CephGate) (findings finding.List) {
	findings.Add(c.monsWiped()...)
	if len(c.seen.Kubernetes.Nodes) == 1 && !c.target.Loss.Leaves {
		findings.Add(finding.CephDowntime.Warnf("%s is on this node alone, so its volumes stop until the node is back", c))
	} else {
		if !findings.Has(finding.CephMonsWiped) {
			findings.Add(c.quorum()...)
		}
		findings.Add(c.together()...)
		findings.Add(c.pools()...)
	}
	findings.Add(c.survivors()...)
	// Without a quorum Ceph answers nobody, so neither status nor budgets can move.
	if absent := len(filter(c.Mons, c.isAbsent)); absent > 0 && 2*absent >= len(c.Mons) {
		return findings
	}
	findings.Add(c.health(file)...)
	if slices.ContainsFunc(c.OSDs, c.isOwn) {
		findings.Add(c.budgets()...)
		findings.Add(c.unbudgeted()...)
	}
	return findings
}

// hasStrays reports whether a daemon that is tied to a node cannot be placed, so
// that it may be the target's.
func (c cluster) hasStrays() bool {
	return slices.ContainsFunc(slices.Concat(c.Mons, c.OSDs), func(d daemon) bool { return d.Node == "" && !d.Portable })
}

// survivors requires every mon and OSD that stays to be up.
func (c cluster) survivors() finding.List {
	down := func(d daemon) bool { return !c.goes(d) && c.isDown(d) }
	mons, osds := filter(c.Mons, down), filter(c.OSDs, down)
	if len(mons)+len(osds) == 0 {
		return nil
	}
	return finding.List{finding.CephDaemonDown.Errorf("%s has %d of its %d mons and %d of its %d OSDs down elsewhere:%s",
		c, len(mons), len(c.Mons), len(osds), len(c.OSDs), c.troubles(mons, osds)).Fixf("%s", c.revive(slices.Concat(mons, osds)))}
}

// troubles has a line for each daemon, each after a line break.
func (c cluster) troubles(mons, osds []daemon) string {
	var lines strings.Builder
	for i, d := range slices.Concat(mons, osds) {
		kind, place := "osd", ""
		if i < len(mons) {
			kind = "mon"
		}
		if d.Node != "" {
			place = " on " + d.Node
		}
		fmt.Fprintf(&lines, "\n%s.%s%s: %s", kind, d.ID, place, c.trouble(d))
	}
	return lines.String()
}

// revive says how to start daemons. They are pinned, so a cordon keeps them down.
func (c cluster) revive(down []daemon) string {
	var steps []string
	for _, d := range down {
		step := c.kubectl("get pods -o wide -l 'app in (rook-ceph-mon,rook-ceph-osd)'")
		if node, exists := c.seen.Kubernetes.Nodes[d.Node]; d.Node != "" && (!exists || !node.Ready) {
			step = "bring " + d.Node + " back first: talward doctor says how"
		} else if node.Cordoned {
			step = "kubectl uncordon " + shell.Operand(d.Node)
		}
		if !slices.Contains(steps, step) {
			steps = append(steps, step)
		}
	}
	return strings.Join(steps, "\n")
}

// Blind stands in for Gate while Kubernetes does not answer. Only the machine's disks
// can then show that there is Ceph, and nothing shows whether its other mons are well.
func Blind(t gate.Target) finding.List {
	holdsOSD := func(d facts.Disk) bool {
		return slices.ContainsFunc(d.Contents, func(v facts.Volume) bool { return v.Signature == "bluestore" })
	}
	if !t.Loss.Wipes() || !slices.ContainsFunc(t.Machine.Disks, holdsOSD) && t.Machine.Traces.CephMon != facts.Yes {
		return nil
	}
	return finding.List{finding.CephUnknown.Errorf("the machine has a Ceph disk or a mon's data, " +
		"and without Kubernetes it is unknown whether the wipe takes a mon that Ceph cannot spare").
		On(t.Name).Fixf("bring the API server back first; if you must go on, wipe no second Ceph node until the mons have a quorum again")}
}

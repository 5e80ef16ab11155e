package ceph

import (
	"fmt"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
)

// Forecast says what deleting a Node sets off. It never refuses: the stall that it
// foretells ends only with the node's return.
func Forecast(seen *facts.Cluster, t gate.Target) (findings finding.List) {
	if !t.Loss.Leaves {
		return nil
	}
	for _, c := range clusters(seen, t) {
		findings.Add(c.stall()...)
		findings.Add(c.leftBehind()...)
	}
	return findings.On(t.Name)
}

// stall counts Node objects as Rook does, whether or not they could run a mon.
func (c cluster) stall() finding.List {
	left := len(c.seen.Kubernetes.Nodes)
	if _, exists := c.seen.Kubernetes.Nodes[c.target.NodeName]; exists {
		left--
	}
	if left >= c.MonNodes {
		return nil
	}
	until, fix := "another node joins", "add a node"
	if c.target.Loss.Returns {
		until, fix = "the node is back", "nothing: it clears by itself"
	}
	message := fmt.Sprintf("without this Node there are %d, and mon.count of %s is %d, so Rook will stop reconciling until %s. "+
		"It will report \"cannot start %d mons on %d node(s) when allowMultiplePerNode is false\"; running daemons carry on",
		left, c, c.MonCount, until, c.MonNodes, left)
	if problem := c.seen.Ceph.FluxProblem; problem != "" {
		message += "\nFlux's Kustomizations cannot be read (" + problem + "); any that wait for Ceph will stall too"
	} else if stalled := stalled(c.seen.Ceph.Kustomizations, c.Namespace+"/"+c.Name); len(stalled) > 0 {
		message += "\nThese Flux Kustomizations will stall, so that no change lands through them:\n" + strings.Join(stalled, "\n")
	}
	return finding.List{finding.CephStall.Warnf("%s", message).
		Fixf("%s. Do not lower mon.count or set allowMultiplePerNode: with either, one more failure can cost the quorum", fix)}
}

// stalled walks dependsOn backwards from the Kustomizations that check a
// CephCluster. A suspended one keeps the state that it had, so it passes nothing on.
func stalled(all []facts.Kustomization, cephCluster string) (lines []string) {
	var queue []string
	add := func(reason string, waits func(facts.Kustomization) bool) {
		for _, k := range all {
			if !k.Suspended && waits(k) && !slices.Contains(queue, k.Name) {
				queue, lines = append(queue, k.Name), append(lines, k.Name+", which "+reason)
			}
		}
	}
	add("checks the CephCluster", func(k facts.Kustomization) bool { return slices.Contains(k.Checks, cephCluster) })
	for i := 0; i < len(queue); i++ {
		add("depends on "+queue[i], func(k facts.Kustomization) bool { return slices.Contains(k.DependsOn, queue[i]) })
	}
	return lines
}

// leftBehind is about OSDs whose node never returns. Rook removes none by itself.
func (c cluster) leftBehind() finding.List {
	osds := filter(c.OSDs, func(d daemon) bool { return c.isOwn(d) && !d.Portable })
	if c.target.Loss.Returns || len(osds) == 0 {
		return nil
	}
	var steps []string
	if i := c.entry(); i >= 0 {
		steps = append(steps, "take the node out of storage.nodes:\n"+c.removeEntry(i))
	}
	steps = append(steps,
		"have Ceph copy the data elsewhere, best before the node goes, and wait until every placement group is active+clean:\n"+c.markOut(osds),
		"once the node is gone, purge:\n"+c.purge(osds),
		// Rook clears noout only on domains that still have an OSD.
		"remove the empty host, on which Rook's noout would stay as a warning:\n"+
			c.toolbox("osd crush rm "+shell.Operand(bucket(osds[0], "host"))))
	return finding.List{finding.CephPurge.Warnf("%s will keep %s as down until you purge it, "+
		"and no other node with Ceph can be taken down until then", c, names("osd", osds)).
		Fixf("%s%s", numbered(steps), c.inGit())}
}

// Package ceph decides what Rook-Ceph can bear: whether a node may go down,
// whether Ceph has recovered since, and which disks are Ceph's. Like package gate,
// it is functions of the facts.
//
// Rook's objects hold neither the states of placement groups nor the quorum, and
// their health lags by a poll. So no one sign is trusted: the status, the pods, the
// disruption budgets and the pools' arithmetic must all agree.
package ceph

import (
	"cmp"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
)

type daemon = facts.CephDaemon

// cluster is one CephCluster, seen from the node in question.
type cluster struct {
	facts.CephCluster
	seen   *facts.Cluster
	target gate.Target
	// excused are the Nodes whose daemons are expected to be down.
	excused []string
}

// clusters leaves out external ones, which lose nothing with a node.
func clusters(seen *facts.Cluster, t gate.Target) (all []cluster) {
	t.NodeName = cmp.Or(t.NodeName, t.Name)
	for _, c := range seen.Ceph.Clusters {
		if !c.External {
			all = append(all, cluster{CephCluster: c, seen: seen, target: t, excused: append([]string{t.NodeName}, t.Beside...)})
		}
	}
	return all
}

func unreadable(seen *facts.Cluster, t gate.Target) finding.Finding {
	return finding.CephUnknown.Errorf("Rook's objects cannot be read (%s), so what Ceph has on the node is unknown", seen.Ceph.Problem).
		On(t.Name).Fixf("kubectl get cephclusters --all-namespaces")
}

func (c cluster) String() string { return "CephCluster " + c.Namespace + "/" + c.Name }

// hostname is what Rook calls the target.
func (c cluster) hostname() string {
	return cmp.Or(c.seen.Ceph.Hostnames[c.target.NodeName], c.target.NodeName)
}

func (c cluster) isOwn(d daemon) bool { return d.Node == c.target.NodeName }

func (c cluster) hasDaemons() bool {
	return slices.ContainsFunc(c.Mons, c.isOwn) || slices.ContainsFunc(c.OSDs, c.isOwn)
}

// goes reports whether a daemon is on a node that is, or will be, out of service.
func (c cluster) goes(d daemon) bool { return slices.Contains(c.excused, d.Node) || c.isStranded(d) }

// isStranded reports whether a daemon that may move has left the target and found no other
// place, as when its volume's zone has no other node. Nothing records where it ran, so the
// target must be drained of Ceph, and no other Node may be out.
func (c cluster) isStranded(d daemon) bool {
	if !d.Portable || !d.Unscheduled || d.Node != "" || !c.target.Down || !c.seen.Kubernetes.Nodes[c.target.NodeName].Cordoned {
		return false
	}
	for name, node := range c.seen.Kubernetes.Nodes {
		if (node.Cordoned || !node.Ready) && !slices.Contains(c.excused, name) {
			return false
		}
	}
	return !slices.ContainsFunc(c.OSDs, func(osd daemon) bool { return c.isOwn(osd) && !c.isDown(osd) })
}

// isAbsent reports whether a daemon is down, and is expected to be.
func (c cluster) isAbsent(d daemon) bool { return c.goes(d) && c.isDown(d) }

func (c cluster) isDown(d daemon) bool { return c.trouble(d) != "" }

// trouble says why a daemon is down, or "". A pod stays ready for a while after
// its machine has died, so the Node and the machine are asked too.
func (c cluster) trouble(d daemon) string {
	node, exists := c.seen.Kubernetes.Nodes[d.Node]
	access := c.target.Machine.Access
	switch {
	case d.Node != "" && !exists:
		return "its Node is gone"
	case d.Node != "" && !node.Ready:
		return "its Node is not Ready"
	case !d.Ready && node.Cordoned:
		return "its Node is cordoned"
	case !d.Ready:
		return cmp.Or(d.Problem, "it is not ready")
	case slices.Contains(c.seen.Ceph.Silent, d.Node):
		return "its machine does not answer"
	case c.isOwn(d) && c.target.Down && (access == facts.Unreachable || access == facts.Maintenance):
		return "its machine is down"
	}
	return ""
}

func filter[T any](all []T, keep func(T) bool) (kept []T) {
	for _, item := range all {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// names spells daemons as Ceph does, such as "osd.0, osd.3".
func names(kind string, daemons []daemon) string {
	list := make([]string, len(daemons))
	for i, d := range daemons {
		list[i] = kind + "." + d.ID
	}
	return strings.Join(list, ", ")
}

package lab

import "slices"

// etcdCluster is one etcd cluster. There is a second only after a second bootstrap.
type etcdCluster struct {
	id uint64
	// voters is the membership as of the highest index that a member has applied.
	voters, removed []uint64
	applied         uint64
	quorum          bool
	// members are those that run and vote.
	members []*boot
}

// countQuorum works out from the members that really run whether each cluster
// has a quorum, and notes in the ledger when one loses it.
func (l *Lab) countQuorum() {
	if l.ctx.Err() != nil {
		return
	}
	for _, cluster := range l.clusters {
		cluster.members = nil
	}
	for _, m := range l.machines {
		if m.boot == nil || m.boot.member == nil {
			continue
		}
		server := m.boot.member.Server
		id := uint64(server.Cluster().ID())
		i := slices.IndexFunc(l.clusters, func(c *etcdCluster) bool { return c.id == id })
		if i < 0 {
			i, l.clusters = len(l.clusters), append(l.clusters, &etcdCluster{id: id})
		}
		cluster := l.clusters[i]
		cluster.members = append(cluster.members, m.boot)
		if applied := server.AppliedIndex(); applied >= cluster.applied {
			cluster.applied, cluster.voters = applied, nil
			for _, member := range server.Cluster().Members() {
				if !member.IsLearner {
					cluster.voters = append(cluster.voters, uint64(member.ID))
				}
			}
		}
		// A member that lags must not bring back one whose removal another has applied.
		for _, voter := range cluster.voters {
			if server.IsIDRemoved(voter) && !slices.Contains(cluster.removed, voter) {
				cluster.removed = append(cluster.removed, voter)
			}
		}
		cluster.voters = slices.DeleteFunc(cluster.voters, func(voter uint64) bool { return slices.Contains(cluster.removed, voter) })
	}
	for _, cluster := range l.clusters {
		cluster.members = slices.DeleteFunc(cluster.members, func(b *boot) bool { return !slices.Contains(cluster.voters, b.member.id()) })
		quorum := len(cluster.members) > len(cluster.voters)/2
		if cluster.quorum && !quorum {
			l.quorumLost++
			l.log.Warn("etcd has lost quorum", "running", len(cluster.members), "voters", len(cluster.voters))
		}
		cluster.quorum = quorum
	}
}

// serving returns the cluster that Kubernetes runs on: the oldest with a member up.
func (l *Lab) serving() *etcdCluster {
	if i := slices.IndexFunc(l.clusters, func(c *etcdCluster) bool { return len(c.members) > 0 }); i >= 0 {
		return l.clusters[i]
	}
	return nil
}

func (l *Lab) hasQuorum() bool { return l.serving() != nil && l.serving().quorum }

// Spares reports whether etcd would keep its quorum if a machine lost power now. A
// member that is on its way down does not count.
func (l *Lab) Spares(node string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.countQuorum()
	cluster := l.serving()
	if cluster == nil {
		return true
	}
	others := 0
	for _, b := range cluster.members {
		if b.name != node && b.up() && len(b.sequences) == 0 && b.services["etcd"].isHealthy() {
			others++
		}
	}
	return others > len(cluster.voters)/2
}

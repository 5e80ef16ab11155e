package gate

import (
	"fmt"
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/model/facts"
)

// HasEtcd reports whether a control plane runs etcd or holds its data.
func HasEtcd(cluster *facts.Cluster) bool {
	return slices.ContainsFunc(cluster.ControlPlanes(), func(m facts.Machine) bool {
		return m.Etcd.Running || m.Traces.EtcdData == facts.Yes
	})
}

// Bootstrap refuses to start etcd unless every node shows that there has never
// been a cluster. Talos itself looks only at one disk, and would start a second
// cluster beside the first.
//
// While early, a machine that is still booting does not count against it.
func Bootstrap(cluster *facts.Cluster, early bool) finding.List {
	var signs, doubts, restoring []string
	switch fault := cluster.Kubernetes.AtEndpoint; {
	case cluster.Kubernetes.Reachable:
		signs = append(signs, "Kubernetes answers")
	case fault == facts.OtherCA:
		doubts = append(doubts, "a server with another CA answers at the endpoint")
	case fault == facts.OtherName || fault == facts.OutOfDate:
		doubts = append(doubts, "a server with a certificate from this cluster's CA answers at the endpoint")
	}
	for _, m := range cluster.Machines {
		switch m.Access {
		case facts.Unreachable:
			doubts = append(doubts, m.Name+" does not answer")
		case facts.Foreign:
			signs = append(signs, m.Name+" is configured with other secrets")
		case facts.Maintenance:
			// Wiping STATE alone leaves a machine in maintenance mode with its data.
			if i := slices.IndexFunc(m.Disks, func(d facts.Disk) bool { return d.HasPartition("EPHEMERAL") || d.HasPartition("ETCD") }); i >= 0 {
				doubts = append(doubts, fmt.Sprintf("%s has the data partition of an earlier Talos on %s", m.Name, m.Disks[i].Path))
			}
		case facts.Configured:
			if _, marked := journal.MarkOn(m); marked || journal.IsForRestore(m.Active.Bytes) {
				restoring = append(restoring, m.Name)
			}
			if sign := trace(cluster, m); sign != "" {
				signs = append(signs, sign)
			} else if !early && m.Traces.MarkProblem != "" {
				doubts = append(doubts, m.Name+" has not shown whether a restore is under way")
			} else if !early && (m.Traces.Joined == facts.Unknown || m.ControlPlane && m.Traces.EtcdData == facts.Unknown) {
				doubts = append(doubts, m.Name+" has not shown what is in /var")
			}
		}
	}
	var findings finding.List
	if len(restoring) > 0 {
		findings.Add(finding.RestoreOpen.Errorf("a restore of etcd has prepared %s, and bootstrapping would start an empty cluster in its place",
			summary(restoring)).
			Fixf("finish it from any workstation: talward etcd restore FILE"))
	}
	switch {
	case len(signs) > 0:
		findings.Add(finding.ClusterExists.Errorf("a cluster exists already, and bootstrapping would start a second, empty one: %s",
			summary(signs)).
			Fixf("bring back a control plane that has the data, or restore a snapshot with talward etcd restore FILE; " +
				"to start afresh, reset every node with talosctl reset"))
	case len(doubts) > 0:
		findings.Add(finding.BootstrapUnproven.Errorf("an existing cluster cannot be ruled out, so etcd is not bootstrapped: %s",
			summary(doubts)).
			Fixf("make sure that every node of the file is on and holds no cluster"))
	}
	return findings
}

func trace(cluster *facts.Cluster, m facts.Machine) string {
	switch {
	case m.Etcd.Running || m.Traces.EtcdData == facts.Yes:
		return m.Name + " holds etcd data"
	case m.Traces.Joined == facts.Yes:
		return m.Name + " has joined a cluster before"
	}
	for _, peer := range m.Traces.ControlPlanes {
		if !slices.ContainsFunc(cluster.Machines, func(o facts.Machine) bool { return sameHost(peer, o.Name) || sameHost(peer, o.NodeName) }) {
			return fmt.Sprintf("%s sees a control plane %s that is not in the file", m.Name, peer)
		}
	}
	return ""
}

func summary(reasons []string) finding.Few {
	return finding.Few{Items: reasons, Separator: "; ", Shown: 5}
}

package gate

import (
	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/snapshot"
	"github.com/talward/talward/internal/spec"
)

// Kubernetes refuses to change a node that can be neither drained nor seen to
// come back.
func Kubernetes(kubernetes snapshot.Kubernetes, node string) finding.List {
	if kubernetes.Reachable {
		return nil
	}
	return finding.List{finding.KubernetesUnreachable.Errorf("Kubernetes does not answer (%s), so the node can be neither drained nor seen to be Ready",
		kubernetes.Problem).On(node).Fixf("bring the API server back first")}
}

// Disruption is every gate in front of a reboot. leased says whether this run
// holds the cluster's Lease.
func Disruption(file *spec.Cluster, cluster *snapshot.Cluster, node *spec.Node, leased bool) finding.List {
	findings := Kubernetes(cluster.Kubernetes, node.Name)
	if node.ControlPlane {
		findings.Add(Quorum(cluster, node.Name)...)
		if !leased {
			findings.Add(finding.NoLease.Errorf("the Lease cannot be taken, so someone else may be rebooting another control plane right now").
				On(node.Name).Fixf("make sure that nobody else is working on the cluster"))
		}
	}
	if file.Gates.IsSet() || len(file.Hooks.BeforeDisrupt) > 0 {
		source := file.Hooks.Source
		if file.Gates.IsSet() {
			source = file.Gates.Source
		}
		findings.Add(finding.GateNotBuilt.Errorf("the file puts a condition on reboots that this release cannot check").
			On(node.Name).At(source).Fixf("check it yourself, and reboot one node at a time"))
	}
	return findings
}

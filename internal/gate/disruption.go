package gate

import (
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
)

// Kubernetes refuses to change a node that can be neither drained nor seen to
// come back.
func Kubernetes(kubernetes facts.Kubernetes, node string) finding.List {
	if kubernetes.Reachable {
		return nil
	}
	return finding.List{finding.KubernetesUnreachable.Errorf("Kubernetes does not answer (%s), "+
		"so the node can be neither drained nor seen to be Ready, and no storage gate or condition can be checked",
		kubernetes.Problem).On(node).Fixf("bring the API server back first")}
}

// Risk is what an operation can take away from the cluster.
type Risk struct {
	// Reboot takes everything, and CutOff may, for as long as a try lasts.
	Reboot, CutOff bool
	// APIServer restarts.
	APIServer bool
	// LeavesEtcd removes the node's member, and its data.
	LeavesEtcd bool
}

// Disruption is the gates that keep the control plane working through a risk. leased says whether this run holds
// the cluster's Lease.
func Disruption(cluster *facts.Cluster, node *spec.Node, risk Risk, leased bool) (findings finding.List) {
	if risk.Reboot {
		findings.Add(Kubernetes(cluster.Kubernetes, node.Name)...)
	}
	if !node.ControlPlane {
		return findings
	}
	if risk.Reboot || risk.CutOff {
		quorum := Quorum
		if risk.LeavesEtcd {
			quorum = Departure
		}
		findings.Add(slices.DeleteFunc(quorum(cluster, node.Name), func(f finding.Finding) bool {
			return f.Code == finding.SoleControlPlane && !risk.Reboot
		})...)
		if !leased {
			findings.Add(finding.NoLease.Errorf("the Lease cannot be taken, so someone else may be disrupting another control plane right now").
				On(node.Name).Fixf("make sure that nobody else is working on the cluster"))
		}
	}
	if !findings.Has(finding.EtcdQuorum) {
		findings.Add(otherAPIServer(cluster, node.Name)...)
	}
	return findings
}

// otherAPIServer refuses to take the last working API server from a cluster that
// should have several.
func otherAPIServer(cluster *facts.Cluster, node string) finding.List {
	var down []string
	for _, m := range cluster.ControlPlanes() {
		if m.Name != node && m.ServesAPI {
			return nil
		} else if m.Name != node && m.Etcd.Running {
			down = append(down, m.Name)
		}
	}
	if len(down) == 0 || !cluster.Machine(node).ServesAPI {
		return nil
	}
	return finding.List{finding.LastAPIServer.Errorf("%s has the only API server that is ready; those on %s are not",
		node, strings.Join(down, " and ")).
		On(node).Fixf("talward apply %s", strings.Join(down, " "))}
}

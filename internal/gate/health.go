package gate

import (
	"fmt"
	"maps"
	"slices"

	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// Answering returns what a configured machine lacks before it can be given a
// command, or "".
func Answering(m facts.Machine) string {
	switch {
	case m.Access == facts.Maintenance:
		return "the machine to leave maintenance mode"
	case m.Access != facts.Configured:
		return fmt.Sprintf("the Talos API at %s (%s)", m.Address, m.Problem)
	case !m.Settled():
		return "the machine, which is " + m.Stage
	}
	return ""
}

// TalosHealth returns what Talos and etcd lack on a machine, or "". Talos's own
// ready flag is no use here: it is true in every stage but booting and running,
// and false for ever without a CNI.
func TalosHealth(m facts.Machine, withKubernetes bool) string {
	if pending := Answering(m); pending != "" {
		return pending
	}
	if m.ControlPlane && !m.Etcd.Healthy() {
		return fmt.Sprintf("a healthy etcd member (%s)", m.Etcd.Problem)
	}
	for _, condition := range slices.Sorted(maps.Keys(m.Unmet)) {
		if condition != "nodeReady" && (withKubernetes || condition != "staticPods") {
			return fmt.Sprintf("%s (%s)", condition, m.Unmet[condition])
		}
	}
	if m.Stage != facts.StageRunning {
		return "Talos to finish booting"
	}
	return ""
}

// APIServerHealth returns what a control plane's API server lacks, or "". direct
// says that the workstation can reach such servers, and so need not go by Talos.
func APIServerHealth(m facts.Machine, direct bool) string {
	if !m.ControlPlane || m.ServesAPI || !direct && m.Programs[machineconfig.APIServer].Healthy {
		return ""
	}
	return "its API server to be ready"
}

// NodeHealth returns what a machine's Node lacks, or "".
func NodeHealth(m facts.Machine, kubernetes facts.Kubernetes, mayLackCNI bool) string {
	node, registered := kubernetes.Nodes[m.NodeName]
	switch {
	case m.Unregistered:
		return ""
	case !kubernetes.Reachable:
		return fmt.Sprintf("the Kubernetes API (%s)", kubernetes.Problem)
	case !registered:
		return "the kubelet to register its Node"
	// A Node keeps the Ready of its last boot for a while.
	case node.BootID != m.BootID:
		return "the kubelet to report from this boot"
	case node.Ready || node.LacksCNI && mayLackCNI:
		return ""
	}
	return fmt.Sprintf("the Node to be Ready (%s)", node.Reason)
}

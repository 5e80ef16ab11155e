package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
)

const (
	deploymentLabel = "cluster.x-k8s.io/deployment-name"
	machineSetLabel = "cluster.x-k8s.io/set-name"
	deleteFirst     = "cluster.x-k8s.io/delete-machine"
)

// goingMachines returns the Nodes that a roll or a lower count may have Cluster API delete.
func (p *Pool) goingMachines() (going gate.Going) {
	machines := slices.DeleteFunc(slices.Clone(p.Seen.Management.Machines), func(machine *unstructured.Unstructured) bool {
		return machine.GetLabels()[deploymentLabel] != p.Seen.Deployment().Desired.GetName() || machine.GetDeletionTimestamp() != nil
	})
	count := len(machines)
	if p.Action != ActionRoll {
		if count -= int(p.ReplicasAfter); count <= 0 || p.ReplicasAfter >= p.Replicas {
			return gate.Going{}
		}
		machines = candidates(machines, count)
	}
	for _, machine := range machines {
		if node := textAt(machine, "status", "nodeRef", "name"); node != "" {
			going.Nodes = append(going.Nodes, node)
		}
	}
	slices.Sort(going.Nodes)
	going.Count = min(count, len(going.Nodes))
	return going
}

// candidates returns the machines among which Cluster API chooses some to delete.
// The marked ones go first, but only within their own MachineSet.
func candidates(machines []*unstructured.Unstructured, count int) []*unstructured.Unstructured {
	var marked []*unstructured.Unstructured
	for _, machine := range machines {
		if machine.GetLabels()[machineSetLabel] != machines[0].GetLabels()[machineSetLabel] {
			return machines
		}
		if _, is := machine.GetAnnotations()[deleteFirst]; is {
			marked = append(marked, machine)
		}
	}
	if len(marked) < count {
		return machines
	}
	return marked
}

// JudgePools returns what deleting the pools' machines destroys. It reads only for a pool that loses a Node.
func (p *Plan) JudgePools(accepted finding.Accepted, read func(*Pool) facts.PoolNodes) finding.List {
	var all gate.Going
	for _, pool := range p.Pools {
		all.Nodes, all.Count = append(all.Nodes, pool.Going.Nodes...), all.Count+pool.Going.Count
	}
	var findings finding.List
	for _, pool := range p.Pools {
		if len(pool.Going.Nodes) > 0 {
			seen := read(pool)
			findings.Add(slices.Concat(gate.PoolData(pool.Name, seen, all), pool.judgeTenants(seen.Tenants))...)
		}
	}
	// Consent to lose data has to name the pool.
	return accepted.Within(nil).Apply(findings)
}

func (p *Pool) judgeTenants(tenants facts.Tenants) finding.List {
	if tenants.Problem != "" {
		return finding.List{finding.UnmanagedPods.Errorf("whether pool %s has pods without a controller is not known: %s",
			p.Name, tenants.Problem).On(p.Name).
			Fixf("try again once Kubernetes answers")}
	}
	var unmanaged, scratch []string
	for _, node := range p.Going.Nodes {
		unmanaged, scratch = append(unmanaged, tenants.Unmanaged[node]...), append(scratch, tenants.Scratch[node]...)
	}
	return slices.Concat(gate.Unmanaged(unmanaged), gate.Scratch(scratch)).On(p.Name)
}

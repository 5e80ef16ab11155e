package live

import (
	"fmt"
	"slices"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/plan"
	"github.com/talward/talward/internal/run/session"
)

func machine(name, role, hostname string) facts.Machine {
	config := fmt.Appendf(nil, "version: v1alpha1\nmachine: {type: %s, network: {hostname: %q}}\ncluster: {clusterName: lab}\n",
		role, hostname)
	return facts.Machine{
		Name: name, Access: facts.Configured, BootID: "boot", Identity: facts.Identity{UUID: "box"}, Active: facts.Config{Bytes: config},
	}
}

func listed(seen facts.Kubernetes, target Target) *cluster {
	c := &cluster{
		target: target, redactor: &machineconfig.Redactor{}, ports: map[string]string{}, spec: &spec.Cluster{Nodes: nodesOf(seen, target)},
	}
	c.node = c.spec.Nodes[slices.IndexFunc(c.spec.Nodes, func(n *spec.Node) bool { return n.Name == target.Node })]
	return c
}

func TestControlPlanesAreFoundWhateverTheNodesSay(t *testing.T) {
	labelled := map[string]string{spec.RolePrefix + "control-plane": ""}
	cp1 := machine("cp1", "controlplane", "cp1")
	cp1.ControlPlane, cp1.Etcd = true, facts.Etcd{Running: true, MemberID: 1, Members: []facts.Member{
		{ID: 1, Name: "cp1", Address: "192.0.2.1"}, {ID: 2, Name: "unlabelled.example.com", Address: "192.0.2.2"},
		{ID: 3, Name: "nodeless", Address: "192.0.2.3"}, {ID: 4, Address: "192.0.2.4"},
	}}
	seen := &facts.Cluster{
		Machines: []facts.Machine{cp1, machine("mislabelled", "worker", "mislabelled")},
		Kubernetes: facts.Kubernetes{Nodes: map[string]facts.Node{
			"cp1": {InternalIPs: []string{"192.0.2.1"}, Labels: labelled}, "unlabelled": {InternalIPs: []string{"198.51.100.2"}},
			"mislabelled": {InternalIPs: []string{"192.0.2.8"}, Labels: labelled}, "w1": {InternalIPs: []string{"192.0.2.9"}},
		}},
	}
	c := listed(seen.Kubernetes, Target{Node: "w1"})
	more := c.learn(seen)
	var planes []string
	for _, node := range c.spec.ControlPlanes() {
		planes = append(planes, node.Name)
	}
	if want := []string{"cp1", "unlabelled", "nodeless", "0000000000000004"}; !more || !slices.Equal(planes, want) {
		t.Errorf("the control planes are %v, and more is %t", planes, more)
	}
}

func TestAnAddressAloneDoesNotMakeAMachineTheNodes(t *testing.T) {
	for name, test := range map[string]struct {
		hostname, nodeUUID string
		identity           *facts.Identity
		// goesBy is empty for a refusal.
		goesBy string
	}{
		"its name":                 {hostname: "w1", goesBy: "w1"},
		"a name that is cut short": {hostname: "w1.example.com", goesBy: "w1.example.com"},
		"another node":             {hostname: "w2", nodeUUID: "box"},
		"no name, and its uuid":    {nodeUUID: "BOX", goesBy: "w1"},
		"no name, and another":     {nodeUUID: "other"},
		"known from before":        {nodeUUID: "other", identity: &facts.Identity{UUID: "box"}, goesBy: "w1"},
	} {
		seen := &facts.Cluster{
			Machines:   []facts.Machine{machine("w1", "worker", test.hostname)},
			Kubernetes: facts.Kubernetes{Nodes: map[string]facts.Node{"w1": {InternalIPs: []string{"192.0.2.9"}, SystemUUID: test.nodeUUID}}},
		}
		c, s := listed(seen.Kubernetes, Target{Node: "w1", Identity: test.identity}), &session.Session{Input: plan.Input{Facts: seen}}
		c.adoptHostname(seen)
		err := c.derive(s)
		if test.goesBy == "" && !finding.From(err, finding.Failed).Has(finding.WrongMachine) ||
			test.goesBy != "" && (err != nil || s.Desired.Node(test.goesBy) == nil) {
			t.Errorf("%s: it goes by %s, and the error is %v", name, c.node.Name, err)
		}
	}
}

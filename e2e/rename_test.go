package e2e

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/lab"
)

func TestARenameIsRefusedOrEndsWithOneWorkingNode(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 1, workers: 1,
		machines: lab.Machines{Machines: map[string]lab.Hardware{"w1": {DHCPHostname: "w1.lan"}}}})
	nodes := func() string { return w.kubectl("get", "nodes", "-o", "jsonpath={.items[*].metadata.name}") }
	const stable = "{apiVersion: v1alpha1, kind: HostnameConfig, auto: stable, hostname: {$patch: delete}}"
	w.kubectl("label", "node", "cp1", "w1", "example.com/by-hand=yes")
	member := w.memberIDs("cp1")["cp1"]

	// DHCP gives the worker the name that it has.
	w.patch(stable)
	w.talward(0, "apply", "w1", "--yes")
	w.equal("the Nodes", nodes(), "cp1 w1")
	refusal := w.refused(finding.NodeRenamed, "apply", "--yes").says("has joined as cp1; as talos-", "cluster.yaml:8").String()
	name := refusal[strings.Index(refusal, "as talos-")+len("as "):][:len("talos-abc-def")]

	// The control plane is renamed while no run is there to see it.
	accepted := []string{"apply", "--yes", "--accept", "node-renamed"}
	w.interruptAfter("Reboot", accepted...)
	w.eventually("the new Node", func() bool { text, _ := w.try("kubectl", "get", "nodes"); return strings.Contains(text, name) })
	w.equal("whether doctor would remove the old Node", strings.Contains(w.run(t.Context(), "doctor").String(), "talward remove"), false)
	w.talward(0, "apply", "--yes")
	w.equal("the Nodes", nodes(), name+" w1")
	w.has(strings.Join(strings.Fields(w.talosctl("cp1", "etcd", "members")), " "), member+" "+name+" ")
	w.equal("the label", w.node(name).Labels["example.com/by-hand"], "yes")

	// A tried network takes DHCP's name away at once.
	w.patch(stable, "{apiVersion: v1alpha1, kind: DHCPv4Config, name: eth0, ignoreHostname: true}")
	w.refused(finding.NodeRenamed, "apply", "w1", "--yes")
	w.talward(0, accepted...)
	w.equal("the Nodes with automatic names in "+nodes(), []int{len(strings.Fields(nodes())), strings.Count(nodes(), "talos-")}, []int{2, 2})
	w.isWhole()
	w.isTidy()
	w.talward(0, "doctor")
	records := slices.Collect(maps.Values(w.lab.Ledger().Machines))
	w.equal("what was wiped", slices.ContainsFunc(records, func(r lab.Record) bool { return len(r.Wiped) > 0 }), false)
}

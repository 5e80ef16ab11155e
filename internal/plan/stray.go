package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/spec"
)

const controlPlaneLabel = spec.RolePrefix + "control-plane"

// Strays returns what the cluster has and the file lacks: Nodes, etcd members, and
// nodes with an unfinished operation. A member goes by its id if it never started, or
// if its name is now a worker's.
func Strays(in Input) []*spec.Node {
	known := namesInFile(in)
	strays := map[string]*spec.Node{}
	add := func(name, address string, controlPlane bool) {
		if !known[name] {
			old := cmp.Or(strays[name], &spec.Node{})
			strays[name] = &spec.Node{
				Name: name, Address: cmp.Or(old.Address, address), ControlPlane: old.ControlPlane || controlPlane, MaxUnavailable: 1,
			}
		}
	}
	for name, node := range in.Facts.Kubernetes.Nodes {
		_, controlPlane := node.Labels[controlPlaneLabel]
		add(name, append(slices.Clone(node.InternalIPs), "")[0], controlPlane)
	}
	members, _ := gate.Members(in.Facts)
	for _, member := range members {
		switch {
		case gate.IsAccountedFor(in.Facts, member):
		case member.Name == "" || known[member.Name]:
			add(gate.MemberID(member), member.Address, true)
		default:
			add(member.Name, member.Address, true)
		}
	}
	for name, entry := range in.Journal {
		if removes := entry.Operation == journal.Remove || entry.Operation == journal.Replace; entry.Open() && removes {
			add(name, entry.Address, entry.ControlPlane)
		} else if entry.Open() {
			add(name, cmp.Or(entry.Home, entry.Address), entry.ControlPlane)
		}
	}
	return slices.SortedFunc(maps.Values(strays), func(a, b *spec.Node) int { return cmp.Compare(a.Name, b.Name) })
}

// namesInFile holds the names of the file's nodes and of their Nodes.
func namesInFile(in Input) map[string]bool {
	nodes := map[string]bool{}
	for _, node := range in.Desired.Cluster.Nodes {
		nodes[node.Name] = true
	}
	names := maps.Clone(nodes)
	for _, m := range in.Facts.Machines {
		names[m.NodeName] = names[m.NodeName] || nodes[m.Name]
	}
	for _, node := range in.Desired.Nodes {
		names[node.Config.NodeName()] = true
		for _, former := range in.Journal[node.Name].Former {
			names[former.Name] = true
		}
	}
	return names
}

// StrayNodeName returns the name of a stray's Node. The file may have given the one that
// the journal remembers to another node.
func StrayNodeName(in Input, stray string) string {
	if name := in.Journal[stray].NodeName; name != "" && !namesInFile(in)[name] {
		return name
	}
	return stray
}

// noteStrays leaves out what another manager owns, such as a pool's own Nodes.
func (p *planner) noteStrays() {
	for _, stray := range Strays(p.Input) {
		node, registered := p.Facts.Kubernetes.Nodes[stray.Name]
		what := "Kubernetes has this Node, and the cluster file does not; apply leaves it alone"
		switch {
		case node.Owner.Manager != "":
			continue
		case !registered && p.Journal[stray.Name].Open():
			what = fmt.Sprintf("the %s of this node is unfinished, and the cluster file no longer has it", p.Journal[stray.Name].Operation)
		case !registered:
			what = "etcd has this member, and the cluster file has no such control plane; it counts towards the quorum"
		}
		fix := p.Journal[stray.Name].CommandForStray(stray.Name)
		if registered {
			fix = "add it to the file, or take it out with " + fix
		}
		p.report(finding.NotInFile.Warnf("%s", what).On(stray.Name).Fixf("%s", fix))
	}
}

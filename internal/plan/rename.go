package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/network"
)

// StepRetireNode deletes the Node that a machine had under its former name.
const StepRetireNode Step = "delete-former-node"

// nextName returns the name that the finished config gives a machine's Node, and whether
// that is, or may be, another than it has.
func (p *planner) nextName(n *Node, live *machineconfig.Config) (_ network.Name, differs bool) {
	node, hostnames := n.Network(n.Desired.Config, n.Seen.Network), n.Seen.Hostnames
	if p.needsUpgrade(n) {
		hostnames = gate.HostnamesAfterUpgrade(n.Desired, n.Seen)
	}
	if n.Desired.Config.NodeName() == "" && slices.Equal(hostnames.Offers, n.Seen.Hostnames.Offers) && node.NamesAlike(live) {
		return network.Name{Text: n.Seen.NodeName}, false
	}
	name := node.NodeName(live, hostnames)
	return name, name.Text != n.Seen.NodeName
}

// guardName refuses a config under which a machine that has joined would be another Node.
// It reports whether the plan is one that renames it.
func (p *planner) guardName(n *Node, live *machineconfig.Config) bool {
	m, nodes := n.Seen, p.Facts.Kubernetes.Nodes
	// With Kubernetes down it is unknown whether the node has joined.
	if _, joined := nodes[m.NodeName]; m.NodeName == "" || !joined && (p.Facts.Kubernetes.Reachable || !gate.HasEtcd(p.Facts)) {
		return false
	}
	name, differs := p.nextName(n, live)
	if !differs {
		return false
	}
	at := cmp.Or(name.At.Source(), n.Desired.Source)
	if fqdn := n.Desired.Config.Get("machine.kubelet.registerWithFQDN"); fqdn.Bool() != live.Get("machine.kubelet.registerWithFQDN").Bool() {
		at = cmp.Or(fqdn.Source(), at)
	}
	report := func(f finding.Finding) { p.report(f.On(n.Name).At(at)) }
	keep := fmt.Sprintf("to keep the name, name the node %s in the cluster file, and let no patch change its hostname", m.NodeName)
	if n.Name == m.NodeName {
		keep = "to keep the name, take out the patch that changes it"
	}
	if strings.Contains(m.NodeName, ".") {
		keep += ", with machine.kubelet.registerWithFQDN"
	}
	becomes := fmt.Sprintf("as %s, which is from %s, it would be a new Node", name.Text, name.From)
	other, taken := nodes[name.Text]
	switch {
	case name.Unknown != "":
		becomes = name.Unknown + "; under another name it would be a new Node"
	case name.Text == "":
		report(finding.Failed.Errorf("the machine has joined as %s, and would have no hostname, "+
			"so its kubelet would not start after a reboot", m.NodeName).
			Fixf("%s", keep))
		return false
	case n.Desired.Config.NameOverride().Exists():
		report(finding.Failed.Errorf("with %s Talos keeps the kubelet's certificate for %s, so it could not register as %s",
			machineconfig.NameFlag, m.NodeName, name.Text).
			Fixf("take the flag out; to rename the node, change its name in the cluster file"))
	case taken && !gate.IsNodeOf(other, m):
		report(finding.WrongMachine.Errorf("the machine has joined as %s, and the Node %s is another machine's", m.NodeName, name.Text).
			Fixf("check the node's address; if that other machine is gone: kubectl delete node %s", name.Text))
	}
	report(finding.NodeRenamed.Errorf("the machine at %s has joined as %s; %s, and lose its local volumes", n.Address, m.NodeName, becomes).
		Fixf("check the node's address; %s. A rename drains and reboots the node, and deletes the Node %s", keep, m.NodeName))
	if held := gate.StorageOn(p.Facts, m.NodeName); len(held) > 0 {
		report(finding.LocalData.Errorf("under another name the node no longer runs %s", strings.Join(held, ", ")).
			Fixf("move those off the node first"))
	}
	return true
}

// JudgeRename names the claims whose volumes stay tied to the Node that a rename deletes.
func (n *Node) JudgeRename(claims facts.Claims) finding.List {
	var names []string
	for _, claim := range claims.Volumes {
		if claim.Name != "" && !claim.Released {
			names = append(names, claim.Name)
		}
	}
	if claims.Problem != "" {
		names = append(names, "claims that cannot be read ("+claims.Problem+")")
	}
	if len(names) == 0 || !slices.ContainsFunc(n.Entry.Former, func(f journal.FormerNode) bool { return f.Name == n.NodeName }) {
		return nil
	}
	return n.Accepted.Apply(finding.List{finding.LocalData.Errorf("the volumes of %s are tied to the Node %s, "+
		"so their pods could not start again", strings.Join(names, ", "), n.NodeName).
		On(n.Name).Fixf("move that data first, or keep the name")})
}

// renameLacksReboot reports whether a run stopped after a tried config had renamed the node.
func renameLacksReboot(n *Node) bool {
	return n.Entry.BootID == n.Seen.BootID && n.Seen.NodeName != "" &&
		slices.ContainsFunc(n.Entry.Former, func(former journal.FormerNode) bool { return former.Name != n.Seen.NodeName })
}

// finishRename has the journal remember the Node that a rename leaves behind, since the
// machine will not, and adds the steps that replace it.
func (p *planner) finishRename(n *Node, renames bool) {
	entry := &n.Entry
	if node, registered := p.Facts.Kubernetes.Nodes[n.Seen.NodeName]; renames {
		entry.Former = append(slices.DeleteFunc(slices.Clone(entry.Former), func(f journal.FormerNode) bool { return f.Name == n.Seen.NodeName }),
			journal.FormerNode{Name: n.Seen.NodeName, Cordoned: node.Cordoned && !node.OurCordon})
		if registered && entry.Metadata == nil {
			entry.Metadata = setByOthers(node)
		}
	}
	before := func(step Step, steps ...Step) {
		if i := slices.Index(n.Steps, step); i >= 0 {
			n.Steps = slices.Insert(n.Steps, i, steps...)
		}
	}
	if len(entry.Former) == 0 {
		return
	}
	if entry.Metadata != nil && !slices.Contains(n.Steps, StepRestore) {
		before(StepUncordon, StepRestore)
	}
	before(StepUncordon, StepRetireNode)
	if renames && slices.Contains(n.Steps, StepTry) {
		// By now the machine may be a new Node, which is in service.
		before(StepStage, StepAwaitHealthy, StepCordon, StepDrain, StepDisruptionGate)
	}
}

// setByOthers returns a Node's labels and taints, without those that the new one gets from
// its kubelet, from Talos or from the file as they are by then.
func setByOthers(node facts.Node) *journal.Metadata {
	kept := keptMetadata(node)
	kept.Labels = maps.Clone(kept.Labels)
	maps.DeleteFunc(kept.Labels, func(key, _ string) bool {
		return slices.Contains(node.TalosLabels, key) || slices.Contains(node.Owned, key)
	})
	kept.Taints = slices.DeleteFunc(kept.Taints, func(t facts.Taint) bool {
		return slices.Contains(node.TalosTaints, t.Key) || slices.Contains(node.Owned, t.Key+":"+t.Effect)
	})
	return kept
}

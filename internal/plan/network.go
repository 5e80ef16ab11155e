package plan

import (
	"net/url"
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/disk"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/network"
)

// Network returns a config for the node on links as they were seen.
func (n *Node) Network(config *machineconfig.Config, seen facts.Network) network.Node {
	return network.Node{
		Name: n.Name, Address: n.Address, Config: config, Seen: seen, Peers: n.peers,
		Reached: n.Seen.Address == n.Address, Blank: n.Seen.Access == facts.Maintenance, KernelArgs: spec.Values(n.Desired.Image.KernelArgs),
		LeavesPlatform: gate.LeavesPlatform(n.Desired, n.Seen),
	}
}

// checkHardware holds a running node's config against its links and disks. Only
// what a change brings in can refuse it.
func (p *planner) checkHardware(n *Node, live *machineconfig.Config) {
	p.report(gate.OneShots(n.Desired.Config, n.Seen)...)
	if len(n.Changes) == 0 {
		return
	}
	system, _ := disk.At(n.Seen.Disks, n.Seen.SystemDisk)
	check := func(config *machineconfig.Config) finding.List {
		node := n.Network(config, n.Seen.Network)
		findings := append(node.Check(), node.CheckFirewall(p.Facts.ControlPlanes(), n.Seen.Proxied)...)
		// While the node boots, its volumes are still being made.
		if system.Path != "" && n.Seen.Volumes["EPHEMERAL"].Ready() {
			findings.Add(gate.Volumes(config, n.Seen, system)...)
		}
		return findings
	}
	found := check(n.Desired.Config)
	if len(found) == 0 {
		return
	}
	already := check(live)
	for _, f := range found {
		if f.Severity == finding.Error && slices.ContainsFunc(already, func(old finding.Finding) bool { return old.Message == f.Message }) {
			f.Severity, f.Message = finding.Warning, "the node has this already: "+f.Message
		}
		p.report(f)
	}
}

// protect sends through try mode what could cut the node off. It reports whether
// the node can be worked on.
func (p *planner) protect(n *Node, live, saved *machineconfig.Config, effect machineconfig.Effect, r *recipe) bool {
	if n.Pending == PendingTry {
		p.endTry(n, saved, effect, r)
		return true
	}
	if !effect.CanCutOff {
		return true
	}
	p.report(n.Network(n.Desired.Config, n.Seen.Network).CheckRollback(live)...)
	n.Trial, r.try, r.confirm, r.apply = n.Desired.Bytes, true, true, false
	if !r.stage {
		return true
	}
	trial, err := machineconfig.WithoutReboot(live, n.Desired.Config)
	if err == nil {
		n.Trial, err = trial.Bytes()
	}
	if err != nil {
		p.skip(n, finding.Failed.Errorf("the network change cannot be tried apart from the rest: %v", err).
			Fixf("apply the two changes one after the other"))
	}
	return err == nil
}

// endTry plans for a node that is in the middle of a try. Any config sent now
// disarms its timer, and a second try would roll back to the first.
func (p *planner) endTry(n *Node, saved *machineconfig.Config, effect machineconfig.Effect, r *recipe) {
	switch {
	case len(n.Changes) == 0:
		n.Trial, r.apply, r.confirm = n.Seen.Active.Bytes, false, true
	case saved != nil && !p.effect(n, saved).CanCutOff:
		// The file has the network that was saved.
	case !effect.CanCutOff:
		// The file has the network that is being tried, which is still unproven.
		n.Trial, r.confirm = n.Seen.Active.Bytes, true
	default:
		p.report(finding.UnconfirmedTry.Errorf("a config is being tried, "+
			"so the network change in this plan could not be undone if it cut the node off").
			On(n.Name).Fixf("wait for the try to end; if its timer was disarmed: talward reboot %s --accept %s", n.Name, finding.UnconfirmedTry))
	}
}

// checkMove reports whether a node that is not at its address can be worked on:
// only by a tried change, which is kept only if it takes the node there.
func (p *planner) checkMove(n *Node, r recipe) bool {
	if n.AnswersAt == "" {
		return true
	}
	if !r.confirm {
		p.skip(n, elsewhere(n))
		return false
	}
	endpoint, err := url.Parse(p.Desired.Cluster.Endpoint.Value)
	if err == nil && endpoint.Hostname() == n.AnswersAt && !n.Network(n.Desired.Config, n.Seen.Network).Holds(n.AnswersAt) {
		p.report(finding.AddressLost.Errorf("the node would give up %s, which is the cluster's endpoint", n.AnswersAt).
			On(n.Name).At(p.Desired.Cluster.Endpoint.Source).
			Fixf("keep that address on the link beside the new one, or make it the control planes' virtual IP"))
	}
	return true
}

func elsewhere(n *Node) finding.Finding {
	return finding.NodeUnreachable.Errorf("the node answers at %s, and not at its address %s", n.AnswersAt, n.Address).
		On(n.Name).At(n.Desired.Source).
		Fixf("set address: %s, or give the node %s in a patch and run talward apply %s", n.AnswersAt, n.Address, n.Name)
}

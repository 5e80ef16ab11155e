package plan

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/project/render"
)

// Apply plans to bring the nodes to their desired configs.
func Apply(in Input) *Plan {
	p := newPlanner(in, journal.Apply)
	for _, node := range in.Nodes {
		if n := p.add(node); in.Desired.Live {
			p.keepToAmending(n)
		}
	}
	p.chartCourse()
	first := p.chooseBootstrap()
	for _, n := range p.plan.Nodes {
		switch {
		case n.Action == ActionSkip:
		case n.Seen.Access == facts.Maintenance:
			p.install(n, first)
		default:
			p.update(n, first)
		}
	}
	p.hazards()
	if len(in.Nodes) == len(in.Desired.Cluster.Nodes) {
		p.noteStrays()
	}
	return p.finish()
}

// chooseBootstrap returns the node that starts etcd, or nil when none is to.
func (p *planner) chooseBootstrap() *Node {
	if p.Desired.Live || gate.HasEtcd(p.Facts) {
		return nil
	}
	var first *Node
	for _, n := range p.plan.Nodes {
		better := first == nil || n.Seen.Access == facts.Configured && first.Seen.Access == facts.Maintenance
		if n.Desired.ControlPlane && n.Action != ActionSkip && better {
			first = n
		}
	}
	if first == nil {
		return nil
	}
	// Its data folder stays empty for a while after the call, so only the journal
	// can keep a second run from choosing another node.
	for _, m := range p.Facts.ControlPlanes() {
		if entry := p.Journal[m.Name]; !entry.Open() || !entry.Bootstrap || !entry.Binds(m) || m.Access == facts.Maintenance {
			continue
		}
		chosen := p.plan.Node(m.Name)
		if chosen == nil || chosen.Action == ActionSkip {
			p.report(finding.ClusterExists.Errorf("an interrupted run may have bootstrapped etcd on %s, so no other node may", m.Name).
				Fixf("talward apply %s", m.Name))
			return first
		}
		first = chosen
	}
	p.report(gate.Bootstrap(p.Facts, true)...)
	return first
}

// update plans for a machine that has a config.
func (p *planner) update(n, first *Node) {
	live, saved, ok := p.readConfigs(n)
	if !ok {
		return
	}
	if p.resumeInstall(n, first, live) {
		return
	}
	effect := p.compare(n, live)
	p.guard(n, live)
	renames := p.guardName(n, live)
	p.checkHardware(n, live)
	p.checkOSDs(n)

	r := recipe{
		bootstrap: n == first, restartsAPIServer: slices.Contains(n.Restarts, machineconfig.APIServer),
		restarts: len(n.Restarts) > 0 || len(n.Entry.Restarts) > 0 && n.Entry.BootID == n.Seen.BootID,
	}
	// The kubelet would drop its pods at once, and etcd takes its member's name only as it starts.
	if renames || renameLacksReboot(n) {
		effect.Reboot, n.Cost, n.Restarts = true, CostReboot, nil
		r.restarts, r.restartsAPIServer = false, false
	}
	// A reboot that was given up before it was requested stays given up.
	stillDue := n.Entry.Operation == journal.Reboot && n.Entry.Touched && !rebooted(n)
	switch {
	case effect.Reboot:
		r.stage, r.reboot = true, true
	case len(n.Changes) > 0 || n.Pending != "":
		r.apply = true
	}
	owed := owesBoot(n)
	if stillDue || owed {
		r.reboot, n.Cost = true, CostReboot
	}
	p.pullFirst(n, live, &r)
	if !p.protect(n, live, saved, effect, &r) || !p.checkMove(n, r) {
		return
	}

	p.guardEtcd(n, live, r)
	p.checkOnOtherTalos(n, live)
	drift := p.drift(n, live)
	showDrift(n, drift)
	n.Changes = append(p.upgrade(n, &r), n.Changes...)
	uncounted := p.tune(n, live, &r)
	n.Changes = append(n.Changes, uncounted...)
	// A tried network can bring the new name with it.
	r.drains = r.drains || renames && r.try
	if !renames {
		applyBeforePull(n, live, &r)
		p.skipStageAfterTry(n, live, &r)
	}
	p.checkBoot(n, r.reboot || r.bootstrap || n.Entry.Operation == journal.Install)
	switch {
	case r.upgrade:
		n.Cost = CostUpgrade
		p.work(n, ActionUpgrade, journal.Upgrade, r)
	case stillDue:
		p.work(n, ActionReboot, journal.Reboot, r)
	case r.reboot:
		p.work(n, ActionReboot, journal.Apply, r)
	case r.apply || r.confirm || len(uncounted) > 0:
		if !n.Desired.ControlPlane && first == nil {
			p.report(gate.Kubernetes(p.Facts.Kubernetes, n.Name)...)
		}
		p.work(n, ActionApply, journal.Apply, r)
	case first != nil || n.Entry.Open() || p.Facts.Kubernetes.Nodes[n.Seen.NodeName].OurCordon:
		p.work(n, ActionFinish, journal.Apply, r)
	case len(drift) > 0:
		p.work(n, ActionApply, journal.Apply, recipe{onlyMetadata: true})
	default:
		p.noteHealth(n)
	}
	p.noteUnbooted(n, live, r, owed)
	p.finishRename(n, renames)
}

// health returns what a configured machine is waiting for, or "".
func (p *planner) health(m facts.Machine) string {
	return cmp.Or(gate.TalosHealth(m, true), gate.APIServerHealth(m, p.plan.SeesAPIServers), gate.NodeHealth(m, p.Facts.Kubernetes, true))
}

// noteHealth keeps "nothing to do" from reading as "all is well".
func (p *planner) noteHealth(n *Node) {
	pending := p.health(n.Seen)
	if pending != "" {
		p.report(finding.NodeUnhealthy.Warnf("the config is in place, but the node is waiting for %s", pending).
			On(n.Name).Fixf("talward doctor %s", n.Name))
	}
}

func (p *planner) skip(n *Node, f finding.Finding) {
	n.Action = ActionSkip
	p.report(f.On(n.Name))
}

// parse reads a config that a node has, once.
func (p *planner) parse(text []byte, want *render.Node) (*machineconfig.Config, error) {
	if want.Config != nil && bytes.Equal(text, want.Bytes) {
		return want.Config, nil
	}
	if config := p.parsed[string(text)]; config != nil {
		return config, nil
	}
	config, err := p.parser.Parse(text)
	if err != nil {
		return nil, err
	}
	p.Desired.Redactor.Learn(config)
	p.parsed[string(text)] = config
	return config, nil
}

// readConfigs returns the node's active config and, when one is pending, the
// saved config if Talos shows it.
func (p *planner) readConfigs(n *Node) (live, saved *machineconfig.Config, ok bool) {
	parse := func(text []byte) *machineconfig.Config {
		config, err := p.parse(text, n.Desired)
		if err != nil {
			p.skip(n, finding.Failed.Errorf("the config on the node cannot be read: %v", err))
		}
		return config
	}
	m := n.Seen
	if live = parse(m.Active.Bytes); live == nil {
		return nil, nil, false
	}
	p.live[n.Name] = live
	if m.Persistent.Bytes != nil && !bytes.Equal(m.Persistent.Bytes, m.Active.Bytes) {
		if saved = parse(m.Persistent.Bytes); saved == nil {
			return nil, nil, false
		}
	}

	differs := saved != nil && len(machineconfig.Diff(live, saved)) > 0
	// After an ordinary boot Talos shows no saved config, and a try looks like none.
	journaled := m.Persistent.Bytes == nil && n.Entry.Try == machineconfig.Hash(m.Active.Bytes) && n.Entry.BootID == m.BootID
	switch {
	case differs && m.Persistent.Updated.After(m.Active.Updated) && n.Entry.Try != machineconfig.Hash(m.Active.Bytes):
		n.Pending = PendingStaged
	case differs || journaled:
		n.Pending = PendingTry
	}
	return live, saved, true
}

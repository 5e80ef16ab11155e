package plan

import (
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/factory"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/disk"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// install plans for a machine in maintenance mode.
func (p *planner) install(n, first *Node) {
	system, problems := gate.Disks(n.Desired.Config, n.Seen)
	p.report(problems...)
	if system.Path != "" {
		n.Disk, n.DiskKind = disk.Describe(system), disk.DescribeKind(system)
		written := []facts.Disk{system}
		if own, found := gate.EphemeralDisk(n.Desired.Config, n.Seen, system); found && !problems.HasErrors() {
			n.EphemeralDisk, n.EphemeralDiskKind, written = disk.Describe(own), disk.DescribeKind(own), append(written, own)
		}
		p.checkOSDs(n, written...)
	}
	p.report(n.Network(n.Desired.Config, n.Seen.Network).Check()...)
	p.checkMedia(n)
	p.guardJoiningEtcd(n)
	p.checkBoot(n, true)
	resuming := slices.ContainsFunc(p.plan.Nodes, func(other *Node) bool { return other.Entry.Bootstrap })
	if first == nil && !resuming {
		p.report(gate.Joinable(p.Facts, n.Name)...)
	}

	n.FirstStage = n.Desired.Bytes
	config, deferred, err := n.Network(n.Desired.Config, n.Seen.Network).FirstStage()
	if err == nil && len(deferred) > 0 {
		n.FirstStage, err = config.Bytes()
	}
	if err != nil {
		p.skip(n, finding.Failed.Errorf("the config cannot be split into two stages: %v", err))
		return
	}
	n.Cost = CostInstall
	r := recipe{
		install: true, bootstrap: n == first, staysOpen: len(deferred) > 0, registers: n.Seen.SystemDisk == "" && factory.Needed(n.Desired.Image),
	}
	if members, _ := gate.Members(p.Facts); n.Desired.ControlPlane && len(members) > 0 {
		r.joins = true
		for _, stale := range gate.MembersOf(p.Facts, n.Name) {
			r.leaves = true
			p.report(finding.StaleMember.Notef("etcd still lists member %s (%s) from before the machine was blank, and it is removed first",
				gate.MemberID(stale), stale.Name).On(n.Name))
		}
	}
	// What was to be wiped is gone with the old install.
	n.Entry.Wipe, n.Entry.Disks, n.Entry.ResetSent = nil, nil, false
	showDrift(n, p.drift(n, nil))
	tuneNew(n, &r)
	p.work(n, ActionInstall, journal.Install, r)
	n.Entry.Stages, n.Entry.Try, n.Entry.BeforeTry = nil, "", nil
	if len(deferred) > 0 {
		n.Entry.Stages = []string{machineconfig.Hash(n.FirstStage), machineconfig.Hash(n.Desired.Bytes)}
		p.secondStage(n, deferred, first != nil || resuming)
	}
}

// checkReinstall asks before a system disk is wiped what would refuse the install after it.
func (p *planner) checkReinstall(n *Node) {
	if !n.WipesSystemDisk || n.Desired.Config == nil {
		return
	}
	blank := n.Seen
	blank.Access, blank.SystemDisk, blank.Volumes, blank.Disks = facts.Maintenance, "", nil, slices.Clone(blank.Disks)
	for i, d := range blank.Disks {
		if _, wiped := disk.At(n.Loss.Disks, d.Path); wiped {
			blank.Disks[i].Contents, blank.Disks[i].Unread = nil, false
		}
	}
	_, problems := gate.InstallDisk(n.Desired.Config, blank)
	p.report(append(problems, gate.Misfit(n.Desired, blank, true)...).Errors()...)
}

// resumeInstall plans for a node that an interrupted install left at its first
// stage, and reports whether it is one. The rest still waits until it has joined.
func (p *planner) resumeInstall(n, first *Node, live *machineconfig.Config) bool {
	stages := []string{machineconfig.Hash(n.Seen.Active.Bytes), machineconfig.Hash(n.Desired.Bytes)}
	if !n.Entry.Open() || n.Pending != "" || n.AnswersAt != "" || !slices.Equal(n.Entry.Stages, stages) {
		return false
	}
	var deferred []string
	for _, difference := range machineconfig.Diff(live, n.Desired.Config) {
		deferred = append(deferred, p.Desired.Redactor.Values.Scrub(difference.Value().Field()))
	}
	p.checkBoot(n, true)
	showDrift(n, p.drift(n, live))
	p.work(n, ActionFinish, journal.Install, recipe{bootstrap: n == first, staysOpen: true})
	p.secondStage(n, deferred, first != nil)
	return true
}

// secondStage tries the whole config on a node that has joined. A cluster that
// this run starts has nothing to lose yet if a control plane drops out for a try.
func (p *planner) secondStage(n *Node, deferred []string, newCluster bool) {
	r := recipe{controlPlane: n.Desired.ControlPlane && !newCluster, try: true, confirm: true}
	p.surround(&r, n.Entry)
	n.Trial, n.SecondStage = n.Desired.Bytes, &Stage{Deferred: deferred, Steps: r.steps(), Risk: r.risk()}
	if r.controlPlane && len(p.Desired.Cluster.ControlPlanes()) == 2 {
		p.report(finding.EtcdQuorum.Errorf("stage 2 could cut %s off for as long as its try lasts, "+
			"and two etcd members cannot spare one", n.Name).
			On(n.Name).Fixf("add a third control plane"))
	}
}

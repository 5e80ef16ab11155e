package plan

import (
	"maps"
	"slices"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// ActionRestore is a node's part in a restore of etcd.
const ActionRestore Action = "restore"

// The steps of a restore.
const (
	StepRestoreGate    Step = "restore-gate"
	StepSaveMember     Step = "save-member"
	StepMark           Step = "mark-restore"
	StepRecover        Step = "recover-etcd"
	StepVerifyRestore  Step = "verify-restore"
	StepVoidJournal    Step = "void-journal"
	StepRejoin         Step = "rejoin-etcd"
	StepRestartKubelet Step = "restart-kubelet"
	StepAwaitWorker    Step = "await-worker"
)

// The phases of a restore. Every node ends one before any starts the next, because
// no old member may be left when the new one starts.
const (
	phaseGate = iota
	phaseSave
	// phaseInstall may refuse, and so comes before any wipe.
	phaseInstall
	// phaseRecheck is because those two take long enough for a quorum to come back.
	phaseRecheck
	phaseMark
	phaseClear
	phaseRecover
	phaseJoin
	phaseWorkers
	phaseClose
	// phaseEnd closes the recovering node's entry, by which a later run knows the restore.
	phaseEnd
	phases
)

// Restoration is what a plan to restore etcd has beside its nodes.
type Restoration struct {
	Backup *facts.Backup `json:"snapshot"`
	// Phases holds, for each in turn, the steps of each node.
	Phases [phases]map[string][]Step `json:"-"`
	// began is that of the open restore of this file, if there is one.
	began time.Time
}

func (r *Restoration) add(n *Node, phase int, steps ...Step) {
	if r.Phases[phase] == nil {
		r.Phases[phase] = map[string][]Step{}
	}
	r.Phases[phase][n.Name] = append(r.Phases[phase][n.Name], steps...)
}

// Restore plans to rebuild etcd from in.Backup: clear every control plane, recover on
// one, and let the others join.
func Restore(in Input) *Plan {
	p := newPlanner(in, journal.Restore)
	r := &Restoration{Backup: in.Backup}
	p.plan.Restore = r
	for _, node := range in.Desired.Cluster.Nodes {
		p.addToRestore(node)
	}
	listed := false
	for _, n := range p.plan.Nodes {
		if n.Entry.Backup != nil {
			listed = listed || n.Entry.Backup.Listed
			if r.began.IsZero() {
				r.began = n.Entry.Backup.Began
			}
		}
	}
	if r.began.IsZero() {
		r.began = in.Facts.Taken.UTC()
	}
	first, recovered := p.chooseRecovery()
	if !recovered {
		p.report(gate.Backup(in.Backup, in.Desired.Secrets.Certs.K8s.Crt)...)
		p.report(gate.Restore(p.Facts)...)
	}
	if first == nil {
		p.report(finding.NoCluster.Errorf("no control plane can take the snapshot").
			Fixf("boot one, from the installation media if its disk is lost"))
	}
	if first == nil || p.plan.Findings.Has(finding.EtcdAlive) {
		return p.finish()
	}

	for _, n := range p.plan.Nodes {
		switch {
		case n.Action == ActionSkip:
		case recovered && n.Seen.Access == facts.Maintenance:
			p.skip(n, finding.NodeNotInstalled.Warnf("the machine is blank, and is left out").Fixf("talward apply %s, after the restore", n.Name))
		case recovered && !n.Entry.Open() && (listed || n.Desired.ControlPlane):
			// It is done, or was out of reach when etcd was recovered. A worker carries no mark, so
			// until the list is in the cluster, only the workstation that began knows of it.
		default:
			p.restore(n, first, recovered)
		}
	}
	if !recovered {
		r.add(first, phaseGate, StepRestoreGate)
		if slices.ContainsFunc(p.plan.Nodes, func(n *Node) bool { return n.Loss.Wipes() }) {
			r.add(first, phaseRecheck, StepRestoreGate)
		}
		p.checkSurvivors()
	}
	age := "of unknown age"
	if written := in.Backup.Written; !written.IsZero() {
		age = gate.Span(written, in.Facts.Taken) + " old (" + written.Format(time.RFC3339) + ")"
	}
	p.report(finding.Restored.Notef("the cluster goes back to a snapshot that is %s, at revision %d, with %d keys; "+
		"pods that watch Kubernetes keep what they knew of later revisions",
		age, in.Backup.Revision, in.Backup.Keys).Fixf("afterwards, restart the CNI, kube-proxy and the operators, and run talward plan"))

	plan := p.finish()
	plan.Batches = []Batch{}
	for _, n := range plan.Nodes {
		n.Steps = []Step{}
		for _, phase := range r.Phases {
			n.Steps = append(n.Steps, phase[n.Name]...)
		}
	}
	for _, phase := range r.Phases[phaseRecover:phaseClose] {
		wentFirst := func(name string) bool { return len(plan.Batches) > 0 && name == first.Name }
		if names := slices.DeleteFunc(slices.Sorted(maps.Keys(phase)), wentFirst); len(names) > 0 {
			plan.Batches = append(plan.Batches, Batch{Nodes: names, Parallel: min(len(names), maxParallelInstalls)})
		}
	}
	return plan
}

// addToRestore lets no worker stand in the way, and leaves a control plane that does not
// answer to gate.Restore.
func (p *planner) addToRestore(node *spec.Node) {
	known := len(p.plan.Findings)
	n := p.add(node)
	if !n.Entry.Restores(p.Backup.Digest) {
		n.Entry = journal.Entry{}
	}
	if !n.Desired.ControlPlane && n.Action != ActionSkip && n.Seen.Access == facts.Maintenance {
		p.skip(n, finding.NodeNotInstalled.Warnf("the machine is blank, and is left out").Fixf("talward apply %s, after the restore", n.Name))
	}
	for i := known; i < len(p.plan.Findings); i++ {
		switch f := &p.plan.Findings[i]; {
		case f.Code == finding.NodeUnreachable && n.Desired.ControlPlane:
			f.Severity, f.Fix = finding.Warning, "it is left out; after the restore: talward replace "+n.Name
		case f.Code == finding.NodeUnreachable:
			f.Severity, f.Fix = finding.Warning, "it is left out; if its kubelet runs, after the restore: talward reboot "+n.Name
		case !n.Desired.ControlPlane:
			f.Severity = finding.Warning
		}
	}
}

// chooseRecovery returns the node that gets the snapshot, and whether it may have it
// already. Its data folder stays empty for a while after the call, so only the journal
// can keep a second run from choosing another.
func (p *planner) chooseRecovery() (first *Node, recovered bool) {
	for _, n := range p.plan.Nodes {
		// The call may have been for another file.
		entry := p.Journal[n.Name]
		called := entry.Open() && entry.Bootstrap && entry.Binds(n.Seen) && n.Seen.Access != facts.Maintenance
		switch {
		case !n.Desired.ControlPlane:
		case n.Action == ActionSkip:
			named := slices.ContainsFunc(p.plan.Nodes, func(other *Node) bool {
				theirs := p.Journal[other.Name]
				return theirs.Open() && theirs.Backup != nil && theirs.Backup.Recovers == n.Name
			})
			if called && entry.Operation == journal.Restore || named {
				p.report(finding.RestoreOpen.Errorf("a snapshot has gone to %s, "+
					"which may be running a cluster from it, so no other node may get one", n.Name).
					Fixf("bring %s back and run the same command again, or make sure that it is off and stays off until its disk is wiped", n.Name))
			}
		case called && n.Entry.Bootstrap:
			// What a failed recovery has left is old data like any other.
			failed := n.Entry.Failed && !n.Seen.Etcd.Running && gate.EtcdData(n.Seen) == facts.Yes
			return n, !failed && gate.EtcdData(n.Seen) != facts.No
		case called || first == nil:
			first = n
		}
	}
	return first, false
}

func (p *planner) restore(n, first *Node, recovered bool) {
	r := p.plan.Restore
	opens := phaseSave
	switch {
	case recovered || !n.Desired.ControlPlane:
		// The recovery opens the workers' entries.
		opens = phaseRecover
		p.work(n, ActionRestore, journal.Restore, recipe{})
	case n.Seen.Access == facts.Maintenance:
		p.installForRestore(n, first)
	case holdsOldData(n):
		p.wipeForRestore(n)
	default:
		if live, _, ok := p.readConfigs(n); ok && p.matchesFile(n, live) {
			p.checkBoot(n, true)
			p.work(n, ActionRestore, journal.Restore, recipe{})
			r.add(n, phaseInstall, StepVerifyBoot)
			_, refusal := gate.Rejoin(n.Seen)
			p.report(slices.DeleteFunc(refusal, func(finding.Finding) bool { return n == first })...)
		}
	}
	if n.Action == ActionSkip {
		return
	}
	if opens == phaseSave {
		r.add(n, phaseSave, StepOpen)
		r.add(n, phaseMark, StepMark)
		p.guardRestoredEtcd(n)
	}
	if n.Loss.Wipes() {
		r.add(n, phaseSave, StepSaveMember)
	}
	entry := &n.Entry
	file := journal.Backup{Digest: p.Backup.Digest}
	if entry.Backup != nil {
		file = *entry.Backup
	}
	file.Path, file.Began, file.Listed = p.Backup.Path, r.began, file.Listed && recovered
	entry.Operation, entry.Backup, n.Risk = journal.Restore, &file, gate.Risk{}
	// A kubelet that outlives the old cluster waits for revisions that the new one has yet to reach.
	if started := n.Seen.Programs[machineconfig.Kubelet].Started; !entry.Touched && !n.Loss.Wipes() && started != "" {
		entry.Restarts = map[string]string{machineconfig.Kubelet: started}
	}
	restart := when(len(entry.Restarts) > 0, StepRestartKubelet)

	closes := phaseClose
	if n == first {
		closes = phaseEnd
		r.add(n, phaseRecover, StepRecover, StepVerifyRestore, StepVoidJournal)
	} else if n.Desired.ControlPlane {
		r.add(n, phaseJoin, StepRejoin)
	}
	if n.Desired.ControlPlane {
		r.add(n, phaseJoin, append(restart, StepAwaitHealthy)...)
	} else {
		r.add(n, phaseWorkers, append(restart, StepAwaitWorker)...)
	}
	r.add(n, closes, StepClose)
}

// holdsOldData takes a node that cannot show its /var for one with data, unless this
// restore has cleared it.
func holdsOldData(n *Node) bool {
	switch data := gate.EtcdData(n.Seen); {
	case n.Entry.ResetSent && !gate.Wiped(n.Seen, n.Entry.Wipe):
		return true
	case data == facts.Unknown:
		return !n.Entry.Touched || len(n.Entry.Wipe) > 0 && !n.Entry.ResetSent
	default:
		return data == facts.Yes
	}
}

func (p *planner) installForRestore(n, first *Node) {
	if p.install(n, first); n.Action == ActionSkip {
		return
	}
	if n.Desired.Config.Get("machine.type").Text() == "init" {
		p.report(finding.ClusterExists.Errorf("the node has machine.type: init, so it would start an empty etcd by itself").
			On(n.Name).Fixf("take machine.type out of the patches"))
	}
	if n.SecondStage != nil {
		p.report(finding.Restored.Warnf("the node gets only stage 1 of its install").
			On(n.Name).Fixf("talward apply %s, after the restore", n.Name))
	}
	n.SecondStage, n.Entry.Stages, n.Entry.Bootstrap, n.Changes = nil, nil, false, []Change{}
	n.FirstStage = journal.ForRestore(n.FirstStage)
	needCluster := []Step{StepBootstrapGate, StepJoinGate, StepOpen, StepSnapshot, StepLeaveEtcd, StepMetadata}
	install := n.Steps[:slices.Index(n.Steps, StepVerifyBoot)+1]
	p.plan.Restore.add(n, phaseInstall, slices.DeleteFunc(install, func(step Step) bool { return slices.Contains(needCluster, step) })...)
}

func (p *planner) wipeForRestore(n *Node) {
	config, ok := p.nextBoot(n)
	if !ok {
		return
	}
	volume := gate.EtcdVolume(n.Seen)
	if !n.Entry.ResetSent || gate.Wiped(n.Seen, n.Entry.Wipe) {
		n.Entry = journal.Entry{Wipe: gate.Partitions(n.Seen, volume)}
	}
	if n.Entry.Wipe[volume] == "" {
		p.skip(n, finding.WipeFailed.Errorf("Talos has no %s partition to wipe: %s", volume, volumeState(n.Seen.Volumes[volume])).
			Fixf("talward doctor %s", n.Name))
		return
	}
	if config != nil && config.Get("machine.type").Text() == "init" {
		p.report(finding.ClusterExists.Errorf("the node has machine.type: init, so with its data wiped it would start an empty etcd by itself").
			On(n.Name).Fixf("talosctl --nodes %s edit machineconfig, and make it controlplane", n.Seen.Address))
	}
	n.Loss.Volumes, n.Wipes, n.Cost = []string{volume}, []string{volume}, CostWipe
	p.report(gate.Ownership(n.Name, p.Facts.Kubernetes.Nodes[n.NodeName], n.Seen)...)
	p.report(gate.RestoreLoss(p.Backup, p.Held[n.Name], n.Target(p.Facts, n.Seen, Moment{})))
	p.work(n, ActionRestore, journal.Restore, recipe{})
	p.plan.Restore.add(n, phaseClear, StepWipe, StepAwaitWipe)
}

// checkSurvivors keeps a cluster that is only booting, or split, from being taken for lost.
func (p *planner) checkSurvivors() {
	survivors, planes := 0, len(p.Facts.ControlPlanes())
	for _, n := range p.plan.Nodes {
		if n.Loss.Wipes() {
			survivors++
		}
	}
	if planes > 1 && survivors > planes/2 {
		p.report(finding.RestoreUnproven.Errorf("%d of the %d control planes may still have their etcd data, "+
			"which is enough for the quorum to come back with nothing lost", survivors, planes).
			Fixf("talward doctor shows what keeps the members apart"))
	}
}

// keepOffRestore holds other commands back. To them a cleared cluster looks like one that never was.
func (p *planner) keepOffRestore() {
	for _, name := range slices.Sorted(maps.Keys(p.Journal)) {
		entry := p.Journal[name]
		if p.operation != journal.Restore && entry.Operation == journal.Restore && entry.Touched && entry.Backup != nil {
			f := finding.RestoreOpen.Errorf("a restore of etcd from %q (sha256 %.12s) is unfinished", entry.Backup.Path, entry.Backup.Digest)
			if p.plan.Findings.Has(finding.RestoreOpen) {
				f.Message += ", and going on without it would start an empty cluster"
				p.plan.Findings = slices.DeleteFunc(p.plan.Findings, func(f finding.Finding) bool { return f.Code == finding.RestoreOpen })
			}
			p.report(f.Fixf("finish it, from any workstation that has that file: %s", entry.Command()))
			return
		}
	}
}

package plan

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/disk"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// Repair plans to wipe one node's /var and have it join again.
func Repair(in Input) *Plan { return planRepair(in, false) }

// RepairAgain is Repair, and wipes even a node that an unfinished repair has wiped.
func RepairAgain(in Input) *Plan { return planRepair(in, true) }

func planRepair(in Input, again bool) *Plan {
	p := newPlanner(in, journal.Repair)
	n := p.add(in.Nodes[0])
	p.report(gate.Ownership(n.Name, p.Facts.Kubernetes.Nodes[n.NodeName], n.Seen)...)
	switch {
	case n.Action == ActionSkip:
		for i, f := range p.plan.Findings {
			if f.Code == finding.NodeUnreachable && n.Seen.Access == facts.Unreachable && !n.Entry.Open() {
				p.plan.Findings[i] = f.Fixf("check the machine's power and network; if it is dead: talward replace %s", n.Name)
			}
		}
	case n.Seen.Access == facts.Maintenance:
		p.skip(n, finding.NodeNotInstalled.Errorf("the machine is in maintenance mode, so there is nothing to repair").
			Fixf("talward apply %s", n.Name))
	case n.Entry.Operation != journal.Repair || !gate.Wiped(n.Seen, n.Entry.Wipe):
		p.repair(n)
	case again:
		n.Entry.ResetSent, n.Drained = false, p.Facts.Kubernetes.Nodes[n.NodeName].OurCordon
		p.repair(n)
	default:
		p.work(n, ActionFinish, journal.Repair, recipe{})
	}
	return p.finishAlone(n)
}

// finishAlone is finish for a command on one node. Accepting what keeps talward off a
// machine only leaves it out, and that must not pass for success.
func (p *planner) finishAlone(n *Node) *Plan {
	isFinal := func(f finding.Finding) bool { return f.Severity == finding.Error && !f.Code.Acceptable() }
	if n.Action == ActionSkip && !slices.ContainsFunc(p.plan.Findings, isFinal) {
		p.report(finding.WipeFailed.Errorf("the %s cannot go on until that is mended, whatever is accepted", p.operation).On(n.Name))
	}
	return p.finish()
}

func (p *planner) repair(n *Node) {
	config, ok := p.nextBoot(n)
	if !ok {
		return
	}
	p.begin(n, journal.Repair)
	m := n.Seen
	if !n.Entry.ResetSent {
		n.Entry.Wipe = gate.Partitions(m, p.volumesToRepair(n)...)
	}
	if n.Entry.Wipe["EPHEMERAL"] == "" {
		p.skip(n, finding.WipeFailed.Errorf("Talos has no EPHEMERAL partition to wipe: %s", volumeState(m.Volumes["EPHEMERAL"])).
			Fixf("talward doctor %s", n.Name))
		return
	}
	// A reset that failed may have wiped some of them.
	left, known := gate.Unwiped(m, n.Entry.Wipe)
	n.Loss.Volumes = slices.DeleteFunc(slices.Clone(disk.DataVolumes), func(volume string) bool {
		return n.Entry.Wipe[volume] == "" || known && !slices.Contains(left, volume)
	})
	n.Wipes, n.Cost = n.Loss.Volumes, CostWipe

	holder := "EPHEMERAL"
	if m.Volumes["ETCD"].Location != "" || n.Entry.Wipe["ETCD"] != "" {
		holder = "ETCD"
	}
	leaves := n.Desired.ControlPlane && n.Loss.Takes(holder) && p.mayHoldEtcd(n)
	if leaves {
		p.checkOthersAreBack(n)
	}
	if config != nil {
		p.checkRejoin(n, config, leaves)
	}
	p.work(n, ActionRepair, journal.Repair, recipe{reboot: true, wipe: true, leaves: leaves})
}

// volumesToRepair spares a partition of etcd's own, unless its member is broken and
// the others can give it new data.
func (p *planner) volumesToRepair(n *Node) []string {
	if n.Desired.ControlPlane && !n.Seen.Etcd.Healthy() && !gate.Departure(p.Facts, n.Name).HasErrors() {
		return disk.DataVolumes
	}
	return slices.DeleteFunc(slices.Clone(disk.DataVolumes), func(volume string) bool { return volume == "ETCD" })
}

func volumeState(v facts.Provisioned) string {
	if v.Phase == "" {
		return "it does not list one"
	}
	return strings.TrimSuffix("the volume is "+v.Phase+": "+v.Problem, ": ")
}

// mayHoldEtcd is false only for a control plane that is known to have no part in any etcd.
func (p *planner) mayHoldEtcd(n *Node) bool {
	members, _ := gate.Members(p.Facts)
	return len(members) > 0 || n.Seen.Traces.EtcdData != facts.No
}

// checkOthersAreBack refuses to leave etcd with one member because another control plane
// is half-way through a wipe. That one is off the member list, so no quorum gate misses it.
func (p *planner) checkOthersAreBack(n *Node) {
	if members, _ := gate.Members(p.Facts); len(members) != 2 || !n.Seen.Etcd.Healthy() {
		return
	}
	for _, other := range p.Facts.ControlPlanes() {
		entry := p.Journal[other.Name]
		returns := entry.Operation == journal.Repair && entry.Touched ||
			entry.Operation == journal.Replace && (entry.Touched || entry.Replaced != nil)
		if other.Name != n.Name && entry.Open() && returns && !other.Etcd.Healthy() {
			p.report(finding.OperationOpen.Errorf("%s is out of etcd for an unfinished %s, so without %s one member would hold the only copy",
				other.Name, entry.Operation, n.Name).
				On(n.Name).Fixf("finish that first: %s", entry.Command()))
		}
	}
}

// isIntact reports whether a machine still has every partition that its entry was to wipe.
func isIntact(n *Node) bool {
	left, _ := gate.Unwiped(n.Seen, n.Entry.Wipe)
	return len(left) == len(n.Entry.Wipe)
}

// giveUpWipe is for a command that ends a repair or a removal without its wipe.
func (p *planner) giveUpWipe(n *Node) {
	f := finding.OperationOpen.Notef("this gives up an unfinished %s, which has wiped nothing", n.Entry.Operation).On(n.Name)
	if n.Desired.ControlPlane && n.Entry.Touched && !n.Seen.Etcd.Running {
		f = finding.OperationOpen.Warnf("an unfinished %s has taken the node out of etcd, and this does not bring it back", n.Entry.Operation).
			On(n.Name).Fixf("talward repair %s", n.Name)
	}
	p.report(f)
	n.Entry.ResetSent, n.Entry.Disks = false, nil
}

// checkRejoin refuses a wipe from which the node would not come back. config is the
// one that it boots with.
func (p *planner) checkRejoin(n *Node, config *machineconfig.Config, leaves bool) {
	if role := config.Get("machine.type"); role.Text() == "init" && leaves {
		p.report(finding.ClusterExists.Errorf("the node has machine.type: init, so with its data wiped it would start a second etcd cluster").
			On(n.Name).Fixf("take machine.type out of the patches, and run talward apply %s first", n.Name))
	}
	if p.Facts.Kubernetes.KnowsToken == facts.No {
		p.report(finding.NoCluster.Errorf("Kubernetes does not know the node's bootstrap token, "+
			"and the wipe takes the kubelet's certificate, so it could not join again").
			On(n.Name).Fixf("talward doctor %s", n.Name))
	}
	after := n.Seen
	after.Volumes, after.Disks = maps.Clone(after.Volumes), slices.Clone(after.Disks)
	for _, volume := range n.Loss.Volumes {
		delete(after.Volumes, volume)
	}
	for i, d := range after.Disks {
		after.Disks[i].Contents = slices.DeleteFunc(slices.Clone(d.Contents), func(v facts.Volume) bool { return n.Loss.Takes(v.PartitionLabel) })
	}
	if system, installed := disk.At(after.Disks, after.SystemDisk); installed {
		p.report(slices.DeleteFunc(gate.Volumes(config, after, system), func(f finding.Finding) bool {
			return f.Code != finding.InstallDisk && f.Code != finding.DiskNotEmpty
		})...)
	}
	differences := machineconfig.Diff(config, n.Desired.Config)
	isOfVolume := func(d machineconfig.Difference) bool { return d.Value().Document.ID.Kind == "VolumeConfig" }
	if i := slices.IndexFunc(differences, isOfVolume); i >= 0 {
		p.report(finding.NoEffect.Warnf("the partitions are made anew from the node's config, which differs from the file's in %s",
			differences[i].Value().Field()).
			On(n.Name).At(differences[i].New.Source()).Fixf("to have the wipe carry that change out, run talward apply %s first", n.Name))
	}
	if p.isEndpoint(n) {
		p.report(finding.AddressLost.Warnf("the node's address is the cluster's endpoint, " +
			"so clients that use it are cut off until the node is back").On(n.Name))
	}
}

func (p *planner) isEndpoint(n *Node) bool {
	endpoint, err := url.Parse(p.Desired.Cluster.Endpoint.Value)
	return err == nil && endpoint.Hostname() == n.Seen.Address
}

// begin starts a wiping operation afresh, unless that very one is open.
func (p *planner) begin(n *Node, operation journal.Operation) {
	removes := func(o journal.Operation) bool { return o == journal.Remove || o == journal.Replace }
	switch open := n.Entry.Operation; {
	case !n.Entry.Open():
	case removes(open) && removes(operation) && n.Entry.Replaced == nil:
		n.Entry.Operation = operation
	case open != operation || n.Entry.Replaced != nil:
		p.report(finding.OperationOpen.Notef("this takes the place of an unfinished %s", open).On(n.Name))
		rest := journal.Entry{Programs: n.Entry.Programs, Manifests: n.Entry.Manifests, Sync: n.Entry.Sync, Untaint: n.Entry.Untaint}
		n.Entry, n.Drained = rest, n.Drained && p.Facts.Kubernetes.Nodes[n.NodeName].OurCordon
	}
}

// keptMetadata returns the labels and taints that nothing would set again on a new Node.
func keptMetadata(node facts.Node) *journal.Metadata {
	taints := slices.DeleteFunc(slices.Clone(node.Taints), func(t facts.Taint) bool {
		return strings.HasPrefix(t.Key, "node.kubernetes.io/") || strings.HasPrefix(t.Key, "node.cloudprovider.kubernetes.io/")
	})
	return &journal.Metadata{UID: node.UID, Labels: node.Labels, Taints: taints}
}

package plan

import (
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/nodeprofile"
	"github.com/talward/talward/internal/nodeconfig/tuning"
)

// tune adds to a recipe what makes huge pages and CPU settings take effect. It returns
// a change when the host has pages that the Node does not advertise.
func (p *planner) tune(n *Node, live *machineconfig.Config, r *recipe) []Change {
	seen := n.Seen.Tuning
	if !seen.Read {
		return nil
	}
	report := func(findings ...finding.Finding) { p.report(finding.List(findings).On(n.Name)...) }
	node, registered := p.Facts.Kubernetes.Nodes[n.NodeName]
	if registered {
		report(p.keepProfiles(n, live, node)...)
	}
	resizes := wantPages(n, live, node)
	if p.Desired.Live {
		foundPages(n)
	}
	r.pages = len(n.Pages) > 0
	if resizes && tuning.PinsMemory(live) {
		report(tuning.PinnedMemory().
			Fixf("accept this only with a privileged pod at hand that deletes /var/lib/kubelet/memory_manager_state, "+
				"or with talward repair %s to follow", n.Name))
	}
	if resizes && !r.reboot && tuning.SizesBySysctl(live) && !tuning.SizesBySysctl(n.Desired.Config) {
		report(finding.ConfigWarning.Notef("Talos takes vm.nr_hugepages back after it has sized the new pools, " +
			"which empties them, so this takes a reboot"))
		r.stage, r.apply, r.reboot = r.apply, false, true
		n.Cost, n.Restarts = CostReboot, nil
	}
	p.tuneCPUs(n, live, r)
	if seen.Problem != "" {
		f := finding.TopologyUnread.Errorf("the machine's NUMA nodes cannot be read: %s", seen.Problem)
		if len(n.Changes) == 0 || !resizes && !n.Desired.Tuning.IsSet() {
			f.Severity = finding.Warning
		}
		// A wait for pools that cannot be read would never end.
		r.pages = false
		report(f)
		return nil
	}
	report(tuning.FitsCPUs(n.Desired.Tuning, seen.Host)...)

	if resizes {
		report(tuning.Fits(n.Pages, seen.Host)...)
		// The diff shows what becomes of the pages that the sysctl has made.
		if !tuning.SizesBySysctl(live) {
			report(tuning.Provisioned(n.Pages, tuning.Pages(live), seen.Host)...)
		}
		report(tuning.Shrinks(n.Pages, seen.Host, seen.Requested)...)
		if registered && seen.Requested == nil {
			report(finding.HugePagesInUse.Errorf("the node's pods cannot be listed, so it is unknown how many huge pages they use"))
		}
		if !r.reboot {
			n.Cost = higher(n.Cost, CostKubeletRestart)
		}
		return nil
	}
	// A pool that is short already holds up no other change.
	if short := tuning.Short(n.Name, n.Pages, seen.Host); len(short) > 0 && !n.Entry.Open() && !r.reboot {
		for _, f := range short {
			f.Severity = finding.Warning
			report(f)
		}
		r.pages = false
	} else if stale := tuning.Unadvertised(n.Pages, seen.Host, node.HugePages); stale != "" && registered && !r.reboot {
		n.Cost = higher(n.Cost, CostKubeletRestart)
		return []Change{
			{Document: KubeletDocument, Field: "capacity", Op: OpAdd, New: stale, Cost: CostKubeletRestart, Source: n.Pages[0].Source},
		}
	}
	return nil
}

// keepProfiles goes by the file's config, since an early phase of an upgrade holds the node's own.
func (p *planner) keepProfiles(n *Node, live *machineconfig.Config, node facts.Node) finding.List {
	profiles, desired := p.Facts.Profiles, p.Desired.Node(n.Name).Config
	switch {
	case !nodeprofile.Lessens(live, desired):
		return nil
	case profiles.Problem != "":
		return finding.List{finding.ProfileUndone.Errorf("the NodeProfiles cannot be read, "+
			"so it is unknown whether this undoes one: %s", profiles.Problem)}
	}
	return nodeprofile.Undone(profiles.Items, node.Labels, n.Seen.Tuning.Host, live, desired)
}

// KubeletDocument is the document of a change that only a restart of the kubelet makes.
const KubeletDocument = "kubelet"

// wantPages fills in the pools to see through, and reports whether any gets another size.
// Pools from a patch count only while they change.
func wantPages(n *Node, live *machineconfig.Config, node facts.Node) (resizes bool) {
	unread := func(r tuning.Request) bool { return !slices.Contains(facts.PageSizes, r.Size) }
	wanted, had := slices.DeleteFunc(tuning.Pages(n.Desired.Config), unread), slices.DeleteFunc(tuning.Pages(live), unread)
	for _, old := range had {
		if !slices.ContainsFunc(wanted, func(r tuning.Request) bool { return r.PagePool == old.PagePool }) {
			wanted = append(wanted, tuning.Request{PagePool: old.PagePool, Dropped: true})
		}
	}
	resizes = slices.ContainsFunc(wanted, func(r tuning.Request) bool {
		return !slices.ContainsFunc(had, func(old tuning.Request) bool { return old.PagePool == r.PagePool && old.Count == r.Count })
	})
	if resizes || len(n.Desired.Tuning.HugePages) > 0 {
		n.Pages = wanted
	}
	// Once an interrupted run has dropped a size, only the Node's capacity still shows it.
	for _, size := range facts.PageSizes {
		if n.Entry.Touched && node.HugePages[size] > 0 && !slices.ContainsFunc(wanted, func(r tuning.Request) bool { return r.Size == size }) {
			n.Pages = append(n.Pages, tuning.Request{PagePool: facts.PagePool{Size: size}, Dropped: true})
		}
	}
	return resizes
}

// foundPages adds the pools that a profile counts on and the config does not size, as they
// are, so that the kubelet advertises them too.
func foundPages(n *Node) {
	wanted, _ := tuning.Requests(n.Desired.Tuning)
	for _, r := range wanted {
		if !slices.ContainsFunc(n.Pages, func(other tuning.Request) bool { return other.PagePool == r.PagePool }) {
			n.Pages = append(n.Pages, tuning.Request{PagePool: r.PagePool, Count: n.Seen.Tuning.Host.Pages[r.PagePool].Total})
		}
	}
}

func (p *planner) tuneCPUs(n *Node, live *machineconfig.Config, r *recipe) {
	configured, wanted, reported := tuning.CPUs(live), tuning.CPUs(n.Desired.Config), n.Seen.Tuning.Kubelet
	running := configured
	if reported != nil {
		running = *reported
	}
	// Whatever runs, Talos restarts no kubelet for a config that stays as it is.
	changes := configured != wanted || tuning.KeepsStaleCheckpoint(configured, live, n.Desired.Config)
	if !changes && running != wanted && !n.Entry.Open() {
		p.report(finding.KubeletDiffers.Warnf("the kubelet runs with %s, and its config has %s", running, wanted).
			On(n.Name).Fixf("talward doctor %s", n.Name))
		return
	}
	r.verifiesCPUs = n.Desired.Tuning.ReservedCPUs.IsSet() || changes
	if !changes {
		return
	}
	// An interrupted run may have sent the detour, and the kubelet may not have taken it yet.
	isHalfway := configured.Policy == "none" && configured.Reserved != "" && wanted.Policy == "static"
	if reported == nil && n.Entry.Open() && n.Entry.Touched && isHalfway && !r.try && n.Pending == "" {
		n.Detour, r.drains, r.detour = n.Seen.Active.Bytes, !r.bootstrap, true
		return
	}
	if !tuning.KeepsStaleCheckpoint(running, live, n.Desired.Config) {
		// Running containers keep the CPUs that the old policy gave them.
		pins := n.Desired.Tuning.ReservedCPUs.IsSet() || n.Desired.Tuning.CPUManagerPolicy.IsSet() || running.Policy == "static"
		r.drains = running.Policy != wanted.Policy && pins && !r.reboot && !r.bootstrap
		return
	}
	if r.try {
		p.report(finding.Failed.Errorf("the reserved CPUs change by way of the policy none, " +
			"and a rollback of the network change would leave the node on that").On(n.Name).
			Fixf("apply the two changes one after the other"))
	}
	detour, err := tuning.WithoutPolicy(live)
	if err == nil {
		n.Detour, err = detour.Bytes()
	}
	if err != nil || n.Pending != "" {
		p.report(finding.Failed.Errorf("the reserved CPUs change by way of the policy none, " +
			"which cannot be done while a config is staged or tried").On(n.Name).
			Fixf("finish that change first"))
	}
	r.drains, r.detour = !r.bootstrap, true
}

// tuneNew sees a blank machine's tuning through once it has joined. Until then Talos
// does not show its topology.
func tuneNew(n *Node, r *recipe) {
	if len(n.Desired.Tuning.HugePages) > 0 {
		n.Pages = tuning.Pages(n.Desired.Config)
	}
	r.pages, r.verifiesCPUs = len(n.Pages) > 0, n.Desired.Tuning.ReservedCPUs.IsSet()
}

package nodeprofile

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/tuning"
)

// State is whether a node meets a profile.
type State string

// The states.
const (
	Met   State = "met"
	Unmet State = "unmet"
	// Unknown is for a node of which nothing speaks against the profile, and something cannot be seen.
	Unknown State = "unknown"
)

// Verdict is one node held against one profile.
type Verdict struct {
	Node  Node
	State State
	// Lapsed says that an Unknown node has been seen in this boot, so it may keep a mark that it
	// has. Taking that away would end the pods of a DaemonSet whenever the agent or the kubelet restarts.
	Lapsed bool
	// Conflicts says that another profile wants other CPU settings of the node.
	Conflicts bool
	// Changeable says that the controller may work on the node, and Due that it has reason to.
	Changeable, Due bool

	remarks []remark
}

// remark is a finding whose fix may have to name the nodes that share it.
type remark struct {
	finding.Finding
	remedy remedy
}

func (v *Verdict) add(findings ...finding.Finding) {
	for _, f := range findings {
		v.remarks = append(v.remarks, remark{Finding: f})
	}
}

// Instead takes the commands out of a verdict, for a node that the controller changes itself.
// The findings say why it has not succeeded so far.
func (v *Verdict) Instead(findings finding.List) {
	v.remarks = slices.DeleteFunc(v.remarks, func(r remark) bool { return r.remedy != remedy{} && findings.Has(finding.HugePagesShort) })
	for i, r := range v.remarks {
		if r.remedy != (remedy{}) {
			v.remarks[i] = remark{Finding: r.Code.Notef("%s\nThe controller changes one node at a time.", r.Message)}
		}
	}
	v.add(findings...)
}

// Judge holds a node against the profile. all holds every profile of the cluster.
func (p *Profile) Judge(n Node, all []*Profile, now time.Time) Verdict {
	v := Verdict{Node: n, State: Unknown}
	host := n.host()
	conflicts := p.conflicts(n, host, all)
	v.add(conflicts...)
	v.Conflicts = conflicts.HasErrors()
	v.Changeable = p.Managed && p.isTalos(n) && !v.Conflicts

	const agentFix = "look at the node's pod: kubectl get pods --all-namespaces --selector app.kubernetes.io/name=talward-agent --output wide"
	unknown := func(format string, args ...any) { v.add(finding.ProfileUnknown.Errorf(format, args...).Fixf(agentFix)) }
	switch {
	case n.Report == nil:
		unknown("no agent has reported on the node")
	case n.Report.BootID != n.BootID:
		unknown("the agent's report is from another boot")
	case !Current(n.Report, now):
		// The old report is no proof that the node meets the profile, but it can cost the node its mark.
		old := v
		p.compare(&old, host)
		v.Lapsed = old.State != Unmet && n.Report.HostProblem == ""
		unknown("the agent has stopped reporting, or the node's clock is wrong")
	case n.Report.HostProblem != "":
		v.add(finding.TopologyUnread.Errorf("the machine's NUMA nodes cannot be read: %s", n.Report.HostProblem))
	default:
		p.compare(&v, host)
	}
	return v
}

// compare goes by the node's report.
func (p *Profile) compare(v *Verdict, host facts.Topology) {
	n := v.Node
	pages, unfit := p.pages(host)
	s := shortfall{pools: shortPools(pages, host), stale: tuning.Unadvertised(pages, host, n.Capacity)}
	unfit.Add(slices.Concat(fits(s.pools, host), tuning.FitsCPUs(p.Tuning(host), host))...)

	kubelet := n.Report.Kubelet
	blind := kubelet == nil && p.SetsCPUs()
	// Pages alone take a restart too, which a kubelet that pins memory would not survive.
	restarts := v.Changeable && (len(s.pools) > 0 || s.stale != "")
	if kubelet == nil && (blind || restarts) {
		v.add(kubeletUnknown(n))
	} else if kubelet != nil {
		s.running, s.options = settingsOf(kubelet), kubelet.CPUManagerPolicyOptions
		s.wanted = s.running.With(p.cpus())
		if kubelet.MemoryManagerPolicy == "Static" && (len(s.pools) > 0 || s.stale != "") {
			unfit.Add(tuning.PinnedMemory().Fixf("size the pools and restart the kubelet by hand, " +
				"with a privileged pod at hand that deletes /var/lib/kubelet/memory_manager_state"))
		}
	}
	v.add(unfit...)
	if unfit.HasErrors() {
		v.State = Unmet
		return
	}

	falls := len(s.pools) > 0 || s.running != s.wanted || s.stale != ""
	if falls {
		v.remarks = append(v.remarks, p.remark(n, host, s, v.Conflicts))
	}
	v.Due = v.Changeable && falls && kubelet != nil
	missing := cpuList(p.spec.IsolatedCPUs).Difference(cpuList(n.Report.IsolatedCPUs))
	if !missing.IsEmpty() {
		v.add(p.isolation(n, missing.String()))
	}
	switch {
	case falls || !missing.IsEmpty():
		v.State = Unmet
	case blind:
		v.Lapsed = true
	default:
		v.State = Met
	}
}

// shortPools leaves out a pool that is large enough, so that no patch shrinks it.
func shortPools(pages []tuning.Request, host facts.Topology) []tuning.Request {
	return slices.DeleteFunc(slices.Clone(pages), func(r tuning.Request) bool { return host.Pages[r.PagePool].Total >= r.Count })
}

// fits counts the pools that stay as they are, too.
func fits(short []tuning.Request, host facts.Topology) finding.List {
	all := slices.Clone(short)
	for _, r := range short {
		for _, size := range facts.PageSizes {
			if pool := (facts.PagePool{NUMANode: r.NUMANode, Size: size}); countOf(all, pool) == 0 {
				all = append(all, tuning.Request{PagePool: pool, Count: host.Pages[pool].Total})
			}
		}
	}
	return tuning.Fits(all, host)
}

func kubeletUnknown(n Node) finding.Finding {
	f := finding.ProfileUnknown.Errorf("the kubelet's settings are unknown, so nothing is restarted: %s", n.Report.KubeletProblem)
	if n.Report.KubeletForbids {
		return f.Fixf("grant the agent get on nodes/configz, as the chart's agent.readKubelet does; " +
			"before Kubernetes 1.33 the kubelet also needs the feature gate KubeletFineGrainedAuthz")
	}
	return f.Fixf("if the kubelet runs, let pods reach its port through the node's firewall and any network policy")
}

func (p *Profile) isolation(n Node, missing string) finding.Finding {
	cpus := cpuList(p.spec.IsolatedCPUs).String()
	args := fmt.Sprintf("isolcpus=%[1]s nohz_full=%[1]s rcu_nocbs=%[1]s", cpus)
	if !p.isTalos(n) {
		return finding.NotIsolated.Errorf("CPUs %s are not isolated", missing).Fixf("boot the kernel with %s", args)
	}
	return finding.NotIsolated.Errorf("CPUs %s are not isolated\n"+
		"Kernel arguments are part of the Talos image, so this takes an upgrade, which the controller does not do.", missing).
		Fixf("upgrade to a schematic with the extraKernelArgs [%s]; "+
			"in a cluster file that is tuning: {isolatedCPUs: %q}, and talward apply",
			strings.Join(quoted(strings.Fields(args)), ", "), cpus)
}

func quoted(texts []string) []string {
	for i, text := range texts {
		texts[i] = fmt.Sprintf("%q", text)
	}
	return texts
}

// conflicts compares the profile with the others that select the node. Pools are minimums, so
// they can all be met at once.
func (p *Profile) conflicts(n Node, host facts.Topology, all []*Profile) (findings finding.List) {
	const fix = "make the two agree, or their nodeSelectors pick different nodes"
	for _, other := range all {
		if other == p || !other.Selects(n.Labels) {
			continue
		}
		shared := cpuList(p.spec.ReservedCPUs).Intersection(cpuList(other.spec.IsolatedCPUs)).
			Union(cpuList(p.spec.IsolatedCPUs).Intersection(cpuList(other.spec.ReservedCPUs)))
		if mine, theirs := p.cpus(), other.cpus(); mine.With(theirs) != theirs.With(mine) {
			findings.Add(finding.ProfileConflict.Errorf("this profile wants %s, and profile %s wants %s\nNeither is applied.",
				theirs.With(mine).Normal(), other.Name, mine.With(theirs).Normal()).Fixf(fix))
		} else if !shared.IsEmpty() {
			findings.Add(finding.ProfileConflict.Errorf("of this profile and profile %s, one reserves CPUs %s and the other isolates them\n"+
				"Neither is applied.", other.Name, shared).Fixf(fix))
		}
		mine, _ := p.pages(host)
		theirs, _ := other.pages(host)
		for _, r := range mine {
			if count := countOf(theirs, r.PagePool); count != 0 && count != r.Count {
				findings.Add(finding.ProfileConflict.Warnf("this profile wants %d %s pages on NUMA node %d, and profile %s wants %d\n"+
					"The larger pool meets both: they are not added up.",
					r.Count, facts.PageSize(r.Size), r.NUMANode, other.Name, count).Fixf(fix))
				break
			}
		}
	}
	return findings
}

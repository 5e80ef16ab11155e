package tuning

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"k8s.io/utils/cpuset"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
)

// Fits holds the requested pools against a machine. Talos accepts a pool that is not
// there, and the kernel takes what it can of one that is too large.
func Fits(pages []Request, host facts.Topology) (findings finding.List) {
	taken := map[int]uint64{}
	for _, r := range pages {
		node, exists := host.NUMANodes[r.NUMANode]
		_, hasSize := host.Pages[r.PagePool]
		before := taken[r.NUMANode]
		taken[r.NUMANode] += r.Count * r.Size
		switch limit := node.Memory / 10 * 9; {
		case r.Count == 0:
		case !exists:
			findings.Add(finding.HugePages.Errorf("the machine has no NUMA node %d", r.NUMANode).At(r.Source).
				Fixf("its NUMA nodes are %s", cpuset.New(slices.Collect(maps.Keys(host.NUMANodes))...)))
		case !hasSize:
			findings.Add(finding.HugePages.Errorf("the machine has no %s pages", facts.PageSize(r.Size)).At(r.Source).
				Fixf("use another size; a virtual machine needs the CPU flag pdpe1gb for 1Gi"))
		case before <= limit && (taken[r.NUMANode] > limit || r.Count > limit):
			findings.Add(finding.HugePages.Errorf("huge pages would take %s of the %s of NUMA node %d, and the system needs a tenth",
				humanize.IBytes(taken[r.NUMANode]), humanize.IBytes(node.Memory), r.NUMANode).
				At(r.Source).Fixf("ask for less, or spread it with numaNodes"))
		}
	}
	return findings
}

// FitsCPUs holds the file's CPU lists against a machine.
func FitsCPUs(t spec.Tuning, host facts.Topology) (findings finding.List) {
	all := host.CPUs()
	for _, list := range []struct {
		key  string
		text spec.Text
	}{{"reservedCPUs", t.ReservedCPUs}, {"isolatedCPUs", t.IsolatedCPUs}} {
		set, _ := parseCPUs(list.key, list.text)
		whole := set.Clone()
		for _, cpu := range set.List() {
			siblings, _ := cpuset.Parse(host.Siblings[cpu])
			whole = whole.Union(siblings)
		}
		switch missing := set.Difference(all); {
		case set.IsEmpty():
		case !missing.IsEmpty():
			findings.Add(finding.CPUList.Errorf("%s names CPUs %s, and the machine has %s", list.key, missing, all).
				At(list.text.Source).Fixf("name only CPUs that it has"))
		case set.Equals(all):
			findings.Add(finding.CPUList.Errorf("%s names every CPU of the machine (%s)", list.key, all).At(list.text.Source).Fixf("leave some out"))
		case !whole.Equals(set):
			findings.Add(finding.CPUList.Warnf("%s splits cores: CPUs %s are hyperthread siblings of the ones named, "+
				"so pinned pods would share a core with the system",
				list.key, whole.Difference(set)).At(list.text.Source).Fixf("%s: %q", list.key, whole))
		}
	}
	return findings
}

// Totals returns the bytes that are asked for, by page size.
func Totals(pages []Request) map[uint64]uint64 {
	totals := map[uint64]uint64{}
	for _, r := range pages {
		totals[r.Size] += r.Count * r.Size
	}
	return totals
}

// Shrinks refuses to take pages away that are in use. requested is what the Node's pods ask for, by page size.
func Shrinks(pages []Request, host facts.Topology, requested map[uint64]uint64) (findings finding.List) {
	const fix = "stop or move the pods that use them first"
	after := hostTotals(host)
	for _, r := range pages {
		has := host.Pages[r.PagePool]
		if r.Dropped {
			r.Count = has.Before
		}
		after[r.Size] = after[r.Size] - has.Total*r.Size + r.Count*r.Size
		if used := has.Total - min(has.Free, has.Total); r.Count < used {
			findings.Add(finding.HugePagesInUse.Errorf("NUMA node %d would keep %d %s pages, and %d are in use",
				r.NUMANode, r.Count, facts.PageSize(r.Size), used).At(r.Source).Fixf(fix))
		}
	}
	for size, before := range hostTotals(host) {
		i := slices.IndexFunc(pages, func(r Request) bool { return r.Size == size })
		if i >= 0 && len(findings) == 0 && after[size] < before && after[size] < requested[size] {
			findings.Add(finding.HugePagesInUse.Errorf("the node would keep %s of %s pages, and its pods have %s",
				humanize.IBytes(after[size]), facts.PageSize(size), humanize.IBytes(requested[size])).At(pages[i].Source).Fixf(fix))
		}
	}
	return findings
}

// Provisioned refuses to shrink a pool that something other than the config has sized, such as
// a kernel argument. The diff shows only a new key, and memory that is given back is soon
// too fragmented to be had again. sized is what the node's config sizes now.
func Provisioned(pages, sized []Request, host facts.Topology) (findings finding.List) {
	for _, r := range pages {
		has := host.Pages[r.PagePool]
		if r.Count < has.Total && !has.Sized && !slices.ContainsFunc(sized, func(old Request) bool { return old.PagePool == r.PagePool }) {
			size := facts.PageSize(r.Size)
			findings.Add(finding.HugePages.Errorf("NUMA node %d has %d %s pages that its config did not ask for, "+
				"as from a kernel argument, and this would leave it %d",
				r.NUMANode, has.Total, size, r.Count).At(r.Source).
				Fixf("to keep them, ask for {size: %s, count: %d, numaNodes: [%d]}, or leave that pool out", size, has.Total, r.NUMANode))
		}
	}
	return findings
}

func hostTotals(host facts.Topology) map[uint64]uint64 {
	totals := map[uint64]uint64{}
	for pool, pages := range host.Pages {
		totals[pool.Size] += pages.Total * pool.Size
	}
	return totals
}

// Unwritten returns a pool that Talos has yet to size as requested, or "".
func Unwritten(pages []Request, host facts.Topology) string {
	for _, r := range pages {
		has := host.Pages[r.PagePool]
		done := has.Total == r.Count || has.Sized && has.Written == r.Count
		if r.Dropped {
			done = !has.Sized
		}
		if !done {
			return fmt.Sprintf("Talos to size the %s pages of NUMA node %d", facts.PageSize(r.Size), r.NUMANode)
		}
	}
	return ""
}

// Short returns the pools that have fewer pages than were asked for. The kernel says
// nothing when it finds too few, and Talos's status repeats the request.
func Short(node string, pages []Request, host facts.Topology) (findings finding.List) {
	for _, r := range pages {
		if has := host.Pages[r.PagePool].Total; has < r.Count {
			findings.Add(finding.HugePagesShort.Errorf("NUMA node %d has %d of the %d %s pages requested\n"+
				"Memory is too fragmented to reserve the rest while the node runs.",
				r.NUMANode, has, r.Count, facts.PageSize(r.Size)).On(node).At(r.Source).Fixf("talward reboot %s", node))
		}
	}
	return findings
}

// Unadvertised returns how a Node's capacity differs from what its host has of the
// requested pages, or "". The kubelet counts them only as it starts.
func Unadvertised(pages []Request, host facts.Topology, capacity map[uint64]uint64) string {
	var stale []string
	has, wanted := hostTotals(host), Totals(pages)
	for _, size := range slices.Sorted(maps.Keys(wanted)) {
		if capacity[size] < min(wanted[size], has[size]) || capacity[size] > has[size] {
			stale = append(stale, fmt.Sprintf("%s of %s pages, where the Node has %s",
				humanize.IBytes(has[size]), facts.PageSize(size), humanize.IBytes(capacity[size])))
		}
	}
	return strings.Join(stale, "; ")
}

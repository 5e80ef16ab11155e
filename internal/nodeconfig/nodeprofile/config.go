package nodeprofile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/tuning"
)

// Amend returns a node's config with what the profile adds to it, and the profile as that
// node's tuning. No pool gets smaller, whether the config or something else has sized it.
func (p *Profile) Amend(live *machineconfig.Config, host facts.Topology) (*machineconfig.Config, spec.Tuning, error) {
	pages, findings := p.pages(host)
	configured := tuning.Pages(live)
	isConfigured := func(r tuning.Request) bool { return countOf(configured, r.PagePool) >= r.Count }
	t := p.withPools(slices.DeleteFunc(shortPools(pages, host), isConfigured))
	wanted := tuning.CPUs(live).With(p.cpus())
	if wanted == tuning.CPUs(live) {
		// Even another spelling of the same settings would restart the kubelet.
		t = spec.Tuning{HugePages: t.HugePages}
	}
	fields := machineconfig.NewFields(machineconfig.LayoutOf(live, false, nil))
	if findings.Add(tuning.Write(fields, t)...); findings.HasErrors() {
		return nil, t, findings
	}
	patch, err := fields.Patch("")
	if err != nil {
		return nil, t, err
	}
	amended, err := live.Apply(patch)
	if err != nil {
		return nil, t, err
	}
	if got := tuning.CPUs(amended); got != wanted {
		return nil, t, finding.KubeletDiffers.Errorf("flags in the kubelet's extraArgs beat its config, and would leave it with %s", got).
			Fixf("take cpu-manager-policy, reserved-cpus, topology-manager-policy and topology-manager-scope out of the kubelet's extraArgs")
	}
	t = p.Tuning(host)
	t.IsolatedCPUs = spec.Text{}
	return amended, t, nil
}

// Lessens reports whether a change of config could undo some profile.
func Lessens(live, desired *machineconfig.Config) bool {
	after := tuning.Pages(desired)
	return tuning.CPUs(live) != tuning.CPUs(desired) ||
		slices.ContainsFunc(tuning.Pages(live), func(r tuning.Request) bool { return countOf(after, r.PagePool) < r.Count })
}

// Undone refuses a change of config that takes from a node what a profile asks of it. For a
// Managed one the controller would put it back, and each round would restart the kubelet. For
// any other, somebody has put it there by hand, and the pods that count on it would stay Pending.
func Undone(
	resources []v1alpha1.NodeProfile, nodeLabels map[string]string, host facts.Topology, live, desired *machineconfig.Config,
) finding.List {
	before, pools := tuning.Pages(live), tuning.Pages(desired)
	if len(host.NUMANodes) == 0 {
		host.NUMANodes = map[int]facts.NUMANode{}
		for _, r := range before {
			host.NUMANodes[r.NUMANode] = facts.NUMANode{Memory: 1}
		}
	}
	var names []string
	result := "the node would no longer meet it"
	var cpus facts.CPUSettings
	for i := range resources {
		p := Read(&resources[i])
		if p.spec.OS == v1alpha1.OSOther || !p.Selects(nodeLabels) {
			continue
		}
		holds := func(config *machineconfig.Config) bool {
			return tuning.CPUs(config).With(p.cpus()) == tuning.CPUs(config)
		}
		undone := holds(live) && !holds(desired)
		if undone {
			cpus = cpus.With(p.cpus())
		}
		pages, _ := p.pages(host)
		for _, r := range pages {
			if had := countOf(before, r.PagePool); countOf(tuning.Pages(desired), r.PagePool) < min(had, r.Count) {
				pools = slices.DeleteFunc(pools, func(other tuning.Request) bool { return other.PagePool == r.PagePool })
				pools, undone = append(pools, tuning.Request{PagePool: r.PagePool, Count: had}), true
			}
		}
		if undone {
			if names = append(names, p.Name); p.Managed {
				result = "the controller would then change the node back"
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	return finding.List{finding.ProfileUndone.Errorf("this would undo the NodeProfile %s, and %s", strings.Join(names, " and "), result).
		Fixf("take the node out of the profile, or give it or its pool these lines:\n%s", tuningLines(pools, cpus))}
}

// tuningLines has every pool, since a narrower layer's hugePages replace a wider one's.
func tuningLines(pools []tuning.Request, cpus facts.CPUSettings) string {
	lines := []string{"tuning:"}
	if len(pools) > 0 {
		lines = append(lines, "  hugePages:")
	}
	for _, entry := range entries(pools) {
		var ids []string
		for _, id := range entry.NUMANodes {
			ids = append(ids, strconv.Itoa(id.Value))
		}
		lines = append(lines, fmt.Sprintf("    - {size: %s, count: %d, numaNodes: [%s]}",
			entry.Size.Value, entry.Count.Value, strings.Join(ids, ", ")))
	}
	for _, setting := range [][2]string{
		{"reservedCPUs", cpus.Reserved}, {"cpuManagerPolicy", cpus.Policy},
		{"topologyPolicy", cpus.TopologyPolicy}, {"topologyScope", cpus.TopologyScope},
	} {
		if setting[1] != "" {
			lines = append(lines, fmt.Sprintf("  %s: %q", setting[0], setting[1]))
		}
	}
	return strings.Join(lines, "\n")
}

// Package nodeprofile judges nodes against NodeProfiles. Like the planner it is a pure
// function of what was seen, and both the controller and talward plan use it.
package nodeprofile

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/tuning"
)

// Profile is a NodeProfile that has been read.
type Profile struct {
	Name    string
	Managed bool
	// Findings are about the profile itself. With an error among them it selects no node.
	Findings finding.List

	spec     v1alpha1.NodeProfileSpec
	selector labels.Selector
}

// Read checks a profile.
func Read(resource *v1alpha1.NodeProfile) *Profile {
	p := &Profile{Name: resource.Name, spec: resource.Spec}
	mode := strings.TrimSpace(p.spec.Mode)
	p.Managed = strings.EqualFold(mode, v1alpha1.ModeManaged)
	if !p.Managed && mode != "" && !strings.EqualFold(mode, v1alpha1.ModePreprovisioned) {
		p.Findings.Add(finding.InvalidValue.Warnf("the mode %q is unknown, so it acts as Preprovisioned and changes nothing", mode).
			Fixf("set spec.mode to Preprovisioned or Managed"))
	}
	var err error
	if p.selector, err = metav1.LabelSelectorAsSelector(&p.spec.NodeSelector); err != nil {
		p.Findings.Add(finding.InvalidValue.Errorf("nodeSelector: %v", err))
		return p
	}
	// A mark that depends on a mark could come and go for ever.
	requirements, _ := p.selector.Requirements()
	for _, r := range requirements {
		if strings.HasPrefix(r.Key(), v1alpha1.ProfileLabelPrefix) {
			p.Findings.Add(finding.InvalidValue.Errorf("nodeSelector uses %s, which the controller itself sets", r.Key()).
				Fixf("select by the labels that the other profile selects by"))
		}
	}
	for _, pages := range p.spec.HugePages {
		// The CRD rules these out, unless it is of another release.
		known := slices.ContainsFunc(facts.PageSizes, func(size uint64) bool { return facts.PageSize(size) == pages.Size })
		if !known || (pages.Total != "") == (pages.Count != nil) {
			p.Findings.Add(finding.InvalidValue.Errorf("hugePages needs the size 2Mi or 1Gi, and either total or count"))
			return p
		}
	}
	oneNode := facts.Topology{NUMANodes: map[int]facts.NUMANode{0: {Memory: 1}}}
	for _, f := range tuning.Write(machineconfig.NewFields(machineconfig.Layout{}), p.Tuning(oneNode)) {
		f.Message = strings.TrimPrefix(f.Message, "tuning.")
		p.Findings.Add(f)
	}
	return p
}

// Mode is the one in effect.
func (p *Profile) Mode() string {
	if p.Managed {
		return v1alpha1.ModeManaged
	}
	return v1alpha1.ModePreprovisioned
}

// Label is the mark of a Node that meets the profile.
func (p *Profile) Label() string { return v1alpha1.ProfileLabelPrefix + p.Name }

// Selects reports whether the profile is for a Node with these labels.
func (p *Profile) Selects(nodeLabels map[string]string) bool {
	return !p.Findings.HasErrors() && p.selector.Matches(labels.Set(nodeLabels))
}

// given is the place of a value that a profile sets. The cluster file's types tell a set value by its line.
var given = spec.Block{Source: finding.Source{Line: 1}}

func text(value string) spec.Text {
	if value == "" {
		return spec.Text{}
	}
	return spec.Text{Block: given, Value: value}
}

func number(value int) spec.Int { return spec.Int{Block: given, Value: value} }

// Tuning returns the profile as the cluster file would say it for one machine.
func (p *Profile) Tuning(host facts.Topology) spec.Tuning {
	t := spec.Tuning{
		Block: given, ReservedCPUs: text(p.spec.ReservedCPUs), IsolatedCPUs: text(p.spec.IsolatedCPUs),
		CPUManagerPolicy: text(p.spec.CPUManagerPolicy), TopologyPolicy: text(p.spec.TopologyPolicy), TopologyScope: text(p.spec.TopologyScope),
	}
	for _, pages := range p.spec.HugePages {
		entry := spec.HugePages{Block: given, Size: text(pages.Size), Total: text(pages.Total)}
		if pages.Count != nil {
			entry.Count = number(int(*pages.Count))
		}
		for _, id := range pages.NUMANodes {
			entry.NUMANodes = append(entry.NUMANodes, number(int(id)))
		}
		for _, id := range slices.Sorted(maps.Keys(host.NUMANodes)) {
			if len(pages.NUMANodes) == 0 && host.NUMANodes[id].Memory > 0 {
				entry.NUMANodes = append(entry.NUMANodes, number(id))
			}
		}
		t.HugePages = append(t.HugePages, entry)
	}
	return t
}

// pages returns the least that each pool of a machine must have.
func (p *Profile) pages(host facts.Topology) ([]tuning.Request, finding.List) {
	return tuning.Requests(p.Tuning(host))
}

// cpus returns the kubelet's settings that the profile names. The others are empty.
func (p *Profile) cpus() facts.CPUSettings { return tuning.Named(p.Tuning(facts.Topology{})) }

// SetsCPUs reports whether the profile names any of the kubelet's settings.
func (p *Profile) SetsCPUs() bool { return p.cpus() != facts.CPUSettings{} }

// withPools returns the profile's CPU settings with other pools.
func (p *Profile) withPools(pools []tuning.Request) spec.Tuning {
	t := p.Tuning(facts.Topology{})
	t.HugePages, t.IsolatedCPUs = entries(pools), spec.Text{}
	return t
}

// entries has one for all the NUMA nodes that get the same.
func entries(pools []tuning.Request) (all []spec.HugePages) {
	for _, r := range pools {
		size, count := text(facts.PageSize(r.Size)), number(int(r.Count))
		i := slices.IndexFunc(all, func(e spec.HugePages) bool { return e.Size == size && e.Count == count })
		if i < 0 {
			i, all = len(all), append(all, spec.HugePages{Block: given, Size: size, Count: count})
		}
		all[i].NUMANodes = append(all[i].NUMANodes, number(r.NUMANode))
	}
	return all
}

// countOf returns what some requests ask of a pool.
func countOf(requests []tuning.Request, pool facts.PagePool) uint64 {
	if i := slices.IndexFunc(requests, func(r tuning.Request) bool { return r.PagePool == pool }); i >= 0 {
		return requests[i].Count
	}
	return 0
}

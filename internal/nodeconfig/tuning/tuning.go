// Package tuning turns the cluster file's huge pages and CPU topology into Talos
// settings, and holds those against a machine.
package tuning

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/cpuset"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// Request is a number of pages in one pool.
type Request struct {
	facts.PagePool
	Count  uint64
	Source finding.Source
	// Dropped says that the config no longer sizes the pool. Talos then gives it the size
	// that it had before, which is 0 unless a kernel argument or a sysctl made it.
	Dropped bool
}

// maxNUMANode is the kernel's limit, and keeps a typo from making a huge patch.
const maxNUMANode = 1023

// Requests spreads each total over its NUMA nodes, and rounds up to whole pages.
func Requests(t spec.Tuning) (all []Request, findings finding.List) {
	for _, entry := range t.HugePages {
		pageSize := resource.MustParse(entry.Size.Value)
		size, nodes := uint64(pageSize.Value()), entry.NUMANodes
		if len(nodes) == 0 {
			nodes = []spec.Int{{Block: entry.Block}}
		}
		count := uint64(entry.Count.Value)
		if entry.Count.Value < 0 {
			findings.Add(finding.InvalidValue.Errorf("hugePages.count is %d, and cannot be negative", entry.Count.Value).At(entry.Count.Source))
		}
		if entry.Total.IsSet() {
			total, err := resource.ParseQuantity(entry.Total.Value)
			if _, bare := strconv.ParseUint(entry.Total.Value, 10, 64); err != nil || total.Sign() < 0 || bare == nil && !total.IsZero() {
				findings.Add(finding.InvalidValue.Errorf("hugePages.total is %q, and must be a size such as 6Gi", entry.Total.Value).
					At(entry.Total.Source).Fixf("for a number of pages, use count"))
				continue
			}
			share := size * uint64(len(nodes))
			count = (uint64(total.Value()) + share - 1) / share
		}
		for _, node := range nodes {
			pool := facts.PagePool{NUMANode: node.Value, Size: size}
			switch {
			case node.Value < 0 || node.Value > maxNUMANode:
				findings.Add(finding.InvalidValue.Errorf("%d is not the number of a NUMA node", node.Value).At(node.Source))
			case slices.ContainsFunc(all, func(r Request) bool { return r.PagePool == pool }):
				findings.Add(finding.Duplicate.Errorf("the %s pages of NUMA node %d are sized twice", entry.Size.Value, node.Value).At(entry.Source))
			default:
				all = append(all, Request{PagePool: pool, Count: count, Source: entry.Source})
			}
		}
	}
	return all, findings
}

func parseCPUs(key string, list spec.Text) (cpuset.CPUSet, finding.List) {
	// The parser would make a set of every number in a range.
	if !spec.IsCPUList(list.Value) && list.IsSet() {
		f := finding.InvalidValue.Errorf("tuning.%s is %q, and must be a list of CPUs such as 0,1 or 4-15", key, list.Value)
		return cpuset.New(), finding.List{f.At(list.Source)}
	}
	set, _ := cpuset.Parse(list.Value)
	return set, nil
}

// Write puts huge pages and reserved CPUs into a config. Isolated CPUs are in the image.
func Write(fields *machineconfig.Fields, t spec.Tuning) finding.List {
	pages, findings := Requests(t)
	for _, r := range pages {
		key := fmt.Sprintf("devices.system.node.node%d.hugepages.hugepages-%dkB.nr_hugepages", r.NUMANode, r.Size>>10)
		count := spec.Text{Block: spec.Block{Source: r.Source}, Value: strconv.FormatUint(r.Count, 10)}
		fields.Set("machine.sysfs", machineconfig.Scalar(count), key)
	}

	reserved, problems := parseCPUs("reservedCPUs", t.ReservedCPUs)
	isolated, more := parseCPUs("isolatedCPUs", t.IsolatedCPUs)
	findings.Add(slices.Concat(problems, more)...)
	if both := reserved.Intersection(isolated); !both.IsEmpty() {
		findings.Add(finding.InvalidValue.Errorf("CPUs %s are both reserved for the system and isolated from it", both).At(t.IsolatedCPUs.Source))
	}
	named := Named(t)
	for _, setting := range []struct {
		key, value string
		given      spec.Text
	}{
		{"cpuManagerPolicy", named.Policy, t.CPUManagerPolicy},
		{"reservedSystemCPUs", named.Reserved, spec.Text{}},
		{"topologyManagerPolicy", named.TopologyPolicy, t.TopologyPolicy},
		{"topologyManagerScope", named.TopologyScope, t.TopologyScope},
	} {
		if setting.value != "" {
			value := spec.Text{Block: cmp.Or(setting.given.Block, t.ReservedCPUs.Block), Value: setting.value}
			fields.Set("machine.kubelet.extraConfig", machineconfig.Scalar(value), setting.key)
		}
	}
	return findings
}

// Named returns the kubelet's settings that a tuning gives or implies. The others are empty.
func Named(t spec.Tuning) (implied facts.CPUSettings) {
	if t.ReservedCPUs.IsSet() {
		reserved, _ := parseCPUs("reservedCPUs", t.ReservedCPUs)
		implied = facts.CPUSettings{Policy: "static", Reserved: reserved.String(), TopologyPolicy: "single-numa-node", TopologyScope: "pod"}
	}
	return implied.With(facts.CPUSettings{
		Policy: t.CPUManagerPolicy.Value, TopologyPolicy: t.TopologyPolicy.Value, TopologyScope: t.TopologyScope.Value,
	})
}

// Pages returns the pools that a config sizes for each NUMA node.
func Pages(config *machineconfig.Config) (all []Request) {
	for _, section := range config.All("machine.sysfs") {
		for key, value := range section.Entries() {
			pool, isPool := facts.PagePoolOf(key)
			count, err := strconv.ParseUint(value.Text(), 10, 64)
			if isPool && err == nil && !slices.ContainsFunc(all, func(r Request) bool { return r.PagePool == pool }) {
				all = append(all, Request{PagePool: pool, Count: count, Source: value.Source()})
			}
		}
	}
	slices.SortFunc(all, func(a, b Request) int {
		return cmp.Or(cmp.Compare(a.Size, b.Size), cmp.Compare(a.NUMANode, b.NUMANode))
	})
	return all
}

// CPUs returns the CPU settings that a config gives the kubelet, with its defaults. A flag beats the config.
func CPUs(config *machineconfig.Config) facts.CPUSettings {
	get := func(flag, key string) string {
		return cmp.Or(config.Get("machine.kubelet.extraArgs").Get(flag).Text(), config.Get("machine.kubelet.extraConfig").Get(key).Text())
	}
	return facts.CPUSettings{
		Policy: get("cpu-manager-policy", "cpuManagerPolicy"), Reserved: get("reserved-cpus", "reservedSystemCPUs"),
		TopologyPolicy: get("topology-manager-policy", "topologyManagerPolicy"),
		TopologyScope:  get("topology-manager-scope", "topologyManagerScope"),
	}.Normal()
}

// KeepsStaleCheckpoint reports whether the kubelet would find a CPU checkpoint that
// no longer fits, and crash on it for ever. Talos deletes that file only when the
// policy in extraConfig changes.
func KeepsStaleCheckpoint(running facts.CPUSettings, from, to *machineconfig.Config) bool {
	// This option takes the reserved CPUs out of the checkpoint's shared set.
	strict := func(config *machineconfig.Config) bool {
		on, _ := strconv.ParseBool(config.Get("machine.kubelet.extraConfig").Get("cpuManagerPolicyOptions").Get("strict-cpu-reservation").Text())
		return on
	}
	staysStatic := running.Policy == "static" && to.Get("machine.kubelet.extraConfig").Get("cpuManagerPolicy").Text() == "static"
	return staysStatic && (running.Reserved != CPUs(to).Reserved || strict(from) != strict(to))
}

// SizesBySysctl reports whether a config sizes the pool of the default page size for the whole machine.
func SizesBySysctl(config *machineconfig.Config) bool {
	return slices.ContainsFunc(config.All("machine.sysctls"), func(section machineconfig.Value) bool {
		return section.Get("vm.nr_hugepages").Exists() || section.Get("vm/nr_hugepages").Exists()
	})
}

// PinsMemory reports whether the kubelet keeps a checkpoint of the machine's huge pages.
func PinsMemory(config *machineconfig.Config) bool {
	flag := config.Get("machine.kubelet.extraArgs").Get("memory-manager-policy").Text()
	setting := config.Get("machine.kubelet.extraConfig").Get("memoryManagerPolicy").Text()
	return cmp.Or(flag, setting) == "Static"
}

// PinnedMemory refuses to resize a pool under such a kubelet.
func PinnedMemory() finding.Finding {
	return finding.HugePages.Errorf("the kubelet's memory manager is Static, " +
		"and would crash on its checkpoint once the huge pages change, even after a reboot")
}

// WithoutPolicy returns a config under which Talos deletes the CPU checkpoint.
func WithoutPolicy(live *machineconfig.Config) (*machineconfig.Config, error) {
	// The kubelet takes no options for the policy none, and under a flag it would write the checkpoint anew.
	flags := live.Get("machine.kubelet.extraArgs")
	options := live.Get("machine.kubelet.extraConfig").Get("cpuManagerPolicyOptions")
	rest, err := live.Without(options, flags.Get("cpu-manager-policy"), flags.Get("cpu-manager-policy-options"))
	if err != nil {
		return nil, err
	}
	return rest.With(map[string]string{"machine.kubelet.extraConfig.cpuManagerPolicy": "none"})
}

// ForPool refuses what a pool of machines from Cluster API or Hetzner cannot take.
// inherited is its settings with the cluster's.
func ForPool(name string, pool spec.Pool, inherited spec.Settings) finding.List {
	switch isolated := inherited.Tuning.IsolatedCPUs; {
	case pool.ClusterAPI.IsKairos() && pool.Tuning.IsSet():
		return finding.List{finding.TuningRefused.Errorf("pool %s runs Kairos, and tuning is made of Talos settings", name).
			At(pool.Tuning.Source).Fixf("build it into the image, or set the kubelet's flags with clusterAPI.patches")}
	case !pool.ClusterAPI.IsKairos() && isolated.IsSet() && (pool.ClusterAPI.IsSet() || pool.Hetzner.IsSet()):
		return finding.List{finding.TuningRefused.Errorf("isolatedCPUs are kernel arguments, "+
			"and the machines of pool %s boot a finished disk image", name).At(isolated.Source).
			Fixf("build isolcpus=%s into that image, and set isolatedCPUs only on pools that list nodes", isolated.Value)}
	case !pool.ClusterAPI.IsKairos() && pool.ClusterAPI.IsSet():
		return fitsSize(name, inherited.Tuning, pool.ClusterAPI.Machine.CPUs.Value, pool.ClusterAPI.Machine.Memory.Value)
	case pool.Hetzner.IsSet():
		pages, _ := Requests(inherited.Tuning)
		if i := slices.IndexFunc(pages, func(r Request) bool { return r.NUMANode > 0 }); i >= 0 {
			return finding.List{finding.HugePages.Errorf("pool %s asks for huge pages on NUMA node %d, and a Hetzner server has only node 0",
				name, pages[i].NUMANode).
				At(pages[i].Source).Fixf("give the pool hugePages of its own, without numaNodes")}
		}
	}
	return nil
}

// fitsSize holds a pool's tuning against the size of its machines, which talward never sees.
func fitsSize(pool string, t spec.Tuning, cpus int, memory string) (findings finding.List) {
	reserved, _ := parseCPUs("reservedCPUs", t.ReservedCPUs)
	if list := reserved.List(); cpus > 0 && len(list) > 0 && (list[len(list)-1] >= cpus || len(list) == cpus) {
		findings.Add(finding.CPUList.Errorf("reservedCPUs is %s, and the machines of pool %s have %d CPUs", reserved, pool, cpus).
			At(t.ReservedCPUs.Source).Fixf("name only CPUs below %d, and leave some out", cpus))
	}
	pages, _ := Requests(t)
	var taken uint64
	for _, bytes := range Totals(pages) {
		taken += bytes
	}
	if size, err := resource.ParseQuantity(memory); err == nil && taken > uint64(size.Value())/10*9 {
		findings.Add(finding.HugePages.Errorf("huge pages would take %s of the %s of a machine of pool %s, and the system needs a tenth",
			humanize.IBytes(taken), memory, pool).
			At(pages[0].Source).Fixf("ask for less, or raise machine.memory"))
	}
	return findings
}

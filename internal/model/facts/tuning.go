package facts

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"

	"k8s.io/utils/cpuset"

	"github.com/talward/talward/api/v1alpha1"
)

// Tuning is a machine's memory and CPUs, and what its kubelet makes of them. It is
// read only for a node whose config has, or is to have, such settings.
type Tuning struct {
	Read bool
	// Problem says why Host is unknown.
	Problem string
	Host    Topology
	// Kubelet is what the running kubelet reports, or nil if it cannot be asked.
	Kubelet *CPUSettings
	// Requested holds the bytes of huge pages that the Node's pods ask for, by page
	// size. It is nil if they cannot be listed.
	Requested map[uint64]uint64
}

// Topology is what the kernel shows in sysfs.
type Topology struct {
	NUMANodes map[int]NUMANode
	Pages     map[PagePool]Pages
	// Siblings holds, for the CPUs that were asked about, the list of those on the same core.
	Siblings map[int]string
}

// CPUs returns those of all the NUMA nodes.
func (t Topology) CPUs() cpuset.CPUSet {
	all := cpuset.New()
	for _, node := range t.NUMANodes {
		cpus, _ := cpuset.Parse(node.CPUs)
		all = all.Union(cpus)
	}
	return all
}

// Profiles are the cluster's NodeProfiles. They are read only when a tuned node's config is to change.
type Profiles struct {
	Items   []v1alpha1.NodeProfile
	Problem string
}

// NUMANode has a list of CPUs, and memory in bytes.
type NUMANode struct {
	CPUs   string
	Memory uint64
}

// PagePool is the huge pages of one size, in bytes, on one NUMA node.
type PagePool struct {
	NUMANode int
	Size     uint64
}

// Pages counts a pool.
type Pages struct {
	Total, Free uint64
	// Sized says that Talos sizes the pool, and Written is what it last asked the kernel for.
	Sized   bool
	Written uint64
	// Before is what the pool had when Talos first sized it, and gets again once the config does not.
	Before uint64
}

// PageSizes are the sizes, in bytes, whose pools are read.
var PageSizes = []uint64{2 << 20, 1 << 30}

var pagePoolKey = regexp.MustCompile(`^devices[./]system[./]node[./]node(\d{1,4})[./]hugepages[./]hugepages-(\d{1,9})kB[./]nr_hugepages$`)

// PagePoolOf returns the pool that a key of machine.sysfs sizes.
func PagePoolOf(key string) (PagePool, bool) {
	match := pagePoolKey.FindStringSubmatch(key)
	if match == nil {
		return PagePool{}, false
	}
	node, _ := strconv.Atoi(match[1])
	size, _ := strconv.ParseUint(match[2], 10, 64)
	return PagePool{NUMANode: node, Size: size << 10}, true
}

// PageSize names a size as Kubernetes does, such as 2Mi.
func PageSize(size uint64) string {
	switch {
	case size%(1<<30) == 0:
		return fmt.Sprint(size>>30, "Gi")
	case size%(1<<20) == 0:
		return fmt.Sprint(size>>20, "Mi")
	}
	return fmt.Sprint(size>>10, "Ki")
}

// CPUSettings are a kubelet's, under their names in its config.
type CPUSettings struct {
	Policy         string `json:"cpuManagerPolicy"`
	Reserved       string `json:"reservedSystemCPUs"`
	TopologyPolicy string `json:"topologyManagerPolicy"`
	TopologyScope  string `json:"topologyManagerScope"`
}

// Normal fills in the kubelet's defaults, and spells the CPUs in one way.
func (s CPUSettings) Normal() CPUSettings {
	if set, err := cpuset.Parse(s.Reserved); err == nil {
		s.Reserved = set.String()
	}
	return CPUSettings{cmp.Or(s.Policy, "none"), s.Reserved, cmp.Or(s.TopologyPolicy, "none"), cmp.Or(s.TopologyScope, "container")}
}

// With returns the settings with those that are not empty in others.
func (s CPUSettings) With(others CPUSettings) CPUSettings {
	return CPUSettings{
		cmp.Or(others.Policy, s.Policy), cmp.Or(others.Reserved, s.Reserved),
		cmp.Or(others.TopologyPolicy, s.TopologyPolicy), cmp.Or(others.TopologyScope, s.TopologyScope),
	}
}

func (s CPUSettings) String() string {
	return fmt.Sprintf("CPU policy %s, reserved CPUs %s, topology policy %s for each %s",
		s.Policy, cmp.Or(s.Reserved, "none"), s.TopologyPolicy, s.TopologyScope)
}

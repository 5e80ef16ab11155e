package userdata

import (
	"maps"
	"math"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/cpuset"
	"k8s.io/utils/ptr"

	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/nodeconfig/kubelet"
)

// Reserved is what a config keeps from pods. Allocatable is capacity less System, Kube and
// Eviction, and its memory is also less all of HugePages.
type Reserved struct {
	// System and Kube hold CPU, memory and ephemeral storage. CPUs is counted in System.
	System, Kube corev1.ResourceList
	// CPUs are those set aside by number. The kubelet does not start on a server that lacks one.
	CPUs cpuset.CPUSet
	// HugePages holds the bytes of each size, by names such as hugepages-2Mi.
	HugePages corev1.ResourceList
	// EvictionHard holds the kubelet's thresholds by signal, each a quantity or a percentage.
	EvictionHard map[string]string
	// PodsPerCore is 0 for no such limit.
	MaxPods, PodsPerCore int
}

// Reserved returns the config's reservations, with the defaults of Talos and of the kubelet.
func (c *Config) Reserved() Reserved {
	config := kubelet.Effective(c.kubelet(version.Newest))
	r := Reserved{
		System: amounts(config.SystemReserved), Kube: amounts(config.KubeReserved), HugePages: c.hugePages(),
		EvictionHard: map[string]string{}, MaxPods: 110, PodsPerCore: int(config.PodsPerCore),
	}
	if config.MaxPods > 0 {
		r.MaxPods = int(config.MaxPods)
	}
	// Setting one threshold drops the others.
	if len(config.EvictionHard) == 0 || ptr.Deref(config.MergeDefaultEvictionSettings, false) {
		r.EvictionHard = map[string]string{"memory.available": "100Mi", "nodefs.available": "10%"}
	}
	maps.Copy(r.EvictionHard, config.EvictionHard)
	// The list replaces both amounts of CPU.
	if r.CPUs, _ = cpuset.Parse(config.ReservedSystemCPUs); !r.CPUs.IsEmpty() {
		delete(r.Kube, corev1.ResourceCPU)
		r.System[corev1.ResourceCPU] = *resource.NewQuantity(int64(r.CPUs.Size()), resource.DecimalSI)
	}
	return r
}

func amounts(written map[string]string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		if amount, err := resource.ParseQuantity(written[string(name)]); err == nil {
			list[name] = amount
		}
	}
	return list
}

// A cloud server has one NUMA node, so that node's pool is the machine's.
var pagePool = regexp.MustCompile(`^/?(?:devices/system/node/node0|kernel/mm)/hugepages/hugepages-(\d{1,8})kB/nr_hugepages$`)

func (c *Config) hugePages() corev1.ResourceList {
	pages := corev1.ResourceList{}
	add := func(kB int64, written string) {
		count, err := strconv.ParseUint(strings.TrimSpace(written), 10, 24)
		name := corev1.ResourceName(corev1.ResourceHugePagesPrefix + resource.NewQuantity(kB<<10, resource.BinarySI).String())
		// Of two settings for one pool either may win, and the larger is the safe guess.
		if size := resource.NewQuantity(int64(count)*kB<<10, resource.BinarySI); err == nil && size.Cmp(pages[name]) > 0 {
			pages[name] = *size
		}
	}
	for _, section := range c.config.All("machine.sysctls") {
		add(2048, section.Get("vm.nr_hugepages").Text())
		add(2048, section.Get("vm/nr_hugepages").Text())
	}
	for _, section := range c.config.All("machine.sysfs") {
		for key, value := range section.Entries() {
			if match := pagePool.FindStringSubmatch(strings.ReplaceAll(key, ".", "/")); match != nil {
				kB, _ := strconv.ParseInt(match[1], 10, 64)
				add(kB, value.Text())
			}
		}
	}
	return pages
}

// Eviction returns the memory and disk that the hard thresholds keep free on a server of that capacity.
func (r Reserved) Eviction(capacity corev1.ResourceList) corev1.ResourceList {
	kept := corev1.ResourceList{}
	for signal, name := range map[string]corev1.ResourceName{
		"memory.available": corev1.ResourceMemory, "nodefs.available": corev1.ResourceEphemeralStorage,
	} {
		threshold, total := r.EvictionHard[signal], capacity[name]
		if number, isShare := strings.CutSuffix(threshold, "%"); isShare {
			// Both 0% and 100% turn the threshold off.
			if percent, err := strconv.ParseFloat(number, 64); err == nil && percent > 0 && percent < 100 {
				kept[name] = *resource.NewQuantity(int64(math.Ceil(float64(total.Value())*percent/100)), resource.BinarySI)
			}
		} else if amount, err := resource.ParseQuantity(threshold); err == nil {
			kept[name] = amount
		}
	}
	return kept
}

// Pods returns how many pods a server with that many CPUs takes.
func (r Reserved) Pods(cpus int) int {
	if r.PodsPerCore > 0 {
		return min(r.MaxPods, r.PodsPerCore*cpus)
	}
	return r.MaxPods
}

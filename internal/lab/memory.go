package lab

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
)

// memory is the kernel's huge pages.
type memory struct {
	pages map[pagePool]uint64
	// fragmented limits what can be reserved from now until the next boot.
	fragmented bool
}

// pagePool is the pages of one size on one NUMA node.
type pagePool struct {
	node int
	size uint64
}

func (p pagePool) folder() string {
	return fmt.Sprintf("devices/system/node/node%d/hugepages/hugepages-%dkB", p.node, p.size>>10)
}

func (b *boot) pools() (pools []pagePool) {
	for node := range b.hardware.NUMANodes {
		pools = append(pools, pagePool{node, 2 << 20}, pagePool{node, 1 << 30})
	}
	return pools
}

// contiguous is what a fragmented NUMA node can still give as 2Mi pages.
const contiguous = 2 << 30

// writeSysfs gives each pool what the kernel can find. The status echoes the
// request whatever that was.
func (b *boot) writeSysfs() {
	if b.memory.pages == nil {
		b.memory.pages = map[pagePool]uint64{}
	}
	for _, pool := range b.pools() {
		key := pool.folder() + "/nr_hugepages"
		dotted := strings.ReplaceAll(key, "/", ".")
		if _, ok := b.effective.sysfs[dotted]; ok {
			key = dotted
		}
		status := runtime.NewKernelParamStatus(runtime.NamespaceName, "sys."+key)
		requested, set := b.effective.sysfs[key]
		count, _ := strconv.ParseUint(requested, 10, 64)

		available := uint64(b.hardware.Memory) / uint64(b.hardware.NUMANodes) / 10 * 9 / pool.size
		if b.memory.fragmented && pool.size == 2<<20 {
			available = max(b.memory.pages[pool], contiguous/pool.size)
		} else if b.memory.fragmented {
			available = b.memory.pages[pool]
		}
		b.memory.pages[pool] = min(count, available)
		if *status.TypedSpec() = (runtime.KernelParamStatusSpec{Current: requested, Default: "0"}); set {
			b.publish(status)
		} else {
			b.remove(runtime.NewKernelParamStatus(runtime.NamespaceName, "sys."+dotted))
			b.remove(status)
		}
	}
}

// capacity is what a kubelet that starts now would report.
func (b *boot) capacity(config kubeletconfig.KubeletConfiguration) corev1.ResourceList {
	maxPods := int(config.MaxPods)
	if config.PodsPerCore > 0 {
		maxPods = min(maxPods, int(config.PodsPerCore)*b.hardware.CPUs)
	}
	bytes := map[uint64]int64{}
	for pool, count := range b.memory.pages {
		bytes[pool.size] += int64(count * pool.size)
	}
	return corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewQuantity(int64(b.hardware.CPUs), resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity(int64(b.hardware.Memory), resource.BinarySI),
		corev1.ResourceEphemeralStorage: *resource.NewQuantity(int64(b.holder(kubeletPath).size), resource.DecimalSI),
		corev1.ResourcePods:             *resource.NewQuantity(int64(maxPods), resource.DecimalSI),
		"hugepages-2Mi":                 *resource.NewQuantity(bytes[2<<20], resource.BinarySI),
		"hugepages-1Gi":                 *resource.NewQuantity(bytes[1<<30], resource.BinarySI),
	}
}

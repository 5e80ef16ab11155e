package kubelet

import (
	"maps"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/cpuset"
)

// allocatable is the capacity without what is reserved, what eviction keeps free, and the huge pages.
func (k *Kubelet) allocatable() corev1.ResourceList {
	left := k.Capacity.DeepCopy()
	take := func(name corev1.ResourceName, amount resource.Quantity) {
		if have, counted := left[name]; counted {
			if have.Sub(amount); have.Sign() < 0 {
				have.Set(0)
			}
			left[name] = have
		}
	}

	cpus, _ := cpuset.Parse(k.Config.ReservedSystemCPUs)
	take(corev1.ResourceCPU, *resource.NewQuantity(int64(cpus.Size()), resource.DecimalSI))
	for _, reserved := range []map[string]string{k.Config.SystemReserved, k.Config.KubeReserved} {
		for name, text := range reserved {
			// A set of reserved CPUs takes the place of both amounts.
			if amount, err := resource.ParseQuantity(text); err == nil && (name != "cpu" || cpus.IsEmpty()) {
				take(corev1.ResourceName(name), amount)
			}
		}
	}

	// Naming one threshold drops the defaults of the others.
	thresholds := map[string]string{}
	if merge := k.Config.MergeDefaultEvictionSettings; k.Config.EvictionHard == nil || merge != nil && *merge {
		thresholds = map[string]string{"memory.available": "100Mi", "nodefs.available": "10%"}
	}
	maps.Copy(thresholds, k.Config.EvictionHard)
	for signal, name := range map[string]corev1.ResourceName{
		"memory.available": corev1.ResourceMemory,
		"nodefs.available": corev1.ResourceEphemeralStorage,
	} {
		take(name, threshold(thresholds[signal], k.Capacity[name]))
	}

	for name, pages := range k.Capacity {
		if strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
			take(corev1.ResourceMemory, pages)
		}
	}
	return left
}

// threshold is zero for one that is not set, or is switched off with 100%.
func threshold(text string, capacity resource.Quantity) resource.Quantity {
	if number, isShare := strings.CutSuffix(text, "%"); isShare && text != "100%" {
		percent, _ := strconv.ParseFloat(number, 32)
		return *resource.NewQuantity(int64(float64(capacity.Value())*float64(float32(percent)/100)), resource.BinarySI)
	}
	amount, _ := resource.ParseQuantity(text)
	return amount
}

package capi

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/cpuset"

	"github.com/talward/talward/internal/base/finding"
)

const (
	minSize  = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size"
	maxSize  = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size"
	capacity = "capacity.cluster-autoscaler.kubernetes.io/"
)

// kubelet is what decides which pods fit a new machine, with the user's patches counted in.
type kubelet struct {
	labels                                     map[string]string
	taints                                     []string
	systemReserved, kubeReserved, evictionHard map[string]string
	reservedCPUs, maxPods                      string
	// hugePages is the bytes of memory that ordinary pods cannot have.
	hugePages uint64
}

// newKubelet returns the kubelet's own defaults.
func newKubelet() kubelet {
	return kubelet{labels: map[string]string{}, evictionHard: map[string]string{"memory.available": "100Mi", "nodefs.available": "10%"}}
}

// setFlag lets a flag replace what the config says, as the kubelet does.
func (k *kubelet) setFlag(name, value string) {
	switch name {
	case "node-labels":
		maps.Copy(k.labels, splitPairs(value, "="))
	case "register-with-taints":
		k.taints = strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' })
	case "system-reserved":
		k.systemReserved = splitPairs(value, "=")
	case "kube-reserved":
		k.kubeReserved = splitPairs(value, "=")
	case "eviction-hard":
		k.evictionHard = splitPairs(value, "<")
	case "reserved-cpus":
		k.reservedCPUs = value
	case "max-pods":
		k.maxPods = value
	}
}

// amount reads a quantity, or a percentage of a total. One that the kubelet would refuse counts as nothing.
func amount(text string, total resource.Quantity) resource.Quantity {
	if digits, isShare := strings.CutSuffix(text, "%"); isShare {
		// The kubelet takes 100% to mean no threshold.
		if percent, err := strconv.ParseFloat(digits, 64); err == nil && percent > 0 && percent < 100 {
			return *resource.NewQuantity(int64(float64(total.Value())*percent/100), resource.BinarySI)
		}
	}
	parsed, _ := resource.ParseQuantity(text)
	return parsed
}

func (k *kubelet) allocatable(name corev1.ResourceName, signal string, total resource.Quantity) resource.Quantity {
	kept := []string{k.systemReserved[string(name)], k.kubeReserved[string(name)], k.evictionHard[signal]}
	if set, err := cpuset.Parse(k.reservedCPUs); name == corev1.ResourceCPU && err == nil && !set.IsEmpty() {
		kept = []string{strconv.Itoa(set.Size())}
	}
	if name == corev1.ResourceMemory {
		kept = append(kept, strconv.FormatUint(k.hugePages, 10))
	}
	left := total.DeepCopy()
	for _, text := range kept {
		left.Sub(amount(text, total))
	}
	if name == corev1.ResourceCPU {
		return left
	}
	return *resource.NewQuantity(left.Value()>>20<<20, resource.BinarySI)
}

// autoscaling returns the annotations from which the autoscaler imagines a Node of a pool
// that has none. It takes their capacity for what pods can have, and reads no label elsewhere.
func (b *builder) autoscaling(k kubelet, inPlace map[string]string) map[string]string {
	pool := b.Pool
	annotations := map[string]string{minSize: strconv.Itoa(pool.Min), maxSize: strconv.Itoa(pool.Max)}
	announce := func(key, value string) {
		if value != "" {
			annotations[capacity+key] = value
		}
	}
	for _, r := range []struct {
		key    string
		name   corev1.ResourceName
		signal string
		total  resource.Quantity
	}{
		{"cpu", corev1.ResourceCPU, "", *resource.NewQuantity(int64(pool.Machine.CPUs.Value), resource.DecimalSI)},
		{"memory", corev1.ResourceMemory, "memory.available", pool.Memory},
		{"ephemeral-disk", corev1.ResourceEphemeralStorage, "nodefs.available", pool.Disk},
	} {
		left := k.allocatable(r.name, r.signal, r.total)
		if left.Sign() <= 0 {
			b.findings.Add(finding.PoolTooSmall.Errorf("the machines of pool %s have %s of %s, and the kubelet keeps all of that from pods",
				pool.Name, &r.total, r.name).
				At(pool.Machine.Source).Fixf("make the machines larger, or the kubelet's reservations smaller"))
		}
		announce(r.key, left.String())
	}
	announce("maxPods", k.maxPods)
	if gpus := pool.Machine.GPUs; len(gpus) > 0 {
		// The device name is the host's. Pods ask the guest for the vendor's resource.
		vendor, _, _ := strings.Cut(gpus[0].Value, "/")
		announce("gpu-type", vendor+"/gpu")
		announce("gpu-count", strconv.Itoa(len(gpus)))
	}

	maps.Copy(k.labels, inPlace)
	if arch := cmp.Or(pool.Machine.Arch.Value, "amd64"); arch != "amd64" {
		k.labels[corev1.LabelArchStable] = arch
	}
	announce("labels", joinLabels(k.labels))
	announce("taints", strings.Join(slices.Sorted(slices.Values(k.taints)), ","))
	return annotations
}

package kubelet

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/cpuset"
	"k8s.io/utils/ptr"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/nodeconfig/featuregate"
)

func (j *judge) checkEnforcement() {
	list := j.EnforceNodeAllocatable
	choices := []string{"pods", "none", "system-reserved", "kube-reserved", "system-reserved-compressible", "kube-reserved-compressible"}
	cgroups := map[string]string{"system": j.SystemReservedCgroup, "kube": j.KubeReservedCgroup}
	for i, entry := range list {
		place := at{"enforceNodeAllocatable"}.item(i)
		switch owner, _, reserved := strings.Cut(entry, "-reserved"); {
		case !j.oneOf(place, entry, choices...):
		case slices.Contains(list[:i], entry):
			j.refuse(place, "take one out: the lists of all layers add up", "enforceNodeAllocatable has %s twice", entry)
		case entry == "none" && len(list) > 1:
			j.refuse(place, "keep none, or the others", "enforceNodeAllocatable has none beside other entries")
		case slices.Contains(list, entry+"-compressible"):
			j.refuse(place, "keep one of the two", "enforceNodeAllocatable has both %s and %s-compressible", entry, entry)
		case reserved && cgroups[owner] == "":
			j.refuse(place, "set "+owner+"ReservedCgroup, or take the entry out", "enforceNodeAllocatable has %s without a cgroup for it", entry)
		case entry != "none" && !ptr.Deref(j.CgroupsPerQOS, true):
			j.refuse(at{"cgroupsPerQOS"}, "take it out", "cgroupsPerQOS is false while enforceNodeAllocatable has %s", entry)
		}
	}
}

func (j *judge) checkReservations() {
	for _, key := range []string{"systemReserved", "kubeReserved"} {
		amounts := map[string]map[string]string{"systemReserved": j.SystemReserved, "kubeReserved": j.KubeReserved}[key]
		for _, name := range slices.Sorted(maps.Keys(amounts)) {
			if j.oneOf(at{key, name}, name, "cpu", "memory", "ephemeral-storage", "pid") && !isAmount(amounts[name]) {
				j.refuse(at{key, name}, "write a quantity such as 500m or 1Gi", "%s.%s cannot be %q", key, name, amounts[name])
			}
		}
	}
	defaults := j.talosReserved()
	var dropped []string
	for _, name := range slices.Sorted(maps.Keys(defaults)) {
		if j.SystemReserved[name] == "" && j.KubeReserved[name] == "" && (name != "cpu" || j.ReservedSystemCPUs == "") {
			dropped = append(dropped, fmt.Sprintf("%s: %q", name, defaults[name]))
		}
	}
	if len(dropped) > 0 {
		f := finding.ReservationDropped.Notef("setting any key of systemReserved drops all of Talos's own, "+
			"so nothing is kept back for the system of: %s", strings.Join(dropped, ", "))
		if j.SystemReserved["memory"] == "" && j.KubeReserved["memory"] == "" {
			f.Severity = finding.Warning
		}
		j.report(at{"systemReserved"}, f.Fixf("add those to systemReserved"))
	}
}

func isAmount(text string) bool {
	amount, err := resource.ParseQuantity(text)
	return err == nil && amount.Sign() >= 0
}

// reserved returns how much of a resource is kept from pods.
func (j *judge) reserved(name string) (sum resource.Quantity) {
	for _, amounts := range []map[string]string{j.SystemReserved, j.KubeReserved} {
		if amount, err := resource.ParseQuantity(amounts[name]); err == nil {
			sum.Add(amount)
		}
	}
	return sum
}

func (j *judge) checkEviction() {
	signals := []string{
		"memory.available", "nodefs.available", "nodefs.inodesFree", "imagefs.available", "imagefs.inodesFree",
		"containerfs.available", "containerfs.inodesFree", "allocatableMemory.available", "pid.available",
	}
	each := func(key string, values map[string]string, form string, valid func(string) bool) {
		for _, signal := range slices.Sorted(maps.Keys(values)) {
			if j.oneOf(at{key, signal}, signal, signals...) && !valid(values[signal]) {
				j.refuse(at{key, signal}, "write "+form, "%s.%s cannot be %q", key, signal, values[signal])
			}
		}
	}
	const size = "a quantity such as 500Mi, or a percentage"
	isSize := func(text string) bool {
		number, percent := strings.CutSuffix(text, "%")
		share, err := strconv.ParseFloat(number, 32)
		return percent && err == nil && share >= 0 && share <= 100 || isAmount(text)
	}
	isThreshold := func(text string) bool {
		amount, err := resource.ParseQuantity(text)
		return isSize(text) && (err != nil || !amount.IsZero())
	}
	each("evictionHard", j.EvictionHard, size+" (0% turns it off)", isThreshold)
	each("evictionSoft", j.EvictionSoft, size+" (0% turns it off)", isThreshold)
	each("evictionMinimumReclaim", j.EvictionMinimumReclaim, size, isSize)
	each("evictionSoftGracePeriod", j.EvictionSoftGracePeriod, "a duration such as 90s", func(text string) bool {
		period, err := time.ParseDuration(text)
		return err == nil && period >= 0
	})
	for _, signal := range signals {
		if threshold, set := j.EvictionSoft[signal]; set && threshold != "0%" && threshold != "100%" && j.EvictionSoftGracePeriod[signal] == "" {
			j.refuse(at{"evictionSoft", signal}, "add evictionSoftGracePeriod: {"+signal+": 90s}", "evictionSoft.%s has no grace period", signal)
		}
	}
}

// cpuOptions gives the Kubernetes in which each option of the static policy
// came, and the one from which it needs no alpha gate.
var cpuOptions = map[string]struct{ since, open version.Minor }{
	"full-pcpus-only":                  {},
	"distribute-cpus-across-numa":      {open: 33},
	"strict-cpu-reservation":           {since: 32, open: 33},
	"prefer-align-cpus-by-uncorecache": {since: 32, open: 34},
	"distribute-cpus-across-cores":     {since: 31, open: featuregate.Newest + 1},
	"align-by-socket":                  {open: featuregate.Newest + 1},
}

func (j *judge) checkCPUManager() {
	cpus, err := cpuset.Parse(j.ReservedSystemCPUs)
	switch {
	case err != nil:
		j.refuse(at{"reservedSystemCPUs"}, `write a list of CPUs such as "0-1,8"`, "reservedSystemCPUs cannot be %q", j.ReservedSystemCPUs)
	case cpus.Size() > 0 && j.SystemReservedCgroup+j.KubeReservedCgroup != "":
		j.refuse(at{"reservedSystemCPUs"}, "keep one of the two", "reservedSystemCPUs stands beside a reserved cgroup")
	}
	for _, option := range slices.Sorted(maps.Keys(j.TopologyManagerPolicyOptions)) {
		if j.TopologyManagerPolicy != "none" {
			j.oneOf(at{"topologyManagerPolicyOptions", option}, option, "prefer-closest-numa-nodes", "max-allowable-numa-nodes")
		}
	}
	policy := at{"cpuManagerPolicy"}
	if !j.oneOf(policy, j.CPUManagerPolicy, "none", "static") {
		return
	}
	if j.CPUManagerPolicy == "none" {
		if len(j.CPUManagerPolicyOptions) > 0 {
			j.refuse(at{"cpuManagerPolicyOptions"}, "set cpuManagerPolicy: static, or take the options out",
				"cpuManagerPolicyOptions are for the static policy")
		}
		return
	}
	if cpu := j.reserved("cpu"); cpu.IsZero() && j.ReservedSystemCPUs == "" {
		j.refuse(policy, `set reservedSystemCPUs: "0-1", or add cpu to systemReserved`,
			"the static CPU policy needs reserved CPU, and none is reserved")
	}
	if j.Config["cpuManagerPolicy"] == nil {
		j.report(policy, finding.KubeletFlagWins.Warnf("Talos does not see a static policy in the flag cpu-manager-policy, "+
			"and deletes the CPU assignments whenever it restarts the kubelet").
			Fixf("replace the flag with cpuManagerPolicy: static in the kubelet's config"))
	}
	j.checkCPUOptions()
}

func (j *judge) checkCPUOptions() {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(cpuOptions)), func(name string) bool { return cpuOptions[name].since > j.Kubernetes })
	on := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(j.CPUManagerPolicyOptions)) {
		place := at{"cpuManagerPolicyOptions", name}
		if !j.oneOf(place, name, names...) {
			continue
		}
		var err error
		if on[name], err = strconv.ParseBool(j.CPUManagerPolicyOptions[name]); err != nil {
			j.refuse(place, `write "true" or "false"`, "the option %s cannot be %q", name, j.CPUManagerPolicyOptions[name])
		}
		j.needs("CPUManagerPolicyAlphaOptions", j.Kubernetes < cpuOptions[name].open, place)
	}
	for _, pair := range [][2]string{
		{"distribute-cpus-across-cores", "full-pcpus-only"},
		{"distribute-cpus-across-cores", "distribute-cpus-across-numa"},
		{"distribute-cpus-across-cores", "prefer-align-cpus-by-uncorecache"},
		{"distribute-cpus-across-numa", "prefer-align-cpus-by-uncorecache"},
	} {
		if on[pair[0]] && on[pair[1]] {
			j.refuse(at{"cpuManagerPolicyOptions", pair[0]}, "keep one of the two", "the options %s and %s exclude each other", pair[0], pair[1])
		}
	}
}

func (j *judge) checkMemoryManager() {
	var listed resource.Quantity
	seen := map[string]bool{}
	for i, reservation := range j.ReservedMemory {
		place := at{"reservedMemory"}.item(i)
		for _, name := range slices.Sorted(maps.Keys(reservation.Limits)) {
			amount, entry := reservation.Limits[name], fmt.Sprintf("%s on NUMA node %d", name, reservation.NumaNode)
			switch {
			case name != corev1.ResourceMemory && !strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix):
				j.refuse(place, "reserve only memory and hugepages-SIZE", "reservedMemory cannot have %s", name)
			case amount.IsZero():
				j.refuse(place, "take it out", "reservedMemory has a zero for %s", entry)
			case seen[entry]:
				j.refuse(place, "take one out: the lists of all layers add up", "reservedMemory has %s twice", entry)
			case name == corev1.ResourceMemory:
				listed.Add(amount)
			}
			seen[entry] = true
		}
	}
	if !j.oneOf(at{"memoryManagerPolicy"}, j.MemoryManagerPolicy, "None", "Static") || j.MemoryManagerPolicy == "None" {
		return
	}
	threshold, set := j.EvictionHard["memory.available"]
	if !set && (j.EvictionHard == nil || ptr.Deref(j.MergeDefaultEvictionSettings, false)) {
		threshold = "100Mi"
	}
	// A percentage depends on the machine's memory.
	if strings.HasSuffix(threshold, "%") && !listed.IsZero() {
		return
	}
	needed := j.reserved("memory")
	if amount, err := resource.ParseQuantity(threshold); err == nil {
		needed.Add(amount)
	}
	if listed.IsZero() || listed.Cmp(needed) != 0 {
		j.refuse(j.given("reservedMemory", "memoryManagerPolicy"),
			fmt.Sprintf("set reservedMemory: [{numaNode: 0, limits: {memory: %s}}], or spread that sum over the NUMA nodes", &needed),
			"with the Static memory policy, reservedMemory (%s) must equal the reserved memory plus the hard eviction threshold (%s)",
			&listed, &needed)
	}
}

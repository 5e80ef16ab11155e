package spec

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/utils/cpuset"
)

var cpuListPattern = regexp.MustCompile(`^\d{1,4}(-\d{1,4})?(,\d{1,4}(-\d{1,4})?)*$`)

// IsCPUList reports whether a text is a list of CPUs such as 0,1 or 4-15.
func IsCPUList(text string) bool {
	if !cpuListPattern.MatchString(text) {
		return false
	}
	_, err := cpuset.Parse(text)
	return err == nil
}

// isolate adds the kernel arguments for a node's isolated CPUs to its image, apart from
// those that the image sets itself. A finished image cannot take any.
func isolate(node *Node) {
	cpus := node.Tuning.IsolatedCPUs
	if !IsCPUList(cpus.Value) || node.Image.Schematic.IsSet() || node.Image.Installer.IsSet() {
		return
	}
	for _, key := range []string{"isolcpus=", "nohz_full=", "rcu_nocbs="} {
		if !slices.ContainsFunc(node.Image.KernelArgs, func(arg Text) bool { return strings.HasPrefix(arg.Value, key) }) {
			node.Image.KernelArgs = append(slices.Clip(node.Image.KernelArgs), Text{Block: cpus.Block, Value: key + cpus.Value})
		}
	}
	if !node.Image.IsSet() {
		node.Image.Block = cpus.Block
	}
}

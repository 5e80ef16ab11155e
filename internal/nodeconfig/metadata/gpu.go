package metadata

import (
	"fmt"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/spec"
)

const gpuKey = "nvidia.com/gpu"

// hasGPUs goes by whatever the file says about a pool that only GPU nodes have.
func hasGPUs(s spec.Settings) bool {
	return slices.ContainsFunc(s.Taints, func(t spec.Taint) bool { return t.Key.Value == gpuKey }) ||
		slices.ContainsFunc(s.Image.Extensions, func(e spec.Text) bool { return strings.Contains(e.Value, "nvidia") }) ||
		slices.ContainsFunc(Labels(s), func(l Label) bool {
			return l.Key == spec.RolePrefix+"gpu" || l.Key == "gpu" && l.Value == "on" || strings.HasPrefix(l.Key, "nvidia.com/")
		})
}

// Tolerations warns when a GPU pool's taints keep its own drivers and device plugins
// off, so that it would show no GPUs. declared says that its machines list GPUs.
func Tolerations(s spec.Settings, declared bool) finding.List {
	hard := slices.DeleteFunc(slices.Clone(s.Taints), func(t spec.Taint) bool { return t.Effect.Value == "PreferNoSchedule" })
	if len(hard) == 0 || !declared && !hasGPUs(s) {
		return nil
	}
	// Setting a list in Helm replaces it, so the GPU Operator's own entry is repeated.
	list := []string{fmt.Sprintf("  - {key: %q, operator: Exists, effect: NoSchedule}", gpuKey)}
	var others []string
	source := hard[0].Source
	for _, taint := range hard {
		if taint.Key.Value == gpuKey && taint.Effect.Value == "NoSchedule" {
			continue
		}
		if len(others) == 0 {
			source = taint.Source
		}
		others = append(others, taint.Key.Value+":"+taint.Effect.Value)
		list = append(list, fmt.Sprintf("  - {key: %q, operator: Exists, effect: %s}", taint.Key.Value, taint.Effect.Value))
	}
	// talward does not see Helm's values, so only the user can say that this is done.
	tolerations := fmt.Sprintf("and then add %s to accept in the cluster file:\ntolerations:\n%s",
		finding.GPUToleration, strings.Join(list, "\n"))
	if len(others) > 0 {
		return finding.List{finding.GPUToleration.Warnf("neither the GPU Operator nor HAMi tolerates %s, so the pool would show no GPUs",
			strings.Join(others, " or ")).At(source).
			Fixf("set this under daemonsets and node-feature-discovery.worker in the GPU Operator's values "+
				"(the second also needs its entry for control planes), or under devicePlugin in HAMi's, %s", tolerations)}
	}
	f := finding.GPUToleration.Warnf("HAMi's device plugin does not tolerate %s:NoSchedule; the GPU Operator does", gpuKey)
	// HAMi runs only on Nodes with this label.
	if !slices.ContainsFunc(Labels(s), func(l Label) bool { return l.Key == "gpu" && l.Value == "on" }) {
		f.Severity = finding.Note
	}
	return finding.List{f.At(source).Fixf("if you use HAMi, set this under devicePlugin in its values, %s", tolerations)}
}

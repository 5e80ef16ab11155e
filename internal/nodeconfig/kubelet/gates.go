package kubelet

import (
	"maps"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/nodeconfig/featuregate"
)

// mergeGates adds the gates of the flag. For these alone, flag and config add up.
func (j *judge) mergeGates(flag string, gates map[string]bool) {
	for _, gate := range slices.Sorted(maps.Keys(gates)) {
		if f, bad := j.judgeGate(gate, gates[gate]); bad {
			j.reportFlag(flag, f)
		} else if configured, set := j.FeatureGates[gate]; set && configured != gates[gate] {
			j.reportFlag(flag, finding.KubeletFlagWins.Warnf("the flag %s overrides featureGates.%s in the kubelet's config", flag, gate).
				Fixf("set the gate in one place"))
		}
	}
	if j.FeatureGates == nil {
		j.FeatureGates = map[string]bool{}
	}
	maps.Copy(j.FeatureGates, gates)
}

func (j *judge) judgeGate(gate string, value bool) (_ finding.Finding, bad bool) {
	reason, fix := featuregate.Refusal(gate, value, j.Kubernetes)
	if j.Kubernetes > featuregate.Newest {
		return finding.KubeletInvalid.Warnf("talward's tables end at Kubernetes %s, and by them %s", featuregate.Newest, reason).
			Fixf("make sure that the kubelet of %s takes it", j.Kubernetes), reason != ""
	}
	return refusal(fix, "%s", reason), reason != "" && j.Kubernetes >= featuregate.Oldest
}

// enabled reports whether a gate is on. Where that is not certain it says yes,
// so that a setting is not refused wrongly.
func (j *judge) enabled(gate string) bool {
	if value, set := j.FeatureGates[gate]; set {
		return value
	}
	return !featuregate.OffByDefault(gate, j.Kubernetes) || j.FeatureGates["AllAlpha"] || j.FeatureGates["AllBeta"]
}

// needs refuses a setting that is in use while its gate is off.
func (j *judge) needs(gate string, used bool, place at) {
	if used && !j.enabled(gate) {
		j.refuse(place, "set featureGates: {"+gate+": true}, or take the setting out",
			"%s needs the feature gate %s", strings.Join(place, "."), gate)
	}
}

func (j *judge) checkGates() {
	for _, gate := range slices.Sorted(maps.Keys(j.FeatureGates)) {
		if f, bad := j.judgeGate(gate, j.FeatureGates[gate]); bad {
			j.report(at{"featureGates", gate}, f)
		}
	}
	for _, unmet := range featuregate.UnmetNeeds(j.FeatureGates, j.Kubernetes) {
		if j.Kubernetes <= featuregate.Newest {
			j.refuse(at{"featureGates", unmet.Gate}, unmet.Fix, "%s", unmet.Reason)
		}
	}
	j.needs("CustomCPUCFSQuotaPeriod", j.CPUCFSQuotaPeriod.Duration != defaultQuotaPeriod, at{"cpuCFSQuotaPeriod"})
	j.needs("ImageMaximumGCAge", j.ImageMaximumGCAge.Duration != 0, at{"imageMaximumGCAge"})
	j.needs("RotateKubeletServerCertificate", j.ServerTLSBootstrap, at{"serverTLSBootstrap"})
	j.needs("NodeSwap", j.MemorySwap.SwapBehavior != "", at{"memorySwap"})
	j.needs("NodeLogQuery", j.EnableSystemLogQuery != nil && *j.EnableSystemLogQuery, at{"enableSystemLogQuery"})
	j.needs("KubeletCrashLoopBackOffMax", j.Kubernetes >= 32 && j.CrashLoopBackOff.MaxContainerRestartPeriod != nil, at{"crashLoopBackOff"})
	j.needs("KubeletEnsureSecretPulledImages", j.ImagePullCredentialsVerificationPolicy != "", at{"imagePullCredentialsVerificationPolicy"})
	j.needs("KubeletEnsureSecretPulledImages", len(j.PreloadedImagesVerificationAllowlist) > 0, at{"preloadedImagesVerificationAllowlist"})
	j.needs("GracefulNodeShutdownBasedOnPodPriority", len(j.ShutdownGracePeriodByPodPriority) > 0, at{"shutdownGracePeriodByPodPriority"})
}

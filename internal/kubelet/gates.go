package kubelet

import (
	_ "embed"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/version"
)

//go:embed gates.txt
var gateTable string

// The releases of Kubernetes that gates.txt covers.
const oldestGates, newestGates version.Minor = 32, 37

type gateState string

const (
	gateOn     gateState = "on"
	gateAlways gateState = "always"
	gateNever  gateState = "never"
	gateGone   gateState = "gone"
)

type gateChange struct {
	since version.Minor
	state gateState
}

var gateHistory = sync.OnceValue(func() map[string][]gateChange {
	history := map[string][]gateChange{"AllAlpha": {{state: "off"}}, "AllBeta": {{state: "off"}}}
	for line := range strings.Lines(gateTable) {
		if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
			for _, word := range words[1:] {
				minor, state, _ := strings.Cut(word, ":")
				since, _ := strconv.Atoi(minor)
				history[words[0]] = append(history[words[0]], gateChange{version.Minor(since), gateState(state)})
			}
		}
	}
	return history
})

func stateOf(gate string, kubernetes version.Minor) gateChange {
	current := gateChange{state: gateGone}
	for _, change := range gateHistory()[gate] {
		if change.since <= max(kubernetes, oldestGates) {
			current = change
		}
	}
	return current
}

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
	if j.Kubernetes < oldestGates || j.Kubernetes > newestGates {
		return finding.Finding{}, false
	}
	switch now := stateOf(gate, j.Kubernetes); {
	case now.state == gateGone && now.since > 0:
		return refusal("take it out", "the feature gate %s was removed in Kubernetes %s", gate, now.since), true
	case now.state == gateGone:
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(gateHistory())), func(name string) bool { return stateOf(name, j.Kubernetes).state == gateGone })
		return refusal(respell(gate, names), "Kubernetes %s has no feature gate %s", j.Kubernetes, gate), true
	case now.state == gateAlways && !value, now.state == gateNever && value:
		return refusal("take it out", "in Kubernetes %s the feature gate %s can no longer be %t", j.Kubernetes, gate, value), true
	}
	return finding.Finding{}, false
}

// enabled reports whether a gate is on. Where that is not certain it says yes,
// so that a setting is not refused wrongly.
func (j *judge) enabled(gate string) bool {
	if value, set := j.FeatureGates[gate]; set {
		return value
	}
	now := stateOf(gate, j.Kubernetes)
	return now.state == gateOn || now.state == gateAlways || now.state == gateGone || j.FeatureGates["AllAlpha"] || j.FeatureGates["AllBeta"]
}

// needs refuses a setting that is in use while its gate is off.
func (j *judge) needs(gate string, used bool, place at) {
	if used && !j.enabled(gate) {
		j.refuse(place, "set featureGates: {"+gate+": true}, or take the setting out", "%s needs the feature gate %s", strings.Join(place, "."), gate)
	}
}

func (j *judge) checkGates() {
	for _, gate := range slices.Sorted(maps.Keys(j.FeatureGates)) {
		if f, bad := j.judgeGate(gate, j.FeatureGates[gate]); bad {
			j.report(at{"featureGates", gate}, f)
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

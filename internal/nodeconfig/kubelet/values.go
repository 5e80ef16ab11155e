package kubelet

import (
	"crypto/tls"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/talward/talward/internal/base/finding"

	"github.com/talward/talward/internal/base/suggest"
)

const (
	defaultQuotaPeriod = 100 * time.Millisecond
	unbounded          = math.MaxInt64
)

// between refuses a number or a duration outside a range. Nil is the default.
func between[T ~int32 | ~int64](j *judge, key string, value *T, low, high int64) {
	if value == nil || int64(*value) >= low && int64(*value) <= high {
		return
	}
	fix := fmt.Sprintf("choose %v or more", T(low))
	if high != unbounded {
		fix = fmt.Sprintf("choose from %v to %v", T(low), T(high))
	}
	j.refuse(strings.Split(key, "."), fix, "%s cannot be %v", key, *value)
}

func (j *judge) oneOf(place at, value string, choices ...string) bool {
	if !slices.Contains(choices, value) {
		choices = slices.DeleteFunc(choices, func(choice string) bool { return choice == "" })
		name := slices.DeleteFunc(slices.Clone(place), func(step string) bool { return step == value || strings.Trim(step, "0123456789") == "" })
		j.refuse(place, "choose one of "+strings.Join(choices, ", "), "%s cannot have %q", strings.Join(name, "."), value)
		return false
	}
	return true
}

func (j *judge) checkNumbers() {
	between(j, "nodeLeaseDurationSeconds", &j.NodeLeaseDurationSeconds, 1, unbounded)
	between(j, "eventBurst", &j.EventBurst, 0, unbounded)
	between(j, "eventRecordQPS", j.EventRecordQPS, 0, unbounded)
	between(j, "healthzPort", j.HealthzPort, 0, math.MaxUint16)
	between(j, "readOnlyPort", &j.ReadOnlyPort, 0, math.MaxUint16)
	between(j, "iptablesDropBit", j.IPTablesDropBit, 0, 31)
	between(j, "iptablesMasqueradeBit", j.IPTablesMasqueradeBit, 0, 31)
	between(j, "kubeAPIBurst", &j.KubeAPIBurst, 0, unbounded)
	between(j, "kubeAPIQPS", j.KubeAPIQPS, 0, unbounded)
	between(j, "nodeStatusMaxImages", j.NodeStatusMaxImages, -1, unbounded)
	between(j, "maxOpenFiles", &j.MaxOpenFiles, 0, unbounded)
	between(j, "maxPods", &j.MaxPods, 0, unbounded)
	between(j, "podsPerCore", &j.PodsPerCore, 0, unbounded)
	between(j, "oomScoreAdj", j.OOMScoreAdj, -1000, 1000)
	between(j, "registryBurst", &j.RegistryBurst, 0, unbounded)
	between(j, "registryPullQPS", j.RegistryPullQPS, 0, unbounded)
	between(j, "cpuCFSQuotaPeriod", &j.CPUCFSQuotaPeriod.Duration, int64(time.Millisecond), int64(time.Second))
	if period := j.CrashLoopBackOff.MaxContainerRestartPeriod; period != nil {
		between(j, "crashLoopBackOff.maxContainerRestartPeriod", &period.Duration, int64(time.Second), int64(5*time.Minute))
	}
	if factor := j.MemoryThrottlingFactor; factor != nil && (*factor <= 0 || *factor > 1) {
		j.refuse(at{"memoryThrottlingFactor"}, "choose more than 0 and at most 1", "memoryThrottlingFactor cannot be %v", *factor)
	}
	const idBlock = 1 << 16
	if j.UserNamespaces != nil && j.UserNamespaces.IDsPerPod != nil {
		if ids := *j.UserNamespaces.IDsPerPod; ids < idBlock || ids%idBlock != 0 || ids > math.MaxUint32 {
			j.refuse(at{"userNamespaces", "idsPerPod"}, "choose a multiple of 65536 below 2^32", "userNamespaces.idsPerPod cannot be %d", ids)
		}
	}
	if j.RunOnce {
		j.refuse(at{"runOnce"}, "take it out", "runOnce is no longer supported")
	}
	if port := j.HealthzPort; port != nil && *port != 10248 && *port >= 0 && *port <= math.MaxUint16 {
		j.report(at{"healthzPort"}, finding.KubeletInvalid.Warnf("Talos looks for the kubelet's health on port 10248, "+
			"so with healthzPort %d it never counts as healthy", *port).
			Fixf("take it out"))
	}
}

func (j *judge) checkChoices() {
	j.oneOf(at{"topologyManagerPolicy"}, j.TopologyManagerPolicy, "none", "best-effort", "restricted", "single-numa-node")
	j.oneOf(at{"topologyManagerScope"}, j.TopologyManagerScope, "container", "pod")
	j.oneOf(at{"hairpinMode"}, j.HairpinMode, "promiscuous-bridge", "hairpin-veth", "none")
	j.oneOf(at{"cgroupDriver"}, j.CgroupDriver, "cgroupfs", "systemd")
	j.oneOf(at{"memorySwap", "swapBehavior"}, j.MemorySwap.SwapBehavior, "", "NoSwap", "LimitedSwap")
	j.oneOf(at{"configMapAndSecretChangeDetectionStrategy"}, string(j.ConfigMapAndSecretChangeDetectionStrategy), "Watch", "Cache", "Get")
	j.oneOf(at{"tlsMinVersion"}, j.TLSMinVersion, "VersionTLS10", "VersionTLS11", "VersionTLS12", "VersionTLS13")

	// The kubelet also knows two suites by their older names.
	suites := []string{"TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305", "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305"}
	for _, suite := range append(tls.CipherSuites(), tls.InsecureCipherSuites()...) {
		suites = append(suites, suite.Name)
	}
	for i, suite := range j.TLSCipherSuites {
		if !slices.Contains(suites, suite) {
			j.refuse(at{"tlsCipherSuites"}.item(i), suggest.Respell(suite, suites), "there is no cipher suite %s", suite)
		}
	}
	for i, pattern := range j.AllowedUnsafeSysctls {
		namespaced := []string{"kernel.shm", "kernel.msg", "kernel.sem", "kernel.domainname", "fs.mqueue.", "net.", "user."}
		name := strings.ReplaceAll(pattern, "/", ".")
		if !slices.ContainsFunc(namespaced, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			j.refuse(at{"allowedUnsafeSysctls"}.item(i), "set it for the whole node in machine.sysctls",
				"allowedUnsafeSysctls has %s, which pods cannot set for themselves", pattern)
		}
	}
}

func (j *judge) checkImages() {
	between(j, "imageGCHighThresholdPercent", j.ImageGCHighThresholdPercent, 0, 100)
	between(j, "imageGCLowThresholdPercent", j.ImageGCLowThresholdPercent, 0, 100)
	if low, high := *j.ImageGCLowThresholdPercent, *j.ImageGCHighThresholdPercent; low >= high {
		j.refuse(j.given("imageGCLowThresholdPercent", "imageGCHighThresholdPercent"), "set both, the low one below the high one",
			"imageGCLowThresholdPercent (%d) is not below imageGCHighThresholdPercent (%d)", low, high)
	}
	if oldest, youngest := j.ImageMaximumGCAge.Duration, j.ImageMinimumGCAge.Duration; oldest < 0 || oldest > 0 && oldest <= youngest {
		j.refuse(at{"imageMaximumGCAge"}, "raise it, or write 0s for no limit",
			"imageMaximumGCAge (%s) is not above imageMinimumGCAge (%s)", oldest, youngest)
	}
	between(j, "maxParallelImagePulls", j.MaxParallelImagePulls, 1, unbounded)
	if ptr.Deref(j.SerializeImagePulls, false) && ptr.Deref(j.MaxParallelImagePulls, 1) > 1 {
		j.refuse(at{"maxParallelImagePulls"}, "take out one of the two", "maxParallelImagePulls is above 1 while serializeImagePulls is true")
	}
	policy := string(j.ImagePullCredentialsVerificationPolicy)
	if j.oneOf(at{"imagePullCredentialsVerificationPolicy"}, policy,
		"", "NeverVerify", "NeverVerifyPreloadedImages", "NeverVerifyAllowlistedImages", "AlwaysVerify") &&
		len(j.PreloadedImagesVerificationAllowlist) > 0 && policy != "NeverVerifyAllowlistedImages" {
		j.refuse(at{"preloadedImagesVerificationAllowlist"}, "set imagePullCredentialsVerificationPolicy: NeverVerifyAllowlistedImages",
			"preloadedImagesVerificationAllowlist goes with one policy only")
	}
}

func (j *judge) checkShutdown() {
	const wholeKey, criticalKey = "shutdownGracePeriod", "shutdownGracePeriodCriticalPods"
	const zeroBoth = "set " + wholeKey + " and " + criticalKey + " to 0s: Talos fills in 30s and 10s otherwise"
	whole, critical := j.ShutdownGracePeriod.Duration, j.ShutdownGracePeriodCriticalPods.Duration
	switch {
	case whole <= 0 && critical <= 0 && !j.enabled("GracefulNodeShutdown"):
	case !j.enabled("GracefulNodeShutdown"):
		j.refuse(at{"featureGates", "GracefulNodeShutdown"}, zeroBoth, "GracefulNodeShutdown is off while a grace period is set")
	case len(j.ShutdownGracePeriodByPodPriority) > 0 && (whole > 0 || critical > 0):
		j.refuse(at{"shutdownGracePeriodByPodPriority"}, zeroBoth, "shutdownGracePeriodByPodPriority stands beside a grace period")
	case critical > whole:
		j.refuse(j.given(criticalKey, wholeKey), "set both: Talos fills in 30s and 10s otherwise",
			"%s (%s) is longer than %s (%s)", criticalKey, critical, wholeKey, whole)
	case whole != 0 && whole < time.Second:
		j.refuse(at{wholeKey}, "choose 0s, or 1s or more", "%s cannot be %s", wholeKey, whole)
	case critical != 0 && critical < time.Second:
		j.refuse(at{criticalKey}, "choose 0s, or 1s or more", "%s cannot be %s", criticalKey, critical)
	}
}

func (j *judge) checkLogs() {
	if j.oneOf(at{"logging", "format"}, j.Logging.Format, "json", "text") &&
		j.Logging.Format != "text" && len(j.Logging.VModule) > 0 && j.Flags["logging-format"] == nil {
		j.refuse(at{"logging", "vmodule"}, "set logging.format: text, since Talos chooses json", "logging.vmodule needs the text format")
	}
	between(j, "containerLogMaxFiles", j.ContainerLogMaxFiles, 2, unbounded)
	between(j, "containerLogMaxWorkers", j.ContainerLogMaxWorkers, 1, unbounded)
	if interval := j.ContainerLogMonitorInterval; interval != nil {
		between(j, "containerLogMonitorInterval", &interval.Duration, int64(3*time.Second), unbounded)
	}
	if _, err := resource.ParseQuantity(j.ContainerLogMaxSize); err != nil {
		j.refuse(at{"containerLogMaxSize"}, "write a quantity such as 10Mi", "containerLogMaxSize cannot be %q", j.ContainerLogMaxSize)
	}
	if dir := j.PodLogsDir; path.IsAbs(dir) && path.Clean(dir) != dir || strings.ContainsFunc(dir, func(r rune) bool { return r > 127 }) {
		j.refuse(at{"podLogsDir"}, "write an absolute path in ASCII, with no slash at the end", "podLogsDir cannot be %q", dir)
	}
	if ptr.Deref(j.EnableSystemLogQuery, false) && !ptr.Deref(j.EnableSystemLogHandler, true) {
		j.refuse(at{"enableSystemLogQuery"}, "take out one of the two", "enableSystemLogQuery needs enableSystemLogHandler")
	}
}

func (j *judge) checkTaints() {
	seen := map[string]bool{}
	for i, taint := range j.RegisterWithTaints {
		place, name := at{"registerWithTaints"}.item(i), taint.Key+":"+string(taint.Effect)
		switch {
		case len(validation.IsQualifiedName(taint.Key))+len(validation.IsValidLabelValue(taint.Value)) > 0:
			j.refuse(place, labelForm, "%s=%s is not a valid taint", taint.Key, taint.Value)
		case taint.TimeAdded != nil:
			j.refuse(place, "take it out", "the taint %s has timeAdded", taint.Key)
		case taint.Effect == "":
			j.report(place, finding.KubeletInvalid.Errorf("the taint %s has no effect, so Kubernetes would refuse to register the node", taint.Key).
				Fixf("add effect: NoSchedule"))
		case seen[name]:
			j.report(place, finding.ListedTwice.Errorf("the taint %s is listed twice, so Kubernetes would refuse to register the node", name).
				Fixf("take one out: the lists of all layers add up"))
		default:
			j.oneOf(append(place, "effect"), string(taint.Effect), "NoSchedule", "PreferNoSchedule", "NoExecute")
		}
		seen[name] = true
	}
}

// Package kubelet judges kubelet settings the way that Talos and then the
// kubelet will. Talos accepts any of them in a config; a bad one shows only when
// the kubelet fails to start, which may be at the next reboot.
package kubelet

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
)

// Settings are what a machine config says about the kubelet.
type Settings struct {
	Talos, Kubernetes version.Minor
	ControlPlane      bool
	// Config is extraConfig as it was written, so it can hold anything.
	Config map[string]any
	// Flags is extraArgs.
	Flags map[string][]string
}

// Problem is a finding with the setting that causes it.
type Problem struct {
	finding.Finding
	// Flag is the flag at fault. Without one, Path leads into the config.
	Flag string
	Path []string
}

// judge holds the config that the kubelet would run with.
type judge struct {
	Settings
	kubeletconfig.KubeletConfiguration
	// flagOf names the flag that overrides a key of the config.
	flagOf   map[string]string
	problems []Problem
}

// Check returns what is wrong with the settings.
func Check(settings Settings) []Problem {
	j := &judge{Settings: settings, flagOf: map[string]string{}}
	j.decode()
	j.setDefaults()
	j.applyFlags()
	// A value that could not be read would be judged by its default.
	if slices.ContainsFunc(j.problems, func(p Problem) bool { return p.Severity == finding.Error }) {
		return j.problems
	}
	for _, check := range []func(){
		j.checkGates, j.checkNumbers, j.checkChoices, j.checkImages, j.checkShutdown, j.checkLogs, j.checkTaints,
		j.checkEnforcement, j.checkReservations, j.checkEviction, j.checkCPUManager, j.checkMemoryManager,
	} {
		check()
	}
	return j.problems
}

// at is a place in the config: a key, and keys or positions below it.
type at []string

func (a at) item(i int) at { return append(slices.Clone(a), strconv.Itoa(i)) }

// given returns the first of the keys that the user has set.
func (j *judge) given(keys ...string) at {
	for _, key := range keys {
		if _, set := j.Config[key]; set || j.flagOf[key] != "" {
			return at{key}
		}
	}
	return at{keys[0]}
}

func (j *judge) report(place at, f finding.Finding) {
	j.problems = append(j.problems, Problem{Finding: f, Flag: j.flagOf[place[0]], Path: place})
}

func (j *judge) reportFlag(flag string, f finding.Finding) {
	j.problems = append(j.problems, Problem{Finding: f, Flag: flag})
}

// refuse reports a value with which the kubelet exits.
func (j *judge) refuse(place at, fix, format string, args ...any) {
	j.report(place, refusal(fix, format, args...))
}

func refusal(fix, format string, args ...any) finding.Finding {
	return finding.KubeletInvalid.Errorf("the kubelet would not start: %s", fmt.Sprintf(format, args...)).Fixf("%s", fix)
}

// talosReserved is what Talos reserves unless systemReserved has any key.
func (j *judge) talosReserved() map[string]string {
	memory := "384Mi"
	if j.ControlPlane {
		memory = "512Mi"
	}
	return map[string]string{"cpu": "50m", "memory": memory, "pid": "100", "ephemeral-storage": "256Mi"}
}

// setDefaults fills in what Talos and the kubelet would, where a check reads it.
func (j *judge) setDefaults() {
	if len(j.SystemReserved) == 0 {
		j.SystemReserved = j.talosReserved()
	}
	if j.Config["shutdownGracePeriod"] == nil {
		j.ShutdownGracePeriod.Duration = 30 * time.Second
	}
	if j.Config["shutdownGracePeriodCriticalPods"] == nil {
		j.ShutdownGracePeriodCriticalPods.Duration = 10 * time.Second
	}
	orDefault(&j.NodeLeaseDurationSeconds, 40)
	orDefault(&j.ImageMinimumGCAge.Duration, 2*time.Minute)
	orDefault(&j.ImageGCHighThresholdPercent, ptr.To[int32](85))
	orDefault(&j.ImageGCLowThresholdPercent, ptr.To[int32](80))
	orDefault(&j.CPUCFSQuotaPeriod, &metav1.Duration{Duration: defaultQuotaPeriod})
	orDefault(&j.CPUManagerPolicy, "none")
	orDefault(&j.MemoryManagerPolicy, "None")
	orDefault(&j.TopologyManagerPolicy, "none")
	orDefault(&j.TopologyManagerScope, "container")
	orDefault(&j.HairpinMode, "promiscuous-bridge")
	orDefault(&j.CgroupDriver, "cgroupfs")
	orDefault(&j.ConfigMapAndSecretChangeDetectionStrategy, "Watch")
	orDefault(&j.ContainerLogMaxSize, "10Mi")
	orDefault(&j.PodLogsDir, "/var/log/pods")
	orDefault(&j.TLSMinVersion, "VersionTLS13")
	orDefault(&j.Logging.Format, "json")
	if j.EnforceNodeAllocatable == nil {
		j.EnforceNodeAllocatable = []string{"pods"}
	}
}

func orDefault[T comparable](value *T, fallback T) {
	var zero T
	if *value == zero {
		*value = fallback
	}
}

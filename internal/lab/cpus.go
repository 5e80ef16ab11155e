package lab

import (
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
	"k8s.io/utils/cpuset"
)

// cpuCheckpoint is what decides whether cpu_manager_state fits a kubelet's settings.
type cpuCheckpoint struct {
	policy   string
	reserved cpuset.CPUSet
}

// dropCheckpoint is what Talos does before it starts a kubelet with new settings, and
// not on a plain restart.
func (b *boot) dropCheckpoint(rendered kubeletconfig.KubeletConfiguration) {
	if p := b.holder(kubeletPath); p.cpuCheckpoint != nil && p.cpuCheckpoint.policy != rendered.CPUManagerPolicy {
		p.cpuCheckpoint = nil
	}
}

// startCPUManager reports whether the kubelet gets past its CPU manager. A real one
// survives some changes of the reserved set; the lab's survives none.
func (b *boot) startCPUManager(rendered kubeletconfig.KubeletConfiguration) bool {
	reserved, err := cpuset.Parse(rendered.ReservedSystemCPUs)
	if cpus := reserved.List(); err != nil || len(cpus) > 0 && cpus[len(cpus)-1] >= b.hardware.CPUs {
		return false
	}
	p := b.holder(kubeletPath)
	old := p.cpuCheckpoint
	if old != nil && (old.policy != rendered.CPUManagerPolicy || old.policy == "static" && !old.reserved.Equals(reserved)) {
		return false
	}
	p.cpuCheckpoint = &cpuCheckpoint{rendered.CPUManagerPolicy, reserved}
	return true
}

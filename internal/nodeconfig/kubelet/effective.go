package kubelet

import kubeletconfig "k8s.io/kubelet/config/v1beta1"

// Effective returns the config with Talos's reservations and with the flags laid over it.
// A value that cannot be read is left out: Check reports it.
func Effective(settings Settings) kubeletconfig.KubeletConfiguration {
	j := &judge{Settings: settings, flagOf: map[string]string{}}
	j.decode()
	j.setDefaults()
	j.applyFlags()
	return j.KubeletConfiguration
}

package lab

import (
	"strconv"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"

	"github.com/talward/talward/internal/base/yamlfile"
)

// kubeletFlag returns the entries of a flag that takes a list.
func (c *machineConfig) kubeletFlag(name string) (entries []string) {
	value := yamlfile.Get(c.kubeletArgs, name)
	texts := []string{yamlfile.Text(value)}
	for _, item := range yamlfile.Items(value) {
		texts = append(texts, item.Value)
	}
	return strings.FieldsFunc(strings.Join(texts, ","), func(r rune) bool { return r == ',' })
}

// externalCloud reports whether the kubelet leaves its Node to a cloud controller.
func (c *machineConfig) externalCloud() bool {
	if flag := c.kubeletFlag("cloud-provider"); len(flag) > 0 {
		return flag[0] == "external"
	}
	return yamlfile.Text(c.get("", "cluster.externalCloudProvider.enabled")) == "true"
}

// completeKubelet adds Talos's reservations, and then the flags, each of which replaces its whole setting.
func (c *machineConfig) completeKubelet(rendered *kubeletconfig.KubeletConfiguration) {
	if len(rendered.SystemReserved) == 0 {
		rendered.SystemReserved = map[string]string{
			"cpu": constants.KubeletSystemReservedCPU, "memory": constants.KubeletSystemReservedMemoryWorker,
			"pid": constants.KubeletSystemReservedPid, "ephemeral-storage": constants.KubeletSystemReservedEphemeralStorage,
		}
		if c.controlPlane {
			rendered.SystemReserved["memory"] = constants.KubeletSystemReservedMemoryControlPlane
		}
	}
	for _, flag := range []struct {
		name, separator string
		setting         *map[string]string
	}{
		{"system-reserved", "=", &rendered.SystemReserved},
		{"kube-reserved", "=", &rendered.KubeReserved},
		{"eviction-hard", "<", &rendered.EvictionHard},
	} {
		for i, entry := range c.kubeletFlag(flag.name) {
			if i == 0 {
				*flag.setting = map[string]string{}
			}
			key, value, _ := strings.Cut(entry, flag.separator)
			(*flag.setting)[key] = value
		}
	}
	for _, entry := range c.kubeletFlag("max-pods") {
		if pods, err := strconv.ParseInt(entry, 10, 32); err == nil {
			rendered.MaxPods = int32(pods)
		}
	}
	for i, entry := range c.kubeletFlag("register-with-taints") {
		if i == 0 {
			rendered.RegisterWithTaints = nil
		}
		name, effect, _ := strings.Cut(entry, ":")
		key, value, _ := strings.Cut(name, "=")
		rendered.RegisterWithTaints = append(rendered.RegisterWithTaints, parseTaint(key, value+":"+effect))
	}
}

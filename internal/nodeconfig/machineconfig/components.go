package machineconfig

import (
	"maps"
	"slices"

	"github.com/talward/talward/internal/model/spec"
)

// Proxy is the one Kubernetes program that Talos runs through a manifest.
const Proxy = "kube-proxy"

// Component is a Kubernetes program, with the setting that names its image.
type Component struct{ Name, Setting string }

// Components are in the order in which they are upgraded.
var Components = []Component{
	{APIServer, "cluster.apiServer.image"},
	{ControllerManager, "cluster.controllerManager.image"},
	{Scheduler, "cluster.scheduler.image"},
	{Proxy, "cluster.proxy.image"},
	{Kubelet, "machine.kubelet.image"},
}

// With returns the config with other texts for some of its settings.
func (c *Config) With(texts map[string]string) (*Config, error) {
	fields := NewFields(LayoutOf(c, c.Document(ID{Kind: unattendedInstall}) != nil, nil))
	for _, setting := range slices.Sorted(maps.Keys(texts)) {
		fields.Set(setting, Scalar(spec.Text{Value: texts[setting]}))
	}
	patch, err := fields.Patch("")
	if err != nil {
		return nil, err
	}
	return c.Apply(patch)
}

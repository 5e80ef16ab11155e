package lab

import (
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/yamlfile"
)

// guestAgent is the one extension whose service the lab runs. It does not wait for a config.
const guestAgent = "qemu-guest-agent"

// syncRestarts restarts the services that Talos restarts for a change: an extension's, unless
// that runs and gets its first config, and from 1.14 CRI.
func (b *boot) syncRestarts() {
	c, old := b.effective, b.servicesFrom
	if b.servicesFrom = c; old == c {
		return
	}
	if old != nil && b.release.restartsCRI && old.criSettings() != c.criSettings() {
		b.restartService("cri")
	}
	switch {
	case !slices.Contains(b.booted.schematic.Extensions, "siderolabs/"+guestAgent):
	case old == nil:
		b.setService("ext-"+guestAgent, running, false)
	case old.serviceConfig(guestAgent) != "" && old.serviceConfig(guestAgent) != c.serviceConfig(guestAgent):
		b.restartService("ext-" + guestAgent)
	}
}

func (b *boot) restartService(name string) {
	b.say("restarting " + name)
	b.setService(name, finished, false)
	b.setService(name, running, hasHealthCheck(name))
}

func (c *machineConfig) criSettings() string {
	return fingerprint(append(c.ofKind("RegistryAuthConfig", "CRICustomizationConfig", "CRIBaseRuntimeSpecConfig"),
		c.get("", "machine.registries.config"), c.get("", "machine.files"), c.get("", "machine.baseRuntimeSpecOverrides")))
}

// serviceConfig is empty for a service without one.
func (c *machineConfig) serviceConfig(name string) string {
	found := slices.DeleteFunc(c.ofKind("ExtensionServiceConfig"), func(d *yaml.Node) bool {
		return yamlfile.Text(yamlfile.Get(d, "name")) != name
	})
	if len(found) == 0 {
		return ""
	}
	return fingerprint(found)
}

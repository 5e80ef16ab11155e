package gate

import (
	"slices"

	"github.com/siderolabs/talos/pkg/machinery/constants"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/project/render"
)

// timeSync is a config's time settings, from either layout.
type timeSync struct {
	off, ownServers, nts bool
}

func timeSyncOf(config *machineconfig.Config) timeSync {
	document := config.Document(machineconfig.ID{Kind: "TimeSyncConfig"}).Root()
	if !document.Exists() {
		legacy := config.Get("machine.time")
		return timeSync{off: legacy.Get("disabled").Bool(), ownServers: len(legacy.Get("servers").Items()) > 0}
	}
	return timeSync{
		off:        document.Get("enabled").Exists() && !document.Get("enabled").Bool(),
		ownServers: len(document.Get("ntp", "servers").Items())+len(document.Get("ptp", "devices").Items()) > 0,
		nts:        document.Get("ntp", "useNTS").Bool(),
	}
}

// usesDefaultServer is false for a machine that DHCP, its platform or its command line gives others.
func usesDefaultServer(m facts.Machine) bool {
	return slices.Equal(m.Network.TimeServers, []string{constants.DefaultNTPServer})
}

// UsesNTS reports whether a machine that runs the config needs TCP port 4460 of its time servers too.
func UsesNTS(config *machineconfig.Config, m facts.Machine) bool {
	sync := timeSyncOf(config)
	return m.TalosVersion.Has(version.DefaultsToNTS) && !sync.off && (sync.ownServers && sync.nts || !sync.ownServers && usesDefaultServer(m))
}

// PlainNTP says how a node with the config gets its time without NTS.
func PlainNTP(config *machineconfig.Config) string {
	if timeSyncOf(config).nts {
		return "take useNTS out of the TimeSyncConfig, and let that name its servers"
	}
	// Talos refuses a document beside most of the old section's settings.
	if config.Get("machine.time").Exists() && config.Document(machineconfig.ID{Kind: "TimeSyncConfig"}) == nil {
		return "add the patch {machine: {time: {servers: [" + constants.DefaultNTPServer + "]}}}"
	}
	return "add the patch {apiVersion: v1alpha1, kind: TimeSyncConfig, ntp: {servers: [" + constants.DefaultNTPServer + "]}}"
}

// switchesToNTS warns of an upgrade after which a node gets its time in another way, with no change to its config.
func switchesToNTS(want *render.Node, m facts.Machine) finding.List {
	if want.Config == nil || m.TalosVersion.Has(version.DefaultsToNTS) || !want.TalosVersion.Has(version.DefaultsToNTS) {
		return nil
	}
	if sync := timeSyncOf(want.Config); sync.off || sync.ownServers {
		return nil
	}
	// Servers that only the old config names hide what the machine would use without them.
	live, err := machineconfig.Parse(m.Active.Bytes)
	if hidden := err == nil && timeSyncOf(live).ownServers; !usesDefaultServer(m) && !hidden {
		return nil
	}
	return finding.List{finding.ClockWrong.Warnf("Talos %s asks its default time server, %s, by NTS and has no fallback. "+
		"If TCP port 4460 is closed or NTP is intercepted, etcd and the kubelet will not start after the upgrade",
		want.TalosVersion, constants.DefaultNTPServer).
		At(want.Talos.Version.Source).Fixf("check that the nodes reach that port; or, to keep plain NTP, %s", PlainNTP(want.Config))}
}

package gate

import (
	"maps"
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// unopenable finds the volumes whose encryption or filesystem is not the config's. Talos
// converts neither, and finds out only as it opens the volume.
func unopenable(config *machineconfig.Config, m facts.Machine) (findings finding.List) {
	report := func(id, has, wanted string, at machineconfig.Value) {
		f := finding.NoEffect.Warnf("%s is %s and the config has it %s; "+
			"Talos does not convert a volume, and will not open this one at the next boot", id, has, wanted)
		if at.Document != nil {
			f = f.At(at.Source())
		}
		findings.Add(f.Fixf("take the change back, or wipe the volume before the next boot: %s", wipeOf(config, id, m)))
	}
	encryption := config.Encryption()
	for _, id := range slices.Sorted(maps.Keys(encryption)) {
		switch have, wanted := m.Volumes[id], encryption[id].Get("keys").Exists(); {
		case !have.Ready() || have.Location == "":
		case have.Encrypted == facts.Yes && !wanted:
			report(id, "encrypted", "plain", encryption[id])
		case have.Encrypted == facts.No && wanted:
			report(id, "plain", "encrypted", encryption[id])
		}
	}
	for _, volume := range config.Volumes() {
		have := m.Volumes[volume.ID]
		if volume.Document != nil && volume.Document.ID.Kind == "UserVolumeConfig" &&
			have.Ready() && have.Filesystem != "" && have.Filesystem != volume.Filesystem {
			report(volume.ID, have.Filesystem, "as "+volume.Filesystem, volume.Get("filesystem", "type"))
		}
	}
	return findings
}

func wipeOf(config *machineconfig.Config, id string, m facts.Machine) string {
	volumes := config.Volumes()
	switch i := slices.IndexFunc(volumes, func(v machineconfig.Volume) bool { return v.ID == id }); {
	case i < 0:
		return "talward replace " + m.Name + " --same-machine"
	case volumes[i].System:
		return "talward repair " + m.Name
	default:
		return "apply without it, run " + dropCommand(volumes[i], m.Volumes[id], m) + ", and put it back"
	}
}

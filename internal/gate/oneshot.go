package gate

import (
	"cmp"
	"path"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/disk"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// OneShots compares an installed machine's disks with the settings that Talos
// reads only once. It goes by the disks, because the node's config takes any
// value and then looks converged.
func OneShots(config *machineconfig.Config, m facts.Machine) (findings finding.List) {
	system, installed := disk.At(m.Disks, m.SystemDisk)
	if !installed {
		return nil
	}
	if other, moves := MovesSystemDisk(config, m); moves {
		value, _, _ := config.InstallDisk()
		f := finding.NoEffect.Warnf("install.disk means %s, but Talos is on %s, and reads that setting only when it installs",
			disk.Describe(other), disk.Describe(system))
		findings.Add(f.At(value.Source()).
			Fixf("to move it: talward replace %s --same-machine; to stay, set install: {disk: %s}", m.Name, disk.Selector(system, m.Disks)))
	}
	for _, volume := range config.Volumes() {
		have := m.Volumes[volume.ID]
		if on, found := disk.At(m.Disks, have.Disk); found && (volume.System || volume.Document.ID.Kind != "VolumeConfig") && have.Ready() {
			findings.Add(misplaced(volume, have, on, m)...)
		}
	}
	return slices.Concat(findings, unopenable(config, m), unlikeArrays(config, m.Arrays)).On(m.Name)
}

// MovesSystemDisk returns the disk that install.disk means, if that is another
// than the one that Talos is on.
func MovesSystemDisk(config *machineconfig.Config, m facts.Machine) (facts.Disk, bool) {
	system, installed := disk.At(m.Disks, m.SystemDisk)
	_, matches, _ := matchInstallDisk(config, m)
	if i := slices.IndexFunc(matches, disk.Usable); i >= 0 && installed && !includes(matches, system) {
		return matches[i], true
	}
	return facts.Disk{}, false
}

// sizeSlack covers alignment, the partition table and an encryption header.
const sizeSlack = 64 << 20

func misplaced(volume machineconfig.Volume, have facts.Provisioned, on facts.Disk, m facts.Machine) finding.List {
	anew := "talward repair " + m.Name + " makes it anew, which wipes it"
	if !volume.System {
		anew = "to make it anew, which wipes it: apply without the volume, run " + dropCommand(volume, have, m) + ", and put it back"
	}
	report := func(f finding.Finding, at machineconfig.Value) finding.List {
		return finding.List{f.At(cmp.Or(at.Source(), volume.Source()))}
	}
	if matches, err := disk.Match(volume.Expression(), []facts.Disk{on}, m.SystemDisk); err == nil && len(matches) == 0 {
		return report(finding.NoEffect.Warnf("%s is on %s, which is not the disk that the config gives it, and Talos does not move a partition",
			volume.ID, disk.Describe(on)).
			Fixf("%s; to keep it there, set %s", anew, volumeSetting(volume, on, m)), volume.Selector)
	}
	if volume.Whole {
		return nil
	}
	most, exact := volume.MaxSize(on.Size)
	maxSize, size := volume.Get("provisioning", "maxSize"), humanize.IBytes(have.Size)
	switch {
	case have.Size > most+sizeSlack:
		return report(finding.NoEffect.Warnf("%s has %s, above its maxSize of %s, and Talos does not shrink a partition",
			volume.ID, size, maxSize.Text()).
			Fixf("%s", anew), maxSize)
	case have.Size+sizeSlack < volume.MinSize && have.Size > 0:
		return report(finding.NoEffect.Warnf("%s has %s, below its minSize of %s, which Talos reads only when it makes the partition",
			volume.ID, size, humanize.IBytes(volume.MinSize)).
			Fixf("%s", anew), volume.Get("provisioning", "minSize"))
	case exact && maxSize.Exists() && have.Size > 0 && have.Size+sizeSlack < most && disk.Room(on) > sizeSlack:
		f := finding.NoEffect.Warnf("%s has %s, and its maxSize of %s counts only when it is made or grown", volume.ID, size, maxSize.Text())
		if n := len(on.Contents); volume.Grows && n > 0 && on.Contents[n-1].Path == have.Location {
			return report(f.Fixf("talward reboot %s grows it", m.Name), maxSize)
		}
		return report(f.Fixf("%s", anew), maxSize)
	}
	return nil
}

func dropCommand(volume machineconfig.Volume, have facts.Provisioned, m facts.Machine) string {
	command := []string{"talosctl", "--nodes", m.Address, "wipe", "disk", path.Base(have.Location)}
	if !volume.Whole {
		command = append(command, "--drop-partition")
	}
	return shell.Command(command...)
}

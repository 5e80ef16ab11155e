package gate

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/disk"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// staleVolumes refuses a partition of an earlier install that Talos would adopt.
// It looks for its own by label on every disk, before it reads any selector.
func staleVolumes(config *machineconfig.Config, m facts.Machine, system facts.Disk) (findings finding.List) {
	wanted := map[string]string{"STATE": "system_disk"}
	for _, volume := range config.Volumes() {
		if volume.System {
			wanted[volume.ID] = volume.Expression()
		}
	}
	for _, d := range m.Disks {
		for _, partition := range d.Contents {
			expression, looksFor := wanted[partition.PartitionLabel]
			// The members of a mirror show its partitions as their own.
			if !looksFor || m.SystemDisk != "" && slices.Contains(system.Beneath, path.Base(d.Path)) {
				continue
			}
			if d.Path == system.Path {
				matches, _ := disk.Match(expression, []facts.Disk{d}, system.Path)
				if overwritten := m.SystemDisk == ""; overwritten || len(matches) > 0 {
					continue
				}
			}
			wipe := wipeCommand(m, partition.Path) + " --drop-partition"
			if partition.PartitionLabel == "STATE" {
				// Talos finds this one without a config, and then counts it as in use.
				wipe += " --skip-volume-check"
			}
			findings.Add(finding.StaleVolume.Errorf("%s has the %s partition of an earlier Talos, "+
				"and the node would use it, with all that is in it, in place of a new one",
				disk.Describe(d), partition.PartitionLabel).On(m.Name).Fixf("if nothing on it is needed: %s", wipe))
		}
	}
	return findings
}

// installedSize is about what Talos's own partitions take of the system disk.
const installedSize = 2300 << 20

// Volumes refuses a config whose volumes Talos could not provision on the machine,
// or would put on whichever of several disks comes first. Talos accepts it, and waits.
func Volumes(config *machineconfig.Config, m facts.Machine, system facts.Disk) (findings finding.List) {
	findings, m = arrayLosses(config, m, system), withBootArray(config, m)
	disks := slices.DeleteFunc(slices.Clone(m.Disks), func(d facts.Disk) bool { return d.ReadOnly || d.CDROM })
	if i := slices.IndexFunc(disks, func(d facts.Disk) bool { return d.Path == system.Path }); i >= 0 && m.SystemDisk == "" {
		disks[i].Contents, disks[i].Unread = []facts.Volume{{PartitionLabel: "META", Size: installedSize}}, false
	}
	// The devices that these make do not exist yet.
	moreToCome := len(config.OfKind("RAIDArrayConfig", "LVMLogicalVolumeConfig")) > 0
	for _, volume := range config.Volumes() {
		exists := m.Volumes[volume.ID].Ready() || slices.ContainsFunc(disks, func(d facts.Disk) bool { return d.HasPartition(volume.ID) })
		if !exists {
			findings.Add(placeVolume(volume, m, disks, system, moreToCome)...)
		}
	}
	for _, existing := range config.OfKind("ExistingVolumeConfig") {
		selector := existing.Get("discovery", "volumeSelector", "match")
		if !slices.ContainsFunc(disks, func(d facts.Disk) bool { found, _ := disk.HoldsVolume(selector.Text(), d); return found }) {
			findings.Add(finding.VolumeDisk.Warnf("%s matches no volume, so nothing would be mounted. The machine has:%s",
				existing.Field(), disk.List(m.Disks)).
				At(selector.Source()).Fixf("see the labels with talosctl get discoveredvolumes --nodes %s", m.Address))
		}
	}
	return findings.On(m.Name)
}

func placeVolume(volume machineconfig.Volume, m facts.Machine, disks []facts.Disk, system facts.Disk, moreToCome bool) finding.List {
	code, name, consequence := finding.InstallDisk, volume.ID, "the node would not boot"
	if !volume.System {
		code, name, consequence = finding.VolumeDisk, volume.Field(), "it would never be made"
	}
	report := func(f finding.Finding) finding.List {
		return finding.List{f.At(cmp.Or(volume.Selector.Source(), volume.Source()))}
	}
	refuse := func(format string, args ...any) finding.List {
		return report(code.Errorf("%s. The machine has:%s", fmt.Sprintf(format, args...), disk.List(m.Disks)).
			Fixf("%s", suggestVolumeDisk(volume, m, system)))
	}
	matches, err := disk.Match(volume.Expression(), disks, system.Path)
	if err != nil {
		return report(code.Errorf("the disk of %s cannot be matched: %v", name, err))
	}
	fit := slices.DeleteFunc(slices.Clone(matches), func(d facts.Disk) bool { return !takes(d, volume) })
	// Which of several disks comes first can change with any boot, so each counts.
	overwritten := slices.IndexFunc(fit, func(d facts.Disk) bool { return disk.Overlooked(d) != "" })
	switch {
	case len(fit) == 0 && moreToCome:
		return report(code.Warnf("no disk can take %s, so unless its selector means an array or a logical volume of the config, %s",
			name, consequence).
			Fixf("%s", suggestVolumeDisk(volume, m, system)))
	case len(matches) == 0:
		return refuse("the selector of %s matches no disk, so %s", name, consequence)
	case volume.Whole && len(matches) > 1:
		return refuse("the selector of %s matches %d disks and must match one, so %s", name, len(matches), consequence)
	case len(fit) == 0 && volume.Whole:
		return refuse("%s wants a blank disk or one with %s, and %s is neither, so %s", name, volume.Filesystem, matches[0].Path, consequence)
	case len(fit) == 0:
		return refuse("no disk that the selector of %s matches is blank or has %s of room in a GPT, so %s",
			name, humanize.IBytes(volume.MinSize), consequence)
	case volume.System && len(fit) > 1:
		return refuse("the selector of %s matches %d disks, and Talos would take whichever comes first", name, len(fit))
	case disk.IsBootMedia(fit[0]):
		return refuse("%s would go on the installation media, %s", name, fit[0].Path)
	case overwritten >= 0:
		return report(finding.DiskNotEmpty.Errorf("Talos would take %s for blank, and making %s there would destroy %s. The machine has:%s",
			disk.Describe(fit[overwritten]), name, disk.Overlooked(fit[overwritten]), disk.List(m.Disks)).
			Fixf("%s", suggestVolumeDisk(volume, m, system)))
	case isBareName(volume.Selector) && hasSeveralDisks(m):
		return report(bareName("the selector of "+name, fit[0]).Fixf("%s", volumeSetting(volume, fit[0], m)))
	}
	return nil
}

// takes reports whether Talos would put the volume on the disk, which is not to say that it should.
func takes(d facts.Disk, volume machineconfig.Volume) bool {
	if !volume.Whole {
		return disk.Room(d) >= volume.MinSize
	}
	return disk.Overlooked(d) != "" || !slices.ContainsFunc(d.Contents, func(v facts.Volume) bool {
		return v.Path != d.Path || v.Signature != "" && v.Signature != volume.Filesystem
	})
}

func suggestVolumeDisk(volume machineconfig.Volume, m facts.Machine, system facts.Disk) string {
	free := slices.DeleteFunc(disk.Free(m.Disks), func(d facts.Disk) bool { return d.Path == system.Path || !takes(d, volume) })
	if len(free) == 0 {
		return fmt.Sprintf("node %s has no other free disk: add or wipe one, or leave the volume out", m.Name)
	}
	return fmt.Sprintf("name one disk on node %s; the smallest free one is %s", m.Name, volumeSetting(volume, free[0], m))
}

func volumeSetting(volume machineconfig.Volume, d facts.Disk, m facts.Machine) string {
	if volume.ID == "EPHEMERAL" {
		return fmt.Sprintf("install: {ephemeral: %s}", disk.Selector(d, m.Disks))
	}
	return fmt.Sprintf("diskSelector: {match: %q}", disk.Expression(d, m.Disks))
}

// EphemeralDisk returns the disk that a new EPHEMERAL would go on, if that is not
// the system disk.
func EphemeralDisk(config *machineconfig.Config, m facts.Machine, system facts.Disk) (facts.Disk, bool) {
	volume, m := config.Volumes()[0], withBootArray(config, m)
	matches, _ := disk.Match(volume.Expression(), m.Disks, system.Path)
	i := slices.IndexFunc(matches, func(d facts.Disk) bool { return !d.ReadOnly && !d.CDROM && takes(d, volume) })
	if i < 0 || includes(matches, system) {
		return facts.Disk{}, false
	}
	return matches[i], true
}

package gate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/disk"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// Disks is every gate between a config and a blank machine's disks. It returns
// the disk that Talos would be on.
func Disks(config *machineconfig.Config, m facts.Machine) (facts.Disk, finding.List) {
	system, findings := InstallDisk(config, m)
	if system.Path != "" {
		findings.Add(staleVolumes(config, m, system)...)
		findings.Add(Volumes(config, m, system)...)
	}
	return system, findings
}

// InstallDisk returns the disk that Talos would be on, and refuses unless that
// is certain and loses nothing. Talos takes the first of several matches, and
// overwrites whatever is there.
func InstallDisk(config *machineconfig.Config, m facts.Machine) (facts.Disk, finding.List) {
	value, matches, err := matchInstallDisk(config, m)
	report := func(f finding.Finding) finding.List { return finding.List{f.On(m.Name).At(value.Source())} }
	if err != nil {
		return facts.Disk{}, report(finding.InstallDisk.Errorf("the install disk cannot be matched: %v", err))
	}

	if system, installed := disk.At(m.Disks, m.SystemDisk); installed {
		switch {
		case !value.Exists() || includes(matches, system):
			return system, nil
		case slices.ContainsFunc(matches, disk.Usable):
			return system, report(installedElsewhere(disk.Describe(matches[0]), system, m))
		}
		if a, meant := bootArray(config, m); meant {
			return system, report(installedElsewhere(a.document.Field(), system, m))
		}
		return system, report(finding.NoEffect.Warnf("Talos is already on %s and stays there, though install.disk does not match it",
			disk.Describe(system)).
			Fixf("set install: {disk: %s}", disk.Selector(system, m.Disks)))
	}

	if a, meant := bootArray(config, m); meant {
		findings := a.bootable(config, m)
		if findings.HasErrors() {
			return facts.Disk{}, findings
		}
		return a.described(), findings
	}
	if len(matches) != 1 {
		problem := "matches no disk"
		if len(matches) > 1 {
			problem = fmt.Sprintf("matches %d disks, and Talos would overwrite the first", len(matches))
		}
		fix := suggestDisk(m)
		if arrays := newArrays(config, m); len(arrays) > 0 {
			fix = arrays[0].selectorFix() + "\nor " + fix
		}
		return facts.Disk{}, report(finding.InstallDisk.Errorf("install.disk %s. The machine has:%s", problem, disk.List(m.Disks)).
			Fixf("%s", fix))
	}
	switch target := matches[0]; {
	case disk.IsBootMedia(target) || target.CDROM || target.ReadOnly:
		return facts.Disk{}, report(finding.InstallDisk.Errorf("install.disk means %s, which is the installation media or cannot be written. "+
			"The machine has:%s",
			disk.Describe(target), disk.List(m.Disks)).Fixf("%s", suggestDisk(m)))
	case disk.Foreign(target) != "":
		return target, report(finding.DiskNotEmpty.Errorf("installing would destroy %s on %s. The machine has:%s",
			disk.Foreign(target), disk.Describe(target), disk.List(m.Disks)).Fixf("%s", suggestDisk(m)))
	case isBareName(value) && hasSeveralDisks(m):
		return target, report(bareName("install.disk", target).Fixf("install: {disk: %s}", disk.Selector(target, m.Disks)))
	}
	return matches[0], nil
}

// installedElsewhere has the disk wiped first: a released ISO halts while any disk has Talos. Talos
// counts the disk as in use by its META, and looks for that only when it boots.
func installedElsewhere(meant string, system facts.Disk, m facts.Machine) finding.Finding {
	lost := ""
	if foreign := disk.Foreign(system); foreign != "" {
		lost = ", which destroys " + foreign + " too"
	}
	return finding.InstalledElsewhere.Errorf("install.disk means %s, but Talos finds an install on %s and would stay there",
		meant, disk.Describe(system)).
		Fixf("to stay, set install: {disk: %s}\nto move, put the installation media in and wipe that disk%s:\n%s\n"+
			"The media's boot menu does the same wipe with \"Reset Talos installation\", or with UEFI \"Reset system disk\".",
			disk.Selector(system, m.Disks), lost, WipeFailedInstall(m, nil))
}

func matchInstallDisk(config *machineconfig.Config, m facts.Machine) (machineconfig.Value, []facts.Disk, error) {
	value, expression, err := config.InstallDisk()
	if err != nil || !value.Exists() {
		return value, nil, err
	}
	matches, err := disk.Match(expression, m.Disks, "")
	return value, matches, err
}

func includes(disks []facts.Disk, wanted facts.Disk) bool {
	return slices.ContainsFunc(disks, func(d facts.Disk) bool { return d.Path == wanted.Path })
}

// isBareName reports whether a path or a CEL selector goes by the kernel's name.
func isBareName(v machineconfig.Value) bool {
	text := v.Text()
	return strings.HasPrefix(text, "/dev/") && !strings.HasPrefix(text, "/dev/disk/") || strings.Contains(text, "disk.dev_path")
}

func hasSeveralDisks(m facts.Machine) bool {
	return len(slices.DeleteFunc(slices.Clone(m.Disks), func(d facts.Disk) bool { return !disk.Usable(d) })) > 1
}

func bareName(setting string, meant facts.Disk) finding.Finding {
	return finding.BareDeviceName.Warnf("%s goes by a kernel name, which now means %s and can mean another disk after any boot",
		setting, disk.Describe(meant))
}

func wipeCommand(m facts.Machine, path string) string {
	return fmt.Sprintf("talosctl wipe disk %s --insecure --nodes %s", shell.Word(strings.TrimPrefix(path, "/dev/")), m.Address)
}

// suggestDisk offers the smallest disk that holds nothing.
func suggestDisk(m facts.Machine) string {
	free := disk.Free(m.Disks)
	if len(free) == 0 {
		return "no disk is free: save the data, then wipe one with " + wipeCommand(m, "NAME")
	}
	return fmt.Sprintf("name one disk on node %s; the smallest free one is install: {disk: %s}", m.Name, disk.Selector(free[0], m.Disks))
}

package gate

import (
	"fmt"
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/disk"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// RunsFromMedium reports whether a machine that counts as installed is known to run a Talos
// from elsewhere. Talos 1.14 installs while it boots, and starts no container until that is over.
func RunsFromMedium(m facts.Machine) bool {
	started := func(program string) bool { return m.Programs[program].Started != "" }
	pastInstall := m.Stage == facts.StageMaintenance || m.Stage == facts.StageRunning ||
		m.Settled() && (started("cri") || started(machineconfig.Kubelet))
	return pastInstall && m.BootedFromDisk() == facts.No
}

// NeedsReinstall reports whether nothing shows that such a machine's disk would boot. No
// upgrade mends that, and Talos runs no installer while the disk has its META.
func NeedsReinstall(m facts.Machine) bool {
	return RunsFromMedium(m) && m.InstallFinished() != facts.Yes
}

// OwnDisk refuses a node that runs from the boot medium or the network, and may not boot without.
// An installer that fails after partitioning leaves one: Talos saves the config all the same.
// restore is the backup of a restore of etcd that the node is part of, or nil.
func OwnDisk(seen *facts.Cluster, m facts.Machine, restore *journal.Backup) finding.List {
	if !RunsFromMedium(m) {
		return nil
	}
	system, _ := disk.At(m.Disks, m.SystemDisk)
	runs := "the machine runs Talos from the boot medium or the network, and not from " + disk.Describe(system)
	const bootOrder = "take the medium out, or put the disk first in the boot order"
	again, ifItBoots := reinstall(seen, m, restore), "if the disk is known to boot, "+bootOrder+", and power-cycle the machine"
	f := finding.NotBootedFromDisk.Errorf("%s. The firmware has no boot entry for that disk, "+
		"so its install most likely did not finish, and left no boot loader", runs).
		Fixf("%s\nor, %s", again, ifItBoots)
	switch m.InstallFinished() {
	case facts.Yes:
		f = finding.NotBootedFromDisk.Warnf("%s, where Talos is installed. "+
			"An upgrade lasts only until the firmware boots that medium again", runs).Fixf(bootOrder)
	case facts.Unknown:
		f = finding.NotBootedFromDisk.Errorf("%s. An install that failed after partitioning leaves it so, "+
			"and that disk may have no boot loader", runs).
			Fixf("%s. Otherwise %s", ifItBoots, again)
	}
	return finding.List{f.On(m.Name)}
}

func reinstall(seen *facts.Cluster, m facts.Machine, restore *journal.Backup) string {
	const keep, save = "leave the medium in, and install again:\n", "talward etcd snapshot etcd.snapshot\n"
	wipe := fmt.Sprintf("talosctl --nodes %s reset --graceful=false --reboot --wipe-mode system-disk\n", m.Address)
	members, _ := Members(seen)
	switch {
	case m.Access == facts.Maintenance:
		return keep + WipeFailedInstall(m, restore)
	case restore != nil && m.ControlPlane && EtcdData(m) == facts.Yes:
		return "leave the medium in, save etcd's data, wipe the disk with all that is on it, and restore:\n" + save + wipe + restore.Command()
	case restore != nil && m.ControlPlane:
		return keep + wipe + restore.Command()
	case m.Etcd.Running && len(members) > 0 &&
		!slices.ContainsFunc(members, func(other facts.Member) bool { return other.ID != m.Etcd.MemberID }):
		return "leave the medium in. This is etcd's only member, so save its data, wipe the disk with all that is on it, and restore:\n" +
			save + wipe + "talward etcd restore etcd.snapshot"
	}
	return keep + "talward replace " + shell.Word(m.Name) + " --same-machine"
}

// WipeFailedInstall returns the way on for a machine in maintenance mode that has the partitions
// of a failed install. Talos looks for META only when it boots, and takes no reboot without a config.
func WipeFailedInstall(m facts.Machine, restore *journal.Backup) string {
	again := journal.Entry{Node: m.Name, Operation: journal.Install, Backup: restore}
	return fmt.Sprintf("%s --skip-volume-check\nthen power-cycle the machine, and %s", wipeCommand(m, m.SystemDisk), again.Command())
}

package facts

import (
	"cmp"
	"slices"
	"strings"
)

// Boot is what the firmware and the kernel tell of how the running Talos was started.
// Talos itself calls a machine installed as soon as it finds a META partition.
type Boot struct {
	// Kexec says that the boot before loaded this kernel. Talos loads none but its system disk's.
	Kexec Answer
	// FromPartition says that a UEFI boot loader has named the partition that it came from, and
	// Partition is that one's id.
	FromPartition Answer
	Partition     string
	// Entry says that the firmware has the boot entry that Talos's installer writes, last, for
	// the system disk. GRUB gets none. It is read only from a machine that started elsewhere.
	Entry Answer
}

// RunsOn returns the machine's platform, such as metal, or "" if it shows none.
func (m Machine) RunsOn() string { return cmp.Or(m.Platform, PlatformIn(strings.Fields(m.Cmdline))) }

// PlatformIn returns the platform that kernel arguments name, or "".
func PlatformIn(args []string) (platform string) {
	for _, arg := range args {
		if name, found := strings.CutPrefix(arg, "talos.platform="); found {
			platform = name
		}
	}
	return platform
}

// system returns the system disk, if Talos has one and has found its partitions.
func (m Machine) system() (Disk, bool) {
	i := slices.IndexFunc(m.Disks, func(d Disk) bool { return d.Path == m.SystemDisk && d.HasPartition("META") })
	if i < 0 {
		return Disk{}, false
	}
	return m.Disks[i], true
}

// EFIPartition returns the id of the system disk's EFI partition, or "".
func (m Machine) EFIPartition() string {
	system, _ := m.system()
	if i := slices.IndexFunc(system.Contents, func(v Volume) bool { return v.PartitionLabel == "EFI" }); i >= 0 {
		return system.Contents[i].PartitionUUID
	}
	return ""
}

// BootedFromDisk reports whether the running Talos came from the system disk.
func (m Machine) BootedFromDisk() Answer {
	_, installed := m.system()
	// GRUB names the kernel's file, and only an installed one is in A or B.
	byGRUB := strings.HasPrefix(m.Cmdline, "BOOT_IMAGE=/A/") || strings.HasPrefix(m.Cmdline, "BOOT_IMAGE=/B/")
	switch {
	case !installed:
		return Unknown
	case byGRUB, m.Boot.Kexec == Yes, m.Boot.FromPartition == Yes && strings.EqualFold(m.Boot.Partition, m.EFIPartition()):
		return Yes
	case m.Cmdline != "" && m.Boot.Kexec == No && m.Boot.FromPartition != Unknown, m.lacksUKI():
		return No
	}
	return Unknown
}

// InstallFinished reports whether the firmware shows that an installer got as far as the boot loader.
func (m Machine) InstallFinished() Answer {
	if m.Boot.Entry == Unknown && m.lacksUKI() {
		return No
	}
	return m.Boot.Entry
}

// lacksUKI reports whether the disk is laid out for sd-boot, and the firmware has heard of no
// UKI. The opposite proves nothing: an ISO has one too, and the variables outlast a wipe.
func (m Machine) lacksUKI() bool { return m.Cmdline != "" && !m.BootedWithUKI && m.HasSDBoot() }

// HasSDBoot reports whether the system disk is laid out for sd-boot, and not for GRUB.
func (m Machine) HasSDBoot() bool {
	system, _ := m.system()
	return system.HasPartition("EFI") && !system.HasPartition("BOOT")
}

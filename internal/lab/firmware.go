package lab

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/google/uuid"
)

// firmware is what a machine's board holds, and what is plugged into it to boot from.
type firmware struct {
	// ejected says that there is no boot medium, and mediaFirst that it comes before the disks.
	ejected, mediaFirst bool
	// defaultEntry is sd-boot's LoaderEntryDefault, and bootEntry the id of the partition in
	// Talos's UEFI boot entry. Both outlast a wipe of the disk.
	defaultEntry, bootEntry string
	// last is what the firmware last started. Its variables outlast a kexec.
	last start
	// loaded is the Talos that the next reboot jumps to, without the firmware.
	loaded *system
}

// start is where a boot came from.
type start struct {
	// from is nil for the boot medium.
	from *drive
	// partition is the id of the EFI partition that sd-boot was loaded from.
	partition string
}

// bootable reports whether a drive has a boot loader, and a Talos for it to start.
func (d *drive) bootable() bool { return d.talos != nil && d.partition("EFI") != nil }

// chooseSystem starts a loaded kernel, or does what the firmware does.
func (b *boot) chooseSystem() {
	f := &b.firmware
	if b.kexeced = f.loaded != nil; b.kexeced {
		b.booted, f.loaded = f.loaded, nil
		return
	}
	b.booted, f.last = &b.media, start{}
	switch i := slices.IndexFunc(b.disks, (*drive).bootable); {
	case i >= 0 && (f.ejected || !f.mediaFirst):
		b.booted, f.last.from = b.disks[i].talos, b.disks[i]
		if !b.booted.grub {
			f.last.partition = b.disks[i].partition("EFI").uuid
		}
		if b.secureBoot() && !b.booted.signed {
			b.halted = "Secure Boot: access denied, the image is not signed"
			b.record.Unsigned++
		}
	case f.ejected:
		b.halted = "no bootable device"
	case b.hardware.Media == isoMedia && b.systemDisk() != nil:
		b.halted = "Talos is already installed to disk but booted from another media and talos.halt_if_installed kernel parameter is set"
	}
}

// prepareKexec loads the disk's Talos for the reboot to come.
func (b *boot) prepareKexec() error {
	switch disk := b.systemDisk(); {
	case b.secureBoot() || disk == nil:
	case !disk.bootable():
		return errors.New("failed to probe system disk: no boot*.efi files found in /boot/EFI/EFI/boot")
	default:
		b.firmware.loaded = disk.talos
	}
	return nil
}

func (b *boot) fromISO() bool {
	return !b.kexeced && b.firmware.last.from == nil && b.hardware.Media == isoMedia
}

// bootedWithUKI goes by variables alone, as Talos does, so it is no word on the disk.
func (b *boot) bootedWithUKI() bool {
	last := b.firmware.last
	return b.firmware.defaultEntry != "" || last.partition != "" ||
		last.from == nil && b.hardware.Media == isoMedia && b.hardware.Firmware != bios
}

// cmdline is the kernel's, with what the boot loader adds.
func (b *boot) cmdline() string {
	line := b.booted.cmdline()
	if b.fromISO() {
		line += " talos.halt_if_installed=1"
	}
	switch {
	case b.fromISO() && b.hardware.Firmware == bios:
		return "BOOT_IMAGE=/boot/vmlinuz " + line
	case !b.kexeced && b.firmware.last.from != nil && b.booted.grub:
		return "BOOT_IMAGE=/A/vmlinuz " + line
	}
	return line
}

// The values of type_of_loader in the x86 boot protocol.
const (
	loaderOffset = 0x210
	loaderEFI    = 0x21
	loaderGRUB   = 0x72
	loaderKexec  = 0xd0
)

// firmwareFiles are the files under /sys that tell how the kernel was started.
func (b *boot) firmwareFiles() map[string]string {
	parameters := make([]byte, 4096)
	switch {
	case b.kexeced:
		parameters[loaderOffset] = loaderKexec
	case b.hardware.Firmware == bios:
		parameters[loaderOffset] = loaderGRUB
	default:
		parameters[loaderOffset] = loaderEFI
	}
	files := map[string]string{"/sys/kernel/boot_params/data": string(parameters)}
	if b.hardware.Firmware == bios {
		return files
	}
	const (
		folder  = "/sys/firmware/efi/efivars/"
		systemd = "-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"
		global  = "-8be4df61-93ca-11d2-aa0d-00e098032b8c"
		// Each variable starts with its attributes.
		attributes = "\x07\x00\x00\x00"
	)
	files[folder+"Boot0000"+global] = attributes + loadOption("UEFI PXEv4", "")
	if id := b.firmware.bootEntry; id != "" {
		files[folder+"Boot0001"+global] = attributes + loadOption("Talos Linux UKI", id)
	}
	for name, value := range map[string]string{
		"LoaderEntryDefault":   b.firmware.defaultEntry,
		"LoaderDevicePartUUID": strings.ToUpper(b.firmware.last.partition),
	} {
		if value != "" {
			files[folder+name+systemd] = attributes + wide(value)
		}
	}
	return files
}

// wide returns a string as UEFI keeps it.
func wide(text string) string {
	encoded, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(text+"\x00")))
	return string(encoded)
}

// loadOption returns a UEFI boot entry, with a path to a GPT partition if one is given.
func loadOption(description, partition string) string {
	var path []byte
	if id, err := uuid.Parse(partition); err == nil {
		slices.Reverse(id[0:4])
		slices.Reverse(id[4:6])
		slices.Reverse(id[6:8])
		path = slices.Concat([]byte{4, 1, 42, 0}, make([]byte, 20), id[:], []byte{2, 2})
	}
	path = append(path, 0x7f, 0xff, 4, 0)
	return string([]byte{1, 0, 0, 0, byte(len(path)), 0}) + wide(description) + string(path)
}

// setFirmware changes what the next boot through the firmware finds.
func setFirmware(change func(*firmware)) func(context.Context, *machine) error {
	return func(_ context.Context, m *machine) error {
		m.lab.locked(func() { change(&m.firmware) })
		return nil
	}
}

// resetFromMenu is the ISO's entry that has talos.experimental.wipe=system.
func (m *machine) resetFromMenu() {
	for _, label := range []string{"EPHEMERAL", "STATE", "META"} {
		if d, _ := m.find(label); d != nil {
			m.wipeDisk(d)
		}
	}
}

// nameEntry gives sd-boot's default entry the name of a Talos that has just been written.
func (f *firmware) nameEntry(s *system) {
	name := "Talos-" + s.release.version.String()
	if f.defaultEntry == name+".efi" {
		name += "~1"
	}
	f.defaultEntry = name + ".efi"
}

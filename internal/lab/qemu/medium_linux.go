package qemu

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const mediumDrive = "medium"

// IsUKI tells a UKI from an ISO by its name.
func IsUKI(media string) bool { return strings.EqualFold(filepath.Ext(media), ".efi") }

// mediumArgs attaches an ISO as a CD, or a UKI as the only file on a removable disk. Both come
// after the system disk in the boot order.
func mediumArgs(media, dir string) ([]string, error) {
	media, err := filepath.Abs(media)
	if err != nil {
		return nil, err
	}
	file, device := media, "scsi-cd"
	if IsUKI(media) {
		boot := filepath.Join(dir, "medium", "EFI", "BOOT")
		if err := os.MkdirAll(boot, 0o755); err != nil {
			return nil, err
		}
		if err := os.Symlink(media, filepath.Join(boot, "BOOTX64.EFI")); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		file, device = "fat:"+filepath.Join(dir, "medium"), "scsi-hd,removable=on"
	}
	return []string{
		"-drive", fmt.Sprintf("id=%s,if=none,format=raw,readonly=on,file=%s", mediumDrive, escape(file)),
		"-device", "virtio-scsi-pci,addr=0x10",
		"-device", device + ",bootindex=2,drive=" + mediumDrive,
	}, nil
}

// escape makes a path one value in QEMU's lists of options.
func escape(path string) string { return strings.ReplaceAll(path, ",", ",,") }

package qemu

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// image is a sparse file without a name, which the kernel frees when this process ends.
type image struct{ *os.File }

func newImage(dir string, size int64) (image, error) {
	file, err := os.CreateTemp(dir, "image")
	if err != nil {
		return image{}, err
	}
	return image{file}, errors.Join(os.Remove(file.Name()), file.Truncate(size))
}

// path lets another program open the file.
func (i image) path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), i.Fd()) }

func (i image) format(ctx context.Context) error {
	if output, err := exec.CommandContext(ctx, "mkfs.ext4", "-q", "-F", "-O", "^has_journal", i.path()).CombinedOutput(); err != nil {
		return fmt.Errorf("mkfs.ext4: %w: %s", err, output)
	}
	return nil
}

// signature returns the type and the UUID of the filesystem or partition table, or "".
func (i image) signature(ctx context.Context) (string, error) {
	const nothingFound = 2
	output, err := exec.CommandContext(ctx, "blkid", "--probe", "--output", "value",
		"-s", "TYPE", "-s", "UUID", "-s", "PTTYPE", "-s", "PTUUID", i.path()).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == nothingFound && len(exit.Stderr) == 0 {
		return "", nil
	} else if err != nil {
		return "", fmt.Errorf("blkid: %w", err)
	}
	return strings.Join(strings.Fields(string(output)), " "), nil
}

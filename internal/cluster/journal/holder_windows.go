package journal

import (
	"fmt"
	"io/fs"
	"syscall"
)

// fileID tells a file from a copy of it at the same path, as in another container.
func fileID(info fs.FileInfo) string {
	return fmt.Sprint(info.Sys().(*syscall.Win32FileAttributeData).CreationTime.Nanoseconds())
}

//go:build unix

package journal

import (
	"fmt"
	"io/fs"
	"syscall"
)

// fileID tells a file from a copy of it at the same path, as in another container.
func fileID(info fs.FileInfo) string {
	stat := info.Sys().(*syscall.Stat_t)
	return fmt.Sprint(stat.Dev, " ", stat.Ino)
}

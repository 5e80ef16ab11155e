package safefile

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
)

// Protect prepares a stream for a secret. If the shell has redirected it to a file, that
// gets mode 0600 and is kept from Git. A terminal or a pipe is left alone. A file whose
// name cannot be found gets a warning, since it is most often outside any repository.
func Protect(ctx context.Context, stream io.Writer, warn func(format string, args ...any)) error {
	file, ok := stream.(*os.File)
	if !ok {
		return nil
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil //nolint:nilerr // Writing to it gives the better error.
	}
	// Windows has no such modes.
	if info.Mode().Perm() != Private && runtime.GOOS != "windows" {
		if err := file.Chmod(Private); err != nil {
			return fmt.Errorf("the output is a file that cannot be given mode 0600: %w", err)
		}
	}
	if path, known := locate(file, info); path != "" {
		return hideUntracked(ctx, path)
	} else if !known {
		warn("warning: talward cannot tell which file the output goes to. It holds a secret: if it is in a Git repository, add it to .gitignore")
	}
	return nil
}

// openFiles is where Linux names them.
var openFiles = "/proc/self/fd"

// locate finds the name of an open file. Only Linux tells it, so elsewhere the working
// folder and those in it are searched. A deleted file is known to have none.
func locate(file *os.File, info os.FileInfo) (path string, known bool) {
	search := func(paths ...string) string {
		for _, path := range paths {
			if other, err := os.Lstat(path); err == nil && os.SameFile(info, other) {
				return path
			}
		}
		return ""
	}
	if path, err := os.Readlink(fmt.Sprintf("%s/%d", openFiles, file.Fd())); err == nil {
		return search(path), true
	}
	for _, pattern := range []string{"*", "*/*", "*/*/*"} {
		paths, _ := filepath.Glob(filepath.FromSlash(pattern))
		if path := search(paths...); path != "" {
			return path, true
		}
	}
	return "", false
}

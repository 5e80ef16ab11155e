package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/safefile"
	"github.com/talward/talward/internal/cluster/backup"
)

// toStdout stands for standard output in the place of a snapshot's file.
const toStdout = "-"

// snapshotPath returns the file to save a snapshot in, whose folder then exists. One for
// standard output is verified in a temporary file first. cleanUp removes that, and any
// new folder that has stayed empty.
func snapshotPath(target, cluster string, now time.Time) (path string, cleanUp func(), _ error) {
	dated := fmt.Sprintf("etcd-%s-%s.snapshot", filepath.Base(cluster), now.UTC().Format("20060102T150405Z"))
	switch target {
	case "":
		return "", nil, finding.Usage.Errorf("the snapshot's name is empty").Fixf("name a file or a folder, or none for a dated name")
	case toStdout:
		dir, remove, err := backup.Scratch(os.TempDir())
		if err != nil {
			return "", nil, finding.Failed.Errorf("the snapshot is verified in a temporary file, which cannot be made: %v", err).
				Fixf("set TMPDIR to a folder with room for it")
		}
		return filepath.Join(dir, dated), remove, nil
	}
	path = target
	_, last := filepath.Split(target)
	if stat, err := os.Stat(target); last == "" || last == "." || err == nil && stat.IsDir() {
		path = filepath.Join(target, dated)
	}
	if _, err := os.Lstat(path); err == nil {
		return "", nil, finding.FileExists.Errorf("%s exists, and is not overwritten", path).Fixf("name another file, or none for a dated name")
	}
	var missing []string
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
			missing = append(missing, dir)
		}
	}
	if err := safefile.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		if local, ok := errors.AsType[*fs.PathError](err); ok {
			err = local.Err
		}
		return "", nil, finding.Failed.Errorf("cannot make the folder %s: %v", filepath.Dir(path), err)
	}
	return path, func() {
		for _, dir := range missing {
			_ = os.Remove(dir)
		}
	}, nil
}

// stream copies a private file to standard output.
func (a *app) stream(ctx context.Context, path string, remove func()) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	// A pipe that closes ends the program by a signal, and nothing is cleaned up after that.
	remove()
	if err := safefile.Protect(ctx, a.stdout, a.log.Line); err != nil {
		return err
	}
	_, err = io.Copy(a.stdout, file)
	return err
}

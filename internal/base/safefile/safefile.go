// Package safefile writes files that are either whole or absent, and keeps the private
// ones out of Git's reach from before their first byte.
package safefile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// Modes for files that hold secrets and for those that do not.
const (
	Private fs.FileMode = 0o600
	Public  fs.FileMode = 0o644
)

// TempPattern matches a file while it is being written.
const TempPattern = ".talward-*.tmp"

// File is a file to write, with a path relative to some folder.
type File struct {
	Path string
	Data []byte
	Mode fs.FileMode
}

// Replace writes the file in one step, and survives a power cut. A private one belongs in a
// folder that is talward's own.
func Replace(path string, data []byte, mode fs.FileMode) error {
	if mode == Private {
		if err := hide(path, IgnoreOwn); err != nil {
			return err
		}
	}
	return durably(path, writing(data), mode, os.Rename)
}

// ReplaceDerived is Replace without the flush to disk, for files that can be made again.
// They come in numbers, so the caller names them all to Ignore first.
func ReplaceDerived(path string, data []byte, mode fs.FileMode) error {
	return viaTemp(path, writing(data), mode, false, os.Rename)
}

// Create is Replace for a file that must not exist yet.
func Create(path string, data []byte, mode fs.FileMode) error {
	return CreateFrom(path, mode, writing(data))
}

// CreateFrom is Create for contents that are too large to hold. If fill fails,
// there is no file.
func CreateFrom(path string, mode fs.FileMode, fill func(io.Writer) error) error {
	if err := requireAbsent(path); err != nil {
		return err
	}
	if mode == Private {
		if err := hideUntracked(context.Background(), path); err != nil {
			return err
		}
	}
	return create(path, mode, fill)
}

func requireAbsent(path string) error {
	if _, err := os.Lstat(path); err == nil {
		return &fs.PathError{Op: "create", Path: path, Err: fs.ErrExist}
	}
	return nil
}

func create(path string, mode fs.FileMode, fill func(io.Writer) error) error {
	return durably(path, fill, mode, func(temp, path string) error {
		err := os.Link(temp, path)
		if err == nil || errors.Is(err, fs.ErrExist) {
			return err
		}
		// The file system has no hard links: claim the name, then fill it.
		claim, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if err != nil {
			return err
		}
		return errors.Join(claim.Close(), os.Rename(temp, path))
	})
}

// CreateAll creates every file under dir, or none of them. When one exists
// already, the error is an *fs.PathError that wraps fs.ErrExist. They are a project's
// files, and an encrypted one is meant for Git whatever its mode: prepare, which runs
// once dir exists, says which are not.
func CreateAll(dir string, files []File, prepare func() error) (err error) {
	for _, file := range files {
		if !filepath.IsLocal(file.Path) {
			return fmt.Errorf("%q is not a path inside %s", file.Path, dir)
		}
		if err := requireAbsent(filepath.Join(dir, file.Path)); err != nil {
			return err
		}
	}
	if err := MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := prepare(); err != nil {
		return err
	}
	var created []string
	defer func() {
		if err != nil {
			for _, path := range created {
				err = errors.Join(err, os.Remove(path))
			}
		}
	}()
	for _, file := range files {
		path := filepath.Join(dir, file.Path)
		if err := MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := create(path, file.Mode, writing(file.Data)); err != nil {
			return err
		}
		created = append(created, path)
	}
	return nil
}

func writing(data []byte) func(io.Writer) error {
	return func(file io.Writer) error {
		_, err := file.Write(data)
		return err
	}
}

// MkdirAll is os.MkdirAll for folders that survive a power cut.
func MkdirAll(dir string, mode fs.FileMode) error {
	var parents []string
	for missing := filepath.Clean(dir); requireAbsent(missing) == nil && missing != filepath.Dir(missing); missing = filepath.Dir(missing) {
		parents = append(parents, filepath.Dir(missing))
	}
	err := os.MkdirAll(dir, mode)
	for _, parent := range parents {
		if err == nil {
			err = syncFolder(parent)
		}
	}
	return err
}

// durably flushes the file and then its folder, which holds the name.
func durably(path string, fill func(io.Writer) error, mode fs.FileMode, publish func(temp, path string) error) error {
	if err := viaTemp(path, fill, mode, true, publish); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(path))
}

func syncFolder(dir string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	folder, err := os.Open(dir)
	if err == nil {
		err = errors.Join(folder.Sync(), folder.Close())
	}
	// A drop box cannot be opened, and some network file systems do not flush folders.
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

func viaTemp(path string, fill func(io.Writer) error, mode fs.FileMode, flush bool, publish func(temp, path string) error) error {
	temp, err := os.CreateTemp(filepath.Dir(path), TempPattern)
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())

	err = fill(temp)
	if err == nil && mode != Private {
		err = temp.Chmod(mode)
	}
	if err == nil && flush {
		err = temp.Sync()
	}
	if err = errors.Join(err, temp.Close()); err != nil {
		return err
	}
	return publish(temp.Name(), path)
}

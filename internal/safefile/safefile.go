// Package safefile writes files that are either whole or absent.
package safefile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Modes for files that hold secrets and for those that do not.
const (
	Private fs.FileMode = 0o600
	Public  fs.FileMode = 0o644
)

// File is a file to write, with a path relative to some folder.
type File struct {
	Path string
	Data []byte
	Mode fs.FileMode
}

// Replace writes the file in one step, and survives a power cut.
func Replace(path string, data []byte, mode fs.FileMode) error {
	return viaTemp(path, writing(data), mode, true, os.Rename)
}

// ReplaceDerived is Replace without the flush to disk, for files that can be
// made again.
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
	return viaTemp(path, fill, mode, true, func(temp, path string) error {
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
// already, the error is an *fs.PathError that wraps fs.ErrExist.
func CreateAll(dir string, files []File) (err error) {
	for _, file := range files {
		if !filepath.IsLocal(file.Path) {
			return fmt.Errorf("%q is not a path inside %s", file.Path, dir)
		}
		path := filepath.Join(dir, file.Path)
		if _, err := os.Lstat(path); err == nil {
			return &fs.PathError{Op: "create", Path: path, Err: fs.ErrExist}
		}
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
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := Create(path, file.Data, file.Mode); err != nil {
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

func viaTemp(path string, fill func(io.Writer) error, mode fs.FileMode, flush bool, publish func(temp, path string) error) error {
	temp, err := os.CreateTemp(filepath.Dir(path), ".talward-*.tmp")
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

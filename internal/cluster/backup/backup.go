// Package backup keeps etcd snapshots on the workstation.
package backup

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/talward/talward/internal/base/safefile"
)

// ErrDamaged means that a snapshot does not end in the hash of its contents.
var ErrDamaged = errors.New("the snapshot is cut short or damaged: its checksum does not match")

// Copy copies a snapshot and verifies it. etcd ends the stream with the SHA-256 of
// the database, and a broken stream can end without an error.
func Copy(to io.Writer, from io.Reader) (size int64, err error) {
	check := &trailer{}
	sum := sha256.New()
	check.body = sum
	if size, err = io.Copy(io.MultiWriter(to, check), from); err != nil {
		return size, err
	}
	if size <= sha256.Size || !bytes.Equal(sum.Sum(nil), check.held) {
		return size, ErrDamaged
	}
	return size, nil
}

// trailer passes on all but the last bytes, which it holds back.
type trailer struct {
	body io.Writer
	held []byte
}

func (t *trailer) Write(data []byte) (int, error) {
	t.held = append(t.held, data...)
	extra := max(len(t.held)-sha256.Size, 0)
	_, err := t.body.Write(t.held[:extra])
	t.held = append(t.held[:0], t.held[extra:]...)
	return len(data), err
}

// kept is how many automatic snapshots stay. Each is as large as the database.
const kept = 5

// Keep saves a verified snapshot in a folder, and then drops the oldest there.
func Keep(dir string, snapshot io.Reader) (path string, size int64, err error) {
	if err := safefile.MkdirAll(dir, 0o700); err != nil {
		return "", 0, err
	}
	path = filepath.Join(dir, "etcd-"+time.Now().UTC().Format("20060102T150405.000Z")+".db")
	err = safefile.CreateFrom(path, safefile.Private, func(file io.Writer) error {
		size, err = Copy(file, snapshot)
		return err
	})
	if err != nil {
		return "", 0, err
	}
	entries, _ := os.ReadDir(dir)
	entries = slices.DeleteFunc(entries, func(entry os.DirEntry) bool {
		automatic, _ := filepath.Match("etcd-*Z.db", entry.Name())
		return !automatic || entry.Name() == filepath.Base(path)
	})
	for _, old := range entries[:max(len(entries)-(kept-1), 0)] {
		_ = os.Remove(filepath.Join(dir, old.Name()))
	}
	return path, size, nil
}

package backup

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/iotest"
)

func TestOnlyAWholeSnapshotIsKept(t *testing.T) {
	database := bytes.Repeat([]byte("etcd"), 1024)
	sum := sha256.Sum256(database)
	whole := slices.Concat(database, sum[:])
	dir := t.TempDir()
	for i := range 7 {
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprintf("etcd-2020010%dT000000.000Z.db", i)), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	count := func() int {
		entries, _ := os.ReadDir(dir)
		return len(entries)
	}

	empty := sha256.Sum256(nil)
	streams := map[string][]byte{
		"empty": nil, "cut": whole[:2000], "no trailer": database, "only a trailer": empty[:], "changed": append([]byte("x"), whole[1:]...),
	}
	for name, stream := range streams {
		if _, _, err := Keep(dir, bytes.NewReader(stream)); !errors.Is(err, ErrDamaged) || count() != 7 {
			t.Errorf("%s: got %v, and %d files", name, err, count())
		}
	}

	path, _, err := Keep(dir, iotest.OneByteReader(bytes.NewReader(whole)))
	saved, _ := os.ReadFile(path)
	if err != nil || !bytes.Equal(saved, whole) || count() != kept {
		t.Fatalf("got %v, %d bytes and %d files", err, len(saved), count())
	}
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 {
		t.Errorf("the mode is %v", info.Mode())
	}
}

package backup

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	bolt "go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
)

// database has a, c and a volume at revision 5, where b was deleted.
func database(t *testing.T) []byte {
	const volume = `{"apiVersion":"v1","kind":"PersistentVolume","spec":{"local":{"path":"/var/db"},` +
		`"claimRef":{"namespace":"db","name":"data"},
"nodeAffinity":{"required":{"nodeSelectorTerms":[{"matchExpressions":[` +
		`{"key":"kubernetes.io/hostname","operator":"In","values":["cp1"]}]}]}}}}`
	db, err := bolt.Open(filepath.Join(t.TempDir(), "db"), 0o600, &bolt.Options{PageSize: 4096})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	err = db.Update(func(tx *bolt.Tx) error {
		bucket, err := tx.CreateBucket([]byte("key"))
		for i, key := range []string{"a", "b", "c", volumePrefix + "v", "b"} {
			revision := append(binary.BigEndian.AppendUint64(nil, uint64(i+1)), "_\x00\x00\x00\x00\x00\x00\x00\x00"...)
			if i == 4 {
				revision = append(revision, 't')
			}
			value, _ := (&mvccpb.KeyValue{Key: []byte(key), Value: []byte(volume)}).Marshal()
			err = errors.Join(err, bucket.Put(revision, value))
		}
		return err
	})
	var data bytes.Buffer
	if err = errors.Join(err, db.View(func(tx *bolt.Tx) error { _, err := tx.WriteTo(&data); return err })); err != nil {
		t.Fatal(err)
	}
	return data.Bytes()
}

func TestOnlyAReadableDatabaseIsSaved(t *testing.T) {
	raw := database(t)
	sum := sha256.Sum256(raw)
	whole := slices.Concat(raw, sum[:])
	for name, c := range map[string]struct {
		data      []byte
		raw, good bool
	}{
		"a snapshot":            {whole, false, true},
		"a member's file":       {raw, true, true},
		"without its checksum":  {raw, false, false},
		"empty":                 {nil, true, false},
		"cut between two pages": {raw[:len(raw)-4096], true, false},
		"overwritten pages":     {slices.Concat(raw[:8192], bytes.Repeat([]byte{0xff}, len(raw)-8192)), true, false},
		"something else":        {bytes.Repeat([]byte("text"), 4096), true, false},
	} {
		dir := t.TempDir()
		b, err := Save(filepath.Join(dir, "file"), bytes.NewReader(c.data), c.raw)
		left, _ := os.ReadDir(dir)
		switch {
		case (err == nil) != c.good || (len(left) == 1) != c.good:
			t.Errorf("%s: got %v, and %d files", name, err, len(left))
		case c.good && (b.Revision != 5 || b.Keys != 3 || b.Raw != c.raw || len(b.Claims["cp1"]) != 1 || b.Claims["cp1"][0].Name != "db/data"):
			t.Errorf("%s: got %+v", name, b)
		}
	}
}

package backup

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"runtime/debug"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/talward/talward/internal/base/safefile"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/model/facts"
)

const (
	// A database is a whole number of sectors, which is how etcd tells that a checksum follows it.
	sector = 512
	// revisionSize is the length of a key in etcd's bucket. A deletion's has one byte more.
	revisionSize = 17

	caKey        = "/registry/configmaps/kube-system/kube-root-ca.crt"
	leasePrefix  = "/registry/leases/" + journal.Namespace + "/"
	volumePrefix = "/registry/persistentvolumes/"
)

// Inspect verifies a snapshot, or a copy of a member's database, and reads all of it.
func Inspect(path string) (*facts.Backup, error) {
	if stat, err := os.Stat(path); err != nil {
		return nil, err
	} else if !stat.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	digest := sha256.New()
	size, err := Copy(digest, file)
	b := &facts.Backup{Path: path, Size: size, Digest: hex.EncodeToString(digest.Sum(nil)), Raw: size > 0 && size%sector == 0}
	if err != nil && (!b.Raw || !errors.Is(err, ErrDamaged)) {
		return nil, err
	}
	if err := read(b); err != nil {
		return nil, fmt.Errorf("it is not a whole etcd database: %w", err)
	}
	return b, nil
}

func read(b *facts.Backup) (err error) {
	// bbolt maps the file and trusts its pages, so damage shows as a panic or a fault.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = errors.New("a page is damaged")
		}
	}()
	db, err := bolt.Open(b.Path, 0, &bolt.Options{ReadOnly: true, Timeout: time.Second})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bolt.Tx) error {
		if tx.Size() > b.Size {
			return fmt.Errorf("it has %d of its %d bytes", b.Size, tx.Size())
		}
		if tx.Bucket([]byte("key")) == nil {
			return errors.New("it has no keys")
		}
		if meta := tx.Bucket([]byte("meta")); meta != nil {
			b.Storage = version.ParseEtcd(string(meta.Get([]byte("storageVersion")))).Minor
			if compacted := meta.Get([]byte("scheduledCompactRev")); len(compacted) >= revisionSize {
				b.Compacted = int64(binary.BigEndian.Uint64(compacted))
			}
		}
		return readKeys(b, tx.Bucket([]byte("key")))
	})
}

// readKeys replays the bucket, which holds every change since the last compaction in order.
func readKeys(b *facts.Backup, bucket *bolt.Bucket) error {
	b.Objects, b.Deleted = map[string]facts.Change{}, map[string]int64{}
	values := map[string][]byte{}
	var previous []byte
	err := bucket.ForEach(func(revision, value []byte) error {
		var change mvccpb.KeyValue
		if len(revision) < revisionSize || bytes.Compare(revision, previous) <= 0 || change.Unmarshal(value) != nil {
			return fmt.Errorf("the change after revision %d is damaged", b.Revision)
		}
		previous, b.Revision = revision, int64(binary.BigEndian.Uint64(revision))
		key := string(change.Key)
		if len(revision) > revisionSize {
			b.Deleted[key] = b.Revision
			delete(b.Objects, key)
			delete(values, key)
			return nil
		}
		b.Objects[key] = facts.Change{Revision: b.Revision, Sum: crc32.ChecksumIEEE(change.Value)}
		if key == caKey || strings.HasPrefix(key, leasePrefix) || strings.HasPrefix(key, volumePrefix) {
			values[key] = change.Value
		}
		return nil
	})
	b.Keys, b.Claims = len(b.Objects), map[string][]facts.Claim{}
	for _, value := range values {
		// What is encrypted at rest stays unknown.
		object, _, _ := scheme.Codecs.UniversalDeserializer().Decode(value, nil, nil)
		switch object := object.(type) {
		case *corev1.ConfigMap:
			b.CA = object.Data["ca.crt"]
		case *coordinationv1.Lease:
			if object.Namespace == journal.Namespace && object.Name == journal.LeaseName {
				b.Lease = journal.Renewal(object)
			}
			// Those in kube-system are renewed by the control planes' clocks, and a worker's may be far off.
			if renewed := object.Spec.RenewTime; renewed != nil && renewed.After(b.Written) {
				b.Written = renewed.UTC().Truncate(time.Second)
			}
		case *corev1.PersistentVolume:
			noteClaim(b, object)
		}
	}
	return err
}

func noteClaim(b *facts.Backup, volume *corev1.PersistentVolume) {
	spec := volume.Spec
	if spec.ClaimRef == nil || spec.NodeAffinity == nil || spec.NodeAffinity.Required == nil {
		return
	}
	claim := facts.Claim{Name: spec.ClaimRef.Namespace + "/" + spec.ClaimRef.Name, Volume: volume.Name}
	switch {
	case spec.Local != nil:
		claim.Path = spec.Local.Path
	case spec.HostPath != nil:
		claim.Path = spec.HostPath.Path
	default:
		return
	}
	for _, term := range spec.NodeAffinity.Required.NodeSelectorTerms {
		for _, match := range term.MatchExpressions {
			if match.Key == corev1.LabelHostname && match.Operator == corev1.NodeSelectorOpIn && len(match.Values) == 1 {
				b.Claims[match.Values[0]] = append(b.Claims[match.Values[0]], claim)
			}
		}
	}
}

// Save writes a stream to a file that must not exist, and that appears only once it is
// verified. raw says that the stream is a member's file, and no snapshot.
func Save(path string, stream io.Reader, raw bool) (b *facts.Backup, err error) {
	err = safefile.CreateFrom(path, safefile.Private, func(file io.Writer) error {
		if _, err := io.Copy(file, stream); err != nil {
			return err
		}
		if b, err = Inspect(file.(*os.File).Name()); err == nil && b.Raw && !raw {
			return ErrDamaged
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	b.Path = path
	return b, nil
}

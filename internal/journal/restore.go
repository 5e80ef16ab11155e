package journal

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/talward/talward/internal/safefile"
)

// Restore is the operation on every node while etcd is restored.
const Restore Operation = "restore"

// Backup is the file that a restore is from.
type Backup struct {
	Path   string `json:"path"`
	Digest string `json:"sha256"`
	// Saved says that the node's own etcd data is on the workstation.
	Saved bool `json:"saved,omitempty"`
}

// Restores reports whether the entry is part of a restore from the file with that digest.
func (e Entry) Restores(digest string) bool {
	return e.Operation == Restore && e.Backup != nil && e.Backup.Digest == digest
}

// restoredAnnotation is the time of the last restore, on the journal's ConfigMap.
const restoredAnnotation = "talward.dev/restored"

// voidedBefore returns the time before which a change that a workstation has yet to send
// is about a cluster that is no more.
func voidedBefore(stored *corev1.ConfigMap) time.Time {
	restored, _ := time.Parse(time.RFC3339Nano, stored.Annotations[restoredAnnotation])
	return restored
}

// Void drops every entry but those of the restore from the file with that digest: the
// cluster's, this workstation's, and those that others have yet to send.
func (j *Journal) Void(ctx context.Context, digest string) error {
	ctx, cancel := context.WithTimeout(ctx, 3*apiTimeout)
	defer cancel()
	j.mu.Lock()
	j.stored = nil
	j.mu.Unlock()
	// This puts the restore's entries in the place of the snapshot's, and makes the ConfigMap.
	for node, entry := range j.Entries() {
		r := record{Entry: entry}
		if !entry.Restores(digest) {
			r = record{Entry: Entry{Node: node}, Closed: true}
		}
		if err := j.record(r); err != nil {
			return err
		}
	}
	if err := j.Sync(ctx); err != nil {
		return err
	}
	configMaps := j.api.CoreV1().ConfigMaps(Namespace)
	stored, err := configMaps.Get(ctx, ConfigMapName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	own, drop := j.Entries(), map[string]*string{}
	for node := range stored.Data {
		if !own[node].Restores(digest) {
			drop[node] = nil
		}
	}
	j.mu.Lock()
	j.stored = nil
	err = j.patch(ctx, drop)
	j.mu.Unlock()
	if err != nil {
		return err
	}
	mark := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, restoredAnnotation, time.Now().UTC().Format(time.RFC3339Nano))
	_, err = configMaps.Patch(ctx, ConfigMapName, types.MergePatchType, mark, metav1.PatchOptions{})
	return err
}

// Renewal identifies one renewal of a Lease. A holder that lives soon makes another.
func Renewal(lease *coordinationv1.Lease) string {
	if lease.Spec.HolderIdentity == nil || lease.Spec.RenewTime == nil {
		return ""
	}
	return fmt.Sprint(*lease.Spec.HolderIdentity, " ", lease.Spec.RenewTime.UnixMicro())
}

// Disregard has this run and later ones take the Lease from a renewal that a snapshot brings back.
func (l *Lock) Disregard(renewal string) error {
	// The Lease that this run may have had went with the old cluster.
	l.held.Store(false)
	return safefile.Replace(l.disregardedPath(), []byte(renewal), safefile.Private)
}

func (l *Lock) disregards(lease *coordinationv1.Lease) bool {
	renewal, _ := os.ReadFile(l.disregardedPath())
	return len(renewal) > 0 && string(renewal) == Renewal(lease)
}

func (l *Lock) disregardedPath() string {
	return filepath.Join(filepath.Dir(l.file.Path()), "restored-lease")
}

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

	"github.com/talward/talward/internal/base/safefile"
)

// Restore is the operation on every node while etcd is restored.
const Restore Operation = "restore"

// Backup is the file that a restore is from.
type Backup struct {
	Path   string `json:"path"`
	Digest string `json:"sha256"`
	// Began tells this restore from another of the same file. It is the same on every node.
	Began time.Time `json:"began,omitzero"`
	// Recovers names the node that the file may have gone to.
	Recovers string `json:"recovers,omitempty"`
	// Listed says that every node of the restore has its entry, so one without is done.
	Listed bool `json:"listed,omitempty"`
}

// knownSince reports whether the entry is of a restore that began no later than the one which the
// cluster's journal has last heard of. That journal is then the truth about it.
func (e Entry) knownSince(restored time.Time) bool {
	return e.Backup != nil && !e.Backup.Began.IsZero() && !restored.IsZero() && !e.Backup.Began.After(restored)
}

// Restores reports whether the entry is part of a restore from the file with that digest.
func (e Entry) Restores(digest string) bool {
	return e.Operation == Restore && e.Backup != nil && e.Backup.Digest == digest
}

// On the journal's ConfigMap, these are the times at which the last restore voided it, and began.
// A change from before the first that a workstation has yet to send is about a cluster that is no more.
const (
	restoredAnnotation = "talward.dev/restored"
	beganAnnotation    = "talward.dev/restore-began"
)

func annotatedTime(stored *corev1.ConfigMap, annotation string) time.Time {
	at, _ := time.Parse(time.RFC3339Nano, stored.Annotations[annotation])
	return at
}

// Void drops every entry but those of the restore from the file with that digest: the
// cluster's, this workstation's, and those that others have yet to send.
func (j *Journal) Void(ctx context.Context, digest string) error {
	ctx, cancel := context.WithTimeout(ctx, 3*apiTimeout)
	defer cancel()
	j.disown()
	// This puts the restore's entries in the place of the snapshot's, and makes the ConfigMap.
	var began time.Time
	for node, entry := range j.Entries() {
		r := record{Entry: Entry{Node: node}, Closed: true}
		if entry.Restores(digest) {
			r, began = record{Entry: entry}, entry.Backup.Began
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
	if err := j.overwrite(ctx, drop); err != nil {
		return err
	}
	times := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q,%q:%q}}}`,
		restoredAnnotation, time.Now().UTC().Format(time.RFC3339Nano), beganAnnotation, began.Format(time.RFC3339Nano))
	_, err = configMaps.Patch(ctx, ConfigMapName, types.MergePatchType, times, metav1.PatchOptions{})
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

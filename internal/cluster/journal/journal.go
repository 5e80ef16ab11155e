package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/safefile"
)

// Where the journal and the lock are in the cluster.
const (
	Namespace     = "kube-system"
	ConfigMapName = "talward-journal"
	LeaseName     = "talward"
)

// apiTimeout is short: there is a local copy to fall back on.
const apiTimeout = 5 * time.Second

// Journal holds at most one entry for each node. It is safe for concurrent use.
type Journal struct {
	api  kubernetes.Interface
	path string
	// merged says that the cluster's copy has been read.
	merged bool
	// restored is when the last restore began that the cluster's copy has heard of.
	restored time.Time

	mu      sync.Mutex
	records map[string]record
	// stored is nil until the cluster's copy has been seen.
	stored *stored
	// dueMu is held from reading the nodes that are due to writing them.
	dueMu sync.Mutex
}

// record is an entry in the local file.
type record struct {
	Entry
	// Unsent says that the cluster's copy lacks this change.
	Unsent bool `json:"unsent,omitempty"`
	// Shared says that it has had an earlier state of this operation.
	Shared bool `json:"shared,omitempty"`
	// Closed stands for the removal of the entry.
	Closed bool `json:"closed,omitempty"`
	// Follows holds the times of the states that an unsent change was made on, from the one in
	// the cluster's copy onwards. It is empty for a change that was made without sight of that copy.
	Follows []time.Time `json:"follows,omitempty"`
}

// yieldsTo reports whether the cluster's entry replaces an unsent change. A run that is cut off
// goes on writing after another has taken over, so the later time does not settle that.
func (r record) yieldsTo(entry Entry) bool {
	overtaken := len(r.Follows) > 0 && entry.Updated.After(r.Follows[0]) &&
		!slices.ContainsFunc(r.Follows, entry.Updated.Equal) && !entry.Updated.Equal(r.Updated)
	return overtaken || entry.Updated.After(r.Updated)
}

// Load reads the journal. The cluster's copy is the truth except for changes that
// never reached it; the local one stands in when Kubernetes is not reachable.
func Load(ctx context.Context, dir string, api kubernetes.Interface, reachable bool) (*Journal, error) {
	j := &Journal{api: api, path: filepath.Join(dir, "journal.json"), records: map[string]record{}}
	text, err := os.ReadFile(j.path)
	if err == nil {
		err = json.Unmarshal(text, &j.records)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, finding.FileUnreadable.Errorf("cannot read the local journal: %v", err).At(finding.Source{File: j.path}).
			Fixf("check with talward status that no node is mid-way, then delete the file")
	}
	if j.records == nil {
		j.records = map[string]record{}
	}
	if reachable {
		if err := j.merge(ctx); err != nil {
			return nil, err
		}
	}
	return j.checked()
}

// LoadShared reads a journal that has no local copy. A write to it counts only once
// Sync has succeeded.
func LoadShared(ctx context.Context, api kubernetes.Interface) (*Journal, error) {
	j := &Journal{api: api, records: map[string]record{}}
	if err := j.merge(ctx); err != nil {
		return nil, err
	}
	return j.checked()
}

// HasLocalCopy reports whether a write outlives the process before it is synced.
func (j *Journal) HasLocalCopy() bool { return j.path != "" }

func (j *Journal) checked() (*Journal, error) {
	for node, r := range j.records {
		if r.Version > Version {
			return nil, finding.Failed.Errorf("a newer talward wrote the journal entry for %s (format %d)", node, r.Version).
				Fixf("finish that operation with the newer talward")
		}
	}
	return j, nil
}

func (j *Journal) merge(ctx context.Context) error {
	stored, err := j.api.CoreV1().ConfigMaps(Namespace).Get(ctx, ConfigMapName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		stored = &corev1.ConfigMap{}
	} else if err != nil {
		return fmt.Errorf("reading the journal from Kubernetes: %w", err)
	}
	j.merged, j.stored, j.restored = true, storedOf(stored), annotatedTime(stored, beganAnnotation)
	for node, r := range j.records {
		// Another workstation has finished what this one crashed in.
		finished := stored.Data[node] == "" && ((r.Shared || node == dueKey) && r.Operation != Restore || r.knownSince(j.restored))
		if !r.Unsent || finished || r.Updated.Before(annotatedTime(stored, restoredAnnotation)) {
			delete(j.records, node)
		}
	}
	for node, text := range stored.Data {
		var entry Entry
		if err := json.Unmarshal([]byte(text), &entry); err != nil {
			return finding.Failed.Errorf("the journal entry for %s is damaged: %v", node, err).
				Fixf(`kubectl -n %s patch configmap %s --type merge -p '{"data":{%q:null}}'`, Namespace, ConfigMapName, node)
		}
		if local, ok := j.records[node]; !ok || local.yieldsTo(entry) && (local.Operation != Restore || local.knownSince(j.restored)) {
			j.records[node] = record{Entry: entry}
		} else if len(local.Follows) == 0 {
			local.Follows = []time.Time{entry.Updated}
			j.records[node] = local
		}
	}
	return nil
}

// Entries returns the entries by node.
func (j *Journal) Entries() map[string]Entry {
	j.mu.Lock()
	defer j.mu.Unlock()
	entries := map[string]Entry{}
	for node, r := range j.records {
		if !r.Closed {
			entries[node] = r.Entry
		}
	}
	return entries
}

// Write records an entry on the local disk, where it is safe when Write returns.
// Only the holder of the lock may write. Sync takes it to the cluster.
func (j *Journal) Write(entry Entry) error {
	return j.record(record{Entry: entry})
}

// Close ends the operation on a node.
func (j *Journal) Close(node string) error {
	return j.record(record{Entry: Entry{Node: node}, Closed: true})
}

// Leave ends the operation of a command that is not apply, and keeps its rest open.
func (j *Journal) Leave(entry Entry) error {
	if rest := entry.Rest(); rest.Open() {
		return j.Write(rest)
	}
	return j.Close(entry.Node)
}

func (j *Journal) record(r record) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	// The writer goes on changing these, while other nodes' writes encode every record.
	if r.Upgrade != nil {
		r.Upgrade = new(*r.Upgrade)
	}
	if r.Backup != nil {
		r.Backup = new(*r.Backup)
	}
	r.Version, r.Unsent, r.Updated = Version, true, time.Now().UTC()
	previous, known := j.records[r.Node]
	r.Shared = known && (previous.Shared || !previous.Unsent) && previous.Started.Equal(r.Started) && !r.Closed
	if j.merged {
		r.Follows = append(slices.Clone(previous.Follows), previous.Updated)
	}
	// An entry from a workstation whose clock is ahead must still be superseded.
	if !r.Updated.After(previous.Updated) {
		r.Updated = previous.Updated.Add(time.Millisecond)
	}
	j.records[r.Node] = r
	return j.save()
}

func (j *Journal) save() error {
	if !j.HasLocalCopy() {
		return nil
	}
	text, err := json.MarshalIndent(j.records, "", "  ")
	if err == nil {
		err = safefile.Replace(j.path, text, safefile.Private)
	}
	if err != nil {
		return fmt.Errorf("writing the journal: %w", err)
	}
	return nil
}

func objectMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Namespace: Namespace, Labels: map[string]string{"app.kubernetes.io/managed-by": "talward"}}
}

package journal

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/wait"
)

// stored is the cluster's copy as last seen, and what this run takes for its own there.
type stored struct {
	// version is outdated after a write whose outcome is not known.
	version  string
	outdated bool
	entries  map[string]string
	// own holds the texts that each entry may have: the one that was read or last stored,
	// and any that was sent since without an answer. An absent entry has the text "".
	own map[string][]string
}

func storedOf(configMap *corev1.ConfigMap) *stored {
	s := &stored{version: configMap.ResourceVersion, entries: configMap.Data, own: map[string][]string{}}
	for node, text := range configMap.Data {
		s.own[node] = []string{text}
	}
	return s
}

func (s *stored) isOwn(node string) bool {
	return slices.Contains(s.own[node], s.entries[node]) || len(s.own[node]) == 0 && s.entries[node] == ""
}

// Sync sends the cluster the changes that it lacks. What it cannot send stays marked, for
// the next call or the next run. It refuses to write over what someone else has written.
func (j *Journal) Sync(ctx context.Context) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	changes := map[string]*string{}
	for node, r := range j.records {
		if r.Unsent && r.Closed {
			changes[node] = nil
		} else if r.Unsent {
			text, err := json.Marshal(r.Entry)
			if err != nil {
				return err
			}
			changes[node] = new(string(text))
		}
	}
	if len(changes) == 0 {
		return nil
	}
	if err := j.patch(ctx, changes); err != nil {
		return err
	}
	for node, text := range changes {
		if text == nil {
			delete(j.records, node)
		} else {
			j.records[node] = record{Entry: j.records[node].Entry}
		}
	}
	return j.save()
}

// disown lets the next write replace whatever the cluster's copy holds.
func (j *Journal) disown() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.stored = nil
}

// overwrite changes entries of the cluster's copy, whoever wrote them.
func (j *Journal) overwrite(ctx context.Context, changes map[string]*string) error {
	j.disown()
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.patch(ctx, changes)
}

// Rejected reports whether Sync met a refusal that waiting will not cure.
func Rejected(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err)
}

// patch is conditional on the version last seen, so it costs a second request only if someone else has written.
func (j *Journal) patch(ctx context.Context, changes map[string]*string) error {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	configMaps := j.api.CoreV1().ConfigMaps(Namespace)
	outdated := func(err error) bool {
		return apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err)
	}
	again := j.stored != nil && j.stored.outdated
	return wait.Retry(outdated, func() error {
		if again {
			now, err := configMaps.Get(ctx, ConfigMapName, metav1.GetOptions{})
			if apierrors.IsNotFound(err) {
				now, err = configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: objectMeta(ConfigMapName)}, metav1.CreateOptions{})
			}
			if err != nil {
				return err
			} else if j.stored != nil {
				j.stored.version, j.stored.entries = now.ResourceVersion, now.Data
			}
		}
		again = true
		patch, err := j.prepare(changes)
		if err != nil {
			return err
		}
		now, err := configMaps.Patch(ctx, ConfigMapName, types.MergePatchType, patch, metav1.PatchOptions{})
		if err == nil {
			j.sent(changes, now)
		}
		if j.stored != nil {
			j.stored.outdated = err != nil
		}
		return err
	})
}

// prepare makes the patch, and notes that its texts may arrive.
func (j *Journal) prepare(changes map[string]*string) ([]byte, error) {
	var patch struct {
		Metadata struct {
			Version string `json:"resourceVersion,omitempty"`
		} `json:"metadata"`
		Data map[string]*string `json:"data"`
	}
	if patch.Data = changes; j.stored == nil {
		return json.Marshal(patch)
	}
	for _, node := range slices.Sorted(maps.Keys(changes)) {
		text := ""
		if changes[node] != nil {
			text = *changes[node]
		}
		if !j.stored.isOwn(node) && j.stored.entries[node] != text {
			// Were it kept, the next run would take it for the newer one.
			delete(j.records, node)
			_ = j.save()
			return nil, finding.Refuse(finding.Locked.Errorf("someone else has changed the journal entry for %s since this run read it", node).
				Fixf("make sure that nobody else is working on the cluster, and run the same command again"))
		}
		if !slices.Contains(j.stored.own[node], text) {
			j.stored.own[node] = append(j.stored.own[node], j.stored.entries[node], text)
		}
	}
	patch.Metadata.Version = j.stored.version
	return json.Marshal(patch)
}

func (j *Journal) sent(changes map[string]*string, now *corev1.ConfigMap) {
	if j.stored == nil {
		j.stored = storedOf(now)
	}
	j.stored.version, j.stored.entries = now.ResourceVersion, now.Data
	for node := range changes {
		j.stored.own[node] = []string{now.Data[node]}
	}
}

package repair

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/wait"
)

const (
	// recordsName is the ConfigMap, in the controller's namespace, of the repairs that may have wiped.
	recordsName = "talward-repairs"
	// mostRecords keeps it well below a ConfigMap's megabyte.
	mostRecords = 1000
)

// record outlives its NodeRepair. It keeps one that is created again from wiping again, and
// gives the policies their memory.
type record struct {
	Name    string                 `json:"name"`
	UID     types.UID              `json:"uid"`
	Node    string                 `json:"node"`
	Machine v1alpha1.RepairMachine `json:"machine"`
	// ByPolicy says that the name was generated, and will not come again.
	ByPolicy bool `json:"byPolicy,omitempty"`
	// Time is when the repair ended, or until it has Ended, when it began.
	Time  time.Time `json:"time"`
	Ended bool      `json:"ended,omitempty"`
}

func recordKey(repair *v1alpha1.NodeRepair) string {
	sum := sha256.Sum256([]byte(repair.Name + " " + repair.Spec.NodeName))
	return fmt.Sprintf("%x", sum[:12])
}

func (c *cluster) records(ctx context.Context) (map[string]record, error) {
	records, _, err := c.readRecords(ctx)
	return records, err
}

func (c *cluster) readRecords(ctx context.Context) (map[string]record, *corev1.ConfigMap, error) {
	stored, err := c.kube.CoreV1().ConfigMaps(c.Namespace).Get(ctx, recordsName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		stored = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
			Name: recordsName, Labels: map[string]string{"app.kubernetes.io/managed-by": "talward"},
		}}
	} else if err != nil {
		return nil, nil, err
	}
	records := map[string]record{}
	for key, text := range stored.Data {
		var r record
		if err := json.Unmarshal([]byte(text), &r); err != nil {
			return nil, nil, finding.Failed.Errorf("the record %s of an earlier repair is damaged: %v", key, err).
				Fixf(`kubectl -n %s patch configmap %s --type merge -p '{"data":{%q:null}}'`, c.Namespace, recordsName, key)
		}
		records[key] = r
	}
	return records, stored, nil
}

func (c *cluster) updateRecords(ctx context.Context, change func(map[string]record)) error {
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return wait.Retry(raced, func() error {
		records, stored, err := c.readRecords(ctx)
		if err != nil {
			return err
		}
		change(records)
		stored.Data = map[string]string{}
		for _, key := range keptRecords(records) {
			text, err := json.Marshal(records[key])
			if err != nil {
				return err
			}
			stored.Data[key] = string(text)
		}
		if configMaps := c.kube.CoreV1().ConfigMaps(c.Namespace); stored.ResourceVersion == "" {
			_, err = configMaps.Create(ctx, stored, metav1.CreateOptions{})
		} else {
			_, err = configMaps.Update(ctx, stored, metav1.UpdateOptions{})
		}
		return err
	})
}

// keptRecords returns the newest keys. Of a policy's repairs, only a node's last one counts.
func keptRecords(records map[string]record) (keys []string) {
	seen := map[string]bool{}
	for _, key := range slices.SortedFunc(maps.Keys(records), func(a, b string) int { return records[b].Time.Compare(records[a].Time) }) {
		r := records[key]
		if len(keys) < mostRecords && (!r.ByPolicy || !seen[r.Node]) {
			keys = append(keys, key)
		}
		// A repair that has only begun may yet be forgotten.
		seen[r.Node] = seen[r.Node] || r.Ended
	}
	return keys
}

func (a *attempt) remember(ctx context.Context, ended bool) error {
	return a.updateRecords(ctx, func(records map[string]record) {
		records[recordKey(a.repair)] = record{
			Name: a.repair.Name, UID: a.repair.UID, Node: a.repair.Spec.NodeName, Machine: v1alpha1.RepairMachine(a.bound),
			ByPolicy: policyOf(a.repair) != "", Ended: ended, Time: time.Now().UTC(),
		}
	})
}

func (a *attempt) forget(ctx context.Context) error {
	return a.updateRecords(ctx, func(records map[string]record) {
		if key := recordKey(a.repair); !records[key].Ended {
			delete(records, key)
		}
	})
}

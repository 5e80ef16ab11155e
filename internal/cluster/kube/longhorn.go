package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/talward/talward/internal/model/facts"
)

const longhornAPI = "/apis/longhorn.io/v1beta2"

type longhornVolume struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		Size             string
		NumberOfReplicas int
	}
	Status struct {
		State, Robustness, LastBackupAt string
		KubernetesStatus                struct{ Namespace, PVCName, LastPVCRefAt string }
	}
}

type longhornReplica struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		VolumeName, NodeID, DiskID, DiskPath string
		HealthyAt, LastHealthyAt             string
		FailedAt, LastFailedAt               string
		Active                               bool
	}
}

type longhornNode struct {
	Metadata metav1.ObjectMeta
	Spec     struct{ Disks map[string]longhornDisk }
	Status   struct {
		Conditions longhornConditions
		DiskStatus map[string]struct {
			DiskUUID   string
			Conditions longhornConditions
		}
	}
}

// longhornDisk has what it takes to add the disk again.
type longhornDisk struct {
	Path            string   `json:"path"`
	DiskType        string   `json:"diskType,omitempty"`
	DiskDriver      string   `json:"diskDriver,omitempty"`
	AllowScheduling bool     `json:"allowScheduling"`
	StorageReserved int64    `json:"storageReserved"`
	Tags            []string `json:"tags,omitempty"`
}

type longhornConditions []struct{ Type, Status, Reason string }

func (conditions longhornConditions) ready() (ready bool, reason string) {
	for _, condition := range conditions {
		if condition.Type == "Ready" {
			return condition.Status == "True", condition.Reason
		}
	}
	return false, ""
}

// ReadLonghorn returns Longhorn's volumes and nodes, or nothing if it is not installed.
func (c *Client) ReadLonghorn(ctx context.Context) facts.Longhorn {
	volumes, err := listLonghorn[longhornVolume](ctx, c, "volumes")
	if apierrors.IsNotFound(err) {
		return facts.Longhorn{}
	} else if err != nil {
		return facts.Longhorn{Problem: Reason(err)}
	}
	replicas, err := listLonghorn[longhornReplica](ctx, c, "replicas")
	if err != nil {
		return facts.Longhorn{Problem: Reason(err)}
	}
	nodes, err := listLonghorn[longhornNode](ctx, c, "nodes")
	if err != nil {
		return facts.Longhorn{Problem: Reason(err)}
	}

	seen := facts.Longhorn{Nodes: map[string]facts.LonghornNode{}}
	byVolume := map[string][]facts.Replica{}
	for _, replica := range replicas {
		byVolume[replica.Spec.VolumeName] = append(byVolume[replica.Spec.VolumeName], replica.describe())
	}
	for _, volume := range volumes {
		if volume.Metadata.DeletionTimestamp == nil {
			seen.Volumes = append(seen.Volumes, volume.describe(byVolume[volume.Metadata.Name]))
		}
	}
	for _, node := range nodes {
		seen.Nodes[node.Metadata.Name] = node.describe()
	}
	return seen
}

func listLonghorn[T any](ctx context.Context, c *Client, resource string) ([]T, error) {
	body, err := answerTo(ctx, c.Discovery().RESTClient().Get().AbsPath(longhornAPI, resource))
	var list struct{ Items []T }
	if err == nil {
		err = json.Unmarshal(body, &list)
	}
	if err != nil {
		return nil, fmt.Errorf("%s.longhorn.io: %w", resource, err)
	}
	return list.Items, nil
}

func (v longhornVolume) describe(replicas []facts.Replica) facts.LonghornVolume {
	// The size is only shown.
	size, _ := strconv.ParseUint(v.Spec.Size, 10, 64)
	volume := facts.LonghornVolume{
		Namespace: v.Metadata.Namespace, Name: v.Metadata.Name, Size: size, Wanted: v.Spec.NumberOfReplicas, Replicas: replicas,
		Attached:   slices.Contains([]string{"attached", "attaching", "detaching"}, v.Status.State),
		Robustness: v.Status.Robustness, LastBackup: v.Status.LastBackupAt,
	}
	// A released or restored volume keeps the name of its last claim, which another may have by now.
	if claim := v.Status.KubernetesStatus; claim.PVCName != "" && claim.LastPVCRefAt == "" {
		volume.Claim = claim.Namespace + "/" + claim.PVCName
	}
	return volume
}

func (r longhornReplica) describe() facts.Replica {
	return facts.Replica{
		Node: r.Spec.NodeID, DiskUUID: r.Spec.DiskID, Path: r.Spec.DiskPath,
		// An inactive replica is a second record of the same data, during an upgrade or a migration.
		Healthy: r.Spec.HealthyAt != "" && r.Spec.FailedAt == "" && r.Spec.Active && r.Metadata.DeletionTimestamp == nil && r.recovered(),
		Failed:  r.Spec.FailedAt != "", Written: r.Spec.HealthyAt != "" || r.Spec.LastHealthyAt != "",
	}
}

// recovered reports whether a replica has served since it last failed. A salvage clears
// failedAt, even on a replica that is corrupt.
func (r longhornReplica) recovered() bool {
	if r.Spec.LastFailedAt == "" {
		return true
	}
	failed, err := time.Parse(time.RFC3339, r.Spec.LastFailedAt)
	served, _ := time.Parse(time.RFC3339, r.Spec.LastHealthyAt)
	return err == nil && served.After(failed)
}

func (n longhornNode) describe() facts.LonghornNode {
	node := facts.LonghornNode{Namespace: n.Metadata.Namespace}
	node.Ready, _ = n.Status.Conditions.ready()
	for _, name := range slices.Sorted(maps.Keys(n.Spec.Disks)) {
		status := n.Status.DiskStatus[name]
		ready, reason := status.Conditions.ready()
		spec, _ := json.Marshal(n.Spec.Disks[name])
		node.Disks = append(node.Disks, facts.LonghornDisk{
			Name: name, Path: n.Spec.Disks[name].Path, UUID: status.DiskUUID, Spec: string(spec),
			Ready: ready, Changed: reason == "DiskFilesystemChanged",
		})
	}
	return node
}

package kube

import (
	"maps"
	"reflect"
	"testing"

	"github.com/talward/talward/internal/model/facts"
)

func TestReadLonghorn(t *testing.T) {
	answers := map[string]string{
		longhornAPI + "/volumes": `
items:
- metadata: {namespace: lh, name: v}
  spec: {size: "1024", numberOfReplicas: 3}
  status: {state: attached, robustness: degraded, lastBackupAt: then, kubernetesStatus: {namespace: app, pvcName: files}}
- {metadata: {namespace: lh, name: idle}, status: {state: detached, kubernetesStatus: {namespace: app, pvcName: files, lastPVCRefAt: then}}}
- {metadata: {name: going, deletionTimestamp: "2026-01-01T00:00:00Z"}}`,
		longhornAPI + "/replicas": `
items:
- spec: {volumeName: v, nodeID: w1, diskID: id, diskPath: /var/lh, healthyAt: then, failedAt: "", active: true}
- spec: {volumeName: v, nodeID: failed, healthyAt: then, failedAt: later, active: true}
- spec: {volumeName: v, nodeID: rebuilding, lastHealthyAt: then, active: true}
- spec: {volumeName: v, nodeID: inactive, healthyAt: then}
- spec: {volumeName: v, nodeID: deleted, healthyAt: then, active: true}
  metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}
- spec: {volumeName: v, active: true}`,
		longhornAPI + "/nodes": `
items:
- metadata: {namespace: lh, name: w1}
  spec:
    disks:
      b: {path: /var/b, allowScheduling: true, evictionRequested: false, storageReserved: 5, diskType: filesystem, tags: [ssd]}
      a: {path: /var/lh}
  status:
    conditions: [{type: Schedulable, status: "False"}, {type: Ready, status: "True"}]
    diskStatus:
      a: {diskUUID: id, conditions: [{type: Ready, status: "True"}]}
      b: {diskUUID: old, conditions: [{type: Ready, status: "False", reason: DiskFilesystemChanged}]}`,
	}
	want := facts.Longhorn{
		Volumes: []facts.LonghornVolume{
			{Namespace: "lh", Name: "v", Claim: "app/files", Size: 1024, Attached: true, Robustness: "degraded",
				Wanted: 3, LastBackup: "then", Replicas: []facts.Replica{
					{Node: "w1", DiskUUID: "id", Path: "/var/lh", Healthy: true, Written: true}, {Node: "failed", Failed: true, Written: true},
					{Node: "rebuilding", Written: true}, {Node: "inactive", Written: true}, {Node: "deleted", Written: true}, {},
				}},
			{Namespace: "lh", Name: "idle"},
		},
		Nodes: map[string]facts.LonghornNode{"w1": {Namespace: "lh", Ready: true, Disks: []facts.LonghornDisk{
			{Name: "a", Path: "/var/lh", UUID: "id", Ready: true, Spec: `{"path":"/var/lh","allowScheduling":false,"storageReserved":0}`},
			{
				Name: "b", Path: "/var/b", UUID: "old", Changed: true,
				Spec: `{"path":"/var/b","diskType":"filesystem","allowScheduling":true,"storageReserved":5,"tags":["ssd"]}`,
			},
		}}},
	}
	if got := answering(t, answers).ReadLonghorn(t.Context()); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
	if got := answering(t, nil).ReadLonghorn(t.Context()); !reflect.DeepEqual(got, facts.Longhorn{}) {
		t.Errorf("without Longhorn: got %+v", got)
	}
	for request := range answers {
		for _, bad := range []string{"", "items: 1"} {
			spoilt := maps.Clone(answers)
			spoilt[request] = bad
			if got := answering(t, spoilt).ReadLonghorn(t.Context()); got.Problem == "" {
				t.Errorf("%s answers %q: got %+v", request, bad, got)
			}
		}
	}
}

func TestASalvagedReplicaIsHealthyOnceItHasServed(t *testing.T) {
	for served, want := range map[string]bool{"": false, "2026-01-01T11:00:00Z": false, "2026-01-01T13:00:00Z": true} {
		var replica longhornReplica
		replica.Spec.Active, replica.Spec.HealthyAt = true, "2026-01-01T10:00:00Z"
		replica.Spec.LastFailedAt, replica.Spec.LastHealthyAt = "2026-01-01T12:00:00Z", served
		if got := replica.describe(); got.Healthy != want || !got.Written {
			t.Errorf("last served at %q: got %+v", served, got)
		}
	}
}

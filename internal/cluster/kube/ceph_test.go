package kube

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/model/facts"
)

var rookNoon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// rookAnswers are by the last part of the request's path. A number is a status.
const rookAnswers = `
cephclusters:
  items:
  - metadata: {namespace: far, name: ext}
    spec: {external: {enable: true}}
  - metadata:
      namespace: ceph
      name: main
      labels: {kustomize.toolkit.fluxcd.io/name: rook, kustomize.toolkit.fluxcd.io/namespace: flux}
    spec:
      dataDirHostPath: /var/mnt/rook
      mon: {externalMonIDs: [x]}
      disruptionManagement: {managePodBudgets: true}
      healthCheck: {daemonHealth: {status: {interval: 30s}}, muteHealthWarning: {SLOW_OPS: {policy: mute}}}
      storage:
        useAllDevices: true
        config: null
        nodes: [{name: one, useAllDevices: false, devices: [{name: sdb, fullpath: /dev/disk/by-id/d}]}]
    status:
      ceph: {health: HEALTH_WARN, lastChecked: "2026-01-01T12:00:00Z", details: {SLOW_OPS: {severity: HEALTH_WARN, message: slow}}}
nodes:
  items: [{metadata: {name: n1, labels: {kubernetes.io/hostname: one}}}, {metadata: {name: n2, labels: {kubernetes.io/hostname: n2}}}]
deployments:
  items:
  - metadata: {namespace: ceph, name: mon-a, labels: {app: rook-ceph-mon, mon: a}}
  - metadata: {namespace: ceph, name: mon-b, labels: {app: rook-ceph-mon, mon: b}}
  - metadata: {namespace: elsewhere, name: mon-z, labels: {app: rook-ceph-mon, mon: z}}
  - metadata: {namespace: ceph, name: osd-10, labels: {app: rook-ceph-osd, ceph-osd-id: "10", ceph.rook.io/pvc: set-0, portable: "true"}}
  - metadata: {namespace: ceph, name: osd-9, labels: {app: rook-ceph-osd, ceph-osd-id: "9", device-class: ssd, topology-location-host: one}}
    spec:
      template:
        spec: {nodeSelector: {kubernetes.io/hostname: one}, containers: [{env: [{name: ROOK_BLOCK_PATH, value: /dev/sdb}]}]}
pods:
  items:
  - metadata: {namespace: ceph, labels: {app: rook-ceph-mon, mon: a}}
  - metadata: {namespace: ceph, labels: {app: rook-ceph-mon, mon: b}}
    spec: {nodeName: n2}
    status: &ready {conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-01T12:00:00Z"}]}
  - metadata: {namespace: ceph, labels: {app: rook-ceph-osd, ceph-osd-id: "9"}, deletionTimestamp: "2026-01-01T12:00:00Z"}
    status: *ready
  - metadata: {namespace: ceph, labels: {app: rook-ceph-osd, ceph-osd-id: "10"}}
    status: *ready
  - metadata: {namespace: ceph, labels: {app: rook-ceph-osd, ceph-osd-id: "10"}}
    status: {phase: Failed}
  - metadata: {namespace: rook, labels: {app: rook-ceph-operator}}
    spec: {nodeName: n2}
    status: *ready
persistentvolumes:
  items:
  - spec:
      claimRef: {namespace: ceph, name: set-0}
      local: {path: /dev/disk/by-id/e}
      nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [n2]}]}]}}
poddisruptionbudgets:
  items:
  - metadata: {name: rook-ceph-osd}
    spec: {selector: {matchExpressions: [{key: osd, operator: NotIn, values: ["9"]}]}}
    status: {disruptionsAllowed: 1}
  - metadata: {name: rook-ceph-osd-host-5f3a}
    spec: {selector: {matchLabels: {topology-location-host: n2}}}
  - metadata: {name: rook-ceph-mon-pdb}
    spec: {selector: {matchLabels: {app: rook-ceph-mon}}}
rook-ceph-pdbstatemap: {data: {draining-failure-domain: one, set-no-out: "true"}}
rook-ceph-mon-endpoints:
  data: {data: "a=192.0.2.1:6789,b=192.0.2.2:6789,c=192.0.2.3:6789,x=192.0.2.4:6789",
    outOfQuorum: b, mapping: '{"node": {"a": {"Name": "n1"}, "c": null}}'}
cephblockpools:
  items: [{metadata: {namespace: ceph, name: rbd}, spec: {deviceClass: ssd, replicated: {size: 3}}}]
cephfilesystems:
  items:
  - metadata: {namespace: ceph, name: fs}
    spec:
      metadataPool: {replicated: {size: 2}, parameters: {min_size: "2"}}
      dataPools: [{failureDomain: rack, erasureCoded: {dataChunks: 4, codingChunks: 2}}]
kustomizations:
  items:
  - metadata: {namespace: flux, name: rook}
    spec: {wait: true, healthChecks: [{kind: CephCluster, name: ignored}]}
    status: {inventory: {entries: [{id: ceph_main_ceph.rook.io_CephCluster}, {id: ceph_rbd_ceph.rook.io_CephBlockPool}]}}
  - metadata: {namespace: apps, name: db}
    spec:
      suspend: true
      dependsOn: [{name: rook, namespace: flux}, {name: dns}]
      healthChecks: [{kind: CephCluster, name: main, namespace: ceph}, {kind: Deployment, name: db}]
`

// readRookFrom returns what ReadCeph makes of the answers with some replaced, and
// how many requests that takes.
func readRookFrom(t *testing.T, replaced string) (facts.Ceph, int32) {
	t.Helper()
	answers := map[string]any{}
	for _, text := range []string{rookAnswers, replaced} {
		var more map[string]any
		if err := yaml.Unmarshal([]byte(text), &more); err != nil {
			t.Fatal(err)
		}
		for key, answer := range more {
			answers[key] = answer
		}
	}
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		w.Header().Set("Date", rookNoon.Format(http.TimeFormat))
		w.Header().Set("Content-Type", "application/json")
		switch answer := answers[path.Base(r.URL.Path)].(type) {
		case nil:
			w.WriteHeader(http.StatusNotFound)
		case int:
			w.WriteHeader(answer)
		default:
			_ = json.NewEncoder(w).Encode(answer)
		}
	}))
	defer server.Close()
	client := &Client{}
	client.Interface = kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL, WrapTransport: client.keepDates})
	return client.ReadCeph(t.Context()), requests.Load()
}

func TestReadCeph(t *testing.T) {
	type daemons = []facts.CephDaemon
	since := rookNoon.Local()
	want := facts.Ceph{
		Now: rookNoon, Hostnames: map[string]string{"n1": "one"},
		Operator: facts.CephDaemon{ID: "rook", Node: "n2", Ready: true, Since: since},
		Clusters: []facts.CephCluster{{Namespace: "far", Name: "ext", External: true}, {
			Namespace: "ceph", Name: "main", ManagedBy: "Kustomization flux/rook", MonNodes: 3, MonCount: 3,
			Status: facts.CephStatus{
				Health: "HEALTH_WARN", Checked: rookNoon, Interval: 30 * time.Second,
				Checks: []facts.CephCheck{{Code: "SLOW_OPS", Severity: "HEALTH_WARN", Message: "slow", Muted: true}},
			},
			Storage: facts.CephStorage{
				All:   facts.CephSelection{UseAllDevices: facts.Yes},
				Nodes: []facts.CephSelection{{Name: "one", UseAllDevices: facts.No, Devices: []facts.CephDevice{{Name: "/dev/disk/by-id/d"}}}},
			},
			Budgets: facts.CephBudgets{
				Managed: true, Default: true, Allowed: 1, Excluded: []string{"9"}, Blocked: []string{"n2"}, Draining: "one", NoOut: true,
			},
			Pools: []facts.CephPool{
				{Name: "CephBlockPool rbd", Class: "ssd", Size: 3, MinSize: 2, Needed: 1, Domain: "host", SubDomain: "host", PerDomain: 1},
				{Name: "CephFilesystem fs (metadataPool)", Size: 2, MinSize: 2, Needed: 1, Domain: "host", SubDomain: "host", PerDomain: 1},
				{Name: "CephFilesystem fs (dataPools[0])", Size: 6, MinSize: 5, Needed: 4, Domain: "rack", SubDomain: "host", PerDomain: 1},
			},
			Mons: daemons{
				{ID: "a", Deployment: "mon-a", Node: "n1", Problem: "its pod is not scheduled", Unscheduled: true, Path: "/var/mnt/rook"},
				{ID: "b", Deployment: "mon-b", Node: "n2", Problem: "it is out of quorum", Since: since, Path: "/var/mnt/rook"},
				{ID: "c", Problem: "it has no Deployment", Path: "/var/mnt/rook"},
				{ID: "x", Ready: true, Portable: true, Path: "/var/mnt/rook"},
			},
			OSDs: daemons{
				{
					ID: "9", Deployment: "osd-9", Node: "n1", Problem: "its pod is terminating", Since: since,
					Path: "/dev/sdb", Class: "ssd", Location: map[string]string{"host": "one"},
				},
				{
					ID: "10", Deployment: "osd-10", Node: "n2", Ready: true, Since: since, OnClaim: true,
					Claim: "ceph/set-0", Path: "/dev/disk/by-id/e", Location: map[string]string{},
				},
			},
		}},
		Kustomizations: []facts.Kustomization{
			{Name: "flux/rook", Checks: []string{"ceph/main"}},
			{Name: "apps/db", Suspended: true, DependsOn: []string{"flux/rook", "apps/dns"}, Checks: []string{"ceph/main"}},
		},
	}
	if got, _ := readRookFrom(t, "{}"); !reflect.DeepEqual(got, want) {
		t.Errorf("got\n%+v\nwant\n%+v", got, want)
	}
}

func TestMinSizeOfAnErasureCodedPool(t *testing.T) {
	for _, c := range []struct {
		data, coding int
		set          string
		want         int
	}{
		{2, 1, "", 2},
		{2, 2, "", 3},
		{8, 3, "", 9},
		{2, 1, "3", 3},
	} {
		pool := cephPool{Parameters: map[string]string{"min_size": c.set}}
		pool.ErasureCoded.DataChunks, pool.ErasureCoded.CodingChunks = c.data, c.coding
		if got := pool.describe("").MinSize; got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestCephCostsOneRequestWithoutDaemons(t *testing.T) {
	for _, answer := range []string{"404", "{items: []}", "{items: [{spec: {external: {enable: true}}}]}"} {
		if got, requests := readRookFrom(t, "cephclusters: "+answer); requests != 1 || got.Problem != "" {
			t.Errorf("%s: %d requests gave %+v", answer, requests, got)
		}
	}
}

func TestUnreadableCephIsAProblem(t *testing.T) {
	for _, replaced := range []string{
		"cephclusters: 403", "cephclusters: {items: [{spec: {mon: 3}}]}", "nodes: 403", "deployments: 403", "pods: 403", "persistentvolumes: 403",
		"cephfilesystems: 503", "poddisruptionbudgets: 403", "rook-ceph-pdbstatemap: 403", "rook-ceph-mon-endpoints: {data: {mapping: '{'}}",
	} {
		if got, _ := readRookFrom(t, replaced); got.Problem == "" || len(got.Clusters) > 0 {
			t.Errorf("%s gave %+v", replaced, got)
		}
	}
	if got, _ := readRookFrom(t, "kustomizations: 403"); got.Problem != "" || got.FluxProblem == "" {
		t.Errorf("unreadable Kustomizations gave %+v", got)
	}
}

func TestAListWaitsForAColdCache(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Path != "/apis/ceph.rook.io/v1/cephclusters":
			w.WriteHeader(http.StatusForbidden)
			_, _ = w.Write([]byte(`{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": 403, "message": "not for you"}`))
		case requests.Add(1) == 1:
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			_, _ = w.Write([]byte(`{"items": [{}]}`))
		}
	}))
	defer server.Close()
	client := &Client{Interface: kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL})}
	if got := client.ReadCeph(t.Context()); got.Problem != "not for you" || requests.Load() != 2 {
		t.Errorf("got %+v after %d lists", got, requests.Load())
	}
	if _, err := client.readCephPools(t.Context()); err == nil || err.Error() != "listing cephblockpools: not for you" {
		t.Errorf("got %v", err)
	}
}

type crdSchema struct {
	Type                 string               `yaml:"type"`
	Properties           map[string]crdSchema `yaml:"properties"`
	Items                *crdSchema           `yaml:"items"`
	AdditionalProperties *crdSchema           `yaml:"additionalProperties"`
}

// A misspelt field would decode as absent, and a gate would pass on its default.
func TestRookAndFluxFieldsAreInTheirCRDs(t *testing.T) {
	type blockPool struct {
		Spec cephPool `json:"spec"`
	}
	for file, decoded := range map[string]reflect.Type{
		"rook/ceph.rook.io_cephclusters.yaml":                  reflect.TypeFor[cephCluster](),
		"rook/ceph.rook.io_cephblockpools.yaml":                reflect.TypeFor[blockPool](),
		"flux/kustomize.toolkit.fluxcd.io_kustomizations.yaml": reflect.TypeFor[kustomization](),
	} {
		text, err := os.ReadFile(testenv.Shared(t, "reference/crds/"+file))
		if err != nil {
			t.Fatal(err)
		}
		var crd struct {
			Spec struct {
				Versions []struct {
					Name   string               `yaml:"name"`
					Schema map[string]crdSchema `yaml:"schema"`
				} `yaml:"versions"`
			} `yaml:"spec"`
		}
		if err := yaml.Unmarshal(text, &crd); err != nil || len(crd.Spec.Versions) == 0 || crd.Spec.Versions[0].Name != "v1" {
			t.Fatalf("%s has no v1: %v", file, err)
		}
		fitsCRD(t, file, decoded, crd.Spec.Versions[0].Schema["openAPIV3Schema"])
	}
}

func fitsCRD(t *testing.T, at string, decoded reflect.Type, schema crdSchema) {
	t.Helper()
	if decoded.Kind() == reflect.Pointer {
		decoded = decoded.Elem()
	}
	kinds := map[reflect.Kind]string{
		reflect.Struct: "object", reflect.Map: "object", reflect.Slice: "array",
		reflect.String: "string", reflect.Bool: "boolean", reflect.Int: "integer",
	}
	switch opaque := strings.HasSuffix(at, ".metadata") || decoded == reflect.TypeFor[json.RawMessage](); {
	case opaque && schema.Type == "object":
	case schema.Type != kinds[decoded.Kind()]:
		t.Errorf("%s is %q in the CRD, and decoded as %s", at, schema.Type, decoded.Kind())
	case decoded.Kind() == reflect.Slice:
		fitsCRD(t, at+"[]", decoded.Elem(), *schema.Items)
	case decoded.Kind() == reflect.Map:
		fitsCRD(t, at+".*", decoded.Elem(), *schema.AdditionalProperties)
	case decoded.Kind() == reflect.Struct:
		for _, field := range reflect.VisibleFields(decoded) {
			if name := field.Tag.Get("json"); !field.Anonymous {
				fitsCRD(t, at+"."+name, field.Type, schema.Properties[name])
			}
		}
	}
}

package kube

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/talward/talward/internal/model/facts"
)

// answering returns a client of a server that has some YAML for each path and
// query. An empty answer is a refusal, and any other request is not found.
func answering(t *testing.T, answers map[string]string) *Client {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, known := answers[r.URL.RequestURI()]
		if !known {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		if answer == "" {
			w.WriteHeader(http.StatusForbidden)
			answer = "{kind: Status, apiVersion: v1, status: Failure, code: 403, message: not for you}"
		}
		body, err := yaml.ToJSON([]byte("---\n" + answer))
		if err != nil {
			t.Errorf("%s: %v", r.URL, err)
		}
		_, _ = w.Write(body)
	}))
	t.Cleanup(server.Close)
	clientset, err := kubernetes.NewForConfig(&rest.Config{Host: server.URL, QPS: -1})
	if err != nil {
		t.Fatal(err)
	}
	return &Client{Interface: clientset}
}

const (
	nodeW1     = "/api/v1/nodes/w1"
	allVolumes = "/api/v1/persistentvolumes"
	podsOnW1   = "/api/v1/pods?fieldSelector=spec.nodeName%3Dw1"
)

func claimAnswers(volumes string) map[string]string {
	return map[string]string{
		nodeW1:     "metadata: {name: w1, labels: {kubernetes.io/hostname: host1, zone: a}}",
		allVolumes: "items: [" + volumes + "]",
		podsOnW1: `
items:
- metadata: {namespace: db, name: pg}
  spec:
    initContainers: [{volumeMounts: [{name: init}]}]
    containers: [{volumeMounts: [{name: rw}, {name: ro, readOnly: true}, {name: socket}]}]
    volumes:
    - {name: claim, persistentVolumeClaim: {claimName: used}}
    - {name: init, hostPath: {path: /var/init, type: DirectoryOrCreate}}
    - {name: rw, hostPath: {path: /var/rw/}}
    - {name: ro, hostPath: {path: /var/ro}}
    - {name: unmounted, hostPath: {path: /var/unmounted}}
    - {name: socket, hostPath: {path: /var/x.sock, type: Socket}}`,
	}
}

func TestWhichVolumesLiveOnANode(t *testing.T) {
	const local, hostPath = "local: {path: /var/x}, ", "hostPath: {path: /var/x}, "
	affinity := func(terms ...string) string {
		return "nodeAffinity: {required: {nodeSelectorTerms: [" + strings.Join(terms, ", ") + "]}}"
	}
	label := func(key, operator, values string) string {
		return fmt.Sprintf("{matchExpressions: [{key: %s, operator: %s, values: [%s]}]}", key, operator, values)
	}
	host := func(values string) string { return label("kubernetes.io/hostname", "In", values) }
	for _, c := range []struct {
		spec, annotations string
		here, onceDeleted bool
	}{
		{local + affinity(host("host1")), "", true, false},
		{local + affinity(host("w2")), "", false, false},
		{local + affinity(host("w2"), host("w1, host1")), "", true, true},
		{local + affinity(label("zone", "In", "a")), "", true, false},
		{local + affinity(label("zone", "NotIn", "a")), "", false, true},
		{local + affinity(label("zone", "Odd", "a")), "", true, true},
		{local + affinity("{matchExpressions: [{key: zone, operator: Exists}, {key: rack, operator: Exists}]}"), "", false, false},
		{local + affinity(label("openebs.io/nodename", "In", "w1")), "", true, true},
		{hostPath + affinity("{matchFields: [{key: metadata.name, operator: In, values: [w1]}]}"), "", true, true},
		{hostPath + affinity("{matchFields: [{key: metadata.name, operator: In, values: [w2]}]}"), "", false, false},
		{hostPath + "claimRef: {namespace: db, name: used}", "", true, true},
		{hostPath + "claimRef: {namespace: other, name: used}", "", false, false},
		{hostPath, "local.path.provisioner/selected-node: w1", true, true},
		{"nfs: {path: /x}, claimRef: {namespace: db, name: used}", "", false, false},
		{"csi: {driver: topolvm.io}, " + affinity(label("topology.topolvm.io/node", "In", "w1")), "", true, true},
		{"csi: {driver: mirrored}, " + affinity(host("host1"), host("w2")), "", false, false},
		{"csi: {driver: cloud}, " + affinity(label("zone", "In", "a")), "", false, false},
		{"csi: {driver: driver.longhorn.io}, " + affinity(host("host1")), "", false, false},
	} {
		for deleted, want := range map[bool]bool{false: c.here, true: c.onceDeleted} {
			answers := claimAnswers("{metadata: {annotations: {" + c.annotations + "}}, spec: {" + c.spec + "}}")
			if deleted {
				delete(answers, nodeW1)
			}
			if got := answering(t, answers).ReadClaims(t.Context(), "w1"); got.Problem != "" || (len(got.Volumes) == 1) != want {
				t.Errorf("%s, Node deleted %t: got %+v", c.spec, deleted, got)
			}
		}
	}
}

func TestReadClaims(t *testing.T) {
	got := answering(t, claimAnswers(`{
  metadata: {name: pv-1, annotations: {pv.kubernetes.io/provisioned-by: rancher.io/local-path, local.path.provisioner/selected-node: w1}},
  spec: {hostPath: {path: /opt/x/}, capacity: {storage: 2Gi}, claimRef: {namespace: db, name: old}},
  status: {phase: Released}}`)).ReadClaims(t.Context(), "w1")
	want := facts.Claims{
		Node: "w1",
		Volumes: []facts.Claim{
			{Name: "db/old", Volume: "pv-1", Released: true, Size: 2 << 30, Path: "/opt/x", Provisioner: "rancher.io/local-path"},
		},
		HostPaths: []facts.HostPath{{Pod: "db/pg", Path: "/var/init"}, {Pod: "db/pg", Path: "/var/rw"}},
		ReadOnly:  []facts.HostPath{{Pod: "db/pg", Path: "/var/ro"}, {Pod: "db/pg", Path: "/var/unmounted"}, {Pod: "db/pg", Path: "/var/x.sock"}},
		Wandering: []facts.HostPath{{Pod: "pod db/pg", Path: "/var/init"}, {Pod: "pod db/pg", Path: "/var/rw"}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	for _, refused := range []string{nodeW1, allVolumes, podsOnW1} {
		answers := claimAnswers("")
		answers[refused] = ""
		if got := answering(t, answers).ReadClaims(t.Context(), "w1"); got.Problem != "not for you" {
			t.Errorf("%s refused: got %+v", refused, got)
		}
	}
}

func TestAHostPathVolumeThatNothingPlacesIsListed(t *testing.T) {
	got := answering(t, claimAnswers(`
  {spec: {hostPath: {path: /var/a}, claimRef: {namespace: db, name: idle}}},
  {spec: {hostPath: {path: /var/b}, claimRef: {namespace: db, name: used}}},
  {spec: {hostPath: {path: /var/c}}},
  {metadata: {annotations: {local.path.provisioner/selected-node: w2}},
   spec: {hostPath: {path: /var/d}, claimRef: {namespace: db, name: far}}}`)).ReadClaims(t.Context(), "w1")
	if want := []facts.Claim{{Name: "db/idle", Path: "/var/a"}, {Path: "/var/c"}}; !reflect.DeepEqual(got.Unplaced, want) {
		t.Errorf("got %+v", got)
	}
}

package kube

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"
)

func TestADrainEvictsTheVeryPodAndSaysWhyItStays(t *testing.T) {
	const held = "pod db/pg-0, held by disruption budget db/pg (2 healthy, 2 needed)"
	for _, c := range []struct {
		name         string
		code         int
		status, want string
	}{
		{"a budget", 429, `"details": {"causes": [{"reason": "DisruptionBudget"}]}`, held},
		{"a successor has the name", 409, `"reason": "Conflict"`, held},
		{"two budgets", 500, `"message": "more than one budget"`, "pod db/pg-0, whose eviction fails (more than one budget)"},
		{"a terminating namespace", 403, `"message": "db is being\nterminated"`, "pod db/pg-0, whose eviction fails (db is being terminated)"},
		{"a webhook", 429, `"message": "migrating first"`, "pod db/pg-0, whose eviction fails (migrating first)"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var evictions atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				switch r.Method + " " + r.URL.Path {
				case "GET /api/v1/pods":
					_, _ = io.WriteString(w, `{"items": [{"metadata": {"namespace": "db", "name": "pg-0", "uid": "first"}},
						{"metadata": {"namespace": "db", "name": "ending", "uid": "other", "deletionTimestamp": "2026-01-01T00:00:00Z"}}]}`)
				case "GET /apis/policy/v1/poddisruptionbudgets":
					_, _ = io.WriteString(w, `{"items": [{"metadata": {"namespace": "db", "name": "pg"}, "spec": {"selector": {}},
						"status": {"currentHealthy": 2, "desiredHealthy": 2}}]}`)
				case "POST /api/v1/namespaces/db/pods/pg-0/eviction":
					evictions.Add(1)
					var eviction policyv1.Eviction
					body, _ := io.ReadAll(r.Body)
					if json.Unmarshal(body, &eviction) != nil || eviction.Kind != "Eviction" ||
						!strings.Contains(string(body), `"preconditions":{"uid":"first"}`) {
						t.Errorf("the eviction is %s", body)
					}
					w.Header().Set("Retry-After", "0")
					w.WriteHeader(c.code)
					_, _ = io.WriteString(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", `+c.status+`}`)
				default:
					t.Errorf("%s %s", r.Method, r.URL)
				}
			}))
			defer server.Close()
			client := &Client{Interface: kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL, QPS: -1})}
			drain := client.NewDrain("w1", Conditions{KubeletRuns: true})
			for _, round := range []struct {
				asked time.Time
				sent  int32
			}{{time.Time{}, 1}, {time.Now().Add(time.Hour), 1}, {time.Time{}, 2}} {
				drain.asked = round.asked
				pods, err := drain.Advance(t.Context())
				if err != nil || len(pods) != 2 || pods[0].String() != c.want || evictions.Load() != round.sent {
					t.Fatalf("got %v, %v after %d evictions", pods, err, evictions.Load())
				}
			}
		})
	}
}

func TestAPodThatAWipeLeftBehindMayServeAgain(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db", UID: "db"}, Spec: corev1.PodSpec{NodeName: "w1"}}
	api := fake.NewSimpleClientset(pod)
	drain := (&Client{Interface: api}).NewDrain("w1", Conditions{KubeletRuns: true, Wipe: true})
	// Its budget has just refused the eviction.
	drain.start, drain.asked = time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	if left, err := drain.Advance(t.Context()); err != nil || len(left) > 0 {
		t.Fatalf("the drain waits for %v: %v", left, err)
	}
	for want, ready := range []corev1.ConditionStatus{corev1.ConditionFalse, corev1.ConditionTrue} {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}
		_, err := api.CoreV1().Pods("shop").UpdateStatus(t.Context(), pod, metav1.UpdateOptions{})
		if arrived, listErr := drain.Arrivals(t.Context()); err != nil || listErr != nil || len(arrived) != want {
			t.Errorf("with Ready %s, got %v, %v, %v", ready, arrived, err, listErr)
		}
	}
}

func TestADrainLeavesWhatWouldNeverGo(t *testing.T) {
	ownedBy := func(apiVersion, kind string) metav1.ObjectMeta {
		return metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Controller: new(true)}}}
	}
	deleted := func(ago time.Duration) metav1.ObjectMeta {
		return metav1.ObjectMeta{DeletionTimestamp: &metav1.Time{Time: time.Now().Add(-ago)}}
	}
	for name, c := range map[string]struct {
		pod                metav1.ObjectMeta
		phase              corev1.PodPhase
		deadKubelet, stays bool
	}{
		"no controller":                {},
		"a ReplicaSet's":               {pod: ownedBy("apps/v1", "ReplicaSet")},
		"a DaemonSet's":                {pod: ownedBy("apps/v1", "DaemonSet"), stays: true},
		"a DaemonSet's, failed":        {pod: ownedBy("apps/v1", "DaemonSet"), phase: corev1.PodFailed},
		"another group's DaemonSet":    {pod: ownedBy("example.com/v1", "DaemonSet")},
		"static":                       {pod: metav1.ObjectMeta{Annotations: map[string]string{corev1.MirrorPodAnnotationKey: ""}}, stays: true},
		"overdue":                      {pod: deleted(time.Hour)},
		"overdue on a dead kubelet":    {pod: deleted(time.Hour), deadKubelet: true, stays: true},
		"in its grace, kubelet silent": {pod: deleted(-time.Hour), deadKubelet: true},
	} {
		drain := new(Client).NewDrain("w1", Conditions{KubeletRuns: !c.deadKubelet})
		if stays := drain.stays(corev1.Pod{ObjectMeta: c.pod, Status: corev1.PodStatus{Phase: c.phase}}); stays != c.stays {
			t.Errorf("%s: stays is %t", name, stays)
		}
	}
}

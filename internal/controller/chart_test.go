package controller_test

import (
	"cmp"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/talward/talward/internal/cluster/kube"
	"github.com/talward/talward/internal/lab/testenv"
)

func helm(t *testing.T, command string, args ...string) (string, error) {
	t.Helper()
	testenv.Require(t, "helm")
	// go test's cache notices only the files that the test itself reads.
	chart := t.TempDir()
	if err := os.CopyFS(chart, os.DirFS("../../charts/talward-controller")); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "helm", append([]string{command, chart, "--kube-version", "1.34.3"}, args...)...)
	text, err := cmd.CombinedOutput()
	return string(text), err
}

func roles(t *testing.T, manifests string) (all []rbacv1.Role) {
	t.Helper()
	for decoder := kubeyaml.NewYAMLToJSONDecoder(strings.NewReader(manifests)); ; {
		var role rbacv1.Role
		if err := decoder.Decode(&role); errors.Is(err, io.EOF) {
			return all
		} else if err != nil {
			t.Fatal(err)
		}
		all = append(all, role)
	}
}

// grants returns every "verb resource" of the chart's roles.
func grants(t *testing.T, manifests string) (all []string) {
	t.Helper()
	for _, role := range roles(t, manifests) {
		for _, rule := range role.Rules {
			for _, resource := range rule.Resources {
				for _, verb := range rule.Verbs {
					all = append(all, verb+" "+resource)
				}
			}
		}
	}
	return all
}

func TestTheChartLints(t *testing.T) {
	for _, values := range []string{
		"talos.enabled=false", "talos.enabled=true,metrics.serviceMonitor=true",
		"agent.enabled=false,talos.enabled=true,talos.existingSecret=mine",
	} {
		if text, err := helm(t, "lint", "--strict", "--set", values); err != nil {
			t.Errorf("%s: %s", values, text)
		}
	}
	for _, values := range []string{"talos.enable=true", "agent.interval=often", "metrics.port=8081"} {
		if text, err := helm(t, "template", "--set", values); err == nil || !strings.Contains(text, "schema") {
			t.Errorf("the schema takes %s", values)
		}
	}
}

func TestTheDefaultInstallCanChangeNoMachine(t *testing.T) {
	text, err := helm(t, "template")
	if err != nil || !strings.Contains(text, "ghcr.io/talward/talward-controller:v") ||
		strings.Contains(text, "talos.dev/") || strings.Contains(text, "--talos-secret") {
		t.Fatalf("%v: %s", err, text)
	}
	writes := []string{
		"create events", "patch events", "create leases", "update leases", "patch nodes",
		"update nodeprofiles/status", "create nodereports", "patch nodereports", "delete nodereports",
		// To refuse a NodeRepair, and to take its finalizer off.
		"patch noderepairs/status", "patch noderepairpolicies/status", "patch noderepairs",
	}
	for _, grant := range grants(t, text) {
		verb, resource, _ := strings.Cut(grant, " ")
		reads := slices.Contains([]string{"get", "list", "watch"}, verb)
		if reads && slices.Contains([]string{"secrets", "pods", "nodes/proxy", "*"}, resource) || !reads && !slices.Contains(writes, grant) {
			t.Errorf("the default install grants %s", grant)
		}
	}
	text, err = helm(t, "template", "--set", "talos.enabled=true,agent.readKubelet=false")
	if all := grants(t, text); err != nil || !slices.Contains(all, "get secrets") || slices.ContainsFunc(all, func(grant string) bool {
		return slices.Contains([]string{"get nodes/proxy", "get nodes/configz", "list secrets"}, grant)
	}) {
		t.Errorf("with Talos access, the chart grants %v (%v)", all, err)
	}
}

// The lab has no Rook or Longhorn, so there the gates stop after their first request.
func TestTheChartLetsTheStorageGatesRead(t *testing.T) {
	text, err := helm(t, "template", "--set", "talos.enabled=true")
	if err != nil {
		t.Fatal(text)
	}
	var rules []rbacv1.PolicyRule
	for _, role := range roles(t, text) {
		if role.Kind == "ClusterRole" && strings.HasPrefix(role.Name, "talward-controller") {
			rules = append(rules, role.Rules...)
		}
	}
	answers := map[string]string{
		"cephclusters": `{"items": [{"metadata": {"namespace": "ceph", "name": "main"}}]}`,
		"deployments":  `{"items": [{"metadata": {"labels": {"ceph.rook.io/pvc": "set-0"}}}]}`,
	}
	route := regexp.MustCompile(`^/(?:api|apis/([^/]+))/[^/]+(?:/namespaces/[^/]+)?/([^/]+)(?:/([^/]+))?$`)
	var asked sync.Map
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		match := route.FindStringSubmatch(r.URL.Path)
		if match == nil || r.Method != http.MethodGet {
			t.Errorf("a gate sends %s %s", r.Method, r.URL)
			return
		}
		need := rbacv1.PolicyRule{Verbs: []string{"list"}, APIGroups: match[1:2], Resources: match[2:3]}
		if match[3] != "" {
			need.Verbs, need.ResourceNames = []string{"get"}, match[3:]
		}
		if allowed, _ := validation.Covers(rules, []rbacv1.PolicyRule{need}); !allowed {
			t.Errorf("the chart does not allow %s", r.URL)
		}
		asked.Store(match[2], true)
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, cmp.Or(answers[match[2]], "{}"))
	}))
	defer server.Close()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	restConfig := &rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{CAData: authority}}
	client, err := kube.ForConfig(restConfig, nil, kube.Options{DialTimeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	ceph := client.ReadCeph(t.Context())
	problem := ceph.Problem + ceph.FluxProblem + client.ReadLonghorn(t.Context()).Problem + client.ReadClaims(t.Context(), "w1").Problem
	if problem != "" {
		t.Errorf("a gate stopped reading: %s", problem)
	}
	for _, resource := range []string{"cephobjectzones", "configmaps", "kustomizations", "replicas"} {
		if _, found := asked.Load(resource); !found {
			t.Errorf("no gate came as far as %s", resource)
		}
	}
}

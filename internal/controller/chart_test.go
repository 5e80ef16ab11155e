package controller_test

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/talward/talward/internal/testenv"
)

func helm(t *testing.T, command string, args ...string) (string, error) {
	t.Helper()
	testenv.Require(t, "helm")
	// go test's cache notices only the files that the test itself reads.
	chart := t.TempDir()
	if err := os.CopyFS(chart, os.DirFS("../../charts/talward-controller")); err != nil {
		t.Fatal(err)
	}
	text, err := exec.CommandContext(t.Context(), "helm", append([]string{command, chart, "--kube-version", "1.34.3"}, args...)...).CombinedOutput()
	return string(text), err
}

// grants returns every "verb resource" of the chart's roles.
func grants(t *testing.T, manifests string) (all []string) {
	t.Helper()
	for decoder := kubeyaml.NewYAMLToJSONDecoder(strings.NewReader(manifests)); ; {
		var role rbacv1.Role
		if err := decoder.Decode(&role); errors.Is(err, io.EOF) {
			return all
		} else if err != nil {
			t.Fatal(err)
		}
		for _, rule := range role.Rules {
			for _, resource := range rule.Resources {
				for _, verb := range rule.Verbs {
					all = append(all, verb+" "+resource)
				}
			}
		}
	}
}

func TestTheChartLints(t *testing.T) {
	for _, values := range []string{"talos.enabled=false", "talos.enabled=true,metrics.serviceMonitor=true", "agent.enabled=false,talos.enabled=true,talos.existingSecret=mine"} {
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
	if err != nil || !strings.Contains(text, "ghcr.io/talward/talward-controller:v") || strings.Contains(text, "talos.dev/") || strings.Contains(text, "--talos-secret") {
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

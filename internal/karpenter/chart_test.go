package karpenter

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/talward/talward/internal/lab/testenv"
)

const chart = "../../charts/talward-karpenter"

func objects(t *testing.T, text []byte) (all []unstructured.Unstructured) {
	t.Helper()
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(text)); ; {
		var object unstructured.Unstructured
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return all
		} else if err != nil {
			t.Fatal(err)
		} else if object.Object != nil {
			all = append(all, object)
		}
	}
}

func helm(t *testing.T, command, values string) ([]byte, error) {
	t.Helper()
	testenv.Require(t, "helm")
	run := exec.CommandContext(t.Context(), "helm", append(strings.Fields(command), chart, "--namespace=karpenter", "--values=-")...)
	run.Stdin, run.Env = strings.NewReader(values), append(os.Environ(), "KUBECONFIG="+os.DevNull)
	return run.CombinedOutput()
}

func TestTheChart(t *testing.T) {
	const values = `
clusterName: test
userDataSecrets: [{namespace: a, name: one}, {namespace: b, name: two}, {namespace: a, name: three}]
settings: {featureGates: {NodeOverlay: true, CapacityBuffer: true}, dynamicResources: true}
serviceMonitor: {enabled: true}
`
	if out, err := helm(t, "lint --strict", values); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	for _, bad := range []string{
		"{}", "clusterName: a b", "{clusterName: a, token: b}", "{clusterName: a, userDataSecrets: [{namespace: a, name: ''}]}",
	} {
		if out, err := helm(t, "template", bad); err == nil || !bytes.Contains(out, []byte("schema")) {
			t.Errorf("the values %s give %v\n%s", bad, err, out)
		}
	}

	out, err := helm(t, "template", values)
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	var secrets []string
	var deployment appsv1.Deployment
	for _, object := range objects(t, out) {
		var role rbacv1.Role
		switch object.GetKind() {
		case "Role", "ClusterRole":
			err = runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, &role, true)
		case "Deployment":
			err = runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, &deployment, true)
		}
		if err != nil {
			t.Fatal(err)
		}
		for _, rule := range role.Rules {
			if slices.Contains(rule.Resources, "secrets") || slices.Contains(rule.Resources, "*") {
				secrets = append(secrets, fmt.Sprint(role.Namespace, rule.ResourceNames, rule.Verbs))
			}
		}
	}
	if got, want := strings.Join(secrets, ", "), "a[one three] [get], b[two] [get]"; got != want {
		t.Errorf("the rights to Secrets are %s, want %s", got, want)
	}

	// Each setting must reach the provider under its name, with the provider's own default.
	fromChart := map[string]string{}
	asked := map[string]bool{"LOG_LEVEL": true, "FEATURE_GATES": true, "IGNORE_DRA_REQUESTS": true, "MEMORY_LIMIT": true,
		"METRICS_PORT": true, "HEALTH_PROBE_PORT": true, "LEADER_ELECTION_NAMESPACE": true}
	for _, variable := range deployment.Spec.Template.Spec.Containers[0].Env {
		fromChart[variable.Name] = variable.Value
	}
	fromChart["HCLOUD_TOKEN"] = "token"
	got := must(ReadSettings(func(name string) string { asked[name] = true; return fromChart[name] }))
	want := must(ReadSettings(func(name string) string {
		return map[string]string{"HCLOUD_TOKEN": "token", "CLUSTER_NAME": "test"}[name]
	}))
	if got != want {
		t.Errorf("the chart's settings are %+v, and the defaults %+v", got, want)
	}
	for name := range fromChart {
		if !asked[name] {
			t.Errorf("nothing reads %s", name)
		}
	}
}

func TestTheCRDAcceptsWhatTheOtherProvidersDoes(t *testing.T) {
	const file = "/karpenter.hetzner.cloud_hcloudnodeclasses.yaml"
	published := must(os.ReadFile(testenv.Shared(t, "reference/crds/karpenter-provider-hetzner") + file))
	reference := objects(t, published)[0].Object["spec"].(map[string]any)
	own := objects(t, must(os.ReadFile(chart+"/crds"+file)))[0].Object["spec"].(map[string]any)
	for _, key := range []string{"group", "names", "scope"} {
		if !reflect.DeepEqual(own[key], reference[key]) {
			t.Errorf("%s is %v, want %v", key, own[key], reference[key])
		}
	}
	served := func(spec map[string]any) map[string]any { return spec["versions"].([]any)[0].(map[string]any) }
	for _, key := range []string{"name", "served", "storage", "subresources"} {
		if !reflect.DeepEqual(served(own)[key], served(reference)[key]) {
			t.Errorf("the version's %s differs", key)
		}
	}
	schema := func(spec map[string]any) any { return served(spec)["schema"].(map[string]any)["openAPIV3Schema"] }
	compareSchemas(t, "", schema(own), schema(reference))
}

// compareSchemas allows more fields and other descriptions. Every rule and default, required included, must be the same.
func compareSchemas(t *testing.T, path string, ownSchema, referenceSchema any) {
	t.Helper()
	own, exists := ownSchema.(map[string]any)
	reference, _ := referenceSchema.(map[string]any)
	if !exists {
		t.Errorf("%s is missing", path)
		return
	}
	for key := range own {
		if _, shared := reference[key]; !shared && key != "description" {
			t.Errorf("%s has the further rule %s", path, key)
		}
	}
	for key, want := range reference {
		switch key {
		case "description":
		case "items", "additionalProperties":
			compareSchemas(t, path+"[]", own[key], want)
		case "properties":
			fields, _ := own[key].(map[string]any)
			for name, field := range want.(map[string]any) {
				compareSchemas(t, path+"."+name, fields[name], field)
			}
		default:
			if !reflect.DeepEqual(own[key], want) {
				t.Errorf("%s has %s %v, want %v", path, key, own[key], want)
			}
		}
	}
}

package e2e

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/kube"
	"github.com/talward/talward/internal/talos"
	"github.com/talward/talward/internal/testenv"
)

func TestSyncingManifestsLeavesWhatOthersHaveTaken(t *testing.T) {
	w := newCluster(t, shape{controlPlanes: 1})
	credentials, err := w.bundle.KubernetesAdmin("test", time.Hour)
	w.must(err)
	address := net.JoinHostPort(w.address("cp1"), "6443")
	client, err := kube.New("https://"+address, []string{address}, credentials, time.Minute)
	w.must(err)
	defer client.Close()

	admin, err := w.bundle.TalosAdmin(time.Hour)
	w.must(err)
	dialer, err := talos.NewDialer(admin, nil, time.Minute)
	w.must(err)
	conn, err := dialer.Dial(t.Context(), w.address("cp1"))
	w.must(err)
	defer conn.Close()
	own, err := conn.Manifests(t.Context())
	w.must(err)
	w.has(kube.ProxyImage(own), "kube-proxy:v1.")
	if _, findings, err := client.SyncManifests(t.Context(), own); err != nil || len(findings) > 0 {
		t.Errorf("Talos's own manifests: %v, %v", findings, err)
	}

	// Each $ is the release of the manifests.
	const pods = `selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}},
  spec: {tolerations: [{operator: Exists}], containers: [{name: c, image: "example.com/c:$"}]}}`
	settings := func(name string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}, data: {key: v$, only$: x}}"
	}
	secret := func(name, more string) string {
		return "{apiVersion: v1, kind: Secret, metadata: {name: " + name + "}, stringData: {key: hush-hush-$}" + more + "}"
	}
	documents := []string{
		settings("plain"), settings("updated"), settings("edited"), settings("helm"), settings("flux"),
		secret("plain", ""), secret("edited", ""), secret("fixed", ", immutable: true"),
		"{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: daemons}, spec: {" + fmt.Sprintf(pods, "daemons") + "}}",
		"{apiVersion: apps/v1, kind: Deployment, metadata: {name: scaled}, spec: {replicas: 1, " + fmt.Sprintf(pods, "scaled") + "}}",
		"{apiVersion: v1, kind: Service, metadata: {name: same}, spec: {ports: [{port: 53}]}}",
	}
	release := func(n string) (objects []*unstructured.Unstructured) {
		for _, document := range documents {
			object := &unstructured.Unstructured{}
			w.must(yaml.Unmarshal([]byte(strings.ReplaceAll(document, "$", n)), &object.Object))
			objects = append(objects, object)
		}
		return objects
	}

	// Talos 1.12 creates the objects, and then others get to work.
	testenv.WriteFiles(t, w.dir, map[string]string{"first.yaml": "# 1\n" + strings.ReplaceAll(strings.Join(documents, "\n---\n"), "$", "1")})
	w.kubectl("create", "--field-manager=talos", "-f", "first.yaml")
	w.kubectl("patch", "configmap/updated", "--field-manager=talosctl-linux-amd64", "-p", `{"data": {"key": "v1.5"}}`)
	w.kubectl("patch", "configmap/edited", "secret/edited", "-p", `{"data": {"key": "bWluZQ=="}}`)
	w.kubectl("annotate", "configmap/helm", "meta.helm.sh/release-name=cni")
	w.kubectl("label", "configmap/flux", "kustomize.toolkit.fluxcd.io/name=cni")
	w.kubectl("scale", "deployment/scaled", "--replicas=2")
	const inventory = "talos-bootstrap-manifests-inventory"
	_, _ = w.try("kubectl", "create", "configmap", "-n", "kube-system", inventory)
	w.kubectl("patch", "configmap", "-n", "kube-system", inventory, "-p", `{"data": {"default_deleted__ConfigMap": ""}}`)

	documents = append(documents, settings("deleted"),
		"{apiVersion: v1, kind: Secret, metadata: {name: broken}, data: [hush-hush]}",
		"{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, namespace: fresh}}",
		`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com}, spec: {group: example.com,
  scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`,
		"{apiVersion: v1, kind: Namespace, metadata: {name: fresh, namespace: stray}}")
	changed, findings, err := client.SyncManifests(t.Context(), release("2"))
	w.must(err)
	w.equal("changed", strings.Join(changed, ", "), "Namespace fresh, CustomResourceDefinition widgets.example.com, ConfigMap default/plain, "+
		"ConfigMap default/updated, Secret default/plain, DaemonSet default/daemons, Deployment default/scaled, Widget fresh/w")
	if text := findings.Error(); len(findings) != 6 || findings.HasErrors() || strings.Contains(text, "hush") || strings.Contains(text, "aHVzaC1odXNo") {
		t.Errorf("got %v", findings)
	}
	w.has(findings.Error(), "Secret default/fixed stays", "does not take Secret default/broken", "managed by Helm", "managed by Flux", "ConfigMap default/deleted",
		"edited by kubectl-patch (data.key)", "ConfigMap default/edited, Secret default/edited")
	w.equal("the ConfigMaps", w.kubectl("get", "configmap", "plain", "updated", "edited", "helm", "flux", "-o", "jsonpath={.items[*].data}"),
		`{"key":"v2","only2":"x"} {"key":"v2","only2":"x"} {"key":"bWluZQ==","only1":"x"} {"key":"v1","only1":"x"} {"key":"v1","only1":"x"}`)

	w.eventually("the rollouts", func() bool {
		pending, err := client.RolledOut(t.Context(), release("2"))
		w.must(err)
		return pending == ""
	})
	w.equal("the updated pods", w.kubectl("get", "daemonset/daemons", "deployment/scaled", "-o",
		"jsonpath={.items[0].status.updatedNumberScheduled} {.items[1].status.updatedReplicas}"), "1 2")

	documents = append(documents, "{apiVersion: example.com/v2, kind: Widget, metadata: {name: unserved}}")
	changed, again, err := client.SyncManifests(t.Context(), release("2"))
	if err != nil || len(changed) > 0 || len(again) != len(findings)+1 || !again.Has(finding.ManifestRefused) {
		t.Errorf("a second sync changed %v: %v, %v", changed, again, err)
	}

	if seen := client.ReadDeprecated(t.Context()); seen.Read != 1 || len(seen.Problems) > 0 {
		t.Errorf("got %+v", seen)
	}
}

package e2e

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/cluster/kube"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/plan"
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
	rendered, err := conn.Manifests(t.Context())
	w.must(err)
	own := plan.InSync(journal.Sync{All: true}, rendered)
	w.has(kube.ProxyImage(own), "kube-proxy:v1.")
	if _, findings, err := client.SyncManifests(t.Context(), own, nil); err != nil || len(findings) > 0 {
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
  scope: Namespaced, names: {kind: Widget, plural: widgets},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`,
		"{apiVersion: v1, kind: Namespace, metadata: {name: fresh, namespace: stray}}")
	changed, findings, err := client.SyncManifests(t.Context(), release("2"), nil)
	w.must(err)
	w.equal("changed", fmt.Sprint(changed), "[Namespace fresh CustomResourceDefinition widgets.example.com ConfigMap default/plain "+
		"ConfigMap default/updated Secret default/plain DaemonSet default/daemons Deployment default/scaled Widget fresh/w]")
	text := findings.Error()
	if len(findings) != 6 || findings.HasErrors() || strings.Contains(text, "hush") || strings.Contains(text, "aHVzaC1odXNo") {
		t.Errorf("got %v", findings)
	}
	w.has(findings.Error(), "Secret default/fixed stays", "does not take Secret default/broken", "managed by Helm", "managed by Flux",
		"ConfigMap default/deleted", "edited by kubectl-patch (data.key)", "ConfigMap default/edited, Secret default/edited")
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
	changed, again, err := client.SyncManifests(t.Context(), release("2"), nil)
	if err != nil || len(changed) > 0 || len(again) != len(findings)+1 || !again.Has(finding.ManifestRefused) {
		t.Errorf("a second sync changed %v: %v, %v", changed, again, err)
	}

	if seen := client.ReadDeprecated(t.Context()); seen.Read != 1 || len(seen.Problems) > 0 {
		t.Errorf("got %+v", seen)
	}
}

// inlineManifest is a patch. Each object is "APIVERSION KIND NAME", and then any more YAML.
func inlineManifest(objects ...string) string {
	var documents []string
	for _, object := range objects {
		words := append(strings.SplitN(object, " ", 4), "")
		documents = append(documents, fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s}\n%s\n", words[0], words[1], words[2], words[3]))
	}
	return fmt.Sprintf("{cluster: {inlineManifests: [{name: app, contents: %q}]}}", strings.Join(documents, "---\n"))
}

func TestEditsOfTheBootstrapManifestsTakeEffect(t *testing.T) {
	const claim = "v1 PersistentVolumeClaim data spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
	const fixed = "v1 Secret fixed immutable: true\nstringData: {key: hush-one}"
	// Talos 1.12 keeps no inventory of what it has created.
	for _, release := range []string{"v1.12.6", "v1.13.9"} {
		t.Run(release, func(t *testing.T) {
			w := newWorld(t, shape{controlPlanes: 2, talos: release})
			w.patch(inlineManifest("v1 ConfigMap edited data: {key: one}", "v1 ConfigMap dropped data: {a: b}", "v1 ConfigMap adopted data: {a: b}",
				"v1 ConfigMap written data: {a: b}", "v1 Namespace kept", claim, fixed))
			w.talward(0, "apply", "--yes")
			w.eventually("Talos to create the objects", func() bool {
				_, err := w.try("kubectl", "get", "configmap/written", "pvc/data", "secret/fixed")
				return err == nil
			})
			w.kubectl("annotate", "configmap/adopted", "meta.helm.sh/release-name=app")
			w.kubectl("patch", "configmap/written", "-p", `{"data": {"key": "mine"}}`)
			system := func(args ...string) string {
				return w.kubectl(append([]string{"-n", "kube-system", "get"}, args...)...)
			}
			oldToken := w.bundle.Secrets.BootstrapToken
			joins := func(token string) bool {
				review := fmt.Sprintf(`{"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": %q}}`, token)
				testenv.WriteFiles(t, w.dir, map[string]string{"review.json": review})
				return w.kubectl("create", "-f", "review.json", "-o", "jsonpath={.status.authenticated}") == "true"
			}
			w.equal("whether the first token lets a node join", joins(oldToken), true)

			const newToken = "abcdef.0123456789abcdef"
			cluster := "{cluster: {token: " + newToken + ", proxy: {mode: ipvs}, coreDNS: {image: 'example.com/coredns:1'}}}"
			w.secrets = append(w.secrets, newToken, "hush-one", "hush-two")
			w.patch(cluster, inlineManifest("v1 ConfigMap edited data: {key: two}", fixed))
			shown := w.talward(cli.ExitChanges, "plan", "--accept", "identity-change").says("sync the bootstrap manifests",
				"~ ConfigMap edited", "- ConfigMap dropped",
				"~ DaemonSet kube-system/kube-proxy", "~ Deployment kube-system/coredns", "- Secret kube-system/bootstrap-token-",
				"managed by Helm", "kubectl-patch has written to it", "kubectl delete namespace/kept", "delete persistentvolumeclaim/data")
			w.equal("the deletions in the plan", strings.Count(shown.stdout, "deleted; it came from"), 2)
			w.talward(0, "apply", "--yes", "--accept", "identity-change")
			w.equal("the ConfigMaps", w.kubectl("get", "configmap", "edited", "dropped", "adopted", "written", "--ignore-not-found",
				"-o", "jsonpath={.items[*].metadata.name} {.items[*].data.key}"), "edited adopted written two mine")
			w.equal("what holds data and is being deleted",
				w.kubectl("get", "namespace/kept", "pvc/data", "-o", "jsonpath={.items[*].metadata.deletionTimestamp}"), "")
			w.has(system("daemonset/kube-proxy", "deployment/coredns", "-o", "jsonpath={..containers[0]}"),
				"--proxy-mode=ipvs", "example.com/coredns:1")
			w.eventually("only the new token to let a node join", func() bool { return joins(newToken) && !joins(oldToken) })
			w.isTidy()

			if release != "v1.12.6" {
				// Talos does not bring back what it has listed, and a setting is no reason to.
				w.kubectl("-n", "kube-system", "delete", "daemonset/kube-proxy")
				cluster = strings.Replace(cluster, "ipvs", "iptables", 1)
			}

			// An edit that Kubernetes refuses is not done, and stays in the plan until it is.
			w.patch(cluster, inlineManifest("v1 ConfigMap edited data: {key: two}", "v1 ConfigMap dropped", strings.Replace(fixed, "one", "two", 1)))
			w.talward(cli.ExitFailure, "apply", "--yes").says("error[manifest-refused]", "delete secret/fixed")
			w.talward(cli.ExitChanges, "plan").says("~ Secret fixed")
			w.kubectl("delete", "secret/fixed")
			w.talward(0, "apply", "--yes")
			w.equal("what is made anew",
				w.kubectl("get", "configmap/dropped", "secret/fixed", "-o", "jsonpath={.items[0].metadata.name} {.items[1].data.key}"),
				"dropped aHVzaC10d28=")
			w.equal("whether kube-proxy is there", system("daemonset/kube-proxy", "--ignore-not-found") != "", release == "v1.12.6")
			w.isTidy()
		})
	}
}

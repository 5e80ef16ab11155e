package lab

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"go.yaml.in/yaml/v4"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/talward/talward/internal/base/yamlfile"
)

const proxyManifest = `
apiVersion: v1
kind: ServiceAccount
metadata: {name: kube-proxy, namespace: kube-system}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: kube-proxy, namespace: kube-system, labels: {tier: node, k8s-app: kube-proxy}}
spec:
  selector: {matchLabels: {tier: node, k8s-app: kube-proxy}}
  template:
    metadata: {labels: {tier: node, k8s-app: kube-proxy}}
    spec:
      containers: [{name: kube-proxy, image: %q, command: %s}]
      hostNetwork: true
      priorityClassName: system-cluster-critical
      serviceAccountName: kube-proxy
      tolerations: [{effect: NoSchedule, operator: Exists}, {effect: NoExecute, operator: Exists}]
`

// CoreDNS has no replicas, so that a drain finds only the pods that the lab's user made.
const coreDNSManifest = `
apiVersion: v1
kind: ConfigMap
metadata: {name: coredns, namespace: kube-system}
data: {Corefile: %q}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: coredns, namespace: kube-system, labels: {k8s-app: kube-dns}}
spec:
  replicas: 0
  selector: {matchLabels: {k8s-app: kube-dns}}
  template:
    metadata: {labels: {k8s-app: kube-dns}}
    spec:
      containers: [{name: coredns, image: %q}]
`

const tokenManifest = `
apiVersion: v1
kind: Secret
metadata: {name: bootstrap-token-%[1]s, namespace: kube-system}
type: bootstrap.kubernetes.io/token
stringData: {token-id: %[1]q, token-secret: %[2]q, usage-bootstrap-authentication: "true", auth-extra-groups: "system:bootstrappers:nodes"}
`

const kubeconfigManifest = `
apiVersion: v1
kind: ConfigMap
metadata: {name: kubeconfig-in-cluster, namespace: kube-system}
data:
  kubeconfig: |
    apiVersion: v1
    kind: Config
    clusters: [{name: local, cluster: {server: %q, certificate-authority: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt}}]
    users: [{name: service-account, user: {tokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token}}]
    contexts: [{name: local, context: {cluster: local, user: service-account}}]
    current-context: local
`

const nodesRoleManifest = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "system:talos-nodes", labels: {kubernetes.io/bootstrapping: rbac-defaults}}
rules: [{apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch]}]
---`

func bindingManifest(name, role string, groups ...string) string {
	text := fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %q}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %q}
subjects:
`, name, role)
	for _, group := range groups {
		text += fmt.Sprintf("- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: %q}\n", group)
	}
	return text
}

// proxyCommand has the mode as a flag, where a KubeProxyConfig has Talos write a file.
func proxyCommand(mode string, extraArgs *yaml.Node) []byte {
	command := []string{"/usr/local/bin/kube-proxy", "--proxy-mode=" + cmp.Or(mode, "nftables")}
	for flag, value := range yamlfile.Entries(extraArgs) {
		command = append(command, "--"+flag.Value+"="+value.Value)
	}
	text, _ := json.Marshal(command)
	return text
}

// renderManifests returns the text of the bootstrap manifests, by id.
func (c *machineConfig) renderManifests(r release) map[string]string {
	either := func(legacy, kind, path string) string {
		return yamlfile.Text(cmp.Or(c.get(kind, path), c.get("", legacy)))
	}
	enabled := func(section, kind string) bool {
		return yamlfile.Text(c.get("", section+".disabled")) != "true" && yamlfile.Text(c.get(kind, "enabled")) != "false"
	}
	const joiners, nodes, requests = "system:bootstrappers:nodes", "system:nodes", "system:certificates.k8s.io:certificatesigningrequests:"
	id, secret, _ := strings.Cut(c.bootstrapToken, ".")
	texts := map[string]string{
		"00-kubelet-bootstrapping-token": fmt.Sprintf(tokenManifest, id, secret),
		"01-csr-node-bootstrap":          bindingManifest("system-bootstrap-node-bootstrapper", "system:node-bootstrapper", joiners, nodes),
		"01-csr-approver-role-binding":   bindingManifest("system-bootstrap-approve-node-client-csr", requests+"nodeclient", joiners),
		"01-csr-renewal-role-binding":    bindingManifest("system-bootstrap-node-renewal", requests+"selfnodeclient", nodes),
		"11-kube-config-in-cluster":      fmt.Sprintf(kubeconfigManifest, c.endpoint),
		"11-talos-node-rbac-template":    nodesRoleManifest + bindingManifest("system:talos-nodes", "system:talos-nodes", nodes),
	}
	if enabled("cluster.proxy", "KubeProxyConfig") {
		texts["10-kube-proxy"] = fmt.Sprintf(proxyManifest,
			cmp.Or(either("cluster.proxy.image", "KubeProxyConfig", "image"), "registry.k8s.io/kube-proxy:"+r.defaultKubernetes),
			proxyCommand(either("cluster.proxy.mode", "KubeProxyConfig", "mode"),
				cmp.Or(c.get("KubeProxyConfig", "extraArgs"), c.get("", "cluster.proxy.extraArgs"))))
	}
	if enabled("cluster.coreDNS", "KubeCoreDNSConfig") {
		domain := cmp.Or(either("cluster.network.dnsDomain", "KubeNetworkConfig", "dnsDomain"), "cluster.local")
		texts["11-core-dns"] = fmt.Sprintf(coreDNSManifest, ".:53 {\n    kubernetes "+domain+"\n    forward . /etc/resolv.conf\n}\n",
			cmp.Or(either("cluster.coreDNS.image", "KubeCoreDNSConfig", "image"), "registry.k8s.io/coredns/coredns:"+r.defaultCoreDNS))
	}
	if c.apiAccess().enabled {
		texts["13-talos-service-account-crd"] = serviceAccountCRD
	}
	// The lab downloads nothing, so these are empty.
	for priority, path := range map[string]string{
		"05-": "cluster.network.cni.urls",
		"30-": "cluster.externalCloudProvider.manifests",
		"99-": "cluster.extraManifests",
	} {
		for _, url := range yamlfile.Items(c.get("", path)) {
			texts[priority+url.Value] = ""
		}
	}
	for _, external := range c.ofKind("KubeExternalManifestConfig") {
		texts["99-"+yamlfile.Text(yamlfile.Get(external, "name"))] = ""
	}
	for _, inline := range append(c.ofKind("KubeInlineManifestConfig"), yamlfile.Items(c.get("", "cluster.inlineManifests"))...) {
		contents := cmp.Or(yamlfile.Get(inline, "contents"), yamlfile.Get(inline, "manifest"))
		texts["99-"+yamlfile.Text(yamlfile.Get(inline, "name"))] = yamlfile.Text(contents)
	}
	return texts
}

func parseManifest(text string) (items []k8s.SingleManifest, _ error) {
	for reader := kubeyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text))); ; {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return items, nil
		} else if err == nil {
			// As in Talos, a document that starts with a brace is taken for JSON.
			document, err = kubeyaml.ToJSON(document)
		}
		var object map[string]any
		if err == nil {
			err = json.Unmarshal(document, &object)
		}
		if err != nil {
			return nil, err
		}
		objects := []any{object}
		if list, isList := object["items"].([]any); isList {
			objects = list
		}
		for _, entry := range objects {
			if fields, _ := entry.(map[string]any); len(fields) > 0 {
				items = append(items, k8s.SingleManifest{Object: fields})
			}
		}
	}
}

// publishManifests renders the manifests of a control plane anew.
func (b *boot) publishManifests() {
	texts := b.effective.renderManifests(b.release)
	if !b.effective.controlPlane || b.manifests != nil && maps.Equal(texts, b.manifests.texts) {
		return
	}
	b.manifests = &manifests{texts: texts}
	var wanted []resource.Resource
	for _, id := range slices.Sorted(maps.Keys(texts)) {
		items, err := parseManifest(texts[id])
		if err != nil {
			b.say("controller failed: k8s.ExtraManifestController", "manifest", id, "error", err)
			continue
		}
		manifest := k8s.NewManifest(k8s.ControlPlaneNamespaceName, id)
		manifest.TypedSpec().Items = items
		wanted, b.manifests.items = append(wanted, manifest), append(b.manifests.items, items...)
	}
	b.publishOnly(&k8s.Manifest{}, "", wanted)
}

// manifests is one rendering, which never changes.
type manifests struct {
	texts map[string]string
	items []k8s.SingleManifest
}

package machineconfig

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// ManifestOrigin is where Talos gets a bootstrap manifest.
type ManifestOrigin int

// Talos renders it from settings, finds it in the config, or downloads it.
const (
	FromTalos ManifestOrigin = iota
	FromConfig
	FromURL
)

// The ids of those of Talos's own manifests that depend on the config.
const (
	TokenManifest      = "00-kubelet-bootstrapping-token"
	FlannelManifest    = "05-flannel"
	ProxyManifest      = "10-kube-proxy"
	DNSManifest        = "11-core-dns"
	DNSServiceManifest = "11-core-dns-svc"
	KubeconfigManifest = "11-kube-config-in-cluster"
	TalosAPIManifest   = "13-talos-service-account-crd"
)

// Manifest is a bootstrap manifest that a control plane has because of its config.
type Manifest struct {
	// ID is Talos's. It may hold a URL, and so a secret.
	ID     string
	Origin ManifestOrigin
	// Value is the manifest's text or URL, or the bootstrap token.
	Value Value
	// Title names it for people, and holds no URL.
	Title string
	// Input changes when the config gives Talos another text, URL, header or token.
	Input string
}

// Manifests leaves out those that are the same for every config.
func (c *Config) Manifests() []Manifest {
	token := c.Get("cluster.token")
	all := []Manifest{{ID: TokenManifest, Value: token, Title: "cluster.token", Input: token.Text()}}
	own := func(enabled bool, title string, ids ...string) {
		for _, id := range ids {
			if enabled {
				all = append(all, Manifest{ID: id, Title: "Talos's manifest for " + title})
			}
		}
	}
	dns := c.Document(ID{Kind: "KubeCoreDNSConfig"}).Root().Get("enabled")
	own(true, "the kubeconfig of its pods", KubeconfigManifest)
	own(c.InstallsCNI() && c.Get("cluster.network.cni.name").Text() != "custom", "Flannel", FlannelManifest)
	own(!c.Disables(Proxy), Proxy, ProxyManifest)
	own((!dns.Exists() || dns.Bool()) && !c.Get("cluster.coreDNS.disabled").Bool(), "CoreDNS", DNSManifest, DNSServiceManifest)
	own(c.Get("machine.features.kubernetesTalosAPIAccess.enabled").Bool() || c.Document(ID{Kind: "KubeTalosAPIAccessConfig"}) != nil,
		"its service accounts", TalosAPIManifest)

	download := func(id string, url, headers Value) {
		input := url.Text()
		for name, value := range headers.Entries() {
			input += "\n" + name + ": " + value.Text()
		}
		all = append(all, Manifest{ID: id, Origin: FromURL, Value: url, Title: "the manifest at " + url.Field(), Input: input})
	}
	for _, url := range c.Get("cluster.network.cni.urls").Items() {
		download("05-"+url.Text(), url, Value{})
	}
	for _, url := range c.Get("cluster.externalCloudProvider.manifests").Items() {
		download("30-"+url.Text(), url, Value{})
	}
	for _, url := range c.Get("cluster.extraManifests").Items() {
		download("99-"+url.Text(), url, c.Get("cluster.extraManifestHeaders"))
	}
	for _, root := range c.OfKind("KubeExternalManifestConfig") {
		download("99-"+root.Document.ID.Name, root.Get("url"), root.Get("headers"))
	}

	inline := func(name string, text Value) {
		// Talos takes one without a text for a download, and fails at that.
		if text.Text() != "" {
			all = append(all, Manifest{ID: "99-" + name, Origin: FromConfig, Value: text, Title: "the inline manifest " + name, Input: text.Text()})
		}
	}
	for _, root := range c.OfKind("KubeInlineManifestConfig") {
		inline(root.Document.ID.Name, root.Get("manifest"))
	}
	for _, item := range c.Get("cluster.inlineManifests").Items() {
		inline(item.Get("name").Text(), item.Get("contents"))
	}
	return all
}

// Objects reads an inline manifest by Talos's rules. Its errors quote nothing of the text.
func (m Manifest) Objects() (objects []*unstructured.Unstructured, _ error) {
	if m.Origin != FromConfig {
		return nil, nil
	}
	reader := kubeyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(m.Input)))
	for number := 1; ; number++ {
		text, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		} else if err == nil {
			text, err = kubeyaml.ToJSON(bytes.TrimSpace(text))
		}
		if err != nil {
			return nil, fmt.Errorf("its document %d is not YAML", number)
		}
		if string(text) == "null" || string(text) == "{}" {
			continue
		}
		object := &unstructured.Unstructured{}
		if err = json.Unmarshal(text, object); err == nil && object.IsList() {
			err = object.EachListItem(func(item runtime.Object) error {
				objects = append(objects, item.(*unstructured.Unstructured))
				return nil
			})
		} else {
			objects = append(objects, object)
		}
		if err != nil {
			return nil, fmt.Errorf("its document %d is not a Kubernetes object with a kind (one that starts with a brace must be JSON)", number)
		}
	}
}

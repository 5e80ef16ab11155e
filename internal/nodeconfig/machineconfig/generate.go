package machineconfig

import (
	"fmt"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/generate"
	"github.com/siderolabs/talos/pkg/machinery/config/generate/secrets"
	"github.com/siderolabs/talos/pkg/machinery/config/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/base/yamlfile"
)

// Base is what Talos's generator needs.
type Base struct {
	Name, Endpoint string
	Contract       version.Minor
	Kubernetes     version.Version
	Secrets        *secrets.Bundle
	ControlPlane   bool
}

// Generate returns what "talosctl gen config" makes for the contract, without
// an installer image or disk.
func Generate(base Base) (*Config, error) {
	input, err := generate.NewInput(base.Name, base.Endpoint, strings.TrimPrefix(base.Kubernetes.String(), "v"),
		generate.WithVersionContract(&config.VersionContract{Major: 1, Minor: int(min(base.Contract, version.Library))}),
		generate.WithSecretsBundle(base.Secrets))
	if err != nil {
		return nil, err
	}
	role := machine.TypeWorker
	if base.ControlPlane {
		role = machine.TypeControlPlane
	}
	provider, err := input.Config(role)
	if err != nil {
		return nil, err
	}
	if base.ControlPlane {
		// The generator drops this old key, and Secrets written under it with it.
		provider.RawV1Alpha1().ClusterConfig.ClusterAESCBCEncryptionSecret = base.Secrets.Secrets.AESCBCEncryptionSecret
	}
	generated := &Config{}
	for _, document := range provider.Documents() {
		generated.add(fromTyped(document))
	}
	if base.Contract > version.Library {
		if generated, err = splitIntoDocuments(generated, base); err != nil {
			return nil, err
		}
	}
	for _, document := range generated.documents {
		document.generated = true
	}
	return generated, nil
}

// splitter moves the settings of a generated 1.13 config into 1.14's documents.
type splitter struct {
	old       *Config
	documents []*yaml.Node
}

// add appends a document with every setting that moves into it, and then the
// given keys and values in turn.
func (s *splitter) add(id ID, extra ...any) {
	tree := id.Header()
	for _, m := range moves {
		if m.kind != id.Kind || m.path == "" {
			continue
		}
		if value := s.old.Get(m.setting); value.Exists() {
			tree = yamlfile.With(tree, m.path, value.Node)
		}
	}
	for key, value := range yamlfile.Entries(mapping(extra...)) {
		tree = yamlfile.With(tree, key.Value, value)
	}
	s.documents = append(s.documents, tree)
}

// mapping builds a mapping from keys and values in turn.
func mapping(pairs ...any) *yaml.Node {
	tree := yamlfile.Map()
	for i := 0; i < len(pairs); i += 2 {
		var value *yaml.Node
		switch given := pairs[i+1].(type) {
		case *yaml.Node:
			value = given
		case string:
			value = yamlfile.String(given)
		case []byte:
			value = yamlfile.String(string(given))
		case bool:
			value = &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!bool", Value: fmt.Sprint(given)}
		default:
			value = &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(given)}
		}
		tree.Content = append(tree.Content, yamlfile.String(pairs[i].(string)), value)
	}
	return tree
}

func splitIntoDocuments(old *Config, base Base) (*Config, error) {
	s := &splitter{old: old}
	s.add(ID{"DiscoveryServiceConfig", "default"}, "endpoint", constants.DefaultDiscoveryServiceEndpoint)
	s.add(ID{Kind: "DiscoveryIdentityConfig"})
	s.add(ID{Kind: "ResolverConfig"})
	s.add(ID{"VolumeConfig", "EPHEMERAL"}, "mount", mapping("secure", true))
	s.add(ID{Kind: "FilesystemTrimConfig"}, "interval", "168h0m0s")
	s.add(ID{Kind: "SecurityProfileConfig"}, "workloadIsolation", true)
	s.add(ID{Kind: "HostnameConfig"}, "auto", "stable")
	s.add(ID{Kind: "KubeClusterConfig"})
	node := []any{"nodeIP", mapping()}
	ca := []any{"acceptedCAs", yamlfile.List(yamlfile.String(string(base.Secrets.Certs.K8s.Crt)))}
	if base.ControlPlane {
		node = append(node,
			"labels", mapping(constants.LabelNodeRoleControlPlane, "", constants.LabelExcludeFromExternalLB, ""),
			"taints", mapping(constants.LabelNodeRoleControlPlane, "NoSchedule"))
		ca = []any{"issuingCA", mapping("cert", base.Secrets.Certs.K8s.Crt, "key", base.Secrets.Certs.K8s.Key)}
	}
	s.add(ID{Kind: "KubeNodeConfig"}, node...)
	s.add(ID{Kind: "KubeletConfig"}, "config", mapping())
	s.add(ID{Kind: "KubeNetworkConfig"})
	s.add(ID{Kind: "KubeAPIServerCAConfig"}, ca...)
	s.add(ID{Kind: "KubePrismConfig"})
	if base.ControlPlane {
		s.addControlPlane(base)
	}

	legacy := without(old.Document(Legacy).Tree(), "cluster", "controlPlane")
	for _, m := range moves {
		legacy = without(legacy, strings.Split(m.setting, ".")...)
	}
	first, err := newDocument(legacy)
	if err != nil {
		return nil, err
	}
	split := &Config{documents: []*Document{first}}
	for _, tree := range s.documents {
		document, err := newDocument(tree)
		if err != nil {
			return nil, err
		}
		split.add(document)
	}
	return split, nil
}

func (s *splitter) addControlPlane(base Base) {
	certs := base.Secrets.Certs
	s.add(ID{Kind: "KubeAggregatorCAConfig"}, "issuingCA", mapping("cert", certs.K8sAggregator.Crt, "key", certs.K8sAggregator.Key))
	for _, plugin := range s.old.Get("cluster.apiServer.admissionControl").Items() {
		s.add(ID{"KubeAdmissionControlConfig", plugin.Get("name").Text()}, "configuration", plugin.Get("configuration").Node)
	}
	s.add(ID{Kind: "KubeAuditPolicyConfig"})
	s.add(ID{Kind: "KubeAuthenticationConfig"}, "configuration", defaultAuthentication())
	s.add(ID{"KubeAuthorizerConfig", "node"}, "type", "Node")
	s.add(ID{"KubeAuthorizerConfig", "rbac"}, "type", "RBAC")

	providers := yamlfile.List()
	for _, key := range s.old.EncryptionKeys() {
		providers.Content = append(providers.Content,
			mapping(key.Provider, mapping("keys", yamlfile.List(mapping("name", key.Name, "secret", key.Secret.Node)))))
	}
	s.add(ID{Kind: "KubeEtcdEncryptionConfig"},
		"config", mapping("resources", yamlfile.List(mapping("providers", providers, "resources", yamlfile.List(yamlfile.String("secrets"))))))
	s.add(ID{Kind: "KubeServiceAccountConfig"}, "issuer", mapping("privateKey", certs.K8sServiceAccount.Key, "issuerURL", base.Endpoint))
	s.add(ID{Kind: "KubeAPIServerConfig"})
	s.add(ID{Kind: "KubeControllerManagerConfig"})
	s.add(ID{Kind: "KubeSchedulerConfig"}, "config", mapping())
	s.add(ID{Kind: "KubeProxyConfig"}, "config", mapping())
	s.add(ID{Kind: "KubeFlannelCNIConfig"}, "backendType", "vxlan", "backendPort", flannelPort)
	s.add(ID{Kind: "KubeCoreDNSConfig"}, "enabled", true)
}

// flannelPort is the UDP port of the VXLAN that Talos sets Flannel up with.
const flannelPort = 4789

// defaultAuthentication lets in nobody anonymous but the kubelet's probes.
func defaultAuthentication() *yaml.Node {
	probes := yamlfile.List(mapping("path", "/livez"), mapping("path", "/readyz"), mapping("path", "/healthz"))
	return mapping("anonymous", mapping("conditions", probes, "enabled", true), "jwt", yamlfile.List())
}

// without returns a copy of a tree that lacks the value at keys.
func without(tree *yaml.Node, keys ...string) *yaml.Node {
	child := yamlfile.Get(tree, keys[0])
	switch {
	case child == nil:
		return tree
	case len(keys) == 1:
		return yamlfile.With(tree, keys[0], nil)
	}
	return yamlfile.With(tree, keys[0], without(child, keys[1:]...))
}

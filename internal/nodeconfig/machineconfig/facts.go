package machineconfig

import (
	"cmp"
	"encoding/base64"
	"strconv"
	"strings"
)

// IsControlPlane reports whether the config is a control plane's.
func (c *Config) IsControlPlane() bool {
	role := c.Get("machine.type").Text()
	return role == "controlplane" || role == "init"
}

// InstallsCNI reports whether a control plane's config has Talos install a CNI.
func (c *Config) InstallsCNI() bool {
	if c.Document(ID{Kind: "KubeNetworkConfig"}) != nil {
		return c.Document(ID{Kind: "KubeFlannelCNIConfig"}) != nil
	}
	return c.Get("cluster.network.cni.name").Text() != "none"
}

// FlannelPort returns the UDP port of the VXLAN that a control plane's config has Talos install, or "".
func (c *Config) FlannelPort() string {
	flannel := c.Document(ID{Kind: "KubeFlannelCNIConfig"}).Root()
	switch {
	case flannel.Exists() && flannel.Get("backendType").Text() == "vxlan":
		// Without a port, Flannel takes the kernel's.
		return cmp.Or(flannel.Get("backendPort").Text(), "8472")
	case c.Get("cluster.network").Exists() && cmp.Or(c.Get("cluster.network.cni.name").Text(), "flannel") == "flannel":
		return strconv.Itoa(flannelPort)
	}
	return ""
}

// InstallDisk returns the value that picks the system disk, and a CEL expression
// that matches as Talos will. The value does not exist when nothing picks one.
func (c *Config) InstallDisk() (Value, string, error) {
	if match := c.Document(ID{Kind: unattendedInstall}).Root().Get("provisioning", "diskSelector", "match"); match.Exists() {
		return match, match.Text(), nil
	}
	// In Talos the selector beats the path.
	if selector := c.Get("machine.install.diskSelector"); selector.Exists() {
		expression, err := selectorExpression(selector.Node)
		return selector, expression, err
	}
	path := c.Get("machine.install.disk")
	return path, PathExpression(path.Text()), nil
}

// Credential is a value that ties a node to its cluster or to its stored data.
type Credential struct {
	// Setting is its v1alpha1 path.
	Setting string
	Value   Value
	// Content is the same in every layout, and empty when the value is absent.
	Content string
}

// Credentials returns the same list of settings for every config.
func (c *Config) Credentials() []Credential {
	var all []Credential
	add := func(setting string, isPEM bool, newer ...Value) {
		value := c.Get(setting)
		content := value.Text()
		if decoded, err := base64.StdEncoding.DecodeString(content); isPEM && err == nil {
			content = string(decoded)
		}
		for _, candidate := range newer {
			if content == "" && candidate.Exists() {
				value, content = candidate, candidate.Text()
			}
		}
		all = append(all, Credential{setting, value, strings.TrimSpace(content)})
	}
	in := func(kind string, keys ...string) Value { return c.Document(ID{Kind: kind}).Root().Get(keys...) }

	for _, setting := range []string{"cluster.id", "cluster.secret", "cluster.token", "machine.token"} {
		add(setting, false)
	}
	for _, setting := range []string{"machine.ca.crt", "machine.ca.key", "cluster.etcd.ca.crt", "cluster.etcd.ca.key"} {
		add(setting, true)
	}
	issuing := in("KubeAPIServerCAConfig", "issuingCA", "cert")
	add("cluster.ca.crt", true, append([]Value{issuing}, in("KubeAPIServerCAConfig", "acceptedCAs").Items()...)...)
	add("cluster.ca.key", true, in("KubeAPIServerCAConfig", "issuingCA", "key"))
	add("cluster.aggregatorCA.crt", true, in("KubeAggregatorCAConfig", "issuingCA", "cert"))
	add("cluster.aggregatorCA.key", true, in("KubeAggregatorCAConfig", "issuingCA", "key"))
	add("cluster.serviceAccount.key", true, in("KubeServiceAccountConfig", "issuer", "privateKey"))
	for _, provider := range []string{"secretbox", "aescbc"} {
		var keys []Value
		for _, key := range c.EncryptionKeys() {
			if key.Provider == provider {
				keys = append(keys, key.Secret)
			}
		}
		add("cluster."+provider+"EncryptionSecret", false, keys...)
	}
	return all
}

// EncryptionKey is a key for the Secrets in etcd. Each stored Secret records the
// provider and the name of its key, so those matter as much as the key.
type EncryptionKey struct {
	Provider, Name string
	Secret         Value
}

// The names that Talos gives the keys in the v1alpha1 document.
var legacyKeys = []EncryptionKey{{Provider: "secretbox", Name: "key2"}, {Provider: "aescbc", Name: "key1"}}

// EncryptionKeys returns every key that the API server can decrypt with.
func (c *Config) EncryptionKeys() []EncryptionKey {
	var keys []EncryptionKey
	for _, key := range legacyKeys {
		if key.Secret = c.Get("cluster." + key.Provider + "EncryptionSecret"); key.Secret.Text() != "" {
			keys = append(keys, key)
		}
	}
	for _, resource := range c.Document(ID{Kind: "KubeEtcdEncryptionConfig"}).Root().Get("config", "resources").Items() {
		for _, provider := range resource.Get("providers").Items() {
			for name, settings := range provider.Entries() {
				for _, key := range settings.Get("keys").Items() {
					keys = append(keys, EncryptionKey{name, key.Get("name").Text(), key.Get("secret")})
				}
			}
		}
	}
	return keys
}

// Disables reports whether the config turns the scheduler, the controller manager or kube-proxy off.
func (c *Config) Disables(program string) bool {
	key, kind := "scheduler", "KubeSchedulerConfig"
	switch program {
	case Scheduler:
	case ControllerManager:
		key, kind = "controllerManager", "KubeControllerManagerConfig"
	case Proxy:
		enabled := c.Document(ID{Kind: "KubeProxyConfig"}).Root().Get("enabled")
		return enabled.Exists() && !enabled.Bool() || c.Get("cluster.proxy.disabled").Bool()
	default:
		return false
	}
	enabled := c.Document(ID{Kind: kind}).Root().Get("enabled")
	return enabled.Exists() && !enabled.Bool() || c.Get("machine.controlPlane").Get(key, "disabled").Bool()
}

// APIServerPort returns the port of a control plane's own API server.
func (c *Config) APIServerPort() string {
	return cmp.Or(c.Get("cluster.controlPlane.localAPIServerPort").Text(), DefaultAPIServerPort)
}

// DefaultAPIServerPort is that port unless the config says otherwise.
const DefaultAPIServerPort = "6443"

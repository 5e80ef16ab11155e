package machineconfig

import (
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/yamlfile"
)

// move says that a v1alpha1 setting has a place in a document of its own.
type move struct {
	setting string
	kind    string
	// path is the place in that document. It is empty when the document says the
	// same in another form.
	path string
}

// moves is ordered so that a setting comes before the section that holds it.
var moves = []move{
	{"machine.network.hostname", "HostnameConfig", "hostname"},
	{"machine.env", "EnvironmentConfig", "variables"},
	{"machine.sysctls", "SysctlConfig", "params"},
	{"machine.sysfs", "SysfsConfig", "params"},

	{"machine.nodeLabels", "KubeNodeConfig", "labels"},
	{"machine.nodeAnnotations", "KubeNodeConfig", "annotations"},
	{"machine.nodeTaints", "KubeNodeConfig", "taints"},
	{"machine.kubelet.nodeIP", "KubeNodeConfig", "nodeIP"},
	{"machine.kubelet.registerWithFQDN", "KubeNodeConfig", "registerWithFQDN"},
	{"machine.kubelet.skipNodeRegistration", "KubeNodeConfig", "skipNodeRegistration"},
	{"cluster.allowSchedulingOnControlPlanes", "KubeNodeConfig", ""},
	{"cluster.allowSchedulingOnMasters", "KubeNodeConfig", ""},

	{"machine.kubelet.image", "KubeletConfig", "image"},
	{"machine.kubelet.extraConfig", "KubeletConfig", "config"},
	{"machine.kubelet.extraArgs", "KubeletConfig", "extraArgs"},
	{"machine.kubelet.clusterDNS", "KubeletConfig", "clusterDNS"},
	{"machine.kubelet.defaultRuntimeSeccompProfileEnabled", "KubeletConfig", "defaultRuntimeSeccompProfileEnabled"},
	{"machine.kubelet.credentialProviderConfig", "KubeCredentialProviderConfig", "configuration"},
	{"machine.kubelet", "KubeletConfig", ""},
	{"machine.kubelet", "KubeCredentialProviderConfig", ""},

	{"machine.install.image", "UnattendedInstallConfig", "installer.image"},
	{"machine.install.wipe", "UnattendedInstallConfig", "provisioning.wipe"},
	{"machine.install", "UnattendedInstallConfig", ""},

	{"machine.features.hostDNS", "ResolverConfig", "hostDNS"},
	{"machine.features.kubePrism.port", "KubePrismConfig", "port"},
	{"machine.features.kubePrism", "KubePrismConfig", ""},
	{"machine.features.kubernetesTalosAPIAccess.allowedRoles", "KubeTalosAPIAccessConfig", "allowedRoles"},
	{"machine.features.kubernetesTalosAPIAccess.allowedKubernetesNamespaces", "KubeTalosAPIAccessConfig", "allowedKubernetesNamespaces"},
	{"machine.features.kubernetesTalosAPIAccess", "KubeTalosAPIAccessConfig", ""},
	{"machine.features.imageCache.localEnabled", "ImageCacheConfig", "local.enabled"},
	{"machine.baseRuntimeSpecOverrides", "CRIBaseRuntimeSpecConfig", "overrides"},

	{"cluster.id", "DiscoveryIdentityConfig", "clusterID"},
	{"cluster.secret", "DiscoveryIdentityConfig", "clusterSecret"},
	{"cluster.discovery", "DiscoveryServiceConfig", ""},
	{"cluster.clusterName", "KubeClusterConfig", "clusterName"},
	{"cluster.controlPlane.endpoint", "KubeClusterConfig", "endpoint"},

	{"cluster.network.dnsDomain", "KubeNetworkConfig", "dnsDomain"},
	{"cluster.network.podSubnets", "KubeNetworkConfig", "podSubnets"},
	{"cluster.network.serviceSubnets", "KubeNetworkConfig", "serviceSubnets"},
	{"cluster.network.cni", "KubeFlannelCNIConfig", ""},
	{"cluster.network", "KubeNetworkConfig", ""},
	{"cluster.network", "KubeFlannelCNIConfig", ""},

	{"cluster.ca", "KubeAPIServerCAConfig", ""},
	{"cluster.aggregatorCA", "KubeAggregatorCAConfig", ""},
	{"cluster.serviceAccount", "KubeServiceAccountConfig", ""},
	{"cluster.secretboxEncryptionSecret", "KubeEtcdEncryptionConfig", ""},
	{"cluster.aescbcEncryptionSecret", "KubeEtcdEncryptionConfig", ""},

	{"cluster.controlPlane.localAPIServerPort", "KubeAPIServerConfig", "apiPort"},
	{"cluster.apiServer.image", "KubeAPIServerConfig", "image"},
	{"cluster.apiServer.extraArgs", "KubeAPIServerConfig", "extraArgs"},
	{"cluster.apiServer.env", "KubeAPIServerConfig", "env"},
	{"cluster.apiServer.resources", "KubeAPIServerConfig", "resources"},
	{"cluster.apiServer.certSANs", "KubeAPIServerConfig", "certExtraSANs"},
	{"cluster.apiServer.auditPolicy", "KubeAuditPolicyConfig", "configuration"},
	{"cluster.apiServer.admissionControl", "KubeAdmissionControlConfig", ""},
	// Talos tests the wrong field for this kind, and so refuses the pair.
	{"cluster.apiServer.admissionControl", "KubeAuthorizerConfig", ""},
	{"cluster.apiServer.authorizationConfig", "KubeAuthorizerConfig", ""},
	{"cluster.apiServer", "KubeAPIServerConfig", ""},

	{"cluster.controllerManager.image", "KubeControllerManagerConfig", "image"},
	{"cluster.controllerManager.extraArgs", "KubeControllerManagerConfig", "extraArgs"},
	{"cluster.controllerManager.env", "KubeControllerManagerConfig", "env"},
	{"cluster.controllerManager.resources", "KubeControllerManagerConfig", "resources"},
	{"cluster.controllerManager", "KubeControllerManagerConfig", ""},
	{"machine.controlPlane.controllerManager", "KubeControllerManagerConfig", ""},

	{"cluster.scheduler.image", "KubeSchedulerConfig", "image"},
	{"cluster.scheduler.config", "KubeSchedulerConfig", "config"},
	{"cluster.scheduler.extraArgs", "KubeSchedulerConfig", "extraArgs"},
	{"cluster.scheduler.env", "KubeSchedulerConfig", "env"},
	{"cluster.scheduler.resources", "KubeSchedulerConfig", "resources"},
	{"cluster.scheduler", "KubeSchedulerConfig", ""},
	{"machine.controlPlane.scheduler", "KubeSchedulerConfig", ""},

	{"cluster.proxy.image", "KubeProxyConfig", "image"},
	{"cluster.proxy.mode", "KubeProxyConfig", "mode"},
	{"cluster.proxy.extraArgs", "KubeProxyConfig", "extraArgs"},
	{"cluster.proxy", "KubeProxyConfig", ""},
	{"cluster.coreDNS.image", "KubeCoreDNSConfig", "image"},
	{"cluster.coreDNS", "KubeCoreDNSConfig", ""},
}

// Within reports whether a dotted name is the section or lies inside it.
func Within(name, section string) bool {
	rest, found := strings.CutPrefix(name, section)
	return found && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

func withinAny(name string, sections ...string) bool {
	return slices.ContainsFunc(sections, func(section string) bool { return Within(name, section) })
}

// moved returns the document and keys that take a setting's place.
func moved(setting string) (kind string, keys []string, ok bool) {
	for _, m := range moves {
		if m.path != "" && Within(setting, m.setting) {
			return m.kind, strings.Split(m.path+setting[len(m.setting):], "."), true
		}
	}
	return "", nil, false
}

// Get returns a setting from wherever the config has it.
func (c *Config) Get(setting string) Value { return c.All(setting)[0] }

// All returns a setting from each place that has it, the one that wins first.
// Only sysctls, sysfs and env may be in two. For an absent setting it returns
// one value that does not exist.
func (c *Config) All(setting string) []Value {
	legacy := c.Document(Legacy).Root().Get(strings.Split(setting, ".")...)
	if kind, keys, ok := moved(setting); ok {
		if value := c.Document(ID{Kind: kind}).Root().Get(keys...); value.Exists() && legacy.Exists() {
			return []Value{value, legacy}
		} else if value.Exists() {
			return []Value{value}
		}
	}
	return []Value{legacy}
}

// Setting returns the layout-free name of a value: its v1alpha1 path where it
// has one, and otherwise its kind and keys. List positions are left out.
func (v Value) Setting() string {
	name := strings.Join(v.Path.Keys(), ".")
	if v.Document.ID == Legacy {
		return name
	}
	for _, m := range moves {
		if m.kind == v.Document.ID.Kind && m.path != "" && Within(name, m.path) {
			return m.setting + name[len(m.path):]
		}
	}
	return strings.TrimSuffix(v.Document.ID.Kind+"."+name, ".")
}

// Layout says which settings a config keeps in documents of their own.
type Layout struct{ uses map[string]bool }

// LayoutWith is that of a config which has documents of these kinds.
func LayoutWith(kinds ...string) Layout {
	uses := map[string]bool{}
	for _, kind := range kinds {
		uses[kind] = true
	}
	return Layout{uses}
}

// LayoutOf predicts the layout that patches give a base, so that talward's own
// fields, which are written first, land where the patches will look for them.
// unattended says whether the contract installs through UnattendedInstallConfig.
func LayoutOf(base *Config, unattended bool, patches []*Patch) Layout {
	uses := map[string]bool{unattendedInstall: unattended}
	for _, document := range base.documents {
		uses[document.ID.Kind] = true
	}
	deleted := map[string]bool{}
	for _, patch := range patches {
		for _, e := range patch.edits {
			if e.id != Legacy {
				deleted[e.id.Kind] = isDelete(e.tree)
				uses[e.id.Kind] = uses[e.id.Kind] || !isDelete(e.tree)
			}
		}
	}
	// Deleting a document means the old place only when a patch writes there.
	for _, m := range moves {
		if deleted[m.kind] && writesLegacy(patches, m.setting) {
			uses[m.kind] = false
		}
	}
	return Layout{uses}
}

func writesLegacy(patches []*Patch, setting string) bool {
	for _, patch := range patches {
		for _, e := range patch.edits {
			if node := yamlfile.Get(e.tree, strings.Split(setting, ".")...); e.id == Legacy && node != nil && hasBody(node) {
				return true
			}
		}
	}
	return false
}

package lab

import (
	"fmt"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/version"
)

// release is everything in which the Talos versions that the lab plays differ.
type release struct {
	version version.Version
	// ordinaryMaintenance says that maintenance mode is the ordinary API with a
	// reader's role, and not a small service of its own. The API then answers
	// during an install too.
	ordinaryMaintenance bool
	// checksReboot says that the node knows which changes need a reboot, and has
	// the REBOOT mode.
	checksReboot bool
	// refusesApplyWhileRebooting came in 1.12.9 and 1.13.3.
	refusesApplyWhileRebooting bool
	// preserveSkipsChecks says that an upgrade with preserve does not look at etcd.
	preserveSkipsChecks bool
	// lifecycle says that LifecycleService and ImageService are served.
	lifecycle bool
	// keepsInventory says that an object of the bootstrap manifests is created only once.
	keepsInventory bool
	// restartsCRI says that CRI is restarted when its settings change.
	restartsCRI bool
	// splitConfig says that the node reads the documents that replace v1alpha1's sections.
	splitConfig bool
	// separateVolumes says that ETCD, CRI, KUBELET and LOG can be partitions.
	separateVolumes bool
	// etcdFeatureGates says that etcd is started with those and TLS 1.3, and not with experimental flags.
	etcdFeatureGates bool
	etcd             version.Etcd
	// moreSysctls are the defaults that came after 1.12.
	moreSysctls []string
	// laterKinds are those that the library knows and this release does not.
	laterKinds []string

	oldestKubernetes, newestKubernetes version.Minor
	defaultKubernetes, defaultCoreDNS  string
}

var kindsFrom113 = strings.Fields(`BlackholeRouteConfig EnvironmentConfig ExternalVolumeConfig ImageVerificationConfig
	KubeSpanConfig RoutingRuleConfig TCPProbeConfig VRFConfig`)

func releaseOf(text string) (release, error) {
	v, err := version.Parse(text)
	if err != nil {
		return release{}, err
	}
	r := release{version: v, etcd: etcdOf(v), etcdFeatureGates: v.Minor >= 14}
	switch v.Minor {
	case 12:
		r.checksReboot, r.refusesApplyWhileRebooting, r.laterKinds = true, v.Patch >= 9, kindsFrom113
		r.oldestKubernetes, r.newestKubernetes = 30, 35
		r.defaultKubernetes, r.defaultCoreDNS = "v1.35.2", "v1.13.2"
		r.preserveSkipsChecks = v.Patch >= 9
	case 13:
		r.ordinaryMaintenance, r.checksReboot, r.refusesApplyWhileRebooting = true, true, v.Patch >= 3
		r.oldestKubernetes, r.newestKubernetes = 31, 36
		r.defaultKubernetes, r.defaultCoreDNS, r.keepsInventory = "v1.36.3", "v1.14.6", true
		r.preserveSkipsChecks, r.lifecycle = v.Patch >= 4, true
		r.moreSysctls = []string{"kernel.ctrl-alt-del=0"}
	case 14:
		r.ordinaryMaintenance, r.splitConfig, r.separateVolumes, r.restartsCRI = true, true, true, true
		r.oldestKubernetes, r.newestKubernetes = 32, 37
		r.defaultKubernetes, r.defaultCoreDNS, r.keepsInventory = "v1.37.0", "v1.14.6", true
		r.preserveSkipsChecks, r.lifecycle = true, true
		r.moreSysctls = []string{"kernel.ctrl-alt-del=0", "net.ipv4.conf.all.send_redirects=0", "net.ipv4.conf.default.send_redirects=0"}
	default:
		return r, fmt.Errorf("the lab plays Talos 1.12 to 1.14, not %s", v)
	}
	return r, nil
}

// upgradesFrom is the installer's rule: up by two minors at most, or down by one.
func (r release) upgradesFrom(host release) error {
	switch from, to := strings.TrimPrefix(host.version.String(), "v"), strings.TrimPrefix(r.version.String(), "v"); {
	case host.version.Minor < r.version.Minor-2:
		return fmt.Errorf("host version %s is too old to upgrade to Talos %s", from, to)
	case host.version.Minor > r.version.Minor+1:
		return fmt.Errorf("host version %s is too new to downgrade to Talos %s", from, to)
	}
	return nil
}

// splitKinds maps each kind that came with 1.14 to the v1alpha1 fields that it
// cannot stand beside.
var splitKinds = map[string][]string{
	"KubeletConfig":                {"machine.kubelet"},
	"KubeCredentialProviderConfig": {"machine.kubelet"},
	"KubeNodeConfig": {
		"machine.nodeLabels", "machine.nodeAnnotations", "machine.nodeTaints", "machine.kubelet.nodeIP", "cluster.allowSchedulingOnControlPlanes",
	},
	"UnattendedInstallConfig":     {"machine.install"},
	"KubeAPIServerCAConfig":       {"cluster.ca"},
	"KubeAggregatorCAConfig":      {"cluster.aggregatorCA"},
	"KubeServiceAccountConfig":    {"cluster.serviceAccount"},
	"KubeEtcdEncryptionConfig":    {"cluster.secretboxEncryptionSecret", "cluster.aescbcEncryptionSecret"},
	"DiscoveryIdentityConfig":     {"cluster.id", "cluster.secret"},
	"DiscoveryServiceConfig":      {"cluster.discovery"},
	"KubeClusterConfig":           {"cluster.clusterName", "cluster.controlPlane.endpoint"},
	"KubeAPIServerConfig":         {"cluster.apiServer"},
	"KubeAdmissionControlConfig":  {"cluster.apiServer.admissionControl"},
	"KubeAuditPolicyConfig":       {"cluster.apiServer.auditPolicy"},
	"KubeControllerManagerConfig": {"cluster.controllerManager"},
	"KubeSchedulerConfig":         {"cluster.scheduler"},
	"KubeProxyConfig":             {"cluster.proxy"},
	"KubeCoreDNSConfig":           {"cluster.coreDNS"},
	"KubeNetworkConfig":           {"cluster.network"},
	"KubeFlannelCNIConfig":        {"cluster.network"},
	"KubePrismConfig":             {"machine.features.kubePrism"},
	"KubeTalosAPIAccessConfig":    {"machine.features.kubernetesTalosAPIAccess"},
	"ImageCacheConfig":            {"machine.features.imageCache"},
	"CRIBaseRuntimeSpecConfig":    {"machine.baseRuntimeSpecOverrides"},
}

var otherKindsFrom114 = strings.Fields(`BGPInstanceConfig CRICustomizationConfig ContainerConfig EtcFileConfig FilesystemScrubConfig
	FilesystemTrimConfig HTTPProbeConfig KernelModuleConfig KubeAuthenticationConfig KubeAuthorizerConfig KubeExternalManifestConfig
	KubeInlineManifestConfig KubeStaticPodConfig LVMLogicalVolumeConfig LVMVolumeGroupConfig RAIDArrayConfig SecurityProfileConfig
	SysctlConfig SysfsConfig UdevRulesConfig VethConfig`)

// Kinds that gained fields in 1.14, which the library would reject.
var kindsExtendedIn114 = strings.Fields(`DHCPv4Config ExistingVolumeConfig RawVolumeConfig ResolverConfig SwapVolumeConfig TimeSyncConfig
	UserVolumeConfig VolumeConfig`)

// beyondLibrary reports whether this release reads more of a kind than the library can.
func (r release) beyondLibrary(kind string) bool {
	return r.splitConfig && (splitKinds[kind] != nil || slices.Contains(otherKindsFrom114, kind) || slices.Contains(kindsExtendedIn114, kind))
}

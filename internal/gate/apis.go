package gate

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// RemovedAPIs warns of APIs that are in use and that a Kubernetes release no longer
// serves. It never refuses: Kubernetes's own controllers list every API that is served.
func RemovedAPIs(seen facts.Deprecated, to version.Minor) (findings finding.List) {
	for _, api := range seen.APIs {
		if api.Removed <= to {
			findings.Add(finding.RemovedAPI.Warnf("a client has asked for %s in %s, which Kubernetes %s removes",
				api.Resource, path.Join(api.Group, api.Version), api.Removed).
				Fixf("move manifests and clients to a later version first; the audit log marks their requests with k8s.io/removed-release"))
		}
	}
	const fix = "compare your manifests and clients with https://kubernetes.io/docs/reference/using-api/deprecation-guide/"
	switch problems := strings.Join(seen.Problems, "; "); {
	case seen.Read == 0:
		findings.Add(finding.RemovedAPIsUnknown.Notef("it is not known whether clients use APIs that Kubernetes %s removes: %s",
			to, cmp.Or(problems, "no API server was asked")).Fixf(fix))
	case problems != "":
		findings.Add(finding.RemovedAPIsUnknown.Notef("not every API server said whether clients use APIs that Kubernetes %s removes: %s",
			to, problems).Fixf(fix))
	}
	return findings
}

// removal is what a Kubernetes release no longer starts with.
type removal struct {
	gates []string
	// flags are listed by the component's section of the config.
	flags map[string][]string
}

const (
	apiServerSection = "cluster.apiServer"
	managerSection   = "cluster.controllerManager"
	kubeletSection   = "machine.kubelet"
)

// removals has what talosctl upgrade-k8s looks for. None of these releases removes an admission plugin that it knows of.
var removals = map[version.Minor]removal{
	31: {
		gates: strings.Fields(`APIPriorityAndFairness CSINodeExpandSecret ConsistentHTTPGetHandlers DefaultHostNetworkHostPortsInPodTemplates
			ServiceNodePortStaticSubrange SkipReadOnlyValidationGCE`),
		flags: map[string][]string{
			kubeletSection: {"iptables-drop-bit", "iptables-masquerade-bit", "keep-terminated-pod-volumes"},
			managerSection: strings.Fields(`horizontal-pod-autoscaler-downscale-delay horizontal-pod-autoscaler-upscale-delay
				volume-host-allow-local-loopback volume-host-cidr-denylist`),
		},
	},
	32: {gates: strings.Fields(`AllowServiceLBStatusOnNonLB CloudDualStackNodeIPs DRAControlPlaneController HPAContainerMetrics KMSv2 KMSv2KDF
		LegacyServiceAccountTokenCleanUp MinDomainsInPodTopologySpread NewVolumeManagerReconstruction NodeOutOfServiceVolumeDetach
		ServerSideApply ServerSideFieldValidation StableLoadBalancerNodeSet ValidatingAdmissionPolicy ZeroLimitedNominalConcurrencyShares`)},
	33: {
		gates: strings.Fields(`AppArmor AppArmorFields CPUManager DisableCloudProviders DisableKubeletCloudCredentialProviders JobPodFailurePolicy
			KubeProxyDrainingTerminatingNodes PDBUnhealthyPodEvictionPolicy PersistentVolumeLastPhaseTransitionTime VolumeCapacityPriority`),
		flags: map[string][]string{apiServerSection: {"cloud-config"}},
	},
	34: {
		gates: []string{"DevicePluginCDIDevices", "LegacySidecarContainers", "PodDisruptionConditions"},
		flags: map[string][]string{kubeletSection: {"cloud-config"}},
	},
	35: {
		gates: []string{"SizeMemoryBackedVolumes", "UserNamespacesPodSecurityStandards"},
		flags: map[string][]string{kubeletSection: {"pod-infra-container-image"}},
	},
	36: {
		gates: []string{
			"CSIMigrationPortworx", "HonorPVReclaimPolicy", "InTreePluginPortworxUnregister", "WatchFromStorageWithoutResourceVersion",
		},
	},
	37: {
		gates: []string{
			"AnyVolumeDataSource", "DeclarativeValidationTakeover", "GangScheduling", "PreventStaticPodAPIReferences", "WorkloadAwarePreemption",
		},
		flags: map[string][]string{kubeletSection: strings.Fields(`application-metrics-count-limit boot-id-file container-hints containerd
			containerd-namespace enable-load-reader event-storage-age-limit event-storage-event-limit global-housekeeping-interval
			log-cadvisor-usage machine-id-file storage-driver-buffer-duration storage-driver-db storage-driver-host storage-driver-password
			storage-driver-secure storage-driver-table storage-driver-user`)},
	},
}

// RemovedFlags finds the flags and feature gates in a config that one Kubernetes
// release removes. The findings name no node.
func RemovedFlags(config *machineconfig.Config, to version.Minor) (findings finding.List) {
	removed := removals[to]
	report := func(v machineconfig.Value, kind, name string) {
		findings.Add(finding.RemovedFlag.Errorf("%s sets the %s %s, which Kubernetes %s removes and does not start with",
			v.Field(), kind, name, to).
			At(v.Source()).Fixf("take %s out", name))
	}
	for _, section := range []string{apiServerSection, managerSection, "cluster.scheduler", "cluster.proxy", kubeletSection} {
		for flag, value := range config.Get(section + ".extraArgs").Entries() {
			if slices.Contains(removed.flags[section], flag) {
				report(value, "flag", flag)
			}
			if flag != "feature-gates" {
				continue
			}
			for _, item := range append(value.Items(), value) {
				for setting := range strings.SplitSeq(item.Text(), ",") {
					if name, _, _ := strings.Cut(setting, "="); slices.Contains(removed.gates, strings.TrimSpace(name)) {
						report(item, "feature gate", strings.TrimSpace(name))
					}
				}
			}
		}
	}
	for name, value := range config.Get(kubeletSection + ".extraConfig").Get("featureGates").Entries() {
		if slices.Contains(removed.gates, name) {
			report(value, "feature gate", name)
		}
	}
	return findings
}

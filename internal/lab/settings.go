package lab

import (
	"cmp"
	"encoding/base64"
	"errors"
	"maps"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/lab/pki"
)

// settings is what a machine acts on, from either layout of the config.
type settings struct {
	controlPlane, startsEtcd bool
	hostname                 string
	registersFQDN            bool
	clusterName, clusterID   string
	endpoint                 string

	machineToken, bootstrapToken string
	talosCA, kubeCA, etcdCA      pki.Pair
	serviceAccountKey            []byte

	installImage string
	// images holds those of the kubelet and the static pods, by program.
	images map[string]string
	// programs holds, for the same, a text that changes when Talos would restart it.
	programs map[string]string

	kubeletConfig    map[string]any
	kubeletArgs      *yaml.Node
	skipRegistration bool
	installsCNI      bool
	kubePrism        bool
	discovers        bool

	labels, annotations, taints map[string]string
	sysfs, sysctls              map[string]string
}

const controlPlaneRole = "node-role.kubernetes.io/control-plane"

func (c *machineConfig) readSettings() error {
	text := func(kind, path string) string { return yamlfile.Text(c.get(kind, path)) }
	either := func(legacy, kind, path string) *yaml.Node { return cmp.Or(c.get(kind, path), c.get("", legacy)) }
	decoded := func(path string) []byte {
		data, _ := base64.StdEncoding.DecodeString(text("", path))
		return data
	}
	pair := func(path string) pki.Pair {
		return pki.Pair{Certificate: decoded(path + ".crt"), Key: decoded(path + ".key")}
	}

	role := text("", "machine.type")
	c.settings = settings{
		controlPlane: role == "controlplane" || role == "init", startsEtcd: role == "init",
		hostname:     yamlfile.Text(either("machine.network.hostname", "HostnameConfig", "hostname")),
		clusterName:  yamlfile.Text(either("cluster.clusterName", "KubeClusterConfig", "clusterName")),
		clusterID:    yamlfile.Text(either("cluster.id", "DiscoveryIdentityConfig", "clusterID")),
		endpoint:     yamlfile.Text(either("cluster.controlPlane.endpoint", "KubeClusterConfig", "endpoint")),
		installImage: yamlfile.Text(either("machine.install.image", "UnattendedInstallConfig", "installer.image")),
		machineToken: text("", "machine.token"), bootstrapToken: text("", "cluster.token"),
		talosCA: pair("machine.ca"), kubeCA: pair("cluster.ca"), etcdCA: pair("cluster.etcd.ca"),
		serviceAccountKey: append(decoded("cluster.serviceAccount.key"), text("KubeServiceAccountConfig", "issuer.privateKey")...),
		kubeletArgs:       either("machine.kubelet.extraArgs", "KubeletConfig", "extraArgs"),
		skipRegistration:  yamlfile.Text(either("machine.kubelet.skipNodeRegistration", "KubeNodeConfig", "skipNodeRegistration")) == "true",
		registersFQDN:     yamlfile.Text(either("machine.kubelet.registerWithFQDN", "KubeNodeConfig", "registerWithFQDN")) == "true",
		discovers:         text("", "cluster.discovery.enabled") == "true" || c.get("DiscoveryServiceConfig", "") != nil,
		kubePrism:         text("", "machine.features.kubePrism.enabled") == "true" || c.get("KubePrismConfig", "") != nil,
		installsCNI:       text("", "cluster.network.cni.name") != "none",
		images:            map[string]string{}, programs: map[string]string{},
		labels: map[string]string{}, annotations: map[string]string{}, taints: map[string]string{},
		sysfs: map[string]string{}, sysctls: map[string]string{},
	}
	if c.get("KubeNetworkConfig", "") != nil {
		c.installsCNI = c.get("KubeFlannelCNIConfig", "") != nil
	}
	if ca := c.get("KubeAPIServerCAConfig", ""); ca != nil {
		c.kubeCA = pki.Pair{
			Certificate: []byte(text("KubeAPIServerCAConfig", "issuingCA.cert")),
			Key:         []byte(text("KubeAPIServerCAConfig", "issuingCA.key")),
		}
		for _, accepted := range yamlfile.Items(yamlfile.Get(ca, "acceptedCAs")) {
			c.kubeCA.Certificate = append(c.kubeCA.Certificate, accepted.Value...)
		}
	}
	if c.controlPlane && c.get("KubeNodeConfig", "") == nil {
		c.labels[controlPlaneRole] = ""
		if text("", "cluster.allowSchedulingOnControlPlanes") != "true" {
			c.taints[controlPlaneRole] = "NoSchedule"
		}
	}

	var problems []error
	merge := func(into map[string]string, nodes ...*yaml.Node) {
		for _, node := range nodes {
			if values := map[string]string{}; node != nil {
				problems = append(problems, node.Decode(&values))
				maps.Copy(into, values)
			}
		}
	}
	merge(c.labels, either("machine.nodeLabels", "KubeNodeConfig", "labels"))
	merge(c.annotations, either("machine.nodeAnnotations", "KubeNodeConfig", "annotations"))
	merge(c.taints, either("machine.nodeTaints", "KubeNodeConfig", "taints"))
	merge(c.sysfs, c.get("", "machine.sysfs"), c.get("SysfsConfig", "params"))
	merge(c.sysctls, c.get("", "machine.sysctls"), c.get("SysctlConfig", "params"))
	if extra := either("machine.kubelet.extraConfig", "KubeletConfig", "config"); extra != nil {
		problems = append(problems, extra.Decode(&c.kubeletConfig))
	}

	// Each static pod carries the version of the secrets that Talos makes from these.
	secrets := append(c.ofKind("KubeAPIServerCAConfig", "KubeAggregatorCAConfig", "KubeServiceAccountConfig"),
		either("cluster.clusterName", "KubeClusterConfig", "clusterName"), either("cluster.network.dnsDomain", "KubeNetworkConfig", "dnsDomain"))
	for _, key := range []string{
		"token", "ca", "acceptedCAs", "aggregatorCA", "serviceAccount", "aescbcEncryptionSecret", "secretboxEncryptionSecret",
	} {
		secrets = append(secrets, c.get("", "cluster."+key))
	}
	for program, from := range map[string]struct {
		section string
		kinds   []string
		also    []*yaml.Node
	}{
		"kubelet": {"machine.kubelet", []string{"KubeletConfig", "KubePrismConfig"}, []*yaml.Node{
			c.get("", "machine.features.kubePrism"), c.get("", "cluster.token"), c.get("", "cluster.externalCloudProvider.enabled"),
			either("cluster.network.dnsDomain", "KubeNetworkConfig", "dnsDomain"),
			either("cluster.network.serviceSubnets", "KubeNetworkConfig", "serviceSubnets"),
			c.get("KubeNodeConfig", "nodeIP"), c.get("KubeNodeConfig", "taints"),
			yamlfile.String(c.hostname), yamlfile.String(string(c.kubeCA.Certificate)),
			yamlfile.String(c.taints[controlPlaneRole]),
		}},
		"kube-apiserver": {
			"cluster.apiServer",
			[]string{
				"KubeAPIServerConfig", "KubeAdmissionControlConfig", "KubeAuditPolicyConfig",
				"KubeAuthenticationConfig", "KubeAuthorizerConfig",
			},
			[]*yaml.Node{yamlfile.String(c.endpoint)},
		},
		"kube-controller-manager": {"cluster.controllerManager", []string{"KubeControllerManagerConfig"}, nil},
		"kube-scheduler":          {"cluster.scheduler", []string{"KubeSchedulerConfig"}, nil},
	} {
		if program != "kubelet" {
			from.also = append(from.also, secrets...)
		}
		c.images[program] = yamlfile.Text(either(from.section+".image", from.kinds[0], "image"))
		c.programs[program] = fingerprint(append(append(from.also, c.get("", from.section)), c.ofKind(from.kinds...)...))
	}
	return errors.Join(problems...)
}

// fingerprint is the same for values that differ only in their spelling.
func fingerprint(nodes []*yaml.Node) string {
	var text strings.Builder
	for _, node := range nodes {
		var value any
		if node != nil && node.Decode(&value) == nil {
			canonical, _ := yaml.Marshal(value)
			text.Write(canonical)
		}
	}
	return text.String()
}

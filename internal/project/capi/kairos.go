package capi

import (
	"cmp"
	"encoding/base64"
	"net"
	"net/url"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/project/manifest"
)

type joinConfiguration struct {
	Discovery        *discovery    `json:"discovery,omitempty"`
	NodeRegistration *registration `json:"nodeRegistration,omitempty"`
}

type discovery struct {
	BootstrapToken struct {
		APIServerEndpoint string   `json:"apiServerEndpoint"`
		CACertHashes      []string `json:"caCertHashes"`
	} `json:"bootstrapToken"`
}

type registration struct {
	KubeletExtraArgs []argument     `json:"kubeletExtraArgs,omitempty"`
	Taints           []corev1.Taint `json:"taints,omitempty"`
}

type argument struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// registration returns nil when there is nothing to say.
func (b *builder) registration() *registration {
	r := &registration{Taints: taintsOf(b.Pool.Worker.Settings)}
	if NeedsCloudController(b.Pool) {
		r.KubeletExtraArgs = append(r.KubeletExtraArgs, argument{"cloud-provider", "external"})
	}
	if labels := joinLabels(kubeletLabels(b.Pool.Worker.Settings)); labels != "" {
		r.KubeletExtraArgs = append(r.KubeletExtraArgs, argument{"node-labels", labels})
	}
	if len(r.Taints)+len(r.KubeletExtraArgs) == 0 {
		return nil
	}
	return r
}

// registrationGuards keep a patch from undoing the labels and taints of the
// nodeRegistration at a path.
func registrationGuards(path []string) []manifest.Guard {
	return []manifest.Guard{
		manifest.Fixed("the pool's taints", slices.Concat(path, []string{"taints"})...),
		manifest.Fixed("the pool's taints", slices.Concat(path, []string{"kubeletExtraArgs", "register-with-taints"})...),
		manifest.Fixed("the pool's labels", slices.Concat(path, []string{"kubeletExtraArgs", "node-labels"})...),
	}
}

// kairosKubelet reads a patched nodeRegistration. The rest of the kubelet's
// settings come from the cluster, and are taken to be the defaults.
func (b *builder) kairosKubelet(registration any, patch spec.Raw) kubelet {
	k := newKubelet()
	for _, taint := range taintsOf(b.Pool.Worker.Settings) {
		k.taints = append(k.taints, taint.ToString())
	}
	given := manifest.Lookup(registration, "kubeletExtraArgs")
	arguments, isList := given.([]any)
	if given != nil && !isList {
		b.findings.Add(finding.PatchInvalid.Errorf("kubeletExtraArgs must be a list").At(patch.Source).
			Fixf("write each argument as {name: NAME, value: VALUE}"))
	}
	for _, item := range arguments {
		value, _ := manifest.Lookup(item, "value").(string)
		k.setFlag(manifest.NameOf(item), value)
	}
	return k
}

type kubeadmSpec struct {
	Format            string             `json:"format"`
	JoinConfiguration *joinConfiguration `json:"joinConfiguration,omitempty"`
}

func (b *builder) kubeadmTemplate() (*unstructured.Unstructured, kubelet) {
	const longestArgument, mostTaints = 1024, 100
	if labels := joinLabels(kubeletLabels(b.Pool.Worker.Settings)); len(labels) > longestArgument {
		b.findings.Add(finding.InvalidValue.Errorf("the labels of pool %s take %d characters, and a KubeadmConfigTemplate has room for %d",
			b.Pool.Name, len(labels), longestArgument).
			At(b.Pool.Source).Fixf("shorten them, or move some under node.cluster.x-k8s.io/, which go on the Machine"))
	}
	if taints := b.Pool.Worker.Taints; len(taints) > mostTaints {
		b.findings.Add(finding.InvalidValue.Errorf("pool %s has %d taints, and a KubeadmConfigTemplate has room for %d",
			b.Pool.Name, len(taints), mostTaints).At(taints[mostTaints].Source))
	}

	s := kubeadmSpec{Format: "cloud-config"}
	if r := b.registration(); r != nil {
		s.JoinConfiguration = &joinConfiguration{NodeRegistration: r}
	}
	object := b.object("bootstrap.cluster.x-k8s.io/v1beta2", "KubeadmConfigTemplate", templateOf(s))
	path := []string{"spec", "template", "spec", "joinConfiguration", "nodeRegistration"}
	b.patchObject(object, b.Pool.Patches.KubeadmConfigTemplate, registrationGuards(path)...)
	b.nameAfter(object, object.Object["spec"])
	return object, b.kairosKubelet(manifest.Lookup(object.Object, path...), b.Pool.Patches.KubeadmConfigTemplate)
}

// cloudConfig is what Kairos's kubeadm provider reads, but without the token, and
// with config as a mapping where Kairos has that mapping's text.
type cloudConfig struct {
	Cluster struct {
		Role             string `json:"role"`
		ControlPlaneHost string `json:"control_plane_host"`
		Config           struct {
			ClusterConfiguration struct {
				KubernetesVersion string `json:"kubernetesVersion"`
			} `json:"clusterConfiguration"`
			JoinConfiguration joinConfiguration `json:"joinConfiguration"`
		} `json:"config"`
	} `json:"cluster"`
}

// argumentLists is the first Kubernetes for which Kairos reads kubeadm's v1beta4. Before
// it arguments are a mapping, and Kairos drops those of the wrong form in silence.
const argumentLists version.Minor = 31

func (b *builder) kairosSecret() (*unstructured.Unstructured, kubelet) {
	object := b.object("v1", "Secret", nil)
	content := b.plain(b.cloudConfig())
	join := []string{"cluster", "config", "joinConfiguration"}
	path := slices.Concat(join, []string{"nodeRegistration"})
	if !b.patch("the cloud-config", content, b.extraCloudConfig(), append(registrationGuards(path),
		manifest.Fixed("endpoint, kairos.token and kairos.caCertHashes", slices.Concat(join, []string{"discovery"})...),
		manifest.Fixed("kubernetes.version", "cluster", "config", "clusterConfiguration", "kubernetesVersion"),
		manifest.Fixed("kairos.token", "cluster", "cluster_token"), manifest.Fixed("", "cluster", "role"))) {
		return object, newKubelet()
	}
	k := b.kairosKubelet(manifest.Lookup(content, path...), b.Pool.Kairos.CloudConfig)
	arguments, ok := manifest.Lookup(manifest.Lookup(content, path...), "kubeletExtraArgs").([]any)
	if ok && b.Cluster.KubernetesVersion.Minor < argumentLists {
		byName := map[string]any{}
		for _, item := range arguments {
			byName[manifest.NameOf(item)] = manifest.Lookup(item, "value")
		}
		b.failed(unstructured.SetNestedField(content, byName, slices.Concat(path, []string{"kubeletExtraArgs"})...))
	}

	// Tokens expire, and a machine that has joined needs none, so a new one does not roll the pool.
	b.nameAfter(object, content)
	b.failed(unstructured.SetNestedField(content, b.Token, slices.Concat(join, []string{"discovery", "bootstrapToken", "token"})...))
	// Kairos falls back on a token made from this one, with no check of the CA, so it must not be guessable.
	b.failed(unstructured.SetNestedField(content, b.Token, "cluster", "cluster_token"))
	config, err := manifest.Encode(manifest.NodeOf(manifest.Lookup(content, "cluster", "config")))
	b.failed(err)
	b.failed(unstructured.SetNestedField(content, config, "cluster", "config"))
	text, err := manifest.Encode(manifest.NodeOf(content))
	b.failed(err)

	// Server-side apply keeps no record of stringData.
	encoded := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	object.Object["type"] = "cluster.x-k8s.io/secret"
	object.Object["data"] = map[string]any{"format": encoded("cloud-config"), "value": encoded("#cloud-config\n" + text)}
	return object, k
}

func (b *builder) cloudConfig() *cloudConfig {
	endpoint, err := url.Parse(b.Cluster.Endpoint.Value)
	if err != nil {
		b.failed(err)
		return &cloudConfig{}
	}
	pinned := &discovery{}
	pinned.BootstrapToken.APIServerEndpoint = net.JoinHostPort(endpoint.Hostname(), cmp.Or(endpoint.Port(), "443"))
	hashes := strings.Fields(strings.ToLower(strings.Join(spec.Values(b.Pool.Kairos.CACertHashes), " ")))
	slices.Sort(hashes)
	pinned.BootstrapToken.CACertHashes = slices.Compact(hashes)

	c := &cloudConfig{}
	c.Cluster.Role, c.Cluster.ControlPlaneHost = "worker", pinned.BootstrapToken.APIServerEndpoint
	c.Cluster.Config.ClusterConfiguration.KubernetesVersion = b.Cluster.KubernetesVersion.String()
	c.Cluster.Config.JoinConfiguration = joinConfiguration{Discovery: pinned, NodeRegistration: b.registration()}
	return c
}

// extraCloudConfig returns the user's part, whose cluster.config may be text as in Kairos's own files.
func (b *builder) extraCloudConfig() spec.Raw {
	extra := b.Pool.Kairos.CloudConfig
	text := yamlfile.Get(extra.Node, "cluster", "config")
	if text == nil || text.Kind != yaml.ScalarNode {
		return extra
	}
	tree, err := yamlfile.ParseOne(extra.Source.File, []byte(text.Value))
	if err != nil || !yamlfile.IsMap(tree) {
		b.findings.Add(finding.InvalidValue.Errorf("cluster.config in kairos.cloudConfig must be a mapping, or the YAML of one").
			At(finding.Source{File: extra.Source.File, Line: text.Line}))
		return spec.Raw{}
	}
	extra.Node = yamlfile.Set(extra.Node, yamlfile.Clone(tree, func(n *yaml.Node) { n.Line += text.Line }), "cluster", "config")
	return extra
}

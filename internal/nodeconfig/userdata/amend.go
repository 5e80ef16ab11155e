package userdata

import (
	"slices"

	"go.yaml.in/yaml/v4"
	corev1 "k8s.io/api/core/v1"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/nodeconfig/kubelet"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// UnregisteredTaint keeps pods off a Node until Karpenter has given it its pool's labels and taints.
const UnregisteredTaint = "karpenter.sh/unregistered"

// Taints returns those with which the config has the kubelet register.
func (c *Config) Taints() []corev1.Taint {
	return kubelet.Effective(c.kubelet(version.Newest)).RegisterWithTaints
}

// Amend returns the user data for a server of Karpenter's: its kubelet waits for the cloud
// controller, and registers with the unregistered taint and with the given ones, which are the
// pool's taints and startup taints. The result fits Limit. Its error is a finding.
func (c *Config) Amend(taints []corev1.Taint) (string, error) {
	text, err := c.amended(append(slices.Clip(taints), corev1.Taint{Key: UnregisteredTaint, Effect: corev1.TaintEffectNoExecute}))
	if err != nil {
		redactor := &machineconfig.Redactor{}
		redactor.Learn(c.config)
		return "", finding.UserDataInvalid.Errorf("the user data cannot take Karpenter's settings: %s", scrub(&redactor.Values, err.Error())).
			Fixf(useWorkerConfig)
	}
	return pack(text)
}

func (c *Config) amended(wanted []corev1.Taint) ([]byte, error) {
	// The flag would override the list, so its taints move there.
	replaced := []machineconfig.Value{
		c.config.Get("machine.kubelet.extraConfig.registerWithTaints"), c.flag("register-with-taints"), c.flag("cloud-provider"),
	}
	for _, taint := range wanted {
		// Talos would try to put such a taint back once Karpenter has taken it off. A worker may
		// not, and the refusal also blocks its labels and its cordon.
		replaced = append(replaced, c.config.Get("machine.nodeTaints").Get(taint.Key))
	}
	rest, err := c.config.Without(replaced...)
	if err != nil {
		return nil, err
	}

	fields := machineconfig.NewFields(machineconfig.LayoutOf(c.config, false, nil))
	fields.Set("machine.kubelet.extraConfig", taintList(append(c.Taints(), wanted...)), "registerWithTaints")
	fields.Set("cluster.externalCloudProvider.enabled", &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!bool", Value: "true"})
	patch, err := fields.Patch("")
	if err != nil {
		return nil, err
	}
	// A document remembers each patch that is applied to it, and this config serves every server of its class.
	if rest, err = fresh(rest); err != nil {
		return nil, err
	}
	if rest, err = rest.Apply(patch); err != nil {
		return nil, err
	}
	return rest.Bytes()
}

func fresh(config *machineconfig.Config) (*machineconfig.Config, error) {
	text, err := config.Bytes()
	if err != nil {
		return nil, err
	}
	return machineconfig.Parse(text)
}

// taintList keeps the last taint of each key and effect: Kubernetes refuses a Node that has two.
func taintList(taints []corev1.Taint) *yaml.Node {
	list := yamlfile.List()
	for i, taint := range taints {
		if slices.ContainsFunc(taints[i+1:], func(later corev1.Taint) bool { return later.MatchTaint(&taint) }) {
			continue
		}
		item := yamlfile.With(nil, "key", yamlfile.String(taint.Key))
		if taint.Value != "" {
			item = yamlfile.With(item, "value", yamlfile.String(taint.Value))
		}
		list.Content = append(list.Content, yamlfile.With(item, "effect", yamlfile.String(string(taint.Effect))))
	}
	return list
}

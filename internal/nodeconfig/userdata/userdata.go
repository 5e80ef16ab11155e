// Package userdata reads, judges and amends the Talos worker config that cloud
// servers boot with, in either config layout.
//
// User data holds the cluster's join secrets, and what this package says ends up in
// statuses, events and logs. No error or finding quotes a secret.
package userdata

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/redact"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/nodeconfig/kubelet"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// Config is a Talos config that many servers share. It never changes, and is safe for concurrent use.
type Config struct{ config *machineconfig.Config }

// Of wraps a config that has been rendered, so that findings know their lines.
func Of(config *machineconfig.Config) *Config { return &Config{config} }

// Parse reads decoded user data. Its error is a finding.
func Parse(text []byte) (*Config, error) {
	invalid := func(format string, args ...any) error {
		return finding.UserDataInvalid.Errorf("the user data "+format, args...).Fixf(useWorkerConfig)
	}
	text, err := yamlfile.Normalize("", text)
	if err != nil {
		return nil, invalid("is not text")
	}
	trees, err := yamlfile.Parse("", text)
	if err != nil {
		// The parser's own words may quote the text.
		return nil, invalid("is not valid YAML at line %d", max(finding.From(err, finding.Syntax)[0].Source.Line, 1))
	}
	hasMachine := false
	for _, tree := range trees {
		if !yamlfile.IsMap(tree) {
			return nil, invalid("is not a Talos config: the document at line %d is not a mapping", tree.Line)
		}
		hasMachine = hasMachine || yamlfile.Get(tree, "kind") == nil && yamlfile.IsMap(yamlfile.Get(tree, "machine"))
	}
	if !hasMachine {
		return nil, invalid("is not a Talos config: it has no machine section")
	}
	config, err := machineconfig.Parse(text)
	if err != nil {
		return nil, invalid("cannot be read by Talos: %s", undecodable(trees, err))
	}
	seen := map[machineconfig.ID]bool{}
	for _, document := range config.Documents() {
		if seen[document.ID] {
			return nil, invalid("has two %s documents of one name, which Talos refuses", scrub(nil, document.ID.Kind))
		}
		seen[document.ID] = true
	}
	return &Config{config}, nil
}

// IsPartial reports whether decoded user data is Talos documents without a machine section, as
// Omni's join config is. A server gets the rest of its config from elsewhere.
func IsPartial(text []byte) bool {
	text, err := yamlfile.Normalize("", text)
	if err != nil {
		return false
	}
	trees, err := yamlfile.Parse("", text)
	return err == nil && len(trees) > 0 && !slices.ContainsFunc(trees, func(tree *yaml.Node) bool {
		if !yamlfile.IsMap(tree) || yamlfile.Get(tree, "kind") == nil {
			return true
		}
		apiVersion := yamlfile.Get(tree, "apiVersion")
		return apiVersion == nil || apiVersion.Value != "v1alpha1"
	})
}

const useWorkerConfig = "use the cluster's Talos worker config, or let a hetzner pool in the cluster file make it"

// undecodable says which field Talos cannot decode. Nothing tells which values of such a config are secret, so all are.
func undecodable(trees []*yaml.Node, err error) string {
	// Read as a patch, the failure is narrowed down to its field.
	if _, narrowed := machineconfig.NewPatch("", trees); narrowed != nil {
		err = narrowed
	}
	var values redact.Set
	for _, tree := range trees {
		for leaf := range (machineconfig.Value{Node: tree}).Leaves() {
			values.Add(leaf.Text())
		}
	}
	return scrub(&values, err.Error())
}

var (
	tokenForm = regexp.MustCompile(`^([a-z0-9]{6})\.[a-z0-9]{16}$`)
	// A slip in the YAML can turn a secret into a key, which no redactor knows.
	secretForm = regexp.MustCompile(`[a-z0-9]{6}\.[a-z0-9]{16}\b|[A-Za-z0-9+/_-]{43,}=*`)
)

func scrub(known *redact.Set, text string) string {
	return secretForm.ReplaceAllString(known.Scrub(text), redact.Mask)
}

// Token returns the bootstrap token with which the kubelet joins. It is a secret.
func (c *Config) Token() string { return c.config.Get("cluster.token").Text() }

// TokenID returns the public half of the token, or "" when the token is absent or malformed.
func (c *Config) TokenID() string {
	if match := tokenForm.FindStringSubmatch(c.Token()); match != nil {
		return match[1]
	}
	return ""
}

// Endpoint returns the address at which the kubelet looks for Kubernetes.
func (c *Config) Endpoint() string {
	return scrub(nil, c.config.Get("cluster.controlPlane.endpoint").Text())
}

// kubelet returns the kubelet's settings.
func (c *Config) kubelet(talos version.Minor) kubelet.Settings {
	settings := kubelet.Settings{Talos: talos}
	// What is not a mapping is refused by Talos's validator.
	settings.Config, settings.Flags, _ = c.config.KubeletSettings()
	if tag, err := version.OfImage(c.config.Get("machine.kubelet.image").Text()); err == nil {
		settings.Kubernetes = tag.Minor
	} else {
		_, settings.Kubernetes, _ = version.KubernetesRange(min(talos, version.Newest))
	}
	return settings
}

// flag returns one of the kubelet's flags, which it reads with _ for - too.
func (c *Config) flag(name string) machineconfig.Value {
	flags := c.config.Get("machine.kubelet.extraArgs")
	if value := flags.Get(strings.ReplaceAll(name, "-", "_")); value.Exists() {
		return value
	}
	return flags.Get(name)
}

package machineconfig

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/siderolabs/talos/pkg/machinery/config/config"
	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/redact"
	"github.com/talward/talward/internal/base/yamlfile"
)

// Redactor decides which values of a config may be shown.
type Redactor struct {
	// Values are secrets wherever they turn up.
	Values redact.Set
	// Files are the patches that are kept encrypted.
	Files map[string]bool

	concealed concealed
	project   *project
	// learnt holds the documents of nodes that have been searched for free text.
	learnt sync.Map
}

var (
	secretKey = regexp.MustCompile(`(?i)passw|passphrase|secret|token|credential$|authorization$|(^|[-_.])(pass|pwd|auth|key|crt|cert)$|` +
		`(api|auth|access|private|preshared|license)key`)

	variableName = regexp.MustCompile(`^\w+$`)

	// Free text that often holds credentials, though Talos does not redact it.
	secretSections = []string{
		"cluster.id", "machine.files.content", "cluster.inlineManifests.contents", "cluster.extraManifestHeaders",
		"ExtensionServiceConfig.environment", "ExtensionServiceConfig.configFiles.content", "ContainerConfig.environment",
		"CRICustomizationConfig.content", "EtcFileConfig.contents", "KubeInlineManifestConfig.manifest",
		"KubeExternalManifestConfig.headers", "KubeAPIServerCAConfig", "KubeAggregatorCAConfig",
	}

	// Lists whose items have a key that is only a name.
	plainKeys = []string{"registerWithTaints", "tolerations", "matchExpressions"}
)

// isSecretField judges a value by where it stands.
func isSecretField(v Value) bool {
	keys := v.Path.Keys()
	if len(keys) == 0 || v.Node.Kind != yaml.ScalarNode || v.Node.Value == "" || v.Node.ShortTag() == "!!bool" ||
		isHeader(v.Document.ID, keys[0]) {
		return false
	}
	isVariable := keys[len(keys)-1] == "value" && keys[max(len(keys)-2, 0)] == "env"
	return isVariable || isSecretText(v.Node.Value, keys) || withinAny(v.Setting(), secretSections...)
}

// isSecretText judges a text by the last two of the keys that it stands under.
func isSecretText(text string, keys []string) bool {
	last, parent := keys[len(keys)-1], keys[max(len(keys)-2, 0)]
	return secretKey.MatchString(last) && !slices.Contains(plainKeys, parent) ||
		// Go takes a proxy without a scheme too.
		strings.HasSuffix(strings.ToLower(last), "proxy") && strings.Contains(text, "@") ||
		strings.Contains(text, "PRIVATE KEY")
}

// secretValues returns what is secret by its field, or because Talos redacts it.
func (d *Document) secretValues() map[string]bool {
	d.secretsOnce.Do(func() {
		d.secrets = map[string]bool{}
		var masked *yaml.Node
		if _, ok := d.typed.(config.SecretDocument); ok {
			clone := unshared(d.typed)
			clone.(config.SecretDocument).Redact(redact.Mask)
			masked = fromTyped(clone).Tree()
		}
		for leaf := range d.Root().Leaves() {
			if isSecretField(leaf) {
				d.secrets[leaf.Text()] = true
			}
		}
		if masked == nil {
			return
		}
		for leaf := range fromTyped(d.typed).Root().Leaves() {
			if twin := follow(masked, leaf.Path); leaf.Text() != "" && !yamlfile.Equal(twin, leaf.Node) {
				d.secrets[leaf.Text()] = true
			}
		}
	})
	return d.secrets
}

// Learn adds a config's secrets to those that are masked in any text.
func (r *Redactor) Learn(c *Config) {
	for _, document := range c.documents {
		for value := range document.secretValues() {
			r.Values.Add(value)
			// A program that gets NAME=VALUE would quote only the value.
			if name, rest, _ := strings.Cut(value, "="); variableName.MatchString(name) && secretKey.MatchString(name) && len(rest) > 2 {
				r.Values.Add(rest)
			}
		}
	}
	// One item may be several arguments, and a plan names each by itself.
	for _, item := range c.Get("machine.install.extraKernelArgs").Items() {
		if args := strings.Fields(item.Text()); len(args) > 1 && r.secrecyOf(item) != Public {
			r.Values.Add(args...)
		}
	}
	r.learnOrphans(c)
}

// Hides reports whether a leaf must not be shown.
func (r *Redactor) Hides(v Value) bool {
	if v.Text() == "" {
		return false
	}
	if isSecretField(v) {
		return true
	}
	secrecy := r.secrecyOf(v)
	if secrecy != Derived && v.hasPlainType() {
		return false
	}
	return secrecy != Public || v.Document.secretValues()[v.Text()] || r.Values.Holds(v.Text()) && r.secretsFor(v).Holds(v.Text())
}

// secretsFor returns the secrets that a value or its keys may have been made of. Where its
// origin is not certain, that is all of them.
func (r *Redactor) secretsFor(v Value) *redact.Set {
	origins := v.Origins()
	if len(origins) == 0 || origins[0].implied || origins[0].Value.Text() != v.Text() || v.Document.hasCopies() {
		return &r.Values
	}
	if origin := origins[0]; origin.Source.File != "" || origin.Value.Document.generated {
		return r.Values.For(origin.Source.File)
	}
	return &r.Values
}

// Show returns a leaf as it may be printed, on one line.
func (r *Redactor) Show(v Value) string {
	switch text := v.Text(); {
	case !v.Exists():
		return "null"
	case yamlfile.IsMap(v.Node):
		return "{}"
	case yamlfile.IsList(v.Node):
		return "[]"
	case r.Hides(v):
		return redact.Mask
	case strings.Contains(text, "\n"):
		return fmt.Sprintf("(%d lines)", strings.Count(strings.TrimSuffix(text, "\n"), "\n")+1)
	case text == "" || text != strings.TrimSpace(text) || v.Node.Style&(yaml.DoubleQuotedStyle|yaml.SingleQuotedStyle) != 0:
		return fmt.Sprintf("%q", text)
	default:
		return text
	}
}

// Tree returns a copy of a value with its secrets masked.
func (r *Redactor) Tree(v Value) *yaml.Node {
	masked := yamlfile.Clone(v.Node, func(*yaml.Node) {})
	for leaf := range v.Leaves() {
		if r.Hides(leaf) {
			*follow(masked, leaf.Path[len(v.Path):]) = *yamlfile.String(redact.Mask)
		}
	}
	return masked
}

package machineconfig

import (
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/yamlfile"
)

// reshaped lists the v1alpha1 settings that Talos refuses beside a document
// only when they are set. They are not moves: a contract that generates the
// document may still have other fields of the same section.
var reshaped = []struct {
	setting string
	id      ID
	// path is the place in the document, or "" for its root.
	path string
	// convert gives the value its new form. It is nil when the form is the same.
	convert func(*yaml.Node) *yaml.Node
}{
	{"machine.network.nameservers", ID{Kind: "ResolverConfig"}, "nameservers", asAddresses},
	{"machine.network.searchDomains", ID{Kind: "ResolverConfig"}, "searchDomains.domains", nil},
	{"machine.network.disableSearchDomain", ID{Kind: "ResolverConfig"}, "searchDomains.disableDefault", nil},
	{"machine.time.servers", ID{Kind: "TimeSyncConfig"}, "", asTimeSources},
	{"machine.time.bootTimeout", ID{Kind: "TimeSyncConfig"}, "bootTimeout", nil},
	{"machine.time.disabled", ID{Kind: "TimeSyncConfig"}, "", func(*yaml.Node) *yaml.Node { return mapping("enabled", false) }},
	{"machine.features.stableHostname", ID{Kind: "HostnameConfig"}, "", func(*yaml.Node) *yaml.Node { return nil }},
	{"machine.network.kubespan", ID{Kind: "KubeSpanConfig"}, "", nil},
	{"machine.systemDiskEncryption.state", ID{"VolumeConfig", "STATE"}, "encryption", nil},
	{"machine.systemDiskEncryption.ephemeral", ID{"VolumeConfig", "EPHEMERAL"}, "encryption", nil},
}

// reshapedFields reports the settings of reshaped that stand beside their document.
func (c *Config) reshapedFields(redactor *Redactor) (findings finding.List) {
	for _, r := range reshaped {
		document := c.Document(r.id).Root()
		if !document.Exists() || r.id.Kind == "VolumeConfig" && document.Get(r.path).isZero() {
			continue
		}
		old := c.documents[0].Root().Get(strings.Split(r.setting, ".")...)
		if old.isZero() {
			continue
		}
		if old.Source().File == "" {
			findings.Add(generatedBeside(document, r.setting))
			continue
		}
		value, fix := redactor.Tree(old), "take it out"
		if r.convert != nil {
			value = r.convert(value)
		}
		if value != nil {
			fix = "write instead:\n" + Spell(r.id, value, strings.FieldsFunc(r.path, func(c rune) bool { return c == '.' })...)
		}
		findings.Add(writtenBeside(old, r.id.String()).Fixf("%s", fix))
	}
	return findings
}

func asAddresses(servers *yaml.Node) *yaml.Node {
	var items []*yaml.Node
	for _, server := range yamlfile.Items(servers) {
		items = append(items, yamlfile.Nest(server, "address"))
	}
	return yamlfile.List(items...)
}

// asTimeSources tells PTP devices from NTP servers, which v1alpha1 has in one list.
func asTimeSources(servers *yaml.Node) *yaml.Node {
	if items := yamlfile.Items(servers); len(items) > 0 && strings.HasPrefix(items[0].Value, "/dev/") {
		return yamlfile.Nest(servers, "ptp", "devices")
	}
	return yamlfile.Nest(servers, "ntp", "servers")
}

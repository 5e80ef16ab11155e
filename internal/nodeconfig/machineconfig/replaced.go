package machineconfig

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/base/yamlfile"
)

// Talos merges these with their documents; every other pair is an error.
var mayCoexist = []string{"machine.env", "machine.sysctls", "machine.sysfs"}

// replacedFields reports v1alpha1 fields that stand beside their replacement.
func (c *Config) replacedFields(redactor *Redactor) (findings finding.List) {
	legacy := c.documents[0]
	var reported []string
	var newcomers []conflict
	for _, m := range moves {
		i := slices.IndexFunc(c.documents, func(d *Document) bool { return d.ID.Kind == m.kind })
		if i < 0 || slices.Contains(mayCoexist, m.setting) || yamlfile.Get(legacy.Tree(), strings.Split(m.setting, ".")...) == nil {
			continue
		}
		document := c.documents[i].Root()
		if m.kind == "ResolverConfig" && !document.Get("hostDNS").Exists() {
			continue
		}
		old := legacy.Root().Get(strings.Split(m.setting, ".")...)
		unreported, written := unreportedIn(old, reported)
		// Talos refuses even an empty section.
		overlaps := func(r string) bool { return Within(r, m.setting) || Within(m.setting, r) }
		if !unreported.Exists() && m.path == "" && !slices.ContainsFunc(reported, overlaps) {
			unreported, written = old, old
		}
		// The contract has no such document, so the patch takes a section's whole job over.
		isNew := c.generated().Document(document.Document.ID) == nil
		if isNew && (shapeOf(m.kind).newerThanLibrary() || m.kind == "ResolverConfig") && old.Exists() && !c.hasDocumentLayout() {
			newcomers = append(newcomers, conflict{document, m.section()})
			continue
		}
		if !unreported.Exists() {
			continue
		}
		reported = append(reported, m.setting)

		switch enabled := old.Get("enabled"); {
		case !written.Exists():
			findings.Add(generatedBeside(document, m.section()))
		case slices.Contains(onWhilePresent, m.kind) && enabled.Exists() && !enabled.Bool():
			findings.Add(writtenBeside(enabled, m.kind).Fixf("%s", switchOff(document.Document.ID)))
		case m.path == "":
			findings.Add(writtenBeside(written, m.kind).Fixf("%s", c.newSpelling(m, written, redactor)))
		default:
			findings.Add(writtenBeside(old, m.kind).Fixf("%s", c.newSpelling(m, old, redactor)))
		}
	}
	if len(newcomers) > 0 {
		findings.Add(c.handOver(newcomers, redactor))
	}
	findings.Add(c.reshapedFields(redactor)...)
	return findings.Merged()
}

// unreportedIn returns the last field of a section that is not within the reported settings, and the last such field that a file has.
func unreportedIn(section Value, reported []string) (unreported, written Value) {
	for leaf := range section.Leaves() {
		if !withinAny(leaf.Setting(), reported...) && leaf.Exists() && !leaf.isFiller() {
			if unreported = leaf; leaf.Source().File != "" {
				written = leaf
			}
		}
	}
	return unreported, written
}

// hasDocumentLayout reports whether the contract generates 1.14's documents.
func (c *Config) hasDocumentLayout() bool {
	return c.generated().Document(ID{Kind: "KubeClusterConfig"}) != nil
}

// conflict is a document, and the v1alpha1 section that it replaces.
type conflict struct {
	document Value
	section  string
}

// handOver is one finding for all conflicts, since their patches would overlap.
func (c *Config) handOver(conflicts []conflict, redactor *Redactor) finding.Finding {
	var kinds, sections []string
	for _, conflict := range conflicts {
		if kind := conflict.document.Document.ID.Kind; !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
		if !withinAny(conflict.section, sections...) {
			sections = append(sections, conflict.section)
		}
	}
	documents := strings.Join(kinds, ", ")
	f := finding.ReplacedField.Errorf("Talos refuses a config that has both %s and the older %s", documents, strings.Join(sections, ", ")).
		At(conflicts[0].document.Source())
	h := newHandover(c, redactor, kinds...)
	if patch := h.patch(); patch != "" {
		// The same document gets another patch on each role, and the control planes' would break a worker.
		role := "workers"
		if c.IsControlPlane() {
			role = "control planes"
		}
		return f.Fixf("add this patch as a new file for these %s only, after their other patches. "+
			"It moves what the older form holds and implies:\n%s", role, patch)
	}
	if h.stuck.isWritten() {
		return f.Fixf("take %s out and keep the older form, since talward knows no place in the documents for %s", documents, h.stuck.Field())
	}
	return f.Fixf("take %s out and keep the older form, since %s would have to be copied into a patch; "+
		"or set talos.contract to %s, which generates the documents",
		documents, h.stuck.Field(), version.KubernetesDocuments.Since())
}

func writtenBeside(old Value, kind string) finding.Finding {
	return finding.ReplacedField.Errorf("%s stands beside %s, which replaces it, and Talos refuses a config with both", old.Field(), kind).
		At(old.Source())
}

func generatedBeside(document Value, setting string) finding.Finding {
	return finding.ReplacedField.Errorf("%s replaces %s, which this contract generates, and Talos refuses a config with both",
		document.Document.ID.Kind, setting).
		At(document.Source()).Fixf("add this patch:\n%s", show(Deletion(Legacy, strings.Split(setting, ".")...)))
}

// onWhilePresent lists the kinds that have no field for turning their feature off.
var onWhilePresent = []string{"DiscoveryServiceConfig", "KubePrismConfig", "KubeTalosAPIAccessConfig"}

func switchOff(id ID) string { return "to turn it off, write instead:\n" + show(Deletion(id)) }

// section returns the widest v1alpha1 setting that the move's document replaces.
func (m move) section() string {
	section := m.setting
	for _, other := range moves {
		if other.kind == m.kind && Within(section, other.setting) {
			section = other.setting
		}
	}
	return section
}

// Settings whose replacement has another form.
var respellings = map[string]string{
	"machine.network.hostname":               "remove it, since a node's key is its hostname; another name goes in HostnameConfig's hostname",
	"machine.install.disk":                   moveInstallDisk,
	"machine.install.diskSelector":           moveInstallDisk,
	"machine.install.extraKernelArgs":        "move the arguments to image.kernelArgs in the cluster file",
	"machine.kubelet.extraMounts":            keepKubelet,
	"cluster.allowSchedulingOnControlPlanes": allowScheduling,
	"cluster.allowSchedulingOnMasters":       allowScheduling,
	"cluster.network.cni":                    "for no CNI, write instead:\napiVersion: v1alpha1\nkind: KubeFlannelCNIConfig\n$patch: delete",
	"cluster.proxy.disabled":                 "write instead:\napiVersion: v1alpha1\nkind: KubeProxyConfig\nenabled: false",
	"cluster.coreDNS.disabled":               "write instead:\napiVersion: v1alpha1\nkind: KubeCoreDNSConfig\nenabled: false",
}

const moveInstallDisk = "set install.disk in the cluster file, or provisioning.diskSelector.match in UnattendedInstallConfig"

// keepKubelet repeats what the document has by default, and machine.kubelet has not.
const keepKubelet = "KubeletConfig has no extraMounts. " +
	"Use a UserVolumeConfig, or keep machine.kubelet and add this patch as a new file:\n" +
	"apiVersion: v1alpha1\nkind: KubeletConfig\n$patch: delete\n---\n" +
	"machine:\n    kubelet:\n        defaultRuntimeSeccompProfileEnabled: true\n        disableManifestsDirectory: true"

const allowScheduling = "write instead:\n" +
	"apiVersion: v1alpha1\nkind: KubeNodeConfig\ntaints:\n    node-role.kubernetes.io/control-plane:\n        $patch: delete"

func (c *Config) newSpelling(m move, old Value, redactor *Redactor) string {
	for setting, advice := range respellings {
		if Within(old.Setting(), setting) {
			return advice
		}
	}
	if slices.Contains(onWhilePresent, m.kind) && old.Setting() == m.setting+".enabled" {
		return fmt.Sprintf("take %s out: the %s document turns it on", m.setting, m.kind)
	}
	if m.path == "" {
		// Without the documents in view, none of their values hides the user's.
		h := &handover{config: &Config{documents: c.documents[:1]}, redactor: redactor, kinds: map[string]bool{m.kind: true}}
		if (h.convert(old) || h.convert(h.legacy(m.setting))) && h.documents != nil {
			return "write instead:\n" + showAll(h.documents)
		}
		return fmt.Sprintf("take %s out, and set it in a %s document", m.setting, m.kind)
	}
	return "write instead:\n" + Spell(ID{Kind: m.kind}, redactor.Tree(old), strings.Split(m.path, ".")...)
}

// Deletion returns the patch that deletes the value at keys, or with no keys
// the document.
func Deletion(id ID, keys ...string) *yaml.Node {
	return patchAt(id, mapping(deleteKey, "delete"), keys)
}

// Spell returns the text of a patch that sets the value at keys.
func Spell(id ID, value *yaml.Node, keys ...string) string { return show(patchAt(id, value, keys)) }

func patchAt(id ID, value *yaml.Node, keys []string) *yaml.Node {
	header := id.Header()
	return yamlfile.WithContent(header, slices.Concat(header.Content, yamlfile.Nest(value, keys...).Content)...)
}

func show(tree *yaml.Node) string {
	text, _ := yamlfile.Marshal(tree)
	return strings.TrimSpace(string(text))
}

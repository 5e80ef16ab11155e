package machineconfig

import (
	"slices"
	"strconv"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/yamlfile"
)

// handover works out the patch that lets 1.14's documents take over from a contract's
// v1alpha1 sections. Deleting a section is not enough: what it held must move, what it only
// implied must be spelled out, and a document that this needs may displace another section.
type handover struct {
	config   *Config
	redactor *Redactor
	// kinds are the documents that take over, and documents what the patch writes into them.
	kinds     map[string]bool
	documents []*yaml.Node
	deleted   []string
	// stuck is a value that has no place in any document, or one that may not be printed.
	stuck Value
}

func newHandover(c *Config, redactor *Redactor, kinds ...string) *handover {
	h := &handover{config: c, redactor: redactor, kinds: map[string]bool{}}
	for _, kind := range kinds {
		h.takeOver(kind)
	}
	return h
}

func (h *handover) legacy(setting string) Value {
	return h.config.Document(Legacy).Root().Get(strings.Split(setting, ".")...)
}

// takeOver empties the sections that Talos refuses beside a kind.
func (h *handover) takeOver(kind string) {
	if h.kinds[kind] {
		return
	}
	h.kinds[kind] = true
	for _, m := range moves {
		if m.kind == kind && !slices.Contains(mayCoexist, m.setting) {
			h.empty(m.setting)
		}
	}
	h.spellOut(kind)
}

// empty deletes a section, and carries its values over.
func (h *handover) empty(section string) {
	old := h.legacy(section)
	generated := h.config.generated().Document(Legacy).Root().Get(strings.Split(section, ".")...)
	// talward's own fields follow the layout by themselves, so there would be nothing to delete.
	if old.Node == nil || withinAny(section, h.deleted...) ||
		!generated.Exists() && !slices.ContainsFunc(slices.Collect(old.Leaves()), Value.isWritten) {
		return
	}
	h.deleted = append(slices.DeleteFunc(h.deleted, func(inner string) bool { return Within(inner, section) }), section)
	h.carry(old)
}

func (h *handover) carry(old Value) {
	setting := old.Setting()
	kind, keys, hasPlace := moved(setting)
	switch {
	case !old.Exists() || old.isFiller() || slices.Contains(builtIn, setting+"="+old.Text()):
	case h.convert(old):
	case hasPlace:
		h.place(old, ID{Kind: kind}, keys)
	case yamlfile.IsMap(old.Node):
		for _, value := range old.Entries() {
			h.carry(value)
		}
	case !old.isZero():
		h.stick(old)
	}
}

// place puts a value into its document key by key, so that the user's own keys there win.
func (h *handover) place(old Value, id ID, keys []string) {
	switch {
	case yamlfile.IsMap(old.Node):
		for key, value := range old.Entries() {
			h.place(value, id, append(slices.Clip(keys), key))
		}
	case old.isOwn():
		h.add(id, nil)
	default:
		h.add(id, h.redactor.Tree(old), keys...)
	}
}

// builtIn holds the settings that the documents have without saying so.
var builtIn = []string{
	"cluster.apiServer.disablePodSecurityPolicy=true", "machine.kubelet.disableManifestsDirectory=true",
	"cluster.network.cni.name=flannel", "cluster.network.cni.name=none",
	"machine.features.kubePrism.enabled=true", "machine.features.kubernetesTalosAPIAccess.enabled=true",
	"machine.install.grubUseUKICmdline=true",
}

// convert carries over a value whose new form is another, and reports whether it was one.
func (h *handover) convert(old Value) bool {
	switch setting := old.Setting(); setting {
	case "cluster.apiServer.admissionControl":
		for _, plugin := range old.Items() {
			h.addEntries(ID{"KubeAdmissionControlConfig", plugin.Get("name").Text()}, plugin)
		}
	case "cluster.apiServer.authorizationConfig":
		for _, authorizer := range old.Items() {
			h.addEntries(ID{"KubeAuthorizerConfig", authorizer.Get("name").Text()}, authorizer)
		}
	case "cluster.network.cni.flannel":
		if h.config.IsControlPlane() {
			h.addEntries(ID{Kind: "KubeFlannelCNIConfig"}, old)
		}
	case "cluster.proxy.disabled", "cluster.coreDNS.disabled",
		"machine.controlPlane.scheduler.disabled", "machine.controlPlane.controllerManager.disabled":
		if i := slices.IndexFunc(moves, func(m move) bool { return m.path == "" && Within(setting, m.setting) }); old.Bool() {
			h.addEntries(ID{Kind: moves[i].kind}, Value{Document: old.Document, Node: mapping("enabled", false)})
		}
	case "cluster.allowSchedulingOnControlPlanes", "cluster.allowSchedulingOnMasters":
	case "cluster.discovery", "cluster.ca", "cluster.aggregatorCA", "cluster.serviceAccount",
		"cluster.secretboxEncryptionSecret", "cluster.aescbcEncryptionSecret", "cluster.id", "cluster.secret":
		// The user's own document stands for these. patch sees to it that no credential changes.
	case "machine.install.disk", "machine.install.diskSelector":
		if !slices.ContainsFunc(slices.Collect(old.Leaves()), Value.isWritten) {
			break
		}
		h.stick(old)
	default:
		return false
	}
	return true
}

// spellOut adds what the v1alpha1 section implied, and its document does not.
func (h *handover) spellOut(kind string) {
	if !h.config.IsControlPlane() && kind != "KubeClusterConfig" {
		return
	}
	switch kind {
	case "KubeAPIServerConfig":
		h.completeAPIServer()
	case "KubeClusterConfig":
		// Talos refuses the section without its endpoint, and reads the issuer of service accounts from there.
		h.empty("cluster.controlPlane")
		if h.config.IsControlPlane() {
			h.takeOver("KubeServiceAccountConfig")
		}
	case "KubeNodeConfig":
		h.markControlPlane()
	case "KubeNetworkConfig":
		name := h.legacy("cluster.network.cni.name").Text()
		if slices.Contains(h.deleted, "cluster.network") && (name == "" || name == constants.FlannelCNI) {
			h.add(ID{Kind: "KubeFlannelCNIConfig"}, yamlfile.String("vxlan"), "backendType")
			h.add(ID{Kind: "KubeFlannelCNIConfig"}, &yaml.Node{Kind: yaml.ScalarNode, Value: strconv.Itoa(flannelPort)}, "backendPort")
		}
	}
}

func (h *handover) completeAPIServer() {
	if h.config.Document(ID{Kind: "KubeAuthenticationConfig"}) == nil {
		h.add(ID{Kind: "KubeAuthenticationConfig"}, defaultAuthentication(), "configuration")
	}
	for _, authorizer := range []string{"Node", "RBAC"} {
		has := func(v Value) bool { return v.Get("type").Text() == authorizer }
		authorizers := append(h.config.OfKind("KubeAuthorizerConfig"), h.legacy("cluster.apiServer.authorizationConfig").Items()...)
		if !slices.ContainsFunc(authorizers, has) {
			h.add(ID{"KubeAuthorizerConfig", strings.ToLower(authorizer)}, yamlfile.String(authorizer), "type")
		}
	}
}

func (h *handover) markControlPlane() {
	id := ID{Kind: "KubeNodeConfig"}
	h.add(id, yamlfile.String(""), "labels", constants.LabelNodeRoleControlPlane)
	if !h.legacy("cluster.allowSchedulingOnControlPlanes").Bool() && !h.legacy("cluster.allowSchedulingOnMasters").Bool() {
		h.add(id, yamlfile.String("NoSchedule"), "taints", constants.LabelNodeRoleControlPlane)
	}
}

func (h *handover) addEntries(id ID, from Value) {
	for key, value := range from.Entries() {
		if !isHeader(id, key) && value.Exists() {
			h.add(id, h.redactor.Tree(value), key)
		}
	}
}

// add writes a value into a document, unless the user's own document has one there. With
// no value it only sees to it that there is such a document.
func (h *handover) add(id ID, value *yaml.Node, keys ...string) {
	if !h.config.IsControlPlane() && shapeOf(id.Kind).controlPlaneOnly {
		return
	}
	if there := h.config.Document(id); there == nil || value != nil && !there.Root().Get(keys...).Exists() {
		i := slices.IndexFunc(h.documents, func(tree *yaml.Node) bool { return idOf(tree) == id })
		if i < 0 {
			i, h.documents = len(h.documents), append(h.documents, id.Header())
		}
		if value != nil {
			h.documents[i] = yamlfile.Set(h.documents[i], value, keys...)
		}
	}
	h.takeOver(id.Kind)
}

func (h *handover) stick(v Value) {
	if !h.stuck.Exists() {
		h.stuck = v
	}
}

// patch returns the patch's text. It is "" if the patch would lose a value, which is then in stuck.
func (h *handover) patch() string {
	trees := h.documents
	if len(h.deleted) > 0 {
		deletions := yamlfile.Map()
		for _, section := range h.deleted {
			deletions = yamlfile.Set(deletions, mapping(deleteKey, "delete"), strings.Split(section, ".")...)
		}
		trees = append([]*yaml.Node{deletions}, trees...)
	}
	if patch, err := NewPatch("", trees); err == nil {
		if after, err := h.config.Apply(patch); err == nil {
			kept := after.Credentials()
			for i, credential := range h.config.Credentials() {
				old := h.legacy(credential.Setting)
				if old.Text() != "" && withinAny(credential.Setting, h.deleted...) && kept[i].Content != credential.Content {
					h.stick(old)
				}
			}
		}
	}
	if h.stuck.Exists() {
		return ""
	}
	return showAll(trees)
}

func showAll(trees []*yaml.Node) string {
	texts := make([]string, len(trees))
	for i, tree := range trees {
		texts[i] = show(tree)
	}
	return strings.Join(texts, "\n---\n")
}

// Companions returns the patch that adds what a document of the kind needs on a control
// plane, and the v1alpha1 section implied. It is "" if nothing is missing.
func (c *Config) Companions(kind string, redactor *Redactor) string {
	return newHandover(c, redactor, kind).patch()
}

// generated returns the config before any patch.
func (c *Config) generated() *Config {
	if c.base == nil {
		return c
	}
	return c.base
}

// isOwn reports whether one of the cluster file's fields set the value last.
func (v Value) isOwn() bool {
	origins := v.Origins()
	return len(origins) > 0 && origins[0].Value.Document.edit != nil && origins[0].Value.Document.edit.own
}

// isWritten reports whether a user's patch set the value.
func (v Value) isWritten() bool { return v.Source().File != "" && !v.isOwn() && !v.isFiller() }

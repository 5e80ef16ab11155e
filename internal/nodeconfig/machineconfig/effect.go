package machineconfig

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"

	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/base/yamlfile"
)

// The programs that Talos restarts by itself when their settings change.
const (
	Kubelet           = "kubelet"
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
	CRI               = "cri"
)

// CoreDNS is restarted by talward.
const CoreDNS = "coredns"

const extensionPrefix = "ext-"

// IsExtension reports whether a program is an extension's service.
func IsExtension(program string) bool { return strings.HasPrefix(program, extensionPrefix) }

// Effect is what a running node does about a difference.
type Effect struct {
	// Reboot says that the change needs one, whether or not Talos insists.
	Reboot bool
	// Reinstall says that Talos reads the value only when it installs or
	// provisions a volume.
	Reinstall bool
	// Sync says that the change reaches Kubernetes only through a sync of the bootstrap
	// manifests. Manifests has the ids of those of Talos's own that it alters.
	Sync      bool
	Manifests []string
	// Restarts lists the programs that have to restart.
	Restarts []string
	// CanCutOff says that a mistake here can leave the node unreachable.
	CanCutOff bool
}

// immediate is what Talos 1.12 and 1.13 change in the v1alpha1 document without
// a reboot. Talos 1.14 accepts any change, and leaves it to the client to know
// which ones it will not act on.
var immediate = []string{
	"debug", "cluster",
	"machine.ca", "machine.acceptedCAs", "machine.certSANs", "machine.time", "machine.install", "machine.network",
	"machine.sysfs", "machine.sysctls", "machine.logging", "machine.controlPlane", "machine.kubelet", "machine.kernel",
	"machine.registries", "machine.pods", "machine.seccompProfiles", "machine.nodeLabels", "machine.nodeAnnotations", "machine.nodeTaints",
	"machine.features.kubernetesTalosAPIAccess", "machine.features.kubePrism", "machine.features.hostDNS",
	"machine.features.imageCache", "machine.features.nodeAddressSortAlgorithm",
}

var (
	// LinkKinds are the documents that configure a link. Any one of them, or of
	// the DHCP documents, ends default DHCP on every link.
	LinkKinds = []string{
		"LinkConfig", "BondConfig", "BridgeConfig", "VLANConfig", "DummyLinkConfig", "WireguardConfig", "VRFConfig", "VethConfig",
	}

	connectivity = append([]string{
		"machine.network.interfaces", "machine.network.kubespan", "machine.ca", "machine.acceptedCAs", "machine.certSANs",
		"DHCPv4Config", "DHCPv6Config", "LinkAliasConfig", "EthernetConfig", "KubeSpanConfig", "NetworkRuleConfig", "NetworkDefaultActionConfig",
		"BlackholeRouteConfig", "RoutingRuleConfig", "BGPInstanceConfig", "PCIDriverRebindConfig",
	}, LinkKinds...)
	// A virtual IP can be a typo for the gateway's, and SideroLink the only way in.
	alsoCutOff = []string{"Layer2VIPConfig", "HCloudVIPConfig", "SideroLinkConfig"}
	// linkSysctls has the ones that can silence a link, such as rp_filter and disable_ipv6.
	linkSysctls = regexp.MustCompile(`^machine\.sysctls\.net[./]ipv[46][./]conf[./]`)
)

// EffectOf returns what a node on the given Talos does about a difference on
// its way from one config to this one.
func (c *Config) EffectOf(from *Config, d Difference, talos version.Minor) Effect {
	value := d.Value()
	setting, ways := value.Setting(), waysOf(value.Document.ID.Kind, value.Path.Keys())
	effect := Effect{
		CanCutOff: withinAny(setting, connectivity...) || withinAny(setting, alsoCutOff...) || linkSysctls.MatchString(setting),
		// What talward does not know is judged as Talos 1.13 would.
		Reboot: value.Document.ID == Legacy && !withinAny(setting, immediate...) && (!talos.Has(version.TakesAnyChange) || ways == nil),
	}
	for _, w := range ways {
		if conditions[w.condition](transition{d, from, c, talos}) {
			effect.add(w, value.Document.ID, c.IsControlPlane())
		}
	}
	return effect
}

func (e *Effect) add(w way, document ID, controlPlane bool) {
	switch w.name {
	case "boot":
		e.Reboot = true
	case "install":
		e.Reinstall = true
	case Kubelet, CRI, CoreDNS:
		e.Restarts = append(e.Restarts, w.name)
	case "extension":
		e.Restarts = append(e.Restarts, extensionPrefix+document.Name)
	}
	if !controlPlane {
		return
	}
	switch w.name {
	case APIServer, ControllerManager, Scheduler:
		e.Restarts = append(e.Restarts, w.name)
	case "static-pods":
		e.Restarts = append(e.Restarts, APIServer, ControllerManager, Scheduler)
	case "sync":
		if e.Sync = true; w.manifest != "" {
			e.Manifests = append(e.Manifests, w.manifest)
		}
	}
}

// RefusesImmediate reports whether Talos would refuse to go from one config to
// the other without a reboot. It compares Go values, so it can refuse where Diff
// sees nothing: to it an empty list differs from an absent one.
func RefusesImmediate(from, to *Config, talos version.Minor) bool {
	if talos.Has(version.TakesAnyChange) {
		return false
	}
	// The node compares what it decodes, not what was merged here.
	sent, err := newDocument(to.Document(Legacy).Tree())
	if err != nil || from.Document(Legacy) == nil {
		return true
	}
	sides := []*v1alpha1.Config{unshared(from.Document(Legacy).typed).(*v1alpha1.Config), sent.typed.(*v1alpha1.Config)}
	for _, side := range sides {
		for _, setting := range immediate {
			clearField(reflect.ValueOf(side), strings.Split(setting, "."))
		}
	}
	return !reflect.DeepEqual(sides[0], sides[1])
}

func clearField(pointer reflect.Value, keys []string) {
	if pointer.IsNil() {
		return
	}
	for field, value := range pointer.Elem().Fields() {
		switch key, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); {
		case key != keys[0]:
		case len(keys) == 1:
			value.SetZero()
		default:
			clearField(value, keys[1:])
		}
	}
}

// WithoutReboot returns as much of the way from one config to the other as Talos
// takes without a reboot.
func WithoutReboot(from, to *Config) (*Config, error) {
	tree := from.Document(Legacy).Tree()
	for _, setting := range immediate {
		keys := strings.Split(setting, ".")
		tree = without(tree, keys...)
		if value := yamlfile.Get(to.Document(Legacy).Tree(), keys...); value != nil {
			tree = yamlfile.Set(tree, value, keys...)
		}
	}
	legacy, err := newDocument(tree)
	if err != nil {
		return nil, err
	}
	return &Config{documents: append([]*Document{legacy}, to.documents[1:]...)}, nil
}

// IsNetwork reports whether a place in a document is about the node's network.
func IsNetwork(id ID, keys []string) bool {
	if id == Legacy {
		return Within(strings.Join(keys, "."), "machine.network")
	}
	return slices.Contains(connectivity, id.Kind) ||
		slices.Contains([]string{"HostnameConfig", "ResolverConfig", "StaticHostConfig", "Layer2VIPConfig"}, id.Kind)
}

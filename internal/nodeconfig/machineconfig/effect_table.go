package machineconfig

import (
	"cmp"
	_ "embed"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/siderolabs/talos/pkg/machinery/constants"

	"github.com/talward/talward/internal/base/version"
)

//go:embed effects.txt
var effectsTable string

// way is one of those that effects.txt explains.
type way struct{ name, manifest, condition string }

type effectRow struct {
	keys []string
	ways []way
}

// effectRows holds the table by kind, with one row for each field.
var effectRows = sync.OnceValue(func() map[string][]effectRow {
	rows := map[string][]effectRow{}
	for line := range strings.Lines(effectsTable) {
		words := strings.Fields(line)
		if len(words) == 0 || words[0] == "#" {
			continue
		}
		var ways []way
		for text := range strings.SplitSeq(words[1], ",") {
			var w way
			text, w.condition, _ = strings.Cut(text, ":")
			w.name, w.manifest, _ = strings.Cut(text, "=")
			ways = append(ways, w)
		}
		for _, field := range words[2:] {
			rows[words[0]] = append(rows[words[0]], effectRow{strings.Split(field, "."), ways})
		}
	}
	return rows
})

// waysOf returns nil for a field that the table lacks.
func waysOf(kind string, keys []string) []way {
	rows := effectRows()[kind]
	if len(keys) == 0 && len(rows) > 0 {
		return rows[0].ways
	}
	var best effectRow
	for _, row := range rows {
		if len(row.keys) > len(best.keys) && len(row.keys) <= len(keys) &&
			slices.EqualFunc(row.keys, keys[:len(row.keys)], func(pattern, key string) bool { return pattern == key || pattern == "*" }) {
			best = row
		}
	}
	return best.ways
}

// transition is a difference on a node's way from one config to another.
type transition struct {
	Difference
	from, to *Config
	talos    version.Minor
}

// conditions are those that a way may have.
var conditions = map[string]func(transition) bool{
	"":    func(transition) bool { return true },
	"<14": func(t transition) bool { return t.talos < 14 },
	">13": func(t transition) bool { return t.talos > 13 },

	"removed":  func(t transition) bool { return !t.New.Exists() && len(t.Old.Path) > 0 },
	"kept":     transition.keepsDocument,
	"document": func(t transition) bool { return !t.keepsDocument() },

	// Talos enrols keys as it opens a volume. One that is to gain or lose its encryption would
	// not open at all, so it takes a wipe.
	"encrypted": func(t transition) bool { return t.keepsVolume() && t.staysEncrypted() },
	"plain":     func(t transition) bool { return t.keepsVolume() && !t.staysEncrypted() },

	// Talos tells a control plane's kubelet to register with the taint.
	"taint": func(t transition) bool { return t.to.IsControlPlane() },
	// With KubePrism in between, nothing on the node is told the endpoint.
	"direct": func(t transition) bool { return t.to.kubePrismPort() == "" },
	"address": func(t transition) bool {
		address := func(c *Config) string {
			return cmp.Or(c.kubePrismPort(), c.Get("cluster.controlPlane.endpoint").Text())
		}
		return address(t.from) != address(t.to)
	},

	// The credentials are in containerd's main config, and only 1.14 restarts CRI for that.
	"credentials": func(t transition) bool {
		return !t.talos.Has(version.RestartsCRI) && !maps.Equal(t.from.registryCredentials(), t.to.registryCredentials())
	},
	"module": transition.reloadsModule,

	"cri-file": func(t transition) bool { return t.talos.Has(version.RestartsCRI) && !t.changesFiles() },
	"upstream": transition.changesUpstream,
	// Without a config, most services wait for one.
	"configured": func(t transition) bool { return t.to.Document(t.Value().Document.ID) != nil },

	"roots":    transition.changesRoots,
	"files":    transition.changesFiles,
	"mode":     transition.changesOnlyMode,
	"last":     transition.dropsLastUdevRule,
	"choice":   transition.dropsChoice,
	"latch":    transition.opensLatch,
	"smaller":  transition.shrinks,
	"outlived": transition.outlivesField,
	"unset":    transition.unsetsLink,
}

func (t transition) keepsDocument() bool {
	id := t.Value().Document.ID
	return t.from.Document(id) != nil && t.to.Document(id) != nil
}

// keepsVolume holds for a system volume too, which is there without a document.
func (t transition) keepsVolume() bool {
	return t.Value().Document.ID.Kind == "VolumeConfig" || t.keepsDocument()
}

func (t transition) staysEncrypted() bool {
	id := t.Value().Document.ID
	encrypts := func(c *Config) bool {
		return c.Document(id).Root().Get("encryption", "keys").Exists() || c.Encryption()[volumeID(id)].Get("keys").Exists()
	}
	return encrypts(t.from) && encrypts(t.to)
}

// reloadsModule reports whether a kernel module is dropped or gets other parameters. Talos
// never unloads one, and udev may have loaded one before the config named it.
func (t transition) reloadsModule() bool {
	before, after := t.from.kernelModules(), t.to.kernelModules()
	return slices.ContainsFunc([]Value{t.Old, t.New}, func(v Value) bool {
		if v.Node == nil {
			return false
		}
		name := v.Document.ID.Name
		if v.Document.ID == Legacy {
			// The path is machine.kernel.modules[i], and what follows.
			name = Value{Node: follow(v.Document.Tree(), v.Path[:min(len(v.Path), 4)])}.Get("name").Text()
		}
		old, had := before[name]
		parameters, has := after[name]
		return had && !has || old != parameters
	})
}

// kubePrismPort is empty where KubePrism is off.
func (c *Config) kubePrismPort() string {
	if c.Document(ID{Kind: "KubePrismConfig"}) == nil && !c.Get("machine.features.kubePrism.enabled").Bool() {
		return ""
	}
	return cmp.Or(c.Get("machine.features.kubePrism.port").Text(), strconv.Itoa(constants.DefaultKubePrismPort))
}

// kernelModules returns the parameters of each module, from either layout.
func (c *Config) kernelModules() map[string]string {
	modules := map[string]string{}
	for _, module := range append(c.Get("machine.kernel.modules").Items(), c.OfKind("KernelModuleConfig")...) {
		var parameters []string
		for _, parameter := range module.Get("parameters").Items() {
			parameters = append(parameters, parameter.Text())
		}
		modules[module.Get("name").Text()] = strings.Join(parameters, " ")
	}
	return modules
}

// registryCredentials returns each value by its registry and key, from either layout.
func (c *Config) registryCredentials() map[[2]string]string {
	all := map[[2]string]string{}
	add := func(registry string, auth Value) {
		for _, key := range []string{"username", "password", "auth", "identityToken"} {
			if text := auth.Get(key).Text(); text != "" {
				all[[2]string{registry, key}] = text
			}
		}
	}
	for registry, settings := range c.Get("machine.registries.config").Entries() {
		add(registry, settings.Get("auth"))
	}
	for _, root := range c.OfKind("RegistryAuthConfig") {
		add(root.Document.ID.Name, root)
	}
	return all
}

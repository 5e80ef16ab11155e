package machineconfig

import (
	"cmp"
	"encoding/pem"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/talward/talward/internal/base/yamlfile"
)

// The conditions here find the changes that a controller takes in, and yet leaves the node as it
// was. Each compares whole configs, so that a value which only moves to another place costs nothing.

// changesRoots reports whether the set of extra CAs differs. Talos rewrites the bundle, but
// containerd loads it once, and nothing restarts it for that.
func (t transition) changesRoots() bool {
	roots := func(c *Config) map[string]bool {
		all := map[string]bool{}
		for _, root := range c.OfKind("TrustedRootsConfig") {
			for block, rest := pem.Decode([]byte(root.Get("certificates").Text())); block != nil; block, rest = pem.Decode(rest) {
				all[string(block.Bytes)] = true
			}
		}
		return all
	}
	return !maps.Equal(roots(t.from), roots(t.to))
}

// changesUpstream reports whether a new pod gets other nameservers from the node. While
// that is the host's DNS cache, the nameservers behind it do not show.
func (t transition) changesUpstream() bool {
	upstream := func(c *Config) (addresses []string) {
		if c.Get("machine.features.hostDNS.forwardKubeDNSToHost").Bool() {
			return []string{"the host"}
		}
		for _, server := range c.Get("machine.network.nameservers").Items() {
			addresses = append(addresses, server.Text())
		}
		for _, root := range c.OfKind("ResolverConfig") {
			for _, server := range root.Get("nameservers").Items() {
				addresses = append(addresses, server.Get("address").Text())
			}
		}
		return addresses
	}
	return !slices.Equal(upstream(t.from), upstream(t.to))
}

// changesFiles leaves out the customization of CRI, which 1.14 hands to a controller.
func (t transition) changesFiles() bool {
	files := func(c *Config) []Value {
		return slices.DeleteFunc(c.Get("machine.files").Items(), func(file Value) bool {
			return file.Get("path").Text() == "/etc/cri/conf.d/20-customization.part"
		})
	}
	return !slices.EqualFunc(files(t.from), files(t.to), func(a, b Value) bool { return yamlfile.Equal(a.Node, b.Node) })
}

// changesOnlyMode holds where Talos skips a file in /etc, because its contents are right.
func (t transition) changesOnlyMode() bool {
	id := t.Value().Document.ID
	from, to := t.from.Document(id).Root(), t.to.Document(id).Root()
	mode := func(file Value) uint64 {
		bits, _ := strconv.ParseUint(file.Get("mode").Text(), 0, 32)
		return cmp.Or(bits, 0o644)
	}
	return t.keepsDocument() && from.Get("contents").Text() == to.Get("contents").Text() && mode(from) != mode(to)
}

// dropsLastUdevRule holds where Talos takes the rules' file away and tells udev nothing.
func (t transition) dropsLastUdevRule() bool {
	hasRules := func(c *Config) bool {
		if document := c.Document(ID{Kind: "UdevRulesConfig"}); document != nil {
			return len(document.Root().Get("rules").Items()) > 0
		}
		return len(c.Get("machine.udev.rules").Items()) > 0
	}
	return hasRules(t.from) && !hasRules(t.to)
}

// choiceFiles read as a menu, such as "always [madvise] never".
var choiceFiles = regexp.MustCompile(`^kernel\.mm\.transparent_hugepage\.(hugepages-\w+\.)?(enabled|defrag|shmem_enabled)$|` +
	`\.queue\.scheduler$`)

// dropsChoice holds where Talos writes back the whole menu that it once read, which the kernel refuses.
func (t transition) dropsChoice() bool {
	key := t.parameter()
	return choiceFiles.MatchString(key) && t.to.parameter("machine.sysfs", key) == ""
}

// opensLatch holds for the sysctls that the kernel lets go from 0 to 1, and never back.
func (t transition) opensLatch() bool {
	key := t.parameter()
	return slices.Contains([]string{"kernel.kexec_load_disabled", "kernel.modules_disabled"}, key) &&
		t.from.parameter("machine.sysctls", key) == "1" && t.to.parameter("machine.sysctls", key) != "1"
}

func dotted(key string) string { return strings.ReplaceAll(key, "/", ".") }

// parameter is the name of the sysctl or sysfs file that differs.
func (t transition) parameter() string {
	path := t.Value().Path
	if len(path) == 0 {
		return ""
	}
	return dotted(path[len(path)-1].Key)
}

func (c *Config) parameter(setting, key string) (text string) {
	for _, section := range c.All(setting) {
		for name, value := range section.Entries() {
			if dotted(name) == key {
				text = value.Text()
			}
		}
	}
	return text
}

// shrinks compares two sizes, or two percentages.
func (t transition) shrinks() bool {
	old, oldShare := strings.CutSuffix(t.Old.Text(), "%")
	wanted, wantedShare := strings.CutSuffix(t.New.Text(), "%")
	before, _ := humanize.ParseBytes(old)
	after, err := humanize.ParseBytes(wanted)
	return err == nil && oldShare == wantedShare && after < before
}

// outlivesField holds where a route loses its source, or a WireGuard peer its preshared key, and
// stays itself. To Talos an absent value is then no reason to touch the kernel's.
func (t transition) outlivesField() bool {
	if t.New.Exists() || !t.Old.Exists() || len(t.Old.Path) < 2 {
		return false
	}
	path := t.Old.Path
	key, item := path[len(path)-1].Key, follow(t.Old.Document.Tree(), path[:len(path)-1])
	peer := yamlfile.Text(yamlfile.Get(item, "publicKey"))
	return slices.ContainsFunc(itemsAt(t.to.Document(t.Old.Document.ID).Root(), path[:len(path)-1].Keys()), func(now Value) bool {
		return !now.Get(key).Exists() && (peer != "" && now.Get("publicKey").Text() == peer || yamlfile.Equal(now.Node, without(item, key)))
	})
}

// itemsAt follows keys through mappings and through every item of the lists on the way.
func itemsAt(v Value, keys []string) (found []Value) {
	switch {
	case !v.Exists():
	case yamlfile.IsList(v.Node):
		for _, item := range v.Items() {
			found = append(found, itemsAt(item, keys)...)
		}
	case len(keys) == 0:
		found = []Value{v}
	default:
		found = itemsAt(v.Get(keys[0]), keys[1:])
	}
	return found
}

// declaredLink is a link's part of a config, in either layout.
type declaredLink struct {
	Value
	// kind is that of the document that would declare it.
	kind   string
	parent string
}

// unsetsLink holds where a link stays and loses its MTU, multicast flag or MAC address. Talos sets
// these, and never sets one back.
func (t transition) unsetsLink() bool {
	if t.New.Exists() || !t.Old.Exists() || len(t.Old.Path) == 0 {
		return false
	}
	key := t.Old.Path[len(t.Old.Path)-1].Key
	before, after := t.from.links(), t.to.links()
	for name, link := range before {
		if link.Get(key).Field() != t.Old.Field() {
			continue
		}
		now, declared := after[name]
		switch {
		case now.Get(key).Exists() || t.Old.Text() == link.unset(key, after):
			return false
		case link.kind != "LinkConfig":
			// Talos deletes a link of its own making that is no longer declared.
			return declared && now.kind == link.kind
		}
		// A bond gives its members their MTU, and a port can come back under an alias or a selector.
		for other, link := range after {
			_, known := before[other]
			members := append(link.Get("links").Items(), link.Get("bond", "interfaces").Items()...)
			if !declared && !known && link.Get(key).Exists() ||
				key == "mtu" && link.kind == "BondConfig" && slices.ContainsFunc(members, func(v Value) bool { return v.Text() == name }) {
				return false
			}
		}
		return true
	}
	return false
}

// unset returns the value that the kernel gives a new link.
func (l declaredLink) unset(key string, links map[string]declaredLink) string {
	switch {
	case key == "multicast":
		return strconv.FormatBool(!slices.Contains([]string{"DummyLinkConfig", "WireguardConfig", "VRFConfig"}, l.kind))
	case key != "mtu" || l.kind == "VRFConfig":
		return ""
	case l.kind == "WireguardConfig":
		return "1420"
	}
	return cmp.Or(links[l.parent].Get("mtu").Text(), "1500")
}

// links returns the declared links by name. One that a selector picks has that for its name.
func (c *Config) links() map[string]declaredLink {
	links := map[string]declaredLink{}
	for _, device := range c.Get("machine.network.interfaces").Items() {
		name, kind := device.Get("interface").Text(), "LinkConfig"
		if selector := device.Get("deviceSelector"); selector.Exists() {
			name = yamlfile.Key(selector.Node)
		}
		for key, logical := range map[string]string{
			"bond": "BondConfig", "bridge": "BridgeConfig", "wireguard": "WireguardConfig", "dummy": "DummyLinkConfig",
		} {
			if !device.Get(key).isZero() {
				kind = logical
			}
		}
		links[name] = declaredLink{device, kind, ""}
		for _, vlan := range device.Get("vlans").Items() {
			links[name+"."+vlan.Get("vlanId").Text()] = declaredLink{vlan, "VLANConfig", name}
		}
	}
	for _, root := range c.OfKind(LinkKinds...) {
		links[root.Document.ID.Name] = declaredLink{root, root.Document.ID.Kind, root.Get("parent").Text()}
		if peer := root.Get("peer"); peer.Exists() {
			links[peer.Get("name").Text()] = declaredLink{peer, root.Document.ID.Kind, ""}
		}
	}
	return links
}

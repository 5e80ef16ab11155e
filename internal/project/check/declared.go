package check

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// link is what a config says about one link, in a document or under machine.network.interfaces.
type link struct {
	name string
	// addresses are static ones, and vips the virtual IPes that it may hold.
	addresses, vips []machineconfig.Value
	dhcp            machineconfig.Value
	// master is the bond or bridge that has the link, and parent the link that a VLAN is on.
	master, parent machineconfig.Value
	mtu            machineconfig.Value
	// rival is another bond or bridge that names the link too.
	rival machineconfig.Value
	// kind is that of its document, or of the document that would describe it.
	kind string
	// routes are its own, with the destination under the key to.
	routes        []machineconfig.Value
	to            string
	down, ignored bool
}

// offTheWire lists the kinds of link on which no neighbour answers ARP or DHCP.
var offTheWire = []string{"WireguardConfig", "DummyLinkConfig"}

func (l *link) onAWire() bool { return l.name != "lo" && !slices.Contains(offTheWire, l.kind) }

// selected names the link of a v1alpha1 selector, so that the same selector means the same link.
func selected(selector machineconfig.Value) string {
	var terms []string
	for key, value := range selector.Entries() {
		terms = append(terms, key+": "+value.Text())
	}
	if slices.Sort(terms); len(terms) == 0 {
		return ""
	}
	return "{" + strings.Join(terms, ", ") + "}"
}

func linksOf(config *machineconfig.Config) (links []*link) {
	named := func(name string) *link {
		i := slices.IndexFunc(links, func(l *link) bool { return l.name == name })
		if i < 0 || name == "" {
			i, links = len(links), append(links, &link{name: name})
		}
		return links[i]
	}
	enslave := func(members machineconfig.Value, master machineconfig.Value) {
		for _, member := range members.Items() {
			l := named(cmp.Or(member.Text(), selected(member)))
			if l.master.Exists() && l.master.Text() != master.Text() {
				l.rival = l.master
			}
			l.master = master
		}
	}
	for _, root := range config.OfKind(machineconfig.LinkKinds...) {
		l := named(root.Document.ID.Name)
		l.mtu, l.parent, l.down = root.Get("mtu"), root.Get("parent"), root.Get("up").Text() == "false"
		l.kind, l.routes, l.to = root.Document.ID.Kind, root.Get("routes").Items(), "destination"
		for _, entry := range root.Get("addresses").Items() {
			l.addresses = append(l.addresses, entry.Get("address"))
		}
		// The links of a VRF keep their addresses.
		if root.Document.ID.Kind != "VRFConfig" {
			enslave(root.Get("links"), root.Get("name"))
		}
	}
	for _, client := range config.OfKind("DHCPv4Config", "DHCPv6Config") {
		named(client.Document.ID.Name).dhcp = client
	}
	for _, vip := range config.OfKind("Layer2VIPConfig") {
		l := named(vip.Get("link").Text())
		l.vips = append(l.vips, vip.Get("name"))
	}
	for _, device := range config.Get("machine.network.interfaces").Items() {
		name := device.Get("interface")
		port := named(cmp.Or(name.Text(), selected(device.Get("deviceSelector"))))
		port.readLegacy(device)
		enslave(device.Get("bond", "deviceSelectors"), name)
		enslave(device.Get("bond", "interfaces"), name)
		enslave(device.Get("bridge", "interfaces"), name)
		if master := device.Get("bridgePort", "master"); master.Exists() {
			port.master = master
		}
		for _, vlan := range device.Get("vlans").Items() {
			l := named(port.name + "." + vlan.Get("vlanId").Text())
			l.kind, l.parent = "VLANConfig", name
			if !name.Exists() {
				l.parent = device.Get("deviceSelector")
			}
			l.readLegacy(vlan)
		}
	}
	return slices.DeleteFunc(links, func(l *link) bool { return l.name == "" })
}

func (l *link) readLegacy(device machineconfig.Value) {
	l.addresses = append(l.addresses, device.Get("addresses").Items()...)
	l.routes, l.to, l.ignored = append(l.routes, device.Get("routes").Items()...), "network", device.Get("ignore").Bool()
	for key, kind := range map[string]string{"bond": "BondConfig", "bridge": "BridgeConfig", "wireguard": "WireguardConfig"} {
		if device.Get(key).Exists() {
			l.kind = kind
		}
	}
	if device.Get("dummy").Bool() {
		l.kind = "DummyLinkConfig"
	}
	if cidr := device.Get("cidr"); cidr.Exists() {
		l.addresses = append(l.addresses, cidr)
	}
	if mtu := device.Get("mtu"); mtu.Exists() {
		l.mtu = mtu
	}
	if device.Get("dhcp").Bool() {
		l.dhcp = device.Get("dhcp")
	}
	if vip := device.Get("vip", "ip"); vip.Exists() {
		l.vips = append(l.vips, vip)
	}
}

// holds reports whether one of the link's static subnets has an address.
func (l *link) holds(ip netip.Addr) bool {
	return slices.ContainsFunc(l.addresses, func(v machineconfig.Value) bool { return prefixOf(v).Contains(ip) })
}

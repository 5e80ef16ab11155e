package check

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	links "github.com/talward/talward/internal/nodeconfig/network"
)

type staticAddress struct {
	machineconfig.Value
	prefix netip.Prefix
	// local says that the address is on no wire, so that nodes may share it.
	local bool
	// tunnel says that the address needs another one beneath it.
	tunnel bool
}

// network is how a config gives a node its addresses.
type network struct {
	static  []staticAddress
	virtual []machineconfig.Value
	// documents are those that end default DHCP.
	documents []machineconfig.Value
	// devices are the v1alpha1 interfaces that end it for the physical links that they name.
	devices []machineconfig.Value
	dhcp4   bool
	dhcp6   bool
	// routed says that there is any route, and gateway that there is a default one.
	routed, gateway bool
}

func networkOf(config *machineconfig.Config) (n network) {
	// A DHCP client on one of these links gives the node no address.
	idle := map[string]bool{"lo": true}
	for _, link := range config.OfKind(machineconfig.LinkKinds...) {
		kind, name := link.Document.ID.Kind, link.Document.ID.Name
		n.documents = append(n.documents, link)
		local, down := name == "lo" || kind == "DummyLinkConfig" || kind == "VethConfig", link.Get("up").Text() == "false"
		idle[name] = idle[name] || local || down || kind == "WireguardConfig"
		if kind == "BondConfig" || kind == "BridgeConfig" {
			for _, member := range link.Get("links").Items() {
				idle[member.Text()] = true
			}
		}
		if !down {
			for _, entry := range link.Get("addresses").Items() {
				n.add(entry.Get("address"), local, kind == "WireguardConfig")
			}
			n.addRoutes(link, "destination")
		}
	}
	for _, client := range config.OfKind("DHCPv4Config", "DHCPv6Config") {
		n.documents = append(n.documents, client)
		if id := client.Document.ID; !idle[id.Name] {
			n.dhcp4 = n.dhcp4 || id.Kind == "DHCPv4Config"
			n.dhcp6 = n.dhcp6 || id.Kind == "DHCPv6Config"
		}
	}
	for _, vip := range config.OfKind("Layer2VIPConfig") {
		n.virtual = append(n.virtual, vip.Get("name"))
	}
	for _, device := range config.Get("machine.network.interfaces").Items() {
		n.addDevice(device)
	}
	n.gateway = n.gateway || len(config.OfKind("BGPInstanceConfig")) > 0
	return n
}

// addDevice adds a v1alpha1 interface and its VLANs.
func (n *network) addDevice(device machineconfig.Value) {
	local, tunnel := device.Get("interface").Text() == "lo" || device.Get("dummy").Bool(), device.Get("wireguard").Exists()
	if !local && !tunnel && !device.Get("ignore").Bool() {
		n.devices = append(n.devices, device)
	}
	for _, link := range append(device.Get("vlans").Items(), device) {
		for _, address := range append(link.Get("addresses").Items(), link.Get("cidr")) {
			n.add(address, local, tunnel)
		}
		n.addRoutes(link, "network")
		n.dhcp4 = n.dhcp4 || link.Get("dhcp").Bool()
		n.dhcp6 = n.dhcp6 || link.Get("dhcp").Bool() && link.Get("dhcpOptions", "ipv6").Bool()
		if vip := link.Get("vip", "ip"); vip.Exists() {
			n.virtual = append(n.virtual, vip)
		}
	}
}

func prefixOf(v machineconfig.Value) netip.Prefix {
	prefix, _ := links.ParsePrefix(v.Text())
	return prefix
}

func (n *network) add(v machineconfig.Value, local, tunnel bool) {
	if prefix := prefixOf(v); prefix.IsValid() {
		n.static = append(n.static, staticAddress{v, prefix, local || prefix.Addr().IsLinkLocalUnicast(), tunnel})
	}
}

func (n *network) addRoutes(link machineconfig.Value, destination string) {
	for _, route := range link.Get("routes").Items() {
		to := route.Get(destination).Text()
		n.routed = true
		n.gateway = n.gateway || to == "" || strings.HasSuffix(to, "/0")
	}
}

func (n *network) has(ip netip.Addr) bool {
	return slices.ContainsFunc(n.static, func(a staticAddress) bool { return a.prefix.Addr() == ip })
}

package check

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/machineconfig"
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
	dhcp4     bool
	dhcp6     bool
	gateway   bool
}

func networkOf(config *machineconfig.Config) (n network) {
	for _, link := range config.OfKind(machineconfig.LinkKinds...) {
		kind := link.Document.ID.Kind
		n.documents = append(n.documents, link)
		for _, entry := range link.Get("addresses").Items() {
			n.add(entry.Get("address"), link.Document.ID.Name == "lo" || kind == "DummyLinkConfig" || kind == "VethConfig", kind == "WireguardConfig")
		}
		n.addRoutes(link, "destination")
	}
	for _, client := range config.OfKind("DHCPv4Config", "DHCPv6Config") {
		n.documents = append(n.documents, client)
		n.dhcp4 = n.dhcp4 || client.Document.ID.Kind == "DHCPv4Config"
		n.dhcp6 = n.dhcp6 || client.Document.ID.Kind == "DHCPv6Config"
	}
	for _, vip := range config.OfKind("Layer2VIPConfig") {
		n.virtual = append(n.virtual, vip.Get("name"))
	}
	for _, device := range config.Get("machine.network.interfaces").Items() {
		for _, link := range append(device.Get("vlans").Items(), device) {
			for _, address := range append(link.Get("addresses").Items(), link.Get("cidr")) {
				n.add(address, device.Get("interface").Text() == "lo" || device.Get("dummy").Bool(), device.Get("wireguard").Exists())
			}
			n.addRoutes(link, "network")
			n.dhcp4 = n.dhcp4 || link.Get("dhcp").Bool()
			n.dhcp6 = n.dhcp6 || link.Get("dhcp").Bool() && link.Get("dhcpOptions", "ipv6").Bool()
			if vip := link.Get("vip", "ip"); vip.Exists() {
				n.virtual = append(n.virtual, vip)
			}
		}
	}
	n.gateway = n.gateway || len(config.OfKind("BGPInstanceConfig")) > 0
	return n
}

func (n *network) add(v machineconfig.Value, local, tunnel bool) {
	prefix, err := netip.ParsePrefix(v.Text())
	if ip, notBare := netip.ParseAddr(v.Text()); notBare == nil {
		prefix, err = ip.Prefix(ip.BitLen())
	}
	if err == nil {
		n.static = append(n.static, staticAddress{v, prefix, local || prefix.Addr().IsLinkLocalUnicast(), tunnel})
	}
}

func (n *network) addRoutes(link machineconfig.Value, destination string) {
	for _, route := range link.Get("routes").Items() {
		to := route.Get(destination).Text()
		n.gateway = n.gateway || to == "" || strings.HasSuffix(to, "/0")
	}
}

func (n *network) has(ip netip.Addr) bool {
	return slices.ContainsFunc(n.static, func(a staticAddress) bool { return a.prefix.Addr() == ip })
}

// addressing asks whether the node keeps the address at which talward reaches it.
func (c *checker) addressing(s Subject) {
	// A cloud and the kernel's command line configure links beneath the config.
	if platform := s.Image.Platform.Value; platform != "" && platform != "metal" ||
		slices.ContainsFunc(kernelArgs(s), func(arg string) bool { return strings.HasPrefix(arg, "ip=") }) {
		return
	}
	n := networkOf(s.Config)
	ip, _ := netip.ParseAddr(s.Address)
	if n.dhcp4 || n.dhcp6 && !ip.Is4() {
		return
	}
	wired := slices.DeleteFunc(slices.Clone(n.static), func(a staticAddress) bool { return a.local || a.tunnel })
	ended := len(n.documents) > 0
	const addDHCP = "add {apiVersion: v1alpha1, kind: DHCPv4Config, name: LINK} for the uplink, or give the uplink its address and a gateway"

	switch neighbour := slices.IndexFunc(wired, func(a staticAddress) bool { return a.prefix.Contains(ip) }); {
	case ended && len(wired) == 0 && !n.has(ip):
		f := finding.DHCPEnded.Errorf("%s ends default DHCP on every link, and nothing else gives the node an address: it would be unreachable", n.documents[0].Field())
		// A link that is up gets an IPv6 address from its router.
		if !ip.Is4() && slices.ContainsFunc(n.documents, func(link machineconfig.Value) bool { return link.Document.ID.Name != "lo" }) {
			f = finding.DHCPEnded.Warnf("%s ends default DHCP on every link, so the node is left with what IPv6 routers announce", n.documents[0].Field())
		}
		c.report(s, n.documents[0], f.Fixf(addDHCP))
	case ip.Is4() && !n.has(ip) && neighbour >= 0:
		f := finding.AddressLost.Errorf("the node would answer at %s and no longer at its address in the cluster file", wired[neighbour].prefix.Addr())
		if !ended {
			f.Severity = finding.Warning
		}
		c.report(s, wired[neighbour].Value, f.Fixf("make the two agree; a .tpl patch can say {{ .Node.Address }}"))
	case ended && ip.Is4() && !n.has(ip):
		f := finding.DHCPEnded.Errorf("%s ends default DHCP on every link, and no link has the node's address from the cluster file", n.documents[0].Field())
		// With a way out, the address may be that of a NAT or a VPN.
		if n.gateway {
			f.Severity = finding.Warning
		}
		c.report(s, n.documents[0], f.Fixf(addDHCP))
	case ended && !n.gateway && !ip.Is6():
		c.report(s, n.documents[0], finding.DHCPEnded.Warnf("%s ends default DHCP on every link, and no link has a default route, so pulling images may hang", n.documents[0].Field()).
			Fixf("add routes: [{gateway: ADDRESS}] to the uplink"))
	}
}

func (c *checker) bonds(s Subject) {
	for _, device := range s.Config.Get("machine.network.interfaces").Items() {
		if bond := device.Get("bond"); bond.Exists() && len(bond.Get("interfaces").Items())+len(bond.Get("deviceSelectors").Items()) == 0 {
			c.report(s, bond, finding.EmptyBond.Errorf("the bond %s has no members, so it would carry no traffic", device.Get("interface").Text()).
				Fixf("list them under bond.interfaces or bond.deviceSelectors"))
		}
	}
}

// sharedAddresses finds an address that would be on two machines.
func (c *checker) sharedAddresses(subjects []Subject) {
	owners := map[netip.Addr][]string{}
	own := func(ip netip.Addr, node string) {
		if !slices.Contains(owners[ip], node) {
			owners[ip] = append(owners[ip], node)
		}
	}
	for _, node := range c.addresses {
		own(node.ip, node.Name)
	}
	networks := make([]network, len(subjects))
	for i, s := range subjects {
		networks[i] = networkOf(s.Config)
		networks[i].static = slices.DeleteFunc(networks[i].static, func(a staticAddress) bool { return a.local })
		for _, a := range networks[i].static {
			own(a.prefix.Addr(), s.Name)
		}
	}
	for i, s := range subjects {
		for _, a := range networks[i].static {
			if names := owners[a.prefix.Addr()]; len(names) > 1 {
				c.report(s, a.Value, finding.AddressTwice.Errorf("%s would be the address of both %s and %s, which cuts both off", a.prefix.Addr(), names[0], names[1]).
					Fixf("move the patch to one node, or make it a .tpl patch that says {{ .Node.Address }}"))
			}
		}
		for _, vip := range networks[i].virtual {
			if ip, err := netip.ParseAddr(vip.Text()); err == nil && len(owners[ip]) > 0 {
				c.report(s, vip, finding.AddressTwice.Errorf("the shared address %s is also the address of %s, and moves between control planes", ip, owners[ip][0]).
					Fixf("give the node and the shared address an address each"))
			}
		}
	}
}

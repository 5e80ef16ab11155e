package check

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/schematic"
)

// addressing asks whether the node keeps the address at which talward reaches it.
func (c *checker) addressing(s Subject) {
	// A cloud and the kernel's command line configure links beneath the config.
	if !schematic.OnMetal(s.Image) ||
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
		f := finding.DHCPEnded.Errorf("%s ends default DHCP on every link, and nothing else gives the node an address: it would be unreachable",
			n.documents[0].Field())
		// A link that is up gets an IPv6 address from its router.
		if !ip.Is4() && slices.ContainsFunc(n.documents, func(link machineconfig.Value) bool { return link.Document.ID.Name != "lo" }) {
			f = finding.DHCPEnded.Warnf("%s ends default DHCP on every link, so the node is left with what IPv6 routers announce",
				n.documents[0].Field())
		}
		c.report(s, n.documents[0], f.Fixf(addDHCP))
	case len(wired) == 0 && len(n.devices) > 0 && !n.has(ip):
		device := n.devices[max(0, slices.IndexFunc(n.devices, isUplink))]
		f := finding.DHCPEnded.Errorf("%s ends default DHCP on the links that it names, and gives them no address", device.Field())
		if !isUplink(device) || ip.Is6() {
			f.Severity = finding.Warning
		}
		c.report(s, device, f.Fixf("add dhcp: true or addresses to it, unless the node is reached through another link"))
	case !n.has(ip) && neighbour >= 0 && !isAutoconfigured(ip):
		f := finding.AddressLost.Errorf("the node would answer at %s and no longer at its address in the cluster file",
			wired[neighbour].prefix.Addr())
		if !ended {
			f.Severity = finding.Warning
		}
		c.report(s, wired[neighbour].Value, f.Fixf("make the two agree; a .tpl patch can say {{ .Node.Address }}"))
	case ended && ip.Is4() && !n.has(ip):
		f := finding.DHCPEnded.Errorf("%s ends default DHCP on every link, and no link has the node's address from the cluster file",
			n.documents[0].Field())
		// With a way out, the address may be that of a NAT or a VPN.
		if n.gateway {
			f.Severity = finding.Warning
		}
		c.report(s, n.documents[0], f.Fixf(addDHCP))
	// Routes without a default one suggest that another link has it by DHCP.
	case !ended && len(n.devices) > 0 && n.has(ip) && !n.routed && ip.Is4():
		c.report(s, n.devices[0],
			finding.DHCPEnded.Warnf("a static address ends DHCP on its link, and no link has a default route, so pulling images may hang").
				Fixf("add routes: [{network: 0.0.0.0/0, gateway: ADDRESS}] to the uplink"))
	case ended && !n.gateway && !ip.Is6():
		c.report(s, n.documents[0],
			finding.DHCPEnded.Warnf("%s ends default DHCP on every link, and no link has a default route, so pulling images may hang",
				n.documents[0].Field()).
				Fixf("add routes: [{gateway: ADDRESS}] to the uplink"))
	}
}

// isUplink reports whether a v1alpha1 interface must be the one that carries the
// node's address: it has the virtual IP, or takes every physical link.
func isUplink(device machineconfig.Value) bool {
	return device.Get("vip").Exists() || slices.ContainsFunc(selectorsOf(device), func(selector machineconfig.Value) bool {
		return selector.Get("physical").Bool() && len(slices.Collect(selector.Leaves())) == 1
	})
}

func selectorsOf(device machineconfig.Value) []machineconfig.Value {
	return append(device.Get("bond", "deviceSelectors").Items(), device.Get("deviceSelector"))
}

// isAutoconfigured reports whether an IPv6 address is one that a link makes from its MAC.
func isAutoconfigured(ip netip.Addr) bool {
	bytes := ip.As16()
	return ip.Is6() && bytes[11] == 0xff && bytes[12] == 0xfe
}

var macLike = regexp.MustCompile(`(?i)\b[0-9a-f]{2}(?::[0-9a-f*]{1,2})+`)

// macs finds selectors that can never match: Talos compares them as text with a lower-case MAC.
func (c *checker) macs(s Subject) {
	var values []machineconfig.Value
	for _, device := range s.Config.Get("machine.network.interfaces").Items() {
		for _, selector := range selectorsOf(device) {
			values = append(values, selector.Get("hardwareAddr"), selector.Get("permanentAddr"))
		}
	}
	for _, alias := range s.Config.OfKind("LinkAliasConfig") {
		if match := alias.Get("selector", "match"); strings.Contains(match.Text(), "mac(") && !strings.Contains(match.Text(), "(?i)") {
			values = append(values, match)
		}
	}
	for _, value := range values {
		for _, mac := range macLike.FindAllString(value.Text(), -1) {
			if lower := strings.ToLower(mac); lower != mac {
				c.report(s, value, finding.MACCase.Errorf("Talos writes MACs in lower case, so %s matches no link and that link stays unconfigured",
					mac).Fixf("write %s", lower))
			}
		}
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
				c.report(s, a.Value, finding.AddressTwice.Errorf("%s would be the address of both %s and %s, which cuts both off",
					a.prefix.Addr(), names[0], names[1]).
					Fixf("move the patch to one node, or make it a .tpl patch that says {{ .Node.Address }}"))
			}
		}
		for _, vip := range networks[i].virtual {
			if ip, err := netip.ParseAddr(vip.Text()); err == nil && len(owners[ip]) > 0 {
				c.report(s, vip, finding.AddressTwice.Errorf("the virtual IP %s is also the address of %s, and moves between control planes",
					ip, owners[ip][0]).
					Fixf("give the node and the virtual IP an address each"))
			}
		}
	}
}

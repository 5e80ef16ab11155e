package network

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"

	"github.com/siderolabs/talos/pkg/machinery/nethelpers"

	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// defaultMetric is what Talos gives a route that has none.
const defaultMetric = 1024

var createdBy = map[string]string{
	"BondConfig": bond, "BridgeConfig": bridge, "DummyLinkConfig": dummy, "VethConfig": veth,
	"VLANConfig": vlan, "VRFConfig": vrf, "WireguardConfig": wireguard,
}

func (n Node) model() *model {
	m := &model{Node: n, named: map[string]*link{}}
	seen := slices.Clone(n.Seen.Links)
	slices.SortFunc(seen, byName)
	for i := range seen {
		m.link(seen[i].Name).seen = &seen[i]
	}
	m.readAliases()
	// Documents come second, because they win where both layouts set one thing.
	for _, device := range n.Config.Get("machine.network.interfaces").Items() {
		m.readDevice(device)
	}
	m.readDocuments()

	m.defaultDHCP = !slices.ContainsFunc(m.parts, func(p part) bool { return p.endsDHCP })
	for _, l := range m.links {
		if m.defaultDHCP && l.physical() && !l.declared.Exists() {
			l.dhcp4, l.leaseOptional = true, true
		}
	}
	if ips := m.addressesOf(n.Address); len(ips) > 0 {
		m.ip = ips[0]
	}
	return m
}

// link returns the link with a kernel name, and adds it if need be.
func (m *model) link(name string) *link {
	if m.named[name] == nil {
		m.named[name] = &link{name: name}
		m.links = append(m.links, m.named[name])
	}
	return m.named[name]
}

// find looks a name up as Talos does: among kernel names, then aliases and alt names.
func (m *model) find(name string) *link {
	if l := m.named[name]; l != nil {
		return l
	}
	for _, a := range m.aliases {
		if l := a.given[name]; l != nil {
			return l
		}
	}
	for _, l := range m.links {
		if l.seen != nil && slices.Contains(l.seen.AltNames, name) {
			return l
		}
	}
	return nil
}

// refer returns the link that a value names, and notes that it must exist.
func (m *model) refer(v machineconfig.Value) *link {
	l := m.find(v.Text())
	if l == nil {
		l = m.link(v.Text())
	}
	m.references = append(m.references, reference{v, v.Text(), l})
	return l
}

func (m *model) create(name, kind string) *link {
	l := m.link(name)
	l.kind = kind
	return l
}

func (m *model) readDocuments() {
	for _, root := range m.Config.OfKind(machineconfig.LinkKinds...) {
		var l *link
		if kind := createdBy[root.Document.ID.Kind]; kind != "" {
			l = m.create(root.Document.ID.Name, kind)
		} else {
			l = m.refer(root.Get("name"))
		}
		l.readCommon(root)
		links := []*link{l}
		switch root.Document.ID.Kind {
		case "VLANConfig":
			l.parent, l.vlan = m.refer(root.Get("parent")), uint16(number(root.Get("vlanID")))
		case "BondConfig", "BridgeConfig", "VRFConfig":
			for _, member := range root.Get("links").Items() {
				l.enslave(m.refer(member), member)
			}
			l.lacp = root.Get("bondMode").Text() == "802.3ad"
			l.contacts = append(l.contacts, texts(root.Get("arpIpTargets"), root.Get("nsIp6Targets"))...)
		case "WireguardConfig":
			l.contacts = append(l.contacts, fields(root.Get("peers"), "endpoint")...)
		case "VethConfig":
			peer := m.create(root.Get("peer", "name").Text(), veth)
			peer.readCommon(root.Get("peer"))
			links = append(links, peer)
		}
		m.parts = append(m.parts, part{Value: root, label: labelOf(root), links: links, endsDHCP: true})
	}
	for _, root := range m.Config.OfKind("DHCPv4Config", "DHCPv6Config") {
		l := m.refer(root.Get("name"))
		l.declare(root)
		if root.Document.ID.Kind == "DHCPv4Config" {
			l.dhcp4, l.leaseOptional, l.ignoresRoutes = true, false, root.Get("ignoreRoutes").Bool()
			l.ignoresName4 = root.Get("ignoreHostname").Bool()
		} else {
			l.dhcp6, l.ignoresName6 = true, root.Get("ignoreHostname").Bool()
		}
		m.parts = append(m.parts, part{Value: root, label: labelOf(root), links: []*link{l}, endsDHCP: true})
	}
	for _, root := range m.Config.OfKind("Layer2VIPConfig", "HCloudVIPConfig") {
		l := m.refer(root.Get("link"))
		l.vips = append(l.vips, parseAddr(root.Document.ID.Name))
	}
	for _, root := range m.Config.OfKind("BGPInstanceConfig") {
		names := append(root.Get("advertise").Items(), root.Get("vrf"))
		for _, neighbor := range root.Get("neighbors").Items() {
			names = append(names, neighbor.Get("link"))
		}
		for _, name := range names {
			if name.Text() != "" {
				m.refer(name)
			}
		}
	}
}

func labelOf(root machineconfig.Value) string {
	return root.Document.ID.Kind + " " + root.Document.ID.Name
}

func (l *link) readCommon(v machineconfig.Value) {
	l.declare(v)
	l.down = v.Get("up").Exists() && !v.Get("up").Bool()
	l.mtu = cmp.Or(number(v.Get("mtu")), l.mtu)
	for _, entry := range v.Get("addresses").Items() {
		l.addAddress(entry.Get("address"))
	}
	l.addRoutes(v, "destination")
}

// readDevice reads an item of machine.network.interfaces.
func (m *model) readDevice(device machineconfig.Value) {
	name, selector, ignored := device.Get("interface"), device.Get("deviceSelector"), device.Get("ignore").Bool()
	var links []*link
	switch kind := deviceKind(device); {
	case selector.Exists():
		links = m.choose(selector, device, nil)
	case kind != "" && !ignored:
		links = []*link{m.create(name.Text(), kind)}
	default:
		links = []*link{m.refer(name)}
	}
	m.parts = append(m.parts, part{Value: device, label: "interface " + cmp.Or(name.Text(), names(links)), links: links, device: true})
	for _, l := range links {
		l.declare(device)
		if ignored {
			l.ignored = true
			continue
		}
		l.readLegacy(device, len(links) > 1)
		m.readMembers(l, device)
	}
	if ignored {
		return
	}
	for _, item := range device.Get("vlans").Items() {
		var vlans []*link
		for _, parent := range links {
			// The name is made from the parent's as written, alias or not.
			id, base := uint16(number(item.Get("vlanId"))), cmp.Or(name.Text(), parent.name)
			vlanName := nethelpers.VLANLinkName(base, id)
			if selector.Exists() && !parent.exists() {
				vlanName = base + "." + strconv.Itoa(int(id))
			}
			l := m.create(vlanName, vlan)
			l.parent, l.vlan = parent, id
			l.declare(item)
			l.readLegacy(item, len(links) > 1)
			vlans = append(vlans, l)
		}
		m.parts = append(m.parts, part{Value: item, label: "VLAN " + names(vlans), links: vlans})
	}
}

func deviceKind(device machineconfig.Value) string {
	for _, kind := range []string{bond, bridge, wireguard} {
		if device.Get(kind).Exists() {
			return kind
		}
	}
	if device.Get("dummy").Bool() {
		return dummy
	}
	return ""
}

func (m *model) readMembers(l *link, device machineconfig.Value) {
	members := device.Get("bridge", "interfaces").Items()
	selectors := device.Get("bond", "deviceSelectors").Items()
	if len(selectors) == 0 {
		members = append(members, device.Get("bond", "interfaces").Items()...)
	}
	for _, member := range members {
		l.enslave(m.refer(member), member)
	}
	for _, selector := range selectors {
		for _, member := range m.choose(selector, device, l) {
			l.enslave(member, selector)
		}
	}
	if master := device.Get("bridgePort", "master"); master.Text() != "" {
		m.refer(master).enslave(l, master)
	}
	l.lacp = l.lacp || device.Get("bond", "mode").Text() == "802.3ad"
	l.contacts = slices.Concat(l.contacts, texts(device.Get("bond", "arpIPTarget")), fields(device.Get("wireguard", "peers"), "endpoint"))
}

// readLegacy reads what an interface and its VLANs have in common.
func (l *link) readLegacy(v machineconfig.Value, oneOfMany bool) {
	l.mtu = cmp.Or(number(v.Get("mtu")), l.mtu)
	for _, item := range staticOf(v) {
		l.addAddress(item)
	}
	l.addRoutes(v, "network")
	if options := v.Get("dhcpOptions"); v.Get("dhcp").Bool() {
		l.dhcp4 = l.dhcp4 || !options.Get("ipv4").Exists() || options.Get("ipv4").Bool()
		l.dhcp6 = l.dhcp6 || options.Get("ipv6").Bool()
		l.leaseOptional = oneOfMany
	}
	if vip := v.Get("vip", "ip"); vip.Exists() {
		l.vips = append(l.vips, parseAddr(vip.Text()))
	}
}

func staticOf(legacy machineconfig.Value) []machineconfig.Value {
	if items := legacy.Get("addresses").Items(); len(items) > 0 || legacy.Get("cidr").Text() == "" {
		return items
	}
	return []machineconfig.Value{legacy.Get("cidr")}
}

func (l *link) declare(at machineconfig.Value) {
	if !l.declared.Exists() {
		l.declared = at
	}
}

func (l *link) enslave(member *link, at machineconfig.Value) {
	member.declare(at)
	if member.master = l; !slices.Contains(l.members, member) {
		l.members = append(l.members, member)
	}
}

func (l *link) addAddress(v machineconfig.Value) {
	if prefix, ok := ParsePrefix(v.Text()); ok {
		l.addresses = append(l.addresses, address{prefix, v})
	}
}

func (l *link) addRoutes(v machineconfig.Value, destination string) {
	for _, item := range v.Get("routes").Items() {
		r := route{
			gateway: parseAddr(item.Get("gateway").Text()), source: parseAddr(item.Get("source").Text()),
			metric: cmp.Or(number(item.Get("metric")), defaultMetric),
			main:   slices.Contains([]string{"", "0", "unspec", "254", "main"}, item.Get("table").Text()),
		}
		to, ok := ParsePrefix(item.Get(destination).Text())
		if !ok && item.Get(destination).Text() != "" {
			continue
		}
		// A default route is of its gateway's family.
		switch r.to = to.Masked(); {
		case to.Bits() > 0:
		case r.gateway.Is6() || to.Addr().Is6():
			r.to = netip.PrefixFrom(netip.IPv6Unspecified(), 0)
		default:
			r.to = netip.PrefixFrom(netip.IPv4Unspecified(), 0)
		}
		if r.gateway.IsUnspecified() {
			r.gateway = netip.Addr{}
		}
		l.routes = append(l.routes, r)
	}
}

// number returns 0 for what is absent or no number.
func number(v machineconfig.Value) uint32 {
	n, _ := strconv.ParseUint(v.Text(), 10, 32)
	return uint32(n)
}

// texts returns every scalar that is not empty at or below the values.
func texts(values ...machineconfig.Value) (texts []string) {
	for _, v := range values {
		for leaf := range v.Leaves() {
			if leaf.Exists() && leaf.Text() != "" {
				texts = append(texts, leaf.Text())
			}
		}
	}
	return texts
}

// fields returns one field of each item of a list.
func fields(list machineconfig.Value, key string) (found []string) {
	for _, item := range list.Items() {
		found = append(found, texts(item.Get(key))...)
	}
	return found
}

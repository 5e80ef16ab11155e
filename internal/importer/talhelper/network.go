package talhelper

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/importer"
)

// network returns the documents for networkInterfaces. The names that talhelper
// gives aliases and VLANs are kept, since users' patches refer to them.
func (r *reader) network(n *node) []*yaml.Node {
	legacy := pick(nil, n.entry, "networkInterfaces:machine.network.interfaces")
	if legacy == nil {
		return nil
	}
	devices := yamlfile.Items(r.withoutStrays(legacy, "machine", "network", "interfaces"))
	for _, device := range devices {
		key, bond := yamlfile.Entry(device, "bond")
		if isGiven(bond) && !isGiven(yamlfile.Get(bond, "interfaces")) && !isGiven(yamlfile.Get(bond, "deviceSelectors")) {
			r.report(finding.InvalidValue.Errorf("the bond has no members").At(r.at(key)).Fixf("list them under interfaces or deviceSelectors"))
		}
	}
	if !r.project.Contract.Has(version.NetworkDocuments) {
		return []*yaml.Node{put(nil, "machine.network.interfaces", yamlfile.List(devices...))}
	}

	var documents []*yaml.Node
	for _, device := range r.nameDevices(devices) {
		name := yamlfile.Get(device, "interface")
		r.dropped(device, "cidr ignore dummy bridgePort dhcpOptions.duidv6 vip.equinixMetal vip.hcloud bond.primary bond.adActorSystem")
		documents = append(documents, r.alias(name, yamlfile.Get(device, "deviceSelector")))
		documents = append(documents, r.link(device, name)...)
		documents = append(documents, r.attachments(device, name)...)
		for _, vlan := range yamlfile.Items(yamlfile.Get(device, "vlans")) {
			r.dropped(vlan, "cidr dhcpOptions.duidv6 vip.equinixMetal vip.hcloud")
			id := yamlfile.Get(vlan, "vlanId")
			if r.isUnset(id) {
				r.report(finding.NotImported.Warnf("talhelper leaves out a VLAN without a vlanId").At(r.at(vlan)))
				continue
			}
			vlanName := yamlfile.String(name.Value + "." + id.Value)
			documents = append(documents, r.common(put(put(header("VLANConfig", vlanName), "vlanID", id), "parent", name), vlan))
			documents = append(documents, r.attachments(vlan, vlanName)...)
		}
	}
	return documents
}

func (r *reader) isUnset(node *yaml.Node) bool { return !isGiven(node) || r.text(node) == "0" }

// dropped reports the keys that talhelper's documents have no place for.
func (r *reader) dropped(device *yaml.Node, paths string) {
	for path := range strings.FieldsSeq(paths) {
		if value := yamlfile.Get(device, strings.Split(path, ".")...); isGiven(value) && !r.isZero(value) {
			r.report(finding.NotImported.Warnf("from Talos 1.12 talhelper leaves %s out of the config, and so does the import", path).
				At(r.at(value)))
		}
	}
}

// nameDevices gives a name to each device that has only a selector.
func (r *reader) nameDevices(devices []*yaml.Node) []*yaml.Node {
	var taken []string
	for _, device := range devices {
		taken = append(taken, r.text(device, "interface"))
	}
	named := slices.Clone(devices)
	for i, device := range devices {
		if r.text(device, "interface") != "" {
			continue
		}
		prefix := "ethSel"
		for _, kind := range [][2]string{{"wireguard", "wg"}, {"bridge", "br"}, {"bond", "bond"}} {
			if yamlfile.IsMap(yamlfile.Get(device, kind[0])) {
				prefix = kind[1]
			}
		}
		number := 0
		for slices.Contains(taken, fmt.Sprint(prefix, number)) {
			number++
		}
		taken = append(taken, fmt.Sprint(prefix, number))
		named[i] = yamlfile.With(device, "interface", yamlfile.String(taken[len(taken)-1]))
	}
	return named
}

func (r *reader) alias(name, selector *yaml.Node) *yaml.Node {
	var conditions []string
	for _, field := range [][2]string{
		{"hardwareAddr", "mac(link.hardware_addr)"}, {"permanentAddr", "mac(link.permanent_addr)"},
		{"busPath", "link.bus_path"}, {"driver", "link.driver"}, {"pciID", "link.pciid"},
	} {
		if pattern := yamlfile.Text(yamlfile.Get(selector, field[0])); pattern != "" {
			conditions = append(conditions, fmt.Sprintf("glob(%q, %s)", pattern, field[1]))
		}
	}
	if r.flag(selector, "physical") {
		conditions = append(conditions, "link.type == 1")
	} else if isGiven(yamlfile.Get(selector, "physical")) {
		conditions = append(conditions, "link.type != 1")
	}
	if len(conditions) == 0 {
		return nil
	}
	return put(header("LinkAliasConfig", name), "selector.match", yamlfile.String(strings.Join(conditions, " && ")))
}

// link returns the document of the link itself, after those of a bond's members.
func (r *reader) link(device, name *yaml.Node) (documents []*yaml.Node) {
	if bond := yamlfile.Get(device, "bond"); yamlfile.IsMap(bond) {
		members := slices.Clone(yamlfile.Items(yamlfile.Get(bond, "interfaces")))
		for i, selector := range yamlfile.Items(yamlfile.Get(bond, "deviceSelectors")) {
			member := yamlfile.String(fmt.Sprintf("%s-m%d", name.Value, i))
			members, documents = append(members, member), append(documents, r.alias(member, selector))
		}
		document := pick(put(header("BondConfig", name), "links", yamlfile.List(members...)), r.withoutZeros(bond),
			`mode:bondMode miimon updelay downdelay
			useCarrier xmitHashPolicy arpInterval arpIPTarget:arpIpTargets arpValidate arpAllTargets lacpRate failOverMac adSelect adActorSysPrio
			adUserPortKey primaryReselect resendIgmp:resendIGMP minLinks lpInterval packetsPerSlave numPeerNotif tlbDynamicLb:tlbLogicalLb
			allSlavesActive peerNotifyDelay:peerNotifDelay`)
		return append(documents, r.common(document, device))
	}
	if bridge := yamlfile.Get(device, "bridge"); yamlfile.IsMap(bridge) {
		document := pick(header("BridgeConfig", name), bridge, "interfaces:links stp.enabled")
		if r.flag(bridge, "vlan", "vlanFiltering") {
			document = put(document, "vlan.filtering", importer.True())
		}
		return []*yaml.Node{r.common(document, device)}
	}
	if wireguard := yamlfile.Get(device, "wireguard"); yamlfile.IsMap(wireguard) {
		peers := yamlfile.List()
		for _, peer := range yamlfile.Items(yamlfile.Get(wireguard, "peers")) {
			if _, err := netip.ParseAddrPort(r.text(peer, "endpoint")); err != nil {
				r.dropped(peer, "endpoint")
				peer = yamlfile.With(peer, "endpoint", nil)
			}
			peers.Content = append(peers.Content, peer)
		}
		document := put(pick(header("WireguardConfig", name), r.withoutZeros(wireguard), "privateKey listenPort firewallMark"), "peers", peers)
		return []*yaml.Node{r.common(document, device)}
	}
	if bare := header("LinkConfig", name); len(r.common(bare, device).Content) > len(bare.Content) {
		return []*yaml.Node{r.common(bare, device)}
	}
	return nil
}

func (r *reader) withoutZeros(mapping *yaml.Node) *yaml.Node {
	for key, value := range yamlfile.Entries(mapping) {
		if r.isUnset(value) {
			mapping = yamlfile.With(mapping, key.Value, nil)
		}
	}
	return mapping
}

// common adds the MTU, the addresses and the routes.
func (r *reader) common(document, device *yaml.Node) *yaml.Node {
	addresses, routes := yamlfile.List(), yamlfile.List()
	for _, address := range yamlfile.Items(yamlfile.Get(device, "addresses")) {
		if ip, err := netip.ParseAddr(r.text(address)); err == nil {
			address = yamlfile.String(fmt.Sprintf("%s/%d", address.Value, ip.BitLen()))
		}
		if isGiven(address) {
			addresses.Content = append(addresses.Content, put(nil, "address", address))
		}
	}
	for _, route := range yamlfile.Items(yamlfile.Get(device, "routes")) {
		if network := r.text(route, "network"); network == "0.0.0.0/0" || network == "::/0" {
			route = yamlfile.With(route, "network", nil)
		}
		routes.Content = append(routes.Content, pick(yamlfile.Map(), r.withoutZeros(route), "network:destination gateway source metric mtu"))
	}
	return put(put(pick(document, r.withoutZeros(device), "mtu"), "addresses", addresses), "routes", routes)
}

// attachments returns a link's DHCP clients and virtual IP.
func (r *reader) attachments(device, name *yaml.Node) (documents []*yaml.Node) {
	if options := yamlfile.Get(device, "dhcpOptions"); r.flag(device, "dhcp") {
		if !isGiven(yamlfile.Get(options, "ipv4")) || r.flag(options, "ipv4") {
			documents = append(documents, pick(header("DHCPv4Config", name), options, "routeMetric"))
		}
		if r.flag(options, "ipv6") {
			documents = append(documents, pick(header("DHCPv6Config", name), options, "routeMetric"))
		}
	}
	if address := yamlfile.Get(device, "vip", "ip"); isGiven(address) {
		documents = append(documents, put(header("Layer2VIPConfig", address), "link", name))
	}
	return documents
}

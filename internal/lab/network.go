package lab

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/yamlfile"
)

func (b *boot) hostname() string {
	if b.effective != nil && b.effective.hostname != "" {
		return b.effective.hostname
	}
	return "talos-" + b.hardware.UUID[:min(3, len(b.hardware.UUID))] + "-" + strings.ReplaceAll(b.hardware.Links[0].MAC, ":", "")[9:]
}

func (b *boot) nodeName() string {
	short, _, _ := strings.Cut(b.hostname(), ".")
	return strings.ToLower(short)
}

func (b *boot) osImage() string { return "Talos (" + b.release.version.String() + ")" }

// addresses returns where the machine can be reached under its effective config.
// Only loopback addresses count.
func (b *boot) addresses() []netip.Addr {
	c := b.effective
	if c == nil {
		return []netip.Addr{b.lease}
	}
	if cached, ok := b.addressCache[c]; ok {
		return cached
	}
	text := func(node *yaml.Node, key string) string { return yamlfile.Text(yamlfile.Get(node, key)) }
	// cabled holds the names that lead to the port with the cable.
	cabled := []string{b.hardware.Links[0].Name}
	for _, alias := range c.ofKind("LinkAliasConfig") {
		cabled = append(cabled, text(alias, "name"))
	}
	for _, group := range c.ofKind("BondConfig", "BridgeConfig") {
		if slices.ContainsFunc(yamlfile.Items(yamlfile.Get(group, "links")), func(n *yaml.Node) bool { return slices.Contains(cabled, n.Value) }) {
			cabled = append(cabled, text(group, "name"))
		}
	}

	var addresses []netip.Addr
	static := func(cidr string) {
		if prefix, err := netip.ParsePrefix(cidr); err == nil && prefix.Addr().IsLoopback() && !slices.Contains(addresses, prefix.Addr()) {
			addresses = append(addresses, prefix.Addr())
		}
	}
	// Any one of these documents ends default DHCP on every link.
	documents := c.ofKind("LinkConfig", "BondConfig", "BridgeConfig", "VLANConfig", "DummyLinkConfig", "WireguardConfig", "VRFConfig", "VethConfig",
		"DHCPv4Config", "DHCPv6Config")
	dhcp := len(documents) == 0
	for _, document := range documents {
		if slices.Contains(cabled, text(document, "name")) {
			dhcp = dhcp || kindOf(document) == "DHCPv4Config"
			for _, address := range yamlfile.Items(yamlfile.Get(document, "addresses")) {
				static(text(address, "address"))
			}
		}
	}
	for _, device := range yamlfile.Items(c.get("", "machine.network.interfaces")) {
		if text(device, "interface") == cabled[0] || yamlfile.Get(device, "deviceSelector") != nil {
			dhcp = text(device, "dhcp") == "true"
			for _, address := range yamlfile.Items(yamlfile.Get(device, "addresses")) {
				static(address.Value)
			}
		}
	}
	if dhcp {
		static(netip.PrefixFrom(b.lease, b.lease.BitLen()).String())
	}
	b.addressCache = map[*machineConfig][]netip.Addr{c: addresses}
	return addresses
}

// address is the one that etcd and the kubelet use. It is not valid when the
// machine has none.
func (b *boot) address() netip.Addr {
	if addresses := b.addresses(); len(addresses) > 0 {
		return addresses[0]
	}
	return netip.Addr{}
}

// blocksAPI reports whether the ingress firewall shuts the Talos API's port.
func (c *machineConfig) blocksAPI() bool {
	if c == nil || yamlfile.Text(c.get("NetworkDefaultActionConfig", "ingress")) != "block" {
		return false
	}
	for _, rule := range c.ofKind("NetworkRuleConfig") {
		for _, ports := range yamlfile.Items(yamlfile.Get(rule, "portSelector", "ports")) {
			from, to, isRange := strings.Cut(ports.Value, "-")
			low, _ := strconv.Atoi(from)
			high, _ := strconv.Atoi(to)
			if low == apidPort || isRange && low <= apidPort && apidPort <= high {
				return false
			}
		}
	}
	return true
}

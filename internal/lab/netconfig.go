package lab

import (
	"cmp"
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	"go.yaml.in/yaml/v4"
)

// netConfig is what a config says about the network, in both layouts. It is read
// from the YAML because the library cannot load every document of 1.14.
type netConfig struct {
	devices   []legacyDevice
	documents []linkDocument
	aliases   []linkAlias
	vips      []vipDocument

	resolvers   []netip.Addr
	timeServers []string
	// hostDNS are the addresses on the loopback link at which pods reach Talos's resolver.
	hostDNS []netip.Addr
	// The subnets from which the kubelet and etcd choose their addresses.
	kubeletSubnets, etcdSubnets []string
}

// legacyDevice is an entry of machine.network.interfaces, or of its vlans.
type legacyDevice struct {
	Interface string          `yaml:"interface"`
	Selector  *deviceSelector `yaml:"deviceSelector"`
	VLANID    uint16          `yaml:"vlanId"`
	Addresses []string        `yaml:"addresses"`
	CIDR      string          `yaml:"cidr"`
	Routes    []struct {
		Network string `yaml:"network"`
		Gateway string `yaml:"gateway"`
		Metric  uint32 `yaml:"metric"`
	} `yaml:"routes"`
	MTU         uint32 `yaml:"mtu"`
	DHCP        bool   `yaml:"dhcp"`
	DHCPOptions struct {
		RouteMetric uint32 `yaml:"routeMetric"`
		IPv4        *bool  `yaml:"ipv4"`
	} `yaml:"dhcpOptions"`
	Ignore    bool           `yaml:"ignore"`
	Dummy     bool           `yaml:"dummy"`
	Wireguard *struct{}      `yaml:"wireguard"`
	Bond      *legacyGroup   `yaml:"bond"`
	Bridge    *legacyGroup   `yaml:"bridge"`
	VLANs     []legacyDevice `yaml:"vlans"`
	VIP       struct {
		IP string `yaml:"ip"`
	} `yaml:"vip"`
	BridgePort struct {
		Master string `yaml:"master"`
	} `yaml:"bridgePort"`
}

type legacyGroup struct {
	Interfaces []string         `yaml:"interfaces"`
	Selectors  []deviceSelector `yaml:"deviceSelectors"`
}

type deviceSelector struct {
	BusPath       string `yaml:"busPath"`
	HardwareAddr  string `yaml:"hardwareAddr"`
	PermanentAddr string `yaml:"permanentAddr"`
	PCIID         string `yaml:"pciID"`
	Driver        string `yaml:"driver"`
	Physical      *bool  `yaml:"physical"`
}

// linkDocument is any of the documents that end default DHCP.
type linkDocument struct {
	Kind         string `yaml:"kind"`
	Name         string `yaml:"name"`
	Up           *bool  `yaml:"up"`
	MTU          uint32 `yaml:"mtu"`
	HardwareAddr string `yaml:"hardwareAddr"`
	Addresses    []struct {
		Address       netip.Prefix `yaml:"address"`
		RoutePriority uint32       `yaml:"routePriority"`
	} `yaml:"addresses"`
	Routes []struct {
		Destination netip.Prefix `yaml:"destination"`
		Gateway     netip.Addr   `yaml:"gateway"`
		Metric      uint32       `yaml:"metric"`
		Table       string       `yaml:"table"`
	} `yaml:"routes"`
	Links          []string `yaml:"links"`
	Parent         string   `yaml:"parent"`
	VLANID         uint16   `yaml:"vlanID"`
	RouteMetric    uint32   `yaml:"routeMetric"`
	IgnoreRoutes   bool     `yaml:"ignoreRoutes"`
	IgnoreHostname bool     `yaml:"ignoreHostname"`
}

// vipDocument is a Layer2VIPConfig, which does not end default DHCP.
type vipDocument struct {
	Address string `yaml:"name"`
	Link    string `yaml:"link"`
}

type linkAlias struct {
	Name     string `yaml:"name"`
	Selector struct {
		Match string `yaml:"match"`
	} `yaml:"selector"`
}

// linkKinds maps each of those documents to the kind of link that it creates.
var linkKinds = map[string]string{
	"LinkConfig": "", "DHCPv4Config": "", "DHCPv6Config": "", "BondConfig": kindBond, "BridgeConfig": kindBridge, "VLANConfig": kindVLAN,
	"DummyLinkConfig": kindDummy, "WireguardConfig": kindWireguard, "VRFConfig": "vrf", "VethConfig": "veth",
}

func (c *machineConfig) readNetwork() error {
	n := &c.network
	var problems []error
	decode := func(node *yaml.Node, into any) {
		if node != nil {
			problems = append(problems, node.Decode(into))
		}
	}
	decode(c.get("", "machine.network.interfaces"), &n.devices)
	for _, document := range c.documents {
		if _, isLink := linkKinds[kindOf(document)]; isLink {
			n.documents = append(n.documents, linkDocument{})
			decode(document, &n.documents[len(n.documents)-1])
		} else if kindOf(document) == "LinkAliasConfig" {
			n.aliases = append(n.aliases, linkAlias{})
			decode(document, &n.aliases[len(n.aliases)-1])
		} else if kindOf(document) == "Layer2VIPConfig" {
			n.vips = append(n.vips, vipDocument{})
			decode(document, &n.vips[len(n.vips)-1])
		}
	}

	var legacy []string
	var servers []struct {
		Address string `yaml:"address"`
	}
	decode(c.get("", "machine.network.nameservers"), &legacy)
	decode(c.get("ResolverConfig", "nameservers"), &servers)
	for _, server := range servers {
		legacy = append(legacy, server.Address)
	}
	for _, text := range legacy {
		if address, err := netip.ParseAddr(text); err == nil {
			n.resolvers = append(n.resolvers, address)
		}
	}
	decode(cmp.Or(
		c.get("TimeSyncConfig", "ntp.servers"), c.get("TimeSyncConfig", "ptp.devices"), c.get("", "machine.time.servers"),
	), &n.timeServers)
	decode(cmp.Or(c.get("KubeNodeConfig", "nodeIP.validSubnets"), c.get("", "machine.kubelet.nodeIP.validSubnets")), &n.kubeletSubnets)
	decode(c.get("", "cluster.etcd.advertisedSubnets"), &n.etcdSubnets)

	var forwards bool
	var pods []string
	decode(cmp.Or(
		c.get("ResolverConfig", "hostDNS.forwardKubeDNSToHost"),
		c.get("", "machine.features.hostDNS.forwardKubeDNSToHost"),
	), &forwards)
	decode(cmp.Or(c.get("KubeNetworkConfig", "podSubnets"), c.get("", "cluster.network.podSubnets")), &pods)
	if forwards && (len(pods) == 0 || slices.ContainsFunc(pods, func(subnet string) bool { return !strings.Contains(subnet, ":") })) {
		n.hostDNS = []netip.Addr{netip.MustParseAddr(constants.HostDNSAddress)}
	}
	return errors.Join(problems...)
}

package check

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

const podSubnets, serviceSubnets = "cluster.network.podSubnets", "cluster.network.serviceSubnets"

func (c *checker) subnets(s Subject) {
	const fix = "choose a range that nothing else uses, in a patch for the whole cluster"
	static := networkOf(s.Config).static
	var pods []netip.Prefix
	for _, setting := range []string{podSubnets, serviceSubnets} {
		name := strings.TrimPrefix(setting, "cluster.network.")
		for _, item := range s.Config.Get(setting).Items() {
			subnet, err := netip.ParsePrefix(item.Text())
			if err != nil {
				if !validated(item) {
					c.report(s, item, finding.SubnetUnusable.Errorf("%s has %q, which is not a subnet, so Kubernetes would not start", name, item.Text()).
						Fixf("write it as 10.244.0.0/16"))
				}
				continue
			}
			node := c.firstNodeIn(subnet)
			link := slices.IndexFunc(static, func(a staticAddress) bool { return !a.local && subnet.Contains(a.prefix.Addr()) })
			switch {
			case node >= 0:
				c.report(s, item,
					finding.SubnetOverlap.Errorf("%s %s holds the address of %s, and Talos gives no address in it to the kubelet or to etcd",
						name, subnet, c.addresses[node].Name).Fixf(fix))
			case link >= 0:
				c.report(s, static[link].Value,
					finding.SubnetOverlap.Warnf("%s %s holds an address of the node itself, so pods and that network cannot tell each other apart",
						name, subnet).Fixf(fix))
			case setting == serviceSubnets && slices.ContainsFunc(pods, subnet.Overlaps):
				blamed := item
				if item.Source() == (finding.Source{}) {
					blamed = s.Config.Get(podSubnets)
				}
				c.report(s, blamed, finding.SubnetOverlap.Errorf("serviceSubnets %s overlaps podSubnets %s, so a pod can get the address of a Service",
					subnet, pods[slices.IndexFunc(pods, subnet.Overlaps)]).Fixf(fix))
			}
			if setting == podSubnets {
				pods = append(pods, subnet)
				c.podRoom(s, item, subnet)
			}
		}
	}
}

// families finds pod and service subnets of different address families. In KubeNetworkConfig, Talos does.
func (c *checker) families(s Subject) {
	has := func(setting string, family func(netip.Addr) bool) bool {
		return slices.ContainsFunc(s.Config.Get(setting).Items(), func(v machineconfig.Value) bool { return family(prefixOf(v).Addr()) })
	}
	for _, item := range s.Config.Get(serviceSubnets).Items() {
		family := netip.Addr.Is4
		if prefixOf(item).Addr().Is6() {
			family = netip.Addr.Is6
		}
		if prefixOf(item).IsValid() && has(podSubnets, netip.Addr.IsValid) && !has(podSubnets, family) {
			if item.Source() == (finding.Source{}) {
				item = s.Config.Get(podSubnets)
			}
			c.report(s, item, finding.SubnetUnusable.Errorf("serviceSubnets has an address family that podSubnets lacks, "+
				"so no pod could reach or back such a Service").
				Fixf("give both lists the same families, in the same order"))
		}
	}
}

// selections finds subnets from which Talos is to pick the node's address, and that hold none.
// Only a node without DHCP has all its addresses in its config.
func (c *checker) selections(s Subject) {
	n := networkOf(s.Config)
	ip, _ := netip.ParseAddr(s.Address)
	if n.dhcp4 || n.dhcp6 || len(n.documents) == 0 || !n.has(ip) || len(s.Config.OfKind("ExtensionServiceConfig", "SideroLinkConfig")) > 0 {
		return
	}
	for _, use := range []struct{ setting, program string }{
		{"machine.kubelet.nodeIP.validSubnets", "the kubelet"}, {"cluster.etcd.advertisedSubnets", "etcd"},
	} {
		list := s.Config.Get(use.setting)
		// An entry that starts with ! only narrows the choice, and routers hand out IPv6 addresses.
		wanted := slices.DeleteFunc(list.Items(), func(v machineconfig.Value) bool { return !prefixOf(v).IsValid() })
		found := slices.ContainsFunc(wanted, func(v machineconfig.Value) bool {
			return prefixOf(v).Addr().Is6() || slices.ContainsFunc(n.static, func(a staticAddress) bool {
				return prefixOf(v).Contains(a.prefix.Addr())
			})
		})
		if len(wanted) > 0 && !found && (s.ControlPlane || use.program != "etcd") {
			c.report(s, list, finding.SubnetUnusable.Errorf("%s holds none of the node's addresses, so %s would wait for one and never start",
				list.Field(), use.program).
				Fixf("add the subnet of the node's address"))
		}
	}
}

// firstNodeIn returns the index of the first address in a subnet, or -1.
func (c *checker) firstNodeIn(subnet netip.Prefix) int {
	first, known := c.firstIn[subnet]
	if !known {
		first = slices.IndexFunc(c.addresses, func(node nodeAddress) bool { return subnet.Contains(node.ip) })
		c.firstIn[subnet] = first
	}
	return first
}

// validated reports whether Talos itself checks a subnet's form and size, as it
// does in KubeNetworkConfig.
func validated(subnet machineconfig.Value) bool { return subnet.Document.ID != machineconfig.Legacy }

// podRoom asks whether the controller manager can cut a range for each node from a pod subnet.
func (c *checker) podRoom(s Subject, item machineconfig.Value, subnet netip.Prefix) {
	flags := s.Config.Get("cluster.controllerManager.extraArgs")
	if !s.ControlPlane || flags.Get("allocate-node-cidrs").Text() == "false" || s.Config.Disables(machineconfig.ControllerManager) {
		return
	}
	family, mask := "4", "24"
	if subnet.Addr().Is6() {
		family, mask = "6", "64"
	}
	bits, err := strconv.Atoi(cmp.Or(flags.Get("node-cidr-mask-size-ipv"+family).Text(), flags.Get("node-cidr-mask-size").Text(),
		item.Document.Root().Get("nodeCIDRMaskSizeIPv"+family).Text(), mask))
	fix := "resize it, or set the controller manager's node-cidr-mask-size-ipv" + family
	if validated(item) {
		fix = "resize it, or set nodeCIDRMaskSizeIPv" + family
	}
	switch spare := bits - subnet.Bits(); {
	case err != nil, validated(item) && (spare < 0 || spare > 16):
	case spare < 0 || spare > 16 && subnet.Addr().Is6():
		c.report(s, item,
			finding.SubnetUnusable.Errorf("the controller manager cannot cut podSubnets %s into a /%d for each node, and would not start",
				subnet, bits).Fixf("%s", fix))
	case spare < 16 && 1<<spare < len(c.cluster.Nodes):
		c.report(s, item, finding.SubnetUnusable.Warnf("podSubnets %s has a /%d for only %d of the %d nodes",
			subnet, bits, 1<<spare, len(c.cluster.Nodes)).Fixf("%s", fix))
	}
}

// agreement finds settings that workers and control planes must have in common.
func (c *checker) agreement(subjects []Subject) {
	first := slices.IndexFunc(subjects, func(s Subject) bool { return s.ControlPlane })
	if first < 0 {
		return
	}
	text := func(v machineconfig.Value) (all string) {
		for leaf := range v.Leaves() {
			all += strings.TrimPrefix(leaf.Text(), "false")
		}
		return all
	}
	for _, rule := range []struct{ setting, harm string }{
		{serviceSubnets, "pods would be given the wrong DNS server"},
		{podSubnets, "the nodes would tell pod addresses from their own in different ways"},
		{"cluster.network.dnsDomain", "pods would look for Services in the wrong domain"},
		{"cluster.externalCloudProvider.enabled", "the cloud controller would initialise only some of the nodes"},
	} {
		reference := subjects[first].Config.Get(rule.setting)
		for _, s := range subjects {
			if value := s.Config.Get(rule.setting); text(value) != text(reference) {
				if value.Source() == (finding.Source{}) {
					value = reference
				}
				c.report(s, value, finding.NodesDisagree.Warnf("%s is not the same as on %s: %s", rule.setting, subjects[first].Name, rule.harm).
					Fixf("set it in a patch for the whole cluster"))
			}
		}
	}
}

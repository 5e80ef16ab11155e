package check

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/machineconfig"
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
				continue
			}
			node := slices.IndexFunc(c.addresses, func(node nodeAddress) bool { return subnet.Contains(node.ip) })
			link := slices.IndexFunc(static, func(a staticAddress) bool { return !a.local && subnet.Contains(a.prefix.Addr()) })
			switch {
			case node >= 0:
				c.report(s, item, finding.SubnetOverlap.Errorf("%s %s holds the address of %s, and Talos gives no address in it to the kubelet or to etcd", name, subnet, c.addresses[node].Name).Fixf(fix))
			case link >= 0:
				c.report(s, static[link].Value, finding.SubnetOverlap.Warnf("%s %s holds an address of the node itself, so pods and that network cannot tell each other apart", name, subnet).Fixf(fix))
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
			}
		}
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

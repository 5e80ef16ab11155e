package check

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	links "github.com/talward/talward/internal/nodeconfig/network"
)

// tracksReplies is the first Talos whose firewall lets replies in when it accepts by default.
var tracksReplies = version.Version{Minor: 14, Pre: "-rc.2"}

// fewPorts is the share of the local ports, as one in so many, that a rule may take
// unremarked. Talos's own API is among them.
const fewPorts = 100

// droppedReplies finds a rule that covers the ports from which the node's own connections start.
func (c *checker) droppedReplies(s Subject, rules []machineconfig.Value) {
	if !s.TalosVersion.Before(tracksReplies) {
		return
	}
	first, last := localPorts(s)
	own, _ := netip.ParseAddr(s.Address)
	for _, rule := range rules {
		covered := 0
		for _, ports := range links.PortsOf(rule) {
			covered += max(0, min(ports.High, last)-max(ports.Low, first)+1)
		}
		everyone := slices.ContainsFunc(rule.Get("ingress").Items(), func(source machineconfig.Value) bool {
			subnet, _ := netip.ParsePrefix(source.Get("subnet").Text())
			return subnet.Bits() == 0 && (!own.IsValid() || subnet.Addr().Is4() == own.Is4()) && source.Get("except").Text() == ""
		})
		if covered*fewPorts > last-first && !everyone {
			c.report(s, rule.Get("portSelector"), finding.FirewallBlocks.Warnf("%s covers %d of the ports %d-%d, "+
				"from which the node's own %s connections start, and would drop the replies from outside its subnets",
				rule.Field(), covered, first, last, strings.ToUpper(rule.Get("portSelector", "protocol").Text())).
				Fixf("narrow the ports, or block by default with a NetworkDefaultActionConfig, which lets replies in"))
		}
	}
}

func localPorts(s Subject) (first, last int) {
	text := ""
	for _, section := range s.Config.All("machine.sysctls") {
		for key, value := range section.Entries() {
			if parameterFile(key) == "net/ipv4/ip_local_port_range" {
				text = cmp.Or(text, value.Text())
			}
		}
	}
	if ends := strings.Fields(text); len(ends) == 2 {
		first, _ = strconv.Atoi(ends[0])
		last, _ = strconv.Atoi(ends[1])
	}
	return cmp.Or(first, 32768), cmp.Or(last, 60999)
}

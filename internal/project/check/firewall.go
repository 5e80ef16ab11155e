package check

import (
	"slices"
	"strconv"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	links "github.com/talward/talward/internal/nodeconfig/network"
	"github.com/talward/talward/internal/project/render"
)

// need is a port that other nodes must reach.
type need struct {
	protocol, port, purpose string
	// fromWorkers says that not only control planes connect.
	fromWorkers bool
}

func (c *checker) needsOf(s Subject) []need {
	needs := []need{{"tcp", "50000", "the Talos API", false}, {"tcp", "10250", "the kubelet", false}}
	if s.ControlPlane {
		needs = append(needs, need{"tcp", s.Config.APIServerPort(), "the Kubernetes API", true},
			need{"tcp", "50001", "trustd, without which a worker has no Talos API", true},
			need{"tcp", "2379", "etcd's clients", false}, need{"tcp", "2380", "etcd's peers", false})
	}
	if c.flannelPort != "" {
		needs = append(needs, need{"udp", c.flannelPort, "Flannel's VXLAN, which carries the pods' traffic between nodes", true})
	}
	return needs
}

// flannelPortOf returns the port of the VXLAN that the control planes install, or "".
func flannelPortOf(desired *render.Desired) string {
	i := slices.IndexFunc(desired.Nodes, func(n *render.Node) bool { return n.ControlPlane })
	if i < 0 {
		return ""
	}
	return desired.Nodes[i].Config.FlannelPort()
}

func (c *checker) firewall(s Subject) {
	policy := s.Config.Document(machineconfig.ID{Kind: "NetworkDefaultActionConfig"}).Root().Get("ingress")
	blocking, rules := policy.Text() == "block", s.Config.OfKind("NetworkRuleConfig")
	if !blocking && len(rules) == 0 {
		return
	}
	if !blocking {
		c.droppedReplies(s, rules)
	}
	// Traffic inside KubeSpan is always let in.
	meshed := s.Config.Get("machine.network.kubespan.enabled").Bool() ||
		s.Config.Document(machineconfig.ID{Kind: "KubeSpanConfig"}).Root().Get("enabled").Bool()

	for _, need := range c.needsOf(s) {
		port, _ := strconv.Atoi(need.port)
		covering := slices.DeleteFunc(slices.Clone(rules), func(rule machineconfig.Value) bool {
			return !links.Covers(rule, need.protocol, port)
		})
		peers := c.planes
		if need.fromWorkers {
			peers = c.addresses
		}
		peers = slices.DeleteFunc(slices.Clone(peers), func(peer nodeAddress) bool { return meshed || peer.Name == s.Name })
		fix := "allow it in a NetworkRuleConfig with portSelector: {ports: [" + need.port + "], protocol: " + need.protocol + "}"
		if blocking && len(covering) == 0 {
			if len(peers) > 0 || need.port == "50000" {
				c.report(s, policy, finding.FirewallBlocks.Errorf("the firewall blocks by default, and no rule opens port %s for %s",
					need.port, need.purpose).Fixf("%s", fix))
			}
			continue
		}
		// When blocking, any rule lets a source in. Otherwise any rule keeps it out.
		for _, peer := range peers {
			against := slices.IndexFunc(covering, func(rule machineconfig.Value) bool { return !links.LetsIn(rule, peer.ip) })
			if against < 0 || blocking && slices.ContainsFunc(covering, func(rule machineconfig.Value) bool { return links.LetsIn(rule, peer.ip) }) {
				continue
			}
			// The nodes may talk over another network than the one that talward uses.
			c.report(s, covering[against].Get("ingress"),
				finding.FirewallBlocks.Warnf("%s keeps the addresses of other nodes from port %s, which is for %s",
					covering[against].Field(), need.port, need.purpose).
					Fixf("add the nodes' subnet to its ingress, unless they talk over another network"))
			break
		}
	}
}

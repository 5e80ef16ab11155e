package network

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// CheckFirewall refuses what a try cannot show. A firewall that blocks by default lets
// open connections go on, and control planes keep theirs open: to each other's etcd,
// and to the Talos API of a node that talward reaches through them.
func (n Node) CheckFirewall(controlPlanes []facts.Machine, proxied bool) (findings finding.List) {
	m := n.model()
	policy := n.Config.Document(machineconfig.ID{Kind: "NetworkDefaultActionConfig"}).Root().Get("ingress")
	if policy.Text() != "block" || m.meshed() {
		return nil
	}
	for _, need := range []struct {
		counts bool
		port   int
		lost   string
	}{
		{proxied, 50000, "talward's only way to the node"},
		{n.Config.IsControlPlane(), 2380, "etcd"},
	} {
		rules := filter(n.Config.OfKind("NetworkRuleConfig"), func(rule machineconfig.Value) bool { return Covers(rule, "tcp", need.port) })
		// A port that no rule opens is found offline.
		if !need.counts || len(rules) == 0 {
			continue
		}
		for _, peer := range controlPlanes {
			sources := sourcesOf(peer)
			letsPeerIn := func(rule machineconfig.Value) bool { return LetsIn(rule, sources...) }
			if peer.Name == n.Name || len(sources) == 0 || slices.ContainsFunc(rules, letsPeerIn) {
				continue
			}
			findings.Add(finding.FirewallBlocks.Errorf("no address of %s may reach port %d, so the try would pass, "+
				"and %s would fail once an open connection ends", peer.Name, need.port, need.lost).
				On(n.Name).At(rules[0].Get("ingress").Source()).
				Fixf("add the control planes' subnet to the ingress of %s; %s has %s", labelOf(rules[0]), peer.Name, sources[0]))
			break
		}
	}
	return findings
}

func (m *model) meshed() bool {
	return m.Config.Get("machine.network.kubespan.enabled").Bool() || slices.Contains(m.inDocuments("KubeSpanConfig", "enabled"), "true")
}

// sourcesOf returns the addresses that a machine's connections may come from, if it has told them.
func sourcesOf(m facts.Machine) (sources []netip.Addr) {
	if len(m.Network.Links) > 0 {
		sources = append(sources, parseAddr(m.Address))
	}
	for _, l := range m.Network.Links {
		for _, p := range l.Addresses {
			if l.Name != loopback || !p.Addr().IsLoopback() {
				sources = append(sources, p.Addr())
			}
		}
	}
	return filter(sources, func(ip netip.Addr) bool { return ip.IsValid() && !ip.IsLinkLocalUnicast() })
}

// Ports is a range of ports, with both ends.
type Ports struct{ Low, High int }

// PortsOf returns the ports that a NetworkRuleConfig is about.
func PortsOf(rule machineconfig.Value) (all []Ports) {
	for _, text := range texts(rule.Get("portSelector", "ports")) {
		from, to, _ := strings.Cut(text, "-")
		low, _ := strconv.Atoi(from)
		high, _ := strconv.Atoi(cmp.Or(to, from))
		all = append(all, Ports{low, high})
	}
	return all
}

// Covers reports whether a NetworkRuleConfig is about a port of a protocol, tcp or udp.
func Covers(rule machineconfig.Value, protocol string, port int) bool {
	return rule.Get("portSelector", "protocol").Text() == protocol &&
		slices.ContainsFunc(PortsOf(rule), func(p Ports) bool { return p.Low <= port && port <= p.High })
}

// LetsIn reports whether a NetworkRuleConfig admits any of the addresses.
func LetsIn(rule machineconfig.Value, sources ...netip.Addr) bool {
	return slices.ContainsFunc(sources, func(ip netip.Addr) bool {
		return admits(fields(rule.Get("ingress"), "subnet"), ip) && !admits(fields(rule.Get("ingress"), "except"), ip)
	})
}

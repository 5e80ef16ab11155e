package plan

import (
	"slices"

	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/machineconfig"
	"github.com/talward/talward/internal/shell"
)

// adviseRestarts names the programs that keep their old settings after a change without a reboot.
// One restart by hand does for each, so none is worth a drain.
func (p *planner) adviseRestarts(n *Node, live *machineconfig.Config) {
	to := n.Desired.Config
	const restartDNS = "once every node has the change: kubectl --namespace kube-system rollout restart deployment coredns"
	// A pod gets its resolv.conf as it is made, and CoreDNS forwards to what that names.
	switch had, has := forwardsDNS(live), forwardsDNS(to); {
	case had && !has:
		p.report(finding.NoEffect.Warnf("CoreDNS pods that are running go on forwarding to the host's DNS cache, which stops answering them").On(n.Name).Fixf(restartDNS))
	case !had && (has || !slices.Equal(nameservers(live), nameservers(to))):
		p.report(finding.NoEffect.Notef("CoreDNS pods that are running keep their old nameservers").On(n.Name).Fixf(restartDNS))
	}

	// Talos takes it that a service waits for its first config, and not every extension's does.
	for _, root := range to.OfKind("ExtensionServiceConfig") {
		if id := root.Document.ID; live.Document(id) == nil {
			service := "ext-" + p.Desired.Redactor.Values.Scrub(id.Name)
			p.report(finding.NoEffect.Notef("Talos does not restart %s for its first config", service).On(n.Name).At(root.Source()).
				Fixf("if it was running without one: %s", shell.Command("talosctl", "--nodes", n.Address, "service", service, "restart")))
		}
	}
}

func forwardsDNS(c *machineconfig.Config) bool {
	return c.Get("machine.features.hostDNS.forwardKubeDNSToHost").Bool()
}

func nameservers(c *machineconfig.Config) (addresses []string) {
	for _, server := range c.Get("machine.network.nameservers").Items() {
		addresses = append(addresses, server.Text())
	}
	for _, root := range c.OfKind("ResolverConfig") {
		for _, server := range root.Get("nameservers").Items() {
			addresses = append(addresses, server.Get("address").Text())
		}
	}
	return addresses
}

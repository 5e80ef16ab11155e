package lab

import (
	"net/netip"
	"slices"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/resources/network"
)

// vipLease is how long etcd keeps the session of a node that has fallen silent. Talos's
// lasts a minute; like a boot, it is quicker in the lab.
const vipLease = 5 * time.Second

// election is the queue in etcd for one virtual IP. The first in it has the address.
type election struct {
	cluster *etcdCluster
	queue   []*campaign
	// holder is nil while the first has yet to learn that it has won, or has gone.
	holder *boot
}

// campaign is one boot's session in an election.
type campaign struct {
	boot    *boot
	renewed time.Time
	// hadAPIServer says that the node's API server pod was there at the last look. When that goes, Talos resigns.
	hadAPIServer bool
}

// virtualIPs returns all that a config names, whether or not their links exist.
func (c netConfig) virtualIPs() []netip.Addr {
	var all link
	for _, device := range c.devices {
		all.addVIP(device.VIP.IP)
		for _, vlan := range device.VLANs {
			all.addVIP(vlan.VIP.IP)
		}
	}
	for _, document := range c.vips {
		all.addVIP(document.Address)
	}
	return all.vips
}

// shared returns the virtual IPs whose links are up, as only those have an operator.
func (s *stack) shared() (addresses []netip.Addr) {
	for _, l := range s.links {
		if s.carrier(l) {
			addresses = append(addresses, l.vips...)
		}
	}
	return addresses
}

// takeVIPs puts the addresses that the node has won on their links.
func (s *stack) takeVIPs(won []netip.Addr) {
	for _, l := range s.links {
		for _, vip := range l.vips {
			if slices.Contains(won, vip) {
				l.addresses = append(l.addresses, address{Prefix: netip.PrefixFrom(vip, vip.BitLen()), layer: network.ConfigOperator, virtual: true})
			}
		}
	}
}

// own returns the current addresses without the virtual ones, which neither etcd nor the kubelet takes.
func (s *stack) own() []netip.Addr {
	shared := s.config.virtualIPs()
	return slices.DeleteFunc(s.current(), func(a netip.Addr) bool { return slices.Contains(shared, a) })
}

// wonVIPs returns the addresses that a boot holds.
func (b *boot) wonVIPs() (won []netip.Addr) {
	for vip, e := range b.lab.elections {
		if e.holder == b {
			won = append(won, vip)
		}
	}
	return won
}

// electVIPs moves each virtual IP as Talos's elections in etcd would.
func (l *Lab) electVIPs(now time.Time) {
	for _, m := range l.machines {
		if b := m.boot; b != nil && b.stack != nil && b.effective != nil && b.effective.controlPlane {
			for _, vip := range b.stack.config.virtualIPs() {
				if l.elections[vip] == nil {
					l.elections[vip] = &election{}
				}
			}
		}
	}
	for vip, e := range l.elections {
		before := e.holder
		if e.advance(l, vip, now); e.holder == before {
			continue
		}
		for _, b := range []*boot{before, e.holder} {
			if b != nil && b.ctx.Err() == nil {
				b.say("the virtual IP has moved", "address", vip, "here", b == e.holder)
				b.syncNetwork()
				b.syncListeners()
				b.syncAPIDoors()
			}
		}
		if vip == l.endpoint.Addr() {
			l.endpointSpan.end()
			l.endpointSpan = newSpan(l.ctx)
		}
	}
}

func (e *election) advance(l *Lab, vip netip.Addr, now time.Time) {
	cluster := l.serving()
	if cluster != nil && cluster != e.cluster {
		e.cluster, e.queue = cluster, nil
	}
	runs := func(b *boot) bool { return b.ctx.Err() == nil }
	wants := func(b *boot) bool {
		return runs(b) && b.member != nil && b.services["kubelet"] != nil && slices.Contains(b.stack.shared(), vip)
	}
	reachesEtcd := func(b *boot) bool {
		return runs(b) && l.hasQuorum() && b.inCluster() && slices.Contains(cluster.members, b)
	}
	e.queue = slices.DeleteFunc(e.queue, func(c *campaign) bool {
		b := c.boot
		if runs(b) {
			hasAPIServer := b.staticPods["kube-apiserver"] != nil
			if !wants(b) || b == e.holder && c.hadAPIServer && !hasAPIServer {
				return true
			}
			c.hadAPIServer = hasAPIServer
		}
		if reachesEtcd(b) {
			c.renewed = now
		}
		return now.Sub(c.renewed) > vipLease
	})
	for _, m := range l.machines {
		if b := m.boot; b != nil && wants(b) && reachesEtcd(b) && b.services["etcd"].isHealthy() &&
			!slices.ContainsFunc(e.queue, func(c *campaign) bool { return c.boot == b }) {
			// A node that comes back resigns from its earlier win at once.
			if len(e.queue) > 0 && e.queue[0].boot.name == b.name {
				e.queue = e.queue[1:]
			}
			e.queue = append(e.queue, &campaign{boot: b, renewed: now})
		}
	}
	switch {
	case len(e.queue) == 0 || !runs(e.queue[0].boot):
		e.holder = nil
	case reachesEtcd(e.queue[0].boot):
		e.holder = e.queue[0].boot
	case e.holder != e.queue[0].boot:
		e.holder = nil
	}
}

// endpointHolder returns who answers at an endpoint that a config has made a virtual IP.
// From then on no load balancer stands in for it.
func (l *Lab) endpointHolder() (holder *boot, virtual bool) {
	e := l.elections[l.endpoint.Addr()]
	if e == nil {
		return nil, false
	}
	if e.holder != nil && slices.Contains(e.holder.stack.answering(), l.endpoint.Addr()) {
		holder = e.holder
	}
	return holder, true
}

package lab

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/lab/controlplane"
)

func (b *boot) osImage() string { return "Talos (" + b.release.version.String() + ")" }

// connectivity is what a boot's network lets through.
type connectivity struct {
	stack *stack
	// held has the addresses at which the machine answers.
	held map[netip.Addr]*span
	// uplink is nil while the machine does not reach the cluster.
	uplink *span
}

// span is a time for which something holds. Its end cuts the connections that need it.
type span struct {
	alive context.Context
	end   context.CancelFunc
}

func newSpan(parent context.Context) *span {
	s := &span{}
	s.alive, s.end = context.WithCancel(parent)
	return s
}

// syncNetwork brings links, addresses and routes in line with the effective config.
func (b *boot) syncNetwork() {
	var config netConfig
	if b.effective != nil {
		config = b.effective.network
	}
	b.stack = b.stack.under(config, b.wonVIPs()...)
	b.publishNetwork()

	answering := b.stack.answering()
	for address, held := range b.held {
		if !slices.Contains(answering, address) {
			held.end()
			delete(b.held, address)
		}
	}
	for _, address := range answering {
		if b.held[address] == nil {
			b.held[address] = newSpan(b.ctx)
		}
	}
	if reaches := b.stack.reachesCluster() && !b.isolated; reaches && b.uplink == nil {
		b.uplink = newSpan(b.ctx)
	} else if !reaches && b.uplink != nil {
		b.say("cut off from the cluster")
		b.uplink.end()
		b.uplink = nil
		b.lab.syncEndpoint()
	}
}

func (b *boot) inCluster() bool { return b.uplink != nil }

// clusterAddresses returns where the other nodes reach this one.
func (b *boot) clusterAddresses() []netip.Addr {
	if !b.inCluster() {
		return nil
	}
	return slices.DeleteFunc(b.stack.answering(), func(a netip.Addr) bool { return b.lab.site.segmentOf(a).isolated })
}

var errCutOff = errors.New("the machine does not reach the cluster")

// dialCluster opens a connection that lasts while the machine reaches the cluster.
func (b *boot) dialCluster(ctx context.Context, network, address string) (net.Conn, error) {
	uplink := under(b.lab, func() *span { return b.uplink })
	if uplink == nil {
		return nil, errCutOff
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err == nil {
		context.AfterFunc(uplink.alive, func() { _ = conn.Close() })
	}
	return conn, err
}

// doors are the forwarders that stand for a program's listening on one port of every address.
type doors map[netip.Addr]*span

// open makes the port answer at exactly these of the machine's addresses, until ctx ends.
func (d doors) open(ctx context.Context, b *boot, addresses []netip.Addr, port uint16, backend controlplane.Backend) {
	for address, door := range d {
		if !slices.Contains(addresses, address) {
			door.end()
			delete(d, address)
		}
	}
	for _, address := range addresses {
		if d[address] != nil {
			continue
		}
		// The port may still be closing, or another machine may have the address.
		if socket, err := listen(netip.AddrPortFrom(address, port).String()); err == nil {
			door := newSpan(ctx)
			d[address] = door
			b.lab.running.Go(func() { controlplane.Forward(door.alive, socket, backend) })
		}
	}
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

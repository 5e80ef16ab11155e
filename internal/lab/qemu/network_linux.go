package qemu

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
)

const (
	// Subnet is the start of every address. It is reserved for documentation, so it hides
	// nothing that the uplink leads to.
	Subnet = "192.0.2."
	// Gateway is the machines' router, name server and time server.
	Gateway = Subnet + "1"

	bridge = "br0"
)

// Network is a switch in a network namespace of its own. Nothing leaves it, except through
// Mirror and Uplink.
type Network struct {
	*namespace
	// dir takes the logs.
	dir string
	// leases are the MACs that DHCP answers, by address.
	leases    map[string]string
	dhcp      *daemon
	uplink    *daemon
	listeners []io.Closer
}

// NewNetwork makes an empty network, which keeps its logs and its machines' in dir.
func NewNetwork(ctx context.Context, dir string) (*Network, error) {
	inside, err := newNamespace()
	if err != nil {
		return nil, err
	}
	n := &Network{namespace: inside, dir: dir, leases: map[string]string{}}
	// Without an address of its own, a bridge takes that of a port and changes it as ports go.
	err = n.script(ctx,
		"ip link set lo up",
		"ip link add "+bridge+" address 52:54:00:ff:ff:01 type bridge",
		"ip address add "+Gateway+"/24 dev "+bridge,
		"ip link set "+bridge+" up")
	if err == nil {
		err = n.serveTime(ctx)
	}
	if err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

// Close ends every program that was started in the network, machines included.
func (n *Network) Close() {
	n.dhcp.stop()
	n.uplink.stop()
	for _, listener := range n.listeners {
		_ = listener.Close()
	}
	n.close()
}

// Start starts a program inside the network.
func (n *Network) Start(command *exec.Cmd) error { return n.start(command) }

// Enter is the start of a command line that runs a program inside the network.
func (n *Network) Enter() string { return "nsenter --net=" + n.path }

// lease has DHCP give an address to a MAC. dnsmasq starts anew, since it would keep the
// address for the MAC that had it before.
func (n *Network) lease(ctx context.Context, address, mac string) (err error) {
	n.leases[address] = mac
	// --no-daemon also keeps it from changing its user, which would untie it from this process.
	args := []string{
		"--no-daemon", "--conf-file=/dev/null", "--no-hosts", "--no-resolv", "--leasefile-ro", "--interface=" + bridge,
		"--dhcp-authoritative", "--dhcp-range=" + Subnet + "0,static,infinite", "--dhcp-option=option:ntp-server," + Gateway,
	}
	if n.uplink != nil {
		args = append(args, "--server="+uplinkResolver)
	}
	for address, mac := range n.leases {
		args = append(args, fmt.Sprintf("--dhcp-host=%s,%s", mac, address))
	}
	n.dhcp.stop()
	dnsmasq := exec.CommandContext(context.WithoutCancel(ctx), "dnsmasq", args...)
	n.dhcp, err = startDaemon(n.start, dnsmasq, filepath.Join(n.dir, "dnsmasq.log"))
	return err
}

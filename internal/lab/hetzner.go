package lab

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/lab/hcloud"
	"github.com/talward/talward/internal/model/spec"
)

// How long Hetzner's actions run. The real ones take some ten times as long.
const (
	createTakes = time.Second
	deleteTakes = 500 * time.Millisecond
)

// project is the lab's Hetzner Cloud project.
type project struct {
	*hcloud.API
	lab *Lab
	url string
	// file is the cluster file, which upload-snapshots reads again.
	file string
	// private is the range of every network.
	private netip.Prefix

	// outage guards endOutage, which is nil while the API is up.
	outage    sync.Mutex
	endOutage func()

	// mu guards the fields below, and is held while a server is switched on or off.
	// Any call to the API can lead there, so it is never held across one.
	mu       sync.Mutex
	networks map[int64]bool
	// isolateNext keeps the next server from the cluster.
	isolateNext bool
}

// Hetzner returns the stand-in for Hetzner Cloud and its endpoint. It is nil unless the cluster has a hetzner pool.
func (l *Lab) Hetzner() (api *hcloud.API, endpoint string) {
	if l.project == nil {
		return nil, ""
	}
	return l.project.API, l.project.url
}

func (l *Lab) startHetzner(cluster *spec.Cluster, address string) error {
	if len(cluster.HetznerPools) == 0 {
		return nil
	}
	address = cmp.Or(address, "127.0.0.1:0")
	if parsed, err := netip.ParseAddrPort(address); err != nil || !parsed.Addr().IsLoopback() {
		return fmt.Errorf("the Hetzner API needs a loopback address and a port, such as 127.77.0.2:8081, and not %q", address)
	}
	if !l.endpoint.Addr().Is4() {
		return fmt.Errorf("%s: a lab with a hetzner pool needs an IPv4 endpoint", cluster.Endpoint.Source)
	}
	private, public := serverRanges(l.endpoint.Addr())
	p := &project{lab: l, file: cluster.Path, private: private, networks: map[int64]bool{}}
	p.API = hcloud.New(hcloud.Options{
		CreateTakes: createTakes, DeleteTakes: deleteTakes, PublicRange: public, Started: p.boot, Deleted: p.scrap,
	})
	for _, pool := range cluster.HetznerPools {
		if err := p.provide(pool); err != nil {
			return fmt.Errorf("%s: pool %s: %w", pool.Source, pool.Name, err)
		}
	}
	socket, err := listen(address)
	if err != nil {
		return fmt.Errorf("the Hetzner API: %w", err)
	}
	p.url, l.project = "http://"+socket.Addr().String()+"/v1", p
	server := &http.Server{Handler: p.API, ReadHeaderTimeout: 10 * time.Second}
	l.running.Go(func() { _ = server.Serve(socket) })
	l.running.Go(func() {
		p.runController(l.ctx)
		p.Close()
		_ = server.Close()
		// The lab must outlast a server that is being switched on.
		p.mu.Lock()
		defer p.mu.Unlock()
	})
	return nil
}

// serverRanges halves a /24 that follows from the endpoint's, so that labs side by side get their own.
func serverRanges(endpoint netip.Addr) (private, public netip.Prefix) {
	octets := endpoint.As4()
	half := func(start byte) netip.Prefix {
		return netip.PrefixFrom(netip.AddrFrom4([4]byte{127, octets[1] + 128, octets[2], start}), 25)
	}
	return half(0), half(128)
}

// provide gives the project what a pool expects to find there.
func (p *project) provide(pool *spec.HetznerPool) error {
	release, err := releaseOf(pool.Worker.TalosVersion.String())
	if err != nil {
		return err
	}
	schematic, err := p.lab.mediaSchematic(pool.Worker.Image)
	if err != nil {
		return err
	}
	p.mu.Lock()
	network := int64(pool.NetworkID.Value)
	known := p.networks[network]
	p.networks[network] = true
	p.mu.Unlock()
	if !known && network > 0 && len(pool.Locations) > 0 {
		p.AddNetwork(hcloud.Network{ID: network, Range: p.private, Zone: hcloud.NetworkZone(pool.Locations[0].Value)})
	}
	for _, id := range pool.FirewallIDs {
		p.AddFirewall(int64(id.Value))
	}
	for _, id := range pool.SSHKeyIDs {
		p.AddSSHKey(int64(id.Value))
	}

	labels := map[string]string{}
	for _, label := range pool.ImageSelector {
		labels[label.Key.Value] = label.Value.Value
	}
	talos := release.version.String()
	for _, architecture := range []string{hcloud.X86, hcloud.ARM} {
		image := hcloud.Image{Description: "talos " + talos, Labels: labels, Architecture: architecture, Talos: talos, Schematic: schematic.ID}
		if !slices.ContainsFunc(p.Images(), image.Repeats) {
			p.AddImage(image)
		}
	}
	return nil
}

// runController runs the cloud controller from when Kubernetes is up until the context ends.
func (p *project) runController(ctx context.Context) {
	l := p.lab
	var client kubernetes.Interface
	for client == nil {
		if !wait.Sleep(ctx, 5*controllerTick) {
			return
		}
		client = under(l, l.admin)
	}
	hcloud.Controller{API: p.API, Client: client, Owned: func(node string) bool {
		return under(l, func() bool {
			return slices.ContainsFunc(l.machines, func(m *machine) bool { return m.server == nil && m.boot != nil && m.boot.nodeName() == node })
		})
	}}.Run(ctx)
}

package lab

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/siderolabs/talos/pkg/machinery/constants"

	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/lab/hcloud"
	"github.com/talward/talward/internal/model/spec"
)

// boot makes a machine of a server that Hetzner has started, if its image is Talos.
func (p *project) boot(server hcloud.Server) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.lab
	if l.ctx.Err() != nil {
		return
	}
	m, err := newServer(l, server)
	if err != nil {
		l.log.Info("the server runs nothing that the lab simulates", "node", server.Name, "reason", err)
		return
	}
	m.isolated, p.isolateNext = p.isolateNext, false
	l.log.Info("server made", "node", server.Name, "type", server.Type.Name, "location", server.Location, "address", m.home)
	m.powerOn()
	l.locked(func() { l.machines = append(slices.Clip(l.machines), m) })
}

// scrap ends the machine of a server that has been deleted.
func (p *project) scrap(server hcloud.Server) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.lab
	m := l.machine(func(m *machine) bool { return m.server != nil && m.server.ID == server.ID })
	if m == nil || l.ctx.Err() != nil {
		return
	}
	m.powerOff()
	l.locked(func() {
		l.machines = slices.DeleteFunc(slices.Clone(l.machines), func(other *machine) bool { return other == m })
	})
	l.log.Info("server deleted", "node", server.Name)
}

func newServer(l *Lab, server hcloud.Server) (m *machine, err error) {
	m = &machine{lab: l, name: server.Name, server: &server, components: map[string]version.Version{}}
	if m.media.release, err = releaseOf(server.Image.Talos); err != nil {
		return nil, fmt.Errorf("its image is not a Talos that the lab knows: %w", err)
	}
	m.media.schematic, _ = l.factory.Get(server.Image.Schematic)
	m.media.platform, m.media.kernelArgs, m.media.grub = "hcloud", m.media.schematic.KernelArgs, server.Type.Architecture == hcloud.X86

	addresses := []netip.Addr{server.IPv4}
	for _, network := range server.Networks {
		addresses = append(addresses, network.Address)
	}
	var links []Link
	for _, address := range slices.DeleteFunc(addresses, func(a netip.Addr) bool { return !a.IsValid() }) {
		m.home, links = address, append(links, Link{Driver: "virtio_net", Network: defaultNetwork, Lease: address.String()})
	}
	if len(links) == 0 {
		return nil, fmt.Errorf("server %d has no IPv4 address", server.ID)
	}
	// Another server of the same name is another box.
	box := &spec.Node{Name: fmt.Sprint(server.Name, "#", server.ID)}
	m.hardware, err = hardwareFor(box, Machines{Defaults: Hardware{
		Talos: server.Image.Talos, CPUs: server.Type.Cores, Memory: usableMemory(server.Type.MemoryGB), NUMANodes: 1, Links: links,
		Disks: []Disk{{
			Serial: server.Name + "-system", Model: "QEMU HARDDISK", Transport: "scsi",
			Size: Bytes(server.Type.DiskGB) * 1024 * humanize.MByte, Holds: HoldsTalos,
		}},
	}})
	if err == nil {
		m.ports, err = l.site.plugIn(m.hardware.Links)
	}
	if err != nil {
		return nil, err
	}
	m.ports[0].platformDHCP = server.IPv4.IsValid()
	m.fitDisks()
	return m, nil
}

// usableMemory is what the kernel is left with. It fits the figures reported
// for real servers: 3814Mi of 4 GB and 7751Mi of 8 GB.
func usableMemory(gigabytes int) Bytes { return Bytes(gigabytes*3937/4-123) * humanize.MiByte }

func (m *machine) architecture() string {
	if m.server != nil && m.server.Type.Architecture == hcloud.ARM {
		return "arm64"
	}
	return "amd64"
}

// nodeAnnotations adds, for a server, the schematic. Talos puts it there because it is too long for a label.
func (b *boot) nodeAnnotations() map[string]string {
	if b.server == nil || b.booted.schematic.ID == "" {
		return b.effective.annotations
	}
	annotations := map[string]string{constants.K8sExtensionPrefix + "schematic": b.booted.schematic.ID}
	maps.Copy(annotations, b.effective.annotations)
	return annotations
}

// acquireUserData reports whether the user data has decided how the boot goes on. Talos
// tries bad user data again for ever, and opens no API meanwhile.
func (b *boot) acquireUserData() bool {
	if b.server == nil || b.server.UserData == "" {
		return false
	}
	config, err := b.loadUserData()
	if err != nil {
		b.stuck = "failed to load config via platform hcloud: " + err.Error()
		b.say("the boot is stuck", "reason", b.stuck)
		return true
	}
	b.activate(config)
	return config.complete()
}

func (b *boot) loadUserData() (*machineConfig, error) {
	data := []byte(b.server.UserData)
	if decoded, err := base64.StdEncoding.AppendDecode(nil, data); err == nil {
		data = decoded
	}
	if bytes.HasPrefix(data, []byte("\x1f\x8b\x08")) {
		unzip, err := gzip.NewReader(bytes.NewReader(data))
		if err == nil {
			data, err = io.ReadAll(unzip)
		}
		if err != nil {
			return nil, err
		}
	}
	config, err := decodeConfig(data, b.release)
	if err == nil {
		_, err = config.validate(b.release, true)
	}
	if err == nil {
		err = b.runtimeValidate(config)
	}
	return config, err
}

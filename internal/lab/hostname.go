package lab

import (
	"cmp"
	"crypto/sha256"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/siderolabs/talos/pkg/machinery/resources/cluster"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"

	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/lab/pki"
)

// offer is a hostname from one of Talos's layers.
type offer struct {
	id, fqdn string
	layer    network.ConfigLayer
}

// hostnameOffers are in the order in which they win.
func (b *boot) hostnameOffers() (offers []offer) {
	add := func(prefix string, layer network.ConfigLayer, fqdn string) {
		if fqdn != "" {
			offers = append(offers, offer{cmp.Or(prefix, layer.String()) + "/" + network.HostnameID, fqdn, layer})
		}
	}
	c := b.effective
	if c.complete() {
		add("", network.ConfigMachineConfiguration, c.hostname)
	}
	if b.stack != nil && b.hardware.DHCPHostname != "" {
		for _, l := range b.stack.sortedPorts() {
			leased := func(a address) bool { return a.layer == network.ConfigOperator }
			if l.dhcp != nil && !l.dhcp.ignoreHostname && slices.ContainsFunc(l.addresses, leased) {
				add("dhcp4/"+l.name, network.ConfigOperator, b.hardware.DHCPHostname)
			}
		}
	}
	if b.server != nil {
		add("", network.ConfigPlatform, b.server.Name)
	}
	if c.complete() {
		add("", network.ConfigDefault, b.automaticHostname(c))
	}
	return offers
}

func (b *boot) automaticHostname(c *machineConfig) string {
	document := c.get("HostnameConfig", "")
	stable := yamlfile.Text(yamlfile.Get(document, "auto")) == "stable" ||
		document == nil && yamlfile.Text(c.get("", "machine.features.stableHostname")) == "true"
	switch id, address := b.nodeID(), b.defaultAddress(); {
	case stable && id != "":
		sum := sha256.Sum256([]byte(id))
		digits := strconv.FormatUint(binary.BigEndian.Uint64(sum[:]), 36)
		for i := 0; sum[i] == 0; i++ {
			digits = "0" + digits
		}
		return "talos-" + digits[1:4] + "-" + digits[4:7]
	case !stable && document == nil && address.IsValid():
		return "talos-" + strings.ReplaceAll(address.String(), ".", "-")
	}
	return ""
}

// nodeID is kept in STATE.
func (b *boot) nodeID() string {
	if _, state := b.find("STATE"); state != nil {
		return state.uuid
	}
	return ""
}

func (b *boot) defaultAddress() (lowest netip.Addr) {
	if b.stack == nil {
		return lowest
	}
	return append(b.stack.own(), lowest)[0]
}

// hostname makes one up for a machine to which nothing gives any.
func (b *boot) hostname() string {
	if b.effective != nil && b.effective.hostname != "" {
		return b.effective.hostname
	}
	if offers := b.hostnameOffers(); len(offers) > 0 {
		return offers[0].fqdn
	}
	return "talos-" + b.hardware.UUID[:min(3, len(b.hardware.UUID))] + "-" + strings.ReplaceAll(b.hardware.Links[0].MAC, ":", "")[9:]
}

// ownNodeName is the one that Talos works out, whatever the kubelet is told.
func (b *boot) ownNodeName() string {
	name := b.hostname()
	if b.effective == nil || !b.effective.registersFQDN {
		name, _, _ = strings.Cut(name, ".")
	}
	return strings.ToLower(strings.ReplaceAll(name, "_", "-"))
}

func (b *boot) nameOverride() string {
	if b.effective == nil {
		return ""
	}
	return strings.ToLower(yamlfile.Text(yamlfile.Get(b.effective.kubeletArgs, "hostname-override")))
}

func (b *boot) nodeName() string { return cmp.Or(b.nameOverride(), b.ownNodeName()) }

// dropMisnamedCertificate has the kubelet join anew under a new name, unless that is the user's override.
func (b *boot) dropMisnamedCertificate() {
	held := &b.holder(kubeletPath).kubelet
	if block, _ := pem.Decode(held.Certificate); block != nil && b.nameOverride() == "" {
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err == nil && certificate.Subject.CommonName != "system:node:"+b.ownNodeName() {
			*held = pki.Pair{}
		}
	}
}

// publishHostnames shows what the hostname is chosen from.
func (b *boot) publishHostnames() {
	var specs []resource.Resource
	for _, o := range b.hostnameOffers() {
		spec := network.NewHostnameSpec(network.ConfigNamespaceName, o.id)
		host, domain, _ := strings.Cut(o.fqdn, ".")
		*spec.TypedSpec(), specs = network.HostnameSpecSpec{Hostname: host, Domainname: domain, ConfigLayer: o.layer}, append(specs, spec)
	}
	b.publishOnlyIn(network.ConfigNamespaceName, &network.HostnameSpec{}, "", specs)
	if id := b.nodeID(); id != "" {
		identity := cluster.NewIdentity(cluster.NamespaceName, cluster.LocalIdentity)
		identity.TypedSpec().NodeID = id
		b.publish(identity)
	}
	if lowest := b.defaultAddress(); lowest.IsValid() {
		address := network.NewNodeAddress(network.NamespaceName, network.NodeAddressDefaultID)
		address.TypedSpec().Addresses = []netip.Prefix{netip.PrefixFrom(lowest, lowest.BitLen())}
		b.publish(address)
	}
}

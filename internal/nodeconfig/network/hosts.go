package network

import (
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// publicDomains are known to lie beyond the default route. Any other name may
// resolve to an address on any link.
var publicDomains = []string{
	"talos.dev", "siderolabs.io", "siderolabs.com", "k8s.io", "ghcr.io", "docker.io", "quay.io", "gcr.io", "pkg.dev", "ecr.aws",
	"github.com", "githubusercontent.com", "cloudflare.com", "google.com", "ntp.org", "nist.gov",
}

func isPublic(host string) bool {
	return slices.ContainsFunc(publicDomains, func(domain string) bool { return host == domain || strings.HasSuffix(host, "."+domain) })
}

// hostOf takes the host from a URL, from host:port or from a bare host.
func hostOf(text string) string {
	if u, err := url.Parse(text); err == nil && strings.Contains(text, "://") {
		text = u.Hostname()
	} else if host, _, err := net.SplitHostPort(text); err == nil {
		text = host
	}
	return strings.ToLower(strings.TrimSuffix(strings.Trim(text, "[]"), "."))
}

// addressesOf returns a host's addresses, as far as the config tells them.
func (m *model) addressesOf(text string) (ips []netip.Addr) {
	host := hostOf(text)
	if ip := parseAddr(host); ip.IsValid() {
		return []netip.Addr{ip}
	}
	entry := func(ip string, names machineconfig.Value) {
		if slices.ContainsFunc(texts(names), func(name string) bool { return hostOf(name) == host }) {
			ips = append(ips, parseAddr(ip))
		}
	}
	for _, item := range m.Config.Get("machine.network.extraHostEntries").Items() {
		entry(item.Get("ip").Text(), item.Get("aliases"))
	}
	for _, root := range m.Config.OfKind("StaticHostConfig") {
		entry(root.Document.ID.Name, root.Get("hostnames"))
	}
	return filter(ips, netip.Addr.IsValid)
}

// settings returns the scalars of v1alpha1 settings, from either layout.
func (m *model) settings(names ...string) (found []string) {
	for _, name := range names {
		found = append(found, texts(m.Config.All(name)...)...)
	}
	return found
}

// inDocuments returns the scalars at a place in every document of a kind.
func (m *model) inDocuments(kind string, keys ...string) (found []string) {
	for _, root := range m.Config.OfKind(kind) {
		found = append(found, texts(root.Get(keys...))...)
	}
	return found
}

func (m *model) nameServers() []string {
	servers := m.settings("machine.network.nameservers")
	for _, root := range m.Config.OfKind("ResolverConfig") {
		servers = append(servers, fields(root.Get("nameservers"), "address")...)
	}
	return servers
}

func (m *model) timeServers() []string {
	// A path is that of a PTP device.
	return filter(append(m.settings("machine.time.servers"), m.inDocuments("TimeSyncConfig", "ntp", "servers")...),
		func(server string) bool { return !strings.HasPrefix(server, "/") })
}

// imageSources returns the registries, mirrors and proxies that images come from.
func (m *model) imageSources() []string {
	var sources []string
	imageSettings := append([]string{"machine.install.image", "cluster.etcd.image", "cluster.proxy.image"}, machineconfig.KubernetesImages...)
	for _, image := range m.settings(imageSettings...) {
		if host, _, found := strings.Cut(image, "/"); found && strings.ContainsAny(host, ".:") {
			sources = append(sources, host)
		}
	}
	for _, mirror := range m.Config.Get("machine.registries.mirrors").Entries() {
		sources = append(sources, texts(mirror.Get("endpoints"))...)
	}
	for _, root := range m.Config.OfKind("RegistryMirrorConfig") {
		sources = append(sources, fields(root.Get("endpoints"), "url")...)
	}
	for _, variables := range m.Config.All("machine.env") {
		for name, value := range variables.Entries() {
			if name = strings.ToLower(name); value.Text() != "" && (name == "http_proxy" || name == "https_proxy") {
				sources = append(sources, value.Text())
			}
		}
	}
	return sources
}

// essentialHosts returns all that a node talks to on its way into the cluster.
func (m *model) essentialHosts() []string {
	hosts := slices.Concat([]string{m.Address}, m.Peers, m.imageSources(), m.nameServers(), m.timeServers(),
		m.settings("cluster.controlPlane.endpoint", "cluster.discovery.registries.service.endpoint"),
		m.inDocuments("DiscoveryServiceConfig", "endpoint"), m.inDocuments("SideroLinkConfig", "apiUrl"),
		// Talos holds the network to be down until its probes pass.
		m.inDocuments("TCPProbeConfig", "endpoint"), m.inDocuments("HTTPProbeConfig", "url"))
	for _, v := range append(m.Config.OfKind("VolumeConfig"), m.Config.Get("machine.systemDiskEncryption")) {
		for leaf := range v.Leaves() {
			if strings.HasSuffix(leaf.Path.String(), ".kms.endpoint") {
				hosts = append(hosts, leaf.Text())
			}
		}
	}
	// What the machine uses now came with a lease, and counts only if it still takes one.
	if slices.ContainsFunc(m.links, (*link).usesDHCP) {
		if len(m.nameServers()) == 0 {
			for _, server := range m.Seen.Resolvers {
				hosts = append(hosts, server.String())
			}
		}
		if len(m.timeServers()) == 0 {
			hosts = append(hosts, m.Seen.TimeServers...)
		}
	}
	return hosts
}

// passiveKinds hold addresses and names of links without needing them, or are read with more care elsewhere.
var passiveKinds = append([]string{
	machineconfig.Legacy.Kind, "DHCPv4Config", "DHCPv6Config", "EthernetConfig", "LinkAliasConfig", "BlackholeRouteConfig",
	"NetworkRuleConfig", "StaticHostConfig", "HostnameConfig", "SysctlConfig", "SysfsConfig", "EnvironmentConfig",
	"KubeNodeConfig", "KubeAPIServerConfig", "KubeInlineManifestConfig",
}, machineconfig.LinkKinds...)

// mentions returns the words of every setting that may tie a service to a link or an
// address. That takes in routing rules, BGP and kinds that talward does not know.
func (m *model) mentions() (words []string) {
	scalars := m.settings("machine.kubelet.extraArgs", "machine.kubelet.extraConfig", "machine.logging", "machine.pods",
		"cluster.etcd.extraArgs", "cluster.apiServer.extraArgs", "cluster.network.cni", "cluster.extraManifests")
	for _, document := range m.Config.Documents() {
		if !slices.Contains(passiveKinds, document.ID.Kind) {
			scalars = append(scalars, texts(document.Root())...)
		}
	}
	for _, scalar := range scalars {
		words = append(words, strings.FieldsFunc(scalar, func(r rune) bool { return strings.ContainsRune(" \t\n,;=\"'", r) })...)
	}
	return words
}

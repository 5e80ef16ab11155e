package gate

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/project/render"
)

// IsNodeOf reports whether a Node was last reported by the machine. Firmware may leave the
// UUID blank or give many boxes the same, so an address must be shared too.
func IsNodeOf(node facts.Node, m facts.Machine) bool {
	holds := func(address string) bool {
		return address == m.Address || slices.ContainsFunc(m.Network.Links, func(l facts.Link) bool {
			return slices.ContainsFunc(l.Addresses, func(p netip.Prefix) bool { return p.Addr().String() == address })
		})
	}
	return strings.EqualFold(node.SystemUUID, m.Identity.UUID) && (len(node.InternalIPs) == 0 || slices.ContainsFunc(node.InternalIPs, holds))
}

// StorageOn names what Rook and Longhorn have tied to a Node's name.
func StorageOn(seen *facts.Cluster, node string) (held []string) {
	daemons, replicas := 0, 0
	for _, cluster := range seen.Ceph.Clusters {
		for _, daemon := range slices.Concat(cluster.Mons, cluster.OSDs) {
			if daemon.Node == node && !daemon.Portable {
				daemons++
			}
		}
	}
	for _, volume := range seen.Longhorn.Volumes {
		if slices.ContainsFunc(volume.Replicas, func(r facts.Replica) bool { return r.Node == node }) {
			replicas++
		}
	}
	if daemons > 0 {
		held = append(held, fmt.Sprintf("%d of Ceph's mons and OSDs", daemons))
	}
	if replicas > 0 {
		held = append(held, fmt.Sprintf("%d of Longhorn's replicas", replicas))
	}
	return held
}

// HostnamesAfterUpgrade returns the hostnames that a machine is offered once it runs the
// file's image, which brings its own command line and platform.
func HostnamesAfterUpgrade(want *render.Node, m facts.Machine) facts.Hostnames {
	h, next := m.Hostnames, nextInstaller(want, false)
	fromImage := TakesArgsFromImage(want.Config, m)
	opaque := fromImage && (want.Image.Schematic.IsSet() || !next.known)
	moves := fromImage && next.known && m.RunsOn() != "" && m.RunsOn() != next.Platform
	now, then := hostnameIn(strings.Fields(m.Cmdline)), hostnameIn(effectiveArgs(want, m))
	changes := !opaque && m.Cmdline != "" && now != then
	h.Offers = slices.DeleteFunc(slices.Clone(h.Offers), func(o facts.Offer) bool {
		return o.From == facts.ByPlatform && moves || o.From == facts.ByCmdline && changes
	})
	if changes && then != "" {
		h.Offers = append(h.Offers, facts.Offer{From: facts.ByCmdline, FQDN: then})
	}
	return h
}

// hostnameIn reads talos.hostname, or else the fifth field of ip=.
func hostnameIn(args []string) (name string) {
	for _, arg := range args {
		if value, found := strings.CutPrefix(arg, "talos.hostname="); found {
			return value
		}
		// Brackets keep the colons of an IPv6 address.
		if fields := strings.Split(bracketed.ReplaceAllString(arg, ""), ":"); strings.HasPrefix(arg, "ip=") && len(fields) > 4 && name == "" {
			name = fields[4]
		}
	}
	return name
}

var bracketed = regexp.MustCompile(`\[[^\]]*\]`)

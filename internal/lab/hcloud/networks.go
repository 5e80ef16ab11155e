package hcloud

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

const serversPerNetwork = 100

// A Network is a private network with one subnet, which spans its range.
type Network struct {
	ID   int64
	Name string
	// Range is 127.201.0.0/16 by default. Unlike Hetzner, the lab takes loopback addresses.
	Range netip.Prefix
	// Zone is eu-central by default.
	Zone string

	created time.Time
}

// named is a firewall or an SSH key: the lab knows only that it exists.
type named struct {
	id      int64
	name    string
	created time.Time
}

// AddNetwork adds a network and returns its id.
func (a *API) AddNetwork(network Network) int64 {
	a.mu.Lock()
	defer a.unlock()
	network.ID, network.created = a.newID(network.ID), now()
	network.Name = cmp.Or(network.Name, fmt.Sprint("network-", network.ID))
	network.Zone = cmp.Or(network.Zone, "eu-central")
	if !network.Range.IsValid() {
		network.Range = netip.MustParsePrefix("127.201.0.0/16")
	}
	a.networks = append(a.networks, &network)
	return network.ID
}

// AddFirewall adds a firewall with that id, or with a new one for 0, and returns the id.
func (a *API) AddFirewall(id int64) int64 { return a.addNamed(&a.firewalls, "firewall-", id) }

// AddSSHKey adds an SSH key with that id, or with a new one for 0, and returns the id.
func (a *API) AddSSHKey(id int64) int64 { return a.addNamed(&a.sshKeys, "key-", id) }

func (a *API) addNamed(to *[]*named, prefix string, id int64) int64 {
	a.mu.Lock()
	defer a.unlock()
	id = a.newID(id)
	if !exists(*to, id) {
		*to = append(*to, &named{id: id, name: fmt.Sprint(prefix, id), created: now()})
	}
	return id
}

// RemoveNetwork deletes a network, and detaches its servers.
func (a *API) RemoveNetwork(id int64) {
	a.mu.Lock()
	defer a.unlock()
	a.networks = slices.DeleteFunc(a.networks, func(n *Network) bool { return n.ID == id })
	for _, s := range a.servers {
		s.Networks = slices.DeleteFunc(s.Networks, func(n Attachment) bool { return n.Network == id })
	}
}

func exists(items []*named, id int64) bool {
	return slices.ContainsFunc(items, func(n *named) bool { return n.id == id })
}

// serverIDs returns the ids of the servers that match.
func (a *API) serverIDs(match func(*Server) bool) []int64 {
	ids := []int64{}
	for _, s := range a.servers {
		if match(s) {
			ids = append(ids, s.ID)
		}
	}
	return ids
}

func (a *API) attachedTo(network int64) []int64 {
	return a.serverIDs(func(s *Server) bool {
		return slices.ContainsFunc(s.Networks, func(n Attachment) bool { return n.Network == network })
	})
}

// freeAddress returns the lowest address after a range's gateway that no server
// has, or the zero address. As at Hetzner, a deleted server's is given out again.
func (a *API) freeAddress(in netip.Prefix) netip.Addr {
	taken := map[netip.Addr]bool{}
	for _, s := range a.servers {
		taken[s.IPv4] = true
		for _, n := range s.Networks {
			taken[n.Address] = true
		}
	}
	for address := in.Masked().Addr().Next().Next(); in.Contains(address.Next()); address = address.Next() {
		if !taken[address] {
			return address
		}
	}
	return netip.Addr{}
}

func (a *API) networkRow(n *Network) row {
	return row{id: n.ID, name: n.Name, created: n.created, body: schema.Network{
		ID: n.ID, Name: n.Name, Created: n.created, IPRange: n.Range.String(), Servers: a.attachedTo(n.ID), Labels: copyLabels(nil),
		Subnets: []schema.NetworkSubnet{
			{Type: "cloud", IPRange: n.Range.String(), NetworkZone: n.Zone, Gateway: n.Range.Masked().Addr().Next().String()},
		},
	}}
}

func (a *API) firewallRow(n *named) row {
	body := schema.Firewall{ID: n.id, Name: n.name, Created: n.created, Labels: copyLabels(nil)}
	for _, id := range a.serverIDs(func(s *Server) bool { return slices.Contains(s.Firewalls, n.id) }) {
		body.AppliedTo = append(body.AppliedTo, schema.FirewallResource{Type: "server", Server: &schema.FirewallResourceServer{ID: id}})
	}
	return row{id: n.id, name: n.name, created: n.created, body: body}
}

func sshKeyRow(n *named) row {
	return row{
		id: n.id, name: n.name, created: n.created,
		body: schema.SSHKey{ID: n.id, Name: n.name, Created: n.created, Labels: copyLabels(nil)},
	}
}

func (a *API) listNetworks(r *request) (any, *refusal) {
	return list(r, "networks", a.networks, a.networkRow)
}

func (a *API) getNetwork(r *request) (any, *refusal) {
	return get(r, "network", a.networks, a.networkRow)
}

func (a *API) listFirewalls(r *request) (any, *refusal) {
	return list(r, "firewalls", a.firewalls, a.firewallRow)
}

func (a *API) getFirewall(r *request) (any, *refusal) {
	return get(r, "firewall", a.firewalls, a.firewallRow)
}

func (a *API) listSSHKeys(r *request) (any, *refusal) {
	return list(r, "ssh_keys", a.sshKeys, sshKeyRow)
}

func (a *API) getSSHKey(r *request) (any, *refusal) { return get(r, "ssh_key", a.sshKeys, sshKeyRow) }

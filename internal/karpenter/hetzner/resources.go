package hetzner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
)

// NetworkZones returns the network zone of every location.
func (c *Client) NetworkZones(ctx context.Context) (map[string]hcloud.NetworkZone, error) {
	locations, err := c.locations.get(ctx, c, slowly*c.options.Refresh, c.api.Location.All)
	if err != nil {
		return nil, fmt.Errorf("listing locations: %w", err)
	}
	zones := map[string]hcloud.NetworkZone{}
	for _, location := range locations {
		zones[location.Name] = location.NetworkZone
	}
	return zones, nil
}

// Network returns a network, or nil if the project has none with that id.
func (c *Client) Network(ctx context.Context, id int64, maxAge time.Duration) (*hcloud.Network, error) {
	network, err := c.networks.at(id).get(ctx, c, maxAge, func(ctx context.Context) (*hcloud.Network, error) {
		network, _, err := c.api.Network.GetByID(ctx, id)
		return network, err
	})
	if err != nil {
		return nil, fmt.Errorf("reading network %d: %w", id, err)
	}
	return network, nil
}

// MissingFirewalls returns those of the ids that the project has no firewall for.
func (c *Client) MissingFirewalls(ctx context.Context, ids []int64, maxAge time.Duration) ([]int64, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	all, err := c.firewalls.get(ctx, c, maxAge, c.api.Firewall.All)
	if err != nil {
		return nil, fmt.Errorf("listing firewalls: %w", err)
	}
	return missing(ids, all, func(f *hcloud.Firewall) int64 { return f.ID }), nil
}

// MissingSSHKeys returns those of the ids that the project has no SSH key for.
func (c *Client) MissingSSHKeys(ctx context.Context, ids []int64, maxAge time.Duration) ([]int64, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	all, err := c.sshKeys.get(ctx, c, maxAge, c.api.SSHKey.All)
	if err != nil {
		return nil, fmt.Errorf("listing SSH keys: %w", err)
	}
	return missing(ids, all, func(k *hcloud.SSHKey) int64 { return k.ID }), nil
}

func missing[T any](ids []int64, all []T, idOf func(T) int64) []int64 {
	return slices.DeleteFunc(slices.Clone(ids), func(id int64) bool {
		return slices.ContainsFunc(all, func(item T) bool { return idOf(item) == id })
	})
}

// expireResources is for when an order was refused, maybe for something that it names and that is gone.
func (c *Client) expireResources() {
	c.images.expire()
	c.networks.expire()
	c.firewalls.expire()
	c.sshKeys.expire()
}

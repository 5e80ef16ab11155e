package hetzner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	hcloudv1 "github.com/talward/talward/api/hetzner/v1"
)

// groupSize is the most servers that a spread placement group holds.
const groupSize = 10

// groups hands out the places in placement groups. The lock is held across requests,
// so that orders that come together neither make a group twice nor overfill one.
type groups struct {
	mu     sync.Mutex
	all    []*hcloud.PlacementGroup
	listed time.Time
	// promised counts, by group, the orders that have a place and no answer yet.
	promised map[int64]int
}

// groupName gives a pool's first group the name that the other provider gives its only one.
func (c *Client) groupName(pool string, number int) string {
	name := "karpenter-" + c.options.Cluster
	if pool != "" {
		name += "-" + pool
	}
	if number > 1 {
		name = fmt.Sprintf("%s-%d", name, number)
	}
	return name
}

func (c *Client) listGroups(ctx context.Context) error {
	all, err := c.api.PlacementGroup.All(ctx)
	if err != nil {
		return fmt.Errorf("listing placement groups: %w", c.explain(err))
	}
	c.groups.all, c.groups.listed = all, c.now()
	return nil
}

// reserve promises a place in the pool's first group that has room and is not one to avoid.
func (c *Client) reserve(ctx context.Context, pool string, avoid []int64) (*hcloud.PlacementGroup, error) {
	g := &c.groups
	g.mu.Lock()
	defer g.mu.Unlock()
	if c.now().Sub(g.listed) >= c.options.Refresh {
		if err := c.listGroups(ctx); err != nil {
			return nil, err
		}
	}
	if g.promised == nil {
		g.promised = map[int64]int{}
	}
	for number := 1; ; number++ {
		group, err := c.ensureGroup(ctx, pool, c.groupName(pool, number))
		if err != nil {
			return nil, err
		}
		_, labelled := group.Labels[hcloudv1.ServerLabelCluster]
		if (!labelled || c.owns(group.Labels)) && len(group.Servers)+g.promised[group.ID] < groupSize && !slices.Contains(avoid, group.ID) {
			g.promised[group.ID]++
			return &hcloud.PlacementGroup{ID: group.ID}, nil
		}
	}
}

func (c *Client) ensureGroup(ctx context.Context, pool, name string) (*hcloud.PlacementGroup, error) {
	g := &c.groups
	if i := slices.IndexFunc(g.all, func(group *hcloud.PlacementGroup) bool { return group.Name == name }); i >= 0 {
		return g.all[i], nil
	}
	made, _, err := c.api.PlacementGroup.Create(ctx, hcloud.PlacementGroupCreateOpts{
		Name: name, Type: hcloud.PlacementGroupTypeSpread, Labels: c.stamp(map[string]string{hcloudv1.ServerLabelNodePool: pool}),
	})
	if err != nil {
		// It may exist all the same, which the next order finds out.
		g.listed = time.Time{}
		err = c.explain(err)
		kind := KindOf(err)
		if kind != Quota && kind != Refused {
			kind = Outage
		}
		return nil, &Error{kind, fmt.Sprintf("creating placement group %s: %v", name, err)}
	}
	g.all = append(g.all, made.PlacementGroup)
	return made.PlacementGroup, nil
}

// settle ends a promise, with the server that took the place if there is one.
func (g *groups) settle(id int64, server *hcloud.Server, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.promised[id]--; g.promised[id] == 0 {
		delete(g.promised, id)
	}
	for _, group := range g.all {
		if server != nil && group.ID == id && !slices.Contains(group.Servers, server.ID) {
			group.Servers = append(group.Servers, server.ID)
		}
	}
	if Passing(err) || KindOf(err) == groupUnusable {
		g.listed = time.Time{}
	}
}

func (g *groups) leave(server int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, group := range g.all {
		group.Servers = slices.DeleteFunc(group.Servers, func(id int64) bool { return id == server })
	}
}

// DeleteEmptyGroups deletes the cluster's placement groups that hold no server, and returns their names.
// The other provider's groups have no labels that would say whose they are, so they stay.
func (c *Client) DeleteEmptyGroups(ctx context.Context) (deleted []string, err error) {
	g := &c.groups
	g.mu.Lock()
	defer g.mu.Unlock()
	empty := func(group *hcloud.PlacementGroup) bool {
		return c.owns(group.Labels) && len(group.Servers)+g.promised[group.ID] == 0
	}
	if c.throttle.scarce() || c.now().Sub(g.listed) < c.options.Refresh && !slices.ContainsFunc(g.all, empty) {
		return nil, nil
	}
	if err := c.listGroups(ctx); err != nil {
		return nil, err
	}
	g.all = slices.DeleteFunc(g.all, func(group *hcloud.PlacementGroup) bool {
		if !empty(group) {
			return false
		}
		if _, failed := c.api.PlacementGroup.Delete(ctx, group); failed != nil && !hcloud.IsError(failed, hcloud.ErrorCodeNotFound) {
			err = errors.Join(err, fmt.Errorf("deleting placement group %s: %w", group.Name, c.explain(failed)))
			return false
		}
		deleted = append(deleted, group.Name)
		return true
	})
	return deleted, err
}

package hetzner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"k8s.io/apimachinery/pkg/labels"

	hcloudv1 "github.com/talward/talward/api/hetzner/v1"
)

// inventory is what is known of the cluster's servers.
type inventory struct {
	listing cache[struct{}]

	mu      sync.Mutex
	servers map[int64]sighting
	// sightings counts them, to tell which came after the start of a listing.
	sightings int
	// unsure holds the claims for which an order went out, and no clear answer came back.
	unsure map[string]bool
}

// sighting is the last look at a server.
type sighting struct {
	// server is nil for one that is gone.
	server *hcloud.Server
	at     time.Time
	number int
	// deleted is when its deletion was last accepted.
	deleted time.Time
	// failed is set when one of the actions that make it has failed.
	failed bool
}

func (i *inventory) note(id int64, change func(*sighting)) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.servers == nil {
		i.servers = map[int64]sighting{}
	}
	i.sightings++
	seen := i.servers[id]
	change(&seen)
	seen.number = i.sightings
	i.servers[id] = seen
}

func (i *inventory) last(id int64) (sighting, bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	seen, ok := i.servers[id]
	return seen, ok
}

func (i *inventory) mark() int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.sightings
}

// replace takes in a listing, but keeps whatever was seen since the mark at its start.
func (i *inventory) replace(listed []*hcloud.Server, mark int, at time.Time) {
	i.mu.Lock()
	defer i.mu.Unlock()
	servers := map[int64]sighting{}
	for _, server := range listed {
		seen := i.servers[server.ID]
		seen.server, seen.at = server, at
		servers[server.ID] = seen
	}
	for id, seen := range i.servers {
		if seen.number > mark {
			servers[id] = seen
		}
	}
	i.servers = servers
}

func (i *inventory) all() (servers []*hcloud.Server) {
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, seen := range i.servers {
		if seen.server != nil {
			servers = append(servers, seen.server)
		}
	}
	slices.SortFunc(servers, func(a, b *hcloud.Server) int { return cmp.Compare(a.ID, b.ID) })
	return servers
}

func (i *inventory) doubt(claim string, unsure bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.unsure == nil {
		i.unsure = map[string]bool{}
	}
	if unsure {
		i.unsure[claim] = true
	} else {
		delete(i.unsure, claim)
	}
}

func (i *inventory) doubts(claim string) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.unsure[claim]
}

// owner returns the labels by which the cluster's servers are listed.
func (c *Client) owner() labels.Set {
	return labels.Set{hcloudv1.ServerLabelManagedBy: hcloudv1.ManagedBy, hcloudv1.ServerLabelCluster: c.options.Cluster}
}

// stamp returns the labels with the marks of ownership added.
func (c *Client) stamp(given map[string]string) map[string]string {
	all := labels.Merge(given, c.owner())
	all[hcloudv1.ServerLabelClusterID] = c.options.ClusterID
	return all
}

// owns reports whether labels are those of this cluster. The other provider's servers carry no id.
func (c *Client) owns(have map[string]string) bool {
	id, stamped := have[hcloudv1.ServerLabelClusterID]
	return c.owner().AsSelector().Matches(labels.Set(have)) && (!stamped || id == c.options.ClusterID)
}

func (c *Client) saw(id int64, server *hcloud.Server) {
	c.inventory.note(id, func(seen *sighting) { seen.server, seen.at = server, c.now() })
	if server == nil {
		c.holds.lift(Quota)
		c.groups.leave(id)
	}
}

// List asks for all of the cluster's servers. The answer is complete, or an error.
func (c *Client) List(ctx context.Context) ([]*hcloud.Server, error) {
	if _, err := c.list(ctx); err != nil {
		return nil, fmt.Errorf("listing servers: %w", c.explain(err))
	}
	c.inventory.listing.set(struct{}{}, c.now())
	return c.inventory.all(), nil
}

// Servers returns the cluster's servers as they were at most maxAge ago, or before an outage.
func (c *Client) Servers(ctx context.Context, maxAge time.Duration) ([]*hcloud.Server, error) {
	if _, err := c.inventory.listing.get(ctx, c, maxAge, c.list); err != nil {
		return nil, fmt.Errorf("listing servers: %w", err)
	}
	return c.inventory.all(), nil
}

// Cached returns one of Servers, or nil.
func (c *Client) Cached(ctx context.Context, id int64, maxAge time.Duration) (*hcloud.Server, error) {
	if _, err := c.inventory.listing.get(ctx, c, maxAge, c.list); err != nil {
		return nil, fmt.Errorf("listing servers: %w", err)
	}
	seen, _ := c.inventory.last(id)
	return seen.server, nil
}

func (c *Client) list(ctx context.Context) (struct{}, error) {
	for range 3 {
		mark := c.inventory.mark()
		servers, steady, err := c.pages(ctx)
		if err != nil {
			return struct{}{}, err
		}
		if steady {
			c.inventory.replace(slices.DeleteFunc(servers, func(s *hcloud.Server) bool { return !c.owns(s.Labels) }), mark, c.now())
			return struct{}{}, nil
		}
	}
	return struct{}{}, &Error{Outage, "the list changed each time that it was read"}
}

// pages reads the list once. Pages are cut by position, so a deletion between two of
// them hides a server that still exists; the total then drops, and steady is false.
func (c *Client) pages(ctx context.Context) (servers []*hcloud.Server, steady bool, err error) {
	options := hcloud.ServerListOpts{ListOpts: hcloud.ListOpts{LabelSelector: c.owner().String(), Page: 1, PerPage: 50}, Sort: []string{"id"}}
	for total := 0; ; {
		page, response, err := c.api.Server.List(ctx, options)
		if err != nil {
			return nil, false, err
		}
		servers = append(servers, page...)
		paging := cmp.Or(response.Meta.Pagination, &hcloud.Pagination{})
		if paging.TotalEntries < total || paging.NextPage <= options.Page {
			return servers, paging.TotalEntries >= total, nil
		}
		total, options.Page = paging.TotalEntries, paging.NextPage
	}
}

// Get returns a server as it was at most maxAge ago. It returns nil for one that is gone or is not this cluster's.
func (c *Client) Get(ctx context.Context, id int64, maxAge time.Duration) (*hcloud.Server, error) {
	// An id is never used again.
	if seen, ok := c.inventory.last(id); ok && (seen.server == nil || c.now().Sub(seen.at) < maxAge) {
		return seen.server, nil
	}
	server, _, err := c.api.Server.GetByID(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("reading server %d: %w", id, c.explain(err))
	}
	if server != nil && !c.owns(server.Labels) {
		server = nil
	}
	c.saw(id, server)
	return server, nil
}

// Find returns the server that was made for a claim, or nil. It costs no request unless there may be one.
func (c *Client) Find(ctx context.Context, claim string) (*hcloud.Server, error) {
	if c.inventory.doubts(claim) {
		return c.search(ctx, claim)
	}
	servers, err := c.Servers(ctx, c.options.Refresh)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(servers, func(s *hcloud.Server) bool { return s.Labels[hcloudv1.ServerLabelNodeClaim] == claim }) {
		return c.search(ctx, claim)
	}
	return nil, nil
}

func (c *Client) search(ctx context.Context, claim string) (*hcloud.Server, error) {
	selector := labels.Merge(c.owner(), labels.Set{hcloudv1.ServerLabelNodeClaim: claim})
	servers, err := c.api.Server.AllWithOpts(ctx, hcloud.ServerListOpts{ListOpts: hcloud.ListOpts{LabelSelector: selector.String()}})
	if err != nil {
		return nil, fmt.Errorf("looking for the server of %s: %w", claim, c.explain(err))
	}
	for _, server := range servers {
		if c.owns(server.Labels) {
			c.saw(server.ID, server)
			c.inventory.doubt(claim, false)
			return server, nil
		}
	}
	return nil, nil
}

// Forget drops what is remembered about a claim that no longer exists.
func (c *Client) Forget(claim string) { c.inventory.doubt(claim, false) }

// deleteAgainAfter is how long an accepted deletion may take before it is asked for again.
const deleteAgainAfter = time.Minute

// Delete starts to delete a server, and reports whether it is gone. One that is not
// this cluster's is left alone, and counts as gone.
func (c *Client) Delete(ctx context.Context, id int64) (gone bool, err error) {
	// Karpenter asks every few seconds, and a server's protection stays until someone lifts it.
	hold := fmt.Sprint("deletion of ", id)
	if err := c.holds.get(hold); err != nil {
		return false, err
	}
	seen, _ := c.inventory.last(id)
	underWay := c.now().Sub(seen.deleted) < deleteAgainAfter
	// Whose server it is must be fresh before a deletion. Its end may be noticed a poll late.
	maxAge := time.Duration(0)
	if underWay {
		maxAge = c.options.Poll
	}
	server, err := c.Get(ctx, id, maxAge)
	if err != nil || server == nil {
		return err == nil, err
	}
	if underWay || server.Status == hcloud.ServerStatusDeleting {
		return false, nil
	}
	_, _, err = c.api.Server.DeleteWithResult(ctx, server)
	if hcloud.IsError(err, hcloud.ErrorCodeNotFound) {
		c.saw(id, nil)
		return true, nil
	} else if err != nil {
		if err = fmt.Errorf("deleting server %d: %w", id, c.explain(err)); KindOf(err) == Refused {
			c.holds.put(hold, err, refusedFor)
		}
		return false, err
	}
	c.inventory.note(id, func(seen *sighting) { seen.deleted = c.now() })
	return false, nil
}

// doomed reports whether a server is on its way out.
func (c *Client) doomed(server *hcloud.Server) bool {
	seen, _ := c.inventory.last(server.ID)
	return server.Status == hcloud.ServerStatusDeleting || seen.failed || !seen.deleted.IsZero()
}

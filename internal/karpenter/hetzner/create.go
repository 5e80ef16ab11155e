package hetzner

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	hcloudv1 "github.com/talward/talward/api/hetzner/v1"
	"github.com/talward/talward/internal/base/wait"
)

// Order asks for one server.
type Order struct {
	// Claim names the NodeClaim, and the server.
	Claim string
	Pool  string
	Class *hcloudv1.HCloudNodeClassSpec
	// Images holds an image's id for the architecture of each offering.
	Images map[hcloud.Architecture]int64
	// UserData is sent as it is. Plain is the same unpacked, and is only kept out of errors.
	UserData, Plain string
	UserDataHash    string
	// Revision is the same for orders that Hetzner would refuse for the same reason.
	Revision string
}

const (
	// patience is how long Create follows a server's start. Karpenter provisions nothing
	// else meanwhile, so a slower server is handed over as it is.
	patience = time.Minute
	// retiredFor is how long an offering is hidden after Hetzner said that it is not sold.
	retiredFor = 6 * time.Hour
	// refusedFor is the longest that a quota or a refusal stands without being tried again.
	refusedFor = time.Minute
	// failedStartsAllowed is how many servers in a row may fail to start before the order counts as refused.
	failedStartsAllowed = 2
)

// Adopt returns the server that an earlier attempt made for a claim, or nil.
func (c *Client) Adopt(ctx context.Context, claim string) (*hcloud.Server, error) {
	server, err := c.Find(ctx, claim)
	if server == nil {
		return nil, err
	}
	return c.resume(ctx, server)
}

// resume follows a server until it has started. One that failed is deleted, and
// followed until its name is free. It returns nil if the server is gone in the end.
func (c *Client) resume(ctx context.Context, server *hcloud.Server) (*hcloud.Server, error) {
	following, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	id := server.ID
	for server != nil && (c.doomed(server) || server.Status == hcloud.ServerStatusInitializing) {
		if c.doomed(server) {
			if gone, err := c.Delete(ctx, id); gone || err != nil {
				return nil, err
			}
		}
		if !wait.Sleep(following, c.options.Poll) {
			break
		}
		var err error
		if server, err = c.Cached(ctx, id, c.options.Poll); err != nil {
			return nil, err
		}
	}
	if server != nil && c.doomed(server) {
		return nil, &Error{Outage, fmt.Sprintf("server %d from an earlier attempt is still being deleted", id)}
	}
	return server, nil
}

// Create orders the first of the offerings that can be had. Call Adopt before it.
// The error is SoldOut only if all of them are.
func (c *Client) Create(ctx context.Context, order Order, offerings []Offering) (*hcloud.Server, error) {
	var soldOut []string
	var quota error
	for _, offering := range offerings {
		err := c.holds.get(order.Revision, offering.String(), coreQuota(offering.Type))
		if err == nil {
			var server *hcloud.Server
			if server, err = c.attempt(ctx, order, offering); err == nil {
				return server, nil
			}
			err = fmt.Errorf("ordering %s: %w", offering, err)
			c.remember(err, order, offering, offerings)
		}
		switch KindOf(err) {
		case SoldOut, retired:
			soldOut = append(soldOut, offering.String())
		case Quota:
			quota = cmp.Or(quota, err)
		default:
			return nil, err
		}
	}
	if quota != nil {
		return nil, quota
	}
	if len(soldOut) > 5 {
		soldOut = append(soldOut[:5], fmt.Sprintf("%d more", len(soldOut)-5))
	}
	return nil, &Error{SoldOut, "Hetzner has none of " + strings.Join(soldOut, ", ")}
}

func coreQuota(t *hcloud.ServerType) string {
	return fmt.Sprintf("quota for %d %s cores", t.Cores, t.CPUType)
}

func (c *Client) remember(err error, order Order, offering Offering, others []Offering) {
	briefly := min(c.options.SoldOutFor, refusedFor)
	switch kind := KindOf(err); {
	case kind == SoldOut:
		c.holds.put(offering.String(), err, c.options.SoldOutFor)
	case kind == retired:
		c.holds.put(offering.String(), err, retiredFor)
	case kind == Quota && strings.Contains(err.Error(), "core"):
		// Shared and dedicated cores have a limit each, and a smaller server may still be within it.
		for _, other := range others {
			if other.Type.CPUType == offering.Type.CPUType && other.Type.Cores >= offering.Type.Cores {
				c.holds.put(coreQuota(other.Type), err, briefly)
			}
		}
	case kind == Quota:
		// Another class may need no public address, or no placement group.
		c.holds.put(order.Revision, err, briefly)
	case kind == Refused:
		c.holds.put(order.Revision, err, briefly)
		c.expireResources()
	}
}

// attempt orders one offering, and follows the server until it has started.
func (c *Client) attempt(ctx context.Context, order Order, offering Offering) (*hcloud.Server, error) {
	made, err := c.place(ctx, order, offering)
	if KindOf(err) == nameTaken {
		return c.reclaim(ctx, order.Claim)
	} else if err != nil {
		return nil, err
	}
	following, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := c.await(following, append(made.NextActions, made.Action)); err != nil {
		return nil, c.discard(ctx, order, made.Server, c.explain(err, order.UserData, order.Plain))
	}
	c.failedStarts.Delete(order.Revision)
	// The answer to the order shows neither the network nor the firewalls.
	server, err := c.Get(ctx, made.Server.ID, 0)
	if err == nil && server == nil {
		return nil, &Error{Outage, fmt.Sprintf("server %d was gone as soon as it was made", made.Server.ID)}
	}
	return cmp.Or(server, made.Server), nil
}

// reclaim is for a name that is taken, most likely by an order whose answer was lost.
func (c *Client) reclaim(ctx context.Context, claim string) (*hcloud.Server, error) {
	c.inventory.doubt(claim, true)
	server, err := c.Adopt(ctx, claim)
	if server == nil && err == nil {
		err = &Error{nameTaken, fmt.Sprintf("the name %s is taken by a server that was not made for this NodeClaim", claim)}
	}
	return server, err
}

// discard deletes a server that failed to start, and returns the cause once its name is free for another try.
func (c *Client) discard(ctx context.Context, order Order, server *hcloud.Server, cause error) error {
	c.inventory.note(server.ID, func(seen *sighting) { seen.failed = true })
	if _, err := c.resume(ctx, server); err != nil {
		return &Error{Outage, fmt.Sprintf("%v; %v", cause, err)}
	}
	if kind := KindOf(cause); kind != Refused && kind != Outage {
		return cause
	}
	// Hetzner took the order, so it is worth another try. But each try may be billed as an hour.
	count, _ := c.failedStarts.LoadOrStore(order.Revision, new(atomic.Int64))
	if failures := count.(*atomic.Int64).Add(1); failures > failedStartsAllowed {
		return &Error{Refused, fmt.Sprintf("%d servers in a row have failed to start: %v", failures, cause)}
	}
	return &Error{Outage, cause.Error()}
}

// place sends the order, with a place in a group if the class wants one.
func (c *Client) place(ctx context.Context, order Order, offering Offering) (made hcloud.ServerCreateResult, err error) {
	options := c.createOptions(order, offering)
	if order.Class.PlacementGroupStrategy == hcloudv1.PlacementNone {
		return c.post(ctx, order, options)
	}
	// Someone else may have filled or deleted a group.
	var avoid []int64
	for range 3 {
		if options.PlacementGroup, err = c.reserve(ctx, order.Pool, avoid); err != nil {
			break
		}
		made, err = c.post(ctx, order, options)
		c.groups.settle(options.PlacementGroup.ID, made.Server, err)
		if KindOf(err) != groupUnusable {
			break
		}
		avoid = append(avoid, options.PlacementGroup.ID)
	}
	return made, err
}

func (c *Client) post(ctx context.Context, order Order, options hcloud.ServerCreateOpts) (hcloud.ServerCreateResult, error) {
	made, _, err := c.api.Server.Create(ctx, options)
	if err = c.explain(err, order.UserData, order.Plain); err == nil {
		c.saw(made.Server.ID, made.Server)
		c.inventory.doubt(order.Claim, false)
	} else if Passing(err) {
		c.inventory.doubt(order.Claim, true)
	}
	return made, err
}

func (c *Client) createOptions(order Order, offering Offering) hcloud.ServerCreateOpts {
	class := order.Class
	options := hcloud.ServerCreateOpts{
		Name:       order.Claim,
		ServerType: &hcloud.ServerType{Name: offering.Type.Name},
		Location:   &hcloud.Location{Name: offering.Location},
		Image:      &hcloud.Image{ID: order.Images[offering.Type.Architecture]},
		UserData:   order.UserData,
		Networks:   []*hcloud.Network{{ID: class.NetworkID}},
		PublicNet:  &hcloud.ServerCreatePublicNet{EnableIPv4: class.PublicIPv4(), EnableIPv6: class.PublicIPv6()},
		Labels:     c.stamp(class.Labels),
	}
	options.Labels[hcloudv1.ServerLabelNodeClaim] = order.Claim
	options.Labels[hcloudv1.ServerLabelNodePool] = order.Pool
	options.Labels[hcloudv1.ServerLabelUserDataHash] = order.UserDataHash
	for _, id := range class.SSHKeyIDs {
		options.SSHKeys = append(options.SSHKeys, &hcloud.SSHKey{ID: id})
	}
	// Hetzner applies no firewall to a server without a public interface.
	if class.PublicIPv4() || class.PublicIPv6() {
		for _, id := range class.FirewallIDs {
			options.Firewalls = append(options.Firewalls, &hcloud.ServerCreateFirewall{Firewall: hcloud.Firewall{ID: id}})
		}
	}
	return options
}

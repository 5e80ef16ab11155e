package karpenter

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/talward/talward/internal/karpenter/hetzner"
)

// The reasons on a claim's Launched condition while it has no server.
const (
	reasonQuota       = "QuotaExceeded"
	reasonRefused     = "OrderRefused"
	reasonUnavailable = "HetznerUnavailable"
	reasonUnchecked   = "NodeClassUnchecked"
)

// giveUpAfter is how long a claim that Hetzner refuses is tried again. Karpenter provisions and
// consolidates nothing while any claim lacks a server, so a pool that kept asking would stop
// all others, and the very deletions that could free its quota.
const giveUpAfter = time.Minute

// poolRest is a time in which a pool is offered nothing.
type poolRest struct {
	until time.Time
	// generation is the class's. An edit may be the fix, so it ends the rest.
	generation int64
}

func (p *Provider) resting(pool string, class *HCloudNodeClass) bool {
	r, ok := p.rests.Load(pool)
	return ok && r.(poolRest).generation == class.Generation && p.Clock.Now().Before(r.(poolRest).until)
}

// launchError puts an error of Hetzner's in Karpenter's terms.
func (p *Provider) launchError(ctx context.Context, claim *karpv1.NodeClaim, err error) error {
	reason, message := reasonRefused, err.Error()
	switch hetzner.KindOf(err) {
	case hetzner.SoldOut:
		return cloudprovider.NewInsufficientCapacityError(err)
	case hetzner.Outage:
		return cloudprovider.NewCreateError(err, reasonUnavailable, message)
	case hetzner.Quota:
		reason, message = reasonQuota, "the Hetzner account's quota is used up: "+message+". Ask for a higher limit in the Hetzner Console"
	}
	p.warn(claim, reason, message)
	if p.Clock.Since(claim.CreationTimestamp.Time) < giveUpAfter || !p.restPool(ctx, claim, reason, message) {
		return cloudprovider.NewCreateError(errors.New(message), reason, message)
	}
	// Only these two errors make Karpenter let go of a claim.
	if reason == reasonQuota {
		return cloudprovider.NewInsufficientCapacityError(errors.New(message))
	}
	return cloudprovider.NewNodeClassNotReadyError(errors.New(message))
}

// restPool keeps a claim's pool from making another for a while, and reports whether there is such a pool.
func (p *Provider) restPool(ctx context.Context, claim *karpv1.NodeClaim, reason, message string) bool {
	pool := &karpv1.NodePool{}
	class, err := p.class(ctx, className(claim))
	if err != nil || p.Kube.Get(ctx, client.ObjectKey{Name: claim.Labels[karpv1.NodePoolLabelKey]}, pool) != nil {
		return false
	}
	p.rests.Store(pool.Name, poolRest{p.Clock.Now().Add(p.settings.SoldOutFor), class.Generation})
	p.warn(pool, reason, fmt.Sprintf("the pool orders nothing for %s: %s", p.settings.SoldOutFor, message))
	return true
}

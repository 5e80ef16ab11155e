package karpenter

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/apis/v1alpha1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	hcloudv1 "github.com/talward/talward/api/hetzner/v1"
	"github.com/talward/talward/internal/karpenter/hetzner"
)

// Create gives a claim its server: the one that an earlier attempt made, or else the cheapest that can be had.
func (p *Provider) Create(ctx context.Context, claim *karpv1.NodeClaim) (*karpv1.NodeClaim, error) {
	// This comes first: most other errors make Karpenter delete the claim.
	server, err := p.cloud.Adopt(ctx, claim.Name)
	if err != nil {
		return nil, p.launchError(ctx, claim, err)
	}
	class, err := p.class(ctx, className(claim))
	if apierrors.IsNotFound(err) {
		return nil, cloudprovider.NewNodeClassNotReadyError(err)
	} else if err != nil {
		return nil, err
	}
	if server != nil {
		log.FromContext(ctx).Info("adopted the server of an earlier attempt", "server", server.ID)
		return p.launched(class, server), nil
	}
	offerings, err := p.offerings(ctx, class)
	if err != nil {
		return nil, p.launchError(ctx, claim, err)
	}
	order, err := p.order(ctx, class, claim)
	if err != nil {
		return nil, err
	}
	if offerings = p.candidates(class, claim, offerings); len(offerings) == 0 {
		return nil, cloudprovider.NewInsufficientCapacityError(
			fmt.Errorf("no server type that suits the claim can be ordered in %v", class.Status.Locations))
	}
	if server, err = p.cloud.Create(ctx, order, offerings); err != nil {
		if hetzner.KindOf(err) == hetzner.Refused {
			p.wake(class)
		}
		return nil, p.launchError(ctx, claim, err)
	}
	return p.launched(class, server), nil
}

// order reads the user data afresh, and refuses unless the class is ready for this claim.
func (p *Provider) order(ctx context.Context, class *HCloudNodeClass, claim *karpv1.NodeClaim) (hetzner.Order, error) {
	order := hetzner.Order{
		Claim: claim.Name, Pool: claim.Labels[karpv1.NodePoolLabelKey], Class: &class.Spec, Images: map[hcloud.Architecture]int64{},
	}
	if !class.DeletionTimestamp.IsZero() {
		return order, p.notReady(class, verdict{status: metav1.ConditionFalse, message: "it is being deleted"})
	}
	if ready := class.condition(hcloudv1.ConditionReady); ready.Status != metav1.ConditionTrue {
		return order, p.notReady(class, verdict{status: ready.Status, message: ready.Message})
	}
	// A pool or a Secret may have changed since the class was checked.
	pools, err := p.pools(ctx, class)
	if err != nil {
		return order, err
	}
	if v := p.coverage(ctx, class, pools); !v.ok() {
		return order, p.notReady(class, v)
	}
	data, v := p.userData(ctx, class)
	if v.ok() {
		order.UserData, v = data.forNodes(slices.Concat(claim.Spec.Taints, claim.Spec.StartupTaints))
	}
	if !v.ok() {
		return order, p.notReady(class, v)
	}
	if data.hash != class.Status.UserDataHash {
		// The server would count as drifted, and its size would come from other reservations.
		return order, p.notReady(class, verdict{status: metav1.ConditionUnknown, message: "its user data has just changed"})
	}
	order.Plain, order.UserDataHash = data.plain, data.hash
	for _, image := range class.Status.ResolvedImages {
		order.Images[hcloud.Architecture(image.Architecture)] = image.ImageID
	}
	order.Revision = fmt.Sprint(class.UID, class.Generation, order.Pool, order.Images, data.hash)
	return order, nil
}

// notReady gives up the claim if the class is known to be unusable, and otherwise has it tried again.
func (p *Provider) notReady(class *HCloudNodeClass, v verdict) error {
	p.wake(class)
	message := fmt.Sprintf("HCloudNodeClass %s: %s", class.Name, v.message)
	if v.status == metav1.ConditionFalse {
		return cloudprovider.NewNodeClassNotReadyError(errors.New(message))
	}
	return cloudprovider.NewCreateError(errors.New(message), reasonUnchecked, message)
}

// candidates keeps the offerings that can be ordered for a claim.
func (p *Provider) candidates(class *HCloudNodeClass, claim *karpv1.NodeClaim, offerings []hetzner.Offering) []hetzner.Offering {
	requirements := scheduling.NewNodeSelectorRequirementsWithMinValues(claim.Spec.Requirements...)
	requirements.Add(scheduling.NewLabelRequirements(claim.Labels).Values()...)
	// A NodeOverlay adds resources that are not known here. The scheduler has then named the types that fit.
	_, overlaid := claim.Annotations[v1alpha1.CapacityOverlayAppliedAnnotationKey]
	return slices.DeleteFunc(offerings, func(o hetzner.Offering) bool {
		return !o.Orderable || !p.allows(requirements, o) ||
			!overlaid && !resources.Fits(claim.Spec.Resources.Requests, p.size(class, o.Type).Allocatable())
	})
}

// launched returns what Karpenter is to copy to the claim.
func (p *Provider) launched(class *HCloudNodeClass, server *hcloud.Server) *karpv1.NodeClaim {
	claim := p.describe(server)
	if server.ServerType != nil {
		size := p.size(class, server.ServerType)
		claim.Status.Capacity, claim.Status.Allocatable = size.Capacity, size.Allocatable()
	}
	// A server without the label is the other provider's, and is left to be taken over.
	if hash := server.Labels[hcloudv1.ServerLabelUserDataHash]; hash != "" {
		maps.Copy(claim.Annotations, baseline(class))
		claim.Annotations[hcloudv1.AnnotationUserDataHash] = hash
	}
	return claim
}

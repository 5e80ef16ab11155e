package karpenter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	hcloudv1 "github.com/talward/talward/api/hetzner/v1"
	"github.com/talward/talward/internal/base/wait"
)

// Sweeper deletes the cluster's servers that have no claim, and its empty placement groups.
// Karpenter itself deletes a server only through a claim that has its id.
type Sweeper struct {
	*Provider
	// orphaned holds when each server was first seen without a claim.
	orphaned map[int64]time.Time
}

// NewSweeper makes a sweeper that has seen no orphan.
func NewSweeper(p *Provider) *Sweeper { return &Sweeper{Provider: p} }

// Register implements controller.Controller.
func (s *Sweeper) Register(_ context.Context, m manager.Manager) error {
	unlaunched := handler.Funcs{DeleteFunc: func(
		_ context.Context, e event.DeleteEvent, queue workqueue.TypedRateLimitingInterface[reconcile.Request],
	) {
		if claim, ok := e.Object.(*karpv1.NodeClaim); ok && !e.DeleteStateUnknown && className(claim) != "" && claim.Status.ProviderID == "" {
			queue.Add(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(claim)})
		}
	}}
	err := ctrl.NewControllerManagedBy(m).Named("nodeclaim.abandoned").Watches(&karpv1.NodeClaim{}, unlaunched).
		WithOptions(controller.Options{
			RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](s.settings.Poll, s.settings.Refresh),
		}).
		Complete(reconcile.Func(s.Abandoned))
	return errors.Join(err, m.Add(manager.RunnableFunc(func(ctx context.Context) error {
		for ok := true; ok; ok = wait.Sleep(ctx, s.settings.Sweep) {
			if err := s.Sweep(ctx); err != nil && ctx.Err() == nil {
				log.FromContext(ctx).Error(err, "failed sweeping")
			}
		}
		return nil
	})))
}

// Abandoned deletes the server of a claim that was deleted before it learned the server's id.
// That one never had a pod, so it needs no grace period.
func (s *Sweeper) Abandoned(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	claim := &karpv1.NodeClaim{}
	if err := s.Live.Get(ctx, request.NamespacedName, claim); !apierrors.IsNotFound(err) {
		return reconcile.Result{}, err
	}
	server, err := s.cloud.Find(ctx, request.Name)
	if err == nil && server != nil {
		log.FromContext(ctx).Info("deleting the server of a claim that was given up", "server", server.ID)
		err = cloudprovider.IgnoreNodeClaimNotFoundError(s.Delete(ctx, s.describe(server)))
	}
	if err == nil {
		s.cloud.Forget(request.Name)
	}
	return reconcile.Result{}, err
}

// Sweep makes one round.
func (s *Sweeper) Sweep(ctx context.Context) error {
	servers, err := s.cloud.Servers(ctx, s.settings.Sweep)
	if err != nil {
		return err
	}
	orphans, err := unclaimed(ctx, s.Kube, servers)
	if err == nil && len(orphans) > 0 {
		// A cache that has fallen behind must not cost a server.
		orphans, err = unclaimed(ctx, s.Live, orphans)
	}
	if err == nil {
		orphans, err = s.withoutNamesakes(ctx, orphans)
	}
	if err != nil {
		return err
	}
	orphaned := map[int64]time.Time{}
	for _, server := range orphans {
		since, seen := s.orphaned[server.ID]
		if !seen {
			since = s.Clock.Now()
			log.FromContext(ctx).Info("found a server without a NodeClaim",
				"server", server.ID, "name", server.Name, "deleting-after", s.settings.OrphanGrace.String())
		}
		if orphaned[server.ID] = since; s.Clock.Since(since) >= s.settings.OrphanGrace {
			err = errors.Join(err, s.remove(ctx, server))
		}
	}
	s.orphaned = orphaned
	groups, failed := s.cloud.DeleteEmptyGroups(ctx)
	if len(groups) > 0 {
		log.FromContext(ctx).Info("deleted empty placement groups", "names", groups)
	}
	return errors.Join(err, failed)
}

func unclaimed(ctx context.Context, reader client.Reader, servers []*hcloud.Server) ([]*hcloud.Server, error) {
	var claims karpv1.NodeClaimList
	if err := reader.List(ctx, &claims); err != nil {
		return nil, fmt.Errorf("listing NodeClaims: %w", err)
	}
	launched, launching := map[string]bool{}, map[string]bool{}
	for _, claim := range claims.Items {
		launched[claim.Status.ProviderID], launching[claim.Name] = true, claim.Status.ProviderID == ""
	}
	return slices.DeleteFunc(servers, func(server *hcloud.Server) bool {
		return launched[providerID(server)] || launching[server.Labels[hcloudv1.ServerLabelNodeClaim]]
	}), nil
}

// withoutNamesakes leaves out the servers that may be another cluster's. The other provider puts no
// id on its servers and deletes no orphan, so two clusters of one name can have shared a project unharmed.
func (s *Sweeper) withoutNamesakes(ctx context.Context, servers []*hcloud.Server) ([]*hcloud.Server, error) {
	var classes HCloudNodeClassList
	if err := s.Kube.List(ctx, &classes); err != nil {
		return nil, fmt.Errorf("listing HCloudNodeClasses: %w", err)
	}
	return slices.DeleteFunc(servers, func(server *hcloud.Server) bool {
		_, stamped := server.Labels[hcloudv1.ServerLabelClusterID]
		if stamped || len(server.PrivateNet) == 0 || slices.ContainsFunc(classes.Items, func(class HCloudNodeClass) bool {
			return server.PrivateNetFor(&hcloud.Network{ID: class.Spec.NetworkID}) != nil
		}) {
			return false
		}
		log.FromContext(ctx).Info("sparing a server that has this cluster's name, but no NodeClaim and no class's network",
			"server", server.ID, "name", server.Name)
		return true
	}), nil
}

// remove deletes an orphan. One that may run pods loses its Node first, which makes
// Karpenter drain it; a later round then finds only the server.
func (s *Sweeper) remove(ctx context.Context, server *hcloud.Server) error {
	// A Node that the cache lacks would lose its pods undrained.
	var nodes corev1.NodeList
	if err := s.Live.List(ctx, &nodes); err != nil {
		return fmt.Errorf("listing Nodes: %w", err)
	}
	for _, node := range nodes.Items {
		if node.Spec.ProviderID != providerID(server) {
			continue
		}
		if node.Annotations[karpv1.DoNotDisruptAnnotationKey] == "true" {
			s.warn(&node, "Orphaned", "the server has no NodeClaim, and is kept only because of "+karpv1.DoNotDisruptAnnotationKey)
			return nil
		}
		if !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&karpv1.UnregisteredNoExecuteTaint) }) {
			s.warn(&node, "Orphaned", "the server has no NodeClaim, so it is drained and deleted")
			return client.IgnoreNotFound(s.drain(ctx, &node))
		}
	}
	log.FromContext(ctx).Info("deleting a server without a NodeClaim", "server", server.ID, "name", server.Name)
	_, err := s.cloud.Delete(ctx, server.ID)
	return err
}

// drain deletes a Node with the marks by which Karpenter drains it. A server that the other provider
// lost has neither, and takes pods all the same, since its config need not have the unregistered taint.
func (s *Sweeper) drain(ctx context.Context, node *corev1.Node) error {
	if !node.DeletionTimestamp.IsZero() {
		return nil
	}
	if before := node.DeepCopy(); controllerutil.AddFinalizer(node, karpv1.TerminationFinalizer) {
		key := karpv1.NodeClassLabelKey(hcloudv1.GroupVersion.WithKind(hcloudv1.Kind).GroupKind())
		metav1.SetMetaDataLabel(&node.ObjectMeta, key, node.Labels[key])
		if err := s.Kube.Patch(ctx, node, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
			return err
		}
	}
	return s.Kube.Delete(ctx, node)
}

package karpenter

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	hcloudv1 "github.com/talward/talward/api/hetzner/v1"
	"github.com/talward/talward/internal/karpenter/hetzner"
)

// ClassController keeps each class's status, and keeps the class itself while claims use it.
type ClassController struct{ *Provider }

// Register implements controller.Controller.
func (c *ClassController) Register(_ context.Context, m manager.Manager) error {
	toClass := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		if name := className(object); name != "" {
			return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: name}}}
		}
		return nil
	})
	deletions := predicate.Funcs{
		CreateFunc: func(event.CreateEvent) bool { return false },
		UpdateFunc: func(event.UpdateEvent) bool { return false },
	}
	return ctrl.NewControllerManagedBy(m).Named("hcloudnodeclass").
		For(&HCloudNodeClass{}, builder.WithPredicates(
			predicate.Or(predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}),
		)).
		Watches(&karpv1.NodePool{}, toClass, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&karpv1.NodeClaim{}, toClass, builder.WithPredicates(deletions)).
		WatchesRawSource(source.Channel(c.recheck, &handler.EnqueueRequestForObject{})).
		Complete(reconcile.AsReconciler(c.Kube, c))
}

// afterWrite treats a lost race as a reason to look again, and not as a failure.
func afterWrite(err error) (reconcile.Result, error) {
	if apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: time.Second}, nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

// Reconcile checks one class.
func (c *ClassController) Reconcile(ctx context.Context, class *HCloudNodeClass) (reconcile.Result, error) {
	if !class.DeletionTimestamp.IsZero() {
		return c.finalize(ctx, class)
	}
	if before := class.DeepCopy(); controllerutil.AddFinalizer(class, hcloudv1.Finalizer) {
		if err := c.Kube.Patch(ctx, class, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
			return afterWrite(err)
		}
	}
	pools, err := c.pools(ctx, class)
	if err != nil {
		return reconcile.Result{}, err
	}
	before := class.DeepCopy()
	class.Status = c.lastStatus(class)
	c.check(ctx, class, pools)
	c.checked.Store(class.Name, class.DeepCopy())
	if !equality.Semantic.DeepEqual(before.Status, class.Status) {
		if err := c.Kube.Status().Patch(ctx, class, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
			return afterWrite(err)
		}
	}
	return reconcile.Result{RequeueAfter: min(c.settings.UserDataInterval, c.settings.Refresh)}, nil
}

func (c *ClassController) check(ctx context.Context, class *HCloudNodeClass, pools []karpv1.NodePool) {
	record := func(name string, check func(maxAge time.Duration) verdict) {
		last, maxAge := class.condition(name), c.settings.Refresh
		switch {
		case last.ObservedGeneration != class.Generation:
			// Whoever changed the class may just have made what it names.
			maxAge = min(maxAge, c.settings.Poll)
		case last.Status != metav1.ConditionTrue:
			maxAge = min(maxAge, c.settings.UserDataInterval)
		}
		v := check(maxAge)
		if v.passing && last.Status != metav1.ConditionUnknown {
			log.FromContext(ctx).Info("keeping the last status", "condition", name, "cause", v.message)
			return
		}
		class.set(name, v)
	}
	record(hcloudv1.ConditionNetworkReady, func(maxAge time.Duration) verdict { return c.checkNetwork(ctx, class, maxAge) })
	record(hcloudv1.ConditionImagesReady, func(maxAge time.Duration) verdict { return c.checkImages(ctx, class, pools, maxAge) })
	record(hcloudv1.ConditionResourcesReady, func(maxAge time.Duration) verdict { return c.checkResources(ctx, class, maxAge) })
	record(hcloudv1.ConditionUserDataReady, func(time.Duration) verdict { return c.checkUserData(ctx, class, pools) })

	ready := passed("Ready", "servers can be ordered")
	var causes []string
	for _, name := range parts {
		part := class.condition(name)
		if part.Status == metav1.ConditionTrue {
			continue
		}
		if causes = append(causes, name+": "+part.Message); ready.status != metav1.ConditionFalse {
			ready.status, ready.reason = part.Status, part.Reason
		}
		ready.message = strings.Join(causes, "; ")
	}
	if class.set(hcloudv1.ConditionReady, ready) && !ready.ok() {
		c.warn(class, ready.reason, ready.message)
	}
}

// longestMessage keeps a condition readable, and within what the API server takes.
const longestMessage = 2000

func (c *HCloudNodeClass) set(name string, v verdict) (changed bool) {
	if len(v.message) > longestMessage {
		v.message = strings.ToValidUTF8(v.message[:longestMessage], "") + "..."
	}
	return meta.SetStatusCondition(&c.Status.Conditions, metav1.Condition{
		Type: name, Status: v.status, Reason: v.reason, Message: v.message,
		ObservedGeneration: c.Generation, LastTransitionTime: metav1.Now().Rfc3339Copy(),
	})
}

func (c *ClassController) finalize(ctx context.Context, class *HCloudNodeClass) (reconcile.Result, error) {
	var claims karpv1.NodeClaimList
	if err := c.Kube.List(ctx, &claims); err != nil {
		return reconcile.Result{}, err
	}
	if users := slices.DeleteFunc(claims.Items, func(claim karpv1.NodeClaim) bool { return className(&claim) != class.Name }); len(users) > 0 {
		c.warn(class, "WaitingOnNodeClaims", fmt.Sprintf("the class stays until its NodeClaims are gone: %d left. "+
			"Delete their NodePools, or give those another class", len(users)))
		return reconcile.Result{RequeueAfter: c.settings.Refresh}, nil
	}
	c.checked.Delete(class.Name)
	if before := class.DeepCopy(); controllerutil.RemoveFinalizer(class, hcloudv1.Finalizer) {
		return afterWrite(c.Kube.Patch(ctx, class, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})))
	}
	return reconcile.Result{}, nil
}

// pools returns those that may order servers of a class, by name.
func (p *Provider) pools(ctx context.Context, class *HCloudNodeClass) ([]karpv1.NodePool, error) {
	var list karpv1.NodePoolList
	if err := p.Kube.List(ctx, &list); err != nil {
		return nil, err
	}
	slices.SortFunc(list.Items, func(a, b karpv1.NodePool) int { return strings.Compare(a.Name, b.Name) })
	return slices.DeleteFunc(list.Items, func(pool karpv1.NodePool) bool {
		return className(&pool) != class.Name || !pool.DeletionTimestamp.IsZero()
	}), nil
}

// verdict is the outcome of a check.
type verdict struct {
	status          metav1.ConditionStatus
	reason, message string
	// passing is set when the check could not be made, for a cause that needs nobody's help.
	passing bool
}

func (v verdict) ok() bool { return v.status == metav1.ConditionTrue }

func passed(reason, format string, args ...any) verdict {
	return verdict{status: metav1.ConditionTrue, reason: reason, message: fmt.Sprintf(format, args...)}
}

func failed(reason, format string, args ...any) verdict {
	return verdict{status: metav1.ConditionFalse, reason: reason, message: fmt.Sprintf(format, args...)}
}

func unchecked(reason string, err error) verdict {
	return verdict{status: metav1.ConditionUnknown, reason: reason, message: err.Error(), passing: hetzner.Passing(err)}
}

package karpenter

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	hcloudv1 "github.com/talward/talward/api/hetzner/v1"
)

// JoinWatcher says why a server has not become a Node. Karpenter only gives up on
// it after 15 minutes, and orders another that fails in the same way.
type JoinWatcher struct{ *Provider }

// Register implements controller.Controller.
func (w *JoinWatcher) Register(_ context.Context, m manager.Manager) error {
	return ctrl.NewControllerManagedBy(m).Named("nodeclaim.join").For(&karpv1.NodeClaim{}).Complete(reconcile.AsReconciler(w.Kube, w))
}

// Reconcile looks at one claim.
func (w *JoinWatcher) Reconcile(ctx context.Context, claim *karpv1.NodeClaim) (reconcile.Result, error) {
	conditions := claim.StatusConditions()
	launched := conditions.Get(karpv1.ConditionTypeLaunched)
	id, ok := serverID(claim.Status.ProviderID)
	if !ok || className(claim) == "" || !claim.DeletionTimestamp.IsZero() ||
		!launched.IsTrue() || conditions.IsTrue(karpv1.ConditionTypeRegistered) {
		return reconcile.Result{}, nil
	}
	if left := w.settings.JoinWarningAfter - w.Clock.Since(launched.LastTransitionTime.Time); left > 0 {
		return reconcile.Result{RequeueAfter: left}, nil
	}
	again := min(w.settings.JoinWarningAfter, 2*time.Minute)
	server, unread := w.cloud.Cached(ctx, id, again)
	if err := w.recordAddresses(ctx, claim, server); err != nil {
		return afterWrite(err)
	}
	cause, err := w.cause(ctx, claim, server, unread)
	if err != nil {
		return reconcile.Result{}, err
	}
	w.warn(claim, hcloudv1.EventNotJoining, fmt.Sprintf("server %d has not joined within %s: %s", id, w.settings.JoinWarningAfter, cause))
	return reconcile.Result{RequeueAfter: again}, nil
}

// recordAddresses tells talward doctor where to ask. A slow server had no private address when it was launched.
func (w *JoinWatcher) recordAddresses(ctx context.Context, claim *karpv1.NodeClaim, server *hcloud.Server) error {
	if server == nil {
		return nil
	}
	before, all := claim.DeepCopy(), strings.Join(addresses(server), ",")
	if claim.Annotations[hcloudv1.AnnotationAddresses] == all {
		return nil
	}
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, hcloudv1.AnnotationAddresses, all)
	return w.Kube.Patch(ctx, claim, client.MergeFrom(before))
}

// cause goes from the surest sign to the vaguest. unread is why the server could not be read.
func (w *JoinWatcher) cause(ctx context.Context, claim *karpv1.NodeClaim, server *hcloud.Server, unread error) (string, error) {
	var nodes corev1.NodeList
	if err := w.Kube.List(ctx, &nodes); err != nil {
		return "", err
	}
	if cause := nodeCause(claim, server, nodes.Items); cause != "" {
		return cause, nil
	}
	if unread == nil && server == nil {
		return "it no longer exists", nil
	} else if server != nil && server.Status != hcloud.ServerStatusRunning {
		return fmt.Sprintf("it is not running: Hetzner reports it as %q", server.Status), nil
	}
	class, err := w.class(ctx, className(claim))
	if apierrors.IsNotFound(err) {
		return fmt.Sprintf("its HCloudNodeClass %s is gone", className(claim)), nil
	} else if err != nil {
		return "", err
	}
	if ready := class.condition(hcloudv1.ConditionReady); ready.Status == metav1.ConditionFalse {
		return fmt.Sprintf("HCloudNodeClass %s is not ready: %s", class.Name, ready.Message), nil
	}
	if server == nil {
		return fmt.Sprintf("its state is unknown (%v)", unread), nil
	}
	return w.bootCause(ctx, class, server), nil
}

func nodeCause(claim *karpv1.NodeClaim, server *hcloud.Server, nodes []corev1.Node) string {
	for _, node := range nodes {
		switch {
		case node.Spec.ProviderID == claim.Status.ProviderID:
			return fmt.Sprintf("Node %s has its provider id, but Karpenter has not registered it: %s",
				node.Name, claim.StatusConditions().Get(karpv1.ConditionTypeRegistered).Message)
		case node.Name == claim.Name && node.Spec.ProviderID == "":
			return fmt.Sprintf("Node %s exists without a provider id, so no cloud controller has initialised it. "+
				"Install hcloud-cloud-controller-manager on a node that Karpenter does not manage; "+
				"if it runs, its log says why it passed this one over", node.Name)
		case node.Name == claim.Name:
			return fmt.Sprintf("Node %s has the provider id %q, and not %s", node.Name, node.Spec.ProviderID, claim.Status.ProviderID)
		}
	}
	for _, node := range nodes {
		for _, address := range node.Status.Addresses {
			if server != nil && node.Spec.ProviderID == "" && slices.Contains(addresses(server), address.Address) {
				return fmt.Sprintf("it has joined as Node %s, and the cloud controller finds a server only by its name. "+
					"Take the hostname out of the user data", node.Name)
			}
		}
	}
	return ""
}

// bootCause is for a server that runs, and of which Kubernetes has heard nothing.
func (w *JoinWatcher) bootCause(ctx context.Context, class *HCloudNodeClass, server *hcloud.Server) string {
	public := server.PublicNet
	switch {
	case server.PrivateNetFor(&hcloud.Network{ID: class.Spec.NetworkID}) == nil:
		return fmt.Sprintf("it is not attached to network %d", class.Spec.NetworkID)
	case public.IPv4.Blocked || public.IPv6.Blocked:
		return "Hetzner has blocked its public address"
	case class.Spec.UserDataSecretRef == nil && class.Spec.UserData == "":
		return fmt.Sprintf("HCloudNodeClass %s has no user data, so nothing tells the server which cluster to join", class.Name)
	case public.IPv4.IsUnspecified() && !w.routesOut(ctx, class):
		return fmt.Sprintf("it has no public IPv4 address, and network %d has no default route, "+
			"so it may not reach the registries for its kubelet. "+
			"Set enablePublicIPv4, or give it a NAT gateway or mirrors", class.Spec.NetworkID)
	}
	target := "the Kubernetes API"
	if data, v := w.userData(ctx, class); v.ok() && data.config != nil {
		target = fmt.Sprintf("%q", data.config.Endpoint())
	}
	return fmt.Sprintf("it runs at %s, but no kubelet has registered. "+
		"Most likely it cannot reach %s or port 50001 of the control planes (check their firewalls), "+
		"or its image does not boot this config. talward doctor can ask the server itself", strings.Join(addresses(server), " and "), target)
}

// routesOut reports whether the class's network has a default route, or may have.
func (w *JoinWatcher) routesOut(ctx context.Context, class *HCloudNodeClass) bool {
	network, err := w.cloud.Network(ctx, class.Spec.NetworkID, w.settings.Refresh)
	if err != nil || network == nil {
		return true
	}
	for _, route := range network.Routes {
		if route.Destination != nil && route.Destination.IP.IsUnspecified() {
			return true
		}
	}
	return false
}

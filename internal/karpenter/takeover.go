package karpenter

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"

	hcloudv1 "github.com/talward/talward/api/hetzner/v1"
	"github.com/talward/talward/internal/nodeconfig/userdata"
)

// TakeoverController accepts the other provider's servers as they are: it records their
// class of today on their claims, so that only a later change is drift. It does the same
// for a fingerprint of another version.
type TakeoverController struct{ *Provider }

// Register implements controller.Controller.
func (c *TakeoverController) Register(_ context.Context, m manager.Manager) error {
	return ctrl.NewControllerManagedBy(m).Named("nodeclaim.takeover").
		For(&karpv1.NodeClaim{}).
		Watches(&HCloudNodeClass{}, nodeclaimutils.NodeClassEventHandler(c.Kube)).
		Complete(reconcile.AsReconciler(c.Kube, c))
}

// Reconcile takes over one claim.
func (c *TakeoverController) Reconcile(ctx context.Context, claim *karpv1.NodeClaim) (reconcile.Result, error) {
	hash := claim.Annotations[hcloudv1.AnnotationUserDataHash]
	if className(claim) == "" || claim.Status.ProviderID == "" || !claim.DeletionTimestamp.IsZero() ||
		strings.HasPrefix(hash, userdata.FingerprintVersion+"-") {
		return reconcile.Result{}, nil
	}
	class, err := c.class(ctx, className(claim))
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if !class.holds(hcloudv1.ConditionReady) {
		return reconcile.Result{RequeueAfter: c.settings.UserDataInterval}, nil
	}
	record := map[string]string{hcloudv1.AnnotationUserDataHash: class.Status.UserDataHash}
	if hash == "" {
		record = baseline(class)
		record[hcloudv1.AnnotationAcceptedImage] = wantedImage(class, claim)
	}
	before := claim.DeepCopy()
	for key, value := range record {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, key, value)
	}
	// The other provider sets neither, and Karpenter replaces a claim that lacks a label which its pool requires.
	for key, value := range map[string]string{
		corev1.LabelTopologyRegion: claim.Labels[corev1.LabelTopologyZone], corev1.LabelOSStable: string(corev1.Linux),
	} {
		if claim.Labels[key] == "" && value != "" {
			metav1.SetMetaDataLabel(&claim.ObjectMeta, key, value)
		}
	}
	if err := c.Kube.Patch(ctx, claim, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		return afterWrite(err)
	}
	log.FromContext(ctx).Info("took over the server", "provider-id", claim.Status.ProviderID)
	return reconcile.Result{}, nil
}

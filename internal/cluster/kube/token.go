package kube

import (
	"context"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/talward/talward/internal/model/facts"
)

// KnowsToken says whether a kubelet could join with a bootstrap token.
func (c *Client) KnowsToken(ctx context.Context, token string) facts.Answer {
	stored, err := c.CoreV1().Secrets(metav1.NamespaceSystem).Get(ctx, facts.TokenSecret(token), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return facts.No
	case apierrors.IsForbidden(err):
		return ReviewToken(token, func(review *authenticationv1.TokenReview) (*authenticationv1.TokenReview, error) {
			return c.AuthenticationV1().TokenReviews().Create(ctx, review, metav1.CreateOptions{})
		})
	case err != nil:
		return facts.Unknown
	}
	if accepted, ok := tokenIn(stored); !ok || accepted != token {
		return facts.No
	}
	return facts.Yes
}

// BootstrapToken returns the token of the manifest that Talos renders for it, or "".
func BootstrapToken(manifest facts.Manifest) string {
	var secret corev1.Secret
	if len(manifest) == 0 || runtime.DefaultUnstructuredConverter.FromUnstructured(toApply(manifest[0], nil).Object, &secret) != nil {
		return ""
	}
	token, _ := tokenIn(&secret)
	return token
}

// tokenIn returns a Secret's token, and whether the API server lets a kubelet in with it.
func tokenIn(secret *corev1.Secret) (token string, ok bool) {
	id := string(secret.Data["token-id"])
	expiry, err := time.Parse(time.RFC3339, string(secret.Data["expiration"]))
	current := secret.DeletionTimestamp == nil && (len(secret.Data["expiration"]) == 0 || err == nil && time.Now().Before(expiry))
	usable := secret.Type == corev1.SecretTypeBootstrapToken && secret.Name == facts.TokenSecret(id) &&
		string(secret.Data["usage-bootstrap-authentication"]) == "true"
	return id + "." + string(secret.Data["token-secret"]), current && usable
}

// ReviewToken gets the answer that a kubelet would, with no access to the token's Secret.
// It returns no error, because the words of one might quote the token.
func ReviewToken(token string, create func(*authenticationv1.TokenReview) (*authenticationv1.TokenReview, error)) facts.Answer {
	switch review, err := create(&authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}); {
	case err != nil:
		return facts.Unknown
	case review.Status.Authenticated:
		return facts.Yes
	case review.Status.Error == "" || review.Status.Error == "invalid bearer token":
		return facts.No
	}
	// One of the API server's authenticators has failed.
	return facts.Unknown
}

package kube

import (
	"context"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/talward/talward/internal/snapshot"
)

// KnowsToken says whether a kubelet could join with a bootstrap token.
func (c *Client) KnowsToken(ctx context.Context, token string) snapshot.Answer {
	id, secret, _ := strings.Cut(token, ".")
	stored, err := c.CoreV1().Secrets(metav1.NamespaceSystem).Get(ctx, "bootstrap-token-"+id, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return snapshot.No
	case apierrors.IsForbidden(err):
		return c.reviewToken(ctx, token)
	case err != nil:
		return snapshot.Unknown
	}
	expiry, err := time.Parse(time.RFC3339, string(stored.Data["expiration"]))
	if string(stored.Data["token-secret"]) != secret || err == nil && expiry.Before(time.Now()) {
		return snapshot.No
	}
	return snapshot.Yes
}

// reviewToken is for a client that may not read kube-system's Secrets.
func (c *Client) reviewToken(ctx context.Context, token string) snapshot.Answer {
	review, err := c.AuthenticationV1().TokenReviews().Create(ctx, &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}, metav1.CreateOptions{})
	switch {
	case err != nil:
		return snapshot.Unknown
	case review.Status.Authenticated:
		return snapshot.Yes
	}
	return snapshot.No
}

package kube

import (
	"context"
	"strings"
	"time"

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
	case err != nil:
		return snapshot.Unknown
	}
	expiry, err := time.Parse(time.RFC3339, string(stored.Data["expiration"]))
	if string(stored.Data["token-secret"]) != secret || err == nil && expiry.Before(time.Now()) {
		return snapshot.No
	}
	return snapshot.Yes
}

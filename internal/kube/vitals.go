package kube

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/talward/talward/internal/snapshot"
)

// ReadVitals reads what a diagnosis needs, the holder of a Lease in kube-system
// included. What fails is listed in Unread.
func (c *Client) ReadVitals(ctx context.Context, lease string) snapshot.KubernetesVitals {
	v := snapshot.KubernetesVitals{Unread: map[string]string{}}
	note := func(what string, err error) {
		if err != nil {
			v.Unread[what] = Reason(err)
		}
	}
	note("the Nodes' conditions", c.readNodeVitals(ctx, &v))
	note("the bootstrap tokens", c.readTokens(ctx, &v))
	note("talward's Lease", c.readHolder(ctx, lease, &v))
	// The client itself falls back to the control planes, and so hides a dead endpoint.
	// A second try tells one from a slow one.
	v.EndpointDown = !c.Serves(ctx, c.endpoint)
	v.EndpointDown = v.EndpointDown && !c.Serves(ctx, c.endpoint)
	return v
}

func (c *Client) readNodeVitals(ctx context.Context, v *snapshot.KubernetesVitals) error {
	list, err := c.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	v.Nodes = make(map[string]snapshot.NodeVitals, len(list.Items))
	for _, node := range list.Items {
		holds := map[corev1.NodeConditionType]bool{}
		silent := false
		for _, condition := range node.Status.Conditions {
			silent = silent || condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionUnknown
			holds[condition.Type] = condition.Status == corev1.ConditionTrue
		}
		seen := snapshot.NodeVitals{
			DiskPressure: holds[corev1.NodeDiskPressure], MemoryPressure: holds[corev1.NodeMemoryPressure], PIDPressure: holds[corev1.NodePIDPressure],
			Silent: silent, TalosCordon: node.Annotations["talos.dev/cordoned"] != "",
		}
		for _, owner := range node.ManagedFields {
			if owner.FieldsV1 != nil && bytes.Contains(owner.FieldsV1.GetRawBytes(), []byte(`"f:unschedulable"`)) {
				seen.CordonedBy = owner.Manager
			}
		}
		v.Nodes[node.Name] = seen
	}
	return nil
}

func (c *Client) readTokens(ctx context.Context, v *snapshot.KubernetesVitals) error {
	list, err := c.CoreV1().Secrets(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{FieldSelector: "type=" + string(corev1.SecretTypeBootstrapToken)})
	if err != nil {
		return err
	}
	v.Tokens = map[string]bool{}
	for _, secret := range list.Items {
		if token, ok := tokenIn(&secret); ok {
			v.Tokens[snapshot.TokenHash(token)] = true
		}
	}
	return nil
}

func (c *Client) readHolder(ctx context.Context, name string, v *snapshot.KubernetesVitals) error {
	lease, err := c.CoordinationV1().Leases(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	if renewed := lease.Spec.RenewTime; renewed != nil && c.Now().Sub(renewed.Time) < time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second {
		v.Holder = ptr.Deref(lease.Spec.HolderIdentity, "")
	}
	return nil
}

// Served returns the span of the certificate that the API server at a host and port
// shows, valid or not.
func (c *Client) Served(ctx context.Context, address string) snapshot.Validity {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := c.dial(ctx, address)
	if invalid, ok := errors.AsType[*tls.CertificateVerificationError](err); ok && len(invalid.UnverifiedCertificates) > 0 {
		return snapshot.Validity{From: invalid.UnverifiedCertificates[0].NotBefore, Until: invalid.UnverifiedCertificates[0].NotAfter}
	} else if err != nil {
		return snapshot.Validity{}
	}
	defer conn.Close()
	certificate := conn.(*tls.Conn).ConnectionState().PeerCertificates[0]
	return snapshot.Validity{From: certificate.NotBefore, Until: certificate.NotAfter}
}
